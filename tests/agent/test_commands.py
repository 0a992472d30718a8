"""The main job through the command line."""

import hashlib
import subprocess
import sys

import pytest
from support.model_server import call, fail
from support.programs import build


def rename(at, name):
    return call("edit_binary", {"edits": [{"op": "rename", "target": at, "value": name}]})


def checker(run, binary):
    (row,) = run("query", binary, "/string[contains(@value, 'wrong password')]/used-by::function", "--json").json
    return row["address"]


@pytest.mark.parametrize("target", ["elf", "pe", "arm", "mips"])
def test_question_proposal_apply_and_revert(analysed, model, cli, target):
    binary = analysed(build("vault.c", target))
    at = checker(cli, binary)
    model.add(call("get_function", {"target": at}), rename(at, "check"), f"It compares [function:{at}] [function:0x1].")
    result = cli("ask", binary, "what does this function do?", "--at", at, "--json").json
    assert (result["status"], result["proposals"]) == ("complete", [1])
    assert result["citations"] == [
        {"ref": f"function:{at}", "verified": True},
        {"ref": "function:0x1", "verified": False},
    ]
    assert "open-sesame" in model.requests[1]["messages"][-1]["content"]

    def name():
        return cli("tool", binary, "get_function", f'{{"target": "{at}"}}', "--json").json["name"]

    old = name()
    assert [row["status"] for row in cli("edits", "apply", binary, 1, "--json").json] == ["applied"]
    assert name() == "check"
    assert [row["status"] for row in cli("edits", "revert", binary, 1, "--json").json] == ["reverted"]
    assert name() == old != "check"


@pytest.mark.skipif(sys.platform != "linux", reason="runs the patched ELF fixture")
def test_a_terminal_chat_patches_out_the_check_in_a_new_process(analysed, model, cli, dragoman, tmp_path):
    binary = analysed(build())
    at, original = checker(cli, binary), hashlib.sha256(binary.read_bytes()).digest()
    patch = {"op": "patch", "target": at, "bytes": "b8 01 00 00 00 c3"}
    model.add(call("edit_binary", {"edits": [patch]}), "Patched \x1b[2J[function:0x1].")
    ran = dragoman("chat", binary, stdin="\ufeff/help\r\n\r\nSkip the check.\r\n/nonsense\n/apply 1\n/quit\n")
    assert "Patched \\x1b[2J[function:0x1] (unverified)." in ran.stdout
    assert "There is no workflow nonsense" in ran.stderr
    assert "applied" in ran.stdout
    assert cli("export", binary, "--format", "patched", "-o", tmp_path / "open").status == 0
    assert subprocess.run([tmp_path / "open", "guess"], capture_output=True, text=True).stdout == "access granted\n"
    assert hashlib.sha256(binary.read_bytes()).digest() == original


def test_a_wrong_key_fails_with_the_providers_cause(analysed, model, cli):
    model.add(fail(401, "Incorrect API key provided"))
    ran = cli("ask", analysed(build()), "Hello?")
    assert ran.status == 1
    assert "Incorrect API key provided" in ran.stderr


def test_chats_are_managed_from_the_command_line(analysed, model, cli):
    binary = analysed(build())
    model.add(call("get_program_summary"), "Partial.", "Straße <img src=x> ![a](http://b.invalid)", "Again.")
    assert cli("ask", binary, "Tell me.", "--steps", 1, "--json").json["status"] == "max_turns"
    assert cli("ask", binary, "--continue", "--json").json["status"] == "complete"
    (hit,) = cli("chats", "search", binary, "STRASSE", "--json").json
    assert cli("chats", "rate", binary, hit["message"], "--bad", "--remark", "Odd").status == 0
    (rated,) = cli("chats", "feedback", binary, "--json").json
    assert (rated["good"], rated["remark"], rated["question"]) == (False, "Odd", "Tell me.")
    assert r"Straße \<img src=x> \![a]\(http://b.invalid)" in cli("chats", "export", binary, 1).stdout

    assert cli("ask", binary, "--retry", "--json").json["answer"] == "Again."
    assert "Straße" not in cli("chats", "show", binary, 1).stdout
    cli("chats", "switch", binary, hit["message"])
    assert "Straße" in cli("chats", "show", binary, 1).stdout

    cli("chats", "rename", binary, 1, "Better")
    cli("chats", "delete", binary, 1)
    assert cli("chats", "list", binary, "--json").json == []
    cli("chats", "restore", binary, 1)
    assert [chat["title"] for chat in cli("chats", "list", binary, "--json").json] == ["Better"]
    assert cli("chats", "show", binary, 9).status == 2
