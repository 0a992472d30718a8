import pytest
from dragoman.agent import workflows
from dragoman.errors import InputError

SHIPPED = [
    *("attack_surface_triage", "call_chain", "program_triage"),
    *("selected_function", "suspicious_behavior", "vulnerability_hypothesis"),
]


def test_every_workflow_opens_without_a_round_trip(vault, model, chat):
    assert [workflow.name for workflow in workflows.all_workflows()] == SHIPPED
    at = vault.using("wrong password")
    for workflow in workflows.all_workflows():
        chat.chat = 0
        model.add("Done.")
        answer = chat.ask(f"/{workflow.name.upper().replace('_', '-')} {at * workflow.needs_target}")
        results = [message for message in vault.workspace.store.chats.branch(answer.chat) if message.role == "tool"]
        assert [result.text for result in results if result.data.get("failed")] == []
        assert len(results) == len(workflow.calls)
        assert results[0].text[:200] in model.requests[-1]["messages"][-1]["content"]
    assert len(model.requests) == len(SHIPPED)


def test_users_add_their_own_and_a_bad_one_hides_no_other(home, vault, model, chat):
    folder = home / "workflows"
    folder.mkdir()
    own = 'title = "Mine"\r\nprompt = "Look at {{ target }}."\r\nneeds_target = true\r\n'
    (folder / "My-Own.TOML").write_bytes(own.encode("utf-8-sig"))
    (folder / "broken.toml").write_text("title = ")
    model.add("Done.")
    at = vault.using("wrong password")
    chat.ask(f"/my_own {at} and be brief")
    assert model.requests[0]["messages"][-1]["content"].endswith(f"Look at {at}.\n\nand be brief")
    assert len(workflows.all_workflows()) == len(SHIPPED) + 2
    with pytest.raises(InputError, match=r"broken\.toml is not a valid workflow"):
        chat.ask("/broken")
