from typing import Annotated, Any, Literal

from pydantic import Field

from dragoman.errors import InputError
from dragoman.inputs import Input, OneOrMany, Target, spellings
from dragoman.query import indexes
from dragoman.store.indexes import Index
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_ACTIONS = {"create": "add", "get": "show", "read": "show", "delete": "remove"}


class ManageBinaryIndex(Input):
    action: Annotated[Literal["list", "show", "add", "remove", "refresh"], spellings(_ACTIONS)]
    name: str = ""
    targets: Annotated[list[Target], OneOrMany] = Field([], max_length=indexes.MOST_ENTRIES)
    query: str = Field("", description="BNQL, instead of targets")
    metadata: dict[str, Any] = Field({}, description="Column values")


@tool(Effect.WRITES_NOTES, always_active=True)
def manage_binary_index(call: Call, given: ManageBinaryIndex) -> Result:
    """Keep named tables of program items. `add` creates the index."""
    workspace, store = call.workspace, call.workspace.store.indexes
    if given.action == "list":
        rows = [
            {"name": index.name, "size": index.size, "source": index.query or index.script} for index in store.all()
        ]
        return {"indexes": rows}
    if given.action == "show":
        index = store.get(given.name)
        return {"name": index.name, "size": index.size, "rows": indexes.index_rows(workspace, index)}
    if given.action == "add":
        notes = indexes.add(workspace, given.name, call.author, given.query, given.targets, given.metadata, call.task)
    else:
        notes = _refresh(call, store.get(given.name)) if given.action == "refresh" else _remove(call, given)
    index = store.get(given.name)
    return {"name": index.name, "size": index.size, "notes": notes}


def _refresh(call: Call, index: Index) -> list[str]:
    if index.script:
        from dragoman.scripts.indexes import refresh

        return refresh(call, index)
    return indexes.refresh(call.workspace, index, call.task)


def _remove(call: Call, given: ManageBinaryIndex) -> list[str]:
    workspace, store = call.workspace, call.workspace.store.indexes
    if not (given.targets or given.query):
        raise InputError("Say which entries to remove, with `targets` or `query`. Only the analyst deletes an index.")
    entries = store.entries(store.get(given.name))
    found, notes = indexes.entries_for_query(workspace, given.query, {}, call.task) if given.query else ([], [])
    matched = {entry[:3] for entry in found}
    places = {indexes.entry_for_target(workspace, target, {}).address for target in given.targets}
    store.remove([key for key, entry in entries.items() if entry[:3] in matched or entry.address in places])
    return notes
