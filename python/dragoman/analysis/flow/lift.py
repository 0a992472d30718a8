"""Turns a function's p-code into values and effects. Only registers and stack variables become values.

Loops are handled optimistically: a variable is taken not to change in one until a pass shows that it does.
"""

from typing import TYPE_CHECKING

from dragoman.analysis.flow.blocks import Block, build_blocks
from dragoman.analysis.flow.pcode import CALLS, CONSTANT, MEMORY, REGISTER, TEMPORARY, WIDE, Op, Operand
from dragoman.analysis.flow.records import OPEN, STACK, Summary
from dragoman.analysis.flow.values import Node, Value, Values
from dragoman.engine.pcode_records import Listing

if TYPE_CHECKING:
    from dragoman.analysis.flow.program import Program

State = dict[int, Value]
# What p-code that no compiler would write can make the analysis raise.
UNFOLLOWABLE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_MOST_PASSES = 5
_SMALL_LEAF = 40
_DYNAMIC_FRAME = 1 << 20  # the room that is set aside for an alloca


class Store(Node):
    __slots__ = ("address", "value")
    address: Value
    value: Value


class Call(Node):
    __slots__ = ("arguments", "callee", "candidates", "result", "summary", "target")
    target: Value
    callee: int | None
    candidates: list[int]  # for an indirect call
    summary: Summary
    arguments: State  # by location
    result: Value

    @property
    def callees(self) -> list[int]:
        """All that it may call, as far as is known."""
        return self.candidates if self.callee is None else [self.callee]


class Return(Node):
    __slots__ = ("registers", "value")
    value: Value
    registers: State


