"""Puts the notebook into the program, so that it travels with a shared project, and reads it back."""

import getpass
import hashlib
import io
import json
from typing import Any

from dragoman.errors import InputError
from dragoman.evidence.entries import STANDING, Entries
from dragoman.evidence.scope import Scope
from dragoman.task import Task
from dragoman.text import one_line, without_annotations
from dragoman.workspace.base import Workspace

MOST_PUBLISHED = 10_000
# What was ingested from a file stays out, unless the analyst has taken it up.
_PUBLISHABLE = "(source != 'import' OR locked)"
_LONGEST_BOOKMARK = 1000


def open_scope(workspace: Workspace) -> Scope:
    """A program's evidence, with whatever has been published in it since the last look."""
    scope, facts = Scope.of(workspace), workspace.facts
    if records := facts.about.get("published"):
        stamp = facts.cached("published", ("about-stamp",), lambda: hashlib.sha256(records.encode()).hexdigest())
        sql = "SELECT published FROM programs WHERE file_id = ? AND build = ?"
        if scope.store.value(sql, (scope.file_id, scope.id)) != stamp:
            _read_back(scope, records.encode(), stamp)
    return scope


def _read_back(scope: Scope, records: bytes, stamp: str) -> None:
    from dragoman.evidence.ingest import Ingest

    scope.register()
    store, ingest = scope.store, Ingest(scope.store, "somebody", Task(), "program", scope)
    try:
        with store.transaction():
            ingest.read(io.BytesIO(records), "The notebook that is published in this program", len(records))
            store.execute("UPDATE programs SET published = ? WHERE file_id = ?", (stamp, scope.file_id))
    except InputError as error:  # the analyst's own entries must still open
        scope.notes.append(f"{error} It was not read. Publishing replaces it.")


def publish(workspace: Workspace, task: Task) -> dict[str, Any]:
    """Rejected entries go too, as rejected, so that those who read them earlier learn of it."""
    from dragoman.evidence import export

    with workspace.editing(task) as engine:
        from dragoman.engine.java.findings import Publisher

        entries = Entries(open_scope(workspace))
        chosen = entries.select(_PUBLISHABLE, order="id", limit=MOST_PUBLISHED + 1)
        if not chosen and not workspace.facts.about.get("published"):
            raise InputError("The notebook has nothing to publish. Add a finding first.")
        if len(chosen) > MOST_PUBLISHED:
            raise InputError(f"A program takes {MOST_PUBLISHED:,} entries. Share more with `dragoman evidence export`.")
        records = export.notebook_records(entries, chosen, getpass.getuser())
        bookmarks = _bookmarks(entries)
        engine.part(Publisher).publish("".join(json.dumps(record) + "\n" for record in records), bookmarks)
    return {"published": len(chosen), "bookmarks": len(bookmarks)}


def _bookmarks(entries: Entries) -> dict[int, str]:
    """One for each finding, at its subject or else at the first thing that it cites."""
    program, texts = entries.scope.program, dict[int, list[str]]()
    assert program
    for entry in entries.select(f"kind = 'finding' AND {STANDING} AND {_PUBLISHABLE}", order="id"):
        address = entries.location(entry)
        if address is not None and program.facts.section_containing(address):
            said = f"{entry.status.capitalize()}, {entries.origin(entry)}: {entries.statement(entry)}"
            texts.setdefault(address, []).append(said)
    return {at: without_annotations(one_line(" | ".join(said), _LONGEST_BOOKMARK)) for at, said in texts.items()}
