import json
import re
from pathlib import Path

import dragoman
import pytest
from dragoman.errors import DragomanError, InputError
from dragoman.scripts import active
from dragoman.scripts.library import Library
from dragoman.tools import registry
from dragoman.tools.call import Call

CALLERS = "def main(name: str):\n    return query(f\"/import[@name == '{name}']/called-by::function\")"


def call(program, name, /, **arguments):
    return active.find_tool(program.workspace, name)(Call(program.workspace, program.task, "assistant"), arguments)


def registered(program):
    return [tool.name for tool in active.active_tools(program.workspace, 1) if not tool.always_active]


def test_the_always_active_tools_are_small():
    tools = map(registry.find, ("create_scripted_tool", "register_tool", "search_tool_library"))
    described = [{"name": tool.name, "description": tool.description, "parameters": tool.parameters} for tool in tools]
    assert len(json.dumps([{"type": "function", "function": tool} for tool in described])) < 1150


def test_a_created_tool_is_active_found_and_callable(vault, cli):
    made = call(vault, "create_scripted_tool", name="Import-Users", description="Who uses an import", code=CALLERS)
    assert made == {"name": "import_users", "revision": 1, "call": "import_users(name)"}
    assert registered(vault) == ["import_users"]
    assert active.find_tool(vault.workspace, "import_users").parameters["properties"] == {"name": {"type": "string"}}
    rows = cli("tool", vault.binary, "import_users", '{"name": "getenv"}', "--json").json["result"]
    assert [row["address"] for row in rows] == [vault.using("VAULT_HOME")]
    assert call(vault, "run_script", code="len(import_users('getenv'))")["result"] == 1

    for words, best in {"using imports": "import_users", "decoding XOR": "xor_decode", "python": "run_script"}.items():
        assert call(vault, "search_tool_library", query=words)["tools"][0]["name"] == best
    assert call(vault, "search_tool_library", query="import_users")["source"] == CALLERS + "\n"
    assert "get_program_summary" in call(vault, "search_tool_library", query='"(* NEAR:')["others"]
    for name, code, expected in (("get_function", "1", "built-in"), ("../x", "1", "letters"), ("x", "(", "Line 1")):
        with pytest.raises(InputError, match=expected):
            call(vault, "create_scripted_tool", name=name, code=code)
    with pytest.raises(InputError, match="Did you mean import_users"):
        call(vault, "register_tool", name="import_user")
    call(vault, "create_scripted_tool", name="forever", code="forever()")
    with pytest.raises(InputError, match="4 deep"):
        call(vault, "forever")


def test_slots_drop_the_least_recently_used_unless_pinned(vault, cli):
    names = [f"tool_{number}" for number in range(active.SLOTS + 2)]
    for name in names[: active.SLOTS]:
        call(vault, "create_scripted_tool", name=name, code="1")
    assert cli("scripts", "pin", vault.binary, "tool_7").status == 0
    for name in ["tool_0", *names[2:7]]:
        call(vault, name)
    for name in names[active.SLOTS :]:
        call(vault, "create_scripted_tool", name=name, code="1")
    assert registered(vault) == names[2:]

    assert cli("scripts", "deactivate", vault.binary, "tool_2").status == 0
    assert cli("scripts", "deactivate", vault.binary, "get_function").status == 2
    call(vault, "register_tool", name="run_script")
    assert registered(vault) == [*names[3:], "run_script"]
    for name in registered(vault):
        active.set_pinned(vault.workspace, name, True)
    with pytest.raises(InputError, match="pinned"):
        call(vault, "register_tool", name="tool_0")
    Library(vault.workspace).delete("tool_3")
    call(vault, "register_tool", name="tool_0")
    assert {"name": "tool_0", "slot": "registered"} in cli("scripts", "active", vault.binary, "--json").json


def test_revisions_and_promotion(vault, open_program, cli, tmp_path):
    other = open_program("loader.c", "elf", "-Wl,--no-gc-sections")
    call(vault, "create_scripted_tool", name="probe", description="Acme's check", code="'client secret'")
    file = tmp_path / "probe.py"
    file.write_bytes("'general'\r\n".encode("utf-16"))
    assert [cli("scripts", "add", vault.binary, file, "--json").json["revision"] for _ in range(2)] == [2, 2]
    assert "probe" not in json.dumps(call(other, "search_tool_library", query="probe"))

    assert cli("scripts", "promote", vault.binary, "probe", "--json").json["scope"] == "shared"
    assert call(other, "probe")["result"] == "general"
    assert [script.source for script in Library(other.workspace).revisions("probe")] == ["'general'\n"]
    call(vault, "create_scripted_tool", name="probe", code="'private again'")
    assert (call(vault, "probe")["result"], call(other, "probe")["result"]) == ("private again", "general")

    assert cli("scripts", "restore", vault.binary, "probe", 1, "--json").json["revision"] == 4
    assert cli("scripts", "show", vault.binary, "probe").stdout == "'client secret'\n"
    assert cli("scripts", "delete", vault.binary, "probe").status == 0
    assert cli("scripts", "run", vault.binary, "probe", "--json").json == {"result": "general"}
    assert cli("scripts", "delete", vault.binary, "xor_decode").status == 2


