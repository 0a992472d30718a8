"""The comparisons that are known to hold at a point, from the branches that lead to it."""

from typing import NamedTuple

from dragoman.analysis.flow.blocks import Block
from dragoman.analysis.flow.values import Value, Values

_MOST_GUARDS = 32
_DEEPEST = 4


class Guard(NamedTuple):
    holds: Value  # a comparison, or any other truth value
    site: int


class Guards:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._known: dict[Block, tuple[Guard, ...]] = {}

    def at(self, block: Block) -> tuple[Guard, ...]:
        chain, earlier = [], block
        while earlier not in self._known and earlier.dominator:
            chain.append(earlier)
            earlier = earlier.dominator
        known = self._known.setdefault(earlier, ())
        for member in reversed(chain):
            entries = member.entries
            known = self._known[member] = self.on_edge(entries[0], member) if len(entries) == 1 else known
        return known

    def on_edge(self, source: Block, target: Block) -> tuple[Guard, ...]:
        known = self.at(source)
        if source.condition is None:
            return known
        truth = source.condition if target is source.after[0] else self._values.negated(source.condition)
        return tuple(dict.fromkeys([*known, *self._implied(truth, source.code[-1][0], 0)]))[-_MOST_GUARDS:]

    def _implied(self, truth: Value, site: int, depth: int) -> list[Guard]:
        if truth.op == "BOOL_AND":
            return [guard for part in truth.args for guard in self._implied(part, site, depth)]
        merge = _merge_in(truth, 0) if depth < _DEEPEST else None
        if merge is not None:
            # `a && b` without optimisation, or a conditional compare: only one way into the merge can make it true.
            ways = []
            for index, earlier in enumerate(merge.before):
                case, known = self._on_way(truth, merge, merge.entries.index(earlier), 0), self.on_edge(earlier, merge)
                if case.const != 0 and not self.contradicts(known, case) and index < _MOST_GUARDS:
                    ways.append((case, known))
            if len(ways) == 1:
                return [*ways[0][1], *self._implied(ways[0][0], site, depth + 1), Guard(truth, site)]
        return [] if truth.const is not None else [Guard(truth, site)]

    def contradicts(self, known: tuple[Guard, ...], truth: Value) -> bool:
        opposite = self._values.negated(truth)
        return any(guard.holds is opposite for guard in known)

    def _on_way(self, value: Value, merge: Block, way: int, depth: int) -> Value:
        if value.op == "PHI":
            return value.args[way] if value.block is merge else value
        if depth > _DEEPEST or value.op in ("LOAD", "MIX") or not value.args:
            return value
        return self._values.make(
            value.op, value.size, *(self._on_way(arg, merge, way, depth + 1) for arg in value.args)
        )


def _merge_in(value: Value, depth: int) -> Block | None:
    """The block where a truth value's flags, or its constant outcomes, come together."""
    if value.op == "PHI":
        is_choice = value.size == 1 or any(arg.const is not None for arg in value.args)
        return value.block if is_choice and not value.block.loop and len(value.args) <= 8 else None
    if depth > _DEEPEST or value.op in ("LOAD", "MIX", "ADD", "MULT"):
        return None
    return next((merge for arg in value.args if (merge := _merge_in(arg, depth + 1))), None)
