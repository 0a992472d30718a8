"""Stdin and stdout for the SDK. Its own pass through a thread for each read, write and flush, which is slow."""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, BinaryIO

from dragoman.server.wire import LONGEST_LINE, private_pipes

_SECONDS_TO_FINISH = 5


def _can_be_watched() -> bool:
    """asyncio cannot watch files or Windows' pipes, and would make a shared descriptor non-blocking for others."""
    kinds = {stat.S_IFMT(os.fstat(descriptor).st_mode) for descriptor in (0, 1)}
    shared = any(os.path.sameopenfile(1, other) for other in (0, 2))
    return os.name != "nt" and not shared and kinds <= {stat.S_IFIFO, stat.S_IFSOCK}


def _feed(requests: BinaryIO, reader: asyncio.StreamReader, loop: asyncio.AbstractEventLoop) -> None:
    with suppress(RuntimeError):  # the server has ended first
        while data := os.read(requests.fileno(), 1 << 16):
            loop.call_soon_threadsafe(reader.feed_data, data)
        loop.call_soon_threadsafe(reader.feed_eof)


class Pipes:
    def __init__(self, reader: asyncio.StreamReader, send: Callable[[bytes], Awaitable[None]]) -> None:
        self._reader, self._send = reader, send
        self._unfinished = 0

    @classmethod
    async def open(cls) -> Pipes:
        loop, reader, watched = asyncio.get_running_loop(), asyncio.StreamReader(LONGEST_LINE), _can_be_watched()
        requests, replies = private_pipes()
        if not watched:

            def write(data: bytes) -> None:
                replies.write(data)
                replies.flush()

            threading.Thread(target=_feed, args=(requests, reader, loop), name="stdin", daemon=True).start()
            return cls(reader, lambda data: asyncio.to_thread(write, data))
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), requests)
        ends = await loop.connect_write_pipe(lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), replies)
        ends[0].set_write_buffer_limits(0)  # so that draining waits until all is written
        writer = asyncio.StreamWriter(*ends, None, loop)

        async def send(data: bytes) -> None:
            writer.write(data)
            await writer.drain()

        return cls(reader, send)

    async def counting(self, context: Any, handle: Callable[[Any], Awaitable[Any]]) -> Any:
        """Middleware for the server."""
        self._unfinished += 1
        try:
            return await handle(context)
        finally:
            self._unfinished -= 1

    async def __aiter__(self) -> AsyncIterator[str]:
        while not self._reader.at_eof():
            try:
                line = await self._reader.readline()
            except ValueError:
                print(f"dragoman: a request over {LONGEST_LINE >> 20} MiB was dropped.", file=sys.stderr)
                continue
            if line.strip():
                yield line.decode("utf-8-sig", "replace")
        # A script may write its requests and close stdin at once. The SDK would drop those that are under way.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_FINISH):
                quiet = 0
                while quiet < 2:  # twice running, as a request is counted neither before its turn nor between two
                    await asyncio.sleep(0.01)
                    quiet = 0 if self._unfinished else quiet + 1

    async def write(self, text: str) -> None:
        self._unfinished += 1
        try:
            with suppress(OSError):  # the client has gone, and its end of stdin with it
                await self._send(text.encode())
        finally:
            self._unfinished -= 1

    async def flush(self) -> None:
        """Each write has been flushed already."""
