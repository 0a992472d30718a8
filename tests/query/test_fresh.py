"""The facts follow the program, whoever changes it."""

import os
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from dragoman.engine.projects import ImportOptions, locate
from dragoman.facts import details, update
from dragoman.facts.file import Facts
from dragoman.task import Task
from support import analyst
from support.programs import build
from support.queries import Reader

NOT_COMPARED = ("meta", "search_cache", "flows", "blocks", "block_edges", "pcode")


@pytest.fixture
def program(analysed):
    opened = Reader(analysed(build("courier.c", "elf", "-gdwarf-4", strip=False)))
    opened.workspace.need_all_details(Task())
    yield opened
    opened.workspace.close()


def contents(facts):
    tables = set(facts.column("SELECT name FROM sqlite_master WHERE type = 'table'")).difference(NOT_COMPARED)
    return {table: Counter(facts.rows(f"SELECT * FROM {table}")) for table in tables}


def differences(workspace, engine, path):
    """Between the facts as they were updated, and as they are when read afresh."""
    workspace._follow(engine, Task())
    rebuilt = Facts(path)
    update.apply(rebuilt, engine.snapshot(None), None, "")
    engine._session.decompilers.reset()
    read = {function: engine.function_details(function, Task()) for function in rebuilt.without_details()}
    details.store(rebuilt, list(read.values()))
    details.store(workspace.facts, [read[function] for function in workspace.facts.without_details()])
    ours, theirs = contents(workspace.facts), contents(rebuilt)
    rebuilt.delete()
    lines = [
        {f"{table} {line}" for table in side for row in side[table].items() for line in str(row).split("\\n")}
        for side in (ours, theirs)
    ]
    return (
        "" if ours == theirs else f"Stale: {sorted(lines[0] - lines[1])[:6]} Missing: {sorted(lines[1] - lines[0])[:6]}"
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRAGOMAN_TEST_SEEDS", "1"))))
def test_updated_facts_equal_rebuilt_ones_after_random_edits(program, tmp_path, seed):
    chance, workspace = random.Random(seed), program.workspace
    edits = chance.sample(analyst.EDITS, len(analyst.EDITS))
    with workspace.editing(Task()) as engine:
        java = engine._program
        for edit in edits:
            number = chance.randrange(1000)
            analyst.attempt(edit, java, number)
            assert not (found := differences(workspace, engine, tmp_path / "new")), f"{edit.__name__} {number} {found}"
            if chance.random() < 0.2 and java.canUndo():
                java.undo()
                assert not (found := differences(workspace, engine, tmp_path / "new")), f"undo {edit.__name__} {found}"


def test_a_rename_shows_in_callers_and_redoes_only_them(program):
    with program.workspace.editing(Task()) as engine, analyst.transaction(engine._program) as java:
        analyst.function_named(java, "hash_name").setName("fnv", analyst._user())
    redone = {program.facts.name_at(function) for function in program.facts.without_details()}
    assert redone == {"fnv", "hash_session", "check_licence"}
    assert "fnv(" in program.tool("get_function", target="check_licence")["code"]
    assert program.names("/function[@code ~= 'hash_name']") == []


def test_a_call_from_outside_any_function_is_noted(program):
    (site,) = program.addresses("/call[@name == 'system']")
    with program.workspace.editing(Task()) as engine, analyst.transaction(engine._program) as java:
        java.getFunctionManager().removeFunction(analyst.function_named(java, "fetch_update").getEntryPoint())
    found = program.run("/import[@name == 'system']/called-by::function")
    assert (found.rows, found.notes) == ([], program.tool("get_function", target="system")["notes"])
    assert site in found.notes[0]


def test_a_save_made_outside_is_noticed(program):
    from dragoman.engine.java.opening import OpenProgram

    program.workspace._release()
    with OpenProgram(program.workspace.location, Task()) as opened:
        with analyst.transaction(opened.program) as java:
            analyst.function_named(java, "peek").setName("look_ahead", analyst._user())
        opened.save(Task())
    assert "look_ahead(" in program.tool("get_function", target="serve")["code"]


@pytest.mark.parametrize("damage", ["deleted", "empty", "truncated", "header", "middle"])
def test_a_damaged_facts_file_heals(program, cli, damage):
    path = program.facts.path
    page = program.facts.value("SELECT rootpage FROM sqlite_master WHERE name = 'functions'")
    program.facts.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    program.workspace.close()
    if damage == "deleted":
        path.unlink()
    elif damage == "middle":
        with path.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"\xa5" * 4096)
    else:
        path.write_bytes({"empty": b"", "truncated": path.read_bytes()[:9000], "header": b"\xa5" * 9000}[damage])
    rows = cli("query", program.binary, "/import[@name == 'system']/called-by::function", "--json").json
    assert [row["name"] for row in rows] == ["fetch_update"]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("facts", "UPDATE meta SET value = CAST(x'a5a5' AS TEXT) WHERE key = 'about'"),
        ("facts", "UPDATE code SET text = CAST(x'a5a5' AS TEXT)"),
        ("facts", "UPDATE search_cache SET arrays = x'a5a5'"),
        ("flow", "UPDATE entries SET value = x'a5a5'"),
    ],
)
def test_damage_that_sqlite_does_not_check_heals_too(program, cli, damage, file):
    def results():
        ranking = cli("triage", program.binary, "--json").json["ranking"] if file == "flow" else None
        return ranking, [cli(*words, "--json").json for words in commands]

    commands = [("analyze", program.binary), ("search", program.binary, "run a command")]
    commands += [("tool", program.binary, "get_function", '{"target": "login"}')]
    program.workspace.close()
    before = results()
    path = program.facts.path if file == "facts" else next(program.facts.path.parent.glob("flow-*.sqlite"))
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        assert connection.execute(damage).rowcount
    assert results() == before


