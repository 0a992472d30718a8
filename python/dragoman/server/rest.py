"""A read-only REST server for the evidence."""

import ipaddress
import json
import socket
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dragoman import __version__
from dragoman.errors import DragomanError, InputError
from dragoman.evidence.graph import NotFound
from dragoman.evidence.questions import Operation
from dragoman.evidence.vocabulary import answer, operations
from dragoman.server import bearer
from dragoman.task import Task
from dragoman.workspace.base import Workspace

SHORTEST_TOKEN = 16
_MOST_CONNECTIONS = 200
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _json(value: Any, status: int = 200, **headers: str) -> Response:
    return Response(json.dumps(value), status, _HEADERS | headers, "application/json")


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _refusal(request: Request, token: str) -> Response | None:
    """A web page can reach a loopback port, by its address or under a name that it controls."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not token and not is_loopback(_host_in(f"//{host}")):
        return _json({"error": "Without a token, the Host must be localhost or a loopback address."}, 403)
    if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
        return _json({"error": "Requests from web pages of another origin are refused."}, 403)
    if token and not bearer.carries(request.headers, token):
        return _json(
            {"error": "Send the token as `Authorization: Bearer TOKEN`."}, 401, **{"WWW-Authenticate": "Bearer"}
        )
    return None


def application(workspace: Workspace | None, token: str) -> Starlette:
    def endpoint(operation: Operation) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            task = Task()
            try:
                if workspace:
                    workspace.refresh(task)
                value, notes = answer({**request.query_params, "op": operation.name}, workspace, task, shared=True)
            except DragomanError as error:
                status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InputError) else 409
                return _json({"error": str(error)}, status)
            return _json(value, 200, **({"Dragoman-Notes": json.dumps(notes)} if notes else {}))

        return respond

    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        return _refusal(request, token) or await proceed(request)

    def no_route(request: Request, error: Any) -> Response:
        advice = "This server only reads, so use GET." if error.status_code == 405 else "/v1/routes lists the routes."
        return _json({"error": f"{error.detail}. {advice}"}, error.status_code, **error.headers or {})

    served = [operation for operation in operations() if operation.name != "help"]
    listed = [
        {"path": "/v1/routes", "method": "GET", "summary": "This list.", "parameters": [], "required": []},
        {"path": "/v1/health", "method": "GET", "summary": "The version.", "parameters": [], "required": []},
        *map(_described, served),
    ]
    routes = [
        Route("/v1/routes", lambda request: _json({"routes": listed})),
        Route("/v1/health", lambda request: _json({"ok": True, "version": __version__, "read_only": True})),
        *(
            Route(path, endpoint(operation))
            for operation in served
            for path in {operation.route, f"/v1/{operation.name}"}
        ),
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=guard)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: no_route})


def _described(operation: Operation) -> dict[str, Any]:
    return {
        "path": operation.route,
        "method": "GET",
        "summary": operation.summary,
        "parameters": [*(parameter.name for parameter in operation.parameters), "build", "limit", "offset"],
        "required": [parameter.name for parameter in operation.parameters if parameter.default is parameter.empty],
    }


def listen(host: str, port: int, token: str) -> socket.socket:
    if not token and not is_loopback(host):
        raise InputError(f"Serving on {host} needs a token. Set DRAGOMAN_API_TOKEN, and put TLS in front of it.")
    if token and len(token) < SHORTEST_TOKEN:
        raise InputError(f"DRAGOMAN_API_TOKEN is too easy to guess. Use at least {SHORTEST_TOKEN} random characters.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DragomanError(f"Cannot listen on {host} port {port}: {error.strerror}. Try --port 0.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an acknowledgement
    return listener


def server(workspace: Workspace | None, token: str) -> uvicorn.Server:
    """It keeps no access log, since a URL holds what was asked."""
    config = uvicorn.Config(
        application(workspace, token), access_log=False, log_level="warning", lifespan="off", proxy_headers=False,
        server_header=False, limit_concurrency=_MOST_CONNECTIONS, timeout_graceful_shutdown=2,
    )  # fmt: skip
    return uvicorn.Server(config)
