"""Finds the tests that data passes on its way, where they could not be shown to be enough."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dragoman.analysis.flow.blocks import Block, reaches
from dragoman.analysis.flow.lift import Call
from dragoman.analysis.flow.linear import Atom, Atoms, Linear, upper
from dragoman.analysis.flow.memory import Read, is_lookup
from dragoman.analysis.flow.ranges import Ranges
from dragoman.analysis.flow.records import Check, Region
from dragoman.analysis.flow.values import OPPOSITES, Node, Value, bare

_MOST_CHECKS = 4
_MOST_REGIONS = 8
_OVERFLOW_TESTS = ("CARRY", "SCARRY", "DIV", "SDIV", "MULT")


class Inspection(NamedTuple):
    at: Node
    mask: int
    check: Check


def parts(value: Value, depth: int = 5) -> Iterator[Value]:
    """An expression's operations, down to its loads and calls."""
    yield value
    if depth and value.op != "LOAD":
        for arg in value.args:
            if arg.const is None:
                yield from parts(arg, depth - 1 if value.op != "PHI" else min(depth - 1, 1))


def _loads(atom: Atom) -> frozenset[Value]:
    """What a number is put together from. A compiler may swap the same bytes in two ways."""
    is_assembled = atom.kind == "value" and atom.value and atom.value.op in ("OR", "RIGHT")
    return (
        frozenset(part for part in parts(atom.value, 8) if part.op == "LOAD")
        if atom.value and is_assembled
        else frozenset()
    )


