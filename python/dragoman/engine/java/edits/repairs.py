"""Repairs to the analysis: missed code and functions, jump tables, call signatures and memory blocks."""

from typing import Any

from ghidra.app.cmd.function import CreateFunctionCmd
from ghidra.program.model.address import AddressSet
from ghidra.program.model.listing import FlowOverride
from ghidra.program.model.pcode import HighFunction, HighFunctionDBUtil
from ghidra.program.model.symbol import RefType, RefTypeFactory, SourceType, SymbolType
from ghidra.util.task import TaskMonitor
from java.util import ArrayList

from dragoman.engine.ctext import render
from dragoman.engine.ctext.parse import parse_signature
from dragoman.engine.edit_records import State, stretch
from dragoman.engine.java import compat
from dragoman.engine.java.edits import datatypes, names, units
from dragoman.engine.java.edits.base import ASSISTANT, Bench, Draft, Kind, Missing, Stale, source_type
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError
from dragoman.text import counted

_SHOWN_INSTRUCTIONS = 12


def _read_body(bench: Bench, slot: State) -> State:
    function = bench.flat.getFunctionAt(bench.address(slot["function"]))
    if function is None:
        return {"body": None}
    stack = [each for each in units.read_references(bench, function.getBody()) if isinstance(each[1], int)]
    return {"body": bench.stored_spans(function.getBody()), "_references": stack}


def _write_body(bench: Bench, slot: State, state: State) -> None:
    manager, entry = bench.program.getFunctionManager(), bench.address(slot["function"])
    function = manager.getFunctionAt(entry)
    if state["body"] is None:
        sources = [function.getSignatureSource(), *(each.getSource() for each in function.getAllVariables())]
        if SourceType.USER_DEFINED in sources:
            raise InputError(f"An analyst has since worked on {function.getName()}. Delete it in Ghidra instead.")
        manager.removeFunction(entry)
    elif function is None:
        manager.createFunction(None, entry, bench.address_set(state["body"]), SourceType.DEFAULT)
    else:
        function.setBody(bench.address_set(state["body"]))
    units.put_references(bench, state.get("_references", []))


BODY = Kind("body", _read_body, _write_body)


def _set_body(draft: Draft, entry: Any) -> Any:
    """As far as the flow goes, short of other functions; but one that runs over `entry` gives way."""
    bench, manager = draft.bench, draft.bench.program.getFunctionManager()
    body, host = (
        AddressSet(CreateFunctionCmd.getFunctionBody(bench.program, entry, TaskMonitor.DUMMY)),
        manager.getFunctionContaining(entry),
    )
    if host is not None and host.getEntryPoint() == entry:
        body.add(host.getBody())
    for other in list(manager.getFunctionsOverlapping(body)):
        if other != host:
            body.delete(other.getBody())
        elif other.getEntryPoint() != entry:
            if body.contains(other.getEntryPoint()):
                raise InputError(f"This code runs back to the start of {other.getName()}, so it is part of that.")
            rest = bench.stored_spans(other.getBody().subtract(body))
            draft.change(BODY, {"function": bench.stored(other.getEntryPoint())}, {"body": rest})
            draft.plan.warnings.append(f"This takes code away from {other.getName()}.")
    draft.change(BODY, {"function": bench.stored(entry)}, {"body": bench.stored_spans(body)})
    draft.plan.uses += units.claim(draft, body, "code")
    return body


def _listing(bench: Bench, addresses: Any, start: Any) -> str:
    later = addresses.intersectRange(start, addresses.getMaxAddress())
    instructions = bench.program.getListing().getInstructions(later, True)
    lines = [
        f"{bench.shown(each.getMinAddress())}  {each}"
        for each, _ in zip(instructions, range(_SHOWN_INSTRUCTIONS + 1), strict=False)
    ]
    return "\n".join(lines[:_SHOWN_INSTRUCTIONS] + ["…"] * (len(lines) > _SHOWN_INSTRUCTIONS))


def _code_start(draft: Draft, request: State) -> tuple[Any, bool | None]:
    """A pointer to Thumb code is odd."""
    start, thumb = draft.location(request["target"]), request.get("thumb")
    if start.getOffset() % 2 and draft.bench.program.getRegister("TMode") is not None:
        start, thumb = start.subtract(1), True
    draft.plan.address = draft.bench.stored(start)
    return start, thumb


