import base64
import json
from contextlib import contextmanager

import pytest
from dragoman.edits import log
from dragoman.engine import installs
from dragoman.server import protocol
from dragoman.server.ghidra_tool.profile import MOST_OUTPUT, GhidraProfile
from dragoman.server.ghidra_tool.reads import occurrences
from dragoman.server.ghidra_tool.request import ACTIONS, hex_bytes
from dragoman.server.worker import Program
from dragoman.task import Task
from hypothesis import given
from hypothesis import strategies as st
from support.mcp_client import InThisProcess, connect


class Tool:
    def __init__(self, server, binary):
        self.server, self._binary = server, {"binary": str(binary)}

    def __call__(self, action, **arguments):
        reply = self.server.call("ghidra", action=action, **self._binary | arguments)
        assert not reply.is_error, reply.content[0].text
        self.envelope = json.loads(reply.content[0].text)
        return self.envelope["result"]

    def error(self, action, **arguments):
        return self.server.error("ghidra", action=action, **self._binary | arguments)


@contextmanager
def serving(program=None, *, allow_edits=False, **client):
    profile = GhidraProfile(InThisProcess(program and program.workspace), "", allow_edits)
    with connect(protocol.build(profile), **client) as server:
        yield Tool(server, program.binary if program else "sample")


def as_ghidra_has_it(function):
    def variables(found):
        return [
            {"name": one.getName(), "type": one.getDataType().getDisplayName(), "length": one.getLength()}
            | {"storage": str(one.getVariableStorage())}
            for one in found
        ]

    return {
        "name": function.getName(True),
        "entry": str(function.getEntryPoint()),
        "signature": function.getPrototypeString(True, True),
        "callingConvention": function.getCallingConventionName(),
        "returnType": function.getReturnType().getDisplayName(),
        "external": function.isExternal(),
        "thunk": function.isThunk(),
        "noReturn": function.hasNoReturn(),
        "varArgs": function.hasVarArgs(),
        "bodySize": function.getBody().getNumAddresses(),
        "parameters": variables(function.getParameters()),
        "locals": variables(function.getLocalVariables()),
    }


def test_what_comes_from_the_facts_is_what_ghidra_says(vault):
    with serving(vault) as ghidra:
        manager, blocks = vault.java.getFunctionManager(), vault.java.getMemory().getBlocks()
        assert ghidra("functions") == [as_ghidra_has_it(function) for function in manager.getFunctions(True)]
        imports = {row.pop("label"): row for row in ghidra("imports") if row.pop("library")}
        assert imports == {one.getName(): as_ghidra_has_it(one) for one in manager.getExternalFunctions()}
        assert [
            (row["name"], row["start"], row["end"], row["size"], row["execute"]) for row in ghidra("memory_blocks")
        ] == [(one.getName(), str(one.getStart()), str(one.getEnd()), one.getSize(), one.isExecute()) for one in blocks]
        info = ghidra("info")
        assert (info["functionCount"], info["maxAddress"]) == (
            manager.getFunctionCount(),
            str(vault.java.getMaxAddress()),
        )
        entries = [str(address) for address in vault.java.getSymbolTable().getExternalEntryPointIterator()]
        assert [row["address"] for row in ghidra("entry_points")] == entries
        assert ghidra("exports")[0]["symbols"] == ["entry"]


def test_from_a_string_to_its_function_and_callers(vault):
    with serving(vault) as ghidra:
        (string,) = ghidra("strings", query="WRONG PASS")
        assert ghidra("search_text", query="wrong pass")["matches"] == [{"address": string["address"]}]
        assert ghidra("search_bytes", pattern="77 72 ?? 6e67")["matches"] == [{"address": string["address"]}]
        memory = ghidra("memory", address=string["address"], length=5)
        assert bytes.fromhex(memory["hex"]) == base64.b64decode(memory["base64"]) == b"wrong"
        assert string["address"] in [row["address"] for row in ghidra("data", limit=2000)]
        assert string["address"] in [row["address"] for row in ghidra("symbols", query="s_wrong")]
        (reference,) = ghidra("references", address=string["address"], direction="to")
        function = ghidra("function", address=f"ram:{reference['from']}")
        assert int(function["entry"], 16) == int(vault.using("wrong password"), 16)
        listing = ghidra("disassemble", name=function["name"])
        assert "open-sesame" in (code := ghidra("decompile", name=function["name"]))["code"]
        assert code["signature"] == code["code"].partition("\n")[0] + ";"
        assert ghidra("disassemble", name=function["name"], offset=1, limit=2) == listing[1:3], "now from the facts"
        assert listing[0] in ghidra("disassemble", limit=400)
        graph = ghidra("call_graph", name=function["name"])
        assert len(graph["callers"]) == 1 and "<EXTERNAL>::strcmp" in [row["name"] for row in graph["callees"]]
        assert {row["type"] for row in ghidra("references", name="strcmp", direction="to")} == {"UNCONDITIONAL_CALL"}
        assert "is not in one" in ghidra.error("decompile", address=string["address"])
        assert ghidra("analyze")["analyzed"], "with nothing to do it needs no consent"


