import json

import pytest
from dragoman.errors import InputError
from dragoman.evidence.context import briefing, notebook_context
from dragoman.evidence.notebook import Notebook
from dragoman.tools import registry
from dragoman.tools.call import Call
from support.model_server import call


def as_model(program, **arguments):
    return registry.find("manage_notebook")(Call(program.workspace, program.task, "assistant", 3), arguments)


def test_the_tool_is_small():
    tool = registry.find("manage_notebook")
    sent = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    assert len(json.dumps(sent, separators=(",", ":"))) < 600


def test_a_model_drafts_and_only_the_analyst_judges(vault):
    check = vault.using("wrong password")
    assert notebook_context(vault.workspace, "Where is the password checked?", None, 500) == ""
    assert briefing(vault.workspace) == ""
    text = f"[function:{check}] compares the password with [import:strcmp]."
    draft = as_model(vault, action="add", text=text)
    assert (draft["status"], draft["text"], draft["origin"]) == ("draft", text, "by assistant in chat 3")
    for attempt in ({"action": "verify"}, {"action": "update", "status": "Verified"}):
        with pytest.raises(InputError, match="Only the analyst"):
            as_model(vault, id=draft["id"], **attempt)
    with pytest.raises(InputError, match="Only the analyst"):
        Notebook(vault.workspace, "assistant").judge(draft["id"], "verified")
    with pytest.raises(InputError, match="cannot be cited"):
        as_model(vault, action="add", text="See [function:0xdead0000].")

    notebook = Notebook(vault.workspace)
    notebook.judge(draft["id"], "verified")
    own = notebook.add(text="The format is the analyst's business.")
    wrong = as_model(vault, action="add", text="The password is hashed first.")
    notebook.judge(wrong["id"], "rejected", "it is compared as typed")
    for number in (draft["id"], own.id, wrong["id"]):
        for attempt in ({"action": "update", "text": "Something else."}, {"action": "remove"}):
            with pytest.raises(InputError, match="cannot change it"):
                as_model(vault, id=number, **attempt)
            with pytest.raises(InputError, match="cannot change it"):
                vault.tool("manage_notebook", id=number, **attempt)
    assert as_model(vault, action="add", text="the password is hashed first.")["status"] == "rejected"

    for asked in ({"status": "Verified"}, {"query": "what compares things?"}):
        assert [row["id"] for row in as_model(vault, action="list", **asked)["entries"]] == [draft["id"]]

    context = notebook_context(vault.workspace, "How are passwords handled?", None, 500)
    assert f"Verified by the analyst:\n#{draft['id']} (verified; by assistant in chat 3) {text}" in context
    assert context.index("Rejected, so not facts") < context.index("hashed first")
    assert "hashed" not in briefing(vault.workspace)
    assert text in briefing(vault.workspace)


def test_context_keeps_to_its_budget_and_puts_what_matters_first(vault):
    notebook, check = Notebook(vault.workspace), vault.using("wrong password")
    notebook.add(text="Frames are encrypted with a rolling key.")
    notebook.add(text="It counts failures.", subject=check)
    with notebook.store.transaction():
        for number in range(100):
            notebook.add(text=f"Filler about the table number {number}.")
    context = notebook_context(vault.workspace, "What about the encryption?", int(check, 16), 200)
    assert "rolling key" in context and "counts failures" in context
    for budget in (0, 50, 200, 1000):
        assert len(notebook_context(vault.workspace, "table", None, budget)) <= budget * 3


def test_goals_tasks_outcomes_and_contradictions(vault):
    check = vault.using("wrong password")
    goal = as_model(vault, action="add", kind="goal", text="Understand the login")["id"]
    task = as_model(vault, action="add", kind="task", text="Find the limit", parent=goal)["id"]
    claim = {"action": "add", "subject": check, "predicate": "Max attempts", "parent": task}
    first = as_model(vault, **claim, value="0x10")
    assert "contradicts" not in as_model(vault, **claim, value=16, text="Seen again.")
    rival = as_model(vault, **claim, value=3)
    assert first["id"] in rival["contradicts"]
    assert as_model(vault, action="update", id=task, status="completed")["progress"] == "done"
    with pytest.raises(InputError, match="stands under a goal"):
        as_model(vault, action="add", kind="task", text="Nested", parent=task)
    assert "1 of 1 task done" in briefing(vault.workspace)
    assert "max_attempts: 16 or 3" in briefing(vault.workspace)
    Notebook(vault.workspace).judge(rival["id"], "rejected")
    assert Notebook(vault.workspace).contradictions() == []


def test_a_patch_makes_a_finding_stale_and_a_rename_or_rebase_does_not(vault):
    check, home = vault.using("wrong password"), vault.using("vault home")
    for function in (check, home):
        Notebook(vault.workspace).add(text=f"[function:{function}] is understood.")

    def rows():
        return vault.tool("manage_notebook", action="search")["entries"]

    vault.apply({"op": "rename", "target": check, "value": "check_password"})
    assert not any("stale" in row for row in rows())
    (found,) = vault.tool("manage_notebook", action="search", text="check_password")["entries"]
    vault.apply({"op": "patch", "target": check, "bytes": "90"})
    assert [row["id"] for row in rows() if "stale" in row] == [found["id"]]
    Notebook(vault.workspace).update(found["id"], text="[function:check_password] is well understood.")
    assert "STALE" in notebook_context(vault.workspace, "check_password", None, 500)
    Notebook(vault.workspace).judge(found["id"], "verified")

    program = vault.java
    with vault.workspace.editing(vault.task):
        transaction = program.startTransaction("Rebase")
        program.setImageBase(program.getImageBase().add(0x10000000), True)
        program.endTransaction(transaction, True)
    assert not any("stale" in row for row in rows())
    assert rows()[0]["text"] == f"[function:{int(home, 16) + 0x10000000:#x}] is understood."


def test_what_one_chat_notes_reaches_the_next(vault, model, cli):
    model.add(
        call("manage_notebook", {"action": "add", "text": "The secret is compared by [import:strcmp]."}), "Noted."
    )
    assert cli("ask", vault.binary, "Note how the secret is checked.", "--json").json["answer"] == "Noted."
    (entry,) = cli("notebook", "list", vault.binary, "--json").json
    assert (entry["status"], entry["origin"]) == ("draft", f"by assistant in chat {entry['chat']}")
    model.add("As noted.")
    cli("ask", vault.binary, "What do we know?")
    assert f"(draft; {entry['origin']}) The secret is compared" in json.dumps(model.requests[-1]["messages"])
