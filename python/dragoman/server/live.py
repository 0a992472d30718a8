"""The window's loopback endpoint: MCP for an outside agent, and jobs for Dragoman's own commands."""

import asyncio
import json
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from dragoman.server import bearer, discovery, protocol, wire
from dragoman.server.live_programs import LivePrograms
from dragoman.server.pool import Asker
from dragoman.server.tools_profile import ToolsProfile
from dragoman.workspace.base import Workspace

_HOST = "127.0.0.1"
_MCP = "/mcp"


class _Guard:
    """Any web page can send requests to a loopback port, so the token is not the only check."""

    def __init__(self, app: ASGIApp, port: int, agent_token: str, own_token: str) -> None:
        self._app = app
        self._hosts = {f"{_HOST}:{port}", f"localhost:{port}"}
        self._agent_token, self._own_token = agent_token, own_token
        self.open = True

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if headers.get("host", "").lower() not in self._hosts:
            return 421, f"Address this endpoint as {_HOST}."
        if "origin" in headers and headers["origin"].lower().removeprefix("http://") not in self._hosts:
            return 403, "Web pages may not use this endpoint."
        # An agent's token opens MCP alone, where it cannot pose as the analyst or read a local-only program.
        token = self._agent_token if scope["path"].rstrip("/") == _MCP else self._own_token
        if not (self.open and bearer.carries(headers, token)):
            return (
                401,
                "Send `Authorization: Bearer TOKEN`. The Dragoman window shows the token, which is new each time.",
            )
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (PlainTextResponse(refusal[1], refusal[0]) if refusal else self._app)(scope, receive, send)


def _application(programs: LivePrograms) -> ASGIApp:
    async def listed(_: Request) -> Response:
        return JSONResponse(await asyncio.to_thread(programs.described))

    async def job(request: Request) -> Response:
        return StreamingResponse(_answers(programs, json.loads(await request.body())), media_type="application/jsonl")

    server = protocol.build(ToolsProfile(programs, "Tools work on the program that is open in Ghidra.", False))
    return server.streamable_http_app(
        streamable_http_path=_MCP,
        host=_HOST,
        custom_starlette_routes=[Route("/programs", listed), Route("/job", job, methods=["POST"])],
    )


async def _answers(programs: LivePrograms, request: wire.Message) -> AsyncIterator[bytes]:
    """A caller that hangs up cancels its job. Empty lines tell it that the window is alive."""
    lines: asyncio.Queue[bytes | None] = asyncio.Queue()
    asker = Asker(request["author"], wire.reporting_to(lambda report: lines.put_nowait(wire.encoded(report))))
    running = asyncio.create_task(programs.answer(request, asker))
    running.add_done_callback(lambda _: lines.put_nowait(None))
    try:
        while True:
            try:
                async with asyncio.timeout(discovery.HEARTBEAT_SECONDS):
                    line = await lines.get()
            except TimeoutError:
                line = b"\n"
            if line is None:
                yield running.result()
                return
            yield line
    finally:
        running.cancel()


class LiveEndpoint:
    """`workspaces` gives those that the window has open, and is called from other threads.

    Nothing that comes through it can change a program: edits are proposals, which the window finds in the store.
    """

    def __init__(self, workspaces: Callable[[], list[Workspace]]) -> None:
        self._workspaces = workspaces
        self._running: ExitStack | None = None
        self._switching = threading.Lock()
        self.url = ""  # for an MCP client; empty while it is off
        self.token = ""

    def start(self) -> None:
        with self._switching, ExitStack() as running:
            if self._running:
                return
            listener = socket.create_server((_HOST, 0))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each streamed line waits 40 ms
            port, token, own_token = listener.getsockname()[1], secrets.token_urlsafe(32), secrets.token_urlsafe(32)
            programs = LivePrograms(self._workspaces)
            guard = _Guard(_application(programs), port, token, own_token)
            settings: dict[str, Any] = {"log_config": None, "access_log": False, "ws": "none", "proxy_headers": False}
            server = uvicorn.Server(uvicorn.Config(guard, timeout_graceful_shutdown=1, **settings))
            threading.Thread(target=server.run, args=([listener],), name="live-endpoint", daemon=True).start()
            running.callback(setattr, server, "should_exit", True)
            running.callback(programs.close)
            running.callback(setattr, guard, "open", False)
            running.enter_context(discovery.announced(port, own_token))
            self.url, self.token = f"http://{_HOST}:{port}{_MCP}", token
            self._running = running.pop_all()

    def stop(self) -> None:
        """Returns at once. The tokens stop working, and what is running is cancelled."""
        with self._switching:
            running, self._running = self._running, None
            self.url = self.token = ""
            if running:
                running.close()
