"""Analyses one function, given its callees' summaries."""

import math
from collections import defaultdict
from collections.abc import Iterator

from dragoman.analysis.flow import wrappers
from dragoman.analysis.flow.buffers import UNBOUNDED, as_amount
from dragoman.analysis.flow.checks import Checks
from dragoman.analysis.flow.lifetimes import Lifetimes
from dragoman.analysis.flow.lift import Body, Call, Return, Store
from dragoman.analysis.flow.linear import lower, upper
from dragoman.analysis.flow.memory import Memory, Place, Write
from dragoman.analysis.flow.origins import blurred, hull, is_remote, is_shared, merged
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.ranges import Ranges
from dragoman.analysis.flow.records import (
    DEEPEST,
    FRAME,
    GLOBALS,
    OPEN,
    RESULT,
    STACK,
    Analysed,
    Link,
    Origin,
    Parameter,
    Region,
    Root,
    Source,
    Summary,
    Written,
)
from dragoman.analysis.flow.sinks import Sinks
from dragoman.analysis.flow.values import Node, Value, bare
from dragoman.engine.pcode_records import Listing

_MOST_WANTED = 8
_MOST_WRITES = 8
_MOST_CHECKS = 6
_LARGEST_VALIDATOR = 60  # blocks


class Function:
    """Everything that is worked out about a function. Only `analysed` is kept; a trace works the rest out again."""

    def __init__(self, program: Program, entry: int, listing: Listing) -> None:
        self.program, self.entry = program, entry
        self.body = Body(program, entry, listing)
        self.memory = Memory(self.body)
        self.calls = [effect for effect in self.body.effects if isinstance(effect, Call)]
        self.returns = [effect for effect in self.body.effects if isinstance(effect, Return)]
        for call in self.calls:
            if call.callee is None:
                call.candidates = self._candidates(call)
        self._ranges = Ranges(self.memory)
        self._checks = Checks(self._ranges)
        self.sinks = Sinks(self._ranges, self._checks)
        self.exported: dict[Region, list[Node]] = defaultdict(list)  # what it writes where others can see
        self.links: list[Link] = []
        self.linked: list[tuple[Node, list[Node]]] = []  # for each link: where it is, and what it carries
        self.analysed = self._analyse()

    def _candidates(self, call: Call) -> list[int]:
        choices = call.target.args if call.target.op == "PHI" else [call.target]
        found = [function for choice in choices if (function := self.program.function_at(choice)) is not None]
        for load in (bare(choice.args[0] if choice.op == "AND" else choice) for choice in choices):
            for root, offset, _ in self.memory.places(load.args[0]) if load.op == "LOAD" else ():
                found += self.program.table_near(offset) if root == GLOBALS else []
        return list(dict.fromkeys([*found, *self.program.callees.get(call.site, ())]))

    def _analyse(self) -> Analysed:
        summary, lifetimes = Summary(), Lifetimes(self._ranges)
        self._result(summary)
        self._export_writes(summary)
        for call in self.calls:
            self._link(call)
        summary.duties, summary.frees = self.sinks.duties(), lifetimes.freed_parameters()
        judged = [sink for sink in self.sinks.found if sink.verdict]
        needed = (origin for origin in Analysed(summary, judged, self.links).origins if not is_shared(origin))
        summary.wanted = merged(needed, _MOST_WANTED)
        if len(self.body.blocks) <= _LARGEST_VALIDATOR and not any(sink.verdict == "reaches" for sink in judged):
            tests = [(o, i.check) for i in self._checks.for_callers() for o in merged(self.memory.decode(i.mask), 2)]
            summary.checks = tuple(dict.fromkeys(tests))[:_MOST_CHECKS]
        summary.inputs = tuple(sorted({*_locations(summary)}))
        self._convention(summary)
        summary.model = wrappers.model_of(self.body, self.calls)
        indirect = [call for call in self.calls if call.target.const is None and call.target.op != "IMPORT"]
        return Analysed(
            summary,
            [] if summary.model else [*self.sinks.found, *lifetimes.sinks()],
            [] if summary.model else self.links,
            frozenset(value.const for value in self.body.values.all if value.const and 0xFF < value.const < 1 << 64),
            self._hides_text(),
            (sum(call.callee is not None or bool(call.candidates) for call in indirect), len(indirect)),
            self.memory.frame.has_canary,
            self._functions_passed(),
            tuple(sorted({*summary.inputs, *self._used_parameters()})),
        )

    def _functions_passed(self) -> frozenset[int]:
        stores = [effect for effect in self.body.effects if isinstance(effect, Store)]
        values = [store.value for store in stores if self.body.values.stack_offset(store.address) is None]
        values += [argument for call in self.calls for argument in call.arguments.values()]
        functions = (self.program.function_at(value) for value in values if value.const)
        return frozenset(function for function in functions if function is not None)

    def _used_parameters(self) -> set[int]:
        used = [arg for value in self.body.values.all for arg in value.args if value.op != "PHI"]
        used += [effect.value for effect in self.body.effects if isinstance(effect, Store)]
        used += [call.arguments[at] for call in self.calls if call.summary.model for at in call.summary.inputs]
        return {value.detail for value in used if value.op == "INPUT" and self.program.may_pass(value.detail)}

    def results(self) -> list[Node]:
        unchanged = self.body.inputs.get(self.program.result)
        returned = [leaving.value for leaving in self.returns]
        return [] if all(value is unchanged for value in returned) else list(dict.fromkeys(returned))

    def _result(self, summary: Summary) -> None:
        ranges, into = self._ranges, list[tuple[Root, int, bool]]()
        if not self.results():
            return
        summary.result_origins = self.memory.origins_of(self.results())
        for leaving in self.returns:
            for place in self.memory.places(leaving.value):
                if place.root.kind == "heap":
                    self._carry(place, RESULT)
                into += (
                    [(RESULT, 0, place.exact)] if place.root.kind == "heap" else [place] * (place.root.kind != "stack")
                )
        summary.result_into = tuple(dict.fromkeys(into))[:3]
        ways = [way for leaving in self.returns for way in _choices(leaving.value) if way.const != 0]
        if len(ways) == 1 and len(into) <= 1 and not ways[0].is_truth:
            atom = next(iter(ranges.of(ways[0]).terms), None)
            made = atom.value.detail if atom and atom.value and atom.value.op == "RESULT" else None
            if made and made.summary.allocates:
                summary.allocates = as_amount(ranges.amount(made, made.summary.allocates))
            elif len(self.returns) == 1 and ways[0] is self.returns[0].value and not summary.result_into:
                summary.result_is = as_amount(ranges.of(ways[0]))
        if len(self.returns) <= 4 and all(root.path or root == RESULT for root, _, _ in summary.result_into):
            sums = [(ranges.of(r.value), ranges.facts(ranges.guards.at(r.block))) for r in self.returns]
            high = max(upper(*pair) for pair in sums)
            low = min(lower(*pair) for pair in sums) if high < UNBOUNDED else -math.inf
            # A small negative result reports an error, which callers test for in more ways than can be followed.
            summary.result_span = (0 if -16 < low < 0 else low, high) if high < UNBOUNDED else None

    def _carry(self, place: Place, root: Root) -> None:
        """Export what a pointer leads to, under the name by which callers reach it."""
        memory = self.memory
        if place.root.kind == "heap" and not place.offset:
            for write in memory.writes:
                if write.region.root[:2] == place.root[:2]:
                    path = (*root.path, *write.region.root.path[len(place.root.path) :])[:DEEPEST]
                    if len(write.region.root.path) >= len(place.root.path):
                        self._export(
                            Region(root._replace(path=path), *write.region[1:]), write, len(path) > len(root.path)
                        )
            return
        self.exported[Region(root)].append(memory.read(Region(place.root, place.offset), None))
        if len(root.path) < DEEPEST and (place.root == FRAME or root.kind == "global"):
            deeper = [
                memory.read(Region(at.root, at.offset), None) for at in memory.follow(place._replace(exact=False), None)
            ]
            self.exported[Region(root._replace(path=(*root.path, None)))] += deeper

    def _export(self, region: Region, write: Write, is_last: bool = False) -> None:
        self.exported[region].append(write)
        store = write.by
        if isinstance(store, Store) and len(region.root.path) < DEEPEST and not is_last:
            offset = region.start if region.end < OPEN or region.root == GLOBALS else None
            for place in self.memory.places(store.value):
                if place.root != GLOBALS or not self.program.is_fixed(place.offset):
                    self._carry(place, region.root._replace(path=(*region.root.path, offset)))

    def _export_writes(self, summary: Summary) -> None:
        for write in self.memory.writes:
            if write.region.root.kind in ("parameter", "global"):
                self._export(write.region, write)
        written: dict[Region, tuple[Origin, ...]] = {}
        for region, nodes in self.exported.items():
            if region.root.kind == "global":
                at = next((node for node in nodes if hasattr(node, "site")), self.returns[0] if self.returns else None)
                if at:
                    self._add_link(at, None, region, nodes, "global")
            elif region.root.kind != "parameter" or self.program.may_pass(region.root.id):
                origins = self.memory.origins_of(nodes)
                if origins or (region.root.kind == "parameter" and not region.root.path):
                    written[region] = origins
        for widen in (False, True):
            if len(written) > _MOST_WRITES:
                joined: dict[Root, tuple[Region, tuple[Origin, ...]]] = {}
                for region, origins in written.items():
                    region = region._replace(root=blurred(region.root)) if widen else region
                    earlier, known = joined.get(region.root, (region, ()))
                    joined[region.root] = hull(earlier, region), (*known, *origins)
                written = {region: merged(origins) for region, origins in joined.values() if not is_remote(region.root)}
        summary.writes = tuple(Written(region, origins) for region, origins in written.items())

    def _link(self, call: Call) -> None:
        program, memory, model = self.program, self.memory, call.summary.model
        if model and "starts" in model:
            started, *data = (call.arguments[program.arguments[index]] for index in model["starts"])
            if (callee := program.function_at(started)) is not None:
                if data:
                    first = program.arguments[0]
                    self._add_link(call, callee, Parameter(first), [data[0]], "loose")
                    for path in ((), (None,)):
                        region = Region(Root("parameter", program.arguments[model["starts"][1]], path))
                        self._add_link(
                            call, callee, Region(Root("parameter", first, path)), memory.passed(call, region), "loose"
                        )
                else:
                    source = memory.leaf(Source(self.entry, call.site, model["name"], model["input"]))
                    self._add_link(call, callee, program.argv(), [source], "loose")
        how = "call" if program.summary_of(call.callee) else "unknown" if call.callee in program.imports else "loose"
        for wanted in call.summary.wanted:
            nodes = memory.passed(call, wanted)
            for callee in call.callees or (None,):
                self._add_link(call, callee, wanted, nodes, "unresolved" if callee is None else how)

    def _add_link(self, at: Node, callee: int | None, to: Origin, nodes: list[Node], how: str) -> None:
        if mask := self.memory.mask(nodes):
            checks = self._checks.on_passing(nodes, mask, at)
            self.links.append(Link(at.site, callee, to, self.memory.origins_of(nodes), checks, how))
            self.linked.append((at, nodes))

    def _convention(self, summary: Summary) -> None:
        body, program = self.body, self.program
        ends = {
            body.values.stack_offset(r.registers.get(program.stack_pointer) or body.input(program.stack_pointer))
            for r in self.returns
        }
        popped = next(iter(ends)) if len(ends) == 1 else None
        summary.purge = max(popped - program.machine.stack_shift, 0) if popped and program.machine.stack_shift else 0
        if all(call.summary.clobbers is not None for call in self.calls):
            changed = set(program.decoder.slots_in(body.changed)) - program.preserved
            changed.update(*(call.summary.clobbers or () for call in self.calls))
            if body.is_small_leaf and self.returns:
                changed -= {
                    slot
                    for slot in changed
                    if all(slot in body.inputs and r.registers.get(slot) is body.inputs[slot] for r in self.returns)
                }
                address = body.inputs.get(STACK) if program.machine.stack_shift else None
                kept = [
                    slot
                    for slot, value in self.returns[0].registers.items()
                    if value is address and slot != program.counter
                ]
                summary.return_address_in = kept[0] if kept else None
            summary.clobbers = frozenset(slot for slot in changed if slot >= 0)

    def _hides_text(self) -> int:
        """Points for stores of bytes that went through XOR or arithmetic, and for text built on the stack."""
        points = printable = 0
        for store in self.body.effects:
            if isinstance(store, Store):
                value = bare(store.value)
                if value.const is None:
                    is_mixed = value.op == "XOR" or (
                        store.value.size == 1 and value.op in ("ADD", "SUB", "NEGATE", "OR")
                    )
                    loads = any(bare(arg).op in ("LOAD", "SUBPIECE", "XOR", "ADD", "MULT") for arg in value.args)
                    points += (is_mixed and loads) * (3 if value.op == "XOR" and store.value.size == 1 else 1)
                elif self.body.values.stack_offset(store.address) is not None:
                    printable += sum(32 <= byte < 127 for byte in value.const.to_bytes(value.size))
        return min(points, 6) + 4 * (printable >= 5)


def _choices(value: Value) -> tuple[Value, ...]:
    return value.args if value.op == "PHI" and not value.block.loop else (value,)


def _locations(summary: Summary) -> Iterator[int]:
    """The parameters that a summary speaks of."""
    origins = [*summary.result_origins, *summary.wanted, *(origin for origin, _ in summary.checks)]
    origins += [origin for written in summary.writes for origin in (written.region, *written.origins)]
    origins += [Region(root) for root, _, _ in summary.result_into]
    amounts = [summary.result_is, summary.allocates]
    for duty in summary.duties:
        origins += [*duty.origins, *duty.content, *([] if duty.pointer is None else [Parameter(duty.pointer)])]
        amounts += [*duty.ends, *duty.floors]
    for origin in origins:
        if isinstance(origin, Parameter):
            yield origin.location
        elif isinstance(origin, Region) and origin.root.kind == "parameter":
            yield origin.root.id
    yield from (term.location for amount in amounts if amount for term in amount.terms)
    yield from summary.frees
