"""What overrides the decompiler at one instruction: a call's signature, or a jump's destinations."""

from typing import Any

from ghidra.program.model.address import AddressSet
from ghidra.program.model.listing import FlowOverride
from ghidra.program.model.pcode import HighFunction, HighFunctionDBUtil
from ghidra.program.model.symbol import RefType, RefTypeFactory
from java.util import ArrayList

from dragoman.engine.ctext import render
from dragoman.engine.ctext.parse import parse_signature
from dragoman.engine.edit_records import State, stretch
from dragoman.engine.java import compat
from dragoman.engine.java.edits import datatypes, units
from dragoman.engine.java.edits.base import ASSISTANT, Bench, Draft, Kind, Stale
from dragoman.engine.java.edits.repairs import set_body
from dragoman.errors import InputError


def _overrides(bench: Bench, slot: State) -> list[Any]:
    space = HighFunction.findOverrideSpace(bench.function(slot["function"]))
    return [] if space is None else list(bench.program.getSymbolTable().getSymbols(space))


def _drop_override(bench: Bench, slot: State, symbols: list[Any]) -> None:
    for symbol in symbols:
        symbol.delete()
    space = HighFunction.findOverrideSpace(bench.function(slot["function"]))
    if space is not None and not _overrides(bench, slot):
        space.getSymbol().delete()


def _call_overrides(bench: Bench, slot: State) -> list[Any]:
    site = bench.address(slot["at"])
    return [each for each in _overrides(bench, slot) if each.getName().startswith("prt") and each.getAddress() == site]


def _read_call(bench: Bench, slot: State) -> State:
    found = [each.getDataType() for each in map(HighFunctionDBUtil.readOverride, _call_overrides(bench, slot)) if each]
    return {
        "signature": datatypes.plain_function(found[0]) if found else None,
        "_convention": found[0].getCallingConventionName() if found else "",
    }


def _write_call(bench: Bench, slot: State, state: State) -> None:
    _drop_override(bench, slot, _call_overrides(bench, slot))
    if state["signature"]:
        signature = datatypes.build_function(bench, state["signature"], "/", "call")
        if state["_convention"]:
            signature.setCallingConvention(state["_convention"])
        HighFunctionDBUtil.writeOverride(bench.function(slot["function"]), bench.address(slot["at"]), signature)


def _tables(bench: Bench, slot: State) -> list[Any]:
    return [each for each in _overrides(bench, slot) if each.getName() == f"jmp_{bench.address(slot['at'])}"]


def _read_table(bench: Bench, slot: State) -> State:
    labels = [label for each in _tables(bench, slot) for label in bench.program.getSymbolTable().getChildren(each)]
    cases = sorted((label for label in labels if label.getName().startswith("case")), key=lambda label: label.getID())
    site = bench.address(slot["at"])
    if (instruction := bench.flat.getInstructionAt(site)) is None:
        raise Stale("There is no longer an instruction there.")
    return {
        "targets": [bench.stored(label.getAddress()) for label in cases],
        "_references": units.read_references(bench, AddressSet(site)),
        "_flow": instruction.getFlowOverride().name(),
    }


def _write_table(bench: Bench, slot: State, state: State) -> None:
    site, manager = bench.address(slot["at"]), bench.program.getReferenceManager()
    _drop_override(bench, slot, _tables(bench, slot))
    bench.flat.getInstructionAt(site).setFlowOverride(FlowOverride.valueOf(state["_flow"]))
    for reference in manager.getReferencesFrom(site):
        if reference.getReferenceType().isFlow():
            manager.delete(reference)
    units.put_references(bench, state["_references"])
    if state["targets"]:
        targets = ArrayList(list(map(bench.address, state["targets"])))
        compat.jump_table(site, targets).writeOverride(bench.function(slot["function"]))


CALL = Kind("call", _read_call, _write_call)
JUMP_TABLE = Kind("jump_table", _read_table, _write_table)


def _site(draft: Draft, request: State) -> tuple[Any, Any, State]:
    bench, address = draft.bench, draft.location(request["target"])
    instruction, function = bench.flat.getInstructionContaining(address), bench.flat.getFunctionContaining(address)
    if instruction is None or function is None:
        raise InputError(f"{bench.shown(address)} is not in a function. Give the address of the instruction.")
    slot = {"function": bench.stored(function.getEntryPoint()), "at": bench.stored(instruction.getMinAddress())}
    draft.plan.uses += [stretch("function", slot["function"]), stretch("code", slot["at"])]
    return instruction, function, slot


def plan_call(draft: Draft, request: State) -> None:
    instruction, function, slot = _site(draft, request)
    if not instruction.getFlowType().isCall():
        raise InputError(f"`{instruction}` is not a call. Give the address of the call instruction.")
    _, wanted, convention = parse_signature(request["value"])
    wanted = datatypes.plain_function(datatypes.build_function(draft.bench, wanted, "/", "call"))
    datatypes.note_uses(draft, wanted)
    change = draft.change(CALL, slot, {"signature": wanted, "_convention": convention})
    old = change.before["signature"]
    change.guard = "This replaces an override." if old else ""
    shown = render.declaration(old, "call") if old else str(instruction)
    draft.describe(f"Override a call in {function.getName()}", shown, render.declaration(wanted, "call"))


def plan_jump_table(draft: Draft, request: State) -> None:
    bench, (instruction, function, slot) = draft.bench, _site(draft, request)
    flow = instruction.getPrototype().getFlowType(instruction.getInstructionContext())
    if not (flow.isJump() and flow.isComputed()):
        raise InputError(f"`{instruction}` is not a computed jump. Give the address of the jump instruction.")
    targets = list(dict.fromkeys(request["targets"]))
    old = ", ".join(map(bench.shown, instruction.getFlows()))
    register = bench.program.getRegister("TMode")
    thumb = None if register is None else bool(instruction.getValue(register, False).intValue())
    units.disassemble(draft, list(map(draft.location, targets)), thumb)
    kept = [each for each in _read_table(bench, slot)["_references"] if not RefTypeFactory.get(each[2]).isFlow()]
    jumps = [[slot["at"], target, int(RefType.COMPUTED_JUMP.getValue()), ASSISTANT, -1, False] for target in targets]
    change = draft.change(JUMP_TABLE, slot, {"targets": targets, "_references": kept + jumps, "_flow": "NONE"})
    change.guard = "This replaces a jump table that was set by hand." if change.before["targets"] else ""
    set_body(draft, function.getEntryPoint())
    new = ", ".join(bench.shown(bench.address(target)) for target in targets)
    draft.describe(f"Set a jump table in {function.getName()}", old, new)
