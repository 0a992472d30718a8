import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from dragoman.agent.llm.client import ModelClient
from dragoman.agent.llm.messages import Message, ProviderError, RateLimited
from dragoman.endpoints import Endpoint
from dragoman.errors import Cancelled, InputError
from dragoman.task import Task
from support.model_client import ask, client
from support.model_server import ModelServer, delta, events, fail, raw, say, stall


def test_messages_import_without_the_sdk():
    code = "import sys, dragoman.agent.llm.messages; print('openai' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_text_streams_and_the_request_is_minimal():
    shown = []
    with ModelServer(say("ab\u2028d日本", chunk=2)) as server:
        reply = ask(server, on_text=shown.append)
    assert shown == ["ab", "\u2028d", "日本"]
    assert reply.prompt_tokens and not reply.cut_short
    assert set(server.requests[0]) == {"model", "messages", "tools", "stream", "stream_options"}


@pytest.mark.parametrize("status", [400, 404, 405, 422])
def test_auto_falls_back_to_blocking_and_remembers(status):
    shown = []
    with ModelServer(fail(status, "no"), "one", "two") as server:
        ask(server, on_text=shown.append)
        ask(server, on_text=shown.append)
    assert shown == ["one", "two"]
    assert [request.get("stream") for request in server.requests] == [True, None, None]


def test_a_fallback_is_tried_once_and_forgotten_if_it_fails():
    with ModelServer(fail(404, "no such model"), fail(404, "no such model"), "ok") as server:
        with pytest.raises(ProviderError, match=r"no such model.*dragoman setup"):
            ask(server)
        ask(server)
    assert [request.get("stream") for request in server.requests] == [True, None, True]


@pytest.mark.parametrize(
    ("status", "mode"), [(401, "auto"), (403, "auto"), (429, "auto"), (500, "auto"), (400, "true"), (400, "false")]
)
def test_other_failures_are_not_retried(status, mode):
    with ModelServer(fail(status, "the cause")) as server, pytest.raises(ProviderError, match="the cause"):
        ask(server, llm_stream=mode)
    assert [bool(request.get("stream")) for request in server.requests] == [mode != "false"]


def test_an_error_after_output_is_not_retried():
    step = events(delta(content="Hal"), {"error": {"code": 400, "message": "Provider disconnected"}})
    with ModelServer(step) as server, pytest.raises(ProviderError, match="Provider disconnected"):
        ask(server)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (fail(502, "Provider returned error", metadata={"raw": '{"error": {"message": "deep"}}'}), "error: deep"),
        (raw([{"error": {"message": "in a list"}}], 500), "in a list"),
        (raw({"error": "with status 200"}), "with status 200"),
        (raw("<html><h1>Bad Gateway</h1></html>", 502), "502: Bad Gateway"),
        (raw("<html>Welcome</html>"), "OpenAI-compatible"),
        (raw({"hello": 1}), "OpenAI-compatible"),
        (raw({"choices": [5]}), "OpenAI-compatible"),
        (events('event: error\ndata: {"message": "overloaded"}'), "overloaded"),
        (events(delta("content_filter")), "content filter"),
        (events(delta(role="assistant")), "before its reply was complete"),
        (events(broken=True), "broke the connection"),
        (events(delta(tool_calls=[{"function": {"name": "f", "arguments": "{"}}]), broken=True), "before its reply"),
        (fail(429, "quota", code="insufficient_quota"), "credit"),
    ],
)
def test_failures_give_their_cause(step, expected):
    with ModelServer(step) as server, pytest.raises(ProviderError, match=expected):
        ask(server)


@pytest.mark.parametrize("broken", [False, True])
def test_a_stream_that_ends_early_keeps_its_text_but_no_call(broken):
    step = events(delta(content="Half"), delta(tool_calls=[{"function": {"name": "get_function"}}]), broken=broken)
    with ModelServer(step) as server:
        reply = ask(server)
    assert (reply.message.text, reply.message.calls, reply.cut_short) == ("Half", [], True)


@pytest.mark.parametrize("step", [fail(429, "slow", {"Retry-After": "7"}), fail(429, "Please try again in 7s.")])
def test_a_rate_limit_says_how_long(step):
    with ModelServer(step) as server, pytest.raises(RateLimited) as raised:
        ask(server)
    assert raised.value.retry_after == 7


