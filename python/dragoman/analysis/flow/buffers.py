"""Judges whether an access stays within its buffer, and what of that is left to the callers."""

import math
from typing import NamedTuple

from dragoman.analysis.flow.arithmetic import to_signed
from dragoman.analysis.flow.checks import Checks, unknowns
from dragoman.analysis.flow.linear import Atoms, Linear, lower, upper
from dragoman.analysis.flow.ranges import Ranges
from dragoman.analysis.flow.records import FRAME, GLOBALS, Amount, Check, Duty, Room, Root
from dragoman.analysis.flow.values import Node, Value

UNBOUNDED = 1 << 24
_PADDING = 16
_SLACK = 64
_DEEPEST_CONDITION = 6
_BELOW = Amount((), -1)


class Buffer(NamedTuple):
    offset: Linear  # of the pointer in it
    root: Root | None = None
    room: Room | None = None
    size: Linear | None = None  # where the room is not a constant
    location: int | None = None  # of the parameter that points to it
    base: Linear | None = None  # its start
    field: int = 0  # how far that is from where the parameter points


class Verdict(NamedTuple):
    name: str
    detail: str = ""
    checks: tuple[Check, ...] = ()
    duty: Duty | None = None  # for the callers


class Buffers:
    def __init__(self, ranges: Ranges, checks: Checks) -> None:
        self._ranges, self._checks, self._memory, self._program = ranges, checks, ranges.memory, ranges.program

    def find(self, pointer: Value, at: Node, facts: list[Linear], writing: bool) -> Buffer:
        ranges, body = self._ranges, self._memory.body
        address, places = ranges.of(pointer), self._memory.places(pointer)
        root = places[0].root if places else None
        if root in (FRAME, GLOBALS) and body.values.frame:
            rest = address - ranges.of(body.values.frame) if root == FRAME else address
            pointers = (atom for atom in rest.terms if atom.value and atom.kind in ("choice", "load", "value"))
            if any(place.root != root for place in places) or any(
                atom.value is body.values.frame
                or (atom.kind == "choice" and len({place[:2] for place in places}) > 1)
                or (rest.terms[atom] == 1 and root in (place.root for place in self._memory.places(atom.value)))
                for atom in pointers
                if atom.value
            ):
                return Buffer(Linear())  # one of several buffers
            start = places[0].offset
            offset = rest + -(start if root == FRAME else to_signed(start % 256**pointer.size, pointer.size))
            if root == FRAME:
                return Buffer(offset, root, self._memory.frame.room(start, at, writing), base=address - offset)
            # `table[c - 'a']` may be compiled with the subtraction folded into the table's address.
            least = lower(offset, facts) if offset.terms else 0
            if 0 < least < UNBOUNDED:
                start, offset = start + int(least), offset + -least
            ends = self._program.global_ends(start)
            room = Room("global", ends[0] - start, ends[1] - start) if ends else None
            if room and self._program.is_fixed(start):  # every entry of a table of constants may have a label
                room = room._replace(likely=room.most)
            return Buffer(offset, root, room, base=address - offset)
        for atom, factor in address.terms.items():
            own = self._memory.places(atom.value) if atom.value and factor == 1 and atom.kind != "length" else ()
            if atom.value and own and own[0].root == root:
                field = max(places[0].offset, 0) if atom.value.op == "INPUT" else 0
                buffer = self._based(atom.value, own[0].root, address.without(atom) + -field)
                return buffer._replace(base=Linear({atom: 1}, field), field=field)
        return Buffer(Linear())

    def _based(self, base: Value, root: Root, offset: Linear) -> Buffer:
        if base.op == "INPUT":
            return Buffer(offset, root, location=base.detail if self._program.may_pass(base.detail) else None)
        if base.op == "RESULT" and (allocated := base.detail.summary.allocates):
            size = self._ranges.amount(base.detail, allocated)
            room = None if size.terms else Room("heap", size.constant, size.constant)
            return Buffer(offset, root, room, size if size.terms else None)
        return Buffer(offset, root)

    def judge(
        self, duty: Duty, buffer: Buffer, ends: list[Linear], floors: list[Linear], at: Node, facts: list[Linear]
    ) -> Verdict:
        """`ends` and `floors` count from the buffer's start."""
        room, atoms = buffer.room, unknowns(ends, facts)
        if buffer.root and buffer.root not in (FRAME, GLOBALS) and self.is_scan(buffer.offset, buffer.root):
            return Verdict("")
        if self._within_string(buffer, ends, atoms, facts):
            return Verdict("")
        if buffer.size:
            slack = min((upper(end - buffer.size, facts, 0) for end in ends), default=math.inf)
            if slack <= 0:
                return Verdict("fits", "it stays within what was allocated for it", duty.checks)
            if slack <= _SLACK:
                return Verdict("exceeds", f"it passes the end of the allocation by up to {_bytes(slack)}")
        top = min((upper(end, facts) for end in ends), default=math.inf)
        negative = [floor for floor in floors if lower(floor, facts, 0) < 0]
        verdict = self._compare(duty, room, top, bool(negative), any(end.terms for end in ends) or duty.depth > 0)
        if verdict.name == "fits":
            return verdict._replace(checks=tuple(self._checks.on_size(atoms, at, constants_too=True)) if atoms else ())
        varies = any(end.terms or end.constant == math.inf for end in ends) or duty.is_free
        is_free = (
            varies
            and top >= min(end.highest for end in ends)
            and not any(a.kind == "length" for a in atoms if top < UNBOUNDED)
        )
        if is_free and verdict.name == "exceeds":
            verdict = verdict._replace(name="unbounded")  # by anything but the width of its type
        if verdict.name in ("unbounded", "negative") and self._rests_on_state(atoms):
            verdict = Verdict(
                "state", f"{verdict.detail}, unless the global that it depends on is kept in range elsewhere"
            )
        if room is None and top >= 255 and (is_free or top >= UNBOUNDED):
            verdict = self._unsized(buffer, atoms)
        checks = (*duty.checks, *self._checks.on_size(atoms, at)) if verdict.name or buffer.location is not None else ()
        if room is None and buffer.location is None:
            return verdict._replace(checks=checks)
        bounds = [bound for end in ends for bound in self._for_callers(end, atoms, facts)]
        kept = [amount for floor in negative if (amount := as_amount(floor) or (None if bounds else _BELOW))]
        # A limit such as `done < total` only assumes that the total is not negative.
        if duty.api and top >= UNBOUNDED and not any(floor.terms and as_amount(floor) for floor in floors):
            kept += [
                Amount(bound.terms) for bound in bounds if len(bound.terms) == 1 and bound.terms[0].string_at is None
            ]
        if room and not any(amount.terms for amount in (*bounds, *kept)):
            return verdict._replace(checks=checks)
        bounds = [*bounds[:3], Amount((), top)]
        passed = duty._replace(
            pointer=None if room else buffer.location,
            room=room,
            ends=tuple(bounds),
            checks=checks,
            floors=tuple(dict.fromkeys(kept))[:3],
            depth=duty.depth + 1,
            field=buffer.field,
            is_free=is_free,
        )
        return verdict._replace(checks=checks, duty=passed)

    def _compare(self, duty: Duty, room: Room | None, top: float, negative: bool, varies: bool) -> Verdict:
        if room is None:
            return Verdict("")
        size = "" if room.kind == "heap" else "at most " if room.likely == room.most else "perhaps "
        where = f"a {room.kind} buffer of {size}{_bytes(room.likely)}"
        if top >= UNBOUNDED and (varies or top == math.inf):
            return Verdict("unbounded", f"nothing keeps it within {where}")
        if top > room.most:
            where = f"a {room.kind} buffer of {size and 'at most '}{_bytes(room.most)}"
            return Verdict("exceeds", f"it reaches up to {_bytes(top)} into {where}")
        if negative:
            return Verdict("negative", f"it is limited from above only, so a negative number leaves {where}")
        if varies and top > room.likely:
            return Verdict("may-exceed", f"it reaches up to {_bytes(top)} into {where}")
        count = top // duty.unit - 1
        is_round = count >= 8 and (count % 8 == 0 or (count % (10 if count <= 100 else 100) == 0 and (count + 2) % 8))
        if varies and is_round and room.kind != "heap" and not room.likely % 4 and top < room.likely <= top + _PADDING:
            return Verdict("off-by-one", f"it reaches {_bytes(top)}, one item past a round size, in {where}")
        return Verdict("fits", f"it reaches at most {_bytes(max(top, 0))} into {where}")

    def _rests_on_state(self, atoms: Atoms) -> bool:
        free = [atom for atom in atoms if atom.kind not in ("turns", "carried", "choice") and atom.high > 255]
        loads = [atom.value.args[0] for atom in free if atom.kind == "load" and atom.value]
        return any(address.const is not None for address in loads)

    def _unsized(self, buffer: Buffer, atoms: Atoms) -> Verdict:
        if buffer.size:
            sized_by = unknowns([buffer.size], [])
            if sized_by & atoms or any(atom.kind == "turns" for atom in atoms):
                return Verdict("")
            return Verdict("may-exceed", "its size is unrelated to the size that was allocated")
        return Verdict("unsized", "nothing limits it, and the size of the buffer is not known here")

    def is_scan(self, offset: Linear, root: Root) -> bool:
        """Whether a loop ends on what it finds in the buffer itself. A walk along a string stays within it."""
        walks = [atom for atom in offset.terms if atom.kind in ("turns", "carried")]
        ends = [a.nodes if a.kind == "turns" else self._memory.exit_conditions(a.nodes[0].block) for a in walks]
        level = dict.fromkeys(node for conditions in ends for node in conditions if isinstance(node, Value))
        for _ in range(_DEEPEST_CONDITION):  # by levels: a merge of hundreds of ways repeats the same few values
            loads = (self._memory.places(node.args[0]) for node in level if node.op == "LOAD")
            if any(place.root == root and not place.exact for places in loads for place in places):
                return True
            level = dict.fromkeys(arg for node in level if node.op != "LOAD" for arg in node.args)
        return False

    def _within_string(self, buffer: Buffer, ends: list[Linear], atoms: Atoms, facts: list[Linear]) -> bool:
        """Whether the access ends by the terminator of a string that the buffer already holds."""
        for length in _with_their_limits(atoms, facts):
            if length.kind == "length" and length.value and buffer.base:
                start = self._ranges.of(length.value) - buffer.base
                inside = not start.terms and 0 <= start.constant < (buffer.room.likely if buffer.room else UNBOUNDED)
                if inside and any(upper(end - start - Linear({length: 1}), facts, 1) <= 1 for end in ends):
                    return True
        return False

    def _for_callers(self, end: Linear, atoms: Atoms, facts: list[Linear]) -> list[Amount]:
        """Upper bounds in terms of the parameters."""
        if not end.terms:
            return []
        if whole := as_amount(end):
            return [whole]
        known = Linear({atom: factor for atom, factor in end.terms.items() if atom.term and factor > 0})
        scale = max((factor for atom, factor in end.terms.items() if not atom.term), default=1)
        found = []
        passed = sorted((a for a in _with_their_limits(atoms, facts) if a.term), key=lambda atom: repr(atom.term))
        for atom in [None, *passed[:3]]:
            bound = known.plus(Linear({atom: max(scale, 1)})) if atom and atom not in known.terms else known
            if bound.terms and abs(rest := upper(end - bound, facts)) < 1 << 16:
                found.append(as_amount(bound + rest))
        return [amount for amount in dict.fromkeys(found) if amount]


def _with_their_limits(atoms: Atoms, facts: list[Linear]) -> Atoms:
    related = [
        *(fact for fact in facts if not atoms.isdisjoint(fact.terms)),
        *(f for atom in atoms for f in atom.facts),
    ]
    return dict.fromkeys([*atoms, *(atom for fact in related for atom in fact.terms)]).keys()


def as_amount(sum_: Linear) -> Amount | None:
    terms = [atom.term._replace(factor=factor) for atom, factor in sum_.terms.items() if atom.term]
    return Amount(tuple(terms), sum_.constant) if len(terms) == len(sum_.terms) else None


def _bytes(count: float) -> str:
    return f"{int(count):,} byte{'s' * (count != 1)}"
