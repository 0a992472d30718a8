"""Puts points of a function's data flow into words, and spells out a finding's path step by step."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from dragoman.analysis.findings import check_text, sink_text, source_text
from dragoman.analysis.flow.lift import Call, Store
from dragoman.analysis.flow.memory import Leaf, Write
from dragoman.analysis.flow.origins import location_of, may_be_same
from dragoman.analysis.flow.parts import name_of
from dragoman.analysis.flow.paths import Finding, Gap
from dragoman.analysis.flow.records import FRAME, GLOBALS, STACK, Check, Origin, Parameter, Region, Source
from dragoman.analysis.flow.summarise import Function
from dragoman.analysis.flow.values import Node, Value
from dragoman.analysis.flow.whole import Flow

_OPERATIONS = {
    "ADD": "an addition",
    "SUB": "a subtraction",
    "MULT": "a multiplication",
    "DIV": "a division",
    "SDIV": "a division",
    "REM": "a remainder",
    "SREM": "a remainder",
    "AND": "a mask",
    "OR": "an OR",
    "XOR": "an XOR",
    "LEFT": "a shift",
    "RIGHT": "a shift",
    "SRIGHT": "a shift",
}


class Step(NamedTuple):
    function: int
    site: int
    kind: str  # source, copy, load, compute, check, call, return, sink, constant or gave up
    text: str


class Narrator:
    def __init__(self, flow: Flow, eager: bool = False) -> None:
        self.flow, self.facts, self._eager = flow, flow.facts, eager
        self._functions: dict[int, Function] = {}

    def function(self, entry: int) -> Function:
        if entry not in self._functions:
            self._functions[entry] = self.flow.analysed.function(entry, self._eager)
        return self._functions[entry]

    def name(self, function: int) -> str:
        return name_of(self.facts, function)

    def callee(self, call: Call) -> str:
        if call.callee is None:
            return "an indirect call"
        name, model = self.name(call.callee), call.summary.model
        return f"{name} (like {model['name']})" if model and name.startswith(("FUN_", "LAB_")) else name

    def position(self, location: int) -> str:
        program = self.flow.program
        if location in program.arguments:
            return str(program.arguments.index(location) + 1)
        names = (
            name
            for name, (offset, size) in program.machine.registers.items()
            if (offset, size) == (location, program.machine.word)
        )
        return f"at stack offset {location - STACK:#x}" if location >= STACK // 2 else f"in {next(names, 'a register')}"

    def region(self, region: Region) -> str:
        root, start, _ = region
        if root == FRAME:
            return f"the stack variable at {start:#x}"
        if root == GLOBALS:
            return self.facts.name_at(start) or f"the global at {self.facts.addresses.format(start)}"
        if root.kind in ("stack", "global"):
            return f"what {self.region(Region(root._replace(path=()), root.path[0] or 0))} points to"
        whole = (
            f"parameter {self.position(root.id)}"
            if root.kind == "parameter"
            else f"the result at {self.facts.addresses.format(root.id)}"
        )
        return f"memory behind {whole}" if root.path else f"what {whole} points to" + f", at +{start:#x}" * (start > 0)

    def origin(self, origin: Origin) -> str:
        if isinstance(origin, Source):
            return f"the {'count' if origin.is_count else 'input'} from {origin.api}"
        return f"parameter {self.position(origin.location)}" if isinstance(origin, Parameter) else self.region(origin)

    def step(self, function: Function, node: Node, arithmetic: bool = False) -> Step | None:
        """None for what a reader would not want to see, such as a change of width."""
        if isinstance(node, Write):
            by = "it is stored" if isinstance(node.by, Store) else f"{self.callee(node.by)} puts it"
            return Step(function.entry, node.site, "copy", f"{by} in {self.region(node.region)}")
        if not isinstance(node, Value):
            return None
        if node.op == "LOAD":
            reads = function.memory.reads(node)
            return Step(
                function.entry,
                node.site,
                "load",
                f"it is read from {self.region(reads[0].region) if reads else 'memory'}",
            )
        if node.op == "RESULT":
            return Step(function.entry, node.site, "return", f"it comes out of {self.callee(node.detail)}")
        if arithmetic and node.op in _OPERATIONS and function.body.values.stack_offset(node) is None:
            number = f" with {node.args[1].signed:#x}" if node.args[1].const is not None else ""
            return Step(function.entry, node.site, "compute", f"it goes through {_OPERATIONS[node.op]}{number}")
        return None

    def source_step(self, source: Source) -> Step:
        texts = {"caller": "a caller that cannot be seen passes it in", "arguments": "the command line comes in"}
        return Step(source.function, source.site, "source", texts.get(source.kind, f"{source.api} brings input in"))

    def gap_step(self, gap: Gap) -> Step:
        unknown = "an indirect call whose target is unknown"
        to = unknown if gap.callee is None else f"{self.name(gap.callee)}, which has no model"
        return Step(gap.function, gap.site, "gave up", f"input from {source_text(self.facts, gap.source)} goes to {to}")

    def path(self, finding: Finding) -> list[Step]:
        steps = [self.source_step(finding.route.source)] if finding.route else []
        for hop in finding.route.hops if finding.route else ():
            function = self.function(hop.function)
            link, (_, nodes) = function.links[hop.link], function.linked[hop.link]
            steps += self._within(function, nodes, hop.origin)
            steps += self._checks(check for check in link.checks if finding.route and check in finding.route.checks)
            if hop.callee is None:
                continue
            text = f"it is passed to {self.name(hop.callee)} as argument {self.position(location_of(link.to))}"
            if hop.guessed:
                text += ", a guess at the target of this indirect call"
            steps.append(Step(hop.function, link.site, "call", text))
        for depth in reversed(range(len(finding.chain))):
            entry, index = finding.chain[depth]
            sink, function = self.flow.analysed[entry].sinks[index], self.function(entry)
            data = function.sinks.data[index][1] if index < len(function.sinks.data) else []
            steps += self._within(function, data, finding.origin if depth == len(finding.chain) - 1 else None)
            steps += self._checks(check for check in (*finding.sink.checks, *sink.checks) if check.function == entry)
            if depth:
                steps.append(
                    Step(entry, sink.site, "call", f"it is passed to {self.name(finding.chain[depth - 1][0])}")
                )
            else:
                steps.append(Step(entry, sink.site, "sink", sink_text(finding)))
        return distinct(steps)

    def _checks(self, checks: Iterable[Check]) -> list[Step]:
        return [Step(check.function, check.site, "check", check_text(self.facts, check)) for check in checks]

    def _within(self, function: Function, nodes: list[Node], origin: Origin | None) -> list[Step]:
        """The shortest way to some nodes from an origin, or from any parameter."""

        def is_origin(leaf: Leaf) -> bool:
            return not isinstance(leaf.origin, Source) if origin is None else may_be_same(leaf.origin, origin)

        way = _shortest(function, nodes, is_origin)
        return [step for node in way if (step := self.step(function, node))]


def _shortest(function: Function, nodes: list[Node], is_origin: Callable[[Leaf], bool]) -> list[Node]:
    towards: dict[Node, Node | None] = dict.fromkeys(nodes)
    pending = deque(nodes)
    while pending:
        node: Node | None = pending.popleft()
        if isinstance(node, Leaf) and is_origin(node):
            way: list[Node] = []
            while node is not None:
                way.append(node)
                node = towards[node]
            return way
        for source in function.memory.sources(node) if node else ():
            if source not in towards:
                towards[source] = node
                pending.append(source)
    return []


def distinct(steps: list[Step]) -> list[Step]:
    """A call that brings input in also puts it somewhere: that is one step."""
    kept: list[Step] = []
    for step in dict.fromkeys(steps):
        if kept and kept[-1].kind == "source" and kept[-1].site == step.site and step.kind in ("copy", "return"):
            place = step.text.partition(" puts it ")[2]
            kept[-1] = kept[-1]._replace(
                text=f"{kept[-1].text}, {place.replace('in ', 'to ', 1)}" if place else kept[-1].text
            )
        else:
            kept.append(step)
    return kept