def test_changes_are_logged_edits(vault):
    with serving(vault, allow_edits=True) as ghidra:
        entry, other = ghidra("function", name="entry")["entry"], vault.using("wrong password")
        results = ghidra(
            "batch",
            operations=[
                {"action": "rename", "name": "entry", "value": "begin"},
                {"action": "rename", "address": hex(int(other, 16) + 1), "value": "login"},
                {"action": "comment", "name": "begin", "value": "first", "commentType": "PLATE"},
                {"action": "comment", "name": "begin", "value": "second", "commentType": "PLATE"},
                {"action": "rename", "name": "begin", "value": "begin"},
                {"action": "decompile", "name": "begin"},
            ],
        )
        assert results[0]["result"] == {"oldName": "entry", "newName": "begin", "address": entry}
        assert results[3]["result"] == {"address": entry, "type": "PLATE", "oldValue": "first", "value": "second"}
        assert "/* second */" in results[5]["result"]["code"]
        assert ghidra("comment", name="begin", commentType="PLATE")["value"] is None
        old = ghidra("memory", name="login", length=2)["hex"]
        assert ghidra("patch", name="login", bytes="0x90,0x90")["oldBytes"] == old
        assert ghidra("memory", name="login", length=2)["hex"] == "9090"
        assert len(log.with_status(vault.workspace, "applied")) == 6
        operations = [{"action": "rename", "name": "login", "value": "kept"}, {"action": "function", "name": "absent"}]
        assert "operation 2 (function)" in ghidra.error("batch", operations=operations)
        assert ghidra("function", name="kept")


def test_analysis_options_and_rebuilding(vault, home):
    with serving(vault, allow_edits=True) as ghidra:
        assert ghidra("set_analysis_options", options={"ASCII Strings": "false"})["ASCII Strings"] == "false"
        assert "no analyser option" in ghidra.error("set_analysis_options", options={"ASCII Strings": "true", "?": "1"})
        assert ghidra("analysis_options")["ASCII Strings"] == "false"
        ghidra("rename", name="entry", value="begin")
        assert ghidra("reanalyze")["reanalyzed"] and ghidra.envelope["cached"]
        assert ghidra("rebuild")["name"] == "vault" and not ghidra.envelope["cached"]
        assert ghidra("function", name="entry")
    (kept,) = (home / "projects").glob("*-before-*")
    earlier = Program({"program": str(kept / "Dragoman.gpr")})
    assert earlier.workspace(earlier.location(), Task()).facts.value("SELECT 1 FROM functions WHERE name = 'begin'")
    earlier.close()


def test_no_change_without_consent(vault):
    changes = [
        {"action": "rename", "name": "entry", "value": "begin"},
        {"action": "patch", "name": "entry", "bytes": "90"},
        {"action": "set_analysis_options", "options": {"ASCII Strings": "false"}},
        {"action": "reanalyze"},
    ]
    saved = vault.workspace.location.saved()
    for answer, cause in ((None, "--allow-edits"), ("decline", "did not confirm")):
        with serving(vault, answer=answer) as ghidra:
            others = [{"action": "rebuild"}, {"action": "info", "force": True}]
            for change in [*changes, *others, *({"action": "batch", "operations": [one]} for one in changes)]:
                assert cause in ghidra.error(**change)
    assert vault.workspace.location.saved() == saved
    assert len(log.with_status(vault.workspace, "pending")) == 2, "for `dragoman edits apply`"
    with serving(vault, answer="accept", mode="legacy") as ghidra:
        assert ghidra(**changes[0])["newName"] == "begin"
        assert "Before: entry\n   After: begin" in ghidra.server.questions[0]


