import json
import threading

import pytest
from dragoman.edits import dependencies, log, review
from dragoman.edits.preview import preview
from dragoman.edits.propose import correct, propose
from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.task import Task
from support.depot import edit
from support.program_dump import dump


def _source(depot, address):
    return depot.java.getSymbolTable().getPrimarySymbol(depot.at(address)).getSource()


def test_names_are_marked_as_the_assistants_and_revert_restores_the_source(depot):
    from dragoman.engine.java import compat

    weigh = depot.weigh
    depot.name_as_analyst(weigh, "from_symbols", "IMPORTED")
    ids = depot.apply(edit("rename", f"{weigh}+1", "list_add"))
    assert (depot.facts.name_at(int(weigh, 16)), _source(depot, weigh).name()) == (
        "list_add",
        "USER_DEFINED" if compat.EMBEDDED else "AI",
    )
    depot.revert(ids)
    assert (depot.facts.name_at(int(weigh, 16)), _source(depot, weigh).name()) == ("from_symbols", "IMPORTED")


def test_stale_edits_refuse_the_batch_and_can_be_checked_afresh(depot):
    ids = depot.propose(*(edit("rename", getattr(depot, name), name) for name in ("mix", "weigh", "stamp")))
    depot.name_as_analyst(depot.weigh, "mine")
    depot.name_as_analyst(depot.stamp, "also_mine")
    before = dump(depot.java)
    with pytest.raises(review.Refused, match="Edit 2 is stale") as refusal:
        review.apply(depot.workspace, ids, depot.task)
    assert [row["status"] for row in refusal.value.rows] == ["pending", "stale", "stale"]
    assert dump(depot.java) == before
    row = correct(depot.workspace, ids[1], {}, depot.task)
    assert (row["status"], row["before"], row["protected"]) == ("pending", "mine", True)


def test_a_batch_that_fails_or_is_stopped_part_way_is_unwound(depot):
    mix, before = depot.mix, dump(depot.java)
    first, second, *_ = depot.variables(mix)
    ids = depot.propose(edit("rename", mix, "same", variable=first), edit("rename", mix, "text", variable="param_1"))
    ids += depot.propose(edit("rename", mix, "same", variable=second))
    with pytest.raises(review.Refused, match="Edit 3 failed"):
        review.apply(depot.workspace, ids, depot.task)
    assert dump(depot.java) == before
    many = depot.propose(edit("rename", mix, "outer::mix"), *(edit("tag", mix, f"t{n}") for n in range(70)))
    task = Task(lambda message, *_: message.startswith("Changing") and task.cancel())
    with depot.workspace.engine(depot.task), pytest.raises(Cancelled):
        review.apply(depot.workspace, many, task)
    assert dump(depot.java) == before


def test_undo_and_redo_keep_the_log_true(depot):
    ids = depot.apply(edit("rename", depot.mix, "mix"), edit("comment", depot.mix, "Hashes"))

    def after(step):
        with depot.workspace.editing(depot.task):
            step()
        return [depot.row(one)["status"] for one in ids]

    assert after(depot.java.undo) == ["pending", "pending"]
    assert "Hashes" not in depot.code(depot.mix)
    assert after(depot.java.redo) == ["applied", "applied"]
    depot.revert(ids[:1])
    assert after(lambda: None) == ["reverted", "applied"]
    assert after(depot.java.undo) == ["applied", "applied"]


def test_dependencies_are_named_both_ways(depot):
    declared, used = depot.propose(
        edit("declare", value="struct box { int size; };"), edit("retype", depot.mix, "box *", variable="param_1")
    )
    assert depot.row(used)["needs"] == [declared]
    with pytest.raises(InputError, match=r"needs edit 1 \(Declare struct box\)"):
        review.apply(depot.workspace, [used], depot.task)
    review.apply(depot.workspace, [used, declared], depot.task)
    with pytest.raises(review.Refused, match=r"later edit 2 \(Retype.*depends on it"):
        depot.revert([declared])
    assert dependencies.with_dependents(depot.workspace, [declared]) == [declared, used]
    depot.revert([used])
    with depot.as_analyst() as program:
        box = program.getDataTypeManager().getDataType("/box")
        program.getListing().clearCodeUnits(depot.at(depot.level), depot.at(depot.level), False)
        program.getListing().createData(depot.at(depot.level), box)
    with pytest.raises(review.Refused, match="box is in use by the data at"):
        depot.revert([declared])


