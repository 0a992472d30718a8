import csv
import json

import pytest
from dragoman.errors import InputError
from dragoman.task import Task
from support import analyst


@pytest.fixture
def manage(vault):
    return lambda action, name="Notes", **rest: vault.tool("manage_binary_index", action=action, name=name, **rest)


def test_a_query_fills_an_index_and_refresh_keeps_what_was_added_by_hand(vault, manage):
    checker = vault.using("wrong password")
    manage("add", query="/function[@name ~= '^auth']\n/show(@callers)")
    manage("add", query="/import[@name == 'getenv']")
    assert manage("add", targets=["puts"], metadata={"why": "prints", "name": "mine"})["size"] == 2
    with vault.workspace.editing(Task()) as engine, analyst.transaction(engine._program) as java:
        analyst.function_named(java, f"FUN_{int(checker, 16):08x}").setName("authenticate", analyst._user())
    assert manage("refresh", " NOTES ")["size"] == 3
    rows = {row["name"]: row for row in manage("show")["rows"]}
    assert (rows["authenticate"]["callers"], rows["puts"]["why"], rows["puts"]["name_"]) == (1, "prints", "mine")
    assert [row["name"] for row in vault.query("/index[@name == 'notes']/*[@why == 'prints']")] == ["puts"]
    assert manage("remove", query="/import")["size"] == 1

    with vault.workspace.editing(Task()) as engine, analyst.transaction(engine._program) as java:
        analyst.rebase(java, 0)
    moved = hex(int(checker, 16) + 0x10000)
    assert [row["address"] for row in manage("show")["rows"] + vault.query("/index/function")] == [moved, moved]

    for kind in ("string", "datavar", "symbol", "call", "argument", "constant", "variable", "instruction", "block",
                 "pcode", "type", "table", "section", "indirect-call", "external-library", "comment"):  # fmt: skip
        query = f"/{kind}[0]"
        (row,) = vault.query(query)
        manage("add", kind, query=query)
        assert manage("show", kind)["rows"][0]["name"] in (row["name"] or None, row.get("value")), kind
        assert row in [{key: found.get(key) for key in row} for found in vault.query(f"/index[@name == '{kind}']/*")]


def test_bad_requests_change_nothing(manage):
    manage("add", targets=["puts"])
    for action, arguments, message in [
        ("add", {"name": "Other", "targets": ["puts", "nonesuch"]}, "Nothing is named"),
        ("add", {"name": "Other", "query": "count(/function)"}, "Leave out count"),
        ("add", {"name": "Other", "targets": ["puts"], "metadata": {"score": float("nan")}}, "cannot be stored"),
        ("add", {"name": " "}, "needs a name"),
        ("show", {"name": "Nots"}, "Did you mean Notes"),
        ("refresh", {}, "kept by hand"),
        ("remove", {}, "Only the analyst deletes"),
    ]:
        with pytest.raises(InputError, match=message):
            manage(action, **arguments)
    assert manage("list")["indexes"] == [{"name": "Notes", "size": 1, "source": ""}]


def test_the_commands_and_csv(analysed, cli, tmp_path):
    from support.programs import build

    binary = analysed(build("courier.c", "elf", "-gdwarf-4", strip=False))
    cli("indexes", "add", binary, "Odd", "--query", "/string[@value ~= 'cmd|欢迎']")
    cli("indexes", "add", binary, "Odd", "login", "--column", "@note=-2+3")
    assert cli("indexes", "rename", binary, "odd", "Ödd").status == 0
    assert cli("indexes", "refresh", binary, "ödd", "--json").json["size"] == 3
    assert cli("indexes", "show", binary, "Ödd", "--csv", tmp_path / "odd.csv").status == 0
    with (tmp_path / "odd.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["name"] for row in rows} == {"login", "欢迎使用信使服务 %d\n", "'=cmd|' /C calc'!A0 <html><b>%d"}
    assert "'-2+3" in [row["'@note"] for row in rows]
    assert cli("indexes", "show", binary, "Ödd", "--csv", tmp_path / "absent" / "odd.csv").status == 2
    assert cli("indexes", "remove", binary, "Ödd", "login", "--json").json["size"] == 2
    assert cli("indexes", "delete", binary, "Ödd").status == 0
    assert cli("tool", binary, "manage_binary_index", json.dumps({"action": "list"}), "--json").json["indexes"] == []
    failed = cli("query", binary, "/fnction")
    assert (failed.status, failed.stdout) == (2, "")
