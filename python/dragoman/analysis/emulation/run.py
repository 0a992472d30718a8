"""Runs one function, and reports what it did."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from dragoman.addresses import signed, unsigned
from dragoman.analysis import libc
from dragoman.analysis.emulation.process import OutOfSteps, Process, changes
from dragoman.analysis.emulation.route import Route
from dragoman.analysis.emulation.texts import as_text, text_at
from dragoman.analysis.emulation.walk import Limits, Walk
from dragoman.analysis.flow.arithmetic import to_signed
from dragoman.analysis.flow.parts import name_of
from dragoman.analysis.flow.whole import Flow
from dragoman.analysis.libc import LONGEST
from dragoman.engine.pcode_records import Fault
from dragoman.errors import InputError
from dragoman.facts.targets import resolve
from dragoman.task import Task
from dragoman.text import counted, one_line

_MOST_CALLS = 50
_MOST_WRITES = 30
_SHOWN_BYTES = 256
_SPARE_BYTES = 256  # after each argument, so that a result that is a little longer has room
_SETUP_STEPS = 300_000


class Start(Protocol):
    def __call__(self, strict: bool) -> Process: ...


@contextmanager
def emulating(flow: Flow, task: Task) -> Iterator[Start]:
    """Gives a way to start fresh processes."""
    program = flow.program
    with flow.workspace.engine(task) as engine:
        from dragoman.engine.java.emulator import Emulator

        yield lambda strict: Process(program, engine.part(Emulator), task, strict)


def emulate(
    flow: Flow,
    task: Task,
    function: int,
    arguments: list[str | int],
    memory: dict[str, str],
    site: int | None,
    steps: int,
) -> dict[str, Any]:
    """With `site`, the arguments are what the caller passes there."""
    facts, program = flow.facts, flow.program
    if len(arguments) > len(program.arguments):
        raise InputError(f"A function can be given at most {len(program.arguments)} arguments.")
    with emulating(flow, task) as start:
        process = start(strict=site is None)
        for place, content in memory.items():
            address, data = unsigned(resolve(facts, place)), _bytes_of(content)
            if not process.is_mapped(address + max(len(data) - 1, 0)):
                raise InputError(f"{counted(len(data), 'byte')} at {one_line(place, 40)} would pass the end of memory.")
            process.emulator.write(address, data)
        values = [_argument(flow, process, argument) for argument in arguments]
        if site is None:
            process.enter(function, values, flow.listing(function).preset)
        else:
            _reach(flow, process, function, site)
            values = process.first_arguments()
        process.emulator.steps, process.output = 0, b""
        process.unmodelled.clear()
        before, top = process.snapshot(), process.stack_pointer
        calls, outcome = _run(flow, process, steps)
        written = [
            (at, data) for at, data in changes(before, process.snapshot()) if process.place(at) != "stack" or at > top
        ]
        return outcome | {
            "steps": process.emulator.steps,
            "arguments": [_shown(process, value, with_text=False) for value in values],
            **({"output": process.output.decode(errors="replace")} if process.output else {}),
            "memory_written": [_written_row(flow, process, values, *change) for change in written[:_MOST_WRITES]],
            "calls": calls[:_MOST_CALLS],
            "notes": _notes(process, len(calls), len(written)),
        }


def _bytes_of(text: str) -> bytes:
    kind, _, rest = text.partition(":")
    kind = kind.strip().lower()
    try:
        if kind == "hex":
            return bytes.fromhex(re.sub(r"0x|\\x|,", " ", rest))
        if kind == "buffer" and 0 <= int(rest, 0) <= LONGEST:
            return bytes(int(rest, 0))
    except ValueError:
        pass
    if kind in ("hex", "buffer"):
        raise InputError(
            f"{one_line(text, 40)!r} cannot be read. Write hex:4142ff, or buffer:64 (at most {LONGEST >> 20} MB)."
        )
    if kind == "wide":
        return rest.encode("utf-16-le", "replace") + b"\0\0"
    return (rest if kind == "text" else text).encode(errors="replace") + b"\0"


def _argument(flow: Flow, process: Process, given: str | int) -> int:
    if isinstance(given, int) or re.fullmatch(r"\s*[-+]?(0[xX][0-9a-fA-F]+|\d{1,20})\s*", given):
        number = given if isinstance(given, int) else int(given, 16 if "x" in given.lower() else 10)
        if not -(256**process.word // 2) <= number < 256**process.word:
            raise InputError(f"{number:#x} does not fit this program's {8 * process.word}-bit arguments.")
        return number % 256**process.word
    if given.startswith("&"):
        return unsigned(resolve(flow.facts, given))
    data = _bytes_of(given)
    if len(data) > LONGEST:
        raise InputError(f"An argument holds at most {LONGEST >> 20} MB.")
    try:
        address = process.allocate(len(data) + _SPARE_BYTES)
    except libc.Stop:
        raise InputError("Together, the arguments do not fit the emulated heap. Make them smaller.") from None
    process.emulator.write(address, data)
    return address


def _reach(flow: Flow, process: Process, function: int, site: int) -> None:
    program, shown = flow.program, flow.facts.addresses.format
    caller = flow.holder(site)
    if caller is None or function not in program.callees.get(site, ()):
        sites = ", ".join(map(shown, program.sites_calling(function)[:10]))
        raise InputError(
            f"{shown(site)} does not call {name_of(flow.facts, function)}. It is called at: {sites or 'nowhere'}."
        )
    walk = Walk(process, Route(program, caller, flow.listing(caller)), {site}, Limits(_SETUP_STEPS, _SETUP_STEPS))
    if not any(event.kind == "call" and event.site == site for event in walk.events()):
        raise InputError(f"The emulator could not get to the call at {shown(site)}. Give the arguments yourself.")


def _run(flow: Flow, process: Process, steps: int) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    program, shown, end = flow.program, flow.facts.addresses.format, process.return_address()
    stops = {end, end & ~1, *process.hooks, *map(unsigned, program.functions)}
    calls: list[dict[str, Any]] = []
    try:
        last, at = process.run(stops, steps)
        while at not in (end, end & ~1):
            if at not in process.hooks:
                calls.append({"site": shown(signed(last)), "name": name_of(flow.facts, signed(at))})
                last, at = process.run(stops, steps)
                continue
            row = {"site": shown(signed(last)), "name": process.hooks[at]}
            if len(calls) < _MOST_CALLS:
                row["arguments"] = _library_arguments(process, process.hooks[at])
            calls.append(row)
            result = process.call_library(last)
            row["result"] = "not modelled: 0" if result is None else f"{result:#x}"
            at = process.emulator.counter
            if at not in stops or process.emulator.steps >= steps:
                last, at = process.run(stops, steps)
    except Fault as fault:
        return calls, {"status": "stopped", "reason": str(fault), "at": shown(signed(fault.address))}
    except OutOfSteps:
        reason = f"it ran for {counted(steps, 'step')}; allow more with `steps`"
        return calls, {"status": "out of steps", "reason": reason, "at": shown(signed(process.emulator.counter))}
    result, text = process.result, text_at(process, process.result)
    outcome = {"status": "returned", "result": f"{result:#x}", "result_as_int": to_signed(result & 0xFFFFFFFF, 4)}
    return calls, outcome | ({"result_text": text} if text else {})


def _library_arguments(process: Process, name: str) -> str:
    """Up to the last one that the data flow's model of the call speaks of."""
    program = process.program
    model = program.library.find(name) or {}
    spoken_of = [model[key] for key in ("to", "format", "needle") if key in model]
    spoken_of += [int(digit) for size in model.get("size", ()) for digit in re.findall(r"[as](\d)", size)]
    count = min(max([1 if "copies" in model else 0, *spoken_of]) + 1, len(program.arguments))
    return ", ".join(_shown(process, process.argument(n), with_text=n != model.get("to")) for n in range(count))


