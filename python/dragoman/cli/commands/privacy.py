from typing import Annotated, Any

from typer import Option

from dragoman.cli.program import on_program
from dragoman.privacy import set_local_only
from dragoman.tools.call import Call


@on_program
def command(
    call: Call,
    local_only: Annotated[
        bool | None, Option("--local-only/--allow-remote", help="Whether only a model on this machine may see it.")
    ] = None,
) -> dict[str, Any]:
    """Show or set where a program's code may be sent."""
    if local_only is not None:
        set_local_only(call.workspace.build, local_only)
    return {"local_only": call.workspace.local_only}
