"""Finds memory that is used or freed again after it has been freed."""

from collections.abc import Iterator

from dragoman.analysis.flow.blocks import Block, reaches
from dragoman.analysis.flow.lift import Call, Return, Store
from dragoman.analysis.flow.linear import Atom
from dragoman.analysis.flow.ranges import Ranges
from dragoman.analysis.flow.records import GLOBALS, Region, Sink
from dragoman.analysis.flow.values import Node, Value


class Lifetimes:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self._memory, self._body = ranges, ranges.memory, ranges.memory.body
        self._frees = [
            (call, call.arguments[location], atom)
            for call in self._body.effects
            if isinstance(call, Call)
            for location in call.summary.frees
            if (atom := self._pointer(call.arguments[location], exactly=True))
        ]

    def _pointer(self, value: Value, exactly: bool = False) -> Atom | None:
        sum_ = self._ranges.of(value)
        atom = next(iter(sum_.terms), None)
        return (
            None
            if atom is None or sum_.terms[atom] != 1 or (exactly and (sum_.constant or len(sum_.terms) > 1))
            else atom
        )

    def freed_parameters(self) -> tuple[int, ...]:
        """Those that are freed whenever they are not null."""
        returns = [effect for effect in self._body.effects if isinstance(effect, Return)]
        found = []
        for call, value, atom in self._frees:
            if value.op == "INPUT" and atom.term:
                tests = [guard.holds for guard in self._ranges.guards.at(call.block)]
                only_null = len(tests) == 1 and tests[0].op == "NOTEQUAL" and tests[0].args[0] is value
                if only_null or all(leaving.block.dominators & call.block.bit for leaving in returns):
                    found.append(value.detail)
        return tuple(dict.fromkeys(found))

    def sinks(self) -> Iterator[Sink]:
        for call, value, atom in self._frees:
            name = call.summary.model["name"] if call.summary.model else ""
            site = self._body.program.addresses.format(call.site)
            later = self._after(call, atom)
            use = next(
                (
                    effect
                    for effect in self._body.effects
                    if (
                        (effect.block.bit & later or (effect.block is call.block and effect.order > call.order))
                        and self._uses(effect, atom)
                        and self._compatible(call, effect)
                    )
                ),
                None,
            )
            if use:
                again = any(use is other and freed is atom for other, _, freed in self._frees)
                yield Sink(
                    use.site, "lifetime", name, "freed", f"{'frees' if again else 'uses'} what was freed at {site}", ()
                )
            elif self._dangles(call, value):
                yield Sink(
                    call.site, "lifetime", name, "dangling", "frees what a global points to, and leaves it set", ()
                )

    def _after(self, call: Call, atom: Atom) -> int:
        """The blocks that follow before the pointer gets a new value."""
        made = atom.nodes[0].block if atom.nodes else None
        seen, pending = 0, list[Block](call.block.after)
        while pending:
            block = pending.pop()
            if block is not made and not seen & block.bit and block.index > call.block.index:
                seen |= block.bit
                pending += block.after
        return seen

    def _uses(self, effect: Node, atom: Atom) -> bool:
        if isinstance(effect, Call):
            summary = effect.summary
            origins = [
                *summary.wanted,
                *summary.result_origins,
                *(o for w in summary.writes for o in (w.region, *w.origins)),
            ]
            used = {
                origin.root.id for origin in origins if isinstance(origin, Region) and origin.root.kind == "parameter"
            }
            locations = summary.inputs if summary.model else {*used, *summary.frees} if effect.callee else ()
            return any(self._pointer(effect.arguments[at]) is atom for at in locations)
        address = effect.address if isinstance(effect, Store) else effect.args[0] if isinstance(effect, Value) else None
        return address is not None and self._pointer(address) is atom

    def _compatible(self, call: Call, use: Node) -> bool:
        """Not under opposite conditions, nor where a flag that is set with the free may guard the use."""
        guards = self._ranges.guards
        first, second = guards.at(call.block), guards.at(use.block)
        if any(guards.contradicts(first, guard.holds) for guard in second):
            return False
        flags = (arg for guard in second if guard not in first for arg in guard.holds.args)
        return not any(arg.op == "PHI" and reaches(call, arg) for flag in flags for arg in (flag, *flag.args))

    def _dangles(self, call: Call, value: Value) -> bool:
        if value.op != "LOAD":
            return False
        reads = [read for read in self._memory.reads(value) if read.region.root == GLOBALS]
        return bool(reads) and not any(self._memory.overlapping(read.region) for read in reads)