class Checks:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self._memory, self._body = ranges, ranges.memory, ranges.memory.body
        self._related: dict[int, list[Inspection]] = {}
        self._limited: dict[Block, list[tuple[int, Atom, int]]] = {}
        self._limits: dict[Value, list[tuple[Atom, bool]]] = {}

    @cached_property
    def _tested(self) -> dict[Value, list[Node]]:
        """The branches that depend on each call's result. What is returned counts as tested, by the caller."""
        tested: dict[Value, list[Node]] = {}
        for block in self._body.blocks:
            for part in parts(block.condition) if block.condition else ():
                if part.op == "RESULT" and block.condition:
                    tested.setdefault(part, []).append(block.condition)
        return tested

    @cached_property
    def inspections(self) -> list[Inspection]:
        memory, found = self._memory, list(self._compared_characters())
        for call in self._body.effects:
            if isinstance(call, Call):
                summary = call.summary
                heeded = summary.model or call.result in self._tested or summary.writes or summary.result_into
                for origin, check in summary.checks if heeded or self._is_returned(call) else ():
                    if check.kind == "text" or call.result in self._tested:
                        own = (
                            check if summary.model else Check(self._body.entry, call.site, check.kind, "", check.marks)
                        )
                        found.append(Inspection(call, memory.mask(memory.passed(call, origin)), own))
        return [inspection for inspection in found if inspection.mask]

    def _is_returned(self, call: Call) -> bool:
        last = call.block.after
        return not last and self._body.effects[-1].block is call.block and len(self._body.blocks) < 4

    def _compared_characters(self) -> Iterator[Inspection]:
        marks: dict[int, tuple[Value, set[str]]] = {}
        for value in self._body.values.all[:]:
            mark, subject = "", None
            if value.op in OPPOSITES and (value.args[0].const is None) != (value.args[1].const is None):
                constant, subject = sorted(value.args, key=lambda arg: arg.const is None)
                code = constant.const or 0
                is_character = 32 <= code < 127 and code != ord("*")
                mark = "*" if "LESS" in value.op and code > 1 else chr(code) if is_character else ""
            elif value.op == "AND" and (entry := bare(value.args[0])).op == "LOAD" and is_lookup(entry.args[0]):
                mark, subject = "*", entry  # <ctype.h>
            if (
                mark
                and subject
                and ((subject.op == "LOAD" and mark == "*" and value.op == "AND") or self._is_scanned(subject, 0))
            ):
                marks.setdefault(self._memory.mask([subject]), (value, set()))[1].add(mark)
        for mask, (first, found) in marks.items():
            yield Inspection(first, mask, Check(self._body.entry, first.site, "text", "a loop", "".join(sorted(found))))

    def _is_scanned(self, value: Value, depth: int) -> bool:
        """Whether it is one character after another of a string."""
        value = bare(value)
        if value.op == "LOAD":
            return value.size == 1 and (
                depth > 8 or not all(place.exact for place in self._memory.places(value.args[0]))
            )
        if value.op == "PHI":
            return depth < 8 and self._is_scanned(value.args[-1], depth + 4)
        with_constant = value.op in ("ADD", "AND", "OR") and value.args[1].const is not None
        return with_constant and depth < 8 and self._is_scanned(value.args[0], depth + 1)

    def _inspecting(self, mask: int) -> list[Inspection]:
        """Those of the same data, or of a region that overlaps it."""
        if mask not in self._related:
            regions = (
                [origin for origin in self._memory.decode(mask) if isinstance(origin, Region)]
                if self.inspections
                else []
            )
            wide = mask
            for region in regions[:_MOST_REGIONS]:
                wide |= sum(bit for other, bit in self._inspected.get(region.root[:2], ()) if other.overlaps(region))
            self._related[mask] = [inspection for inspection in self.inspections if inspection.mask & wide]
        return self._related[mask]

    @cached_property
    def _inspected(self) -> dict[tuple[str, int], list[tuple[Region, int]]]:
        found, mask = defaultdict(list), 0
        for inspection in self.inspections:
            mask |= inspection.mask
        for origin in self._memory.decode(mask):
            if isinstance(origin, Region):
                found[origin.root.kind, origin.root.id].append((origin, self._memory.leaf(origin).mask or 0))
        return found

    def on_text(self, mask: int, at: Node) -> list[Check]:
        return [
            inspection.check
            for inspection in self._inspecting(mask)
            if inspection.check.kind == "text"
            and inspection.at is not at
            and (reaches(inspection.at, at) or inspection.at.block is at.block)
        ][-_MOST_CHECKS:]

    def whitelists(self, mask: int, at: Node) -> list[Check]:
        """Comparisons of the text with others, one of which must have succeeded."""
        found = []
        for guard in self._ranges.guards.at(at.block):
            call = bare(guard.holds.args[0]).detail if guard.holds.op == "EQUAL" else None
            model = call.summary.model if isinstance(call, Call) else None
            if call and model and model.get("compares") and self._memory.mask([call.result]) & mask:
                found.append(Check(self._body.entry, call.site, "text", model["name"]))
        return found[-1:]

    def limits(self, truth: Value) -> list[tuple[Atom, bool]]:
        """The unknowns that a guard limits from above, each with whether the limit is a constant."""
        if truth not in self._limits:
            facts = [fact for fact in self._ranges.facts_of(truth) if "LESS" in truth.op][:1]
            self._limits[truth] = [
                (atom, all(other > 0 for other in fact.terms.values()))
                for fact in facts
                if not any(atom.kind == "turns" for atom in fact.terms)
                for atom, factor in fact.terms.items()
                if factor > 0
            ]
        return self._limits[truth]

    def on_size(self, atoms: Atoms, at: Node, constants_too: bool = False) -> list[Check]:
        """A constant limit is left out, unless asked for: the bounds have taken it into account."""
        found, values = [], {bare(atom.value) for atom in atoms if atom.value}
        mask = self._memory.mask(node for atom in atoms for node in atom.nodes)
        places = {self._address(atom) for atom in atoms} - {None}
        assembled = {_loads(atom) for atom in atoms} - {frozenset()}
        for guard in self._ranges.guards.at(at.block):
            for atom, is_constant in self.limits(guard.holds):
                is_same = atom in atoms and (constants_too or not is_constant)
                # The same field before a write to it, or the length of a string that the data came from.
                is_akin = self._address(atom) in places or (
                    atom.kind == "length" and self._memory.mask(atom.nodes) & mask
                )
                is_akin = is_akin and any(own.kind != "value" for own in atoms)
                if is_same or (atom not in atoms and (is_akin or _loads(atom) in assembled)):
                    found.append(Check(self._body.entry, guard.site, "size", "a comparison"))
            tests = [part for part in parts(guard.holds) if part.op in _OVERFLOW_TESTS and part.args[1].const is None]
            if any(bare(arg) in values for test in tests for arg in test.args):
                found.append(Check(self._body.entry, guard.site, "size", "an overflow test"))
        found += self.validators(mask, at) + self._clamps(atoms, at) + self._loop_limits(atoms)
        return list(dict.fromkeys(found))[-_MOST_CHECKS:]

    def validators(self, mask: int, at: Node) -> list[Check]:
        return [
            inspection.check
            for inspection in self._inspecting(mask)
            if inspection.check.kind == "size"
            and inspection.at is not at
            and at.block.dominators & inspection.at.block.bit
            and inspection.at.block is not at.block
        ]

    def _loop_limits(self, atoms: Atoms) -> list[Check]:
        """A position that moves irregularly, and is compared with a limit before its loop goes round again."""
        loops = [(atom, atom.nodes[0].block) for atom in atoms if atom.kind == "carried"]
        return [
            Check(self._body.entry, guard.site, "size", "a comparison in the loop")
            for atom, header in loops
            for latch in header.before
            if latch.index >= header.index and upper(Linear({atom: 1}), []) == math.inf
            for guard in self._ranges.guards.on_edge(latch, header)
            if any(atom in unknowns([Linear({own: 1})], []) and fixed for own, fixed in self.limits(guard.holds))
        ]

    def _clamps(self, atoms: Atoms, at: Node) -> list[Check]:
        """`if (p->n > 64) p->n = 64;` leaves a constant write that the load may see."""
        writes = [
            write
            for atom in atoms
            if atom.kind == "load" and atom.value
            for read in self._memory.reads(atom.value)
            for write in read.writes
            if write.written is None and write.exact and not at.block.dominators & write.block.bit
        ]
        return [
            Check(self._body.entry, guard.site, "size", "a clamp")
            for write in writes
            for guard in self._ranges.guards.at(write.block)[-1:]
            if "LESS" in guard.holds.op
            and not self._memory.mask([write])
            and (tested := bare(guard.holds.args[1])).op == "LOAD"
            and any(read.region == write.region for read in self._memory.reads(tested))
        ]

    def _address(self, atom: Atom) -> Value | None:
        return atom.value.args[0] if atom.kind == "load" and atom.value else None

    def on_passing(self, nodes: list[Node], mask: int, at: Node) -> tuple[Check, ...]:
        """For data that leaves the function, to whatever use."""
        found = self.on_text(mask, at) + self.validators(mask, at) if self._inspecting(mask) else []
        if at.block not in self._limited:
            guards = self._ranges.guards.at(at.block)
            limited = [(guard.site, atom) for guard in guards for atom, _ in self.limits(guard.holds)]
            self._limited[at.block] = [(site, atom, self._memory.mask(atom.nodes)) for site, atom in limited]
        for site, atom, own in self._limited[at.block]:
            if own & mask and any(self._concerns(atom, node, mask) for node in nodes):
                found.append(Check(self._body.entry, site, "size", "a comparison"))
        return tuple(dict.fromkeys(found))[-_MOST_CHECKS:]

    def _concerns(self, atom: Atom, node: Node, mask: int) -> bool:
        if isinstance(node, Value):
            return atom in self._ranges.of(node).terms
        if not isinstance(node, Read) or atom.kind not in ("load", "length") or not atom.value:
            return False
        if atom.kind == "length":
            return bool(self._memory.mask(atom.nodes) & mask)
        return any(read.region == node.region for read in self._memory.reads(atom.value))

    def for_callers(self) -> Iterator[Inspection]:
        """What this function tests, in case it is a validator."""
        yield from self.inspections
        for value in self._body.values.all[:]:
            if value.op in OPPOSITES and "LESS" in value.op:
                atoms = [atom for arg in value.args for atom in self._ranges.of(arg).terms]
                sizes = [atom for atom in atoms if atom.term or (atom.kind == "load" and atom.high > 255)]
                if mask := self._memory.mask(node for atom in sizes for node in atom.nodes):
                    yield Inspection(value, mask, Check(self._body.entry, value.site, "size", "a comparison"))


def unknowns(sums: list[Linear], facts: list[Linear]) -> Atoms:
    """Those that decide the sums: a loop's count stands for what limits it, and a product for its factors."""
    found: dict[Atom, None] = {}
    pending = [atom for sum_ in sums for atom, factor in sum_.terms.items() if factor > 0]
    while pending and len(found) < 16:
        atom = pending.pop()
        if atom not in found:
            found[atom] = None
            related = [*(atom.factors or ())]
            if atom.kind in ("turns", "carried") and atom.cases:
                limits = [*facts, *(fact for _, known in atom.cases() for fact in known)]
                related += [fact * -1 for fact in limits if fact.terms.get(atom, 0) > 0]
            elif atom.kind == "choice" and atom.cases:
                related += [value for value, _ in atom.cases()]
            pending += [other for sum_ in related for other, factor in sum_.terms.items() if factor > 0]
    return found.keys()
