import contextlib
import threading

import pytest
from dragoman.errors import Cancelled, InputError
from dragoman.query import scratch
from dragoman.query.complete import completions, word_start
from dragoman.query.run import run_query
from dragoman.task import Task
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("query", "column", "advice"),
    [
        ("", 1, "empty"),
        ("/function/calls:: fucntion", 19, "Did you mean function?"),
        ("/fucntion", 2, "Did you mean function?"),
        ("/function[@nmae == 'x']", 11, "Did you mean @name?"),
        ("/function[@name == 'absent']/calls::*[@sise > 1]", 39, "Did you mean @size?"),
        ("/function[@name == 'absent']/show(@sise)", 35, "Did you mean @size?"),
        ("/function[name == 'x']", 11, "Write @name"),
        ("/function[@name == main]", 20, "'main' in quotes"),
        ("/function[@name contains 'x']", 17, "contains(@name, 'text')"),
        ("/function/callers::function", 11, "Did you mean called-by?"),
        ("/function/hlil::instruction", 11, "Did you mean pcode?"),
        ("/function/navigated-to::*", 11, "not recorded"),
        ("/function/called-by", 11, "write called-by::*"),
        ("/function/calls:function", 16, "two colons"),
        ("/function/string", 11, "uses::string"),
        ("/calls::function", 2, "something to start from"),
        ("/function[@size > 4", 20, "Expected ]"),
        ("/function[@size > ]", 19, "Expected a type"),
        ("/function[@name == 'x]", 20, "never closed"),
        ("/function[@name ~= '(a']", 20, "Bad regular expression"),
        ("/function[@name ~= 'a(?=b)']", 20, "look-around"),
        ("/function[entrpy(.) > 1]", 11, "Did you mean entropy?"),
        ("/function/order-by(@size)", 11, "Did you mean sort?"),
        ("/function/limit(-1)", 11, "limit(10)"),
        ("/function/calls{0}::*", 11, "starts at 1"),
        ("/function[@address == 'main']", 23, "not an address"),
        ("/function[@size > 99999999999999999999]", 19, "64 bits"),
        ("/at('logon')", 5, "Did you mean login"),
        ("/concept()", 2, "concept('checks"),
        ("functions that parse input", 11, "/concept('functions that parse input')"),
        ("/function" + "[calls::*" * 30 + "]" * 30, 226, "nests deeper"),
        ("/function" + "/calls::*" * 300, 1801, "200 steps"),
        ("/function[" + "not " * 3000 + "@thunk]", 11, "nests deeper"),
        ("/function[@name ~= '" + "a" * 3000 + "']", 20, "2,000 characters"),
        ("/function[@name ~= '((a{100}){100}){100}']", 20, "Bad regular expression"),
        ("/function" + " " * 30_000, 20_001, "20,000 characters"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_error_points_at_the_column_and_says_what_to_write(courier, query, column, advice):
    with pytest.raises(InputError) as error:
        courier.query(query)
    assert str(error.value).startswith(f"Column {column}: ")
    assert advice in str(error.value)


@pytest.mark.parametrize(
    ("query", "note"),
    [
        ("/function[@name == 'logn']", "Nothing is named logn. Did you mean login?"),
        ("/section[@name == 'bss']/datavar", "No section is named bss. Did you mean .bss?"),
        ("/index[@name == 'Parser']/function", "No index is named Parser. Did you mean Parsers?"),
    ],
)
def test_an_empty_result_names_what_does_not_exist(courier, query, note):
    assert courier.run(query).notes == [note]


def test_wide_queries_and_backtracking_patterns_just_run(courier):
    names = [f"'f{number}'" for number in range(1000)]
    assert courier.names(f"/function[@name in ({', '.join(names)}, 'peek')]") == ["peek"]
    assert courier.names("/function[" + " or ".join(f"@size=={-n}" for n in range(1, 1200)) + "]") == []
    assert courier.names("/function[@code ~= '^(\\w+\\s*)*(.*)*!!$']") == []
    assert courier.names('/function[@name == "x\'); DROP TABLE functions; --"]') == []


RUNAWAY = "/instruction[count((/instruction | .)[count(/instruction | .) > 0]) > 0]"


@pytest.mark.parametrize(("limit", "value", "reason"), [("MOST_ROWS", 5000, "rows"), ("MOST_SECONDS", 0.001, "limit")])
def test_a_runaway_join_is_refused(courier, monkeypatch, limit, value, reason):
    monkeypatch.setattr(scratch, limit, value)
    with pytest.raises(InputError, match=f"{reason}.*Narrow an early step"):
        courier.query(RUNAWAY)
    monkeypatch.undo()
    assert courier.names("/at('peek')") == ["peek"]


def test_a_query_can_be_cancelled(courier):
    task = Task()
    threading.Timer(0.01, task.cancel).start()
    with pytest.raises(Cancelled):
        while True:
            run_query(courier.workspace, RUNAWAY, task)


WORDS = """/ / / function import string call * . ^ [ ] [ ] ( ) , calls:: uses*:: called-by{2}:: contains:: @name @size
@value @address == > ~= in and or not | - intersect 'a' '(' 0 -1 1.5 0xffffffffffffffff count( sort( limit( show( at(
entropy( contains( column( length( desc true x= index ' \\ \ud800 é"""
SOUP = st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join)


@settings(max_examples=600)
@given(st.sampled_from(["{}", "/function[{}]", "/function/{}", "/*[{}]", "/function/sort({})"]), SOUP)
def test_any_text_gives_rows_or_an_input_error(courier, frame, soup):
    query = frame.format(soup)
    with contextlib.suppress(InputError):
        assert all({"type", "address", "name"} <= set(row) for row in courier.query(query))
    assert all(completions(courier.facts, query, len(query[:-1])))


@pytest.mark.parametrize(
    ("text", "first", "absent"),
    [
        ("/fun", "function", "calls::"),
        ("/function/cal", "call", "function"),
        ("/string/us", "used-by::", "uses::"),
        ("/string/used-by::fu", "function", "section"),
        ("/function[@si", "@signature", "@value"),
        ("/function[uses::string[@va", "@value", "@code"),
        ("/function[uses::string[@value] and @cod", "@code", "@value"),
        ("/function[@size > 4 a", "and ", "@address"),
        ("/function/sort(@call", "@callees", "calls::"),
        ("/datavar/^se", "section", "string"),
        ("/import[@name == 're", "recv", "read_name"),
        ("/function[@name in ('peek', 'pars", "parse_body", "peek"),
        ("/index[@name == 'Pa", "Parsers", "parse_body"),
        ("/concept('x')/called-b", "called-by::", "class"),
        ("/function | /str", "string", "uses::"),
    ],
)
def test_completions(courier, text, first, absent):
    offered = completions(courier.facts, text + "]", len(text), ("Parsers",))
    assert offered[0] == first
    assert absent not in offered
    assert first.startswith(text[word_start(text, len(text)) :])
