from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from dragoman.errors import InputError
from dragoman.evidence.context import relevant
from dragoman.evidence.entries import ANALYST, Entry
from dragoman.evidence.notebook import Notebook
from dragoman.inputs import Input, OneOrMany, Target, spellings
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_ACTIONS = {"create": "add", "write": "add", "edit": "update", "delete": "remove"} | dict.fromkeys(
    ("list", "show", "get", "read"), "search"
)
_KINDS = {"outcome": "finding", "claim": "finding", "note": "finding", "question": "gap", "failed_attempt": "attempt"}
_PROGRESS = {"pending": "open", "in_progress": "active", "completed": "done", "abandoned": "dropped"}
_OTHER_NAMES = {"query": "text", "content": "text", "object": "value", "goal": "parent", "evidence": "supporting"}
_MOST_ROWS = 50
_MOST_NEAR_MISSES = 10

Text = WithJsonSchema({"type": "string"})


class ManageNotebook(Input):
    action: Annotated[Literal["add", "search", "update", "remove"], spellings(_ACTIONS)]
    kind: Annotated[Literal["finding", "goal", "task", "gap", "attempt"] | None, spellings(_KINDS)] = None
    text: str = ""
    id: int = 0
    parent: int = 0
    progress: Annotated[str, spellings(_PROGRESS)] = ""
    subject: Target = ""
    predicate: str = ""
    value: Annotated[Any, Text] = None
    # Scripts use these. They are left out of the schema, which goes with every request.
    confidence: SkipJsonSchema[float | None] = None
    supporting: SkipJsonSchema[Annotated[list[Target], OneOrMany]] = Field([], max_length=200)
    opposing: SkipJsonSchema[Annotated[list[Target], OneOrMany]] = Field([], max_length=200)

    @model_validator(mode="before")
    @classmethod
    def _as_models_write_it(cls, values: Any) -> Any:
        values = {_OTHER_NAMES.get(name, name): value for name, value in values.items() if value not in ("", None)}
        if title := values.pop("title", None):
            values["text"] = f"{title}\n{values.get('text', '')}"
        status = str(values.pop("status", "")).strip().lower()
        action = str(values.get("action")).strip().lower()
        if _ACTIONS.get(action, action) == "search":
            return {"progress": status} | values
        if {status, action} & {"verified", "rejected", "verify", "reject"}:
            raise ValueError("only the analyst verifies or rejects an entry. Leave out the status")
        return values if status in ("", "draft", "proposed", "unverified") else {"progress": status} | values


@tool(Effect.WRITES_NOTES, always_active=True)
def manage_notebook(call: Call, given: ManageNotebook) -> Result:
    """Notes that outlast chats; cite evidence in text. gap: unknown; attempt: failed try. Claims: subject, predicate,
    value.
    """
    # A script or a shell that the analyst started may still speak for a model, so this never has the analyst's rights.
    notebook = Notebook(call.workspace, "tool" if call.author == ANALYST else call.author, call.chat)
    if given.action == "search":
        return _search(notebook, given)
    if given.action != "add" and not given.id:
        raise InputError(f"Say which entry to {given.action}, with `id`.")
    if given.action == "remove":
        notebook.remove(given.id)
        return {"removed": given.id}
    fields: Any = given.model_dump(exclude_defaults=True, exclude={"action", "kind", "id"})
    if given.action == "add":
        entry = notebook.add(given.kind or "finding", **fields)
    else:
        entry = notebook.update(given.id, **fields)
    return notebook.row(entry, brief=True) | {"notes": _notes(notebook, entry)}


def _search(notebook: Notebook, given: ManageNotebook) -> Result:
    if given.id:
        entry = notebook.get(given.id)
        under = notebook.select("parent = ?", entry.id, order="id", limit=_MOST_ROWS)
        inner = {"entries": [notebook.row(child, brief=True) for child in under]} if under else {}
        return notebook.row(entry) | inner | {"notes": _warnings([entry, *under])}
    found = notebook.search(f"{given.text} {given.subject}", given.kind or "", given.progress, _MOST_ROWS + 1)
    if not found and not (given.kind or given.progress):  # a whole question seldom has all its words in one entry
        found = list(dict.fromkeys(relevant(notebook, given.text, None)))[:_MOST_NEAR_MISSES]
    more = [f"These are the newest {_MOST_ROWS}. Narrow the search with `text`."] if len(found) > _MOST_ROWS else []
    rows = [notebook.row(entry, brief=True) for entry in found[:_MOST_ROWS]]
    return {"entries": rows, "notes": more + _warnings(found)}


def _warnings(entries: list[Entry]) -> list[str]:
    return ["A rejected entry is not a fact."] if any(entry.status == "rejected" for entry in entries) else []


def _notes(notebook: Notebook, entry: Entry) -> list[str]:
    if entry.status == "rejected":
        return ["This was in the notebook already, and it was rejected. It is not a fact."]
    notes = [f"It contradicts #{rival.id}: {notebook.statement(rival)}" for rival in notebook.rivals(entry, 3)]
    if entry.kind == "finding" and not notebook.citations(entry):
        notes.append("It cites nothing. Update it with evidence, such as [function:0x401120].")
    return notes
