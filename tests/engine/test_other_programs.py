"""Programs that are not a plain, dynamically linked C executable."""

import random
import re
import struct
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from dragoman.analysis.flow.buffers import Buffers
from dragoman.analysis.flow.values import Value
from dragoman.engine import go_names
from dragoman.engine.projects import locate
from dragoman.facts.targets import resolve
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.workspace.headless import HeadlessWorkspace
from hypothesis import given
from hypothesis import strategies as st
from support.programs import build


def test_rusts_panics_matches_and_strings_end_where_they_should(jvm, home, monkeypatch):
    from dragoman.engine.java import analysis, application

    def analyse_as_rust(program, *rest):
        with application.transaction(program, "As Ghidra 12's loaders do"):
            program.setCompiler("rustc")
        analyse(program, *rest)
        assert program.getOptions("Analyzers").getBoolean("Decompiler Switch Analysis", False)

    analyse = analysis.analyse
    monkeypatch.setattr(analysis, "analyse", analyse_as_rust)
    binary = build("panics.c", "elf", "-shared", "-fPIC", "-fno-plt", "-falign-functions=1")
    with closing(HeadlessWorkspace(locate(str(binary)), Task())) as workspace:
        own = dict(workspace.facts.rows("SELECT name, address FROM functions WHERE thunk IS NULL"))
        never_return = set(workspace.facts.column("SELECT name FROM functions WHERE no_return"))
        assert never_return & {"panic", "checked", "following", "matching"} == {"panic"}
        assert "0x5eed" not in workspace.code(own["checked"], Task()).code
        code = workspace.code(own["matching"], Task()).code
        assert "Switch is manually overridden" in code
        assert len(re.findall(r"case |default:", code)) == 5
        sql = "SELECT DISTINCT text FROM uses JOIN globals ON address = target WHERE function = ? AND text NOT NULL"
        for name in ("first", "second"):
            assert workspace.facts.column(sql, (own[name],)) == [f"{name} message"]


def test_a_stripped_program_keeps_uncalled_functions_and_ends_calls_that_never_return(open_program):
    workspace = open_program("endings.c", "elf", "-falign-functions=1").workspace
    facts = workspace.facts
    sql = "SELECT function FROM uses JOIN globals ON address = target WHERE text = ?"
    fatal, checked, handler = (facts.value(sql, (text,)) for text in ("fatal", "checked", "handler"))
    assert handler and facts.function_at(resolve(facts, "main"))
    never_return = set(facts.column("SELECT address FROM functions WHERE no_return"))
    assert never_return & {fatal, checked, handler} == {fatal}
    assert "handler" not in workspace.code(checked, Task()).code


def go_table(names, start):
    text = b"".join(name.encode() + b"\0" for name in names)
    rows = b"".join(struct.pack("<II", 32 * n, 8 * (len(names) + n)) for n in range(len(names)))
    rows += b"".join(struct.pack("<II", 32 * n, text.index(name.encode())) for n, name in enumerate(names))
    return struct.pack("<I3xB8Q", 0xFFFFFFF1, 8, len(names), 0, start, 72, 0, 0, 0, 72 + len(text)) + text + rows


def test_go_functions_are_named_from_their_table():
    names = ["runtime.main", "main.(*Gate).Open"]
    assert go_names.functions(go_table(names, 0x1000), 0x9000, False) == {0x1000: names[0], 0x1020: names[1]}
    assert go_names.functions(go_table(names, 0), 0x9000, False) == {0x9000: names[0], 0x9020: names[1]}


@given(st.integers(0, 130), st.binary(max_size=8))
def test_a_damaged_go_table_is_no_fault(at, damage):
    table = go_table(["runtime.main", "main.main"], 0)
    assert all(
        isinstance(name, str) for name in go_names.functions(table[:at] + damage + table[at + 8 :], 0, False).values()
    )


def test_a_merge_of_many_ways_is_walked_once():
    merge = Value("PHI", 8)
    merge.args = (merge,) * 1000
    walk = type("Walk", (), {"kind": "turns", "nodes": [merge]})()
    buffers = Buffers(SimpleNamespace(memory=None, program=None), None)
    assert buffers.is_scan(SimpleNamespace(terms={walk: 1}), None) is False


def test_a_static_program_is_searched_without_imports(open_program):
    program = open_program("vault.c", "static")
    assert not program.query("/import")
    rows = program.tool("search_program", text="check a password", limit=3)["rows"]
    assert program.using("wrong password") in [row["address"] for row in rows]


def test_a_model_is_spared_return_addresses_and_sees_the_used_tail_of_a_string(open_program):
    program = open_program("scratch.c")
    at, chat = program.using("scratch"), Call(program.workspace, program.task, "assistant", chat=1)
    result = registry.find("get_function")(chat, {"target": at})
    dropped = set(program.code(at).splitlines()) - set(result["code"].splitlines())
    assert dropped and all(re.search(r" = (-?0x\w+|'.+'|\w+Stack_\w+ \+ \w+);$", line) for line in dropped)
    assert not re.search(r"\[7\] = | = 0x\w{6,};", result["code"])
    assert result["code"].count("puts(") == 3
    assert [row["value"] for row in result["strings"]] == ["using scratch space", "space"]


def packed(image):
    return image.replace(b".text\0", b"UPX1\0\0", 1)


def encrypted(image):
    size, start = struct.unpack_from("<II", image, image.index(b".text\0") + 16)
    return image[:start] + random.Random(1).randbytes(size) + image[start + size :]


@pytest.mark.parametrize(("change", "kind"), [(packed, "UPX: Only the unpacking"), (encrypted, "Probably packed")])
def test_the_analyst_and_the_model_are_told_what_will_not_work(change, kind, cli, model, tmp_path):
    (binary := tmp_path / "sample.exe").write_bytes(change(build("vault.c", "pe").read_bytes()))
    quick = ("--analysis-seconds", 1)
    assert any(note.startswith(kind) for note in cli("analyze", binary, *quick, "--json").json["notes"])
    model.add("It is packed.")
    assert cli("ask", binary, "what is it?").status == 0
    assert kind in model.requests[0]["messages"][0]["content"]


def test_a_killed_decompiler_costs_no_function(vault):
    first, *others = vault.facts.without_details()
    vault.workspace.code(first, vault.task)
    killed = [child for child in psutil.Process().children() if child.name() == "decompile"]
    for child in killed:
        child.kill()
    vault.workspace.fill_details(others, vault.task)
    assert killed
    assert vault.workspace.coverage(vault.facts.pending()) == []
