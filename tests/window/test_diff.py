"""The Diff view, on two builds in one project."""

from dragoman.edits import log


def test_compare_read_and_carry(empty_desk):
    from dragoman.engine.java.application import transaction
    from ghidra.program.model.symbol import SourceType
    from ghidra.util.task import TaskMonitor

    desk = empty_desk
    old = desk.open("server.c")
    function = old.getFunctionManager().getFunctionAt(old.parseAddress(desk.using("name set to"))[0])
    with transaction(old, "Rename"):
        function.setName("set_name", SourceType.USER_DEFINED)
    desk.call("manage_notebook", action="add", text="[function:set_name] does not check the length")
    old.save("", TaskMonitor.DUMMY)
    desk.open("server.c", "elf", "-DNEW")
    desk.show("diff")
    desk.see("No older build")
    desk.wait(lambda: desk.window.view("diff").choices)
    desk.click("Compare With")
    desk.click(old.getDomainFile().getPathname())
    desk.click_row("Functions", "set_name", clicks=2)
    desk.see("name too long", within="Difference")
    patched = desk.using("name set to")
    desk.wait(lambda: desk.cursor == patched)
    desk.screenshots("diff", "diff")

    desk.click("Carry…")
    desk.see("2 of 2 items can come", "has changed in this build")
    desk.screenshot("carry")
    desk.click("Carry All")
    desk.see("Proposed 1 edit", "1 finding")
    assert [row["after"] for row in log.rows(desk.workspace, log.with_status(desk.workspace, "pending"))] == [
        "set_name"
    ]
    assert desk.name_at(patched) != "set_name"
