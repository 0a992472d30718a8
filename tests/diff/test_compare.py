import re

import pytest
from dragoman.diff import code
from dragoman.errors import InputError
from dragoman.tools import registry
from dragoman.tools.call import Call
from hypothesis import given
from hypothesis import strategies as st

KEPT = ("name set to", "request %d", "load %d", "totals", "done %d")
CHANGED = ("name set to", "load %d", "done %d")


def check(old, new, result):
    matched = {row["old"]: row["new"] for row in result["matches"]}
    assert [matched.get(old.using(text)) for text in KEPT] == [new.using(text) for text in KEPT]
    assert set(result["changed"]) == {new.using(text) for text in CHANGED}
    assert (result["added"], result["removed"]) == ([new.using("audit")], [old.using("debug shell")]), result
    assert list(matched.values()) == sorted(matched.values())  # the twins, whose code is the same, have not crossed


def test_only_real_changes_are_reported(builds, cli):
    old, new = builds
    result = cli("diff", old.binary, new.binary, "--json").json
    check(old, new, result)
    assert (result["imports_removed"], result["strings_added"][1]) == (["puts", "system"], "name too long")
    assert not old.facts.value("SELECT 1 FROM code WHERE function = ?", (int(old.using("totals"), 16),))
    assert "3 changed" in cli("diff", old.binary, new.binary).stdout

    same = cli("diff", old.binary, old.binary, "--json").json
    assert all(row["old"] == row["new"] and not row["changed"] for row in same["matches"])
    assert (same["added"], same["removed"]) == ([], [])
    missing = cli("diff", old.binary, "no-such-build")
    assert (missing.status, "does not exist" in missing.stderr) == (2, True)


def test_addresses_in_literal_pools_are_no_change(open_program, cli):
    lean = "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"  # or the compiler's whole library is linked in
    old, new = open_program("server.c", "arm", *lean), open_program("server.c", "arm", *lean, "-DNEW")
    check(old, new, cli("diff", old.binary, new.binary, "--json").json)


def test_the_pseudo_c_diff_has_no_noise(builds, cli):
    old, new = builds
    main = old.using("done %d")
    old.apply(
        {"op": "rename", "target": old.using("totals"), "value": "show_the_totals_with_a_name_long_enough_to_wrap"},
        {"op": "rename", "target": main, "variable": "param_2", "value": "arguments"},
        {"op": "comment", "target": main, "value": "Starts here"},
    )

    def changes(text):
        shown = cli("diff", old.binary, new.binary, "--function", new.using(text), "--json").json["diff"]
        return [line for line in shown.split("\n") if line.startswith(("+", "-"))]

    assert changes("totals") == []
    assert [line[0] for line in changes("load %d")] == ["-", "+"]
    assert any("name too long" in line and line[0] == "+" for line in changes("name set to"))
    assert [line for line in changes("done %d") if re.search("totals|Starts|done", line)] == []
    assert cli("diff", old.binary, new.binary, "--function", new.using("audit")).status == 2


def test_in_a_chat_the_analyst_chooses_the_other_build(builds, cli):
    old, new = builds

    def ask(**arguments):
        return registry.find("diff_builds")(Call(new.workspace, new.task, "assistant", chat=1), arguments)

    with pytest.raises(InputError, match="The analyst chooses"):
        ask(old=str(old.binary))
    assert cli("diff", old.binary, new.binary).status == 0
    assert [row["address"] for row in ask()["added"]] == [new.using("audit")]
    assert "name too long" in ask()["diffs"]
    assert "name too long" in ask(function=new.using("name set to"))["diff"]
    assert cli("privacy", old.binary, "--local-only").status == 0
    with pytest.raises(InputError, match="local-only"):
        ask()


def lines(*statements):
    return code.lines_of(
        "\n".join(["void f(void) {", *statements, "}"]), lambda token: None if token[0] == "v" else token
    )


def test_variables_may_be_renamed_but_not_swapped_or_retyped():
    before = lines("  int v1;", "  v1 = g(v2);", "  h(v1,\n    v2);", "  k(v1);")
    assert code.are_same(before, lines("  int v7;", "  v7 = g(v1); /* a note */", "  h(v7, v1);", "  k(v7);"))
    for other, expected in (
        (lines("  int v1;", "  v1 = g(v2);", "  h(v1, v2);", "  k(v2);"), "+  k(v2);"),
        (lines("  uint v1;", "  v1 = g(v2);", "  h(v1, v2);", "  k(v1);"), "+  uint v1;"),
    ):
        assert not code.are_same(before, other)
        assert re.findall(r"(?m)^\+.*", code.as_text(code.difference(before, other))) == [expected]


_BODIES = st.lists(st.sampled_from(["  v1 = v2;", "  v2 = v1 + 1;", "  g(v3);", '  g("/*");', "  return;"]), max_size=8)


@given(_BODIES, _BODIES)
def test_a_diff_accounts_for_every_line(one, other):
    old, new = lines(*one), lines(*other)
    shown = code.difference(old, new)
    assert [line.text for line in shown if line.mark != "-"] == [line.text for line in new]
    assert sum(line.mark != "+" for line in shown) == len(old)
    assert code.are_same(old, new) == all(line.mark == " " for line in shown)
