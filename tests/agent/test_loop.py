"""The agent loop, on a real program, with a scripted model behind the real client."""

import json
import re
import threading

import pytest
from dragoman import privacy
from dragoman.agent.conversation import Conversation, outcome
from dragoman.agent.loop import Listener
from dragoman.agent.place import Place
from dragoman.edits import log, review
from dragoman.errors import DragomanError, InputError
from dragoman.task import Task
from support.model_server import call, calls, fail, say


def sent(request):
    return "\n".join(message.get("content") or "" for message in request["messages"])


def verdicts(answer):
    return {citation["ref"]: citation["verified"] for citation in answer.data["citations"]}


def rename(at, name):
    return call("edit_binary", {"edits": [{"op": "rename", "target": at, "value": name}]})


def test_the_first_request_is_small_and_knows_the_place(vault, model, chat):
    at = int(vault.using("wrong password"), 16)
    model.add("It checks.")
    chat.ask("what does this function do?", Place(at + 4, [(at, at + 9)], "iVar1 != 0", "iVar1"))
    (request,) = model.requests
    assert model.request_sizes[0] <= 8000
    assert len(json.dumps(request["tools"], separators=(",", ":"))) <= 4700
    assert {tool["function"]["name"] for tool in request["tools"]} == {
        *("search_binary", "get_function", "get_data_dump", "edit_binary", "manage_binary_index", "manage_notebook"),
        *("search_tool_library", "create_scripted_tool", "register_tool", "search_extended_tool_output"),
    }
    for part in (f"Cursor: {at + 4:#x}, in function FUN_{at:08x} at {at:#x}", f"{at:#x} to {at + 9:#x}", "iVar1 != 0"):
        assert part in sent(request)
    assert vault.workspace.store.chats.get(chat.chat).title == f"What does FUN_{at:08x} do?"


def test_a_library_tool_is_registered_and_run_in_one_step(vault, model, chat):
    at = vault.using("wrong password")
    model.add(call("register_tool", {"name": "get_call_graph", "arguments": {"target": at}}), f"[function:{at}]")
    answer = chat.ask("who calls it?")
    assert "get_call_graph" in [tool["function"]["name"] for tool in model.requests[1]["tools"]]
    assert [citation["verified"] for citation in answer.data["citations"]] == [True]


def test_the_model_is_told_where_main_is(open_program, model, cli):
    named = open_program(strip=False).query("/function[@name == 'main']")[0]["address"]
    assert open_program().tool("get_function", target="main")["address"] == named
    model.add("There.")
    assert cli("ask", open_program().binary, "where does it start?").status == 0
    assert f". main is at {named}.\n" in model.requests[0]["messages"][0]["content"]


def test_citations_hold_only_for_what_was_shown(vault, model, chat):
    at, unseen = vault.using("wrong password"), vault.using("vault home")
    secret = vault.query("/string[@value == 'open-sesame']")[0]["address"]
    counter = vault.query(f"/function[@address == {at}]/uses::datavar")[0]["address"]
    expected = {
        f"function:{at}": True,
        f"function:{at[2:].upper().zfill(8)}": True,
        f"function:FUN_{int(at, 16):08x}": True,
        f"string:{secret}": True,
        f"data:{counter}": True,  # pseudo-C showed it as DAT_...
        "import:STRCMP": True,
        f"function:{secret}": False,  # shown, but no function
        f"string:{at}": False,
        f"function:{unseen}": False,  # the analyst and the model wrote it, and no tool showed it
        "import:getenv": False,
        "function:0xdead0000": False,  # only an error repeated it
        f"address:{int(at, 16) + 1:#x}": False,
    }
    model.add(
        calls(("get_function", {"target": at}), ("get_function", {"target": "0xdead0000"}), text=f"Also {unseen}."),
        " ".join(f"[{ref}]" for ref in expected),
    )
    assert verdicts(chat.ask(f"Is {unseen} or getenv involved?")) == expected


