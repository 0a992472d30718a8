"""Commands and agents on the program that the window has open."""

import json
import re

from support.mcp_client import command, connect


def test_commands_and_agents_share_the_windows_program(desk, dragoman):
    from dragoman.ui import sharing

    location, at = desk.workspace.location, desk.using("wrong password")
    program, named = f"{location.project}:{location.path}", f"/function[@address == {at}]"
    desk.swing(lambda: sharing.show(desk.window.view("chat")))
    desk.click("Switch On")
    desk.see("http://127.0.0.1:", "Bearer")
    desk.screenshot("live-endpoint")
    assert re.search(r"Bearer (\S+)", desk.swing(desk.text))[1] == sharing.running[0].token
    desk.click("Close")

    with connect(command("--allow-edits"), answer="accept") as server:
        edit = {"op": "rename", "target": at, "value": "check_password"}
        assert server.result("edit_binary", edits=[edit])["proposals"][0]["status"] == "pending"
        assert not server.questions and desk.name_at(at) != "check_password"
        desk.see("check_password", within="Edit 1")
        desk.screenshot("live-proposal")
        desk.click("Apply", within="Edit 1")
        desk.wait(lambda: desk.name_at(at) == "check_password")
        assert "check_password(" in server.result("get_function", target="check_password")["code"]
    with connect(command(program, "--profile", "ghidra")) as server:
        assert server.result("ghidra", action="references", name="check_password", direction="to")["result"]
    assert dragoman("query", program, f"{named}[@code ~= 'sesame']", "--json").json[0]["name"] == "check_password"
    refused = dragoman("edits", "revert", program, 1)
    assert refused.status == 1 and "Do this there" in refused.stderr

    desk.swing(lambda: sharing.show(desk.window.view("chat")))
    desk.click("Switch Off")
    saved = dragoman("tool", program, "search_binary", json.dumps({"query": named}), "--json").json
    assert saved["rows"][0]["name"].startswith("FUN_") and "last saved" in saved["notes"][0]