@pytest.mark.parametrize(("step", "mode"), [(stall(), "auto"), (stall(), "false"), (say("a", then_stall=True), "auto")])
def test_cancel_hangs_up(step, mode):
    task = Task()
    with ModelServer(step) as server, ThreadPoolExecutor() as pool:
        asked = pool.submit(ask, server, task=task, llm_stream=mode)
        assert server.received.wait(30)
        task.cancel()
        assert isinstance(asked.exception(30), Cancelled)
        assert server.disconnected.wait(30)


def test_a_listeners_fault_is_its_own_and_hangs_up():
    with ModelServer(say("text", then_stall=True)) as server:
        with pytest.raises(ValueError, match="invalid literal"):
            ask(server, on_text=int)
        assert server.disconnected.wait(30)


def test_silence_times_out():
    with ModelServer(stall()) as server, pytest.raises(ProviderError, match="LLM_TIMEOUT"):
        ask(server, llm_timeout=0.2)


def test_a_reply_may_outlast_the_timeout():
    with ModelServer(say("x" * 30, chunk=1, delay=0.05)) as server:
        assert ask(server, llm_timeout=1.2).message.text == "x" * 30


def test_a_stopped_server_is_reported():
    with ModelServer() as server:
        pass
    with pytest.raises(ProviderError, match=r"Cannot reach.*running"):
        ask(server)


def test_threads_share_a_client():
    with ModelServer(otherwise=lambda request: request["messages"][0]["content"]) as server:
        shared = client(server)
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda text: shared.complete([Message("user", text)], [], Task()), "abcd"))
    assert [reply.message.text for reply in replies] == list("abcd")


def test_secrets_reach_the_server_and_nothing_else(caplog):
    caplog.set_level(logging.DEBUG)
    with ModelServer(fail(401, "\x1b[2J sk-secret-1, team-secret")) as server, pytest.raises(ProviderError) as raised:
        ask(server, key="sk-secret-1", extra_headers={"X-Team": "team-secret"})
    assert server.headers[-1].items() >= {"authorization": "Bearer sk-secret-1", "x-team": "team-secret"}.items()
    assert not any(text in f"{raised.value}{caplog.text}" for text in ("sk-secret", "team-secret", "\x1b"))


def test_the_sdks_own_variables_and_proxies_are_ignored():
    with ModelServer() as other, ModelServer("ok") as server:
        os.environ.update({f"OPENAI_{name}": "stray" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")})
        os.environ.update(OPENAI_CUSTOM_HEADERS="X-Other: stray", OPENAI_BASE_URL=other.url, HTTP_PROXY=other.url)
        ask(server)
    assert not other.paths
    assert "stray" not in str(server.headers) and "authorization" not in server.headers[-1]


def test_redirects_are_not_followed():
    with ModelServer() as other, ModelServer(raw("", 307, {"Location": f"{other.url}/chat/completions"})) as server:
        with pytest.raises(ProviderError, match="redirects"):
            ask(server, key="k")
        assert not other.paths


def test_an_api_version_and_unpaired_surrogates_are_sent():
    with ModelServer("ok") as server:
        ModelClient(Endpoint(f"{server.url}?api-version=7", "m")).complete([Message("user", "a\ud800")], [], Task())
    assert server.paths[-1] == "/v1/chat/completions?api-version=7"
    assert server.requests[0]["messages"][0]["content"] == "a?"


def test_models_connection_and_embeddings():
    def vectors(request):
        return {"data": [{"index": i, "embedding": [int(t)]} for i, t in enumerate(request["input"])][::-1]}

    with ModelServer("OK", routes={"/v1/embeddings": vectors}, context_tokens=8192) as server:
        assert client(server).list_models(Task()) == ["scripted"]
        assert "native tools, a context of 8,192 tokens." in client(server).test_connection(Task())
        texts = [str(number) for number in range(70)]
        assert client(server, embedding_model="e").embed(texts, Task()) == [[number] for number in range(70)]
        with pytest.raises(InputError, match="embedding_model"):
            client(server).embed(texts, Task())


def test_a_stream_with_the_wrong_content_type_is_read():
    body = f": waiting\n\ndata: {json.dumps(delta('stop', content='hello'))}\n\ndata: [DONE]\n\n"
    with ModelServer(raw(body)) as server:
        assert ask(server).message.text == "hello"