def _shown(process: Process, value: int, with_text: bool) -> str:
    text = text_at(process, value) if with_text else None
    return f'"{one_line(text, 120)}"' if text else f"{value:#x}"


def _written_row(flow: Flow, process: Process, arguments: list[int], address: int, data: bytes) -> dict[str, Any]:
    where = process.place(address)
    inside = [
        (address - value, number)
        for number, value in enumerate(arguments, 1)
        if process.is_mapped(value) and 0 <= address - value < _SPARE_BYTES and process.place(value) == where
    ]
    if inside and (where != "global" or not min(inside)[0]):
        where = f"argument {min(inside)[1]}" + f" + {min(inside)[0]}" * bool(min(inside)[0])
    elif where == "global":
        where = flow.facts.name_at(signed(address)) or where
    row = {"address": f"{address:#x}", "where": where, "size": len(data), "hex": data[:_SHOWN_BYTES].hex()}
    return row | ({"text": text} if len(data) > 1 and (text := as_text(data)) else {})


def _notes(process: Process, calls: int, writes: int) -> list[str]:
    notes = []
    if unknown := ", ".join(sorted(process.unmodelled)):
        notes.append(f"These calls have no model and returned 0, so the result may differ from a real run: {unknown}.")
    if calls > _MOST_CALLS:
        notes.append(f"These are {_MOST_CALLS} of {calls:,} calls.")
    if writes > _MOST_WRITES:
        notes.append(f"These are {_MOST_WRITES} of {writes:,} runs of written bytes.")
    return notes
