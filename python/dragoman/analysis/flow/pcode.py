"""Parses an instruction's p-code, and cuts it into straight pieces whose operands are ready for the lifter.

Registers are tracked in *slots* of at most one word. A vector register is several slots.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from dragoman.analysis.flow.arithmetic import to_signed
from dragoman.engine.pcode_records import Machine

CONSTANT, TEMPORARY, REGISTER, MEMORY, WIDE = range(5)
_SPACES = {"const": CONSTANT, "unique": TEMPORARY, "register": REGISTER}
_VARNODE = re.compile(r"\(([^,()]+), 0x([0-9a-f]+), (\d+)")
_NAME = re.compile(r" (?:INT_)?([A-Z0-9_]{2,}) ")
_BRANCHES = frozenset({"BRANCH", "CBRANCH", "BRANCHIND", "RETURN"})
CALLS = frozenset({"CALL", "CALLIND"})
_ACTS = _BRANCHES | CALLS | {"STORE"}
_KEPT_INSTRUCTIONS = 30_000

Varnode = tuple[int, int, int]  # space, offset, size
# Space; a value, offset, slot or tuple of slots from the lowest; size; bytes above the slot's lowest.
Operand = tuple[int, Any, int, int]


class RawOp(NamedTuple):
    name: str
    output: Varnode | None
    inputs: tuple[Varnode, ...]


class Op(NamedTuple):
    name: str
    output: Operand | None
    inputs: tuple[Operand, ...]
    reads: int = 0  # masks of slots
    writes: int = 0


@lru_cache(maxsize=1 << 16)
def _raw_op(text: str) -> RawOp:
    nodes = [(_SPACES.get(space, MEMORY), int(offset, 16), int(size)) for space, offset, size in _VARNODE.findall(text)]
    name = match[1] if (match := _NAME.search(text)) else "UNIMPLEMENTED"
    return RawOp(name, nodes[0], tuple(nodes[1:])) if text.startswith("(") else RawOp(name, None, tuple(nodes))


def parse(text: str) -> list[RawOp]:
    return [_raw_op(part) for part in text.split("), ")] if text else []


def relative(node: Varnode) -> int:
    """How many operations a branch within an instruction skips."""
    return to_signed(node[1], node[2])


class Piece:
    """Operations that run in order. It ends with `branch` to a piece of the instruction or to an address."""

    __slots__ = ("_needed", "branch", "calls", "ops", "reads", "to_address", "to_piece", "writes")

    def __init__(self, ops: list[Op], branch: str = "") -> None:
        self.ops, self.branch = tuple(ops), branch
        self.to_piece: int | None = None
        self.to_address: int | None = None
        self.reads = self.writes = 0
        self.calls = False
        for op in ops:
            self.reads |= op.reads & ~self.writes
            self.writes |= op.writes
            self.calls |= op.name in CALLS
        self._needed: dict[int, tuple[tuple[Op, ...], int]] = {}

    def needed(self, live: int) -> tuple[tuple[Op, ...], int]:
        """The operations that matter when these slots are live afterwards, and the slots that they read."""
        live &= self.writes
        if (known := self._needed.get(live)) is None:
            kept, wanted, temporaries = [], live, set()
            for op in reversed(self.ops):
                out = op.output
                used = out is not None and (out[0] == MEMORY or (out[0] == TEMPORARY and out[1] in temporaries))
                if used or op.writes & wanted or op.name in _ACTS:
                    if out is not None and out[0] == TEMPORARY:
                        temporaries.discard(out[1])
                    wanted = wanted & ~op.writes | op.reads
                    temporaries.update(operand[1] for operand in op.inputs if operand[0] == TEMPORARY)
                    kept.append(op)
            known = self._needed[live] = tuple(reversed(kept)), wanted
        return known


class Decoder:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.slot_sizes: dict[int, int] = {}
        self._containers: dict[int, tuple[int, int]] = {}
        for offset, size in sorted(machine.registers.values(), key=lambda register: register[1]):
            if size <= machine.word:
                self._containers.update(dict.fromkeys(range(offset, offset + size), (offset, size)))
        self._bits: dict[int, int] = {}
        self._slots: dict[int, tuple[int, ...]] = {}
        self._pieces: dict[str, tuple[Piece, ...]] = {}
        self._op = lru_cache(maxsize=1 << 16)(self._compile)

    def slot(self, offset: int) -> int:
        word = self.machine.word
        start, size = self._containers.get(offset, (offset - offset % word, word))
        self.slot_sizes[start] = size
        return start

    def mask(self, *slots: int) -> int:
        return sum(self._bits.setdefault(slot, 1 << len(self._bits)) for slot in set(slots))

    def slots_in(self, mask: int) -> tuple[int, ...]:
        if mask not in self._slots:
            self._slots[mask] = tuple(slot for slot, bit in self._bits.items() if bit & mask)
        return self._slots[mask]

    def pieces(self, text: str) -> tuple[Piece, ...]:
        if (known := self._pieces.get(text)) is None:
            if len(self._pieces) > _KEPT_INSTRUCTIONS:
                self._pieces.clear()
            known = self._pieces[text] = self._cut(parse(text))
        return known

    def _cut(self, raw: list[RawOp]) -> tuple[Piece, ...]:
        starts = {0}
        for index, op in enumerate(raw):
            if op.name in _BRANCHES:
                starts.add(index + 1)
                if op.name in ("BRANCH", "CBRANCH") and op.inputs[0][0] == CONSTANT:
                    starts.add(max(index + relative(op.inputs[0]), 0))
        order = sorted(start for start in starts if start < len(raw)) or [0]
        parts = [raw[start:end] for start, end in zip(order, [*order[1:], len(raw)], strict=True)]
        shared = _shared_temporaries(parts) if len(parts) > 1 else frozenset()
        pieces, sizes = [], dict[int, int]()
        for start, part in zip(order, parts, strict=True):
            if len(part) > 1 and part[-1].name in CALLS and part[-2].name == "STORE" and self.machine.stack_shift:
                part = [*part[:-2], part[-1]]  # the return address
            ops = [self._op(whole, shared) for op in part for whole in self._whole_temporaries(op, sizes)]
            piece = Piece(ops, part[-1].name if part and part[-1].name in _BRANCHES else "")
            if piece.branch in ("BRANCH", "CBRANCH"):
                target = part[-1].inputs[0]
                if target[0] == CONSTANT:
                    index = start + len(part) - 1 + relative(target)
                    piece.to_piece = order.index(index) if index in order else len(order)
                else:
                    piece.to_address = target[1]
            pieces.append(piece)
        return tuple(pieces)

    def _whole_temporaries(self, op: RawOp, sizes: dict[int, int]) -> list[RawOp]:
        """Spell out a read that takes part of a temporary, or joins several."""
        ops = []
        for position, node in enumerate(op.inputs):
            space, offset, size = node
            if space == TEMPORARY and sizes.get(offset) != size:
                parts = [(TEMPORARY, at, n) for at, n in sizes.items() if at < offset + size and offset < at + n]
                joined = TEMPORARY, -2 - position, size
                if len(parts) == 1 and parts[0][2] > size:
                    skip = offset - parts[0][1]
                    skip = parts[0][2] - size - skip if self.machine.big_endian else skip
                    ops.append(RawOp("SUBPIECE", joined, (parts[0], (CONSTANT, max(skip, 0), 4))))
                else:
                    ops.append(RawOp("MIX", joined, tuple(parts)))
                op = op._replace(inputs=(*op.inputs[:position], joined, *op.inputs[position + 1 :]))
        if op.output is not None and op.output[0] == TEMPORARY:
            sizes[op.output[1]] = op.output[2]
        return [*ops, op]

    def _compile(self, raw: RawOp, shared: frozenset[int]) -> Op:
        skip = raw.name in ("LOAD", "STORE", "BRANCH", "CBRANCH")
        inputs = tuple(self._operand(node, shared) for node in raw.inputs[skip:])
        output = None if raw.output is None else self._operand(raw.output, shared)
        writes = self._touched(output) if output else 0
        reads = writes if output and output[3] else 0  # a write above the lowest byte keeps the rest
        if raw.name not in ("XOR", "SUB") or inputs[0] != inputs[1]:
            for operand in inputs:
                reads |= self._touched(operand)
        return Op(raw.name, output, inputs, reads, writes)

    def _touched(self, operand: Operand) -> int:
        return self.mask(operand[1]) if operand[0] == REGISTER else self.mask(*operand[1]) if operand[0] == WIDE else 0

    def _operand(self, node: Varnode, shared: frozenset[int]) -> Operand:
        space, offset, size = node
        if space == TEMPORARY and offset in shared:
            self.slot_sizes[-1 - offset] = size
            return REGISTER, -1 - offset, size, 0
        if space != REGISTER:
            return space, offset, size, 0
        slot = self.slot(offset)
        room = self.slot_sizes[slot]
        if size > room:
            slots = tuple(dict.fromkeys(self.slot(at) for at in range(offset, offset + size, room)))
            return WIDE, slots[::-1] if self.machine.big_endian else slots, size, 0
        return REGISTER, slot, size, max(slot + room - offset - size if self.machine.big_endian else offset - slot, 0)


def _shared_temporaries(parts: list[list[RawOp]]) -> frozenset[int]:
    """Those that one piece leaves for another. They are tracked like registers."""
    shared = set()
    for part in parts:
        defined = set()
        for op in part:
            shared |= {node[1] for node in op.inputs if node[0] == TEMPORARY and node[1] not in defined}
            if op.output is not None and op.output[0] == TEMPORARY:
                defined.add(op.output[1])
    return frozenset(shared)
