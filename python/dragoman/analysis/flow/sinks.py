"""Finds a function's sinks: its own accesses, and the duties that its calls bring."""

import re

from dragoman.analysis.flow import numbers
from dragoman.analysis.flow.buffers import Buffer, Buffers, Verdict
from dragoman.analysis.flow.checks import Checks, parts, unknowns
from dragoman.analysis.flow.lift import Call, Store
from dragoman.analysis.flow.linear import Linear
from dragoman.analysis.flow.memory import is_lookup
from dragoman.analysis.flow.ranges import Ranges
from dragoman.analysis.flow.records import Duty, Sink, Source
from dragoman.analysis.flow.values import Node, Value, bare
from dragoman.text import one_line

_MOST_DUTIES = 10
_DEEPEST_DUTY = 4
_SMALLEST_FIXED_COPY = 17
_SIZE_RULES = ("overflow", "over-read", "index", "call")
_DIVISIONS = ("DIV", "SDIV", "REM", "SREM")
_TEXT_USES = {
    "format": "as the format",
    "command": "as a shell command",
    "program": "as the program to run",
    "path": "as a file name",
    "library": "as a library to load",
    "sql": "as SQL",
}


class Sinks:
    def __init__(self, ranges: Ranges, checks: Checks) -> None:
        self._ranges, self._checks, self._memory, self._body = ranges, checks, ranges.memory, ranges.memory.body
        self._buffers = Buffers(ranges, checks)
        self.found: list[Sink] = []
        self.data: list[tuple[Node, list[Node]]] = []  # for each sink: where it is, and what decides it
        self._duties: dict[int, Duty] = {}
        targets = {call.target for call in self._body.effects if isinstance(call, Call) and call.callee is None}
        for effect in self._body.effects:
            if isinstance(effect, Call):
                self._call(effect)
            elif isinstance(effect, Store):
                self._access("index", effect.address, effect.value.size, effect, [effect.value])
            elif isinstance(effect, Value):
                is_called = (
                    any(effect in parts(target, 3) for target in targets if target.op != "LOAD") or effect in targets
                )
                self._access("call" if is_called else "over-read", effect.args[0], effect.size, effect, [])
        for alloca in self._body.allocas:
            self._allocation(Duty("allocation", "alloca", None), [], ranges.of(alloca.value), alloca)
        for value in self._body.values.all[:]:
            if (
                value.op in _DIVISIONS
                and value.args[1].const is None
                and numbers.may_be_zero(ranges, value.args[1], value)
            ):
                self._add(Duty("divisor", "", None), Verdict("reaches", "it may be zero"), value, [value.args[1]])

    def duties(self) -> tuple[Duty, ...]:
        """Those about library calls first. A sink whose duty is left out is judged here alone."""
        order = sorted(self._duties, key=lambda index: (not self._duties[index].api, self._duties[index].depth))
        return tuple(self._duties[index] for index in order[:_MOST_DUTIES])

    def _add(
        self,
        duty: Duty,
        verdict: Verdict,
        at: Node,
        deciding: list[Node],
        content: list[Node] | None = None,
        owns: bool = True,
    ) -> None:
        is_certain = verdict.name in ("exceeds", "off-by-one")
        nodes = deciding + (content or []) * (
            is_certain or (verdict.name == "fits" and not deciding and not _is_input(duty))
        )
        origins = self._memory.origins_of(nodes)
        if verdict.duty and verdict.duty.depth <= _DEEPEST_DUTY:
            self._duties[len(self.found)] = verdict.duty._replace(
                origins=self._memory.origins_of(deciding),
                content=self._memory.origins_of(content or ()),
                sink=(self._body.entry, len(self.found)),
            )
        elif not duty.sink and not (verdict.name and (origins or verdict.name == "exceeds")):
            return
        self.found.append(
            Sink(at.site, duty.rule, duty.api, *verdict[:2], origins, verdict.checks, duty.sink, owns=owns)
        )
        self.data.append((at, nodes))

    def _access(self, rule: str, address: Value, size: int, at: Node, content: list[Node]) -> None:
        places = self._memory.places(address)
        if all(place.exact for place in places) or (rule == "over-read" and is_lookup(address) and places[0].root.path):
            return
        root = places[0].root
        if rule != "index" and root.path:  # too common, and nothing is known of the buffer
            return
        facts = self._ranges.facts(self._ranges.guards.at(at.block))
        buffer = self._buffers.find(address, at, facts, rule == "index")
        offset = buffer.offset
        walks = any(atom.kind in ("turns", "carried") for atom in offset.terms)
        is_known = buffer.room or buffer.size
        if not offset.terms or (walks and not is_known and (rule != "index" or buffer.location is None)):
            return
        if walks and rule != "index" and self._buffers.is_scan(offset, root):
            return
        if any(atom.kind == "choice" for atom in offset.terms) and self._finishes_copy(at):
            return
        duty = Duty("overflow" if walks and rule == "index" else rule, "", None, unit=size)
        # A walk downwards, or one that has a constant folded in, starts at some point inside its buffer.
        floors = [] if walks else [offset]
        verdict = self._buffers.judge(duty, buffer, [offset + size], floors, at, facts)
        ends_walk = not walks and any(atom.kind in ("turns", "carried") for atom in unknowns([offset], []))
        if ends_walk and verdict.name in ("unbounded", "unsized") and not (verdict.duty and len(verdict.duty.ends) > 1):
            return  # where a loop left off: if that is unbounded, the loop's own access shows it
        if verdict.name == "unsized" and (walks or rule != "index"):
            verdict = verdict._replace(name="", detail="")
        self._add(duty, verdict, at, _nodes([offset]), content, buffer.location is None)

    def _finishes_copy(self, at: Node) -> bool:
        """An inlined memcpy moves its last bytes under tests of the size's low bits. Its loop is what is judged."""
        branches = [way.condition or (way.dominator and way.dominator.condition) for way in at.block.before]
        tests = [condition.args[0] for condition in branches if condition and condition.args]
        return any(test.op == "AND" and test.args[1].const in (1, 2, 4) for test in tests)

    def _call(self, call: Call) -> None:
        for duty in call.summary.duties:
            if duty.rule in _SIZE_RULES:
                self._sized(call, duty)
            elif duty.rule == "allocation":
                sizes = [call.arguments[term.location] for term in duty.ends[0].terms if term.string_at is None]
                self._allocation(duty, sizes, self._ranges.amount(call, duty.ends[0]), call)
            else:
                self._text(call, duty)
        if call.callee is None and not call.candidates and bare(call.target).op != "INPUT":
            self._add(Duty("call", "", None), Verdict("derived", "it may come from the input"), call, [call.target])
        if call.summary.model and call.summary.model.get("compares"):
            self._secret(call)

    def _sized(self, call: Call, duty: Duty) -> None:
        ranges, memory = self._ranges, self._memory
        facts = ranges.facts(ranges.guards.at(call.block))
        pointer = None if duty.pointer is None else self._body.values.plus(call.arguments[duty.pointer], duty.field)
        buffer = Buffer(Linear(), room=duty.room)
        if pointer is not None:
            buffer = self._buffers.find(pointer, call, facts, duty.rule in ("overflow", "index"))
        sizes = [ranges.amount(call, end) for end in duty.ends]
        ends = [buffer.offset.plus(size) for size in sizes]
        if (
            not duty.sink
            and not any(end.terms or end.constant >= _SMALLEST_FIXED_COPY for end in ends)
            and not buffer.room
        ):
            return
        floors = [ranges.amount(call, floor) for floor in duty.floors]
        if duty.rule == "index":
            floors = [floor.plus(buffer.offset) for floor in floors]
        verdict = self._buffers.judge(duty, buffer, ends, floors, call, facts)
        deciding = _nodes(ends) + memory.all_passed(call, duty.origins)
        self._add(duty, verdict, call, deciding, memory.all_passed(call, duty.content), buffer.location is None)

    def _allocation(self, duty: Duty, sizes: list[Value], size: Linear, at: Node) -> None:
        verdict = (
            numbers.judge_allocation(self._ranges, self._checks, duty, sizes, size, at) if size.terms else Verdict("")
        )
        if duty.api == "alloca" and verdict.name in ("unlimited", "may-exceed"):
            verdict = Verdict("unbounded", "nothing limits how much stack it takes", verdict.checks)
        self._add(duty, verdict, at, _nodes([size]), owns=verdict.duty is None)

    def _text(self, call: Call, duty: Duty) -> None:
        memory = self._memory
        nodes = memory.all_passed(call, duty.origins)
        mask = memory.mask(nodes)
        if not mask and not duty.sink:
            return
        checks = (*duty.checks, *self._checks.on_text(mask, call), *self._checks.whitelists(mask, call)) if mask else ()
        pointer = None if duty.pointer is None else call.arguments[duty.pointer]
        relayed = pointer is not None and pointer.op == "INPUT" and self._body.program.may_pass(pointer.detail)
        onward = (
            duty._replace(pointer=pointer.detail, checks=checks, depth=duty.depth + 1) if pointer and relayed else None
        )
        verdict = Verdict("reaches" if mask else "", f"it is used {_TEXT_USES[duty.rule]}", checks, onward)
        self._add(duty, verdict, call, nodes, owns=not relayed)

    def _secret(self, call: Call) -> None:
        first, second = (call.arguments[location] for location in self._body.program.arguments[:2])
        for fixed, other in ((first, second), (second, first)):
            text = (self._body.program.constant_text(fixed.const) or b"").decode("latin-1")
            if re.fullmatch(r"[!-~]{4,}", text) and not text.startswith("-"):
                is_odd = len(text) > 5 and re.search("[a-z]", text) and re.search(r"[\d!@#$]", text) and "/" not in text
                verdict = Verdict("reaches" if is_odd else "word", f'it is compared with "{one_line(text, 40)}"')
                self._add(
                    Duty("secret", call.summary.model["name"], None), verdict, call, self._memory.behind(other, call)
                )


def _is_input(duty: Duty) -> bool:
    return any(isinstance(origin, Source) for origin in duty.content)


def _nodes(sums: list[Linear]) -> list[Node]:
    return list(dict.fromkeys(node for sum_ in sums for atom in sum_.terms for node in atom.nodes))
