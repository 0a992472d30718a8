from typing import Annotated

from pydantic import Field, StrictInt, WithJsonSchema

from dragoman.errors import InputError
from dragoman.facts.targets import resolve
from dragoman.inputs import Input, Number, OneOrMany, Target
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

MOST_STEPS = 20_000_000


class EmulateFunction(Input):
    target: Target
    args: Annotated[list[Annotated[StrictInt | str, WithJsonSchema({"type": "string"})]], OneOrMany] = Field(
        [], description="Each: a number, text, hex:4142, buffer:64 or &name"
    )
    site: Target = Field("", description="Take the args from this call")
    memory: dict[str, str] = Field({}, description="{address: content}")
    steps: Number = Field(200_000, ge=1, le=MOST_STEPS)


@tool(Effect.READS)
def emulate_function(call: Call, given: EmulateFunction) -> Result:
    """Run a function in the emulator: its result, memory written and calls."""
    from dragoman.analysis.emulation.run import emulate
    from dragoman.analysis.flow.whole import Flow

    if given.args and given.site:
        raise InputError("Give `args` or `site`, not both: the call at `site` has its own arguments.")
    flow = Flow(call.workspace, call.task)
    site = resolve(flow.facts, given.site) if given.site else None
    return emulate(flow, call.task, flow.resolve(given.target), given.args, given.memory, site, given.steps)
