"""The bytes at an address."""

from typing import Any

from ghidra.app.cmd.disassemble import DisassembleCommand
from ghidra.app.util import PseudoDisassembler, PseudoDisassemblerContext
from ghidra.program.model.address import AddressSet
from ghidra.program.model.mem import ByteMemBufferImpl
from ghidra.program.model.symbol import RefTypeFactory, SourceType
from ghidra.util.task import TaskMonitor
from java.lang import Exception as JavaException

from dragoman.engine.edit_records import Plan, State
from dragoman.engine.java.edits.assembly import assemble
from dragoman.engine.java.edits.base import Bench, source_type
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError

_SHOWN_BYTES = 256


def plan(bench: Bench, request: State) -> Plan:
    start = bench.address(request["target"])
    if not bench.program.getMemory().getAllInitializedAddressSet().contains(start):
        raise InputError(f"{bench.shown(start)} has no bytes in the file, so it cannot be patched.")
    new = assemble(bench, start, request["assembly"]) if request.get("assembly") else bytes.fromhex(request["bytes"])
    if bench.flat.getMemoryBlock(start).getEnd().subtract(start) < len(new) - 1:
        raise InputError(f"{len(new)} bytes at {bench.shown(start)} run past the end of their section.")
    slot = {"at": request["target"], "length": len(new)}
    before, after = read(bench, slot), {"bytes": new.hex()}
    if before["bytes"] == after["bytes"]:
        raise InputError(f"{bench.shown(start)} already holds those bytes.")
    shown = [_show(bench, start, bytes.fromhex(state["bytes"])) for state in (before, after)]
    planned = Plan("patch", slot, before, after, slot["at"], f"Patch {len(new)} byte{'s' * (len(new) > 1)}", *shown)
    first, last = (bench.flat.getInstructionContaining(address) for address in (start, start.add(len(new) - 1)))
    if first is not None and first.getMinAddress() != start:
        planned.warnings.append(f"It starts inside the instruction at {bench.shown(first.getMinAddress())}.")
    if last is not None and (left := last.getMaxAddress().subtract(start) + 1 - len(new)):
        planned.warnings.append(f"It leaves {left} of the bytes of `{last}`, which will run as other instructions.")
    return planned


def _show(bench: Bench, start: Any, data: bytes) -> str:
    """`data` as it would read at `start`: instructions where there is code now, and otherwise hex."""
    first = bench.flat.getInstructionContaining(start)
    if first is None:
        return data[:_SHOWN_BYTES].hex(" ") + " …" * (len(data) > _SHOWN_BYTES)
    origin = first.getMinAddress()
    lead = int(start.subtract(origin))
    window = bytearray(bench.flat.getBytes(origin, min(lead + len(data) + 16, _room(bench, origin))))
    window[lead : lead + len(data)] = data
    lines, position = [], 0
    while position < min(lead + len(data), _SHOWN_BYTES):
        address = origin.add(position)
        text, length = _decode(bench, address, bytes(window[position:]))
        lines.append(f"{bench.shown(address)}  {window[position : position + length].hex()}  {text}")
        position += length
    return "\n".join(lines)


def _room(bench: Bench, address: Any) -> int:
    return int(bench.flat.getMemoryBlock(address).getEnd().subtract(address)) + 1


def _decode(bench: Bench, address: Any, data: bytes) -> tuple[str, int]:
    context = PseudoDisassemblerContext(bench.program.getProgramContext())
    context.flowStart(address)
    language = bench.program.getLanguage()
    try:
        buffer = ByteMemBufferImpl(address, data[:32].ljust(32, b"\0"), language.isBigEndian())
        length = language.parse(buffer, context, False).getLength()
        return str(PseudoDisassembler(bench.program).disassemble(address, data[:32].ljust(32, b"\0"), context)), length
    except JavaException:
        return "(not an instruction)", int(language.getInstructionAlignment())


def _extent(bench: Bench, slot: State) -> Any:
    """The whole instructions that the slot touches, with the branch that owns a delay slot."""
    start = bench.address(slot["at"])
    end = start.add(slot["length"] - 1)
    first = bench.flat.getInstructionContaining(start)
    while first is not None and first.isInDelaySlot():
        first = first.getPrevious()
    extent = AddressSet()
    for instruction in bench.program.getListing().getInstructions(
        start if first is None else first.getMinAddress(), True
    ):
        if instruction.getMinAddress().compareTo(end) > 0 and not instruction.isInDelaySlot():
            break
        extent.add(instruction.getMinAddress(), instruction.getMaxAddress())
    return extent


def read(bench: Bench, slot: State) -> State:
    extent, references = _extent(bench, slot), []
    for source in bench.program.getReferenceManager().getReferenceSourceIterator(extent, True):
        references += [
            [bench.stored(source), bench.stored(reference.getToAddress()), int(reference.getReferenceType().getValue()),
             source_name(reference.getSource()), int(reference.getOperandIndex())]
            for reference in bench.flat.getReferencesFrom(source)
            if bench.spaces.key_of(reference.getToAddress()) is not None and reference.getSource() != SourceType.DEFAULT
        ]  # fmt: skip
    return {
        "bytes": bytes(bench.flat.getBytes(bench.address(slot["at"]), slot["length"])).hex(),
        "_code": [[bench.stored(span.getMinAddress()), bench.stored(span.getMaxAddress())] for span in extent],
        "_references": references,
    }


def write(bench: Bench, slot: State, state: State) -> None:
    listing, code = bench.program.getListing(), _extent(bench, slot)
    for start, end in state.get("_code", ()):
        code.add(bench.address(start), bench.address(end))
    context = bench.program.getProgramContext()
    spans = [(span.getMinAddress(), span.getMaxAddress()) for span in code]
    modes = [
        context.getDisassemblyContext(start) if context.getBaseContextRegister().getBitLength() else None
        for start, _ in spans
    ]
    for start, end in spans:
        listing.clearCodeUnits(start, end, False)
    bench.flat.setBytes(bench.address(slot["at"]), bytes.fromhex(state["bytes"]))
    for (start, end), mode in zip(spans, modes, strict=True):
        _disassemble(bench, start, end, mode)
    for source, target, kind, origin, operand in state.get("_references", ()):
        ends = bench.address(source), bench.address(target)
        if ends[1].isMemoryAddress():
            manager = bench.program.getReferenceManager()
            manager.addMemoryReference(*ends, RefTypeFactory.get(kind), source_type(origin), operand)


def _disassemble(bench: Bench, start: Any, end: Any, mode: Any) -> None:
    """Every byte that was code becomes code again, even after a new jump or return."""
    span = AddressSet(start, end)
    command = DisassembleCommand(span, span, True)
    command.enableCodeAnalysis(False)
    if mode is not None:
        command.setInitialContext(mode)
    command.applyTo(bench.program, TaskMonitor.DUMMY)
