from enum import StrEnum
from functools import partial
from typing import Annotated

from typer import Option

from dragoman.cli.output import tell
from dragoman.cli.program import with_location
from dragoman.engine.projects import ProgramLocation


class Profile(StrEnum):
    TOOLS = "tools"
    GHIDRA = "ghidra"


@partial(with_location, required=False)
def command(
    location: ProgramLocation | None,
    profile: Annotated[
        Profile, Option(case_sensitive=False, help="ghidra: the single tool that pi-ghidra's users know.")
    ] = Profile.TOOLS,
    allow_edits: Annotated[
        bool, Option("--allow-edits", help="Apply edits without asking. They are still logged and revertible.")
    ] = False,
    local_model: Annotated[
        bool, Option("--local-model", help="The client's model is on this machine, so it may see local-only programs.")
    ] = False,
    idle_seconds: Annotated[int, Option(min=1, help="Close a program that has not been used for this long.")] = 600,
) -> None:
    """Serve the tools to an MCP client on stdin and stdout. PROGRAM is the one that they work on by default."""
    import asyncio
    import sys

    from dragoman.server.stdio import serve

    if sys.stdin.isatty():
        tell("Waiting for an MCP client on stdin. `dragoman setup` registers this server with yours; Ctrl+C stops it.")
    asyncio.run(serve(location, profile, allow_edits, local_model, idle_seconds))