def test_output_is_capped(vault, monkeypatch):
    monkeypatch.setattr("dragoman.server.ghidra_tool.profile.MOST_OUTPUT", MOST_OUTPUT // 25)
    with serving(vault) as ghidra:
        rows = ghidra("functions")
        assert f"These are {len(rows)} of" in ghidra.envelope["truncated"] and len(json.dumps(rows)) < 2000
        reply = ghidra.server.call("ghidra", action="memory", binary="any", name="entry", length=1 << 20)
        assert len(reply.content[0].text) <= 2000 and "[Output truncated" in reply.content[0].text


def test_bad_requests_fail_before_any_program_is_opened(home):
    cases = [
        ({"action": "info", "binary": ""}, "binary is required for info"),
        ({"action": "explode"}, "`action`"),
        ({"action": "functions", "lmit": 1}, "Did you mean limit"),
        ({"action": "functions", "limit": 2001}, "2000"),
        ({"action": "functions", "limit": 0}, "`limit`"),
        ({"action": "memory", "name": "f", "length": (1 << 20) + 1}, "1048576"),
        ({"action": "decompile"}, "address or name is required"),
        ({"action": "search_bytes"}, "pattern is required"),
        ({"action": "search_bytes", "pattern": "4"}, "whole bytes"),
        ({"action": "search_bytes", "pattern": "00 " * 1025}, "1,024"),
        ({"action": "search_text", "query": " "}, "query is required"),
        ({"action": "patch", "name": "f", "bytes": "??"}, "whole bytes"),
        ({"action": "rename", "name": "f"}, "value is required"),
        ({"action": "set_analysis_options", "options": {}}, "options is required"),
        ({"action": "batch"}, "operations is required"),
        ({"action": "batch", "operations": [{"action": "info"}] * 51}, "at most 50"),
        ({"action": "batch", "operations": [{"action": "rebuild"}]}, "operations.0.action"),
        ({"action": "batch", "operations": [{"action": "info", "binary": "x"}]}, "no argument"),
        ({"action": "batch", "operations": [{"action": "patch", "name": "f"}]}, "bytes is required"),
    ]
    with serving() as ghidra:
        for arguments, cause in cases:
            assert cause in ghidra.error(**arguments)


def test_only_known_installs_are_accepted(home, tmp_path, monkeypatch):
    known, unknown = tmp_path / "known", tmp_path / "from a sample"
    for folder in (known, unknown):
        (folder / "Ghidra").mkdir(parents=True)
        (folder / "support").mkdir()
        (folder / "Ghidra" / "application.properties").write_text("application.version=12.0.1\n")
        (folder / "bin").mkdir()
        (folder / "bin" / "javac").touch(0o755)
        (folder / "release").write_text('JAVA_VERSION="21.0.1"\n')
    assert installs.read_install(unknown) and installs.jdk_at(unknown)
    monkeypatch.setenv("PI_GHIDRA_HOME", str(known))
    monkeypatch.setenv("JAVA_HOME", str(known))
    monkeypatch.delenv("DRAGOMAN_ENGINE", raising=False)
    with serving() as ghidra:
        assert ghidra("discover")["ghidraHomes"][0] == {"path": str(known), "version": "12.0.1"}
        for argument in ("ghidraHome", "javaHome"):
            for action in ("setup", "info"):
                assert "not an install that was discovered" in ghidra.error(action, **{argument: str(unknown)})
            assert "not an install" in ghidra("health", **{argument: str(unknown)})["error"]
        assert "Choose another cacheDir" in ghidra.error("setup", cacheDir=str(known / "release" / "below"))
        saved = ghidra("setup", ghidraHome="known", javaHome="known", cacheDir="cache", cwd=str(tmp_path))["config"]
        assert saved == {"ghidraHome": str(known), "javaHome": str(known), "cacheDir": str(tmp_path / "cache")}
    with serving() as ghidra:
        health = ghidra("health")
        assert (health["error"], health["cacheDir"], health["javaHome"]) == (None, saved["cacheDir"], str(known))
        assert health["actions"] == list(ACTIONS) and len(ACTIONS) == 29


def test_a_cache_folder_holds_the_project(home, tmp_path):
    (tmp_path / "sample").write_bytes(b"any")
    location = Program({"program": str(tmp_path / "sample"), "projects": str(tmp_path / "cache")}).location()
    assert location.project.parent.parent == tmp_path / "cache"


@given(st.lists(st.sampled_from([0, 10, 46, 255, None]), min_size=1, max_size=4), st.data())
def test_a_search_finds_every_place(pattern, data):
    pattern = pattern * data.draw(st.sampled_from([1, 256]))
    memory = bytes(data.draw(st.lists(st.sampled_from([0, 10, 46, 255]), max_size=9)))
    memory = memory + bytes(byte or 0 for byte in pattern) + memory
    places = range(len(memory) - len(pattern) + 1)
    expected = [at for at in places if all(byte in (None, memory[at + n]) for n, byte in enumerate(pattern))]
    assert list(occurrences(pattern, memory, Task())) == expected


@pytest.mark.parametrize("typed", ["488b90", "0x488B90", "48 8b 90", "0x48, 0x8b, 0x90", "48-8B-90", " 48:8b:90\r\n"])
def test_hex_as_people_write_it(typed):
    assert hex_bytes(typed) == [0x48, 0x8B, 0x90]
