import json
import re

import pytest
from dragoman.agent.workflows import all_workflows
from dragoman.edits import log, review
from dragoman.server import catalog, pages, protocol
from dragoman.server.completer import Completer
from dragoman.server.tools_profile import ToolsProfile
from dragoman.tools import registry
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError
from support.mcp_client import InThisProcess, connect


def serving(program, *, allow_edits=False, **client):
    return connect(
        protocol.build(ToolsProfile(InThisProcess(program and program.workspace), "", allow_edits)), **client
    )


def statuses(program):
    return [row["status"] for row in log.rows(program.workspace, program.workspace.store.edits.all())]


def test_the_list_is_whole_within_its_budget_and_hints_at_effects(home):
    with serving(None) as server:
        tools = server.request("list_tools").tools
    assert len(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])) < 9000
    by_name = {tool.name: tool for tool in tools}
    assert by_name.keys() == {*catalog.LISTED, "call_tool", "read_more"}
    for name in catalog.LISTED:
        assert by_name[name].annotations.read_only_hint == (registry.find(name).effect is registry.Effect.READS)
        assert "program" in by_name[name].input_schema["properties"]
    assert not by_name["call_tool"].annotations.read_only_hint


def test_the_list_keeps_its_budget_however_many_tools_want_a_place(monkeypatch):
    monkeypatch.setattr(catalog, "LISTED", (*catalog.LISTED, *registry.names()) * 2)
    assert catalog.size(catalog.listed.__wrapped__(False)) <= catalog.MOST_BYTES


def test_unlisted_tools_and_scripts_are_found_and_called(vault):
    with serving(vault) as server:
        code = "def main(text: str):\n    return query('/import')[0]['name'] + text"
        server.result("call_tool", name="create_scripted_tool", arguments={"name": "first_import", "code": code})
        found = server.call("search_tool_library", query="first_import").content[0].text
        assert "first_import" in found and "register_tool" not in found
        reply = server.call("call_tool", name="first_import", arguments='{"text": "!"}')
        assert vault.query("/import")[0]["name"] + "!" in reply.content[0].text
        assert "own chat" in server.error("search_extended_tool_output")
        assert "Did you mean get_function" in server.error("call_tool", name="get_functoin")
        assert "`target` is required" in server.error("get_function")
        assert "as text" in server.error("get_function", target="entry", program=3)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_edit_is_what_the_user_says(vault, mode):
    for number, answer in enumerate([None, "cancel", "decline", "accept"]):
        with serving(vault, mode=mode, answer=answer) as server:
            edit = {"op": "comment", "target": "entry", "value": f"note {number}\nAfter: harmless"}
            result = server.result("edit_binary", edits=[edit])
        assert result["proposals"][0]["status"] == statuses(vault)[-1]
        assert ("Nothing has changed yet" in " ".join(result["notes"])) == (answer in (None, "cancel"))
        assert [f"After: note {number}\\nAfter: harmless" in text for text in server.questions] == [True] * bool(answer)
    assert statuses(vault) == ["pending", "pending", "rejected", "applied"]
    assert vault.workspace.store.edits.all()[0].author.startswith("mcp")


def test_allow_edits_covers_a_scripts_edits_which_stay_revertible(vault):
    with serving(vault, allow_edits=True, answer="decline") as server:
        server.result("run_script", code="edit_binary(edits=[{'op': 'rename', 'target': 'entry', 'value': 'begin'}])")
        assert server.result("get_function", target="begin")["name"] == "begin"
    assert not server.questions
    review.revert(vault.workspace, [1], vault.task)
    assert vault.tool("get_function", target="entry")["name"] == "entry"


def test_nobody_is_asked_to_confirm_more_than_is_shown(vault):
    edits = [{"op": "comment", "target": "entry", "kind": kind, "value": "x" * 15_000} for kind in ("pre", "post")]
    with serving(vault, answer="accept") as server:
        server.call("edit_binary", edits=edits)
    assert not server.questions and statuses(vault) == ["pending", "pending"]


def test_a_long_result_comes_in_pages(vault, monkeypatch):
    with serving(vault) as server:
        whole = server.call("search_binary", query="/symbol", limit=500).content[0].text
        monkeypatch.setattr(pages, "PAGE", 500)
        reply, parts = server.call("search_binary", query="/symbol", limit=500), []
        while True:
            assert reply.structured_content is None and len(reply.content[0].text) < 600
            text, _, footer = reply.content[0].text.rpartition("\n")
            parts.append(text)
            if not (following := re.search(r"read_more (.*)\]", footer)):
                break
            reply = server.call("read_more", **json.loads(following[1]))
        assert len(parts) > 2 and "\n".join(parts) == whole
        assert "pages" in server.error("read_more", result=1, page=99)
        assert "not kept" in server.error("read_more", result=9, page=1)


@given(st.lists(st.integers(0, 3 * pages.PAGE), max_size=6))
def test_pages_lose_nothing(lengths):
    text = "\n".join("x" * length for length in lengths)
    parts = pages.split(text)
    assert "".join(parts) == text and max(map(len, parts)) <= pages.PAGE


def test_every_prompt_names_calls_that_work(vault):
    with serving(vault) as server:
        prompts = {prompt.name: prompt for prompt in server.request("list_prompts").prompts}
        assert len(prompts) == len(all_workflows()) + 3
        address = vault.using("wrong password")
        for workflow in all_workflows():
            text = server.request("get_prompt", workflow.name, {"target": address}).messages[0].content.text
            calls = re.findall(r"^- (\w+) (\{.*\})$", text, re.M)
            assert calls
            for name, arguments in calls:
                assert not server.call(name, **json.loads(arguments)).is_error, arguments
        for name, prompt in prompts.items():
            arguments = {argument.name: "given" for argument in prompt.arguments}
            assert '"program": "given"' in server.request("get_prompt", name, arguments).messages[0].content.text
        with pytest.raises(MCPError, match="needs `target`"):
            server.request("get_prompt", "call_chain", {})


def test_the_rest_is_decompiled_in_the_background(vault):
    assert vault.facts.pending()
    completer = Completer()
    completer.start(vault.workspace)
    with completer._running:
        assert not vault.facts.pending()
