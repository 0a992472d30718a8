"""Triage, data flow and emulation, on our own programs."""

import sqlite3
from contextlib import closing

import pytest
from dragoman.errors import InputError


def test_each_flaw_ranks_above_every_twin(open_program, cli):
    program = open_program("flaws.c")
    bad, good = ([program.using(f"{name}_{kind}") for name in ("copy", "sign", "run")] for kind in ("bad", "good"))
    result = cli("triage", program.binary, "--json").json
    assert {row["address"] for row in result["ranking"][:3]} == set(bad)
    twins = [row for row in result["ranking"] if row["address"] in good]
    assert len(twins) == 3
    assert all(row["score"] < 50 and any(signal["weight"] < 0 for signal in row["signals"]) for row in twins)
    overview = result["overview"]
    assert {row["name"]: row["state"] for row in overview["mitigations"]}.items() >= {("NX", "yes"), ("Canary", "no")}
    assert ("url", "http://default.example/host") in [(row["kind"], row["value"]) for row in overview["indicators"]]
    assert "Review first" in cli("triage", program.binary).stdout
    assert program.tool("rank_attack_surface", category="Command")["ranking"][0]["address"] == bad[2]
    with pytest.raises(InputError, match="no category"):
        program.tool("rank_attack_surface", category="nonsense")


def test_paths_and_slices_cross_functions(open_program):
    program = open_program("flaws.c")
    steps = program.tool("trace_data_flow", target=program.using("run_good"), limit=1)["steps"]
    assert (steps[0]["kind"], steps[-1]["kind"]) == ("source", "sink")
    assert "getenv" in steps[0]["step"]
    assert any(step["kind"] == "check" and "strpbrk" in step["step"] for step in steps)
    back = program.tool("trace_data_flow", target="system", direction="backward", value=1)["steps"]
    assert any(step["kind"] == "source" and "getenv" in step["step"] for step in back)
    forward = program.tool("trace_data_flow", target="fgets", direction="forward")["steps"]
    assert any(step["kind"] == "sink" and "memcpy" in step["step"] for step in forward)
    assert not any("system" in step["step"] for step in forward)
    with pytest.raises(InputError, match="no variable"):
        program.tool("trace_data_flow", target=program.using("run_good"), direction="forward", value="1" * 5000)


def test_a_trace_outlasts_the_loss_of_some_analyses(open_program, home):
    program = open_program("flaws.c")
    whole = program.tool("trace_data_flow")
    (file,) = home.glob("facts/flow-*.sqlite")
    with closing(sqlite3.connect(file, autocommit=True)) as cache:
        assert cache.execute("DELETE FROM entries WHERE kind = 'analysed' AND rowid % 2").rowcount
    assert program.tool("trace_data_flow") == whole


def test_what_was_read_during_an_edit_is_not_kept_for_the_code_before_it(open_program):
    from dragoman.analysis.flow.whole import Flow
    from dragoman.edits import review

    program = open_program("flaws.c")
    at = program.using("copy_bad")
    early = Flow(program.workspace, program.task)
    ids = program.apply({"op": "patch", "target": at, "assembly": "RET", "pad": True})
    patched = early.listing(int(at, 16))
    review.revert(program.workspace, ids, program.task)
    assert Flow(program.workspace, program.task).listing(int(at, 16)).pcode != patched.pcode


def test_the_ranking_follows_a_rename_and_own_rules(open_program, home):
    program = open_program("flaws.c")
    copier = program.using("copy_bad")
    before = program.tool("rank_attack_surface", target=copier)["ranking"][0]
    program.apply({"op": "rename", "target": copier, "value": "greet"})
    (home / "rules").mkdir()
    (home / "rules" / "ranking.toml").write_text("\ufeff[flaws.overflow]\r\nweight = 40\r\n", "utf-8")
    after = program.tool("rank_attack_surface", target=copier)["ranking"][0]
    assert after["name"] == "greet"
    assert after["score"] < 45 < before["score"]
    (home / "rules" / "ranking.toml").write_text("[flaws.overflow]\nweigth = 40\n")
    with pytest.raises(InputError, match="Did you mean weight"):
        program.tool("rank_attack_surface")


def test_hidden_strings_are_recovered(open_program):
    program = open_program("secrets.c")
    result = program.tool("decode_strings", steps=80_000)  # too few for going round a loop that nothing ends
    assert "Every call to these decoders was emulated" in result["notes"][0]
    chatter = program.facts.name_at(int(program.using("chattering"), 16))
    assert (chatter, "secret-agent") in [(row["function"], row["text"]) for row in result["strings"]]
    assert {row["text"] for row in result["strings"]} == {
        "http://c2.example/gateway/index.php", "secret-agent", "rare branch", "Attack at dawn", "Plaintext",
        "/etc/shadow",
    }  # fmt: skip
    assert len(result["proposals"]) >= 6


def test_emulation_is_bounded_and_leaves_the_host_alone(open_program, tmp_path):
    program = open_program("secrets.c")
    labelled = program.tool("emulate_function", target=program.using("-%04d"), args=["buffer:32", "abc", 21])
    assert labelled["result_as_int"] == 8
    assert ("argument 1", "abc-0042") in [(row["where"], row.get("text")) for row in labelled["memory_written"]]
    spinner = program.using("spinning")
    assert program.tool("emulate_function", target=spinner, args=["buffer:4"], steps=500)["status"] == "out of steps"
    assert "no memory" in program.tool("emulate_function", target=spinner, args=[0])["reason"]
    (file := tmp_path / "kept").write_text("here")
    erased = program.tool("emulate_function", target=program.using("erasing"), args=[str(file)])
    assert file.exists()
    assert "remove, system" in " ".join(erased["notes"])
    with pytest.raises(InputError, match="hex:4142ff"):
        program.tool("emulate_function", target=spinner, args=["hex:zz"])
    with pytest.raises(InputError, match="do not fit"):
        program.tool("emulate_function", target=spinner, args=["buffer:0x1000000"] * 2)
