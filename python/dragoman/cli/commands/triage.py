from typing import Annotated, Any

from typer import Option

from dragoman.cli.gate import gated
from dragoman.tools.call import Call


@gated("triage")
def command(
    call: Call, limit: Annotated[int | None, Option(min=1, help="Show only this many functions.")] = None
) -> dict[str, Any]:
    """What a program is, how it is hardened, and which functions to review first."""
    from dragoman.analysis.triage import triage

    return triage(call.workspace, call.task, limit)
