"""Faults that users have reported in other assistants for Ghidra."""

import re
from types import SimpleNamespace

import pytest
from dragoman.edits import review
from dragoman.errors import InputError
from support.depot import edit


def test_renaming_numbered_variables_in_any_order_hits_the_right_ones(depot):
    mix = depot.mix
    before, names = depot.code(mix), depot.variables(mix)
    ids = depot.propose(*(edit("rename", mix, f"was_{name}_", variable=name) for name in names))
    assert len(ids) > 4
    for one in ids[::2] + ids[1::2][::-1]:
        review.apply(depot.workspace, [one], depot.task)
    after = depot.code(mix)
    assert not depot.variables(mix)
    assert sorted(re.sub(r"was_(\w+)_", r"\1", after).split()) == sorted(before.split())
    assert re.findall(r"was_(\w+)_ =", after) == re.findall(r"(\w+Var\d+) =", before)


def test_a_variable_that_only_the_decompiler_has_can_be_renamed_again(depot):
    main = depot.main
    names = depot.variables(main)
    depot.apply(*(edit("rename", main, f"first_{name}", variable=name) for name in names))
    depot.apply(*(edit("rename", main, f"second_{name}", variable=f"first_{name}") for name in names))
    assert all(f"second_{name} = " in depot.code(main) for name in names)


def test_a_global_rename_changes_the_code_and_a_write_that_does_nothing_fails(depot, monkeypatch):
    from dragoman.engine.java.edits.catalogue import KINDS

    depot.apply(edit("rename", f"DAT_{int(depot.level, 16):08x}", "level"))
    assert "= level;" in depot.code(depot.stamp)
    monkeypatch.setitem(KINDS, "name", KINDS["name"]._replace(write=lambda *_: None))
    with pytest.raises(review.Refused, match="did not take effect"):
        depot.apply(edit("rename", "level", "ignored"))


def test_a_global_is_found_by_the_name_that_the_decompiler_gives_a_wider_read(depot):
    depot.apply(edit("data", depot.level, "char"), edit("rename", depot.level, "narrow"))
    (shown,) = depot.variables(depot.mix, "_narrow")
    depot.apply(edit("retype", depot.mix, "uint", variable=shown), edit("rename", depot.mix, "level", variable=shown))
    assert "= level;" in depot.code(depot.stamp)


def test_a_preview_uses_the_analysts_decompiler_options(depot):
    from dragoman.engine.java import compat
    from dragoman.engine.java.edits.editor import Editor
    from dragoman.engine.java.session import Session
    from ghidra.framework.options import ToolOptions

    options, weigh = {name: ToolOptions(name) for name in ("Decompiler", "Listing Fields")}, int(depot.weigh, 16)
    compat.decompile_options(depot.java, *options.values(), register=True)
    options["Decompiler"].setBoolean("Display.Disable printing of type casts", True)
    session = Session(depot.java, SimpleNamespace(getOptions=options.get))
    code, _ = Editor(session).rehearse([], [], [weigh], depot.task).code[weigh]
    assert '"weighing %d\\n"' in code and "(short *)" not in code and "(short *)" in depot.code(hex(weigh))


def test_a_failure_and_a_preview_neither_surface_later_nor_lose_the_next_write(saving_depot):
    from dragoman.edits.preview import preview

    depot = saving_depot
    mix, weigh = depot.mix, depot.weigh
    rivals = depot.propose(edit("comment", mix, "Never"), edit("rename", mix, "one")) + depot.propose(
        edit("rename", mix, "two")
    )
    with pytest.raises(review.Refused):
        review.apply(depot.workspace, rivals, depot.task)
    preview(depot.workspace, depot.propose(edit("signature", mix, "void previewed(void)")), depot.task)
    assert depot.java.getCurrentTransactionInfo() is None
    depot.apply(edit("rename", weigh, "kept"))
    depot.workspace.close()
    functions = depot.java.getFunctionManager()
    assert functions.getFunctionAt(depot.at(weigh)).getName() == "kept"
    untouched = functions.getFunctionAt(depot.at(mix))
    assert (untouched.getName()[:4], untouched.getComment()) == ("FUN_", None)


