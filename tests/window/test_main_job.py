"""From a question to an applied edit, and back."""

from support.model_server import call, say

ANSWER = """It checks a password: [function:{at}] compares its argument with [string:{secret}] through [import:strcmp].

```c
if (strcmp(attempt, "open-sesame") != 0)
    failed_logins++;  // counted, but never limited
```

- It returns **1** on a match.
- It is never called from [function:0x1000400].
"""


def test_question_link_card_apply_and_undo(model, desk):
    at, caller = desk.using("wrong password"), desk.using("access granted")
    (secret,) = desk.call("search_binary", query="/string[@value == 'open-sesame']")["rows"]
    old_name = desk.name_at(at)
    model.add(
        call("get_function", {"target": at}),
        call("edit_binary", {"edits": [{"op": "rename", "target": at, "value": "check_password"}]}),
        say(ANSWER.format(at=at, secret=secret["address"])),
    )
    desk.screenshots("empty", "chat")
    desk.go_to(at)
    desk.see(f"At {old_name}")
    assert desk.window.panes["chat"].getComponent().getWidth() >= 350

    desk.ask("what does this function do?")
    desk.see("It returns 1 on a match", "(unverified)", "tokens")
    assert f"Cursor: function {old_name} at {at}" in model.requests[0]["messages"][-1]["content"]
    assert model.request_sizes[0] <= 8000
    assert desk.swing(desk.text).count("(unverified)") == 1
    desk.screenshot("answer")

    desk.click("▸ get_function*")
    desk.see("arguments", "callers:", caller)
    desk.screenshots("answer", "chat")
    desk.click_text('"open-sesame"', within=desk.find("Message 6 assistant").getComponent(0).getComponent(0))
    desk.wait(lambda: desk.cursor == secret["address"])

    desk.see(old_name, "check_password", within="Edit 1")
    assert desk.name_at(at) == old_name
    desk.click("Apply")
    desk.see("✓ Applied")
    assert desk.name_at(at) == "check_password"
    desk.see("It checks a password: check_password compares")
    assert desk.program.isChanged()  # saving is the analyst's

    desk.press("control Z")
    desk.find("Apply", within="Edit 1")
    assert desk.name_at(at) == old_name
