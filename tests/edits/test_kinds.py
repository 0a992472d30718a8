import os
import random
import re

import pytest
from dragoman.edits import log, review
from dragoman.edits.operations import OPERATIONS
from dragoman.edits.propose import propose
from dragoman.errors import InputError
from support.depot import edit
from support.program_dump import dump

PARCEL = """typedef struct parcel { int id; short weight; const char *label; struct parcel *next;
    void (*done)(int); enum state { PACKED, SENT = 1 << 4 } state; uint8_t flags : 3; } parcel_t;"""


def test_each_kind_shows_in_the_program_and_reverts_without_a_trace(depot):
    weigh, mix, stamp, route, hidden = depot.weigh, depot.mix, depot.stamp, depot.route, depot.hidden
    jump, buffer = depot.instruction(route, "JMP R"), depot.variable_of_type(stamp, "undefined1?")
    cases = [
        hex(to)
        for to in depot.facts.column("SELECT target FROM refs WHERE source = ? AND kind = 'jump'", (int(jump, 16),))
    ]
    count, original = depot.variable_of_type(mix, "uint"), dump(depot.java)
    expected = [
        (
            weigh,
            ["/* Adds up */", " weigh(uint *parcel"],
            [
                edit("rename", weigh, "weigh"),
                edit("comment", "weigh", "Adds up"),
                edit("rename", weigh, "parcel", variable="param_1"),
            ],
        ),
        (
            mix,
            [f"int32_t {count};", "long FUN_", "(char *param_1,uint seed)"],
            [
                edit("retype", mix, "int32_t", variable=count),
                edit("rename", mix, "seed", variable="param_2"),
                edit("retype", mix, "const char*", variable="param_1"),
                edit("retype", mix, "long", variable="return"),
            ],
        ),
        (
            stamp,
            ["char line [40]"],
            [edit("rename", stamp, "line", variable=buffer), edit("retype", stamp, "char[40]", variable="line")],
        ),
        (
            weigh,
            ["weigh(FILE *file,", "...)", "Subroutine does not return"],
            [
                edit("signature", weigh, "bool weigh(FILE *file, int (*each)(void *, size_t), ...)"),
                edit("no_return", depot.locate),
            ],
        ),
        (
            weigh,
            ["MSABI", "LIMIT"],
            [edit("convention", weigh, "msabi"), edit("equate", weigh, "LIMIT", number=0x4143)],
        ),
        (
            weigh,
            ["parcel_t *param_1", "param_1->mass"],
            [
                edit("retype", weigh, "parcel_t *", variable="param_1"),
                edit("declare", value=PARCEL),
                edit("field", "parcel", "mass", field="weight"),
            ],
        ),
        (
            mix,
            ["level[0]"],
            [
                edit("rename", mix, "level", variable=f"DAT_{int(depot.level, 16):08x}"),
                edit("data", depot.level, "uint[2]"),
            ],
        ),
        (
            hidden,
            ["int hidden(int start)", "start + 0x2b"],
            [edit("create_function", hidden, "hidden"), edit("rename", "hidden", "start", variable="param_1")],
        ),
        (route, ["manually overridden", "+ 0x2b"], [edit("jump_table", jump, targets=[*cases[:3], hidden])]),
    ]
    for function, texts, edits in expected:
        ids = depot.apply(*edits)
        code = depot.code(function)
        assert [text for text in texts if text not in code] == [], code
        depot.revert(ids)
    ids = depot.apply(edit("override_call", depot.instruction(mix, "CALL"), "int printf(char *, int)"))
    assert re.search(r'%u\\n",\w+\);', depot.code(mix))
    depot.revert(ids)
    assert dump(depot.java) == original


def test_a_structure_is_recovered_across_callees_as_one_proposal(depot):
    (proposal,) = depot.apply(edit("recover_struct", depot.weigh, "parcel", variable="param_1"))
    after = depot.row(proposal)["after"]
    assert [line.split()[-1] for line in after.splitlines() if "//" in line] == [
        "0x20",
        "+0x0",
        "+0x4",
        "+0x8",
        "+0x10",
        "+0x18",
    ]
    assert "double field_0x18" in after
    assert "param_1->field_0x4" in depot.code(depot.weigh)
    assert "param_1->field_0x10" in depot.code(depot.locate)
    (field,) = depot.apply(edit("field", "struct parcel", "shelf", field="0x10"))
    assert not depot.row(field)["protected"]
    assert "param_1->shelf" in depot.code(depot.locate)


