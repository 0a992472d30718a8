"""HTTP to the endpoint and nowhere else, as a stream of JSON objects that a task can stop at once.

Requests run on an event loop, because a blocking read cannot be interrupted portably from another thread.
"""

import asyncio
import json
import queue
import ssl
import threading
from collections.abc import Callable, Generator
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai

from dragoman import __version__
from dragoman.agent.llm.failures import Refusal, printable
from dragoman.agent.llm.messages import ProviderError
from dragoman.endpoints import Endpoint
from dragoman.task import Task

Json = dict[str, Any]
DONE: Json = {"done": True}  # compared by identity: the reply arrived whole

_CONNECT_SECONDS = 15
_MAX_EVENT_BYTES = 32 << 20
_EVENTS = "text/event-stream"
_FRAMING_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "connection")


class Unreachable(ProviderError):
    """No connection, or no sign of life on it."""


class Dropped(ProviderError):
    """The connection broke during the reply."""


def exchange(
    endpoint: Endpoint, route: str, body: Json | None, task: Task, idle_seconds: float | None = None
) -> Generator[Json]:
    """POST `body`, or GET without one. Yields each event of a stream, or the one object of a plain reply.

    A route that starts with ../ is beside the endpoint's /v1. Close the generator to hang up.
    """
    task.check()
    idle = idle_seconds or endpoint.options.llm_timeout
    inbox: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
    request = asyncio.run_coroutine_threadsafe(_request(endpoint, route, body, idle, inbox.put), _loop())
    request.add_done_callback(lambda _: inbox.put(None))
    try:
        with task.interrupting(request.cancel):
            while (item := inbox.get()) is not None:
                task.check()
                yield item
        task.check()
        request.result()
    except openai.APIStatusError as error:
        raise Refusal(error.status_code, error.body, error.response.headers) from None
    except (openai.APIError, httpx2.HTTPError, httpx2.InvalidURL, OSError, ImportError, ValueError) as error:
        # The last two come from a proxy variable that httpx cannot use, such as SOCKS without its extra.
        raise _connection_failure(error, endpoint, idle) from None
    finally:
        request.cancel()


def fetch(endpoint: Endpoint, route: str, body: Json | None, task: Task, idle_seconds: float | None = None) -> Json:
    return next(iter(list(exchange(endpoint, route, body, task, idle_seconds))), {})


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="dragoman-model", daemon=True).start()
    return loop


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _request(
    endpoint: Endpoint, route: str, body: Json | None, idle: float, deliver: Callable[[Json], None]
) -> None:
    base, _, query = endpoint.base_url.partition("?")
    if route.startswith("../"):
        base, route = base.removesuffix("/v1"), route.removeprefix("../")
    async with _sdk_client(endpoint, base, dict(parse_qsl(query)), idle) as client:
        if body is None:
            response = await client.get(route, cast_to=httpx2.Response)
        else:
            # Text from a binary can hold lone surrogates, which are not valid in UTF-8.
            content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
            posted: Any = await client.post(route, cast_to=httpx2.Response, content=content, stream=True)
            response = posted  # typed as the SDK's stream, though cast_to makes it the raw response
        try:
            if _EVENTS not in response.headers.get("content-type", ""):
                text = (await response.aread()).decode("utf-8-sig", "replace")
                if not text.lstrip().startswith(("data:", "event:", ":")):
                    deliver(_decoded(text, endpoint))
                    deliver(DONE)
                    return
                response.headers["content-type"] = _EVENTS  # a gateway has labelled the stream as something else
            # The SDK's own stream hides [DONE], and with it the difference between an end and a break.
            async for event in httpx2.EventSource(response, _MAX_EVENT_BYTES):
                if event.data.strip() == "[DONE]":
                    deliver(DONE)
                    return
                if event.event == "error":
                    raise Refusal(0, event.data)
                if event.data.strip() and event.event != "ping":
                    deliver(_decoded(event.data, endpoint))
        finally:
            await response.aclose()


def _sdk_client(endpoint: Endpoint, base: str, query: dict[str, str], idle: float) -> openai.AsyncOpenAI:
    async def set_headers(request: httpx2.Request) -> None:
        # The SDK adds headers from OPENAI_* variables that were meant for others. Ours go in after its logging.
        headers = {name: request.headers[name] for name in _FRAMING_HEADERS if name in request.headers}
        headers["user-agent"] = f"dragoman/{__version__}"
        if endpoint.key:
            headers["authorization"] = f"Bearer {endpoint.key}"
        for name, value in endpoint.options.extra_headers.items():
            headers[name.lower()] = value.get_secret_value().strip()
        request.headers = httpx2.Headers(headers)

    http = httpx2.AsyncClient(
        verify=_certificates(),
        follow_redirects=False,
        # Naming a transport turns proxies off.
        transport=httpx2.AsyncHTTPTransport(verify=_certificates()) if endpoint.is_local else None,
        event_hooks={"request": [set_headers]},
    )
    return openai.AsyncOpenAI(
        base_url=base,
        api_key="set-by-hook",
        default_query=query,
        max_retries=0,
        timeout=httpx2.Timeout(idle, connect=min(idle, _CONNECT_SECONDS)),
        http_client=http,
    )


def _decoded(text: str, endpoint: Endpoint) -> Json:
    try:
        value = json.loads(text, strict=False)
    except ValueError, RecursionError:
        value = None
    if isinstance(value, list):
        value = {"data": value}
    if not isinstance(value, dict):
        raise ProviderError(
            f"{endpoint.label} sent something other than JSON: {printable(text, endpoint)[:120] or 'nothing'}. "
            f"Check that {endpoint.base_url} is the address of an OpenAI-compatible API."
        )
    if value.get("error") or "error" in (value.get("type"), value.get("object")):
        raise Refusal.within_reply(value.get("error") or value)
    return value


def _connection_failure(error: BaseException, endpoint: Endpoint, idle: float) -> ProviderError:
    if isinstance(error, openai.APIError):
        error = error.__cause__ or error
    if isinstance(error, httpx2.ReadTimeout | httpx2.WriteTimeout):
        return Unreachable(
            f"{endpoint.label} sent nothing for {idle:g} s. If the model is just slow, raise LLM_TIMEOUT."
        )
    cause = printable(str(error), endpoint) or type(error).__name__
    if isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError):
        return Dropped(f"{endpoint.label} broke the connection: {cause}. Try again, or see the server's log.")
    check = "that its server is running" if endpoint.is_local else "the network and any proxy"
    return Unreachable(f"Cannot reach {endpoint.base_url}: {cause}. Check {check}, or run `dragoman setup`.")
