"""What the listing holds in some addresses: instructions and data, with what hangs on them."""

from typing import Any

from ghidra.program.disassemble import Disassembler
from ghidra.program.model.address import AddressSet
from ghidra.program.model.data import AbstractStringDataType, CharsetSettingsDefinition
from ghidra.program.model.lang import RegisterValue
from ghidra.program.model.listing import FlowOverride
from ghidra.program.model.mem import DumbMemBufferImpl
from ghidra.program.model.symbol import RefTypeFactory
from ghidra.util.task import TaskMonitor
from java.lang import Long
from java.math import BigInteger
from java.nio.charset import Charset

from dragoman.engine.ctext import render
from dragoman.engine.edit_records import Change, State, stretch
from dragoman.engine.java.edits import datatypes
from dragoman.engine.java.edits.base import Bench, Draft, Kind, source_type
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError


def disassembler(bench: Bench) -> Any:
    """It leaves no error bookmarks."""
    return Disassembler.getDisassembler(bench.program, False, False, False, TaskMonitor.DUMMY, None)


def whole_units(bench: Bench, addresses: Any) -> Any:
    """Widened to whole instructions and data items, and to the branch that owns a delay slot."""
    listing, whole = bench.program.getListing(), AddressSet(addresses)
    for span in addresses:
        first, last = (listing.getCodeUnitContaining(end) for end in (span.getMinAddress(), span.getMaxAddress()))
        while (own := bench.flat.getInstructionAt(first.getMinAddress())) and own.isInDelaySlot():
            first = own.getPrevious()
        while (
            (own := bench.flat.getInstructionAt(last.getMinAddress()))
            and (after := own.getNext())
            and after.isInDelaySlot()
        ):
            last = after
        whole.add(first.getMinAddress(), last.getMaxAddress())
    return whole


def read_references(bench: Bench, addresses: Any) -> list[Any]:
    """Each is [source, target, type, origin, operand, is primary]. A target on the stack is its offset."""
    found = []
    for source in bench.program.getReferenceManager().getReferenceSourceIterator(addresses, True):
        for reference in bench.flat.getReferencesFrom(source):
            target = reference.getToAddress()
            if not reference.isStackReference() and bench.spaces.key_of(target) is None:
                continue
            stored = int(reference.getStackOffset()) if reference.isStackReference() else bench.stored(target)
            kind, origin = int(reference.getReferenceType().getValue()), source_name(reference.getSource())
            operand, is_primary = int(reference.getOperandIndex()), bool(reference.isPrimary())
            found.append([bench.stored(source), stored, kind, origin, operand, is_primary])
    return found


def put_references(bench: Bench, references: list[Any]) -> None:
    """Adds those that are missing."""
    manager = bench.program.getReferenceManager()
    for stored_source, stored_target, number, origin, operand, is_primary in references:
        source, kind, origin = bench.address(stored_source), RefTypeFactory.get(number), source_type(origin)
        if isinstance(stored_target, int):
            manager.addStackReference(source, operand, stored_target, kind, origin)
        elif (target := bench.address(stored_target)).isExternalAddress():
            symbol = bench.program.getSymbolTable().getPrimarySymbol(target)
            if symbol is not None:
                manager.addExternalReference(
                    source, operand, bench.program.getExternalManager().getExternalLocation(symbol), origin, kind
                )
        else:
            known = manager.getReference(source, target, operand)
            if known is None or known.getReferenceType() != kind or known.getSource() != origin:
                known = manager.addMemoryReference(source, target, kind, origin, operand)
            manager.setPrimary(known, is_primary)


def _mode(bench: Bench, address: Any) -> str | None:
    """The context that an instruction is decoded in, such as ARM or Thumb."""
    context = bench.program.getProgramContext()
    if not context.getBaseContextRegister().getBitLength():
        return None
    return bytes(context.getDisassemblyContext(address).toBytes()).hex()


