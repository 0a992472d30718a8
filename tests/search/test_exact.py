import re

import pytest
from dragoman.engine.records import MEMORY_CHUNK
from dragoman.errors import Cancelled, InputError
from dragoman.facts.file import Facts
from dragoman.search import exact, memory
from dragoman.task import Task
from hypothesis import given, settings
from hypothesis import strategies as st


def test_a_literal_is_found_in_code_and_strings_with_its_line(clues):
    code, string = clues.search("Parachute is", "literal")["rows"]
    assert (code["type"], code["address"]) == ("function", clues.at["complains"])
    text = clues.workspace.code(int(code["address"], 16), Task()).code
    assert code["why"] == f"line {code['line']}: {text.splitlines()[code['line'] - 1].strip()}"
    assert (string["type"], string["name"]) == ("string", "the parachute is tangled")
    assert code["name"] in string["why"]


def test_a_literal_is_not_a_pattern(clues):
    assert clues.search("para.hute", "literal")["total"] == 0
    assert clues.search("para.hute", "regex")["total"] == 2
    assert clues.search("%u.%u", "literal", "strings")["total"] == 1


@pytest.mark.parametrize("scope", ["names", "Name", " symbols ", "names,names"])
def test_a_scope_narrows_the_search(clues, scope):
    rows = clues.search("fseek", "literal", scope)["rows"]
    assert rows and {row["why"] for row in rows} == {"its name matches"} and "import" in {row["type"] for row in rows}


@pytest.mark.parametrize("pattern", [r"^  return \w+;$", r"0x[0-9a-f]{7,}", r"\}\s+undefined", r"(?s)while.*<<", "^$"])
def test_a_regex_agrees_with_pythons(clues, pattern):
    rows = clues.facts.rows("SELECT function, text FROM code")
    expected = {hex(function) for function, text in rows if re.search(pattern, text, re.M)}
    assert {row["address"] for row in clues.search(pattern, "regex", "code")["rows"]} == expected


def test_a_limit_keeps_the_total(clues):
    found = clues.search("return", "literal", limit=2)
    assert len(found["rows"]) == 2 < found["total"] and f"of {found['total']} matches" in found["notes"][0]


@pytest.mark.parametrize(
    ("text", "mode", "scopes", "cause"),
    [("(", "regex", [], "Bad regular"), ("(?<=a)b", "regex", [], "look-around"), ("a" * 3000, "literal", [], "limit"),
     ("", "literal", [], "nothing"), ("a", "literal", ["strngs"], "Did you mean strings"), ("4", "bytes", [], "whole"),
     ("zz", "bytes", [], "hex"), ("?? ??", "bytes", [], "fixed byte"), ("00 " * 5000, "bytes", [], "limit"),
     ("open", "meaning", ["strings"], "scope"), ("nowhere", "similar", [], "Nothing is named")],
)  # fmt: skip
def test_bad_input_names_its_cause(clues, text, mode, scopes, cause):
    with pytest.raises(InputError, match=cause):
        clues.search(text, mode, *scopes)


def test_a_costly_pattern_is_stopped(clues, monkeypatch):
    task = Task()
    matcher = exact.regex("x", task)
    monkeypatch.setattr(exact, "_REGEX_SECONDS", -1)
    with pytest.raises(InputError, match="too costly"):
        exact.find(clues.facts, matcher, ["code"], 1, task)
    task.cancel()
    with pytest.raises(Cancelled):
        exact.find(clues.facts, matcher, ["code"], 1, task)


@pytest.mark.parametrize(
    "typed",
    ["63 7c ?? 7b", "637C??7B", "63 7C ? 7B", "{ 63 7c ?? 7b }", "0x63, 0x7c, ??, 0x7b", r"\x63\x7c??\x7b",
     "63 7c .. 7b\r\n", "\ufeff63:7c:??:7b", "63h 7Ch ?? 7Bh", r"b'\x63\x7c??\x7b'"],
)  # fmt: skip
def test_bytes_as_people_write_them(typed):
    assert memory.parse_pattern(typed) == ["63", "7c", "??", "7b"]


def test_a_byte_match_says_where_it_lies(clues):
    row = clues.search("20 83 ?? e?", "bytes")["rows"][0]
    assert row["why"] == "20 83 b8 ed in .text"
    assert row["name"].startswith(clues.facts.name_at(int(clues.at["by_constant"], 16)) + "+0x")


@pytest.fixture(scope="module")
def chunks(tmp_path_factory):
    return Facts(tmp_path_factory.mktemp("memory") / "facts.sqlite")


@settings(max_examples=150)
@given(
    pieces=st.lists(st.tuples(st.integers(0, 1), st.lists(st.sampled_from(b"\0\n\x1a"), min_size=1)), max_size=5),
    pairs=st.lists(st.sampled_from(["00", "0a", "1a", "??", "0?", "?a"]), min_size=1, max_size=5).filter(
        lambda pairs: set(pairs) != {"??"}
    ),
)
def test_bytes_are_found_across_chunks_but_not_across_gaps(chunks, pieces, pairs):
    chunks.execute("DELETE FROM memory")
    address, held = MEMORY_CHUNK, {}
    for gap, data in pieces:
        address += gap
        chunks.insert("memory", [(address, address + len(data) - 1, bytes(data))])
        held |= dict(enumerate(data, address))
        address += len(data)

    def matches(at, pair):
        return at in held and re.fullmatch(pair.replace("?", "."), f"{held[at]:02x}")

    expected = [start for start in held if all(matches(at, pair) for at, pair in enumerate(pairs, start))]
    assert list(memory.find(chunks, pairs, Task())) == expected


def test_the_command_line_and_edits(vault, cli):
    check = vault.using("wrong password")
    vault.apply(
        {"op": "rename", "target": check, "value": "gate_keeper"},
        {"op": "comment", "target": check, "value": "Ünïcode \x1b[31m remark"},
    )
    vault.workspace.close()

    def search(*arguments):
        return cli("search", vault.binary, *arguments, "--json").json

    named, caller = search("GATE_KEEPER", "--literal")
    assert (named["address"], named["why"]) == (check, "its name matches") and "gate_keeper(" in caller["why"]
    assert [row["name"] for row in search("üNÏcode", "--literal", "--scope", "comments")] == ["gate_keeper"]
    assert "\x1b" not in cli("search", vault.binary, "remark", "--literal").stdout
    assert [row["address"] for row in search("checks a password", "--limit", "1")] == [check]
    assert search(r"strcmp\(.*sesame", "--regex")[0]["address"] == check
    assert search("11 ee ff c0", "--bytes") and search("gate_keeper", "--like")
    assert search("no such text", "--literal") == []
    assert cli("search", vault.binary, "x", "--literal", "--regex").status == 2
