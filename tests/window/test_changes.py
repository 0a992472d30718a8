"""The Changes view and its suggestions."""

import json
import re
import threading
import time


def _rename(target, value, **more):
    return {"op": "rename", "target": target, "value": value, **more}


def test_review_from_the_keyboard(desk):
    check, checksum, remember = map(desk.using, ("wrong password", "checksum took", "remembered"))
    old_names = [desk.name_at(at) for at in (checksum, remember)]
    edits = [
        _rename(check, "check_pasword", reason="It compares its argument with a fixed string."),
        _rename(checksum, "checksum"),
        _rename(remember, "wrong_idea"),
        _rename("entry", "start"),
        {"op": "declare", "value": "struct login { char user[8]; int tries; };"},
        {"op": "retype", "target": check, "variable": "param_1", "value": "struct login *"},
        {"op": "comment", "target": check, "value": "<html><b>Attempts</b> are not limited"},
    ]
    desk.call("edit_binary", edits=edits)
    desk.show("changes")
    desk.see("Apply 6 Ticked", "☐ | ⚠ start")
    desk.click_row("Changes", "login *param_1")
    desk.see("It needs edit 5", "param_1->user", within="Selected change")
    desk.screenshots("changes", "changes")

    desk.click_row("Changes", "check_pasword")
    desk.press("E")
    desk.type("check_password", into="Correct Edit")
    desk.press("ENTER")
    desk.see("check_password ←")
    desk.click_row("Changes", "checksum ←")
    desk.press("SPACE")
    desk.see("Apply 5 Ticked")
    table = desk.find("Changes")
    for count in (6, 5):
        desk.click_at(table, lambda: table.getCellRect(1, 0, False))
        desk.see(f"Apply {count} Ticked")
        time.sleep(0.6)  # or the two clicks would be one double click
    desk.press("DOWN", "DELETE")
    desk.type("It only stores the text", into="Reject 1 Edit")
    desk.press("ENTER")
    desk.see("Apply 4 Ticked")
    desk.click_row("Changes", "check_password")
    desk.press("control ENTER")
    desk.see("Applied 4 edits")
    assert [desk.name_at(at) for at in (check, checksum, remember)] == ["check_password", *old_names]
    assert desk.program.getUndoName().endswith("Dragoman: 4 edits")
    assert desk.workspace.store.edits.get([3])[0].reason == "It only stores the text"

    desk.not_see("Declare struct login", within="Changes")
    show = desk.find("Show")
    desk.swing(lambda: show.setSelectedIndex(1))
    desk.click_row("Changes", "Declare struct login")
    desk.press("R")
    desk.see("1 later edit depending on it")
    desk.click("Revert All")
    desk.see("Reverted 2 edits")
    assert desk.name_at(check) == "check_password"
    desk.swing(desk.program.undo)
    desk.see("Declare struct login", within="Changes")


def test_suggestions_for_a_function_and_for_the_program(model, desk):
    check, go_on = desk.using("wrong password"), threading.Event()

    def answer(request):
        go_on.wait(60)
        own = re.search(r"FUN_0*(\w+)\(", request["messages"][-1]["content"])[1]
        return json.dumps({"name": f"does_{own}x", "evidence": "Its strings say so."})

    model.add(json.dumps({"name": "check_password", "variables": [{"old": "param_1", "name": "attempt"}]}))
    model.add(*[answer] * 40)
    desk.go_to(check)
    desk.right_click_in("Listing", "Suggest Names")
    desk.see("2 edits to review", "attempt ← param_1", "+bool check_password(")

    desk.click("Suggest")
    desk.click("Whole Program…")
    desk.see("would go to scripted", "tokens in")
    desk.screenshot("suggest-dialog")
    assert len(model.requests) == 1
    desk.click("Start")
    desk.wait(lambda: len(model.requests) == 3)
    desk.click("Pause")
    go_on.set()
    desk.see("paused: 2 of")
    desk.screenshot("suggesting")
    assert len(model.requests) == 3
    desk.click("Resume")
    desk.see("The model read", "remember ← FUN_", f"does_{desk.using('checksum took')[2:]}x")


def test_an_outcome_outlasts_the_progress_of_other_work(desk):
    view, go_on = desk.show("changes"), threading.Event()
    desk.swing(lambda: view.status.show("Applied 4 edits."))
    desk.swing(lambda: view.run(lambda call: (call.task.progress("Reading more"), go_on.wait(60))))
    desk.see("Reading more")
    go_on.set()
    desk.see("Applied 4 edits.")