def test_a_declaration_shows_its_layout_which_can_be_declared_again(depot):
    declared = edit("declare", value="struct crate { char tag; uintptr_t owner; uint16_t count; };")
    shown = """struct crate { // size 0x18
  char tag; // +0x0
  uintptr_t owner; // +0x8
  uint16_t count; // +0x10
};"""
    assert depot.tool("edit_binary", edits=[declared])["layout"] == shown
    (first,) = depot.apply(declared)
    assert depot.row(first)["after"] == shown
    (second,) = depot.apply(edit("declare", value=shown.replace("count", "total")))
    assert depot.row(second)["before"] == shown
    assert depot.query("/type[@name == 'crate']")[0]["size"] == 0x18


def test_a_typedef_that_disagrees_with_ghidras_own_type_is_pointed_out(depot):
    header = (
        "typedef unsigned char undefined; typedef unsigned int uint32_t, word; struct pair { word a; uint32_t b; };"
    )
    (declared,) = depot.propose(edit("declare", value=header))
    (warning,) = depot.row(declared)["warnings"]
    assert warning.startswith("word stays Ghidra's own type") and "4 bytes" in warning
    assert "typedef undefined" not in depot.row(declared)["after"]
    with pytest.raises(InputError, match="bool stays"):
        depot.propose(edit("declare", value="typedef int bool;"))


def test_an_edit_may_come_before_the_block_that_it_lies_in(depot):
    named, block = depot.propose(
        edit("rename", "0x40000010", "uart"), edit("memory_block", "0x40000000", "IO", size=32)
    )
    assert depot.row(named)["needs"] == [block]


def test_a_signature_never_costs_a_named_variable_its_storage(depot):
    from ghidra.program.model.data import LongDataType
    from ghidra.program.model.listing import LocalVariableImpl
    from ghidra.program.model.symbol import SourceType

    with depot.as_analyst() as program:
        variable = LocalVariableImpl("mine", 0, LongDataType.dataType, program.getRegister("RCX"), program)
        function = program.getFunctionManager().getFunctionAt(depot.at(depot.mix))
        function.addLocalVariable(variable, SourceType.USER_DEFINED)
    original = dump(program)
    depot.revert(depot.apply(edit("signature", depot.mix, "int mix(long a, long b, long c, long d)")))
    assert dump(program) == original


def test_what_cannot_be_done_is_refused_with_its_cause(depot):
    weigh, mix = depot.weigh, depot.mix
    causes = {
        "There is no type uint23_t": edit("retype", weigh, "uint23_t", variable="param_1"),
        "has no variable nope": edit("rename", weigh, "a", variable="nope"),
        "already has a variable": edit("rename", weigh, depot.variables(weigh)[0], variable="param_1"),
        "Only one on the stack": edit("retype", mix, "double", variable=depot.variable_of_type(mix, "uint")),
        "not a valid name": edit("rename", weigh, "two words"),
        "Ghidra generates": edit("rename", weigh, "FUN_00001234"),
        "is an import": edit("rename", "printf", "say"),
        "contains itself": edit("declare", value="struct a { struct b x; }; struct b { struct a y; };"),
        "overlaps the one before": edit("declare", value="struct c { long x; // +0x0\n int y; // +0x4\n};"),
        "There is code at": edit("data", depot.instruction(mix, "CALL"), "int"),
        "is not a call": edit("override_call", mix, "void f(void)"),
        "not a computed jump": edit("jump_table", mix, targets=[weigh]),
        "already starts": edit("create_function", mix),
        "overlaps the block": edit("memory_block", mix, "RAM", size=16),
        "the op memory_block adds it": edit("rename", "0x40000000", "uart"),
        "has no convention": edit("convention", mix, "pascal"),
        "No instruction there has": edit("equate", mix, "ODD", number=0x777),
    }
    refused = propose(depot.workspace, list(causes.values()), "model", depot.task).refused
    assert [cause for position, cause in enumerate(causes) if cause not in refused.get(position, "")] == [], refused
    with pytest.raises(InputError, match="There is no op"):
        depot.tool("edit_binary", edits=[{"op": "help", "value": "fly"}])