def plan_disassembly(draft: Draft, request: State) -> None:
    start, thumb = _code_start(draft, request)
    made = units.disassemble(draft, [start], thumb)
    shown = "code" if made.isEmpty() else _listing(draft.bench, made, start)
    draft.describe(f"Disassemble {counted(int(made.getNumAddresses()), 'byte')}", "", shown)


def plan_function(draft: Draft, request: State) -> None:
    bench, (entry, thumb) = draft.bench, _code_start(draft, request)
    if existing := bench.flat.getFunctionAt(entry):
        raise InputError(f"{existing.getName()} already starts at {bench.shown(entry)}.")
    if bench.flat.getInstructionAt(entry) is None and draft.is_coming(code := stretch("code", draft.plan.address)):
        raise Missing(f"There is no code at {bench.shown(entry)}.", code)
    units.disassemble(draft, [entry], thumb)
    body = _set_body(draft, entry)
    if request.get("value"):
        names.rename(draft, draft.plan.address, request["value"])
    draft.plan.provides.append(stretch("function", draft.plan.address))
    heading = f"{bench.flat.getFunctionAt(entry).getName()}, {counted(int(body.getNumAddresses()), 'byte')}"
    draft.describe("Create function", "", f"{heading}\n{_listing(bench, body, entry)}")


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
    _set_body(draft, function.getEntryPoint())
    new = ", ".join(bench.shown(bench.address(target)) for target in targets)
    draft.describe(f"Set a jump table in {function.getName()}", old, new)


def _labels(bench: Bench, addresses: Any) -> list[list[str]]:
    symbols = bench.program.getSymbolTable().getSymbols(addresses, SymbolType.LABEL, True)
    return [
        [bench.stored(each.getAddress()), each.getName(), source_name(each.getSource())]
        for each in symbols
        if not each.isDynamic()
    ]


def _read_block(bench: Bench, slot: State) -> State:
    addresses = bench.address_set([slot["span"]])
    there = [block for block in bench.flat.getMemoryBlocks() if addresses.intersects(block.getStart(), block.getEnd())]
    blocks = [[block.getName(), bench.stored(block.getStart()), bench.stored(block.getEnd())] for block in there]
    return {"blocks": blocks, "_labels": _labels(bench, addresses)}


def _write_block(bench: Bench, slot: State, state: State) -> None:
    memory, listing, addresses = (
        bench.program.getMemory(),
        bench.program.getListing(),
        bench.address_set([slot["span"]]),
    )
    if state["blocks"]:
        block = memory.createUninitializedBlock(
            state["blocks"][0][0], addresses.getMinAddress(), addresses.getNumAddresses(), False
        )
        block.setPermissions(*(letter in state["_permissions"] for letter in "rwx"))
        block.setVolatile("v" in state["_permissions"])
    else:
        is_annotated = listing.getCommentAddressIterator(addresses, True).hasNext()
        if is_annotated or _labels(bench, addresses) != state["_labels"]:
            raise InputError("The block now holds names or comments, which would be lost. Remove those first.")
        memory.removeBlock(memory.getBlock(addresses.getMinAddress()), TaskMonitor.DUMMY)
        for at, name, source in state["_labels"]:
            bench.program.getSymbolTable().createLabel(bench.address(at), name, source_type(source))
    bench.decompilers.reset()


BLOCK = Kind("block", _read_block, _write_block)


def plan_block(draft: Draft, request: State) -> None:
    bench, start, size = draft.bench, draft.bench.address(request["target"]), request["size"]
    if size - 1 > (start.getAddressSpace().getMaxAddress().getOffset() - start.getOffset()) % (1 << 64):
        raise InputError(f"{size:#x} bytes at {bench.shown(start)} run past the end of the address space.")
    slot = {"span": [request["target"], bench.stored(start.add(size - 1))]}
    if taken := _read_block(bench, slot)["blocks"]:
        raise InputError(f"That overlaps the block {taken[0][0]}. Choose other addresses.")
    draft.change(BLOCK, slot, {"blocks": [[request["value"], *slot["span"]]], "_permissions": request["permissions"]})
    draft.plan.provides.append(stretch("memory", request["target"], size))
    draft.plan.claims.append(stretch("block", request["target"], size))
    span = f"{bench.shown(start)} to {bench.shown(start.add(size - 1))}"
    draft.describe("Add memory block", "", f"{request['value']}: {span}, {request['permissions']}")
