"""Fills and reads indexes, whose entries are the items that queries return."""

from typing import Any

from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve
from dragoman.query.parser import on_one_line
from dragoman.query.run import Row, run_query
from dragoman.query.scratch import Scratch
from dragoman.query.vocabulary import TYPES
from dragoman.store.indexes import Entry, Index
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_ENTRIES = 200_000
_OWN_COLUMNS = ("id", "type", "address", "name")
_GONE = "(no longer there)"


def as_columns(metadata: dict[str, Any]) -> dict[str, Any]:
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
        Entry(kind, "" if address is None else to_stored(address), key, as_columns(metadata) | _found_columns(row))
        for row, (kind, address, key) in zip(result.rows, result.identities, strict=True)
    ]
    return entries, result.notes


def _found_columns(row: Row) -> dict[str, Any]:
    """What the query worked out, as opposed to what the item always shows."""
    always = {*_OWN_COLUMNS, "data_type", *TYPES[row["type"]].shown}
    return {name: value for name, value in row.items() if name not in always}


def entry_for_target(workspace: Workspace, target: str, metadata: dict[str, Any]) -> Entry:
    """An address inside a function stands for its instruction."""
    facts = workspace.facts
    address = resolve(facts, target)
    if function := facts.function_at(address):
        kind = "function" if function.library is None else "import"
    elif item := facts.global_containing(address):
        kind, address = "datavar" if item.text is None else "string", item.address
    else:
        kind = "instruction" if facts.function_containing(address) else "address"
    return Entry(kind, facts.addresses.to_stored(address), "", as_columns(metadata))


def add(
    workspace: Workspace, name: str, author: str, query: str, targets: list[str], metadata: dict[str, Any], task: Task
) -> list[str]:
    """Create the index if need be. It keeps its queries, one to a line, to run them again on refresh."""
    store = workspace.store.indexes
    by_hand = [entry_for_target(workspace, target, metadata) for target in targets]
    found, notes = entries_for_query(workspace, query, metadata, task) if query else ([], [])
    with workspace.store.transaction():
        index = store.ensure(name, author)
        # Rows that carry given metadata cannot be made again by the query alone, so they count as added by hand.
        refreshable = bool(query) and not metadata and not index.script
        if refreshable:
            store.set_source(index, "\n".join(dict.fromkeys([*_queries(index), on_one_line(query)])))
        store.add(index, found, generated=refreshable)
        store.add(index, by_hand, generated=False)
    return notes


def query_for(index: Index) -> str:
    quoted = index.name.replace("\\", "\\\\").replace("'", "\\'")
    return f"/index[@name == '{quoted}']/*"


def _queries(index: Index) -> list[str]:
    return index.query.split("\n") if index.query else []


def refresh(workspace: Workspace, index: Index, task: Task) -> list[str]:
    if not index.query:
        raise InputError(f"{index.name} is kept by hand, so there is nothing to run again.")
    results = [entries_for_query(workspace, query, {}, task) for query in _queries(index)]
    workspace.store.indexes.replace_generated(index, [entry for entries, _ in results for entry in entries])
    return list(dict.fromkeys(note for _, notes in results for note in notes))


def index_rows(workspace: Workspace, index: Index) -> list[Row]:
    """With the items' present names, so that a rename shows."""
    facts, addresses, rows = workspace.facts, workspace.facts.addresses, []
    with Scratch(workspace, Task()).running(timed=False):
        for entry_id, entry in workspace.store.indexes.entries(index).items():
            address = addresses.find_stored(entry.address)
            shown = None if address is None else addresses.format(address)
            row = {"id": entry_id, "type": entry.type, "address": shown}
            rows.append(row | _describe(facts, entry, address) | entry.metadata)
    return rows


def _describe(facts: Facts, entry: Entry, address: int | None) -> Row:
    item = TYPES.get(entry.type)
    if address is None:
        name = entry.key.rpartition("/")[2] if entry.type == "type" else entry.key
        return {"name": _GONE if entry.address else name}
    if item is None:
        return {"name": facts.name_at(address)}
    columns = {"name": item.attribute("value" if entry.type in ("string", "comment") else "name")}
    columns |= {"arguments": item.attribute("arguments")} if "arguments" in item.attributes else {}
    owner = facts.function_containing(address) if entry.type != "function" else None
    same = f"{item.attribute('address')} = ? AND CAST({item.key} AS TEXT) = ? AND {item.where}"
    within = f"AND {item.owner} = {owner.address}" if entry.type == "pcode" and owner else ""
    found = facts.rows(
        f"SELECT {', '.join(columns.values())} FROM {item.table} AS x WHERE {same} {within}", (address, entry.key)
    )
    described = dict(zip(columns, found[0], strict=True)) if found else {"name": "" if item.needs else _GONE}
    return described | ({"function": owner.qualified} if owner else {})