def _random_edit(depot, chance, op, number):
    """Most of these fall on the same few things, so that they build on and overwrite each other."""
    function = chance.choice([depot.weigh, depot.mix, depot.stamp])
    sql = "SELECT name, size FROM variables WHERE function = ?"
    instructions = depot.workspace.code(int(function, 16), depot.task).instructions
    variable, size = chance.choice(depot.facts.rows(sql, (int(function, 16),)) or [("return", 4)])
    site, name = hex(chance.choice(instructions)[0]), f"name{number}"
    of_size = {1: ["char"], 2: ["int16_t"], 4: ["int32_t", "float"], 8: ["box *", "FILE *", "size_t"]}.get(
        size, ["char[60]"]
    )
    made = {
        "rename": [edit(op, function, name, variable=variable)] * 3
        + [edit(op, function, f"outer::{name}"), edit(op, depot.level, name), edit(op, site, name, kind="label")],
        "comment": [edit(op, site, name, kind=chance.choice(["eol", "pre", "post", "plate", "repeatable"]))],
        "patch": [
            edit(op, hex(int(depot.locate, 16) + chance.randrange(8)), bytes=chance.randbytes(3).hex(), pad=True)
        ],
        "retype": [edit(op, function, chance.choice(of_size), variable=variable)] * 3
        + [edit(op, function, "long", variable="return")],
        "signature": [edit(op, function, f"uint8_t {name}(box *first, int second{number})")],
        "declare": [edit(op, value=f"struct box {{ int size; char *{name}; }}; enum e{number} {{ A{number} }};")],
        "field": [edit(op, "box", name, field=0), edit(op, "box", field=0, type=chance.choice(["uint", "float"]))],
        "recover_struct": [edit(op, depot.locate, variable="param_1"), edit(op, depot.weigh, variable="param_1")],
        "data": [edit(op, depot.level, chance.choice(["box", "short[3]", "void *"]))],
        "convention": [edit(op, depot.do_ship, "MSABI"), edit(op, function, "default")],
        "no_return": [edit(op, depot.do_store)],
        "equate": [edit(op, depot.check_stock, name, number=100)],
        "namespace": [edit(op, chance.choice([function, None]), chance.choice(["outer", name]))],
        "class": [edit(op, chance.choice([function, None]), chance.choice(["outer", "Thing"]))],
        "bookmark": [edit(op, function, name)],
        "tag": [edit(op, function, "seen")],
        "create_function": [edit(op, depot.hidden, name)],
        "disassemble": [edit(op, depot.hidden)],
        "jump_table": [
            edit(
                op,
                depot.instruction(depot.route, "JMP R"),
                targets=[depot.instruction(depot.route, "IMUL"), depot.instruction(depot.route, "SHL")],
            )
        ],
        "override_call": [edit(op, depot.instruction(function, "CALL"), f"int f(box *{name}, int32_t b)")],
        "memory_block": [edit(op, hex(0x40000000 + 0x100 * number), name, size=0x100)],
    }
    return chance.choice(made[op])


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRAGOMAN_TEST_SEEDS", 1))))
def test_random_edits_reverted_in_random_order_leave_the_original(depot, seed):
    chance, original = random.Random(seed), dump(depot.java)
    for name in ("weigh", "mix", "stamp", "locate", "route", "level", "hidden", "check_stock", "do_ship", "do_store"):
        setattr(depot, name, getattr(depot, name))  # found while the program is whole
    first = ["declare", "disassemble", "recover_struct"]  # the others would leave these nothing to do
    ops = [op for op in OPERATIONS if op not in first] + ["rename", "retype"] * 6
    ops = [*first, *chance.sample(ops, len(ops))]
    applied = []
    for number, op in enumerate(ops):
        for _ in range(4):
            proposed = propose(depot.workspace, [_random_edit(depot, chance, op, number)], "model", depot.task)
            if proposed.rows:
                applied += [row["id"] for row in review.apply(depot.workspace, [proposed.rows[0]["id"]], depot.task)]
                break
    assert {edit.request["op"] for edit in log.find(depot.workspace, applied)} == set(OPERATIONS)
    out_of_order = 0
    while applied:
        refusals = []
        for candidate in chance.sample(applied, len(applied)):
            try:
                depot.revert([candidate])
            except review.Refused as refusal:
                refusals.append(str(refusal))
            else:
                out_of_order += candidate != applied[-1]
                applied.remove(candidate)
                break
        else:
            pytest.fail("\n".join(refusals))
    assert out_of_order > len(ops) // 2
    assert dump(depot.java) ^ original == set()