def test_what_was_cut_from_a_result_is_unverified_until_it_is_read(vault, model, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CONTEXT_TOKENS", "4096")
    last = vault.query("/instruction")[-1]["address"]
    model.add(
        call("search_binary", {"query": "/instruction", "limit": 5000}),
        f"[address:{last}]",
        call("search_extended_tool_output", {"query": last}),
        f"[address:{last}]",
    )
    chat = Conversation(vault.workspace, None, Task())
    assert verdicts(chat.ask("List it all.")) == {f"address:{last}": False}
    assert "search_extended_tool_output" in model.requests[1]["messages"][-1]["content"]
    assert verdicts(chat.ask("And the last?")) == {f"address:{last}": True}


def test_bad_calls_go_back_to_the_model(model, chat):
    model.add(
        calls(("get_functoin", {}), ("get_function", '{"target": '), ("get_function", {"tarket": "x"})),
        "Sorry.",
    )
    assert chat.ask("Go.").data["status"] == "complete"
    unknown, malformed, misspelt = (message["content"] for message in model.requests[1]["messages"][-3:])
    assert "Did you mean get_function?" in unknown
    assert "not valid JSON" in malformed
    assert "Did you mean target?" in misspelt


def test_the_budget_ends_in_a_partial_answer_and_continue_repeats_nothing(vault, model, chat, monkeypatch):
    functions = [row["address"] for row in vault.query("/function[not @thunk]")][:10]
    model.add(*(call("get_function", {"target": at}) for at in functions), "So far, little.")
    answer = chat.ask("Read everything.")
    assert (answer.text, answer.data["status"], len(model.requests)) == ("So far, little.", "max_turns", 11)
    assert "tools" not in model.requests[-1]

    monkeypatch.setattr(vault.workspace, "code", lambda *_: pytest.fail("a finished call ran again"))
    model.add(call("get_function", {"target": functions[0]}), f"Done: [function:{functions[3]}]")
    answer = chat.resume()
    assert (answer.data["status"], verdicts(answer)) == ("complete", {f"function:{functions[3]}": True})
    assert all(at in sent(model.requests[11]) for at in functions)
    assert "code:" in model.requests[12]["messages"][-1]["content"]


def test_a_read_is_run_again_once_the_program_has_changed(vault, model, chat):
    at = vault.using("wrong password")
    chat.steps = 1
    model.add(call("get_function", {"target": at}), "Partial.", call("get_function", {"target": at}), "Partial.")
    chat.ask("Read it.")
    vault.apply({"op": "rename", "target": at, "value": "check_password"})
    chat.resume()
    assert "name: check_password" in sent(model.requests[-1])


def test_stop_closes_the_stream_keeps_the_text_and_runs_no_tool(vault, model):
    task, at = Task(), vault.using("wrong password")

    class Stopper(Listener):
        def streaming(self, text):
            threading.Timer(0.05, task.cancel).start()

    step = rename(at, "never")
    step.text, step.then_stall = "Let me", True
    model.add(step)
    answer = Conversation(vault.workspace, None, task, Stopper()).ask("Rename it.")
    assert (answer.text, answer.data["status"]) == ("Let me", "stopped")
    assert model.disconnected.wait(10)
    assert vault.workspace.store.edits.all() == []


def test_stop_between_two_calls_runs_no_second(vault, model):
    task, at = Task(), vault.using("wrong password")

    class Stopper(Listener):
        def stored(self, message):
            if message.role == "tool":
                task.cancel()

    model.add(
        calls(("get_function", {"target": at}), ("edit_binary", rename(at, "never").calls[0]["function"]["arguments"]))
    )
    assert Conversation(vault.workspace, None, task, Stopper()).ask("Go.").data["status"] == "stopped"
    assert vault.workspace.store.edits.all() == []


def test_a_provider_fault_keeps_the_work_so_far(vault, model, chat):
    at = vault.using("wrong password")
    model.add(rename(at, "check"), fail(401, "Incorrect API key provided"), "Proposed.")
    failed = outcome(vault.workspace, chat.ask("Name it."))
    assert (failed["status"], failed["proposals"]) == ("error", [1])
    assert "Incorrect API key provided" in failed["error"]
    assert chat.resume().text == "Proposed."


def test_an_overflow_is_fitted_again_with_the_question(model, chat):
    overflow = fail(400, "This model's maximum context length is 4096 tokens.", code="context_length_exceeded")
    model.add(call("search_binary", {"query": "/instruction", "limit": 5000}), overflow, "Fits.")
    assert chat.ask("The question itself.").text == "Fits."
    assert model.request_sizes[2] < model.request_sizes[1]
    assert "The question itself." in sent(model.requests[2])


def test_the_model_learns_what_was_applied_and_rejected(vault, model, chat):
    model.add(rename(vault.using("wrong password"), "good"), rename(vault.using("vault home"), "bad"), "Two.", "Noted.")
    chat.ask("Name them.")
    review.apply(vault.workspace, [1], Task())
    review.reject(vault.workspace, [2], "It prints a path", Task())
    Conversation(vault.workspace, None, Task()).ask("And now?")
    applied, rejected = (line for line in sent(model.requests[-1]).split("\n") if line.startswith(("- app", "- rej")))
    assert "good" in applied
    assert "bad" in rejected
    assert "It prints a path" in rejected


def test_editing_a_question_keeps_the_old_branch_and_withdraws_its_proposals(vault, model, chat):
    chats = vault.workspace.store.chats
    model.add(rename(vault.using("wrong password"), "first"), "One.", "Two.", "Three.")
    old = chat.ask("First wording.")
    question = chats.branch(chat.chat)[0].id
    chat.edit(question, "Second wording.")
    assert "First wording." not in sent(model.requests[-1])
    assert [row["status"] for row in log.rows(vault.workspace, vault.workspace.store.edits.all())] == ["rejected"]
    chat.retry()
    assert [message.text for message in chats.branch(chat.chat)] == ["Second wording.", "Three."]
    chats.show_branch_of(question)
    assert chats.branch(chat.chat)[-1].id == old.id


def test_a_note_is_never_sent(model, chat):
    chat.note("Client is Acme.")
    model.add("Hello.")
    chat.ask("Hello?")
    assert "Acme" not in json.dumps(model.requests)


def test_a_local_only_program_reaches_no_remote_host(vault, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_API_BASE", "https://model.invalid/v1")
    monkeypatch.setenv("DRAGOMAN_MODEL_NAME", "any")
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("it tried to connect"))
    privacy.set_local_only(vault.workspace.build, True)
    assert "local-only" in Conversation(vault.workspace, None, Task()).ask("Hello?").data["error"]


def test_with_no_model_a_question_gets_search_results(vault):
    answer = Conversation(vault.workspace, None, Task()).ask("Where is the password checked?")
    assert answer.data["status"] == "no_model"
    assert answer.text.startswith("**Search results**")
    assert "dragoman setup" in answer.text
    assert f"function:{vault.using('wrong password')}" in list(verdicts(answer))[:2]


def test_mentions_are_resolved(vault, model, chat):
    at = vault.using("wrong password")
    vault.tool("manage_binary_index", action="add", name="My list", targets=[at])
    model.add("Yes.")
    chat.ask(f'Compare @FUN_{int(at, 16):08x}, @index:"My list" and me@example.com or @nothing.')
    context = model.requests[0]["messages"][-1]["content"].partition("</context>")[0]
    assert f"at {at}" in context
    assert "an index of 1 row" in context
    assert "nothing" not in context


def test_a_sub_investigation_is_isolated_and_returns_one_card(vault, model, chat):
    at = vault.using("wrong password")
    model.add(
        "Parent answer.", call("get_function", {"target": at}), "Child answer.", f"See [function:{at}].", "Thanks."
    )
    parent = chat.ask("Parent question.").chat
    chat.investigate("Find the check.")
    assert "Parent" not in sent(model.requests[1])
    card = chat.conclude()
    assert (card.chat, card.role, card.data["verified"]) == (parent, "conclusion", True)
    model.add("No evidence.")
    Conversation(vault.workspace, parent, Task()).ask("So?")
    assert f"See [function:{at}]." in sent(model.requests[-1])
    assert "Child answer." not in sent(model.requests[-1])
    assert chat.conclude().data["verified"] is False


@pytest.mark.parametrize("question", ["", " \r\n", "x" * 200_001, "/no_such_workflow", "/selected_function"], ids=len)
def test_a_bad_question_stores_nothing(vault, chat, question):
    with pytest.raises(InputError):
        chat.ask(question)
    assert vault.workspace.store.chats.all() == []


def test_a_stream_that_ends_early_is_marked(model, chat):
    model.add(say("Half an", finish="length"))
    assert chat.ask("Go.").data["status"] == "cut_short"


def test_one_long_line_is_read_to_its_end(model, chat):
    def next_page(request):
        last = request["messages"][-1]["content"]
        more = re.search(r'(?:"line": |more from line )(\d+)', last)
        return call("search_extended_tool_output", {"output": 3, "line": int(more[1])}) if more else "Read."

    model.add(call("run_script", {"code": "[f'item{n}' for n in range(2500)]"}), *[next_page] * 6)
    assert chat.ask("List them.").text == "Read."
    assert re.findall(r"item(\d+)", sent(model.requests[-1])) == [str(number) for number in range(2500)]


def test_a_tool_registered_in_a_small_context_is_offered(vault, model, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CONTEXT_TOKENS", "4096")
    model.add(call("register_tool", {"name": "get_call_graph"}), "Done.")
    Conversation(vault.workspace, None, Task()).ask("Who calls it?")
    offered = {tool["function"]["name"] for tool in model.requests[1]["tools"]}
    assert offered >= {"get_call_graph", "register_tool", "search_tool_library", "get_function"}


def test_a_failed_briefing_or_conclusion_stores_nothing(vault, model, chat):
    chats = vault.workspace.store.chats
    with pytest.raises(InputError):
        chat.investigate("/no_such_workflow")
    assert chats.all() == []
    model.add("Found.", "")
    parent = chats.get(chat.investigate("Find it.").chat).parent
    with pytest.raises(DragomanError, match="empty conclusion"):
        chat.conclude()
    assert chats.branch(parent) == []


def test_a_chat_goes_on_after_its_address_space_is_removed(vault, model, chat):
    chats = vault.workspace.store.chats
    chat.chat = chats.create()
    question = chats.append(chat.chat, "user", "What is here?", "overlay:+0x10")
    model.add("One.", "Two.")
    assert (chat.retry().text, chat.edit(question.id, "And now?").text) == ("One.", "Two.")
