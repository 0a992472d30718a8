"""Runs an MCP server on stdin and stdout."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from dragoman.engine.projects import ProgramLocation
from dragoman.errors import DragomanError
from dragoman.server.pipes import Pipes
from dragoman.server.pool import Pool
from dragoman.server.wire import Message
from dragoman.text import one_line

if TYPE_CHECKING:
    from dragoman.server.protocol import Profile

_NO_DEFAULT = (
    "Give a binary's path as `program`; it is imported and analysed on first use, and cached. Without one, tools work "
    "on the program that you have been using, or that a Ghidra window offers."
)


def _opening(location: ProgramLocation) -> Message:
    return {
        "program": str(location.binary or f"{location.project}:{location.path}"),
        "options": asdict(location.options),
        "upgrade": location.upgrade,
        "analysis_seconds": location.analysis_seconds,
    }


async def _open_default(pool: Pool, profile_name: str) -> None:
    """The import belongs to no request, so a client that gives up on a slow first call does not undo it."""
    with suppress(DragomanError):  # the first call meets the same error, and has somebody to tell
        if profile_name == "ghidra":
            from dragoman.server.ghidra_tool.homes import Homes
            from dragoman.server.ghidra_tool.request import Request

            await pool.open_default(Homes().choose(Request.model_validate({"action": "health"})).setting)
        else:
            await pool.open_default()


def _profile(name: str, pool: Pool, default: str, allow_edits: bool, local_model: bool) -> Profile:
    if name == "ghidra":
        from dragoman.server.ghidra_tool.profile import GhidraProfile

        return GhidraProfile(pool, default, allow_edits)
    from dragoman.server.tools_profile import ToolsProfile

    named = f"Tools work on {one_line(default)} unless `program` names another." if default else _NO_DEFAULT
    return ToolsProfile(pool, named, allow_edits, local_model)


async def serve(
    location: ProgramLocation | None, profile_name: str, allow_edits: bool, local_model: bool, idle_seconds: int
) -> None:
    default = _opening(location) if location else None
    pool = Pool(default, local_model=local_model, idle_seconds=idle_seconds)
    opening = asyncio.create_task(_open_default(pool, profile_name)) if default else None
    try:
        await asyncio.sleep(0.005)  # lets the child start, so that it loads while the SDK does
        from mcp.server.stdio import stdio_server

        from dragoman.server import protocol

        program = default["program"] if default else ""
        server = protocol.build(_profile(profile_name, pool, program, allow_edits, local_model))
        pipes: Any = await Pipes.open()
        server.middleware.append(pipes.counting)
        async with stdio_server(pipes, pipes) as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())
    finally:
        if opening:
            opening.cancel()
        await pool.close()
