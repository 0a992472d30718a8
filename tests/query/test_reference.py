"""docs/bnql.md is true."""

import re

import pytest
from dragoman.errors import InputError
from dragoman.query.axes import AXES
from dragoman.query.conditions import STEP_FUNCTIONS, VALUE_FUNCTIONS
from dragoman.query.vocabulary import TYPES
from support.queries import REFERENCE, cookbook

# The names that each example gives on courier.c, or a test of its rows.
EXPECTED = {
    "Large parsers": {"parse_header"},
    "Functions that use a URL": {"fetch_update"},
    "Network input with no length check beside it": {"read_packet", "peek"},
    "Who runs commands": {"fetch_update"},
    "Who touches uninitialised globals": lambda names, _: {"login", "greet", "read_packet", "peek"} <= set(names),
    "The strings of the functions in an index": lambda _, rows: {"route", "body: %s\n"} <= {r["value"] for r in rows},
    "A function's blocks that follow another": lambda _, rows: {row["function"] for row in rows} == {"login"},
    "Sections with keys, S-boxes or packed data": {".rodata"},
    "The first hash function": {"hash_name"},
    "The callers of what checks a licence": lambda names, _: "login" in names,
    "Copies whose length is not constant": lambda _, rows: [row["function"] for row in rows] == ["parse_body"],
    "Commands that are run, by their first argument": lambda _, rows: rows[0]["arguments"].startswith('"curl https'),
    "Uses of a constant: FNV's prime": {"hash_name"},
    "Everything that refers to a function": {"login", "handlers"},
    "Within two calls of recv": {"read_packet", "read_name", "peek", "login", "serve"},
    "The imports that a function can reach": {"recv", "printf", "strnlen", "memcpy"},
    "Functions from which both input and a command can be reached": {"main"},
    "Callers of recv, apart from those under login": {"read_packet", "peek"},
    "The most called functions": lambda names, rows: (names[0], rows[0]["callers"]) == ("hash_name", 2),
    "The functions that call most others, with their signatures": lambda _, rows: (
        [row["count"] for row in rows[:2]] == [5, 4] and rows[0]["signature"] == "int login(session * session)"
    ),
    "How many functions call nothing": lambda _, rows: 0 < rows[0]["value"] < 6,
    "A pattern in the pseudo-C": {"parse_body"},
    "Who writes a global": {"login"},
    "Large stack buffers": lambda names, _: "body" in names,
    "The functions in tables of pointers": {"parse_header", "parse_body", "check_licence"},
    "Where a function's indirect calls may go": {"parse_header", "parse_body", "check_licence"},
    "Multiplications in one function": {"INT_MULT"},
    "The functions that take or return a struct": lambda names, _: {"login", "serve", "peek"} <= set(names),
    "Text that is not ASCII": lambda _, rows: "欢迎使用信使服务 %d\n" in {row["value"] for row in rows},
    "The classes that derive from Shape": {"geometry::Square", "Tile"},
    "A class's virtual methods": lambda names, _: len(names) == 4,
}


@pytest.mark.parametrize(("title", "query"), cookbook().items())
def test_cookbook(courier, shapes, title, query):
    rows = (shapes if query.startswith("/class") else courier).query(query)
    names, expected = [row["name"] for row in rows], EXPECTED[title]
    assert expected(names, rows) if callable(expected) else set(names) == expected, rows


def test_every_word_is_documented():
    for name, item in TYPES.items():
        (line,) = re.findall(rf"^\| `{name}` \| {re.escape(item.summary)} \|.*", REFERENCE, re.M)
        listed = set(re.findall(r"@(\w+)", line)) | {"name", "address"}
        assert {name for name in item.attributes if not re.fullmatch(r"arg\d", name)} <= listed
    assert [axis for axis in AXES if f"| `{axis}` |" not in REFERENCE] == []
    assert [name for name in STEP_FUNCTIONS + VALUE_FUNCTIONS if f"`{name}(" not in REFERENCE] == []


