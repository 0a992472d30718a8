from typing import Any

from dragoman.errors import InputError
from dragoman.inputs import Input
from dragoman.scripts import active
from dragoman.scripts.search import call_form
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


class RegisterTool(Input):
    name: str
    arguments: dict[str, Any] | None = None  # the chat's loop runs the tool with them, as a call of its own


@tool(Effect.WRITES_NOTES, always_active=True)
def register_tool(call: Call, given: RegisterTool) -> Result:
    """Make a library tool callable. With `arguments`, also run it."""
    if given.arguments is not None:
        raise InputError("Outside a chat, leave out `arguments` and call the tool itself.")
    registered, dropped = active.register(call.workspace, given.name)
    notes = [f"{dropped} was used longest ago, and gave up its slot."] if dropped else []
    return {"registered": registered.name, "call": call_form(registered), "notes": notes}