def describe(bench: Bench, addresses: Any) -> State:
    """`addresses` hold whole units."""
    listing, code = bench.program.getListing(), AddressSet()
    runs: list[Any] = []
    flows = []
    for instruction in listing.getInstructions(addresses, True):
        start, end = instruction.getMinAddress(), instruction.getMaxAddress()
        mode = _mode(bench, start)
        if runs and runs[-1][1].isSuccessor(start) and (runs[-1][2] == mode or instruction.isInDelaySlot()):
            runs[-1][1] = end
        else:
            runs.append([start, end, mode])
        code.add(start, end)
        if instruction.getFlowOverride() != FlowOverride.NONE:
            flows.append([bench.stored(start), instruction.getFlowOverride().name()])
    items, equates = list(listing.getDefinedData(addresses, True)), bench.program.getEquateTable()
    return {
        "code": bench.stored_spans(code),
        "data": [
            [bench.stored(item.getMinAddress()), datatypes.plain(item.getDataType()), _settings(item)] for item in items
        ],
        "_lengths": [int(item.getLength()) for item in items],
        "_runs": [[bench.stored(start), bench.stored(end), mode] for start, end, mode in runs],
        "_flows": flows,
        "_references": read_references(bench, addresses),
        "_equates": [
            [bench.stored(address), int(use.getOpIndex()), equate.getName(), int(equate.getValue())]
            for address in equates.getEquateAddresses(addresses)
            for equate in equates.getEquates(address)
            for use in equate.getReferences(address)
        ],
    }


def _settings(item: Any) -> State:
    values = {name: item.getValue(name) for name in item.getNames()}
    return {
        name: value if isinstance(value, str) else int(value) for name, value in values.items() if value is not None
    }


def clear(bench: Bench, addresses: Any) -> None:
    for span in addresses:
        bench.program.getListing().clearCodeUnits(span.getMinAddress(), span.getMaxAddress(), False)


def put_code(bench: Bench, runs: list[Any]) -> None:
    """Every byte of a run becomes code, even after a jump or return."""
    register = bench.program.getProgramContext().getBaseContextRegister()
    for run in runs:
        span, mode = bench.address_set([run]), run[2] and RegisterValue(register, bytes.fromhex(run[2]))
        if mode and run[2] == _mode(bench, span.getMinAddress()):
            mode = None
        disassembler(bench).disassemble(span, span, mode, True)


def put(bench: Bench, state: State) -> None:
    """Into addresses that are clear."""
    listing, equates = bench.program.getListing(), bench.program.getEquateTable()
    put_code(bench, state["_runs"])
    overrides = dict(state["_flows"])
    for instruction in listing.getInstructions(bench.address_set(state["code"]), True):
        wanted = FlowOverride.valueOf(overrides.get(bench.stored(instruction.getMinAddress()), "NONE"))
        if instruction.getFlowOverride() != wanted:
            instruction.setFlowOverride(wanted)
    for (at, data_type, settings), length in zip(state["data"], state["_lengths"], strict=True):
        item = listing.createData(bench.address(at), datatypes.build(bench, data_type), length)
        for name, value in settings.items():
            item.setValue(name, value if isinstance(value, str) else Long(value))
    put_references(bench, state["_references"])
    for at, operand, name, value in state["_equates"]:
        (equates.getEquate(name) or equates.createEquate(name, value)).addReference(bench.address(at), operand)


def _read(bench: Bench, slot: State) -> State:
    return describe(bench, whole_units(bench, bench.address_set(slot["spans"])))


def _write(bench: Bench, slot: State, state: State) -> None:
    addresses = whole_units(bench, bench.address_set(slot["spans"]))
    for function in bench.program.getFunctionManager().getFunctions(
        addresses.subtract(bench.address_set(state["code"])), True
    ):
        if bench.flat.getInstructionAt(function.getEntryPoint()):
            raise InputError(f"The function {function.getName()} has been made of this code. Delete that first.")
    clear(bench, addresses)
    put(bench, state)


UNITS = Kind("units", _read, _write)


