"""An emulated process: the program's memory, a stack and a heap, and models in place of its imports."""

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Any

from dragoman.addresses import signed, unsigned
from dragoman.analysis import libc, vectors
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.records import STACK
from dragoman.engine.pcode_records import Fault
from dragoman.errors import DragomanError
from dragoman.facts.intervals import Intervals
from dragoman.task import Task

if TYPE_CHECKING:
    from dragoman.engine.java.emulator import Emulator

_STACK_BYTES, _HEAP_BYTES, _SCRATCH_BYTES = 1 << 18, 1 << 25, 1 << 16
_LARGEST_BLANK = 1 << 24  # of a section with no bytes in the file
_MOST_OUTPUT = 1 << 16
FEW_ARGUMENTS = 4  # that are looked at where it is not known how many there are
_REGISTER_GAP = 4096  # bytes that cost less to copy than another call to Java does
_SLICE = 2000  # steps between looks at the Stop button
_LINK_REGISTERS = ("lr", "ra", "x30", "LR")
_THREAD_REGISTERS = ("FS_OFFSET", "GS_OFFSET", "tpidr_el0")
# Operations that change nothing that a single thread can see.
_IDLE = ("LOCK", "UNLOCK", "setISAMode", "prefetch", "HintPreloadData", "DataMemoryBarrier", "SYNC", "synch", "hint")


class OutOfSteps(Exception):
    pass


