import json
import shutil

import pytest
from dragoman.errors import InputError
from dragoman.evidence.carry import carry, plan_carry
from dragoman.evidence.context import notebook_context
from dragoman.evidence.export import export_build
from dragoman.evidence.ingest import merge
from dragoman.evidence.notebook import Notebook
from dragoman.store.base import StoreFile
from dragoman.tools import registry


def names(rows):
    return {row["name"] for row in rows}


def test_the_vocabulary_and_the_export_on_a_ghidra_program(vault, command, tmp_path, monkeypatch):
    check, remember = vault.using("wrong password"), vault.using("remembered")
    assert "strcmp" in names(vault.tool("query_evidence", op="callees", target=check)["rows"])
    assert vault.tool("query_evidence", op="dataflow", target=check)["outgoing"][0]["kind"] == "global"
    assert vault.tool("query_evidence", op="search", target="open-sesame")["rows"][0]["kind"] == "string"
    named = {name for row in vault.tool("query_evidence", op="help")["rows"] for name in row["arguments"]}
    assert named <= set(registry.find("query_evidence").input.model_fields)
    notebook = Notebook(vault.workspace)
    for text in ("It checks the password with [import:strcmp].", "It counts failures."):
        notebook.judge(notebook.add(text=text, subject=check, opposing=[remember]).id, "verified")
    notebook.add("task", text="Look at the table")
    notebook.add("attempt", text=f"Emulating [function:{remember}] needs a heap.")
    dossier = vault.tool("query_evidence", op="explain", target=check)
    assert [claim["standing"] for claim in dossier["claims"]] == ["proof", "proof"]
    assert dossier["missing"] == ["a capture that reaches it"]

    file, with_code = tmp_path / "vault.jsonl", tmp_path / "code.jsonl"
    vault.workspace.fill_details(vault.facts.without_details(), vault.task)
    command("evidence", "export", "-p", vault.binary, "-o", file)
    command("evidence", "export", "-p", vault.binary, "-o", with_code, "--with-code")
    assert "return" not in file.read_text() and "return" in with_code.read_text()
    written = [json.loads(line) for line in file.read_text().splitlines()]
    keys = {record["stable_key"] for record in written if record["record"] == "entity"}
    assert all({record["source"], record["target"]} <= keys for record in written if record["record"] == "edge")
    command("evidence", "ingest", file)  # our own export changes nothing that we say
    assert vault.tool("query_evidence", op="explain", target=check) == dossier

    monkeypatch.setenv("DRAGOMAN_HOME", str(tmp_path / "colleague"))
    command("evidence", "ingest", file)
    theirs = command("evidence", "explain", check)
    assert (names(theirs["callees"]), names(theirs["references"])) == (
        names(dossier["callees"]),
        names(dossier["references"]),
    )
    assert [claim["text"] for claim in theirs["claims"]] == [claim["text"] for claim in dossier["claims"]]
    assert {claim["standing"] for claim in theirs["claims"]} == {"inference"}
    assert command("evidence", "contradictions") == []
    assert "Tried and failed" in notebook_context(vault.workspace, "How do I emulate it?", int(remember, 16), 500)


def test_a_function_that_another_tool_keys_differently_is_one_node(vault, command, tmp_path):
    check, scope = vault.using("wrong password"), Notebook(vault.workspace).scope
    records = [
        {"record": "build", "label": "vault", "sha256": scope.sha256, "image_base": hex(scope.frame.image_base)},
        {"record": "entity", "kind": "method", "stable_key": "method:Gate::open", "name": "open", "address": check},
        *({"record": "entity", "kind": "function", "stable_key": name, "name": name} for name in ("hook", "logger")),
        *(
            {"record": "edge", "kind": "call", "source": source, "target": target}
            for source, target in (("method:Gate::open", "hook"), ("hook", "method:Gate::open"), ("hook", "logger"))
        ),
        {"record": "evidence", "evidence_id": "seen", "source": "ida", "source_ref": "hook", "summary": "It loops."},
    ]
    envelope = {"format": "hexwitness-jsonl-v1", "build_id": "theirs"}
    (file := tmp_path / "theirs.jsonl").write_text("".join(json.dumps(envelope | part) + "\n" for part in records))
    command("evidence", "ingest", file)
    way = vault.tool("query_evidence", op="path", target=check, other="logger")["rows"]
    assert [row["name"] for row in way] == ["hook", "logger"]
    assert {"hook", "strcmp"} <= names(vault.tool("query_evidence", op="callees", target="method:Gate::open")["rows"])

    notebook = Notebook(vault.workspace)
    entry = notebook.add(text="It has two readings.", subject="the ambiguous header", opposing=["seen"])
    assert (entry.subject, [row["ref"] for row in notebook.evidence(entry)]) == ("the ambiguous header", ["seen"])
    assert [row["ref"] for row in notebook.evidence(notebook.update(entry.id, opposing=["strcmp"]))] == [
        "import:strcmp"
    ]
    with pytest.raises(InputError, match="no entry"):
        notebook.restore(1 << 64)


