"""The chat's own features."""

import json

import pytest
from support.model_server import call, fail, say


def rename(at, name):
    return call("edit_binary", {"edits": [{"op": "rename", "target": at, "value": name}]})


def menu(desk, item):
    desk.click("Menu")
    desk.click(item)


def test_keys_notes_editing_and_retrying(model, desk):
    at = desk.using("wrong password")
    desk.go_to(at)
    desk.type("First line", into="Question")
    desk.press("shift ENTER")
    desk.type("second line")
    desk.press("control ENTER")
    desk.see("Note, not sent to the model", "second line")
    assert desk.workspace.store.chats.branch(1)[0].text == "First line\nsecond line"

    model.add(rename(at, "first_name"), "Old answer.", "New answer.", "Retried answer.")
    desk.ask("Old question")
    desk.see("Old answer.", "Changes (1)", "▾ Old question")
    assert "second line" not in json.dumps(model.requests)

    desk.click("Edit", within="Message 2 user")
    desk.type("New question", into="Edit Message")
    desk.click("Accept")
    desk.see("New answer.", "2/2")
    desk.not_see("Old answer.")
    desk.not_see("Changes (1)")

    desk.click("Retry")
    desk.see("Retried answer.")
    desk.click("‹", within="Message 6 user")
    desk.see("Old answer.", "Rejected", "1/2")

    desk.go_to(desk.using("vault home"))
    desk.click("at FUN_*", within="Message 2 user")
    desk.wait(lambda: desk.cursor == at)


def test_copy_feedback_details_and_raw(model, desk):
    model.add(say("Use this:\n\n```c\nint  x = 1;\n```", reasoning="Hidden thoughts."))
    desk.ask("Code?")
    desk.see("tokens")
    desk.click("Copy", within="Message 2 assistant")
    desk.wait(lambda: desk.clipboard == "int  x = 1;")
    desk.click("Copy", within="Message 2 assistant", index=-1)
    desk.wait(lambda: desk.clipboard.startswith("Use this:\n\n```c"))
    desk.click_text("Use this", clicks=2)
    desk.press("control C")
    desk.wait(lambda: desk.clipboard == "Use")
    desk.click("▸ Reasoning")
    desk.see("Hidden thoughts.")

    desk.click("Bad")
    desk.type("Too short", into="Bad Response")
    desk.click("Submit")
    desk.wait(lambda: desk.window.view("chat") and not desk.window.program.is_busy)
    desk.click("More", within="Message 2 assistant")
    desk.click("Details…")
    desk.see('"remark": "Too short"', '"model": "scripted at')
    desk.click("Close")
    menu(desk, "View Raw Chat…")
    desk.see('"role": "assistant"')


def test_new_select_rename_search_and_delete_with_undo(model, desk):
    model.add("The needle is here.", "Only hay.")
    desk.ask("One")
    desk.see("needle")
    desk.press("control N")
    desk.see("Ask about this program")
    desk.click("What does this function do?")
    desk.see("Only hay.")

    menu(desk, "Rename Chat…")
    desk.type("Haystack", into="Rename Chat")
    desk.press("ENTER")
    desk.see("▾ Haystack")

    desk.click("Find")
    desk.type("NEEDLE", into="Search chats")
    desk.find("Go to Message")
    desk.screenshot("search-chats")
    desk.click("Go to Message")
    desk.see("▾ One", "The needle is here.")

    desk.click("Chats")
    desk.click("Haystack")
    desk.see("Only hay.")
    menu(desk, "Delete Chat")
    desk.see("▾ One", "Deleted “Haystack”")
    desk.click("Undo")
    desk.see("▾ Haystack", "Only hay.")


def test_completion_of_mentions_and_commands(model, desk):
    at = desk.using("wrong password")
    desk.call("manage_binary_index", action="add", name="sesame users", targets=[at])
    desk.call("manage_notebook", action="add", text="The sesame is fixed.")
    desk.type("See @sesame", into="Question")
    desk.see("sesame users  ·  index", '"open-sesame"  ·  string', "·  notebook")
    desk.screenshot("completion")
    desk.press("ENTER")
    desk.see('See @index:"sesame users" ', within="Question")
    desk.type(f"@{at[3:]}")
    desk.see("·  function")
    desk.press("TAB")
    desk.see(f"@{desk.name_at(at)} ", within="Question")

    desk.type("/sel", into="Question")
    desk.see("/selected_function  ·  Explain")
    desk.press("ENTER")
    desk.type(at)
    model.add("Explained.")
    desk.press("ENTER")
    desk.see("Explained.", "▸ get_function", "▾ Explain: FUN_")
    assert len(model.requests) == 1


def test_stop_error_budget_and_continue(model, desk):
    model.add(say("Half of an answ", then_stall=True), fail(401, "Incorrect API key provided"))
    model.add(call("get_program_summary"), "Partial.", "Whole.")
    desk.ask("Go.")
    desk.see("Half of an answ", "Writing")
    desk.click("Stop")
    desk.see("Stopped.", "Half of an answ")
    assert model.disconnected.wait(20)

    desk.click("Continue")
    desk.see("Incorrect API key provided")
    desk.screenshot("error")
    desk.ask("/steps 1")
    desk.see("1 step ▾")
    desk.click("Try Again")
    desk.see("Partial.", "The step budget ran out")
    desk.click("Continue")
    desk.see("Whole.")