class Process:
    def __init__(self, program: Program, emulator: Emulator, task: Task, strict: bool) -> None:
        """Unless it is `strict`, a stray pointer reads zeros."""
        self.program, self.emulator, self._task, self._strict = program, emulator, task, strict
        machine, facts = program.machine, program.facts
        self.word, self.language, self.is_windows = machine.word, program.language, program.is_windows
        self.byte_order = program.byte_order
        self.output = b""
        self.unmodelled: set[str] = set()  # the imports that were called and have no model
        self._composed: list[tuple[int, bytes]] = []  # what models have written
        own = "loaded AND address >> 48 NOT BETWEEN 0x7001 AND 0x7fff"
        sections = [
            (unsigned(a), unsigned(b), *rest)
            for a, b, *rest in facts.rows(
                f"SELECT address, end, initialized, permissions LIKE '%w%' FROM sections WHERE {own}"
            )
        ]
        self._scratch = _free_space(sections, self.word)
        self.end = self._scratch  # where the emulated function returns to
        self._stack, self.heap = self._scratch + _SCRATCH_BYTES, self._scratch + _SCRATCH_BYTES + _STACK_BYTES
        self._heap_end = self.heap
        self._writable = [
            (start, min(end + 1, start + _LARGEST_BLANK)) for start, end, _, writable in sections if writable
        ]
        spans = [*((start, end) for start, end, *_ in sections), (self._scratch, self.heap + _HEAP_BYTES - 1)]
        self._mapped = Intervals(spans)
        for start, end, initialized, _ in sections:
            size = end + 1 - start
            emulator.write(start, facts.read(signed(start), size) if initialized else bytes(min(size, _LARGEST_BLANK)))
        emulator.write(self._scratch, bytes(self.heap - self._scratch))
        if strict:
            emulator.forbid(_gaps(spans, 256**self.word))
        elif not self._mapped.find(0):
            emulator.write(0, bytes(0x1000))
        self._hook_imports()
        self._registers = _runs(machine.registers)
        for offset, size in self._registers:
            emulator.write_register(offset, bytes(size))
        for name in set(_THREAD_REGISTERS) & machine.registers.keys():
            self.set_register(machine.registers[name][0], self._scratch + _SCRATCH_BYTES - 0x1000)

    def _hook_imports(self) -> None:
        program = self.program
        self.hooks = {unsigned(at): program.imports[to] for at, to in program.final.items() if to in program.imports}
        addresses: dict[int, int] = {}
        for slot, imported in program.import_slots.items():
            if imported not in addresses:
                addresses[imported] = self._scratch + 16 + 4 * len(addresses)
                self.hooks[addresses[imported]] = program.imports[imported]
            self.emulator.write(unsigned(slot), self.pack(addresses[imported], self.word))

    def pack(self, number: int, size: int) -> bytes:
        return (number & (1 << 8 * size) - 1).to_bytes(size, self.byte_order)

    def is_mapped(self, address: int) -> bool:
        return self._mapped.find(address) is not None

    def read(self, address: int, size: int) -> bytes:
        if size and not self.is_mapped(address) and (self._strict or address + size >= 256**self.word):
            raise libc.Stop(f"it passed {address:#x}, where there is no memory")
        return self.emulator.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        if data and not (self.is_mapped(address) and self.is_mapped(address + len(data) - 1)):
            raise libc.Stop(f"it passed {address:#x}, where there is no memory for {len(data)} bytes")
        self.emulator.write(address, data)
        self._composed = [*self._composed[-255:], (address, data)]

    def was_composed(self, address: int, data: bytes) -> bool:
        """Whether these bytes end with what a library call wrote there."""
        return any(
            at < address + len(data)
            and data[max(at - address, 0) :]
            == written[max(address - at, 0) :][: address + len(data) - max(at, address)]
            for at, written in self._composed
        )

    def allocate(self, size: int) -> int:
        address, rounded = self._heap_end, size - size % 16 + 32
        if address + rounded > self.heap + _HEAP_BYTES:
            raise libc.Stop(f"it allocated over {_HEAP_BYTES >> 20} MB")
        self.emulator.write(address, bytes(rounded))
        self._heap_end += rounded
        return address

    def say(self, text: bytes) -> None:
        self.output = (self.output + text)[:_MOST_OUTPUT]

    def register(self, slot: int) -> int:
        return int.from_bytes(self.emulator.read_register(slot, self.word), self.byte_order)

    def set_register(self, slot: int, value: int) -> None:
        self.emulator.write_register(slot, self.pack(value, self.program.decoder.slot_sizes.get(slot, self.word)))

    @property
    def stack_pointer(self) -> int:
        return self.register(self.program.stack_pointer)

    @property
    def result(self) -> int:
        return self.register(self.program.result)

    def argument(self, index: int) -> int:
        """At a function's entry."""
        if index >= len(self.program.arguments):
            raise libc.Stop("it passed too many arguments")
        location = self.program.arguments[index]
        if location < STACK:
            return self.register(location)
        return int.from_bytes(self.emulator.read(self.stack_pointer + location - STACK, self.word), self.byte_order)

    def first_arguments(self) -> list[int]:
        return [self.argument(index) for index in range(min(FEW_ARGUMENTS, len(self.program.arguments)))]

    def enter(self, function: int, arguments: list[int], preset: dict[int, int]) -> None:
        """Set up a call that returns to `end`."""
        program, machine = self.program, self.program.machine
        top = self.heap - 0x1000 - machine.stack_shift
        for slot, value in {**preset, program.stack_pointer: top}.items():
            self.set_register(slot, value)
        for location, value in zip(program.arguments, arguments, strict=False):
            if location < STACK:
                self.set_register(location, value)
            else:
                self.emulator.write(top + location - STACK, self.pack(value, self.word))
        if machine.stack_shift:
            self.emulator.write(top, self.pack(self.end, self.word))
        elif (link := self._link_register()) is not None:
            self.set_register(link, self.end)
        if "t9" in machine.registers:  # MIPS code finds its globals from its own address
            self.set_register(machine.registers["t9"][0], function)
        self.emulator.jump(unsigned(function))

    def _link_register(self) -> int | None:
        registers = self.program.machine.registers
        return next((registers[name][0] for name in _LINK_REGISTERS if name in registers), None)

    def return_address(self) -> int:
        """At a function's entry."""
        link = None if self.program.machine.stack_shift else self._link_register()
        return (
            int.from_bytes(self.emulator.read(self.stack_pointer, self.word), self.byte_order)
            if link is None
            else self.register(link)
        )

    def leave(self, result: int, purge: int = 0, to: int | None = None) -> None:
        """At a function's entry, return from it."""
        target = self.return_address() if to is None else to
        self.set_register(self.program.result, result)
        self.set_register(self.program.stack_pointer, self.stack_pointer + self.program.machine.stack_shift + purge)
        self.emulator.jump(target)

    def call_library(self, site: int) -> int | None:
        """At an import's entry, carry it out and return from it. The result is None where it has no model."""
        name = self.hooks[self.emulator.counter]
        self.emulator.steps += 1
        if model := libc.find(name):
            try:
                result = int(model(self))
            except libc.Stop as stop:
                raise Fault(site, str(stop) if isinstance(stop, libc.Exit) else f"in {name}, {stop}") from None
        else:
            result = None
            self.unmodelled.add(name)
        self.leave(result or 0, self.program.machine.purges.get(name, 0))
        return result

    def run(self, stops: Container[int], until_step: int) -> tuple[int, int]:
        """Run on to one of `stops`, which must hold the hooks. Returns the last instruction's address, and the next."""
        emulator = self.emulator
        while emulator.steps < until_step:
            self._task.check()
            last, at = emulator.run(stops, min(_SLICE, until_step - emulator.steps), self.extra)
            if at in stops:
                return last, at
            if not self.is_mapped(at):
                raise Fault(last, f"it jumped to {at:#x}, where there is no code")
        raise OutOfSteps

    @staticmethod
    def extra(name: str, operands: list[tuple[int, int]], size: int) -> int | None:
        return 0 if name in _IDLE else vectors.compute(name, operands, size)

    def save_registers(self) -> list[bytes]:
        return [self.emulator.read_register(*run) for run in self._registers]

    def restore_registers(self, saved: list[bytes]) -> None:
        for (offset, _), data in zip(self._registers, saved, strict=True):
            self.emulator.write_register(offset, data)

    def snapshot(self) -> dict[int, bytes]:
        """All the memory that code may write."""
        spans = [*self._writable, (self._stack, self.heap), (self.heap, self._heap_end)]
        return {start: self.emulator.read(start, end - start) for start, end in spans}

    def place(self, address: int) -> str:
        if self._stack <= address < self.heap:
            return "stack"
        return "heap" if 0 <= address - self.heap < _HEAP_BYTES else "global"


