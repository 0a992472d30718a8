"""Backward and forward slices: where a value comes from, and where it goes, across functions."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial

from dragoman.analysis.flow.lift import Call
from dragoman.analysis.flow.memory import Leaf, Read
from dragoman.analysis.flow.origins import is_shared, location_of, may_be_same, of_parameter
from dragoman.analysis.flow.records import GLOBALS, RESULT, Origin, Region, Source
from dragoman.analysis.flow.summarise import Function
from dragoman.analysis.flow.values import Node, Value
from dragoman.analysis.steps import Narrator, Step
from dragoman.text import one_line

_MOST_FUNCTIONS = 40
_MOST_CONSTANTS = 4

Seeds = Callable[[Function], Iterable[Node]]


class Slice:
    """Works through a queue of functions, each with the nodes to start from."""

    def __init__(self, narrator: Narrator) -> None:
        self._narrator, self._flow, self._program = narrator, narrator.flow, narrator.flow.program
        self.steps: list[Step] = []
        self._queue: deque[tuple[int, Seeds, bool]] = deque()
        self._seen: dict[int, set[Node]] = defaultdict(set)
        self._shared: set[Region] = set()

    def add(self, function: int, seeds: Seeds, may_return: bool = True) -> None:
        """A callee that was entered from a call does not lead on to its other callers."""
        self._queue.append((function, seeds, may_return))

    def run(self) -> list[Step]:
        while self._queue:
            entry, seeds, may_return = self._queue.popleft()
            error = self._flow.analysed[entry].error
            if error or (entry not in self._seen and len(self._seen) >= _MOST_FUNCTIONS):
                self._note(entry, entry, "gave up", error or f"the trace is limited to {_MOST_FUNCTIONS} functions")
            else:
                function = self._narrator.function(entry)
                fresh = [node for node in seeds(function) if node not in self._seen[entry]]
                self._visit(function, fresh, may_return)
        return list(dict.fromkeys(self.steps))

    def _visit(self, function: Function, nodes: list[Node], may_return: bool) -> None:
        raise NotImplementedError

    def _note(self, function: int, site: int, kind: str, text: str) -> None:
        self.steps.append(Step(function, site, kind, text))

    def _callers(self, callee: int) -> list[int]:
        return self._flow.connections.callers.get(callee, [])

    def _add_users(self, region: Region, users: dict[Region, set[int]], direct: list[int], seeds: Seeds) -> None:
        """Go on in the functions that use a global, as the data flow or Ghidra's references show."""
        if region not in self._shared:
            self._shared.add(region)
            found = set(direct).union(*(functions for own, functions in users.items() if own.overlaps(region)))
            for entry in filter(found.__contains__, self._flow.analysed):
                self.add(entry, seeds)


def calls_to(function: Function, callee: int) -> list[Call]:
    return [call for call in function.calls if callee in call.callees]


def carried(function: Function, value: Value, at: Node | None) -> list[Node]:
    """A value, and what it points to."""
    return [value, *function.memory.behind(value, at)]


