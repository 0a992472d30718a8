from dragoman.facts.summary import summary
from dragoman.inputs import Input
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


@tool(Effect.READS)
def get_program_summary(call: Call, given: Input) -> Result:
    """The program's format, processor, hashes, entry points, libraries and counts."""
    return summary(call.workspace.facts)