def claim(draft: Draft, addresses: Any, thing: str = "units") -> list[Any]:
    return [stretch(thing, draft.bench.stored(span.getMinAddress()), int(span.getLength())) for span in addresses]


def _guard_data(change: Change) -> None:
    if lost := [render.declaration(own) for _, own, _ in change.before["data"] if "undefined" not in str(own)]:
        change.guard = f"This replaces the data that is defined there: {', '.join(lost[:5])}{'…' * (len(lost) > 5)}."


def plan_data(draft: Draft, request: State) -> None:
    bench, start = draft.bench, draft.location(request["target"])
    data_type, encoding = datatypes.typed(draft, request["value"]), request.get("encoding")
    if encoding and not (Charset.isSupported(encoding) and isinstance(data_type, AbstractStringDataType)):
        raise InputError("`encoding` goes with the type string, and is a name such as UTF-8, Shift_JIS or EUC-JP.")
    length = data_type.getLength()
    if isinstance(data_type, AbstractStringDataType) and length < 0:
        length = data_type.getLength(DumbMemBufferImpl(bench.program.getMemory(), start), -1)
    if length <= 0 or data_type.isZeroLength():
        raise InputError(f"{data_type.getName()} has no size at {bench.shown(start)}. Give a type such as char[16].")
    if bench.flat.getMemoryBlock(start).getEnd().subtract(start) < length - 1:
        raise InputError(f"{length} bytes at {bench.shown(start)} run past the end of their section.")
    addresses = whole_units(bench, AddressSet(start, start.add(length - 1)))
    if bench.program.getListing().getInstructions(addresses, True).hasNext():
        raise InputError(f"There is code at {bench.shown(start)}. For a variable of a function, give `variable`.")
    with draft.recording(UNITS, {"spans": bench.stored_spans(addresses)}, "code", "data") as change:
        kept = [each for each in change.before["_references"] if bench.address(each[1]).isExternalAddress()]
        clear(bench, addresses)
        item = bench.program.getListing().createData(start, data_type, length)
        put_references(bench, kept)
        if encoding:
            CharsetSettingsDefinition.CHARSET.setCharset(item, Charset.forName(encoding).name())
    draft.plan.claims += claim(draft, addresses)
    _guard_data(change)
    old = ", ".join(render.declaration(own) for _, own, _ in change.before["data"][:5]) or "undefined"
    text = f" {item.getValue()!r}" if isinstance(data_type, AbstractStringDataType) else ""
    draft.describe("Define data", old, render.declaration(datatypes.plain(data_type)) + text[:200])


def disassemble(draft: Draft, starts: list[Any], thumb: bool | None = None) -> Any:
    """Follows the flow from each address that is not yet code. Returns the new code."""
    bench = draft.bench
    for start in starts:
        if (known := bench.flat.getInstructionContaining(start)) and known.getMinAddress() != start:
            raise InputError(f"{bench.shown(start)} is inside the instruction at {bench.shown(known.getMinAddress())}.")
    seeds, register, mode = AddressSet(), bench.program.getRegister("TMode"), None
    for start in starts:
        if bench.flat.getInstructionAt(start) is None:
            seeds.add(start)
    if seeds.isEmpty():
        return seeds
    if thumb is not None:
        if register is None:
            raise InputError("This processor has no Thumb mode. Leave `thumb` out.")
        mode = RegisterValue(register, BigInteger.valueOf(int(thumb)))
    covered = whole_units(bench, seeds)
    before = describe(bench, covered)
    clear(bench, covered)
    made = disassembler(bench).disassemble(seeds, None, mode, True)
    if not made.contains(seeds):
        raise InputError(f"The bytes at {bench.shown(seeds.subtract(made).getMinAddress())} are not an instruction.")
    addresses = made.union(covered)
    change = Change(UNITS.name, {"spans": bench.stored_spans(addresses)}, before, describe(bench, addresses))
    _guard_data(change)
    draft.plan.changes.append(change)
    draft.plan.claims += claim(draft, addresses)
    draft.plan.provides += claim(draft, made, "code")
    return made
