"""Runs an MCP server on stdin and stdout."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from dragoman.engine.projects import ProgramLocation
from dragoman.errors import DragomanError
from dragoman.server.pool import Pool
from dragoman.server.wire import LONGEST_LINE, Message, private_pipes
from dragoman.text import one_line

if TYPE_CHECKING:
    from dragoman.server.protocol import Profile

_NO_DEFAULT = (
    "Give a binary's path as `program`; it is imported and analysed on first use, and cached. Without one, tools work "
    "on the program that you have been using, or that a Ghidra window offers."
)


class _Pipes:
    """The SDK's own stdio passes through a thread for each read, write and flush, which is a third of a quick call."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        while True:
            try:
                line = await self._reader.readline()
            except ValueError:
                print(f"dragoman: a request over {LONGEST_LINE >> 20} MiB was dropped.", file=sys.stderr)
                continue
            if not line:
                return
            if line.strip():
                yield line.decode("utf-8-sig", "replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        with suppress(ConnectionError):  # the client has gone, and its end of stdin with it
            await self._writer.drain()


@asynccontextmanager
async def _pipes() -> AsyncIterator[Any]:
    """None where asyncio cannot watch the streams, as on Windows or with files."""
    kinds = [stat.S_IFMT(os.fstat(descriptor).st_mode) for descriptor in (0, 1)]
    shared = any(os.path.sameopenfile(1, other) for other in (0, 2))
    if os.name == "nt" or shared or not {stat.S_IFIFO, stat.S_IFSOCK}.issuperset(kinds):
        yield None
        return
    requests, replies = private_pipes()
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(LONGEST_LINE)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), requests)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), replies
    )
    transport.set_write_buffer_limits(0)  # so that a flush waits until all is written
    yield _Pipes(reader, asyncio.StreamWriter(transport, protocol, None, loop))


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


def _profile(name: str, pool: Pool, default: str, allow_edits: bool) -> "Profile":
    if name == "ghidra":
        from dragoman.server.ghidra_tool.profile import GhidraProfile

        return GhidraProfile(pool, default, allow_edits)
    from dragoman.server.tools_profile import ToolsProfile

    named = f"Tools work on {one_line(default)} unless `program` names another." if default else _NO_DEFAULT
    return ToolsProfile(pool, named, allow_edits)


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

        server = protocol.build(_profile(profile_name, pool, default["program"] if default else "", allow_edits))
        async with _pipes() as pipes, stdio_server(pipes, pipes) as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())
    finally:
        if opening:
            opening.cancel()
        await pool.close()
