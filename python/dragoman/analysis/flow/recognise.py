"""Recognises nameless copies of memcpy and its kin, by running their p-code on a few inputs."""

from collections.abc import Callable

from dragoman.analysis import libc, vectors
from dragoman.analysis.flow import pcode
from dragoman.analysis.flow.arithmetic import OPERATIONS
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.records import STACK
from dragoman.engine.pcode_records import Listing

_TO, _FROM, _STACK_TOP, _RETURN = 0x7F010000, 0x7F020000, 0x7F030800, 0x7F040000
_MOST_STEPS = 3000
_TEXT = bytes(range(0x41, 0x41 + 37)) + b"\0" + bytes(range(0x90, 0xFF))
# Each has its arguments in two trials. A hand-written string copy may be the flaw itself, so it must have many callers.
_TRIALS = {
    "memcpy": ((_TO, _FROM, 21), (_TO + 1, _FROM, 90)),
    "memset": ((_TO, 0x5A, 21), (_TO + 1, 0, 90)),
    "aeabi_memset": ((_TO, 21, 0x5A), (_TO + 1, 90, 0)),
    "bzero": ((_TO, 21, 7), (_TO + 1, 90, 7)),
    "strlen": ((_FROM, 0, 0), (_FROM + 30, 1, 1)),
    "strncpy": ((_TO, _FROM, 21), (_TO + 1, _FROM, 90)),
    "strcpy": ((_TO, _FROM, 99), (_TO + 1, _FROM + 30, 99)),
    "strcat": ((_TO, _FROM, 99), (_TO + 1, _FROM + 30, 99)),
}
_HAND_WRITTEN = ("strcpy", "strcat", "strncpy")
MANY_CALLERS = 3


