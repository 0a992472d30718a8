"""Indexes that a script fills. An index keeps the source that fills it, which may just call a saved script."""

from typing import Any

from dragoman.errors import InputError
from dragoman.query.indexes import MOST_ENTRIES, entry_for_target
from dragoman.scripts.run import checked_arguments, run
from dragoman.scripts.source import ENTRY, outline
from dragoman.store.indexes import Entry, Index
from dragoman.store.scripts import Script
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.tools.registry import Result

_SHAPE = "To fill an index, a script returns a list of addresses, or of dicts with `address` and other columns."


def _source_for(script: Script, arguments: Any) -> str:
    """A saved script is called by name, so that a refresh uses its latest revision."""
    values = ", ".join(f"{name}={value!r}" for name, value in checked_arguments(script, arguments).items())
    if script.revision:
        return f"{script.name}({values})\n"
    return f"{script.source}{ENTRY}({values})\n" if outline(script.source).has_entry else script.source


def fill(call: Call, name: str, script: Script, arguments: Any) -> Result:
    source = _source_for(script, arguments)
    store = call.workspace.store.indexes
    if (index := store.find(name)) and index.query:
        raise InputError(f"The index {index.name} is filled by a query. Choose another name.")
    entries, notes = _entries(call, source)
    with call.workspace.store.transaction():
        index = store.ensure(name, call.author)
        store.set_source(index, script=source)
        store.replace_generated(index, entries)
    return {"index": index.name, "size": store.get(name).size, "notes": notes}


def refresh(call: Call, index: Index) -> list[str]:
    entries, notes = _entries(call, index.script)
    call.workspace.store.indexes.replace_generated(index, entries)
    return notes


def _entries(call: Call, source: str) -> tuple[list[Entry], list[str]]:
    outcome = run(call, Script("", "", source), {}, may_propose=False)
    rows = outcome["result"]
    rows = rows.get("rows") if isinstance(rows, dict) else rows
    if not isinstance(rows, list):
        raise InputError(_SHAPE)
    if len(rows) > MOST_ENTRIES:
        raise InputError(f"The script returned {len(rows):,} rows, and an index holds {MOST_ENTRIES:,}. Return fewer.")
    entries = []
    for number, row in enumerate(rows, 1):
        call.task.check()
        columns = dict(row) if isinstance(row, dict) else {"address": row}
        address = columns.pop("address", None)
        if not isinstance(address, str | int):
            raise InputError(f"Row {number} has no address: {one_line(str(row), 80)}. {_SHAPE}")
        columns = {name: value for name, value in columns.items() if name not in ("type", "name")}  # always shown
        entries.append(entry_for_target(call.workspace, hex(address) if isinstance(address, int) else address, columns))
    return entries, outcome.get("notes", [])