def changes(before: dict[int, bytes], after: dict[int, bytes], gap: int = 3) -> Iterator[tuple[int, bytes]]:
    """The runs of bytes that differ. A few bytes that happen to keep their value do not end a run."""
    import numpy as np

    for start, new in after.items():
        old = before.get(start, b"").ljust(len(new), b"\0")
        if old != new:
            differing = np.flatnonzero(np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8))
            for run in np.split(differing, np.flatnonzero(np.diff(differing) > gap + 1) + 1):
                yield start + int(run[0]), new[run[0] : run[-1] + 1]


def _free_space(sections: list[Any], word: int) -> int:
    size = _SCRATCH_BYTES + _STACK_BYTES + _HEAP_BYTES
    for start in range(0x70000000, 0, -0x4000000) if word >= 4 else ():
        if all(end < start or start + size <= first for first, end, *_ in sections):
            return start
    raise DragomanError("Emulation needs a 32-bit or 64-bit program with room for a stack and a heap.")


def _gaps(spans: list[tuple[int, int]], top: int) -> Iterator[tuple[int, int]]:
    """Code may read a little past the end of a section, within its page."""
    free = 0
    for start, end in [*sorted(spans), (top, top)]:
        if start - start % 0x1000 > free:
            yield free, start - start % 0x1000 - 1
        free = max(free, (end | 0xFFF) + 1)


def _runs(registers: dict[str, tuple[int, int]]) -> list[tuple[int, int]]:
    """The register file as a few contiguous spans, without the processor's context."""
    context, context_size = registers.get("contextreg", (-1, 0))
    runs: list[tuple[int, int]] = []
    for offset, size in sorted(registers.values()):
        if 0 <= offset - context < context_size:
            continue
        start, length = runs[-1] if runs else (0, 0)
        if runs and offset <= start + length + _REGISTER_GAP and not start < context < offset:
            runs[-1] = start, max(length, offset + size - start)
        else:
            runs.append((offset, size))
    return runs