class Backward(Slice):
    def _visit(self, function: Function, nodes: list[Node], may_return: bool) -> None:
        seen, pending, found = self._seen[function.entry], deque(nodes), []
        seen.update(nodes)
        constants = [node for node in nodes if isinstance(node, Value) and node.const is not None]
        while pending:
            node = pending.popleft()
            if isinstance(node, Leaf):
                found.append(node.origin)
            elif step := self._narrator.step(function, node, arithmetic=True):
                self.steps.append(step)
            if isinstance(node, Value) and node.op == "PHI":
                constants += [arg for arg in node.args if arg.const is not None]
            elif isinstance(node, Value) and node.op == "RESULT":
                self._into_callee(function, node.detail)
            fresh = [source for source in function.memory.sources(node) if source not in seen]
            seen.update(fresh)
            pending += fresh
        for constant in constants[:_MOST_CONSTANTS]:
            text = self._program.constant_text(constant.const)
            shown = (
                f'the text "{one_line(text.decode(errors="replace"), 80)}"'
                if text
                else f"the constant {constant.signed:#x}"
            )
            self._note(function.entry, constant.site, "constant", f"it may be {shown}")
        for origin in found:
            self._beyond(function.entry, origin, may_return)

    def _into_callee(self, function: Function, call: Call) -> None:
        """The summary has led on to the arguments. The callee's own steps are added."""
        if call.callee is None and not call.candidates:
            self._note(function.entry, call.site, "gave up", "the target of this indirect call is unknown")
        for callee in call.callees if not call.summary.model else ():
            if callee in self._flow.analysed:
                self.add(callee, Function.results, may_return=False)

    def _beyond(self, entry: int, origin: Origin, may_return: bool) -> None:
        narrator = self._narrator
        if isinstance(origin, Source):
            self.steps.append(narrator.source_step(origin))
        elif isinstance(origin, Region) and is_shared(origin):
            self.add_global(origin)
        elif may_return:
            callers, opening = self._callers(entry), self._flow.connections.open_to.get(entry)
            self._note(entry, entry, "call", f"it is {narrator.origin(origin)}")
            if opening in ("main", "started") and isinstance(origin, Region) and origin.overlaps(self._program.argv()):
                self._note(entry, entry, "source", "the command line comes in")
            elif opening in ("pointer", "exported"):
                why = "it is exported or reached through a pointer, so not all callers are known"
                self._note(entry, entry, "gave up", why)
            for caller in callers:
                self.add(caller, partial(self._passed, entry, origin))

    def _passed(self, callee: int, origin: Origin, function: Function) -> Iterable[Node]:
        location = location_of(origin)
        for call in calls_to(function, callee):
            if location in call.arguments:
                text = f"it is passed to {self._narrator.name(callee)} as argument {self._narrator.position(location)}"
                self._note(function.entry, call.site, "call", text)
                yield from function.memory.passed(call, origin)
                if isinstance(origin, Region) and call.arguments[location].const is not None:
                    yield call.arguments[location]

    def add_global(self, region: Region) -> None:
        def written(function: Function) -> Iterable[Node]:
            return [node for own, nodes in function.exported.items() if own.overlaps(region) for node in nodes]

        writers = self._flow.facts.column(
            "SELECT DISTINCT function FROM uses WHERE target = ? AND kind LIKE '%write'", (region.start,)
        )
        self._add_users(region, self._flow.connections.writers, writers, written)