def test_a_corrected_value_is_the_analysts_and_stays_on_its_variable(depot):
    mix = depot.mix
    first, *_, last = depot.variables(mix, r"uVar\d+")
    (pending,) = depot.propose(edit("rename", mix, "guess", variable=last))
    line = next(number for number, text in enumerate(depot.code(mix).splitlines()) if f"{last} = " in text)
    depot.apply(edit("rename", mix, "other", variable=first))
    with pytest.raises(InputError, match="not a valid name"):
        correct(depot.workspace, pending, {"value": "two words"}, depot.task)
    assert correct(depot.workspace, pending, {"value": "right"}, depot.task)["after"] == "right"
    review.apply(depot.workspace, [pending], depot.task)
    assert "right = " in depot.code(mix).splitlines()[line]
    again = propose(
        depot.workspace,
        [edit("rename", mix, f"{name}2", variable=name) for name in ("right", "other")],
        "model",
        depot.task,
    )
    assert [row["protected"] for row in again.rows] == [True, False]


def test_rejecting_withdrawing_and_repeating(depot):
    first, second = depot.propose(edit("rename", depot.mix, "mix"), edit("tag", depot.mix, "hash"))
    assert depot.propose(edit("rename", depot.mix, "mix")) == [first]
    assert review.reject(depot.workspace, [first], " It is a checksum ", depot.task)[0]["outcome"] == "It is a checksum"
    with pytest.raises(InputError, match="rejected"):
        review.apply(depot.workspace, [first], depot.task)
    review.withdraw(depot.workspace, [first, second])
    assert [depot.row(one)["outcome"][:9] for one in (first, second)] == ["It is a c", "Withdrawn"]
    assert review.reopen(depot.workspace, [first], depot.task)[0]["status"] == "pending"
    twice = propose(depot.workspace, [edit("rename", depot.weigh, name) for name in "ab"], "model", depot.task)
    assert "Edit 1 of this batch changes the same thing" in twice.refused[1]


def test_the_log_gives_its_latest_without_reading_the_rest(depot):
    ids = depot.propose(*(edit("tag", depot.mix, f"tag{number}") for number in range(8)))
    review.reject(depot.workspace, ids[5:6], "", depot.task)
    review.apply(depot.workspace, ids[:4], depot.task)
    depot.revert(ids[:1])
    assert [one.id for one in log.last_decided(depot.workspace, 3)] == [1, 4, 6]
    assert log.count_pending(depot.workspace) == 3
    assert [one.id for one in log.pending_from(depot.workspace, "ana", 2)] == [7, 8]
    assert len(log.pending_from(depot.workspace, "", 9)) == 3 and not log.pending_from(depot.workspace, "mcp", 9)


def test_a_preview_is_the_real_diff_with_unsaved_work_and_leaves_no_trace(depot):
    weigh = depot.weigh
    depot.apply(edit("rename", depot.locate, "unsaved_name"))
    depot.apply(edit("tag", weigh, "undone"))
    with depot.workspace.editing(depot.task):
        depot.java.undo()
    program, before = depot.java, depot.code(weigh)
    history = program.getModificationNumber(), program.getUndoName(), program.getRedoName()
    ids = depot.propose(
        edit("recover_struct", weigh, "parcel", variable="param_1"), edit("rename", weigh, "extra", variable="param_2")
    )
    shown = preview(depot.workspace, ids, depot.task)
    assert (program.getModificationNumber(), program.getUndoName(), program.getRedoName()) == history
    assert program.canRedo() and "unsaved_name" in shown
    review.apply(depot.workspace, ids, depot.task)
    added = set(depot.code(weigh).splitlines()) - set(before.splitlines())
    assert added and {f"+{line}" for line in added} <= set(shown.splitlines())
    assert {f"+{line}" for line in added} <= set(preview(depot.workspace, ids, depot.task).splitlines())
    renamed = preview(depot.workspace, depot.propose(edit("rename", weigh, "weigh")), depot.task)
    assert "+bool weigh(parcel *" in renamed


