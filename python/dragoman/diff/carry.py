"""Carries the work on an old build to a new one. Changes to the program are one batch of proposals."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from dragoman.diff import annotations, markup
from dragoman.diff.compare import Comparison
from dragoman.diff.items import Item
from dragoman.edits.propose import propose
from dragoman.errors import InputError
from dragoman.evidence import carry as findings
from dragoman.store.indexes import Entry, Index
from dragoman.task import Task
from dragoman.text import counted, one_line

AUTHOR = "carry"
_NAMES_AN_ADDRESS = re.compile(r"@address|[0-9a-f]{5}", re.I)

Row = dict[str, Any]


def plan(comparison: Comparison, task: Task) -> list[Item]:
    """What the new build lacks, and what of that cannot come. Nothing is written."""
    old, new = comparison.workspaces
    if old.store.path == new.store.path:
        raise InputError("Those are one and the same program. Name the old build first, then the new one.")
    task.progress("Finding what to carry")
    items = [*markup.items(comparison, task), *annotations.names(comparison), *annotations.comments(comparison)]
    entries = findings.plan_carry(old, new, comparison.counterpart)
    return [*items, *_indexes(comparison), *(Item("finding", None, it.text, it.recheck, it.id) for it in entries)]


def _indexes(comparison: Comparison) -> Iterator[Item]:
    old, new = (workspace.store.indexes for workspace in comparison.workspaces)
    for index in old.all():
        theirs = new.find(index.name)
        present = {entry[:3] for entry in new.entries(theirs).values()} if theirs else set()
        sql = "SELECT id FROM index_entries WHERE generated AND index_id = ?"
        generated = set(comparison.workspaces[0].store.column(sql, (index.id,)))
        moved = [(_moved(comparison, entry), number in generated) for number, entry in old.entries(index).items()]
        fresh = [(entry, is_generated) for entry, is_generated in moved if entry and entry[:3] not in present]
        lost = sum(entry is None for entry, _ in moved)
        if fresh or not theirs:
            remark = f"{counted(lost, 'row')} with no counterpart cannot come." if lost else ""
            yield Item("index", None, f"{index.name}: {counted(len(fresh), 'row')}", remark, (index, fresh))


def _moved(comparison: Comparison, entry: Entry) -> Entry | None:
    if not entry.address:
        return entry
    address = comparison.old.facts.addresses.find_stored(entry.address)
    if address is None:
        return None
    to_stored = comparison.new.facts.addresses.to_stored
    if name := comparison.old.imports.get(address):
        sql = "SELECT min(address) FROM functions WHERE name = ? AND (library IS NOT NULL) = ?"
        same = comparison.new.facts.value(sql, (name, entry.type == "import"))
        return None if same is None else entry._replace(address=to_stored(same))
    found = comparison.counterpart(address)
    if found is None:
        return None
    recheck = {"recheck": "changed in this build"} if found.changed else {}
    return entry._replace(address=to_stored(found.address), metadata=entry.metadata | recheck)


def rows(comparison: Comparison, items: list[Item]) -> list[Row]:
    def row(item: Item) -> Row:
        addresses = (comparison.new if item.arrives else comparison.old).facts.addresses
        address = None if item.address is None else addresses.format(item.address)
        return {"kind": item.kind, "address": address, "what": one_line(item.text, 300), "remark": item.remark}

    return list(map(row, items))


def listed(comparison: Comparison, items: list[Item]) -> Row:
    return {
        "to_carry": rows(comparison, [item for item in items if item.arrives]),
        "left_behind": rows(comparison, [item for item in items if not item.arrives]),
    }


def carry(comparison: Comparison, items: list[Item], task: Task) -> Row:
    """Indexes and findings are only added to, so they arrive at once. Carrying again adds nothing twice."""
    old, new = comparison.workspaces
    coming = [item for item in items if item.arrives]
    edits = [item for item in coming if item.kind not in ("index", "finding")]
    proposed = propose(new, [item.payload for item in edits], AUTHOR, task)
    indexes = [item.payload for item in coming if item.kind == "index"]
    with new.store.transaction():
        for index, entries in indexes:
            _add_index(comparison, index, entries)
    arrived = findings.carry(old, new, comparison.counterpart, [it.payload for it in coming if it.kind == "finding"])
    refused = [edits[position]._replace(remark=reason) for position, reason in proposed.refused.items()]
    kinds = Counter(item.kind for position, item in enumerate(edits) if position not in proposed.refused)
    waiting = "The edits wait for review: `dragoman edits list NEW`, then `dragoman edits apply NEW --all`."
    return {
        "proposed": ", ".join(counted(count, kind) for kind, count in kinds.items()),
        "proposals": [row["id"] for row in proposed.rows],
        "indexes": [index.name for index, _ in indexes],
        "findings": arrived,
        "to_recheck": rows(comparison, [item for item in coming if item.kind == "finding" and item.remark]),
        "left_behind": rows(comparison, [item for item in items if not item.arrives]),
        "refused": rows(comparison, refused),
        "notes": [waiting] if proposed.rows else [],
    }


def _add_index(comparison: Comparison, index: Index, entries: list[tuple[Entry, bool]]) -> None:
    """Its query comes too, unless it may name an old address. Scripts stay with their program."""
    store = comparison.workspaces[1].store.indexes
    is_new = store.find(index.name) is None
    theirs = store.ensure(index.name, index.author)
    refreshable = is_new and bool(index.query) and not _NAMES_AN_ADDRESS.search(index.query)
    if refreshable:
        store.set_source(theirs, index.query)
    for generated in (True, False):
        store.add(theirs, [entry for entry, was in entries if (was and refreshable) == generated], generated=generated)
