"""Programs that open, close, switch and get saved while Dragoman is at work."""

import gc
import time
import weakref

from support.model_server import call, say


def propose_rename(desk, model, name):
    at = desk.using("wrong password")
    model.add(call("edit_binary", {"edits": [{"op": "rename", "target": at, "value": name}]}), "Proposed.")
    desk.ask("Name it.")
    desk.see("Proposed.", "tokens")
    return at


def reopen(desk):
    file = desk.program.getDomainFile()
    desk.close_all()
    desk.see("Open a program")
    desk.open_file(file)


def test_chats_and_cards_come_back_and_an_unsaved_edit_is_pending_again(model, desk):
    from ghidra.util.task import TaskMonitor

    at = propose_rename(desk, model, "check_password")
    desk.click("Preview")
    desk.see("+bool check_password(")
    desk.screenshot("preview")
    desk.click("Apply")
    desk.see("✓ Applied")
    reopen(desk)
    desk.see("Proposed.")
    desk.click("Apply")
    desk.see("✓ Applied")
    desk.wait(lambda: desk.program.canLock() and not desk.tool.isExecutingCommand())
    desk.program.save("", TaskMonitor.DUMMY)
    reopen(desk)
    desk.see("✓ Applied")
    desk.click("Revert")
    desk.see("Reverted")
    assert desk.name_at(at).startswith("FUN_")


def test_a_card_whose_target_the_analyst_changed_is_stale(model, desk):
    from dragoman.engine.java.application import transaction
    from ghidra.program.model.symbol import SourceType

    at = propose_rename(desk, model, "from_the_model")
    with transaction(desk.program, "Rename"):
        function = desk.program.getFunctionManager().getFunctionAt(desk.program.parseAddress(at)[0])
        function.setName("by_hand", SourceType.USER_DEFINED)
    assert "by_hand(" in desk.call("get_function", target=desk.using("access granted"))["code"]
    desk.click("Apply")
    desk.see("Stale", within="Edit 1")
    assert desk.name_at(at) == "by_hand"


def test_switching_and_closing_in_mid_answer(model, desk):
    first = desk.program
    model.add(say("About the first", then_stall=True), "About the second.")
    desk.ask("First?")
    desk.see("About the first")
    desk.open()
    desk.see("Ask about this program")
    desk.ask("Second?")
    desk.see("About the second.")
    assert "About the first" not in desk.swing(desk.text)

    desk.swing(lambda: desk.programs.setCurrentProgram(first))
    desk.see("About the first", "Stop")
    reopen(desk)
    assert model.disconnected.wait(20)
    desk.see("About the first", "Stopped.")


def test_ghidras_starting_locations_do_not_keep_a_closed_program(desk):
    from dragoman.engine.java import compat

    program = desk.program
    desk.go_to(desk.using("wrong password"))
    (plugin,) = [one for one in desk.tool.getManagedPlugins() if one.getName() == "ProgramStartingLocationPlugin"]
    maps = [field for field in plugin.getClass().getDeclaredFields() if field.getName().endswith("LocationsMap")]
    desk.close_all()
    kept = [compat.private_field(plugin.getClass().getName(), field.getName()).get(plugin) for field in maps]
    assert [locations for locations in kept if locations.containsKey(program)] == []


def test_a_second_code_browser_shares_the_chat_and_can_close(model, desk):
    from java.util import List
    from support.desk import Desk

    services, file = desk.tool.getProject().getToolServices(), desk.program.getDomainFile()
    other = Desk(desk.swing(lambda: services.launchTool("CodeBrowser", List.of())), None)
    other.open_file(file)
    at = propose_rename(other, model, "from_the_second")
    other.swing(other.tool.close)
    desk.swing(lambda: desk.window.view("chat").open_chat(None))
    desk.click("Apply")
    desk.see("✓ Applied")
    assert desk.name_at(at) == "from_the_second"


def test_a_closed_program_leaves_no_view_behind(desk, model):
    from dragoman.ui.window import VIEWS
    from java.lang import System

    model.add("It starts the program.")
    desk.ask("what is this?")
    desk.see("It starts the program.")
    left = {}
    for name in (*VIEWS, "chat"):
        left[name] = weakref.ref(desk.show(name))
        desk.settle()
        desk.wait(lambda: not desk.window.program.is_busy)
    left["program"] = weakref.ref(desk.window.program)
    desk.close_all()
    desk.open()
    for _ in range(20):
        System.gc()
        gc.collect()
        time.sleep(0.2)
        if not (alive := [name for name, reference in left.items() if reference()]):
            break
    assert not alive


def test_save_as_forks_the_chats(model, desk):
    from ghidra.util.task import TaskMonitor

    propose_rename(desk, model, "check_password")
    original = desk.program.getDomainFile()
    original.getParent().createFile(f"{original.getName()} forked", desk.program, TaskMonitor.DUMMY)
    model.add("Only in the fork.")
    desk.ask("More?")
    desk.see("Proposed.", "Only in the fork.", "tokens")
    desk.close_all()
    desk.open_file(original)
    desk.see("Proposed.")
    assert "Only in the fork." not in desk.swing(desk.text)


def test_indexing_can_pause_and_is_published_for_commands(desk):
    from dragoman.facts.file import Facts
    from dragoman.workspace.base import facts_path

    facts = desk.workspace.facts
    desk.wait(lambda: not facts.pending())
    desk.window.program.follower.pause(True)
    desk.see("Send")
    with facts.transaction():
        facts.execute("DELETE FROM code")
        facts.touch("details")
    desk.see("Indexing paused")
    assert "Partial" in desk.call("search_program", text="strcmp(", mode="literal")["notes"][0]
    desk.click("Resume")
    desk.not_see("Indexing")
    assert "notes" not in desk.call("search_program", text="strcmp(", mode="literal")
    saved = Facts(facts_path(desk.workspace.location.project, desk.program.getDomainFile().getFileID()))
    desk.wait(lambda: saved.meta("saved") and not saved.pending())


def test_an_answer_that_a_kill_interrupted_can_be_continued(model, desk):
    chats = desk.workspace.store.chats
    chats.append(chats.create("Killed"), "user", "Asked before the kill.")
    reopen(desk)
    desk.see("This answer was interrupted.")
    model.add("Answered after it.")
    desk.click("Continue")
    desk.see("Answered after it.")