def test_an_edit_waits_for_somebody_elses_transaction_and_outlives_its_abort(depot):
    ids, program, waiting = depot.propose(edit("rename", depot.mix, "mix")), depot.java, threading.Event()
    theirs = program.startTransaction("Auto Analysis")
    ids += depot.propose(edit("comment", depot.mix, "Proposed meanwhile"))
    task = Task(lambda message, *_: message.startswith("Waiting") and waiting.set())
    thread = threading.Thread(target=review.apply, args=(depot.workspace, ids, task))
    thread.start()
    assert waiting.wait(60)
    program.endTransaction(theirs, False)
    thread.join()
    assert [depot.row(one)["status"] for one in ids] == ["applied", "applied"]
    assert program.getUndoName().endswith("Dragoman: 2 edits")


def test_a_read_only_program_takes_proposals_but_no_edit(saving_depot):
    depot = saving_depot
    mix, file = depot.mix, depot.java.getDomainFile()
    file.setReadOnly(True)
    depot.workspace.close()
    ids = depot.propose(edit("signature", mix, "int mix(char *text)"))
    with pytest.raises(DragomanError, match="read-only"):
        review.apply(depot.workspace, ids, depot.task)
    assert depot.row(ids[0])["status"] == "pending"


def test_the_commands_from_proposal_to_file_and_back(saving_depot, cli, tmp_path):
    depot, file = saving_depot, tmp_path / "proposals.json"
    binary, mix = depot.binary, depot.mix
    depot.propose(
        edit("declare", value="struct box { int size; };"),
        edit("retype", mix, "box *", variable="param_1"),
        edit("rename", mix, "größe", reason="It is printed"),
    )
    depot.workspace.close()
    assert "+uint FUN_" in cli("edits", "show", binary, "2").stdout
    assert cli("edits", "export", binary, "2-3", "-o", file, "--json").json["edits"] == 3
    assert "left alone" in cli("edits", "export", binary, "-o", binary).stderr
    assert [row["status"] for row in cli("edits", "reject", binary, "--all", "--json").json] == ["rejected"] * 3
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    rows = cli("edits", "import", binary, file, "--json").json
    assert [(row["id"], row["status"], row.get("needs")) for row in rows] == [
        (4, "pending", None),
        (5, "pending", [4]),
        (6, "pending", None),
    ]
    assert (rows[2]["after"], rows[2]["reason"]) == ("größe", "It is printed")
    assert cli("edits", "correct", binary, "6", "mix", "--json").json[0]["after"] == "mix"
    assert [row["status"] for row in cli("edits", "apply", binary, "--all", "--json").json] == ["applied"] * 3
    assert "mix(box *param_1" in cli("tool", binary, "get_function", '{"target": "mix"}').stdout
    assert cli("edits", "revert", binary, "4").status == 1
    assert [row["id"] for row in cli("edits", "revert", binary, "4", "--with-dependents", "--json").json] == [4, 5]
    assert cli("edits", "apply", binary, "99").status == 2
    for content, cause in [
        (json.dumps(json.loads(file.read_bytes()) | {"sha256": "0"}), "another build"),
        ("", "not JSON"),
        ("3", "no edits"),
    ]:
        file.write_text(content)
        refused = cli("edits", "import", binary, file)
        assert (refused.status, cause in refused.stderr) == (2, True)
