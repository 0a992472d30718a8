"""Expresses values as linear sums, and guards as inequalities between them.

Words and half-words are read as signed numbers that do not wrap. An unsigned comparison then also says that its
smaller side is not negative, and a signed one does not: that is how a length that may be negative shows.
"""

import math
from collections.abc import Hashable
from functools import cache

from dragoman.analysis.flow.blocks import Block, dominates
from dragoman.analysis.flow.guards import Guard, Guards
from dragoman.analysis.flow.lift import Call, Store
from dragoman.analysis.flow.linear import Atom, Linear
from dragoman.analysis.flow.memory import Memory, Read, Write
from dragoman.analysis.flow.records import FRAME, GLOBALS, Amount, Term
from dragoman.analysis.flow.values import EXTENSIONS, OPPOSITES, Node, Value, bare

_DEEPEST = 30
_MOST_CASES = 8
_BITWISE = ("AND", "OR", "XOR", "RIGHT", "ZEXT", "SUBPIECE", "MULT")


class Ranges:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.values, self.program = memory, memory.body.values, memory.program
        self.guards = Guards(self.values)
        self._linear: dict[Value, Linear] = {}
        self._atoms: dict[Hashable, Atom] = {}
        self._facts: dict[Value, list[Linear]] = {}
        self._holding: dict[tuple[Guard, ...], list[Linear]] = {}
        self._depth = 0

    def of(self, value: Value) -> Linear:
        if (known := self._linear.get(value)) is None:
            self._depth += 1
            known = self._linear[value] = self._express(value) if self._depth < _DEEPEST else self._unknown(value)
            self._depth -= 1
        return known

    def facts(self, guards: tuple[Guard, ...]) -> list[Linear]:
        if guards not in self._holding:
            facts = self._holding[guards] = [fact for guard in guards for fact in self.facts_of(guard.holds)]
            for truth, _ in guards:
                if truth.op == "NOTEQUAL" and truth.args[1].const == 0 and truth.args[0].size >= 4:
                    below = self.of(truth.args[0]) * -1  # what is neither negative nor zero is at least one
                    facts += [below + 1] * any(f.terms == below.terms and f.constant == below.constant for f in facts)
        return self._holding[guards]

    def amount(self, call: Call, amount: Amount) -> Linear:
        total = Linear({}, amount.constant)
        for location, offset, factor in amount.terms:
            argument = call.arguments[location]
            part = self.of(argument) if offset is None else self.length(self.values.plus(argument, offset), call)
            total = total.plus(part, factor)
        return total

    def _unknown(self, value: Value, low: float = -math.inf, high: float = math.inf, *facts: Linear) -> Linear:
        """Each of `facts` is an upper bound."""
        if high > 0xFF and value.op in _BITWISE and (bits := _possible_bits(value, 0)) < 1 << 24:
            low, high = 0, min(high, bits)
        atom = Atom("value", [value], low, high)
        atom.value, own = value, Linear({atom: 1})
        atom.facts = [own - bound for bound in facts]
        return own

    def _express(self, value: Value) -> Linear:
        op, args = value.op, value.args
        if value.const is not None:
            return Linear({}, value.signed if value.size >= 4 else value.const)
        if value.is_truth:
            return self._unknown(value, 0, 1)
        if value.size < 4:
            return self.of(self.values.part(value, 4))
        if op in EXTENSIONS:
            return self.of(args[0]) if args[0].size >= 4 else self._narrow(value)
        if op == "SUBPIECE" and not args[1].const:
            return self.of(args[0])
        if op in ("ADD", "SUB"):
            return self._remainder(value, self.of(args[0]).plus(self.of(args[1]), 1 if op == "ADD" else -1))
        if op in ("2COMP", "NEGATE"):
            return self.of(args[0]) * -1 + -(op == "NEGATE")
        if op == "MULT":
            left, right = self.of(args[0]), self.of(args[1])
            if not right.terms:
                return left * right.constant
            product = self._unknown(value)
            _only(product).factors = left, right
            return product
        if op == "LOAD":
            return self._loaded(value)
        special = {"PHI": self._merged, "RESULT": self._result, "INPUT": self._input}.get(op)
        return special(value) if special else self._bitwise(value) if len(args) == 2 else self._unknown(value)

    def _bitwise(self, value: Value) -> Linear:
        op, right = value.op, self.of(value.args[1])
        left, number = self.of(value.args[0]), None if right.terms else right.constant
        least = -(left * -1).highest
        if op == "AND" and number is not None and number < 0:  # rounding down
            rounded = self._unknown(value, min(least, 0), math.inf, left)
            _only(rounded).facts.append(left - rounded + (number + 1))
            return rounded
        if op == "AND":
            high = min(left.highest if least >= 0 else math.inf, right.highest)
            return self._unknown(value, 0, high, left, *[right] * (number is None))
        if op in ("OR", "XOR", "PIECE") and least >= 0 and (right * -1).highest <= 0:
            total = (left * 256 ** value.args[1].size if op == "PIECE" else left).plus(right)
            return self._unknown(value, 0, total.highest, total)
        if op == "OR" and any(arg.op == "MULT" and arg.args[1].const for arg in value.args):
            return left.plus(right)  # a sum, where the compiler knows that no bits overlap
        if op in ("REM", "SREM"):
            low = 0 if op == "REM" or least >= 0 else 1 - right.highest
            return self._unknown(value, low, right.highest - 1, right + -1)
        if (
            op in ("RIGHT", "SRIGHT", "DIV", "SDIV")
            and number is not None
            and 0 < number < (64 if "R" in op else math.inf)
        ):
            divisor = 2**number if "RIGHT" in op else number
            top = left.highest if least >= 0 and left.highest < math.inf else 256**value.size - 1
            low = 0 if not op.startswith("S") or least >= 0 else -(top // divisor + 1) / 2
            quotient = self._unknown(
                value, low, top // divisor if top // divisor < 1 << 24 else math.inf, left * (1 / divisor)
            )
            _only(quotient).facts.append(left - quotient * divisor + (1 - divisor))
            return quotient
        return self._unknown(value, 0, math.inf, left) if op in ("DIV", "RIGHT") else self._unknown(value)

    def _remainder(self, value: Value, total: Linear) -> Linear:
        """Compilers write `x % 10` as `x - 10 * (x * M >> n)`."""
        for atom, factor in total.terms.items():
            if factor < -2 and len(total.terms) > 1 and atom.value and _is_quotient(atom.value, 0):
                return self._unknown(value, 0, -factor - 1)
        return total

    def _narrow(self, value: Value) -> Linear:
        """A byte or half-word that is extended."""
        op, inner, values = value.op, value.args[0], self.values
        if value.size != 4:
            return self.of(values.make(op, 4, inner))
        top = 256**inner.size
        low, high = (0, top - 1) if op == "ZEXT" else (-top // 2, top // 2 - 1)
        if inner.op in ("AND", "OR", "XOR", "RIGHT", "DIV", "REM") and op == "ZEXT":
            wide = self.of(values.make(inner.op, 4, *(values.part(arg, 4) for arg in inner.args)))
            if wide.highest <= high:
                return wide
        if inner.op == "LOAD":
            return self._loaded(inner, value, low, high)
        bounds = [self.of(values.part(inner, 4))] * (op == "SEXT")
        if inner.op == "SUBPIECE" and not inner.args[1].const:
            whole = self.of(inner.args[0])
            if whole.highest <= high and (whole * -1).highest <= -low:
                return whole
            bounds.append(whole)
        elif inner.op == "ADD" and inner.args[1].const is not None:
            bounds.append(self.of(values.make(op, 4, inner.args[0])) + inner.args[1].signed)
        narrow = self._unknown(value, low, high, *bounds)
        if (phi := bare(inner)).op == "PHI" and not phi.block.loop and phi.size >= inner.size:
            ways = [values.make(op, 4, values.part(arg, inner.size)) for arg in phi.args]
            _only(narrow).cases = cache(lambda: self._cases(phi, ways, Linear()))
        return narrow

    def _input(self, value: Value) -> Linear:
        own = self._unknown(value)
        _only(own).term = Term(value.detail) if self.program.may_pass(value.detail) else None
        return own

    def _loaded(
        self, load: Value, extended: Value | None = None, low: float = -math.inf, high: float = math.inf
    ) -> Linear:
        reads = self.memory.reads(load)
        store = self._only_write(reads, load)
        if store and isinstance(store.by, Store) and store.by.value.size == load.size:
            return self.of(self.values.make(extended.op, 4, store.by.value) if extended else store.by.value)
        address = self.of(load.args[0])
        key = frozenset(address.terms.items()), address.constant, load.size, low, *reads
        if key not in self._atoms:
            atom = self._atoms[key] = Atom("load", [load], low, high)
            atom.value = load
            if low > -math.inf and low:
                atom.facts = [Linear({atom: 1}) - self.of(self.values.part(load, 4))]
        return Linear({self._atoms[key]: 1})

    def _only_write(self, reads: list[Read], at: Node) -> Write | None:
        if len(reads) == 1 and len(reads[0].sources) == 1 and reads[0].writes:
            write = reads[0].writes[0]
            if write.exact and write.region.start == reads[0].region.start and dominates(write, at):
                return write
        return None

    def _result(self, value: Value) -> Linear:
        call = value.detail
        summary = call.summary
        if summary.result_is:
            return self.amount(call, summary.result_is)
        base = Linear()
        if len(summary.result_into) == 1 and (root := summary.result_into[0][0]).kind == "parameter" and not root.path:
            base = self.of(call.arguments[root.id]) + summary.result_into[0][1]
            if summary.result_into[0][2]:
                return base
        limits = [self.amount(call, summary.result_limit)] if summary.result_limit else []
        low, high = summary.result_span or (0 if base.terms or base.constant else -math.inf, math.inf)
        return base.plus(self._unknown(value, low, min([high, *(limit.highest for limit in limits)]), *limits))

    def _merged(self, phi: Value) -> Linear:
        """What the ways in have in common, plus an unknown for the rest."""
        block = phi.block
        starts = [self.of(arg) for arg in phi.args[: len(block.entries)]]
        shared = {a: factor for a, factor in starts[0].terms.items() if all(s.terms.get(a) == factor for s in starts)}
        is_address = bool(shared) or all(self.program.is_data(int(start.constant)) for start in starts)
        common = Linear(shared, min(start.constant for start in starts) if is_address or len(starts) == 1 else 0)
        steps = {_step(phi, arg) for arg in phi.args[len(starts) :]}
        if len(starts) == 1 and len(steps) == 1 and (step := steps.pop()) is not None:
            return common.plus(Linear({self._turns(block): 1}), step)
        atom = Atom("carried" if block.loop else "choice", [phi])
        atom.value = phi
        if not block.loop:
            rests = [start - common for start in starts]
            atom.low, atom.high = -max((rest * -1).highest for rest in rests), max(rest.highest for rest in rests)
        if len(phi.args) <= _MOST_CASES:
            atom.cases = cache(lambda: self._cases(phi, list(phi.args), common))
        return common.plus(Linear({atom: 1}))

    def _cases(self, phi: Value, args: list[Value], common: Linear) -> list[tuple[Linear, list[Linear]]]:
        edges = (self.guards.on_edge(earlier, phi.block) for earlier in phi.detail)
        return [(self.of(arg) - common, self.facts(guards)) for arg, guards in zip(args, edges, strict=True)]

    def _turns(self, header: Block) -> Atom:
        """How often a loop has gone round. All its counters are multiples of this."""
        if header not in self._atoms:
            atom = self._atoms[header] = Atom("turns", self.memory.exit_conditions(header), 0)
            atom.cases = cache(
                lambda: [
                    (
                        Linear({atom: 1}, 1) if way.index >= header.index else Linear(),
                        self.facts(self.guards.on_edge(way, header)),
                    )
                    for way in sorted(header.before, key=lambda way: way.index)
                ]
            )
        return self._atoms[header]

    def length(self, pointer: Value, at: Node) -> Linear:
        """Of the string that a pointer leads to."""
        places, start = self.memory.places(pointer), self.of(pointer)
        texts = [self.program.constant_text(place.offset) if place.root == GLOBALS else None for place in places]
        if texts and None not in texts:
            return Linear({}, max(len(text or b"") for text in texts))
        reads = [read for read in self.memory.behind(pointer, at) if isinstance(read, Read)]
        last = reads[0].writes[-1] if len(reads) == 1 and places[0].exact and reads[0].writes else None
        high = max((self._room_for_text(read) for read in reads), default=math.inf)
        known = self._text_written(reads[0], last, at) if last and dominates(last, at) else None
        if last and known and not known.terms:
            if not self.memory.mask([last]):
                return known
            high = min(high, known.constant)
        elif (
            last and known and last.written and last.written.size and last.written.size.terms[-1].string_at is not None
        ):
            return known
        appended = last if last and last.written and last.written.text else None
        key = "length", frozenset(start.terms.items()), start.constant, appended
        if key not in self._atoms:
            atom = self._atoms[key] = Atom("length", reads, 0, high)
            atom.value = pointer
            if len(start.terms) == 1 and (term := _only(start).term) and term.string_at is None and not appended:
                atom.term = Term(term.location, int(start.constant))
        return Linear({self._atoms[key]: 1})

    def _text_written(self, read: Read, last: Write, at: Node) -> Linear | None:
        size = last.written.size if last.written and last.written.text else None
        if size and isinstance(last.by, Call) and last.region.start == read.region.start:
            return self.amount(last.by, size) + -1
        known: dict[int, int] = {}
        for write in read.writes:
            data = self._constant_bytes(write) if dominates(write, at) else None
            if data is None:
                return None
            known.update(enumerate(data, write.region.start - read.region.start))
        end = next(index for index in range(len(known) + 1) if not known.get(index))
        return Linear({}, end) if end in known else None

    def _constant_bytes(self, write: Write) -> bytes | None:
        by, size = write.by, write.region.end - write.region.start
        if isinstance(by, Store):
            number = by.value.const
            return number.to_bytes(size, self.program.byte_order) if write.exact and number is not None else None
        if not (by.summary.model and write.written and write.written.size and size <= 4096) or self.memory.mask(
            [write]
        ):
            return None
        source = by.arguments.get(self.program.arguments[1]) if write.written.origins else None
        return (self.program.constant_text(source.const) or b"")[:size].ljust(size, b"\0") if source else bytes(size)

    def _room_for_text(self, read: Read) -> float:
        """A string is no longer than the buffer that it is in."""
        root, start, end = read.region
        sized = [w.region.end for w in read.writes if w.written and w.written.size and not w.written.size.terms]
        filled = max(sized) if sized and all(w.written is None or w.region.end in sized for w in read.writes) else None
        if filled is not None and filled < 1 << 64 and len(read.sources) == len(read.writes):
            return filled - start - 1
        return max(end, filled or end) - start - 1 if root in (FRAME, GLOBALS) and end < 1 << 64 else math.inf

    def facts_of(self, truth: Value) -> list[Linear]:
        if truth not in self._facts:
            self._facts[truth] = []
            self._facts[truth] = self._inequalities(truth) if truth.op in OPPOSITES else []
        return self._facts[truth]

    def _inequalities(self, truth: Value) -> list[Linear]:
        op, signed = truth.op, truth.op.startswith("S")
        left, right = (self.of(self.values.make("SEXT", 4, a) if signed and a.size < 4 else a) for a in truth.args)
        difference = left - right
        if op == "EQUAL":
            return [difference, difference * -1]
        if op == "NOTEQUAL":
            return self._unequal(truth, difference)
        strict = difference + op.endswith("LESS")
        if signed:
            return [strict]
        if not right.terms and right.constant < 0:
            return []
        return [strict, right + 1] if not left.terms and left.constant < 0 else [strict, left * -1]

    def _unequal(self, truth: Value, difference: Linear) -> list[Linear]:
        for atom, factor in difference.terms.items():
            if atom.kind == "turns":  # a counter has yet to meet its end
                return [difference * math.copysign(1, factor) + abs(factor)]
        byte = bare(truth.args[0])
        if byte.op == "LOAD" and byte.size == 1 and truth.args[1].const == 0:
            return self._within_string(byte)
        for side in (difference, difference * -1):
            if side.highest == 0:
                return [side + 1]
            if any(atom.kind == "carried" and factor > 0 for atom, factor in side.terms.items()) and side.constant < -1:
                return [side + 1]
        return []

    def _within_string(self, byte: Value) -> list[Linear]:
        """A byte that is not zero lies before the end of its string."""
        places, address = self.memory.places(byte.args[0]), self.of(byte.args[0])
        if not places or places[0].exact or places[0].root.path:
            return []
        root, offset, _ = places[0]
        if root.kind == "parameter":
            start = self.memory.body.input(root.id)
        elif root == FRAME and self.values.frame:
            start = self.values.plus(self.values.frame, offset)
        else:
            return []
        return [address - self.of(start) - self.length(start, byte) + 1]


def _only(sum_: Linear) -> Atom:
    return next(iter(sum_.terms))


def _possible_bits(value: Value, depth: int) -> int:
    """Those that may be set. A byte swap is a tangle of shifts that leaves few."""
    every, op = (1 << 8 * value.size) - 1, value.op
    if value.const is not None or op not in _BITWISE or depth > 8:
        return every if value.const is None else value.const
    left, number = _possible_bits(value.args[0], depth + 1), value.args[-1].const
    if op in ("AND", "OR", "XOR"):
        right = _possible_bits(value.args[1], depth + 1)
        return left & right if op == "AND" else left | right
    if op == "ZEXT" or number is None:
        return left if op == "ZEXT" else every
    if op == "MULT":
        return left * number & every if number.bit_count() == 1 else every
    return left >> min(number * (8 if op == "SUBPIECE" else 1), 8 * value.args[0].size) & every


def _step(phi: Value, following: Value) -> int | None:
    step = 0
    while (following := bare(following)) is not phi:
        if following.op != "ADD" or following.args[1].const is None or following.size < 4:
            return None
        step, following = step + following.args[1].signed, following.args[0]
    return step


def _is_quotient(value: Value, depth: int) -> bool:
    if value.op == "MULT":
        return depth > 0 and any(abs(bare(arg).signed) >= 1 << 15 for arg in value.args)
    passes = ("RIGHT", "SRIGHT", "SUBPIECE", "ADD", "SUB", "AND", *EXTENSIONS)
    return depth < 8 and value.op in passes and any(_is_quotient(arg, depth + 1) for arg in value.args)