def test_cpp_names_move_into_classes_and_never_collide(depot):
    weigh, mix = depot.weigh, depot.mix
    depot.apply(
        edit("class", value="net::Socket"),
        edit("rename", weigh, "net::Socket::read"),
        edit("rename", mix, "Map<a::b>::read"),
    )
    assert (
        depot.java.getFunctionManager()
        .getFunctionAt(depot.at(weigh))
        .getParentNamespace()
        .getSymbol()
        .getSymbolType()
        .toString()
        == "Class"
    )
    with pytest.raises(InputError, match="ambiguous"):
        depot.propose(edit("comment", "read", "Which one?"))
    depot.apply(edit("rename", "Socket::read", "receive"), edit("rename", "Map<a::b>::read", "::read"))
    assert [depot.facts.name_at(int(address, 16)) for address in (weigh, mix)] == ["net::Socket::receive", "read"]
    assert not depot.java.getSymbolTable().getGlobalSymbols("Map<a::b>").size()
    (signature,) = depot.propose(edit("signature", depot.locate, "long Cache::find(int key)"))
    assert depot.row(signature)["after"] == "long Cache::find(int key)"
    assert depot.row(depot.propose(edit("signature", weigh, "int Socket::receive(void)"))[0])["warnings"] == []


def test_an_address_in_an_overlay_stays_in_its_space(depot):
    from ghidra.util.task import TaskMonitor

    mix = depot.mix
    with depot.as_analyst() as program:
        program.getMemory().createInitializedBlock("bank1", depot.at(mix), 16, 0, TaskMonitor.DUMMY, True)
    ids = depot.apply(edit("rename", f"bank1::{mix[2:]}", "banked"), edit("patch", f"BANK1:{mix}", bytes="aa"))
    rows = [depot.row(one) for one in ids]
    assert [row["address"] for row in rows] == [f"bank1:{mix}"] * 2
    assert "outside the file" in rows[1]["warnings"][0]
    assert str(program.getSymbolTable().getGlobalSymbols("banked").get(0).getAddress()).startswith("bank1::")
    assert depot.facts.name_at(int(mix, 16)).startswith("FUN_") and depot.facts.read(int(mix, 16), 1) != b"\xaa"


def test_text_outside_ascii_survives(depot):
    greeting = depot.holding(".rodata", "こんにちは".encode("euc_jp"))
    ledger = depot.open_ledger
    depot.apply(
        edit("rename", ledger, "台帳を開く"),
        edit("comment", ledger, "打开账本 🙂"),
        edit("data", greeting, "string", encoding="EUC-JP"),
    )
    assert depot.facts.global_containing(int(greeting, 16)).text == "こんにちは"
    assert depot.facts.name_at(int(ledger, 16)) == "台帳を開く"
    assert "打开账本 🙂" in depot.code("台帳を開く")


def test_apply_all_leaves_out_names_and_comments_that_somebody_supplied(depot):
    from ghidra.program.model.symbol import SourceType

    supplied = {depot.weigh: "USER_DEFINED", depot.mix: "IMPORTED", depot.stamp: "ANALYSIS"}  # Function ID's source
    for address, source in supplied.items():
        depot.name_as_analyst(address, f"by_{source}", source)
    with depot.as_analyst() as program:
        function = program.getFunctionManager().getFunctionAt(depot.at(depot.route))
        function.setComment("The analyst's note")
    assert function.getSymbol().getSource() == SourceType.DEFAULT
    depot.apply(edit("rename", depot.locate, "first_try"))
    protected = depot.propose(
        *(edit("rename", address, "invented") for address in supplied), edit("comment", depot.route, "Other")
    )
    free = depot.propose(edit("rename", depot.locate, "second_try"), edit("rename", depot.route, "route"))
    assert review.apply_all_ids(depot.workspace) == (free, protected)
    assert "Function ID" in depot.row(protected[2])["warnings"][0]
