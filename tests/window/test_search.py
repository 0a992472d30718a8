"""The Search, Indexes and Graph views."""

from support import analyst
from support.model_server import say

CALLERS = "/import[@name == 'strcmp']/called-by::function"


def test_search(desk):
    checker = desk.using("wrong password")
    view = desk.show("search")
    desk.see("Tab completes")
    desk.screenshots("search-empty", "search")
    desk.type("/import[@name == 'strcmp']/called-b", into="Search text")
    desk.see("called-by::", within="Completions")
    desk.screenshot("search-completion")
    desk.press("TAB")
    desk.type("fnction")
    desk.press("ENTER")
    desk.see("Did you mean function?")
    view = desk.show("search")
    assert desk.swing(view.field.getSelectedText) == "fnction"
    desk.screenshot("search-error")

    desk.swing(lambda: view.show_query(CALLERS))
    desk.see("2 rows", checker)
    desk.click_row("Results", checker)
    desk.wait(desk.find("Results").hasFocus)
    desk.press("ENTER")
    desk.wait(lambda: desk.cursor == checker)
    with analyst.transaction(desk.program) as java:
        java.getFunctionManager().getFunctionAt(java.parseAddress(checker)[0]).setName("<html>check", analyst._user())
    desk.see("<html>check", within="Results")
    desk.screenshots("search", "search")

    for mode, text, found in (
        (1, "checks a password", checker),
        (2, "open-sesame", "open-sesame"),
        (3, "VAULT_[A-Z]+", "VAULT_HOME"),
        (4, "11 ee ?? c0", "11 ee ff c0"),
    ):
        chooser = desk.find("Search mode")
        desk.swing(lambda: chooser.setSelectedIndex(mode))  # noqa: B023
        desk.type(text, into="Search text")
        desk.press("ENTER")
        desk.see(found, within="Results")
        desk.screenshot(f"search-mode-{mode}", desk.window.panes["search"].getComponent())
    desk.press("UP", "UP", "UP", "UP", "ENTER")
    desk.see("2 rows", CALLERS)
    assert desk.swing(chooser.getSelectedIndex) == 0
    assert desk.workspace.store.preference("searches")[0] == ["bnql", CALLERS]


def test_indexes(desk):
    checker = desk.using("wrong password")
    desk.swing(lambda: desk.window.view("indexes").ask_and_add(CALLERS))
    desk.click("Add")
    desk.see("needs a name")
    desk.type("Comparers", into="Index name")
    desk.screenshot("index-dialog")
    desk.press("ENTER")
    desk.see(CALLERS, checker)

    desk.click_row("Index", checker, right=True)
    desk.click("Set a Column…")
    desk.type("fixed password", into="Value, or nothing to clear it")
    desk.press("ENTER")
    desk.see("fixed password", within="Index")
    desk.call("manage_binary_index", action="add", name="comparers", targets=["getenv"])
    desk.see("getenv", within="Index")
    desk.screenshots("indexes", "indexes")

    desk.click_row("Index", checker)
    desk.wait(desk.find("Index").hasFocus)
    desk.press("ENTER")
    desk.wait(lambda: desk.cursor == checker)
    desk.click_row("Index", checker)
    desk.press("control C")
    desk.wait(lambda: "fixed password" in desk.clipboard)
    desk.see("note: fixed password", within="Selected row")
    desk.press("DELETE")
    desk.not_see("fixed password")
    desk.click("Undo")
    desk.see("fixed password")
    desk.click("Refresh")
    desk.click("More")
    desk.click("Rename…")
    desk.type("Checks", into="Rename Index")
    desk.press("ENTER")
    chooser = desk.find("Indexes")
    desk.wait(lambda: chooser.getSelectedItem() == "Checks (3)")

    desk.click("More")
    desk.click("Show as a Code Map")
    desk.see("Code map of Checks")
    desk.screenshots("code-map", "graph")
    desk.show("indexes")
    desk.click("More")
    desk.click("Delete…")
    desk.click("Delete")
    desk.see("An index is a named table")


def test_graph(desk):
    main, checker, dispatch = (desk.using(text) for text in ("access granted", "wrong password", "unknown command"))
    desk.go_to(main)
    desk.show("graph")
    desk.see(f"Calls around {desk.name_at(main)}")
    desk.screenshots("graph", "graph")

    def click(address, **how):
        picture = desk.wait(lambda: desk.window.view("graph").picture)
        desk.click_at(picture.canvas, lambda: picture.area_of(address), **how)

    click(checker)
    desk.wait(lambda: desk.cursor == checker)
    click(dispatch)
    desk.wait(lambda: desk.cursor == dispatch)
    desk.swing(desk.find("Graph picture").requestFocusInWindow)
    desk.press("shift ENTER")
    desk.see(f"Calls around {desk.name_at(dispatch)}")
    click(dispatch)
    desk.press("LEFT", "ENTER")
    desk.wait(lambda: desk.cursor == main)
    click(main, right=True)
    desk.click("Paths from Here…")
    desk.type("printf", into="To")
    desk.press("ENTER")
    desk.see("to printf")
    desk.screenshots("paths", "graph")
    desk.click("Show")
    desk.click("Copy as Mermaid")
    desk.wait(lambda: desk.clipboard.startswith("flowchart TD"))
    desk.click("Back")
    desk.see(f"Calls around {desk.name_at(dispatch)}")


def test_a_flowchart_in_an_answer(model, desk):
    checker = desk.using("wrong password")
    chart = f'flowchart LR\n  A([start]) --> B{{"compares<br>{checker}"}}\n  B -- yes --> C[granted]\n  B -. no .-> A'
    model.add(say(f"It goes like this:\n\n```mermaid\n{chart}\n```\n\nThat is all."))
    desk.ask("draw it")
    desk.see("That is all.")
    desk.screenshots("mermaid", "chat")
    canvas = desk.find("Graph picture")
    desk.swing(canvas.requestFocusInWindow)
    desk.wait(canvas.hasFocus)
    desk.press("RIGHT", "RIGHT", "ENTER")
    desk.wait(lambda: desk.cursor == checker)