class Forward(Slice):
    def __init__(self, narrator: Narrator) -> None:
        super().__init__(narrator)
        self._users: dict[int, dict[Node, list[Node]]] = {}

    def users(self, function: Function) -> dict[Node, list[Node]]:
        if function.entry not in self._users:
            users: dict[Node, list[Node]] = defaultdict(list)
            passed = [
                node
                for call in function.calls
                for value in call.arguments.values()
                for node in carried(function, value, call)
            ]
            left = [node for leaving in function.returns for node in carried(function, leaving.value, leaving)]
            pending = [*function.body.values.all, *function.memory.writes, *passed, *left]
            pending += [node for _, nodes in (*function.linked, *function.sinks.data) for node in nodes]
            seen = set(pending)
            while pending:
                node = pending.pop()
                for source in function.memory.sources(node):
                    users[source].append(node)
                    pending += [source] * (source not in seen)
                    seen.add(source)
            self._users[function.entry] = users
        return self._users[function.entry]

    def entering(self, to: Origin, function: Function) -> list[Node]:
        """The nodes by which an origin comes into a function."""
        self.users(function)
        return [function.memory.leaf(origin) for origin in function.memory.origins[:] if may_be_same(origin, to)]

    def _visit(self, function: Function, nodes: list[Node], may_return: bool) -> None:
        users, reached, pending = self.users(function), set(nodes), list(nodes)
        while pending:
            fresh = [user for user in users.get(pending.pop(), ()) if user not in reached]
            reached.update(fresh)
            pending += fresh
        reached -= self._seen[function.entry]
        self._seen[function.entry] |= reached
        start = len(self.steps)
        for write in function.memory.writes:
            is_spill = write.written is None and write.region.start in function.body.scalars
            if write in reached and not is_spill and (step := self._narrator.step(function, write)):
                self.steps.append(step)
        for block in function.body.blocks:
            if block.condition in reached:
                self._note(function.entry, block.code[-1][0], "check", "a branch depends on it")
        for sink, (_, deciding) in zip(function.sinks.found, function.sinks.data, strict=True):
            if sink.verdict not in ("", "fits") and not sink.parent and not reached.isdisjoint(deciding):
                self._note(function.entry, sink.site, "sink", f"{sink.api or sink.rule}: {sink.detail}")
        for call in function.calls:
            self._through(function, call, reached)
        self._onward(function, reached, may_return)
        self.steps[start:] = sorted(self.steps[start:], key=lambda step: step.site)

    def _through(self, function: Function, call: Call, reached: set[Node]) -> None:
        callees = [] if call.summary.model else [at for at in call.callees if at in self._flow.analysed]
        for location in self._taken(call):
            ways = of_parameter(location)
            origins = [origin for origin in ways if self._carries(function.memory.passed(call, origin), reached)]
            if origins:
                whom, position = self._narrator.callee(call), self._narrator.position(location)
                self._note(function.entry, call.site, "call", f"it is passed to {whom} as argument {position}")
                if call.callee is None and not callees:
                    self._note(function.entry, call.site, "gave up", "the target of this indirect call is unknown")
            for callee in callees:
                for origin in origins:
                    self.add(callee, partial(self.entering, origin), may_return=False)

    def _carries(self, nodes: list[Node], reached: set[Node]) -> bool:
        return any(
            node in reached or (isinstance(node, Read) and not reached.isdisjoint(node.sources)) for node in nodes
        )

    def _taken(self, call: Call) -> list[int]:
        """The arguments that the callee has. A register may still hold an earlier call's."""
        if call.callee is not None and call.callee in self._flow.analysed and not call.summary.model:
            return [location for location in self._flow.analysed[call.callee].parameters if location in call.arguments]
        model = call.summary.model or {}
        filled = self._program.arguments[model["to"]] if "to" in model and model.get("text") != "appends" else None
        return [location for location in call.summary.inputs or self._program.arguments[:1] if location != filled]

    def _onward(self, function: Function, reached: set[Node], may_return: bool) -> None:
        entry, outputs = function.entry, list[Region]()
        for region, nodes in function.exported.items():
            if self._carries(nodes, reached):
                if region.root.kind == "global":
                    self.add_global(region)
                else:
                    outputs.append(region)
        returned = [leaving for leaving in function.returns if leaving.value in reached and function.results()]
        if may_return and (returned or outputs):
            for caller in self._callers(entry):
                self.add(caller, partial(self._received, entry, bool(returned), outputs))

    def _received(self, callee: int, returned: bool, outputs: list[Region], function: Function) -> Iterable[Node]:
        for call in calls_to(function, callee):
            results = [call.result] if returned and self.users(function).get(call.result) else []
            writes = [
                w
                for w in function.memory.writes
                if w.by is call and w.written and any(map(w.written.region.overlaps, outputs))
            ]
            if results or any(region.root[:2] == RESULT[:2] for region in outputs):
                self._note(function.entry, call.site, "return", f"it comes out of {self._narrator.name(callee)}")
            yield from (*results, *writes)

    def add_global(self, region: Region) -> None:
        start = region.start if region.root == GLOBALS else region.root.path[0] or 0
        span = start, min(region.end, start + (1 << 20)) - 1 if region.root == GLOBALS else start
        readers = self._flow.facts.column("SELECT function FROM uses WHERE target BETWEEN ? AND ?", span)
        self._add_users(region, self._flow.connections.readers, readers, partial(self.entering, region))
