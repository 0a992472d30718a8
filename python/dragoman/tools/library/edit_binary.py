from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from dragoman.edits import operations
from dragoman.edits.propose import propose
from dragoman.errors import InputError
from dragoman.inputs import Input, OneOrMany
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

# Each edit is validated on its own, so that one mistake does not lose the rest.
_FIELDS = ("op", "target", "value", "variable", "bytes", "assembly", "reason")
_EDIT = {"type": "object", "properties": {name: {"type": "string"} for name in _FIELDS}, "required": ["op"]}
_SHOWN = ("id", "op", "status", "address", "before", "after", "warnings", "needs")


class EditBinary(Input):
    edits: Annotated[list[Annotated[Any, WithJsonSchema(_EDIT)]], OneOrMany] = Field(min_length=1)


def _asks_help(edit: Any) -> bool:
    return isinstance(edit, dict) and str(edit.get("op")).strip().lower() in ("help", "describe")


@tool(Effect.PROPOSES, always_active=True)
def edit_binary(call: Call, given: EditBinary) -> Result:
    """Propose edits for the analyst to confirm. Ops: rename, retype {target, value, variable?};
    comment, signature {target, value}; patch {target, bytes|assembly}; declare {value: C types}.
    Op help {value: op} describes those and field, recover_struct, data, equate, class, tag, create_function,
    jump_table and more.
    """
    result: Result = {}
    if asked := [edit for edit in given.edits if _asks_help(edit)]:
        topics = dict.fromkeys(str(edit.get("value") or edit.get("target") or "") for edit in asked)
        result["ops"] = [row for topic in topics for row in operations.described(topic)]
    positions = [position for position, edit in enumerate(given.edits, 1) if not _asks_help(edit)]
    if not positions:
        return result
    proposed = propose(call.workspace, [given.edits[position - 1] for position in positions], call.author, call.task)
    refused = [{"edit": positions[index], "error": reason} for index, reason in proposed.refused.items()]
    if not proposed.rows:
        raise InputError(" ".join(f"Edit {row['edit']}: {row['error']}" for row in refused[:10]))
    call.proposals += [row["id"] for row in proposed.rows]
    rows = [{key: value for key, value in row.items() if key in _SHOWN and value != []} for row in proposed.rows]
    layouts = []
    for shown, row in zip(rows, proposed.rows, strict=True):
        if row["op"] in ("declare", "recover_struct"):  # a table's cell would cut the offsets short
            shown["after"] = row["title"]
            layouts.append(row["after"])
    result |= {"proposals": rows} | ({"layout": "\n".join(layouts)} if layouts else {})
    result["notes"] = ["Nothing has changed yet: each edit waits for the analyst."]
    return result | ({"refused": refused} if refused else {})