def test_published_findings_travel_with_the_project(vault, command, home):
    check = vault.using("wrong password")
    goal = command("notebook", "add", vault.binary, "Get in", "--kind", "goal")["id"]
    text = f"[function:{check}] is the gate {{@url http://localhost/}}"
    command("notebook", "verify", vault.binary, command("notebook", "add", vault.binary, text, "--parent", goal)["id"])
    assert command("notebook", "publish", vault.binary) == {"published": 2, "bookmarks": 1}
    assert [row["status"] for row in command("notebook", "list", vault.binary)] == ["verified", "draft"]
    vault.workspace.refresh(vault.task)
    (bookmark,) = vault.java.getBookmarkManager().getBookmarksIterator("Note")
    assert "is the gate { @url" in bookmark.getComment()

    shutil.rmtree(StoreFile.path_of("evidence", "any").parent)  # as on a colleague's machine
    finding, theirs = command("notebook", "list", vault.binary)
    assert (finding["text"], finding["status"], finding["asserted"]) == (text, "draft", "verified")
    assert finding["parent"] == theirs["id"] and finding["origin"].startswith("published in the program by")
    vault.apply({"op": "patch", "target": check, "bytes": "90"})
    assert [row["id"] for row in command("notebook", "list", vault.binary, "--stale")] == [finding["id"]]


def test_the_notebook_as_files_and_removal(vault, command, tmp_path):
    hostile = "=cmd() <img src=x> ![a](http://localhost/a.png) \x1b[2J"
    number = command("notebook", "add", vault.binary, hostile, "--for", "strcmp")["id"]
    for ending in ("md", "csv", "json"):
        command("notebook", "export", vault.binary, "-o", tmp_path / f"notes.{ending}")
    from markdown_it import MarkdownIt

    page = MarkdownIt().render((tmp_path / "notes.md").read_text("utf-8"))
    assert "&lt;img" in page and "<img" not in page and "\x1b" not in page and "[import:strcmp]" in page
    assert ",'=cmd()" in (tmp_path / "notes.csv").read_text("utf-8")
    assert json.loads((tmp_path / "notes.json").read_text())[0]["evidence"][0]["ref"] == "import:strcmp"
    assert "program itself" in command("evidence", "export", "-p", vault.binary, "-o", vault.binary, fails=2)
    command("notebook", "remove", vault.binary, number)
    assert command("notebook", "list", vault.binary) == []
    assert command("notebook", "restore", vault.binary, number)[0]["id"] == number


def test_findings_are_carried_to_a_new_build(vault, open_program):
    new = open_program("vault.c", "pe")
    old_check, old_table, lost = (vault.using(text) for text in ("wrong password", "unknown command", "remembered"))
    new_check, new_table = new.using("wrong password"), new.using("unknown command")
    pairs = {int(old_check, 16): (int(new_check, 16), False), int(old_table, 16): (int(new_table, 16), True)}
    notebook = Notebook(vault.workspace)
    goal = notebook.add("goal", text="Map it").id
    for function in (old_check, old_table, lost):
        notebook.judge(notebook.add(text=f"[function:{function}] is known.", parent=goal).id, "verified")
    assert [bool(item.recheck) for item in plan_carry(vault.workspace, new.workspace, pairs.get)] == [0, 0, 1, 1]
    numbers = carry(vault.workspace, new.workspace, pairs.get)
    assert carry(vault.workspace, new.workspace, pairs.get) == []
    theirs = Notebook(new.workspace)
    same, changed, gone = (theirs.row(theirs.get(number)) for number in numbers[1:])
    assert (same["text"], same["status"], same["parent"]) == (
        f"[function:{new_check}] is known.",
        "verified",
        numbers[0],
    )
    assert "stale" not in same and "has changed" in changed["stale"] and changed["status"] == "draft"
    assert f"at {lost} in the old build" in gone["text"] and gone["evidence"] == []


def test_an_archive_adds_what_is_missing_and_replaces_nothing(vault, relay_file, tmp_path, monkeypatch):
    def merged(file):
        with file.open("rb") as stream:
            return merge(vault.workspace, stream, 0, vault.task)

    notebook, file = Notebook(vault.workspace), tmp_path / "archive.jsonl"
    number = notebook.judge(notebook.add(text="It uses [import:strcmp].").id, "verified").id
    export_build(notebook.scope, file, True, vault.task, stored_only=True)
    notebook.update(number, text="Reworded.")
    assert merged(file) == {} and notebook.get(number).text == "Reworded."
    monkeypatch.setenv("DRAGOMAN_HOME", str(tmp_path / "elsewhere"))
    assert (merged(file), merged(file)) == ({"claims": 1, "evidence": 1}, {})
    with pytest.raises(InputError, match="another build"):
        merged(relay_file)