def test_the_error_example(courier):
    shown = re.search(r"```text\n(.*?)\n```", REFERENCE, re.S)[1]
    with pytest.raises(InputError) as error:
        courier.query(shown.splitlines()[1].strip())
    assert str(error.value) == shown


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("/function[@name ~= '^hash'][-1]", ["hash_session"]),
        ("/function[@name == 'login'] union /function[@name == 'peek']", ["peek", "login"]),
        ("/function[@name ~= '^hash'] except /function[@name == 'hash_name']", ["hash_session"]),
        ("(/at('peek') | /at('update'))/calls::*[@name != 'printf']", ["fetch_update", "recv"]),
        ('/FUNCTION[@NAME = "peek"]/Called_By::Functions', ["serve"]),
        ("\ufeff```bnql\r\n/function[@name == ‘peek’]\r\n```", ["peek"]),
        ("function[@name in ('peek', 'login', 'absent')]", ["peek", "login"]),
        ("/function[@name ~= '(?i)^HASH' and @name !~ 'name']", ["hash_session"]),
        ("/function[starts-with(@name, 'read') and ends-with(lower(@name), 'name')]", ["read_name"]),
        ("/function[length(@name) == 4 and contains(@name, 'ee')]", ["peek"]),
        ("/function[calls::*/@name == 'system']", ["fetch_update"]),
        ("/function[@name == 'recv']/called-by::function", ["read_packet", "read_name", "peek"]),
        ("/function[@name == 'peek']/call[@kind == 'tail']", ["recv"]),
        ("/function[@name == 'update']/call[@kind == 'tail']", ["fetch_update"]),
        ("/symbol[@name == 'system']/used-by::function", ["fetch_update"]),
        ("/string[@value == 'body: %s\\n']/used-by::instruction/^function", ["parse_body"]),
        ("/string[entropy(@value) > 3 and @value ~= 'curl']/used-by::call", ["system"]),
        ("/data[@name == 'verbosity' and @value == 1]/read-by::function[0]", ["hash_name"]),
        ("/constant[@value == '0xc0ffee42']/^function", ["check_licence"]),
        ("/constant[@value == -0x3f0011be]/^function", ["check_licence"]),
        ("/function[@name == 'login']/variable[@parameter]/has-type::type", ["session"]),
        ("/function[@name == 'login']/block[calls::*[@name == 'memcpy']]/writes::data", ["logins"]),
        ("/function[@name == 'login']/has-symbol::symbol", ["login"]),
        ("/function[@name == 'parse_body']/pointed-to-by::table/used-by::function", ["serve"]),
        ("/function[@name == 'serve']/indirect-call[@inferred]/sort(@name)/limit(1)", ["check_licence"]),
        ("/external-library[@name == 'libc.so.6']", ["libc.so.6"]),
        ("/index[@name == 'parsers']/*[@risk > 5]", ["parse_body"]),
        ("/function[column('risk') == 9]/contained-in::index", ["Parsers"]),
        ("/similar('read_name', limit=30)[@name == 'read_packet']", ["read_packet"]),
    ],
)
def test_forms(courier, query, names):
    assert courier.names(query) == names


def test_rows(courier):
    (row,) = courier.query("/function[@name == 'peek']/show(@exported, callees=count(calls::*))")
    assert row == {"type": "function", "address": row["address"], "name": "peek", "size": row["size"]} | {
        "exported": row["exported"],
        "callees": 2,
    }
    inside = hex(int(row["address"], 16) + 3)
    assert courier.names(f"/at({inside})") == courier.names(f"/function[@address == {row['address']}]") == ["peek"]
    assert courier.names(f"/function[@address ~= '^{row['address']}$']") == ["peek"]
    assert courier.run(f"/function[@address == {inside}]").notes == [f"{inside} is inside peek: write /at('{inside}')."]
    assert courier.query("/function[@name == 'peek']/@parameters")[0]["parameters"] == 1
    assert all(row["inferred"] for row in courier.query("/function[@name == 'serve']/may-call::*"))
    assert [row.get("risk") for row in courier.query("/index/function")] == [None, 9]
    assert courier.query("/concept('licence key')")[0]["why"]
    assert courier.query("/import/count()")[0]["value"] == len(courier.query("/import"))


def test_paging(courier):
    everything = courier.query("/function/sort(@size, desc)")
    page = courier.tool("search_binary", query="/function/sort(@size, desc)", limit=3, offset=2)
    assert (page["rows"], page["total"]) == (everything[2:5], len(everything))
    assert "offset 5" in page["notes"][0]


def test_every_edge_runs_and_agrees_with_its_way_back(courier, shapes):
    for program in (courier, shapes):
        program.query("count(/block | /indirect-call)")
    from dragoman.query.scratch import Scratch
    from dragoman.task import Task

    for program in (courier, shapes):
        with (scratch := Scratch(program.workspace, Task())).running(timed=False):
            for axis, edges in AXES.items():
                for edge in edges:
                    ends = [TYPES[edge.source], TYPES[edge.target]]
                    valid = " AND ".join(
                        f"{column} IN (SELECT {item.id} FROM {item.table} AS x WHERE {item.where})"
                        for column, item in zip("ab", ends, strict=True)
                    )
                    there, back = (set(scratch.rows(f"SELECT * FROM ({way.sql}) WHERE {valid}")) for way in edge[2:4])
                    assert there == back, (axis, edge)
