from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from dragoman.edits.propose import propose
from dragoman.errors import InputError
from dragoman.inputs import Input, OneOrMany
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

# Each edit is validated on its own, so that one mistake does not lose the rest.
_FIELDS = ("op", "target", "value", "variable", "kind", "bytes", "assembly", "reason")
_EDIT = {"type": "object", "properties": {name: {"type": "string"} for name in _FIELDS}, "required": ["op"]}


class EditBinary(Input):
    edits: Annotated[list[Annotated[dict[str, Any], WithJsonSchema(_EDIT)]], OneOrMany] = Field(min_length=1)


@tool(Effect.PROPOSES, always_active=True)
def edit_binary(call: Call, given: EditBinary) -> Result:
    """Propose edits for the analyst to confirm. Ops:

    rename {target, value, variable?}; comment {target, value, kind?: eol|pre|post|plate|repeatable};
    patch {target, bytes | assembly}.
    """
    proposed = propose(call.workspace, given.edits, call.author, call.task)
    refused = [{"edit": position + 1, "error": reason} for position, reason in proposed.refused.items()]
    if not proposed.rows:
        raise InputError(" ".join(f"Edit {row['edit']}: {row['error']}" for row in refused[:10]))
    call.proposals += [row["id"] for row in proposed.rows]
    shown = ("id", "op", "status", "address", "before", "after", "warnings")
    rows = [{key: value for key, value in row.items() if key in shown and value != []} for row in proposed.rows]
    result: Result = {"proposals": rows, "notes": ["Nothing has changed yet: each edit waits for the analyst."]}
    return result | ({"refused": refused} if refused else {})
