import json
import threading

import pytest
from dragoman.edits import log
from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.scripts.source import tidied
from dragoman.scripts.values import plain
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from hypothesis import given, settings
from hypothesis import strategies as st


def result_of(program, code, **more):
    return program.tool("run_script", code=code, **more)["result"]


def failure_of(program, code, kind=InputError):
    with pytest.raises(kind) as raised:
        program.tool("run_script", code=code)
    return str(raised.value)


def test_tools_are_functions_and_the_last_expression_is_the_result(vault, cli):
    code = "rows = query('/string[contains(@value, \"wrong password\")]/used-by::function')\nprint(len(rows))\n"
    code += "'open-sesame' in get_function(rows[0]['address'])['code']"
    ran = cli("tool", vault.binary, "run_script", json.dumps({"code": code}), "--json").json
    assert ran == {"result": True, "printed": "1\n"}

    symbols = len(vault.query("/symbol"))
    assert symbols > 40
    forms = "search_binary('/symbol')", "search_binary(query='/symbol')", "search_binary({'query': '/symbol'})"
    assert result_of(vault, f"[len(found['rows']) for found in [{', '.join(forms)}]]") == [symbols] * 3
    base = vault.tool("get_program_summary")["image_base"]
    assert result_of(vault, f"read_bytes({base}, 4), {{3, 1}}, {{5: None}}") == ["7f454c46", [1, 3], {"5": None}]


def test_main_takes_checked_arguments_and_runs_once(vault):
    code = "def main(count: int, json: list[str] = ['a'], target=''):\n"
    code += "    print('ran')\n    return count + 1, json, target"
    assert result_of(vault, code, arguments={"count": "0x10", "json": "b"}) == [17, ["b"], ""]
    assert vault.tool("run_script", code=f"{code}\nmain(1)")["printed"] == "ran\n"
    with pytest.raises(InputError, match=r"`count` is required.*takes \(count: int"):
        result_of(vault, code)


def test_errors_name_their_line_and_the_next_step(vault):
    for code, expected in {
        "x = 1\ny = (": "Line 2: SyntaxError",
        "x = 1\r\n\r\nget_functon('main')": "Line 3: NameError.*Did you mean get_function",
        "def f(x):\n    return 1 // x\nprint('before')\nf(0)": "(?s)Line 2: ZeroDiv.*from line 4.*printed:\nbefore",
        "\nget_function('nothing_here')": "Line 2: ValueError: Nothing is named",
        "def main():\n    return {}['key']": r"Line 2: KeyError[^\n]*\n[^\n]*$",
        "import struct": "Line 1: .*little-endian",
        " \n": "empty",
        "(" * 5000: "nested",
    }.items():
        with pytest.raises(InputError, match=expected):
            result_of(vault, code)
    assert (
        result_of(vault, "try:\n    get_function('nothing_here')\nexcept ValueError:\n    x = 'caught'\nx") == "caught"
    )


def test_a_script_has_no_files_processes_network_or_java(vault, tmp_path):
    secret, made = tmp_path / "secret.txt", tmp_path / "made.txt"
    secret.write_text("not for scripts")
    for code in (
        f"open({str(secret)!r}).read()",
        f"open({str(made)!r}, 'w').write('x')",
        f"from pathlib import Path\nPath({str(secret)!r}).read_text()",
        "import os\nos.environ['DRAGOMAN_HOME']",
        *(f"import {module}" for module in ("socket", "subprocess", "jpype", "ghidra", "dragoman")),
        "query.__globals__",
        "create_scripted_tool(name='x', code='1')",
    ):
        assert "not for scripts" not in failure_of(vault, code)
    assert not made.exists()


def test_limits_of_time_memory_and_size(vault, monkeypatch):
    assert "512 MB" in failure_of(vault, "'a' * 10**10")
    assert "Return less" in failure_of(vault, "x = []\nfor _ in range(80):\n    x = [x]\nx")
    monkeypatch.setattr("dragoman.scripts.values._MOST_VALUES", 10_000)
    assert "Return less" in failure_of(vault, "x = []\nfor _ in range(40):\n    x = [x, x]\nx")
    monkeypatch.setenv("DRAGOMAN_SCRIPT_TIMEOUT", "0.2")
    stubborn = "while True:\n    try:\n        query('/import')\n    except BaseException:\n        pass"
    for code in ("while True: pass", stubborn):
        assert "time limit of 0.2 s" in failure_of(vault, code, DragomanError)


def test_stop_ends_a_running_script(vault):
    task = Task()
    threading.Timer(0.2, task.cancel).start()
    with pytest.raises(Cancelled):
        registry.find("run_script")(Call(vault.workspace, task), {"code": "while True: pass"})


def test_its_edits_are_only_proposals(vault):
    target, call = vault.using("wrong password"), Call(vault.workspace, vault.task, "assistant")
    code = f"edit_binary([{{'op': 'rename', 'target': {target}, 'value': 'from_script'}}])\n'done'"
    assert registry.find("run_script")(call, {"code": code})["proposals"] == call.proposals != []
    assert vault.tool("get_function", target=target)["name"] != "from_script"
    assert [edit.id for edit in log.with_status(vault.workspace, "pending")] == call.proposals


@pytest.mark.parametrize(
    "form", ["\ufeffif 1:\r\n\tx = 1\r\n", "```python\nif 1:\n\tx = 1\n```", "  if 1:\n  \tx = 1\n\n"]
)
def test_source_is_the_same_however_it_was_saved(form):
    assert tidied(form) == "if 1:\n\tx = 1\n"


_LEAVES = st.none() | st.integers() | st.floats() | st.text() | st.binary()


@settings(max_examples=40)
@given(st.recursive(_LEAVES, lambda part: st.tuples(part) | st.frozensets(_LEAVES) | st.dictionaries(_LEAVES, part)))
def test_any_result_is_strict_json(value):
    assert json.loads(json.dumps(plain(value), allow_nan=False)) == plain(value)
