"""Sums of multiples of unknowns, and a small search for their bounds under known inequalities."""

import math
from collections.abc import Callable, KeysView, Sequence

from dragoman.analysis.flow.records import Term
from dragoman.analysis.flow.values import Node, Value

_STEPS = 150
_DEEPEST = 7


class Atom:
    """An unknown. `facts` always hold of it, and `cases` gives each way in which it may have got its value."""

    __slots__ = ("cases", "factors", "facts", "high", "kind", "low", "nodes", "term", "value")

    def __init__(self, kind: str, nodes: Sequence[Node], low: float = -math.inf, high: float = math.inf) -> None:
        self.kind = kind  # value, load, length, turns, carried (round a loop) or choice
        self.nodes, self.low, self.high = nodes, low, high
        self.facts: list[Linear] = []
        self.cases: Callable[[], list[tuple[Linear, list[Linear]]]] | None = None
        self.factors: tuple[Linear, Linear] | None = None
        self.term: Term | None = None  # set for what a caller can know
        self.value: Value | None = None


# In the order in which they were found. A set's order would vary between runs, and the results with it.
Atoms = KeysView[Atom]


class Linear:
    """As a fact, it is at most zero."""

    __slots__ = ("constant", "terms")

    def __init__(self, terms: dict[Atom, float] | None = None, constant: float = 0) -> None:
        self.terms, self.constant = terms or {}, constant

    def plus(self, other: Linear, factor: float = 1) -> Linear:
        terms = self.terms.copy()
        for atom, own in other.terms.items():
            terms[atom] = total = terms.get(atom, 0) + own * factor
            if -1e-9 < total < 1e-9:
                del terms[atom]
        return Linear(terms, self.constant + other.constant * factor)

    def __add__(self, number: float) -> Linear:
        return Linear(self.terms, self.constant + number)

    def __sub__(self, other: Linear) -> Linear:
        return self.plus(other, -1)

    def __mul__(self, factor: float) -> Linear:
        return Linear().plus(self, factor)

    def without(self, atom: Atom) -> Linear:
        return Linear({other: factor for other, factor in self.terms.items() if other is not atom}, self.constant)

    def replaced(self, atom: Atom, by: Linear) -> Linear:
        return self.without(atom).plus(by, self.terms[atom]) if atom in self.terms else self

    @property
    def highest(self) -> float:
        """From each unknown's own range alone."""
        total = self.constant
        for atom, factor in self.terms.items():
            total += factor * (atom.high if factor > 0 else atom.low)
        return total


def upper(sum_: Linear, facts: list[Linear], goal: float = -math.inf) -> float:
    """The least upper bound that is found. The search ends early at one that meets `goal`."""
    best = _Search().upper(sum_, facts, goal, 0, ()) if sum_.terms else sum_.constant
    return math.floor(best + 1e-6) if math.isfinite(best) else sum_.highest if best < 0 else best


def lower(sum_: Linear, facts: list[Linear], goal: float = math.inf) -> float:
    return -upper(sum_ * -1, facts, -goal)


class _Search:
    def __init__(self) -> None:
        self._steps = _STEPS

    def upper(
        self, sum_: Linear, facts: list[Linear], goal: float, depth: int, assumed: tuple[tuple[Atom, Linear], ...]
    ) -> float:
        best = sum_.highest
        if any(sum_.terms == earlier.terms and sum_.constant <= earlier.constant for _, earlier in assumed):
            return -math.inf  # by induction: this way round a loop makes it no larger
        self._steps -= 1
        if depth > _DEEPEST or self._steps < 0:
            return best
        for atom, factor in sorted(sum_.terms.items(), key=_widest_first)[:3]:
            for fact in (*reversed(facts), *atom.facts):
                if best <= goal:
                    return best
                if (own := fact.terms.get(atom)) and factor / own > 0:
                    others = [other for other in facts if other is not fact]
                    best = min(best, self.upper(sum_.plus(fact, -factor / own), others, goal, depth + 1, assumed))
            if best <= goal:
                return best
            if atom.cases and all(atom is not expanded for expanded, _ in assumed):
                best = min(best, self._by_cases(sum_, atom, facts, goal, depth, assumed, best))
            elif atom.factors:
                lows = [-self.upper(part * -1, facts, 0, depth + 1, assumed) for part in atom.factors]
                if min(lows) >= 0:
                    highs = [self.upper(part, facts, -math.inf, depth + 1, assumed) for part in atom.factors]
                    product = factor * math.prod(highs) if factor > 0 and min(highs) > 0 else 0
                    best = min(best, self.upper(sum_.without(atom) + product, facts, goal, depth + 1, assumed))
        return best

    def _by_cases(
        self,
        sum_: Linear,
        atom: Atom,
        facts: list[Linear],
        goal: float,
        depth: int,
        assumed: tuple[tuple[Atom, Linear], ...],
        best: float,
    ) -> float:
        assert atom.cases
        worst = -math.inf
        for value, known in reversed(atom.cases()):
            holding = [*(fact.replaced(atom, value) for fact in facts), *known]
            if any(fact.constant > 0 for fact in holding if not fact.terms):
                continue
            hypothesis = (*assumed, (atom, sum_))
            found = self.upper(sum_.replaced(atom, value), holding, goal, depth + 1, hypothesis)
            # Compilers test `n != 0` before a loop of n turns, which says nothing about a signed n.
            if found < math.inf or atom.kind != "turns" or value.terms:
                worst = max(worst, found)
            if worst >= best:
                break
        return best if worst == -math.inf and atom.kind == "turns" and not assumed else worst


def _widest_first(term: tuple[Atom, float]) -> tuple[bool, float]:
    atom, factor = term
    return atom.kind != "turns" or factor < 0, -abs(factor * (atom.high if factor > 0 else atom.low))
