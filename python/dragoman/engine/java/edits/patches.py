"""The bytes at an address."""

from typing import Any

from ghidra.app.util import PseudoDisassembler, PseudoDisassemblerContext
from ghidra.program.model.address import AddressSet
from ghidra.program.model.mem import ByteMemBufferImpl
from java.lang import Exception as JavaException

from dragoman.engine.edit_records import State
from dragoman.engine.java import exporter
from dragoman.engine.java.edits import assembly, units
from dragoman.engine.java.edits.base import Bench, Draft, Kind
from dragoman.errors import InputError
from dragoman.text import counted

_SHOWN_BYTES = 256


def _span(bench: Bench, slot: State) -> Any:
    start = bench.address(slot["at"])
    return AddressSet(start, start.add(slot["length"] - 1))


def _code_touched(bench: Bench, slot: State) -> Any:
    code = AddressSet()
    for instruction in bench.program.getListing().getInstructions(units.whole_units(bench, _span(bench, slot)), True):
        code.add(instruction.getMinAddress(), instruction.getMaxAddress())
    return code


def _read(bench: Bench, slot: State) -> State:
    held = bytes(bench.flat.getBytes(bench.address(slot["at"]), slot["length"]))
    return {"bytes": held.hex(), "_units": units.describe(bench, _code_touched(bench, slot))}


def _write(bench: Bench, slot: State, state: State) -> None:
    """What was code is code afterwards too, and so is assembly that goes into undefined bytes."""
    code, old = _code_touched(bench, slot), state.get("_units")
    runs = units.describe(bench, code)["_runs"]
    if old:
        code.add(bench.address_set(old["code"]))
    units.clear(bench, code)
    bench.flat.setBytes(bench.address(slot["at"]), bytes.fromhex(state["bytes"]))
    if old:
        units.put(bench, old)
    else:
        new = bench.stored_spans(_span(bench, slot).subtract(code)) if state.get("_is_code") else []
        if runs and new and bench.address(runs[-1][1]).isSuccessor(bench.address(new[0][0])):
            runs[-1][1] = new.pop(0)[1]
        units.put_code(bench, runs + [[*span, None] for span in new])


BYTES = Kind("bytes", _read, _write)


def plan_patch(draft: Draft, request: State) -> None:
    bench, start = draft.bench, draft.location(request["target"])
    if not bench.program.getMemory().getAllInitializedAddressSet().contains(start):
        raise InputError(f"{bench.shown(start)} has no bytes in the file, so it cannot be patched.")
    is_code = bool(request.get("assembly"))
    new = assembly.assemble(bench, start, request["assembly"]) if is_code else bytes.fromhex(request["bytes"])
    if _room(bench, start) < len(new):
        raise InputError(f"{len(new)} bytes at {bench.shown(start)} run past the end of their section.")
    first, last = (bench.flat.getInstructionContaining(address) for address in (start, start.add(len(new) - 1)))
    left = 0 if last is None else int(last.getMaxAddress().subtract(start)) + 1 - len(new)
    if left and request.get("pad"):
        new += assembly.padding(bench, start, left)
    slot = {"at": request["target"], "length": len(new)}
    change = draft.change(BYTES, slot, {"bytes": new.hex(), "_is_code": is_code})
    if not draft.plan.changes:
        raise InputError(f"{bench.shown(start)} already holds those bytes.")
    draft.plan.claims += units.claim(draft, _span(bench, slot).union(_code_touched(bench, slot)))
    warnings = draft.plan.warnings
    if first is not None and first.getMinAddress() != start and is_code:
        warnings.append(f"It starts inside the instruction at {bench.shown(first.getMinAddress())}.")
    old_lines, _ = _decoded(bench, start, bytes.fromhex(change.before["bytes"]), is_code)
    new_lines, reach = _decoded(bench, start, new, is_code)
    if left and not request.get("pad") and reach != len(new) + left and len(new) <= _SHOWN_BYTES:
        warnings.append(
            f"It leaves {counted(left, 'byte')} of `{last}`, which would run as something else. "
            "With `pad`, NOPs fill the rest."
        )
    elif not left and reach > len(new):
        warnings.append("Its last instruction is cut short, and would take in the bytes after it.")
    owner = bench.flat.getFunctionContaining(start)
    for function in bench.program.getFunctionManager().getFunctions(_span(bench, slot), True):
        if owner is not None and function != owner:
            warnings.append(f"It runs over the end of {owner.getName()} into {function.getName()}.")
    if cause := exporter.why_unwritable(bench.program, start, len(new)):
        warnings.append(f"It {cause}, so an exported file will not have it.")
    draft.describe(f"Patch {counted(len(new), 'byte')}", old_lines, new_lines)


def _decoded(bench: Bench, start: Any, data: bytes, is_code: bool) -> tuple[str, int]:
    """`data` as it would read at `start`, and how far from there its last instruction ends."""
    first = bench.flat.getInstructionContaining(start)
    if first is None and not is_code:
        return data[:_SHOWN_BYTES].hex(" ") + " …" * (len(data) > _SHOWN_BYTES), len(data)
    origin = start if first is None else first.getMinAddress()
    lead = int(start.subtract(origin))
    window = bytearray(bench.flat.getBytes(origin, min(lead + len(data) + 16, _room(bench, origin))))
    window[lead : lead + len(data)] = data
    lines, position = [], 0
    while position < lead + min(len(data), _SHOWN_BYTES):
        address = origin.add(position)
        text, length = _decode(bench, origin, address, bytes(window[position:]))
        lines.append(f"{bench.shown(address)}  {window[position : position + length].hex()}  {text}")
        position += length
    if len(data) > _SHOWN_BYTES:
        return "\n".join([*lines, "…"]), len(data)
    # An operand that is changed in place leaves a whole instruction.
    return "\n".join(lines), position - lead


def _room(bench: Bench, address: Any) -> int:
    return int(bench.flat.getMemoryBlock(address).getEnd().subtract(address)) + 1


def _decode(bench: Bench, origin: Any, address: Any, data: bytes) -> tuple[str, int]:
    """In the mode, such as ARM or Thumb, that holds at `origin`."""
    program_context, language = bench.program.getProgramContext(), bench.program.getLanguage()
    context = PseudoDisassemblerContext(program_context)
    if program_context.getBaseContextRegister().getBitLength():
        context.setFutureRegisterValue(address, program_context.getDisassemblyContext(origin))
    context.flowStart(address)
    padded = data[:32].ljust(32, b"\0")
    try:
        length = language.parse(ByteMemBufferImpl(address, padded, language.isBigEndian()), context, False).getLength()
        return str(PseudoDisassembler(bench.program).disassemble(address, padded, context)), int(length)
    except JavaException:
        return "(not an instruction)", int(language.getInstructionAlignment())
