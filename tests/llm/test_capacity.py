import pytest
from dragoman.agent.llm.messages import ContextOverflow, Message, estimate_text_tokens
from support.model_client import ask, client
from support.model_server import MODEL, ModelServer, fail, say

LONG = [Message("user", "uVar1 = *(uint *)(param_1 + 0x28);\n" * 900)]


@pytest.mark.parametrize(
    "step",
    [
        fail(400, "This model's maximum context length is 4096 tokens. However, you requested 9000 tokens."),
        fail(400, "request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        fail(400, "the request exceeds the available context size", n_prompt_tokens=9000, n_ctx=4096),
        fail(400, "prompt is too long: 9000 tokens > 4096 maximum"),
        fail(400, "The input token count (9000) exceeds the maximum number of tokens allowed (4096)."),
        fail(400, "Input tokens exceed the configured limit of 4,096 tokens.", code="context_length_exceeded"),
        fail(400, "Keeping 9000 tokens when context overflows. It is loaded with context length of only 4096 tokens"),
        say("Made up.", prompt_tokens=3900),
    ],
)
def test_an_overflow_teaches_the_limit(step):
    with ModelServer(step) as server:
        with pytest.raises(ContextOverflow) as raised:
            ask(server, LONG)
        assert raised.value.limit == client(server).context_tokens() == 4096
        assert client(server, context_tokens=5000).context_tokens() == 5000
    assert len(server.requests) == 1


def test_an_overflow_without_a_figure_still_shrinks_the_budget():
    with ModelServer(fail(400, "Your input exceeds the context window of this model.")) as server:
        with pytest.raises(ContextOverflow) as raised:
            ask(server, LONG)
        assert raised.value.limit is None
        assert client(server).context_tokens() < estimate_text_tokens(LONG[0].text)


@pytest.mark.parametrize("reported", [0, 10])
def test_honest_and_placeholder_counts_are_not_truncation(reported):
    with ModelServer(say("ok", prompt_tokens=reported)) as server:
        assert ask(server, LONG).message.text == "ok"


@pytest.mark.parametrize(
    ("routes", "tokens"),
    [
        ({"/v1/models": {"data": [{"id": "x", "max_model_len": 1}, {"id": MODEL, "max_model_len": 7000}]}}, 7000),
        ({"/props": {"default_generation_settings": {"n_ctx": 7000}}}, 7000),
        ({"/api/ps": {"models": [{"name": f"{MODEL}:latest", "context_length": 7000}]}}, 7000),
        ({"/api/v0/models": {"data": [{"id": MODEL, "state": "loaded", "loaded_context_length": 7000}]}}, 7000),
        ({"/props": {"default_generation_settings": 3}}, 32768),
    ],
)
def test_the_server_is_asked_once(routes, tokens):
    with ModelServer(routes=routes) as server:
        assert client(server).context_tokens() == client(server).context_tokens() == tokens
    assert len(set(server.paths)) == len(server.paths)


def test_ollama_is_asked_again_once_the_model_is_loaded():
    with ModelServer("ok", routes={"/api/ps": {"models": []}}) as server:
        assert client(server).context_tokens() == 4096
        ask(server)
        server.routes["/api/ps"] = {"models": [{"name": MODEL, "context_length": 16384}]}
        assert client(server).context_tokens() == 16384


def test_digits_and_cjk_cost_at_least_a_token_each():
    assert estimate_text_tokens("90 90 31 00") >= 11
    assert estimate_text_tokens("这个函数") >= 4
