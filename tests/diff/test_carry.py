import re

from dragoman.evidence.notebook import Notebook
from dragoman.store.indexes import Entry

SESSION = "struct session { int id; int requests; char name[32]; struct peer *peer; };"


def site(program, text, callee):
    return program.query(f"/function[@address == {program.using(text)}]/call[@name == '{callee}']")[0]["address"]


def counter(program):
    return program.query(f"/function[@address == {program.using('request %d')}]/reads::datavar")[0]["address"]


def test_work_arrives_for_review_and_replaces_nothing(builds, cli):
    old, new = builds
    names = {"name set to": "set_name", "request %d": "count_request", "totals": "totals", "debug shell": "back_door"}
    shell_call = old.query(f"/function[@address == {old.using('debug shell')}]/called-by::call")[0]["address"]
    old.apply(
        *({"op": "rename", "target": old.using(text), "value": name} for text, name in names.items()),
        {"op": "rename", "target": counter(old), "value": "connections"},
        {"op": "rename", "target": old.using("name set to"), "variable": "param_2", "value": "wanted"},
        {"op": "comment", "target": site(old, "request %d", "printf"), "value": "Once a round", "kind": "eol"},
        {"op": "comment", "target": shell_call, "value": "Opens the shell"},
    )
    new.apply({"op": "rename", "target": new.using("totals"), "value": "named_here"})
    marked = [old.using(text) for text in ("name set to", "debug shell")]
    old.tool("manage_binary_index", action="add", name="risky", targets=[*marked, "memcpy"], metadata={"why": "input"})
    indexes = old.workspace.store.indexes
    indexes.add(indexes.get("risky"), [Entry("function", "removed_overlay:0x10", "", {})], generated=False)
    notebook = Notebook(old.workspace)
    for text in ("name set to", "request %d"):
        notebook.judge(notebook.add(text=f"About [function:{old.using(text)}]").id, "verified")

    planned = cli("diff", old.binary, new.binary, "--dry-run", "--json").json["carry"]
    assert {row["what"] for row in planned["left_behind"]} == {"totals", "back_door"}
    assert cli("edits", "list", new.binary, "--json").json[1:] == []
    outcome = cli("diff", old.binary, new.binary, "--carry", "--json").json["carry"]
    assert (len(outcome["proposals"]), outcome["refused"]) == (6, [])
    assert new.query("/function[@name == 'set_name']") == []
    assert cli("edits", "apply", new.binary, "--all").status == 0

    shown = {text: new.tool("get_function", target=new.using(text))["name"] for text in list(names)[:3]}
    assert shown == {"name set to": "set_name", "request %d": "count_request", "totals": "named_here"}
    assert ("connections" in new.code("count_request"), "strlen(wanted)" in new.code("set_name")) == (True, True)
    assert new.query("/comment[@value == 'Once a round']")[0]["address"] == site(new, "request %d", "printf")
    assert "in the old build: Opens the shell" in new.code(new.using("done %d"))
    rows = new.tool("manage_binary_index", action="show", name="risky")["rows"]
    assert [(row["name"], row["why"], "recheck" in row) for row in rows] == [
        ("set_name", "input", True),
        ("memcpy", "input", False),
    ]
    arrived = Notebook(new.workspace)
    findings = {row["text"]: (row["status"], "stale" in row) for row in map(arrived.row, arrived.select())}
    assert findings == {
        f"About [function:{new.using('name set to')}]": ("draft", True),
        f"About [function:{new.using('request %d')}]": ("verified", False),
    }
    assert cli("diff", old.binary, new.binary, "--dry-run", "--json").json["carry"]["to_carry"] == []


def test_symbols_name_a_stripped_build(open_program, cli):
    old, new = open_program("server.c", strip=False), open_program("server.c", "elf", "-DNEW")
    assert cli("diff", old.binary, new.binary, "--carry", "--json").json["carry"]["refused"] == []
    assert cli("edits", "apply", new.binary, "--all").status == 0
    assert new.tool("get_function", target="count_request")["address"] == new.using("request %d")
    assert "connections" in new.code("count_request")


def test_types_arrive_with_what_uses_them(builds, cli):
    old, new = builds
    counting = old.using("request %d")
    total = re.search(r"return (\w+);", old.code(counting))[1]
    old.apply(
        {
            "op": "declare",
            "value": "struct peer { struct session *owner; };" + SESSION,
        },
        {
            "op": "signature",
            "target": old.using("name set to"),
            "value": "int set_name(struct session *self, char *name)",
        },
        {"op": "data", "target": counter(old), "value": "uint"},
        {"op": "rename", "target": counting, "variable": total, "value": "total"},
        {"op": "retype", "target": counting, "variable": total, "value": "uint"},
    )
    outcome = cli("diff", old.binary, new.binary, "--carry", "--json").json["carry"]
    assert (outcome["refused"], outcome["left_behind"]) == ([], [])
    assert cli("edits", "apply", new.binary, "--all").status == 0
    assert "self->name" in new.code("set_name")
    assert "uint total;" in new.code(new.using("request %d"))
    assert new.query(f"/datavar[@address == {counter(new)}]")[0]["data_type"] == "uint"
    assert cli("diff", old.binary, new.binary, "--dry-run", "--json").json["carry"] == {
        "to_carry": [],
        "left_behind": [],
    }
