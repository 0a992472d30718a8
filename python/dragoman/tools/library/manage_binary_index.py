from typing import Annotated, Any, Literal

from pydantic import Field

from dragoman.errors import InputError
from dragoman.inputs import Input, OneOrMany, Target, spellings
from dragoman.query import indexes
from dragoman.store.indexes import Entry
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
        return {"indexes": [{"name": index.name, "size": index.size, "query": index.query} for index in store.all()]}
    if given.action == "show":
        index = store.get(given.name)
        return {"name": index.name, "size": index.size, "rows": indexes.index_rows(workspace, index)}
    if given.action == "refresh":
        notes = indexes.refresh(workspace, store.get(given.name), call.task)
        return {"name": given.name, "size": store.get(given.name).size, "notes": notes}
    by_hand = [indexes.entry_for_target(workspace, target, given.metadata) for target in given.targets]
    found, notes = (
        indexes.entries_for_query(workspace, given.query, given.metadata, call.task) if given.query else ([], [])
    )
    if given.action == "add":
        _add(call, given, by_hand, found)
    elif not (given.targets or given.query):
        raise InputError("Say which entries to remove, with `targets` or `query`. Only the analyst deletes an index.")
    else:
        chosen = {entry[:3] for entry in by_hand + found}
        store.remove([key for key, entry in store.entries(store.get(given.name)).items() if entry[:3] in chosen])
    index = store.get(given.name)
    return {"name": index.name, "size": index.size, "notes": notes}


def _add(call: Call, given: ManageBinaryIndex, by_hand: list[Entry], found: list[Entry]) -> None:
    store = call.workspace.store.indexes
    with call.workspace.store.transaction():
        index = store.ensure(given.name, call.author)
        # Rows that carry given metadata cannot be made again by the query alone, so they count as added by hand.
        refreshable = bool(given.query) and not given.metadata and not index.script
        if refreshable and given.query not in index.query:
            store.set_source(index, f"({index.query}) | ({given.query})" if index.query else given.query)
        store.add(index, found, generated=refreshable)
        store.add(index, by_hand, generated=False)
