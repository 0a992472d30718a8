"""Runs an MCP server on stdin and stdout."""

import asyncio
from dataclasses import asdict

from dragoman.engine.projects import ProgramLocation
from dragoman.server.pool import Pool
from dragoman.server.wire import Message


def _opening(location: ProgramLocation) -> Message:
    return {
        "program": str(location.binary or f"{location.project}:{location.path}"),
        "options": asdict(location.options),
        "location": {"upgrade": location.upgrade, "analysis_seconds": location.analysis_seconds},
    }


async def serve(
    location: ProgramLocation | None, profile_name: str, allow_edits: bool, local_model: bool, idle_seconds: int
) -> None:
    default = _opening(location) if location else None
    pool = Pool(default, local_model=local_model, idle_seconds=idle_seconds)
    opening = asyncio.create_task(pool.open_default())
    try:
        await asyncio.sleep(0.005)  # lets the child start, so that it loads while the SDK does
        from mcp.server.stdio import stdio_server

        from dragoman.server import protocol
        from dragoman.server.tools_profile import ToolsProfile

        server = protocol.build(ToolsProfile(pool, default["program"] if default else "", allow_edits))
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())
    finally:
        opening.cancel()
        await pool.close()
