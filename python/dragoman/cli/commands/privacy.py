from typing import Annotated, Any

from typer import Option

from dragoman.cli.program import on_program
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
        call.workspace.store.set_preference("local_only", local_only)
    return {"local_only": call.workspace.store.preference("local_only", False)}
