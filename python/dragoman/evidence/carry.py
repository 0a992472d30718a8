"""Carries the notebook of one build to the next."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from dragoman.errors import InputError
from dragoman.evidence.entries import Entry, replace_citations
from dragoman.evidence.frames import CITED
from dragoman.evidence.notebook import Notebook
from dragoman.evidence.places import Cited
from dragoman.store.base import now
from dragoman.workspace.base import Workspace

# For an address of the old build: the new build's, and whether the code there has changed. None where it has none.
Counterpart = Callable[[int], tuple[int, bool] | None]


class Carried(NamedTuple):
    id: int  # in the old notebook
    kind: str
    text: str  # with the new build's addresses
    recheck: str  # why it needs checking again, or nothing
    entry: Entry
    citations: list[tuple[str, Cited]]


def plan_carry(old: Workspace, new: Workspace, counterpart: Counterpart) -> list[Carried]:
    """The entries that the new build lacks, as they would arrive."""
    source, target = Notebook(old), Notebook(new)
    if source.scope.name == target.scope.name:
        return []
    target.scope.register()
    present = set(
        target.store.rows("SELECT kind, uid FROM entries WHERE build = ? AND NOT deleted", (target.scope.id,))
    )
    entries = source.select(order="kind != 'goal', kind != 'task', id")
    return [_moved(source, target, entry, counterpart) for entry in entries if (entry.kind, entry.uid) not in present]


def carry(old: Workspace, new: Workspace, counterpart: Counterpart, ids: list[int] | None = None) -> list[int]:
    """Returns the numbers of the new entries."""
    planned = [item for item in plan_carry(old, new, counterpart) if ids is None or item.id in ids]
    store, numbers = Notebook(new).store, []
    with store.transaction():
        for item in planned:
            columns: dict[str, Any] = item.entry._asdict()
            del columns["id"]
            sql = """SELECT new.id FROM entries AS old JOIN entries AS new USING (kind, uid)
                     WHERE old.id = ? AND new.build = ?"""
            columns["parent"] = store.value(sql, (item.entry.parent, item.entry.build))
            changes = ", ".join(f"{name} = excluded.{name}" for name in columns)  # it was carried before, and removed
            sql = f"""INSERT INTO entries ({", ".join(columns)}) VALUES ({", ".join("?" * len(columns))})
                      ON CONFLICT DO UPDATE SET {changes} RETURNING id"""
            numbers.append(number := store.value(sql, list(columns.values())))
            replace_citations(store, number, item.citations)
    return numbers


def _moved(source: Notebook, target: Notebook, entry: Entry, counterpart: Counterpart) -> Carried:
    cited = source.citations(entry)
    if entry.place and not any(stance == "about" for stance, _ in cited):
        cited.append(("about", Cited("address", entry.place)))
    moved: dict[str, Cited] = {}
    doubts = ["it needed checking in the old build too"] if source.changes(entry) else []
    for old in {item.place: item for _, item in cited}.values():
        new, has_changed = _counterpart(source, target, old, counterpart)
        if new:
            moved[old.place] = new
        if new is None or has_changed:
            name = source.program.name(old.place) or source.program.shown(old.place)
            doubts.append(f"{name} {'has changed' if new else 'has no counterpart'} in this build")

    def lost(place: str) -> str:
        return f"{source.program.name(place)} (at {source.program.shown(place)} in the old build)".strip()

    subject = moved.get(entry.place or "")
    details = json.loads(entry.details)
    arrived = entry._replace(
        build=target.scope.id,
        text=CITED.sub(lambda match: moved[match[2]].bracket if match[2] in moved else lost(match[2]), entry.text),
        subject=subject.key if subject else lost(entry.place) if entry.place else entry.subject,
        place=subject.place if subject else None,
        status="draft" if doubts and entry.status == "verified" else entry.status,
        recheck="; ".join(doubts) if entry.status != "rejected" else "",
        source="carry" if entry.source == "here" else entry.source,
        updated=now(),
        details=json.dumps({name: part for name, part in details.items() if name not in ("ref_id", "capture_id")}),
    )
    citations = [(stance, moved[item.place]) for stance, item in cited if item.place in moved]
    claim = f"{target.program.text_outward(subject.bracket) if subject else arrived.subject} {entry.predicate}"
    text = target.program.text_outward(arrived.text) or f"{claim} = {entry.value}"
    return Carried(entry.id, entry.kind, text, arrived.recheck, arrived, citations)


def _counterpart(source: Notebook, target: Notebook, old: Cited, counterpart: Counterpart) -> tuple[Cited | None, bool]:
    before, after = source.workspace.facts, target.workspace.facts
    if old.place.startswith("import:"):
        return (None if target.program.address(old.place) is None else old._replace(kind="import")), False
    address = source.program.address(old.place)
    if address is None:
        return None, False
    owner = before.function_containing(address) or before.global_containing(address)
    start = owner.address if owner else address
    found, item = counterpart(start), before.global_containing(address)
    if found is None and item and item.text:
        same = after.column("SELECT address FROM globals WHERE text = ? LIMIT 2", (item.text,))
        found = (same[0], False) if len(same) == 1 else None
    if found is None:
        return None, False
    # In changed code an instruction has no known counterpart, so the citation widens to the function.
    try:
        return target.program.cite_address(found[0] + (0 if found[1] else address - start)), found[1]
    except InputError:
        return None, False
