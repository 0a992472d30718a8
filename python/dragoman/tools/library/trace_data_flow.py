from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from dragoman.errors import InputError
from dragoman.inputs import Input, Target, spellings
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_DIRECTIONS = {"back": "backward", "backwards": "backward", "forwards": "forward", "path": "paths", "taint": "paths"}
_PATHS, _STEPS = 5, 60


class TraceDataFlow(Input):
    target: Target = Field("", description="Function, instruction, import or global")
    direction: Annotated[Literal["paths", "backward", "forward"], spellings(_DIRECTIONS)] = "paths"
    value: Annotated[str, BeforeValidator(lambda value: str(value).strip())] = Field(
        "", description="Argument number or variable"
    )
    limit: int | None = Field(None, ge=1)


@tool(Effect.READS)
def trace_data_flow(call: Call, given: TraceDataFlow) -> Result:
    """Paths from input to risky calls, with the checks met; or where a value comes from or goes, across functions."""
    from dragoman.analysis import trace
    from dragoman.analysis.flow.whole import Flow

    if given.direction == "paths":
        if given.value:
            raise InputError("`value` goes with the direction backward or forward. Choose one.")
        return trace.paths(Flow(call.workspace, call.task), given.target, given.limit or _PATHS)
    if not given.target:
        raise InputError(
            f"Tracing {given.direction} needs a `target`: an instruction, a function, an import or a global."
        )
    flow, forward = Flow(call.workspace, call.task), given.direction == "forward"
    return trace.slice_from(flow, call.task, given.target, forward, given.value, given.limit or _STEPS)