class _Trial:
    """A tiny machine. It has no memory but the two buffers, a stack and the program's constants."""

    def __init__(self, program: Program, arguments: tuple[int, ...]) -> None:
        self._program, self._arguments = program, arguments
        self.word, self.language, self.is_windows = program.machine.word, program.language, program.is_windows
        self.byte_order = program.byte_order
        self.buffers = {_TO: bytearray(b"hello\0".ljust(256, b"\xee")), _FROM: bytearray(_TEXT.ljust(256, b"\xff"))}
        self._memory = self.buffers | {_STACK_TOP & ~0xFFFF: bytearray(0x1000)}
        self._spaces: dict[int, dict[int, int]] = {pcode.REGISTER: {}, pcode.TEMPORARY: {}}

    def argument(self, index: int) -> int:
        return self._arguments[index]

    def read(self, address: int, size: int) -> bytes:
        data = self._memory.get(address & ~0xFFFF, b"")[address & 0xFFFF : (address & 0xFFFF) + size]
        if len(data) < size and self._program.is_fixed(address):
            data = self._program.facts.read(address, size)
        if len(data) < size:
            raise libc.Stop
        return bytes(data)

    def write(self, address: int, data: bytes) -> None:
        start, buffer = address & 0xFFFF, self._memory.get(address & ~0xFFFF, bytearray())
        if start + len(data) > len(buffer):
            raise libc.Stop
        buffer[start : start + len(data)] = data

    def pack(self, number: int, size: int) -> bytes:
        return (number & (1 << 8 * size) - 1).to_bytes(size, self.byte_order)

    def allocate(self, size: int) -> int:
        raise libc.Stop

    def say(self, text: bytes) -> None:
        raise libc.Stop

    def get(self, node: pcode.Varnode) -> int:
        space, offset, size = node
        if space == pcode.CONSTANT:
            return offset & (1 << 8 * size) - 1
        held = self._spaces.get(space)
        data = self.read(offset, size) if held is None else [held.get(at, 0) for at in range(offset, offset + size)]
        return int.from_bytes(data, self.byte_order)

    def set(self, node: pcode.Varnode, value: int) -> None:
        space, offset, size = node
        if space == pcode.MEMORY:
            raise libc.Stop
        self._spaces[space].update(enumerate(self.pack(value, size), offset))

    def run(self, entry: int, code: dict[int, tuple[int, str]], preset: dict[int, int]) -> int:
        program, word = self._program, self.word
        for location, value in [*preset.items(), *zip(program.arguments, self._arguments, strict=False)]:
            if location >= STACK:
                self.write(_STACK_TOP + location - STACK, self.pack(value, word))
            else:
                self.set((pcode.REGISTER, location, program.decoder.slot_sizes.get(location, word)), value)
        self.set((pcode.REGISTER, program.stack_pointer, word), _STACK_TOP)
        depth, at = 0, entry
        for _ in range(_MOST_STEPS):
            if at not in code:
                break
            name, at = self._step(pcode.parse(code[at][1]), at + code[at][0])
            depth += (name in pcode.CALLS) - (name == "RETURN")
            if depth < 0:
                return self.get((pcode.REGISTER, program.result, word))
            at = program.final.get(at, at)
        raise libc.Stop

    def _step(self, ops: list[pcode.RawOp], following: int) -> tuple[str, int]:
        index = 0
        for _ in range(_MOST_STEPS):
            if index >= len(ops):
                return "", following
            name, output, inputs = ops[index]
            index += 1
            if name in ("BRANCH", "CALL") or (name == "CBRANCH" and self.get(inputs[1])):
                if inputs[0][0] != pcode.CONSTANT:
                    return name, inputs[0][1]
                index += pcode.relative(inputs[0]) - 1
            elif name in ("BRANCHIND", "CALLIND", "RETURN"):
                return name, self.get(inputs[0])
            elif name == "STORE":
                self.write(self.get(inputs[1]), self.pack(self.get(inputs[2]), inputs[2][2]))
            elif output is not None:
                self.set(output, self._compute(name, output[2], inputs))
        raise libc.Stop

    def _compute(self, name: str, size: int, inputs: tuple[pcode.Varnode, ...]) -> int:
        if name == "LOAD":
            return self.get((pcode.MEMORY, self.get(inputs[1]), size))
        if name == "PIECE":
            return self.get(inputs[0]) << 8 * inputs[1][2] | self.get(inputs[1])
        if name == "CALLOTHER":
            operands = [(self.get(node), node[2]) for node in inputs[1:]]
            if (result := vectors.compute(self._program.machine.operations[inputs[0][1]], operands, size)) is not None:
                return result
        if name not in OPERATIONS:
            raise libc.Stop
        return int(OPERATIONS[name](self.get(inputs[0]), self.get(inputs[-1]), inputs[0][2]))


def library_copy(program: Program, entry: int, listing_of: Callable[[int], Listing], callers: int) -> str | None:
    """The name of the library function that this one behaves as."""
    functions = [entry]
    for function in functions:
        functions += [callee for callee in program.needs.get(function, ()) if callee not in functions]
        if len(functions) > 3 or function in program.imports:
            return None
    listings = [listing_of(function) for function in functions]
    code = {at: (length, text) for own in listings for at, length, text in zip(*own[:3], strict=True)}
    results: dict[tuple[int, ...], tuple[int, dict[int, bytearray]] | None] = {}

    def behaves_as(name: str, arguments: tuple[int, ...]) -> bool:
        if arguments not in results:
            trial = _Trial(program, arguments)
            try:
                results[arguments] = trial.run(entry, code, listings[0].preset), trial.buffers
            except libc.Stop:
                results[arguments] = None
        if (actual := results[arguments]) is None:
            return False
        expected = _Trial(program, arguments)
        result = libc.MODELS[name](expected)
        return actual[1] == expected.buffers and (name != "strlen" or actual[0] & 0xFFFFFFFF == result)

    names = [name for name in _TRIALS if name not in _HAND_WRITTEN or callers >= MANY_CALLERS or not program.imports]
    return next((name for name in names if all(behaves_as(name, trial) for trial in _TRIALS[name])), None)