def test_a_sub_investigation_returns_a_card(model, desk):
    model.add("Main answer.", "Side answer.", "Nothing was read.")
    desk.ask("Main question")
    desk.wait_for_answer()
    desk.see("Main answer.")
    menu(desk, "New Sub-investigation…")
    desk.type("Side question", into="New Sub-investigation")
    desk.click("Start")
    desk.see("Side answer.", "▾ Side question", "tokens")
    desk.click("Return Conclusion")
    desk.see("Main answer.", "Conclusion of “Side question”", "Unverified")
    desk.screenshot("conclusion")


def test_with_no_model_a_question_searches_and_settings_connect_one(desk):
    from support.model_server import ModelServer

    at = desk.using("wrong password")
    desk.see("No model: search only")
    desk.ask("Where is the password checked?")
    desk.see("Search results", desk.name_at(at))
    desk.screenshot("no-model")

    with ModelServer("OK", "Connected.") as server:
        desk.click("Connect a Model…")
        desk.type(server.url, into="Address")
        desk.click("List…")
        desk.click("scripted")
        desk.click("Test Connection")
        desk.see("answers: streamed replies")
        desk.screenshot("settings")
        desk.type("lots", into="Max tool turns")
        desk.click("Save")
        desk.see("Bad value for max_tool_turns")
        desk.type("7", into="Max tool turns")
        desk.click("Save")
        desk.see("Local: scripted at 127.0.0.1")
        desk.click("Retry")
        desk.see("Connected.")


@pytest.fixture
def remote(model, monkeypatch):
    """The scripted server, taken for another machine."""
    monkeypatch.setattr("dragoman.endpoints.Endpoint.is_local", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return model


def test_code_goes_to_a_remote_host_only_after_consent(remote, desk):
    remote.add("One.", "Two.")
    desk.see("Remote: scripted at")
    desk.ask("First")
    desk.see("which is not this machine")
    desk.screenshot("consent")
    desk.click("Mark Local-Only")
    desk.see("Blocked, local-only")
    desk.click("Send")
    desk.see("marked local-only")
    assert remote.paths == []

    menu(desk, "Keep This Program Local-Only")
    desk.see("Remote: scripted at")
    desk.click("Send")
    desk.see("which is not this machine")
    desk.click("Send")
    desk.see("One.", "tokens")
    desk.ask("Second")
    desk.see("Two.")


def test_a_long_chat_loads_a_page_and_more_as_it_is_scrolled(desk):
    chats = desk.workspace.store.chats
    with desk.workspace.store.transaction():
        chat = chats.create("Long")
        for number in range(250):
            chats.append(chat, "user", f"Question {number}.")
            chats.append(chat, "assistant", f"Answer {number}.\n\n" + "Words. " * 40, status="complete")
    view = desk.show("chat")
    desk.swing(lambda: view.open_chat(chat))
    desk.see("Answer 249.")
    assert "Answer 235." not in desk.swing(desk.text)
    desk.click_text("Answer 249.")
    desk.wait(lambda: desk.robot.mouseWheel(-4) or "Answer 235." in desk.text())
    desk.swing(lambda: view.show_message(41))
    desk.see("Question 20.")
    assert desk.swing(desk.find("Message 41 user").getVisibleRect).height > 0
    assert "Answer 249." not in desk.swing(desk.text)


def test_right_click_in_the_listing_and_the_decompiler(model, desk):
    at = desk.using("wrong password")
    desk.go_to(at)
    model.add("Explained.", "About the selection.")
    desk.right_click_in("Listing", "Explain")
    desk.see("Explained.", f"▸ get_function {at}")

    desk.select_in_decompiler("open-sesame")
    desk.right_click_in("Decompiler", "Ask About Selection")
    desk.see("with the selection")
    desk.ask("Why?")
    desk.see("About the selection.")
    assert "open-sesame" in model.requests[1]["messages"][-1]["content"].partition("Selected pseudo-C:")[2]


def test_a_query_and_a_flowchart_in_an_answer(model, desk):
    at = desk.using("wrong password")
    chart = f'```mermaid\nflowchart TD\n  A[start] --> B["{desk.name_at(at)}"]\n  B -->|fails| C{{deny}}\n```'
    model.add(f"{chart}\n\n```bnql\n/import[@name == 'strcmp']/called-by::function\n```")
    desk.ask("Draw it.")
    desk.see("Open in Graph", "tokens")
    desk.screenshot("flowchart")
    desk.click("Run")
    desk.see(f"{at} | {desk.name_at(at)}")


def test_f1_opens_the_manual(desk):
    desk.type("x", into="Question")
    desk.press("F1")
    desk.see("The links under the chat's title")
    desk.screenshot("help")


def test_right_click_reaches_the_other_views(desk):
    at = desk.using("wrong password")
    desk.go_to(at)
    desk.right_click_in("Listing", "Show Call Graph")
    desk.wait(desk.window.panes["graph"].getComponent().isShowing)
    for item in ("Add to Index…", "Add to Notebook…"):
        desk.right_click_in("Listing", item)
        desk.find("Cancel")
        desk.close_dialogs()
    desk.right_click_in("Listing", "Suggest Names")
    desk.wait(desk.window.panes["changes"].getComponent().isShowing)
    desk.show("chat")
    menu(desk, "Active Tools…")
    desk.see("get_function")


def test_one_key_leads_from_the_listing_to_the_question_box(desk):
    (ours,) = (action for action in desk.tool.getAllActions() if action.getName() == "Ask Dragoman")
    assert [action for action in desk.tool.getAllActions() if action.getKeyBinding() == ours.getKeyBinding()] == [ours]
    listing = desk.field_panel("Listing")
    desk.swing(listing.requestFocus)
    desk.wait(listing.hasFocus)
    desk.press("control K")
    desk.wait(desk.find("Question").hasFocus)