def test_a_script_fills_and_refreshes_an_index(vault, cli):
    def rows():
        return call(vault, "manage_binary_index", action="show", name="users")["rows"]

    code = "[{'address': row['address'], 'api': '%s'} for row in query('/import[@name == \"%s\"]/called-by::function')]"
    assert call(vault, "create_scripted_tool", name="users", code=code % (("getenv",) * 2), index="users")["size"] == 1
    assert [(row["address"], row["api"]) for row in rows()] == [(vault.using("VAULT_HOME"), "getenv")]
    call(vault, "manage_binary_index", action="add", name="users", targets=[vault.using("usage")])
    call(vault, "create_scripted_tool", name="users", code=code % (("memcpy",) * 2))
    assert cli("indexes", "refresh", vault.binary, "users").status == 0
    assert {row["address"] for row in rows()} == {vault.using("remembered"), vault.using("usage")}

    before = rows()
    for broken, expected in (("1 / 0", "ZeroDiv"), ("[{}]", "no address"), ("edit_binary([])", "may not propose")):
        call(vault, "create_scripted_tool", name="users", code=broken)
        with pytest.raises(InputError, match=expected):
            call(vault, "manage_binary_index", action="refresh", name="users")
    assert rows() == before


def test_a_flat_api_script_runs_only_as_approved(vault, cli, monkeypatch):
    target = vault.using("wrong password")
    code = """def main(at: str, comment: str = ''):
    if comment == 'spin':
        while True:
            try: at += ''
            except Exception: pass
    if comment:
        setPlateComment(toAddr(at), comment)
    return [getFunctionAt(toAddr(at)).getEntryPoint(), getPlateComment(toAddr(at)), len(query('/import')) > 0]"""

    def approve():
        digest = cli("scripts", "show", vault.binary, "plate", "--json").json["sha256"]
        return cli("scripts", "approve", vault.binary, "plate", "--sha256", digest[:12], "--json").json["runs"], digest

    call(vault, "create_scripted_tool", name="plate", code=code, flat_api=True)
    with pytest.raises(InputError, match="approved"):
        call(vault, "plate", at=target)
    assert cli("scripts", "approve", vault.binary, "plate").status == 2
    standing, digest = approve()
    assert standing == "approved"
    assert call(vault, "plate", at=target)["result"] == [target, None, True]
    with pytest.raises(InputError, match="Line 7: It changes the program"):
        call(vault, "plate", at=target, comment="from the model")
    with pytest.raises(InputError, match="no script can call it"):
        call(vault, "run_script", code=f"plate({target!r})")
    arguments = json.dumps({"at": target, "comment": "from the analyst"})
    assert cli("scripts", "run", vault.binary, "plate", arguments).status == 0
    assert vault.query("/comment[@value == 'from the analyst']")[0]["address"] == target
    with monkeypatch.context() as patch, pytest.raises(DragomanError, match="time limit"):
        patch.setenv("DRAGOMAN_SCRIPT_TIMEOUT", "0.5")
        call(vault, "plate", at=target, comment="spin")

    call(vault, "create_scripted_tool", name="plate", code=code + " # changed", flat_api=True)
    assert cli("scripts", "approve", vault.binary, "plate", "--sha256", digest).status == 2
    assert cli("scripts", "run", vault.binary, "plate", arguments).status == 2
    assert cli("scripts", "revoke", vault.binary, "plate").status == 0
    assert cli("scripts", "restore", vault.binary, "plate", 1, "--json").json["runs"] == "needs approval"
    with pytest.raises(InputError, match=r"Line 1: .*reads as it runs"):
        call(vault, "create_scripted_tool", name="plate", code="x = 1 # \u202e", flat_api=True)


def test_only_the_window_and_the_command_line_approve():
    package = Path(dragoman.__file__).parent
    callers = [file for file in package.rglob("*.py") if re.search(r"ibrary[^\n]*\.approve\(", file.read_text("utf-8"))]
    assert callers
    assert {file.relative_to(package).parts[0] for file in callers} <= {"cli", "ui"}
