from dragoman.inputs import Input
from dragoman.scripts import active
from dragoman.scripts.search import call_form
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


class RegisterTool(Input):
    name: str


@tool(Effect.WRITES_NOTES, always_active=True)
def register_tool(call: Call, given: RegisterTool) -> Result:
    """Make a library tool callable."""
    registered, dropped = active.register(call.workspace, given.name)
    notes = [f"{dropped} was used longest ago, and gave up its slot."] if dropped else []
    return {"registered": registered.name, "call": call_form(registered), "notes": notes}
