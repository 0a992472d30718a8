"""The Scripts view and the Active Tools dialog."""

from dragoman.scripts import active
from dragoman.scripts.library import Library


def test_write_run_revise_and_promote(desk):
    check = desk.using("wrong password")
    desk.go_to(check)
    desk.show("scripts")
    desk.click("New Script…")
    desk.type("strings here", into="Name")
    desk.type("def main(target: str:\n", into="Source")
    desk.click("Save")
    desk.see("Line 1: SyntaxError")
    source = 'def main(target: str):\n    return query(f"/function[@address == {target}]/uses::string")'
    desk.type(source, into="Source")
    desk.screenshot("script-editor")
    desk.click("Save")
    desk.see("Revision 1 by analyst · sandboxed")
    desk.screenshots("script-source", "scripts")
    desk.click("Run")
    desk.see("2 rows from strings_here", "open-sesame")
    desk.screenshot("script-result")
    desk.click_row("Script result", "open-sesame", clicks=2)
    desk.wait(lambda: desk.cursor != check)

    desk.call("create_scripted_tool", name="strings_here", code="print('<html><b>bold')\n1 / 0")
    desk.see("Revision 2 by assistant")
    desk.click("Run")
    desk.see("Line 2: ZeroDivisionError", "<html><b>bold")
    desk.click("More", within=desk.window.panes["scripts"].getComponent())
    desk.click("Revisions…")
    desk.see("+1 / 0")
    desk.screenshot("script-revisions")
    picker = desk.find("Revision")
    desk.swing(lambda: picker.setSelectedIndex(1))
    desk.click("Restore")
    desk.see("Revision 3 by analyst")
    desk.click("More", within=desk.window.panes["scripts"].getComponent())
    desk.click("Promote to Shared…")
    desk.click("Promote")
    desk.see("strings_here | Shared")


def test_an_approval_covers_only_the_source_that_was_shown(desk):
    check = desk.using("wrong password")
    code = f"createLabel(toAddr({check}), 'flat_label', True)\n'labelled'"
    desk.call("create_scripted_tool", name="labeller", code=code, flat_api=True)
    desk.show("scripts")
    desk.click_row("Scripts", "labeller")
    desk.click("Approve…")
    desk.see("outside the sandbox", "flat_label")
    desk.click("Approve")
    desk.see("tick the box")
    desk.screenshot("script-approval")
    desk.call("create_scripted_tool", name="labeller", code=f"{code} # swapped", flat_api=True)
    desk.click("I have read*")
    desk.click("Approve")
    library = Library(desk.workspace)
    desk.wait(lambda: library.may_run(library.revision("labeller", 1)))
    desk.see("Revision 2 by assistant · Flat API, needs approval")

    desk.call("create_scripted_tool", name="labeller", code=code, flat_api=True)
    desk.see("Flat API, approved")
    desk.click("Run")
    desk.see("Result of labeller")
    assert desk.name_at(check) == "flat_label"
    assert desk.program.getUndoName().endswith("Script labeller")


def test_active_tools(desk):
    for name in ("call_tree", "run_script"):
        desk.call("register_tool", name=name)
    desk.swing(lambda: desk.window.view("scripts").show_active_tools())
    desk.see("2 of 8 slots in use", "search_binary")
    desk.screenshot("active-tools")
    desk.click("Pin call_tree")
    workspace = desk.workspace
    desk.wait(lambda: active.filled_slots(workspace)[0][0].pinned)
    desk.click("Remove run_script")
    desk.see("1 of 8 slots in use")
    assert [(slot.name, slot.pinned) for slot, _ in active.filled_slots(workspace)] == [("call_tree", True)]
