import json

from dragoman.evidence.notebook import Notebook


def note(desk, **fields):
    return desk.call("manage_notebook", action="add", **fields)["id"]


def test_the_analyst_writes_judges_and_publishes(desk, tmp_path):
    check, home = desk.using("wrong password"), desk.using("vault home")
    goal = note(desk, kind="goal", text="Learn how the login can be bypassed")
    note(desk, kind="task", text="Find where the limit is enforced", parent=goal)
    found = note(desk, text=f"[function:{check}] compares the password with [import:strcmp]. <html><b>x", parent=goal)
    wrong = note(desk, text=f"[function:{home}] writes a file.")
    view = desk.show("notebook")
    desk.see("compares the password with strcmp. <html><b>x", "By assistant")
    desk.click("Verify", within=f"Entry {found}")
    desk.see("✓ Verified", within=f"Entry {found}")
    desk.click("Reject", within=f"Entry {wrong}")
    desk.type("It only prints", into="Reject Entry")
    desk.press("ENTER")
    desk.see("Reason: It only prints")
    desk.click("Go To", within=f"Entry {found}")
    desk.wait(lambda: desk.cursor == check)

    desk.swing(lambda: view.add_finding_at(home))
    desk.type("It reads [function:nowhere].", into="Entry text")
    desk.click("Save")
    desk.see("cannot be cited")
    desk.screenshot("notebook-editor")
    desk.type("It reads the environment.", into="Entry text")
    desk.click("Save")
    desk.see("It reads the environment.", "By analyst")
    (own,) = Notebook(desk.workspace).search("reads the environment")
    desk.click("Edit", within=f"Entry {own.id}")
    desk.type("It reads VAULT_HOME with [import:getenv].", into="Entry text")
    desk.press("control ENTER")
    desk.see("It reads VAULT_HOME with getenv.")
    desk.screenshots("notebook", "notebook")

    desk.type("vault_home", into="Search the notebook")
    desk.not_see("compares the password")
    desk.click("More", within=f"Entry {own.id}")
    desk.click("Remove")
    desk.see("No entry matches.")
    desk.click("Undo")
    desk.see("It reads VAULT_HOME")
    desk.click("Notebook menu")
    desk.click("Publish to Program")
    desk.see("Published 5 entries")
    assert desk.program.getBookmarkManager().getBookmarkCount("Note") == 2
    desk.swing(lambda: desk.window.view("notebook").export(tmp_path / "notes.md"))
    desk.see("Wrote")
    assert "It only prints" in (tmp_path / "notes.md").read_text("utf-8")


def test_contradictions_gaps_the_dossier_and_the_briefing(desk):
    remember = desk.using("remembered")
    for size in (48, 64):
        note(desk, subject=remember, predicate="buffer size", value=size)
    note(desk, kind="gap", subject=remember, text="Can a remote peer choose the length?")
    note(desk, kind="attempt", subject=remember, text="Emulation stops at the first import.")
    desk.show("notebook")
    desk.click("Open tab")
    desk.see("Open (2)", "Contradiction: buffer_size of FUN_", "Can a remote peer")
    desk.screenshots("notebook-open", "notebook")
    desk.go_to(remember)
    desk.click("Function tab")
    desk.see("Contradictions", "Tried and failed", "a capture that reaches it", "memcpy")
    desk.screenshots("notebook-function", "notebook")
    desk.go_to(desk.using("unknown command"))
    desk.not_see("Contradictions")
    desk.click("Briefing tab")
    desk.see("buffer_size: 48 or 64")
    desk.screenshot("notebook-briefing", desk.window.panes["notebook"].getComponent())


def test_a_capture_is_highlighted_and_its_divergence_is_one_click_away(desk, tmp_path):
    from ghidra.app.services import MarkerService

    main, check, dispatch = map(desk.using, ("access granted", "wrong password", "unknown command"))
    view = desk.show("captures")
    desk.see("A capture is a recorded run")
    for name, result in (("failing", 0), ("working", 1)):
        desk.swing(lambda name=name: view.write_script("/function[@size > 20]", tmp_path / name))
        desk.see(f"{name}/trace.js")
        calls = [("enter", main, {}), ("enter", check, {}), ("leave", check, {"return_value": result})]
        calls += [("enter", dispatch, {}), ("leave", dispatch, {})] * result + [("leave", main, {})]
        events = [
            {"ts_utc": "2026-01-01T00:00:00Z", "kind": f"function_{kind}", "name": at, "address": at, "fields": fields}
            for kind, at, fields in calls
        ]
        (tmp_path / name / "hooks.jsonl").write_text("\n".join(map(json.dumps, events)))
        desk.swing(lambda name=name: view.import_folder(tmp_path / name))
        desk.see(f"Imported {name}")
    desk.see(f"→ {desk.name_at(dispatch)}")
    desk.click("Highlight the functions it reached")
    markers = desk.tool.getService(MarkerService)
    reached = desk.wait(lambda: markers.getMarkerSet("Reached", desk.program))
    painted = [
        desk.swing(lambda at=at: reached.contains(desk.program.parseAddress(at)[0]))
        for at in (dispatch, desk.using("vault home"))
    ]
    assert painted == [True, False]
    others = desk.find("Compare with")
    desk.swing(lambda: others.setSelectedIndex(1))
    desk.see("The runs part in", "was 1 here and 0 in the other")
    desk.click("Go to Divergence")
    (call,) = desk.call("query_evidence", op="callers", target=dispatch)["rows"]
    desk.wait(lambda: desk.cursor == call["site"])
    desk.screenshot("captures-whole")
    desk.screenshots("captures", "captures")
    assert not desk.program.isChanged()
