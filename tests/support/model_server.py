"""A scripted OpenAI-compatible server on loopback, for use behind the real client.

    with ModelServer(call("get_function", {"target": "main"}), say("It parses arguments.")) as server:
        run(env=server.env)
        assert server.requests[1]["messages"][-1]["role"] == "tool"

Each completion request takes the next step, streamed or not as it asks. A step may also be a string (`say`), or a
function of the request's body that returns a step. After the last one, requests get `otherwise` or a 500.
"""

import itertools
import json
import select
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted"
_call_numbers = itertools.count(1)
_used_ports = set()


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    chunk: int = 16
    delay: float = 0
    reasoning: str = ""
    finish: str = ""
    prompt_tokens: int = 0
    then_stall: bool = False

    def play(self, exchange, request):
        finish = self.finish or ("tool_calls" if self.calls else "stop")
        thought = {"reasoning_content": self.reasoning} if self.reasoning else {}
        # By default more than any estimate of the prompt's least size, so that it never looks truncated.
        usage = {
            "prompt_tokens": self.prompt_tokens or exchange.size // 4,
            "completion_tokens": len(self.text) // 4 + 1,
        }
        if not request.get("stream"):
            exchange.pause(None if self.then_stall else self.delay)
            message = {"role": "assistant", "content": self.text or None, "tool_calls": self.calls or None, **thought}
            exchange.send_json(200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage})
            return
        exchange.start_stream()
        exchange.send_event(delta(role="assistant", **thought))
        for piece in self._pieces(self.text):
            exchange.send_event(delta(content=piece))
            exchange.pause(self.delay)
        for index, made in enumerate(self.calls):
            opening = {**made, "index": index, "function": {**made["function"], "arguments": ""}}
            exchange.send_event(delta(tool_calls=[opening]))
            for piece in self._pieces(made["function"]["arguments"]):
                exchange.send_event(delta(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
        if self.then_stall:
            exchange.pause(None)
        for event in (delta(finish), {"choices": [], "usage": usage}, "data: [DONE]"):
            exchange.send_event(event)
        exchange.end_stream()

    def _pieces(self, text):
        return [text[start : start + self.chunk] for start in range(0, len(text), self.chunk)]


@dataclass
class Raw:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)

    def play(self, exchange, request):
        exchange.send_json(self.status, self.body, self.headers)


@dataclass
class Events:
    events: tuple
    broken: bool = False

    def play(self, exchange, request):
        exchange.start_stream()
        for event in self.events:
            exchange.send_event(event)
        if not self.broken:
            exchange.end_stream()


class Stall:
    def play(self, exchange, request):
        exchange.pause(None)


def say(text, **options):
    """An answer. `chunk` characters go out every `delay` seconds; `then_stall` never finishes it."""
    return Say(text, **options)


def call(name, arguments=None, **options):
    """One tool call. Arguments given as a string are sent as they are."""
    return calls((name, {} if arguments is None else arguments), **options)


def calls(*named_arguments, **options):
    made = [
        {
            "id": f"call_{next(_call_numbers)}",
            "type": "function",
            "function": {"name": name, "arguments": value if isinstance(value, str) else json.dumps(value)},
        }
        for name, value in named_arguments
    ]
    return Say(calls=made, **options)


def fail(status, message, headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


def stall():
    """Send nothing until the client leaves."""
    return Stall()


def raw(body, status=200, headers=None):
    """Exactly this JSON (or text, for a string)."""
    return Raw(body, status, headers or {})


def events(*items, broken=False):
    """Exactly this stream: a dict is a data event, a string a literal line. `broken` drops the connection."""
    return Events(items, broken)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


class ModelServer:
    """`routes` maps other paths, such as /props or /v1/embeddings, to JSON or to a step."""

    def __init__(self, *steps, otherwise=None, routes=None, context_tokens=None):
        model = {"id": MODEL} | ({"context_length": context_tokens} if context_tokens else {})
        self.routes = {"/v1/models": {"data": [model]}, **(routes or {})}
        self.requests = []  # bodies of the completion requests
        self.request_sizes = []  # in bytes
        self.paths = []  # of every request, as are the headers
        self.headers = []
        self.received = threading.Event()  # a completion request has arrived
        self.disconnected = threading.Event()  # the client left before a reply was complete
        self.closing = threading.Event()
        self._steps = deque(steps)
        self._otherwise = otherwise or fail(500, "The scripted server has no step left.")
        self._lock = threading.Lock()
        self._http = _on_unused_port()
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.env = {"DRAGOMAN_API_BASE": self.url, "DRAGOMAN_MODEL_NAME": MODEL}

    def add(self, *steps):
        self._steps.extend(steps)

    @property
    def steps_left(self):
        return len(self._steps)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def step_for(self, exchange, request):
        path = exchange.path.partition("?")[0]
        with self._lock:
            self.paths.append(exchange.path)
            self.headers.append({name.lower(): value for name, value in exchange.headers.items()})
            if path.endswith(("/chat/completions", "/responses")):
                self.requests.append(request)
                self.request_sizes.append(exchange.size)
                self.received.set()
                step = self._steps.popleft() if self._steps else self._otherwise
            else:
                step = self.routes.get(path, fail(404, "Not found"))
        while callable(step):
            step = step(request)
        return say(step) if isinstance(step, str) else raw(step) if isinstance(step, dict) else step


def _on_unused_port():
    """The client remembers each address's quirks, so no two servers in one process may share an address."""
    while (http := ThreadingHTTPServer(("127.0.0.1", 0), _Exchange)).server_port in _used_ports:
        http.server_close()
    _used_ports.add(http.server_port)
    return http


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.close_connection = True
        self.size = int(self.headers.get("Content-Length", 0))
        try:
            request = json.loads(self.rfile.read(self.size) or "{}")
            self.server.script.step_for(self, request).play(self, request)
        except ConnectionError:
            self.server.script.disconnected.set()

    do_GET = do_POST

    def pause(self, seconds):
        """Wait, for ever if `seconds` is None, while watching for the client to leave."""
        end = time.monotonic() + (float("inf") if seconds is None else seconds)
        while (left := end - time.monotonic()) > 0:
            if select.select([self.connection], [], [], min(left, 0.02))[0] or self.server.script.closing.is_set():
                raise ConnectionError

    def send_json(self, status, body, headers=None):
        is_text = isinstance(body, str)
        data = (body if is_text else json.dumps(body)).encode()
        kind = "text/html" if is_text else "application/json"
        self._start(status, {"Content-Type": kind, "Content-Length": len(data), **(headers or {})})
        self.wfile.write(data)

    def start_stream(self):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})

    def send_event(self, event):
        data = f"{event if isinstance(event, str) else 'data: ' + json.dumps(event)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end_stream(self):
        with suppress(ConnectionError):  # a client may leave as soon as it has read [DONE]
            self.wfile.write(b"0\r\n\r\n")

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