def test_overlays(program):
    from ghidra.program.flatapi import FlatProgramAPI

    with program.workspace.editing(Task()) as engine, analyst.transaction(engine._program) as java:
        flat, entry = FlatProgramAPI(java), analyst.function_named(java, "login").getEntryPoint()
        # mov al, [the text]; ret
        block = flat.createMemoryBlock("bank", entry, bytes.fromhex("8a0502000000c390") + b"banked text\0", True)
        flat.disassemble(block.getStart())
        flat.createFunction(block.getStart(), "banked")
        flat.createAsciiString(block.getStart().add(8))
    address = f"{entry.getOffset():#x}"
    assert program.addresses("/function[@name in ('login', 'banked')]") == {f"ram:{address}", f"bank:{address}"}
    assert program.names(f"/function[@address == 'bank:{address}']/^section") == ["bank"]
    assert program.tool("get_function", target=f"bank::{address[2:]}")["name"] == "banked"
    assert program.tool("get_function", target=address)["name"] == "login"
    assert program.using("banked text") == f"bank:{address}"
    assert "banked t" in program.tool("get_data_dump", address=f"bank:{address}", window_size=16)["dump"]


@pytest.mark.parametrize(
    ("language", "image", "functions"),
    [
        ("8051:BE:16:default", "020040" + "22" * 61 + "12005080fb" + "22" * 11 + "74079001" + "00f022", True),
        ("DATA:LE:64:default", b"nothing but some text\0".hex(), False),
    ],
)
def test_several_spaces_and_no_functions(home, jvm, tmp_path, language, image, functions):
    from support.queries import cookbook

    binary = tmp_path / "image.bin"
    binary.write_bytes(bytes.fromhex(image))
    program = Reader(binary, locate(str(binary), ImportOptions(language)))
    try:
        found = program.query("/function")
        assert bool(found) == functions
        for row in found:
            assert program.tool("get_function", target=row["address"])["name"] == row["name"]
            assert program.names(f"/at('{row['name']}')") == [row["name"]]
        first = program.query("/section[@initialized]")[0]["address"]
        assert image[:2] in program.tool("get_data_dump", address=first)["dump"]
        assert program.tool("get_program_summary")["functions"] == len(found)
        answered = {title for title, query in cookbook().items() if program.query(query)}
        assert ("The most called functions" in answered) == functions
    finally:
        program.workspace.close()
