"""`dragoman mcp` as a client starts it, with its child processes."""

import json
import shutil
import subprocess
import sys
import threading
import time

import psutil
import pytest
from mcp import MCPError
from support.mcp_client import command, connect
from support.programs import build


def workers():
    return [one for one in psutil.Process().children(recursive=True) if "dragoman.server.worker" in words_of(one)]


def words_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def test_an_import_reports_progress_and_survives_a_crash_and_a_cancellation(home, tmp_path):
    binary = shutil.copy(build(), tmp_path / "my vault")
    wanted = {"program": str(binary)}
    with connect(command("--allow-edits"), mode="legacy") as server:
        assert "Give `program`" in server.error("get_program_summary")

        starting = threading.Event()
        crashed = server.begin("get_program_summary", wanted, lambda *_: starting.set())
        assert starting.wait(120)
        (worker,) = workers()
        worker.kill()
        assert "Call again" in crashed.result().content[0].text

        importing = threading.Event()
        cancelled = server.begin("get_program_summary", wanted, lambda _, text: "Importing" in text and importing.set())
        assert importing.wait(120)
        cancelled.cancel()
        assert server.request("list_tools").tools

        reports = []
        reply = server.begin("get_program_summary", wanted, lambda *report: reports.append(report)).result()
        assert reply.structured_content["analysis_complete"]
        assert [done for done, _ in reports] == sorted({done for done, _ in reports}) != []

        edit = {"op": "rename", "target": "entry", "value": "begin"}
        assert server.result("edit_binary", edits=[edit])["proposals"][0]["status"] == "applied"
        assert server.result("get_function", target="begin", program="my vault")["name"] == "begin"
    wait_until(lambda: not workers())


def test_several_programs_a_changed_file_and_closing_when_idle(open_program, tmp_path):
    vault, other = open_program(), open_program("vault.c", "elf", "-O0")
    hashes = [program.facts.about["sha256"] for program in (vault, other)]
    built = shutil.copy(vault.binary, tmp_path / "built")
    with connect(command("--idle-seconds", 1)) as server:
        assert not server.call("query_evidence", op="builds").is_error, "it needs no program"
        assert "does not exist" in server.error("get_program_summary", program=str(tmp_path / "absent"))
        assert server.result("get_program_summary", program=f'"{built}"')["sha256"] == hashes[0]
        shutil.copy(other.binary, built)
        assert server.result("get_program_summary")["sha256"] == hashes[1]
        assert server.result("get_program_summary", program=vault.binary.as_uri())["sha256"] == hashes[0]
        assert str(built) in server.error("get_program_summary"), "with two in use, a guess could be the wrong one"
        wait_until(lambda: not workers())
        assert server.result("get_program_summary", program="built")["sha256"] == hashes[1]


def test_a_local_only_program_needs_a_local_model(vault, cli):
    cli("privacy", vault.binary, "--local-only")
    with connect(command(vault.binary)) as server:
        assert "local-only" in server.error("search_binary", query="/string")
    with connect(command(vault.binary, "--local-model")) as server:
        assert server.result("search_binary", query="/string")["rows"]


def test_the_ghidra_profile_reads_a_cached_program_with_no_ghidra(vault, monkeypatch):
    vault.workspace.close()
    monkeypatch.setenv("GHIDRA_JAVA_OPTIONS", "-XX:NoSuchOption")
    with connect(command("--profile", "ghidra")) as server:
        assert [tool.name for tool in server.request("list_tools").tools] == ["ghidra"]
        operations = [{"action": action} for action in ("info", "functions", "strings", "imports")]
        where = {"binary": f"@{vault.binary.name}", "cwd": str(vault.binary.parent)}
        reply = server.call("ghidra", action="batch", operations=operations, **where)
        envelope = json.loads(reply.content[0].text)
        assert list(envelope) == ["action", "ghidraHome", "artifact", "cached", "project", "program", "result"]
        assert envelope["cached"] and envelope["artifact"] == envelope["result"][0]["result"]["sha256"]
        assert all(item["result"] for item in envelope["result"])
        with pytest.raises(MCPError, match="no tool"):
            server.call("get_function")


def test_stdout_holds_only_the_protocol_and_nothing_is_imported_from_the_working_directory(vault, tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('imported from a folder of samples')")
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "get_program_summary"}},
    ]
    lines = "\ufeff" + "\r\n\r\n".join(json.dumps({"jsonrpc": "2.0"} | message) for message in messages) + "\r\n"
    arguments = [sys.executable, "-P", "-m", "dragoman", "mcp", vault.binary]
    (tmp_path / "requests").write_text(lines, "utf-8", newline="")
    with (tmp_path / "requests").open() as file:
        for source in ({"input": lines.encode()}, {"stdin": file}):
            done = subprocess.run(arguments, stdout=subprocess.PIPE, cwd=tmp_path, check=True, **source)
            _, reply = map(json.loads, done.stdout.splitlines())
            assert f"sha256: {vault.facts.about['sha256']}" in reply["result"]["content"][0]["text"]