class Body:
    """A function, lifted. `effects` has its loads, stores, calls and returns in order."""

    def __init__(self, program: Program, entry: int, listing: Listing) -> None:
        self.program, self.entry, self._preset = program, entry, listing.preset
        self.blocks = build_blocks(program, entry, listing)
        self._word, self._big_endian = program.machine.word, program.machine.big_endian
        pieces = [piece for block in self.blocks for _, piece in block.code]
        self.is_small_leaf = len(pieces) < _SMALL_LEAF and not any(piece.calls for piece in pieces)
        self.changed = 0
        for piece in pieces:
            self.changed |= piece.writes
        # Helpers such as __chkstk and get_pc_thunk keep to no convention, so see what a small leaf leaves behind.
        self._returned = program.returned | (self.changed if self.is_small_leaf else 0)
        self._prune()
        self._varying = {block: self._written_in(block) for block in self.blocks if block.loop}
        for _ in range(_MOST_PASSES):
            self._run()
            if self._close_loops():
                break
        del self._exits, self._code

    def _prune(self) -> None:
        """Find the live registers, and drop the operations that feed none. Most set flags."""
        program, self._live = self.program, [0] * len(self.blocks)
        self._code: dict[Block, list[tuple[int, tuple[Op, ...], int]]] = {}
        exits: dict[Block, int] = {}
        changed = True
        while changed:
            changed = False
            for block in reversed(self.blocks):
                live = program.stack_mask
                for later in block.after:
                    live |= self._live[later.index]
                if exits.get(block) == live:
                    continue
                exits[block], changed, code = live, True, []
                for site, piece in reversed(block.code):
                    if piece.branch == "RETURN":
                        live |= self._returned
                    lost = 0
                    if piece.calls:
                        taken, lost = program.call_masks(site)
                        lost, live = lost & live, live & ~lost | taken
                    ops, reads = piece.needed(live)
                    live = live & ~piece.writes | reads | program.stack_mask
                    code.append((site, ops, lost))
                self._live[block.index], self._code[block] = live, code[::-1]

    def _written_in(self, header: Block) -> set[int]:
        written = 0
        for block in self.blocks[header.index : header.loop.bit_length()]:
            if block.bit & header.loop:
                for (_, piece), (_, _, lost) in zip(block.code, self._code[block], strict=True):
                    written |= piece.writes | lost
        steady = {self.program.stack_pointer, *self._preset, *self.program.steady}
        return set(self.program.decoder.slots_in(written & self._live[header.index])) - steady

    def _run(self) -> None:
        self.values = values = Values()
        values.site, values.block = self.entry, self.blocks[0]
        self.effects: list[Node] = []
        self.inputs: State = {}
        self.scalars: set[int] = set()  # stack offsets that are written and read as a whole
        self.allocas: list[Store] = []
        self._phis: list[tuple[int, Value]] = []
        self._exits: dict[Block, tuple[State, State]] = {}
        self._heads: dict[Block, tuple[State, State]] = {}
        values.frame = self.input(self.program.stack_pointer)
        self._unknown = values.fresh("UNKNOWN", self._word)
        for block in self.blocks:
            self._block = values.block = block
            self._loads: dict[tuple[Value, int], Value] = {}
            values.site = block.code[0][0] if block.code else self.entry
            self._enter(block)
            for values.site, ops, lost in self._code[block]:
                self._execute(ops, lost)
            self._exits[block] = self._registers, self._stack

    def input(self, location: int) -> Value:
        if (value := self.inputs.get(location)) is None:
            size = self.program.decoder.slot_sizes.get(location, self._word)
            if location in self._preset:
                value = self.values.const(self._preset[location], size)
            else:
                value = self.values.fresh("INPUT", size, detail=location)
                value.site, value.block = self.entry, self.blocks[0]
            self.inputs[location] = value
        return value

    def _held(self, state: tuple[State, State], location: int) -> Value | None:
        if location < STACK // 2:
            return state[0].get(location) or self.input(location)
        return state[1].get(location - STACK) or (self.input(location) if location >= STACK else None)

    def _enter(self, block: Block) -> None:
        states = [self._exits[earlier] for earlier in block.entries] or [({}, {})]
        self._registers, self._stack = states[0][0].copy(), states[0][1].copy()
        locations = set(self._varying[block]) if block.loop else set()
        for registers, stack in states[1:]:
            live = self.program.decoder.slots_in(self._live[block.index])
            locations.update(slot for slot in live if registers.get(slot) is not self._registers.get(slot))
            locations.update(STACK + offset for offset, _ in stack.items() ^ self._stack.items())
        locations.discard(self.program.stack_pointer)
        for location in sorted(locations):
            held = [value for state in states if (value := self._held(state, location))]
            state, key = (self._registers, location) if location < STACK // 2 else (self._stack, location - STACK)
            if len(held) < len(states):
                state.pop(key, None)
            elif (block.loop and location in self._varying[block]) or len(set(held)) > 1:
                size = max(value.size for value in held)
                args = tuple(self.values.part(value, size) for value in held)
                state[key] = phi = self.values.fresh("PHI", size, args, block.entries)
                if block.loop:
                    self._phis.append((location, phi))
        if block.loop:
            self._heads[block] = self._registers.copy(), self._stack.copy()

    def _close_loops(self) -> bool:
        """Give each loop's variables the values that come round again. False if more of them turn out to vary."""
        for location, phi in self._phis:
            for latch in phi.block.before:
                if latch.index >= phi.block.index:
                    value = self._held(self._exits[latch], location) or self._unknown
                    phi.args, phi.detail = (*phi.args, self.values.part(value, phi.size)), [*phi.detail, latch]
        closed = {(phi.block, location) for location, phi in self._phis}
        settled = True
        for header, head in self._heads.items():
            live = set(self.program.decoder.slots_in(self._live[header.index])) - {self.program.stack_pointer}
            for latch in (latch for latch in header.before if latch.index >= header.index):
                end = self._exits[latch]
                differing = {STACK + offset for offset, _ in end[1].items() ^ head[1].items()}
                for location in (live | differing) - self._varying[header]:
                    first = self._held(head, location)
                    if first and first is not self._held(end, location) and (header, location) not in closed:
                        self._varying[header].add(location)
                        settled = False
        if not settled:  # a store may have written the same value only because the others seemed constant
            for store in self.effects:
                if isinstance(store, Store) and (offset := self.values.stack_offset(store.address)) is not None:
                    for header, varying in self._varying.items():
                        if header.loop & store.block.bit:
                            varying.add(STACK + offset)
        return settled

    def _execute(self, ops: tuple[Op, ...], lost: int) -> None:
        values, read = self.values, self._read
        self._temporaries = temporaries = dict[int, Value]()
        for name, output, inputs, _, _ in ops:
            if output is None:
                self._act(name, inputs, lost)
                continue
            if name == "COPY":
                value = read(inputs[0])
            elif name == "LOAD":
                value = self._load(read(inputs[0]), output[2])
            elif len(inputs) == 2:
                value = values.make(name, output[2], read(inputs[0]), read(inputs[1]))
            elif len(inputs) == 1:
                value = values.make(name, output[2], read(inputs[0]))
            else:
                value = values.fresh("MIX", output[2], tuple(map(read, inputs)))
            if output[0] == TEMPORARY:
                temporaries[output[1]] = value
            else:
                self._write(output, value)

    def _act(self, name: str, inputs: tuple[Operand, ...], lost: int) -> None:
        if name == "STORE":
            self._store(self._read(inputs[0]), self._read(inputs[1]))
        elif name == "CBRANCH" and len(self._block.after) == 2 and self.values.site == self._block.code[-1][0]:
            self._block.condition = self._read(inputs[0])
        elif name in CALLS:
            self._call(self.values.const(inputs[0][1], self._word) if name == "CALL" else self._read(inputs[0]), lost)
        elif name == "RETURN":
            leaving = Return()
            leaving.value = self._registers.get(self.program.result) or self.input(self.program.result)
            leaving.registers = self._registers
            self._record(leaving)

    def _record(self, effect: Node) -> None:
        effect.block, effect.site, effect.mask = self._block, self.values.site, None
        effect.order = self.values.fresh("UNKNOWN", 1).order if not isinstance(effect, Value) else effect.order
        self.effects.append(effect)

    def _read(self, operand: Operand) -> Value:
        space, where, size, skip = operand
        if space == TEMPORARY:
            return self._temporaries.get(where) or self.values.part(self._unknown, size)
        if space == CONSTANT:
            return self.values.const(where, size)
        if space == REGISTER:
            value = self._registers.get(where) or self.input(where)
            return value if value.size == size and not skip else self.values.part(value, size, skip)
        if space == MEMORY:
            return self._load(self.values.const(where, self._word), size)
        sizes = self.program.decoder.slot_sizes
        return self._joined([self._read((REGISTER, slot, sizes[slot], 0)) for slot in where], size)

    def _joined(self, parts: list[Value], size: int) -> Value:
        whole = parts[0]
        for part in parts[1:]:
            whole = self.values.make("PIECE", whole.size + part.size, part, whole)
        return self.values.part(whole, size)

    def _write(self, operand: Operand, value: Value) -> None:
        """A write to a register's low part is taken to clear the rest, as compilers hardly rely on that."""
        space, where, size, skip = operand
        values = self.values
        if space == MEMORY:
            self._store(values.const(where, self._word), value)
        elif space == WIDE:
            for slot in where:
                self._registers[slot] = values.part(value, self.program.decoder.slot_sizes[slot], skip)
                skip += self.program.decoder.slot_sizes[slot]
        elif skip:
            self._registers[where] = self._joined([self._read((REGISTER, where, skip, 0)), value], skip + size)
        else:
            if where == self.program.stack_pointer and value.op in ("SUB", "AND"):
                value = self._alloca(value)
            self._registers[where] = value

    def _alloca(self, value: Value) -> Value:
        difference = value if value.op == "SUB" else value.args[0]
        if difference.op != "SUB" or self.values.stack_offset(difference.args[0]) is None:
            return value
        store = Store()
        store.address, store.value = self.values.plus(difference.args[0], -_DYNAMIC_FRAME), difference.args[1]
        store.block, store.site, store.order = self._block, self.values.site, len(self.values.all)
        self.allocas.append(store)
        self._registers.update({slot: store.address for slot, held in self._registers.items() if held is value})
        return store.address

    def _words(self, size: int) -> list[tuple[int, int]]:
        """Each word of a wide access from the lowest: its offset in memory, and the bytes below it."""
        return [(size - self._word - at if self._big_endian else at, at) for at in range(0, size, self._word)]

    def _load(self, address: Value, size: int) -> Value:
        values = self.values
        if address.const is not None and (fixed := self.program.fixed(address.const, size, values)):
            return fixed
        if (offset := values.stack_offset(address)) is not None:
            if size > self._word and not size % self._word:
                return self._joined(
                    [self._load(values.plus(address, at), self._word) for at, _ in self._words(size)], size
                )
            start = offset if offset in self._stack else offset - offset % self._word
            held = self._held((self._registers, self._stack), STACK + start)
            if held and offset + size <= start + held.size:
                if held.op != "LOAD" or held.args[0] is not address:
                    self.scalars.update([start] * (held.size >= 4 and start == offset))
                return values.part(
                    held, size, start + held.size - offset - size if self._big_endian else offset - start
                )
        if (address, size) not in self._loads:
            self._loads[address, size] = self._loaded(address, size)
        return self._loads[address, size]

    def _loaded(self, address: Value, size: int) -> Value:
        value = self.values.fresh("LOAD", size, (address,))
        self._record(value)
        return value

    def _store(self, address: Value, value: Value) -> None:
        offset = self.values.stack_offset(address)
        if value.size > self._word and not value.size % self._word and (offset is not None or value.op == "PIECE"):
            for at, skip in self._words(value.size):
                self._store(self.values.plus(address, at), self.values.part(value, self._word, skip))
            return
        store = Store()
        store.address, store.value = address, value
        self._record(store)
        self._loads.clear()
        if offset is not None:
            if (old := self._stack.get(offset)) is None or old.size != value.size:
                for at in range(offset - self._word + 1, offset + value.size):
                    if at in self._stack and at + self._stack[at].size > offset:
                        del self._stack[at]
            self._stack[offset] = value

    def _call(self, target: Value, lost: int) -> None:
        program, values = self.program, self.values
        stack = self._registers.get(program.stack_pointer) or self.input(program.stack_pointer)
        top = values.stack_offset(stack)

        def argument(location: int) -> Value:
            if location < STACK // 2:
                return self._registers.get(location) or self.input(location)
            return (top is not None and self._held(({}, self._stack), top + location)) or self._unknown

        call = Call()
        call.target, call.candidates = target, []
        call.callee = program.callee(values.site, target)
        call.summary = summary = program.summary_at(self.entry, values.site, call.callee, argument)
        wanted = (*summary.inputs, *program.arguments[:8]) if program.eager else summary.inputs
        call.arguments = {location: argument(location) for location in wanted}
        self._record(call)
        call.result = values.fresh("RESULT", self._word, detail=call)
        self._registers.update(dict.fromkeys(program.decoder.slots_in(lost), self._unknown))
        if summary.clobbers is None or program.result in summary.clobbers:
            self._registers[program.result] = call.result
        if summary.return_address_in is not None:
            self._registers[summary.return_address_in] = values.const(values.site + 5, self._word)  # only x86 does this
        self._registers[program.stack_pointer] = values.plus(stack, program.machine.stack_shift + summary.purge)
        self._loads.clear()
        for written in summary.writes:
            root, start, end = written.region
            is_direct = root.kind == "parameter" and not root.path
            if is_direct and (offset := values.stack_offset(call.arguments[root.id])) is not None:
                self._overwrite(offset + start, offset + end)

    def _overwrite(self, start: int, end: int) -> None:
        """Forget the stack variables that a callee writes. A write of unknown size covers a run of zeros."""
        if end > OPEN // 2:
            end = start + (self._stack[start].size if start in self._stack else 1)
            while end in self._stack and self._stack[end].const == 0:
                end += self._stack[end].size
        assert self.values.frame
        for offset, held in list(self._stack.items()):
            if start <= offset < end and (offset == start or held.const is not None or held.op == "LOAD"):
                self._stack[offset] = self._loaded(self.values.plus(self.values.frame, offset), held.size)
