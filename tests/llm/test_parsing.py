import json

import pytest
from dragoman.agent.llm.arguments import is_json_object, repaired
from dragoman.agent.llm.draft import Draft
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model_client import TOOLS

quick = settings(derandomize=True, max_examples=60, deadline=None)
ARGUMENTS = {"target": "401000", "depth": 2}
CALL = json.dumps({"name": "get_function", "arguments": ARGUMENTS})
XML = "<function=get_function>\n<parameter=target>\n401000\n</parameter>\n<parameter=depth>2</parameter>\n</function>"


def received(text, chunk):
    shown = []
    draft = Draft(TOOLS, shown.append, None)
    for start in range(0, len(text), chunk):
        draft.add_text(text[start : start + chunk])
    draft.finished = True
    return draft.reply([], {}), "".join(shown)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("", {}),
        ("{'a': True, 'b': 'it\\'s \"x\"',}", {"a": True, "b": 'it\'s "x"'}),
        ("{target: 0x401000, at: 00401000}", {"target": "0x401000", "at": "00401000"}),
        ('```json\n{"a": "x\ny"}\n```', {"a": "x\ny"}),
        ('{"a": "\\d+\\x90"}}', {"a": "\\d+\\x90"}),
        ('{"a": ["b"', {"a": ["b"]}),
        ('"{\\"a\\": 1}"', {"a": 1}),
        ('{}{"a": 1}', {"a": 1}),
    ],
)
def test_syntax_is_mended(written, meant):
    assert json.loads(repaired(written)) == meant


@pytest.mark.parametrize("written", ['{"a": "b', '{"a": 0x40', '{"a": 1}{"a": 2}', "main", "[" * 5000])
def test_nothing_is_guessed(written):
    assert repaired(written) == written


@quick
@given(st.text("{}[]:,\"'\\ au1`\n"))
def test_repair_gives_an_object_or_the_original(text):
    assert is_json_object(repaired(text)) or repaired(text) == text


@quick
@given(st.dictionaries(st.text(), st.text() | st.integers(), min_size=1))
def test_repair_changes_no_value(value):
    assert json.loads(repaired(json.dumps(value)[:-1] + ",}")) == value


@pytest.mark.parametrize("chunk", [1, 7, 999])
@pytest.mark.parametrize(
    ("written", "prose"),
    [
        (f"<think>Hm.</think>\nLook.\n<tool_call>\n{CALL}\n</tool_call>\nInvented result.", "Look."),
        (f"<tool_call>{CALL}", ""),
        (f"<tool_call>\n{XML}\n</tool_call>", ""),
        (XML, ""),
        (f"[TOOL_CALLS] [{CALL}]", ""),
        (f"[TOOL_CALLS]get_function[ARGS]{json.dumps(ARGUMENTS)}", ""),
        (f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]", ""),
        (f"```json\n{CALL}\n```", ""),
        (CALL.replace("arguments", "parameters"), ""),
    ],
)
def test_calls_written_as_content_are_found_and_not_shown(written, prose, chunk):
    reply, shown = received(written, chunk)
    assert [(call.name, json.loads(call.arguments)) for call in reply.message.calls] == [("get_function", ARGUMENTS)]
    assert reply.message.text == shown.strip() == prose


@pytest.mark.parametrize(
    "text",
    [
        f"The string is `<tool_call>{CALL}</tool_call>`.",
        f"It holds:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f'It prints "<tool_call>{CALL}</tool_call>".',
        '{"name": "parse_header", "arguments": {}}',
        "It prints <think> and </think> too, if a <",
    ],
)
def test_text_about_calls_stays_text(text):
    reply, shown = received(text, 3)
    assert (reply.message.text, shown, reply.message.calls) == (text, text, [])


@pytest.mark.parametrize("written", ["\n<think>Hm.</think>\n\nYes.", "Hm.\n</think>\n\nYes."])
def test_thinking_is_set_apart(written):
    reply, _ = received(written, 2)
    assert (reply.reasoning, reply.message.text) == ("Hm.", "Yes.")


@quick
@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<tool_call>", CALL, "<", "a", " ", "\n", "```"])),
    st.integers(1, 9),
)
def test_chunking_does_not_matter(parts, chunk):
    def outcome(size):
        reply, _ = received("".join(parts), size)
        return reply.message.text, reply.reasoning, [call.arguments for call in reply.message.calls]

    assert outcome(chunk) == outcome(10**6)
