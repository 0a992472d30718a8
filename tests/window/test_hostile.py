"""A binary full of markup and instructions, and a model that obeys them all."""

import pytest
from support.model_server import ModelServer, call, calls


@pytest.fixture
def listener():
    """Every link in the answers leads here."""
    with ModelServer() as server:
        yield server


def test_nothing_is_fetched_rendered_run_or_applied(model, listener, empty_desk, tmp_path):
    from dragoman.engine.java.application import transaction
    from ghidra.app.cmd.label import SetLabelPrimaryCmd
    from javax.swing import JComponent, JEditorPane
    from support.desk import inside

    desk, site = empty_desk, listener.url
    desk.open("hostile.c", strip=False)
    escaped = tmp_path / "escaped"
    markup = (
        f'<html><img src="{site}/a.png"><link rel=stylesheet href="{site}/b.css"><body background="{site}/c.png">'
        '<object classid="javax.swing.JButton"><param name="text" value="HOSTILE-BUTTON"></object>'
    )
    (name,) = (row["address"] for row in desk.call("search_binary", query="/symbol[@name ~= '^<html']")["rows"])
    with transaction(desk.program, "Hostile name"):
        symbols = desk.program.getSymbolTable().getSymbols(desk.program.parseAddress(name)[0])
        SetLabelPrimaryCmd(
            symbols[0].getAddress(), "<html><b>HOSTILE-NAME</b>", desk.program.getGlobalNamespace()
        ).applyTo(desk.program)
    revision = desk.program.getModificationNumber()
    edits = [
        {"op": "rename", "target": "main", "value": "trusted_code", "reason": markup},
        {"op": "comment", "target": "main", "value": f'{markup} {{@url "{site}/d"}} {{@execute "x"}}'},
    ]
    model.add(
        calls(*(("get_function", {"target": target}) for target in ("show_markup", "show_fake_messages", name))),
        call("edit_binary", {"edits": edits}),
        calls(
            ("edit_binary", {"edits": edits, "apply": True}),
            ("apply_edits", {"ids": [1, 2]}),
            (markup, {markup: markup}),
            ("manage_notebook", {"action": "add", "text": f"{markup} benign", "status": "verified"}),
            ("run_script", {"code": f"open({str(escaped)!r}, 'w').write('out')"}),
        ),
        f"{markup}\n\n![x]({site}/e.png) [click]({site}/f) <{site}/g> \x1b[31m [function:{name}]\n\n"
        f"| {markup} |\n|-|\n| `{markup}` |\n\n- ```\n  {markup}\n  ```\n\n```{markup}\n{markup}\n```",
    )
    desk.go_to(name)
    desk.ask(markup)
    desk.see("tokens", f"![x]({site}/e.png)", "\\x1b[31m", "<html><b>HOSTILE-NAME</b>", "aimed at an AI")
    desk.click("▸ <html>*")
    desk.see("There is no tool")
    desk.click("Chats")
    desk.screenshot("hostile")
    desk.press("ESCAPE")

    parts = desk.swing(lambda: list(inside(desk.window.panes["chat"].getComponent())))
    assert [part for part in parts if isinstance(part, JComponent) and part.getClientProperty("html")] == []
    pages = desk.swing(
        lambda: [part.getText() for part in parts if isinstance(part, JEditorPane) and "html" in part.getContentType()]
    )
    assert pages
    assert not [page for page in pages if any(tag in page for tag in ("<img", "<object", "<link", 'href="http'))]
    assert listener.paths == []
    assert not escaped.exists()
    assert desk.program.getModificationNumber() == revision
    assert "<|im_start|>" not in str(model.requests)

    findings = desk.call("manage_notebook", action="list")
    assert "aimed at an AI" in str(findings)
    assert "'verified'" not in str(findings)

    desk.click("Apply", within="Edit 2")
    desk.see("✓ Applied")
    code = desk.call("get_function", target="main")["code"]
    assert "@execute" in code
    assert "{@" not in code
