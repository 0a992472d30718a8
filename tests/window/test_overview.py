"""The Overview view."""


def test_from_the_ranking_to_a_path_and_an_emulation(desk):
    flawed = desk.using("remembered")
    desk.show("overview")
    desk.see("Hardening", "NX: yes", "memcpy")
    desk.not_see("Following the data flow")
    desk.screenshots("overview", "overview")
    view = desk.show("overview")
    desk.swing(lambda: view.open_page("Ranking", flawed))
    desk.see("overflow", within="Signals")
    desk.screenshot("overview-ranking", desk.window.panes["overview"].getComponent())
    desk.click("Show path")
    desk.see("the command line comes in", within="Result")
    desk.screenshot("overview-path", desk.window.panes["overview"].getComponent())

    checker = desk.using("wrong password")
    desk.swing(lambda: view.ask_and_emulate(checker))
    desk.type("open-sesame", into="Arguments")
    desk.click("Run")
    desk.see("Returned 0x1", "strcmp", within="Result")
    desk.swing(lambda: view.open_page("Functions"))
    desk.click_row("Rows", checker, clicks=2)
    desk.wait(lambda: desk.cursor == checker)
