"""Fills and reads indexes, whose entries are the items that queries return."""

from typing import Any

from dragoman.errors import InputError
from dragoman.facts.targets import resolve
from dragoman.query.run import Row, run_query
from dragoman.query.vocabulary import TYPES
from dragoman.store.indexes import Entry, Index
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_ENTRIES = 200_000
_OWN_COLUMNS = ("id", "type", "address", "name")


def _columns(metadata: dict[str, Any]) -> dict[str, Any]:
    return {f"{name}_" if name in _OWN_COLUMNS else name: value for name, value in metadata.items()}


def entries_for_query(
    workspace: Workspace, query: str, metadata: dict[str, Any], task: Task
) -> tuple[list[Entry], list[str]]:
    result = run_query(workspace, query, task, MOST_ENTRIES)
    if result.total > MOST_ENTRIES:
        raise InputError(f"The query has {result.total:,} rows, and an index holds {MOST_ENTRIES:,}. Narrow it.")
    if len(result.identities) != len(result.rows):
        raise InputError("A count cannot go in an index. Leave out count().")
    to_stored = workspace.facts.addresses.to_stored
    entries = [
        Entry(kind, "" if address is None else to_stored(address), key, _columns(metadata) | _found_columns(row))
        for row, (kind, address, key) in zip(result.rows, result.identities, strict=True)
    ]
    return entries, result.notes


def _found_columns(row: Row) -> dict[str, Any]:
    """What the query worked out, as opposed to what the item always shows."""
    always = {*_OWN_COLUMNS, "data_type", *TYPES[row["type"]].shown}
    return {name: value for name, value in row.items() if name not in always}


def entry_for_target(workspace: Workspace, target: str, metadata: dict[str, Any]) -> Entry:
    facts = workspace.facts
    address = resolve(facts, target)
    if function := facts.function_at(address):
        kind = "function" if function.library is None else "import"
    elif item := facts.global_containing(address):
        kind, address = "datavar" if item.text is None else "string", item.address
    else:
        kind = "instruction" if facts.function_containing(address) else "address"
    return Entry(kind, facts.addresses.to_stored(address), "", _columns(metadata))


def refresh(workspace: Workspace, index: Index, task: Task) -> list[str]:
    if not index.query:
        raise InputError(f"{index.name} is kept by hand, so there is nothing to run again.")
    entries, notes = entries_for_query(workspace, index.query, {}, task)
    workspace.store.indexes.replace_generated(index, entries)
    return notes


def index_rows(workspace: Workspace, index: Index) -> list[Row]:
    """With the items' present names, so that a rename shows."""
    facts, rows = workspace.facts, []
    for entry_id, entry in workspace.store.indexes.entries(index).items():
        address = facts.addresses.from_stored(entry.address) if entry.address else None
        row = {
            "id": entry_id,
            "type": entry.type,
            "address": None if address is None else facts.addresses.format(address),
        }
        rows.append(row | _describe(workspace, entry, address) | entry.metadata)
    return rows


def _describe(workspace: Workspace, entry: Entry, address: int | None) -> Row:
    facts, item = workspace.facts, TYPES.get(entry.type)
    if address is None or item is None:
        return {"name": entry.key or (facts.name_at(address) if address is not None else "")}
    label = item.attribute("value" if entry.type == "string" else "name").replace(
        "generated_name(", "printf('%s_%08x', "
    )
    same = f"{item.attribute('address')} = ? AND CAST({item.key} AS TEXT) = ? AND {item.where}"
    name = facts.value(f"SELECT {label} FROM {item.table} AS x WHERE {same}", (address, entry.key))
    owner = facts.function_containing(address) if entry.type != "function" else None
    return {"name": name or ("" if item.needs else "(no longer there)")} | (
        {"function": owner.qualified} if owner else {}
    )
