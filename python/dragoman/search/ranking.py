"""Scores every function against a question.

Each term of the question is matched with words, then clues, then functions. What a function does not say itself may
be said by what it calls, by its callers, or by its neighbours in memory, which tend to come from the same source file.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dragoman.search import vectors
from dragoman.search.clues import Kind
from dragoman.search.graph import Graph
from dragoman.search.question import RELATED, SAME, Term
from dragoman.search.segment import Segment
from dragoman.search.vectors import Array


@dataclass(frozen=True)
class Weights:
    """bench/tune.py suggests changes to these. Judge one by the held-out questions."""

    # How well a word stands for a term.
    same: float = 0.85
    related: float = 0.3
    abbreviation: float = 0.45
    near: float = 0.8
    nearness_floor: float = 0.3
    # How much each kind of clue counts.
    name: float = 1.3
    comment: float = 1.2
    string: float = 0.9
    own_name: float = 1.1
    reached: float = 0.7
    label: float = 1.0
    api: float = 1.0
    symbol: float = 0.7
    constant: float = 1.1
    idiom: float = 0.95
    argument: float = 1.0
    form: float = 0.9
    nearby: float = 0.7
    # Exponents: a clue says less if it is long, if many functions share it, or if its function has many.
    long_clue: float = 0.08
    shared_clue: float = 0.08
    many_clues: float = 0.06
    # What is borrowed, and exponents by which it fades with the number of callers and callees.
    from_callee: float = 0.7
    from_caller: float = 0.6
    from_neighbours: float = 0.6
    callee_fan_in: float = 0.2
    callee_fan_out: float = 0.1
    caller_fan_in: float = 0.3
    caller_fan_out: float = 0.15
    # Exponents for a term's importance.
    rarity: float = 1.0
    vividness: float = 0.5
    # The parts of the score, beside how well the terms are covered.
    repeated: float = 0.1
    one_clue: float = 0.3
    gist: float = 0.3
    size: float = 0.02


_NEIGHBOURS = 6
_LEAST_COVERED = 0.03  # the gist alone, with no word that matches, is no reason to list a function


class Groups:
    """Reduces rows to one for each function. The rows are in the order of their functions."""

    def __init__(self, owners: Array, count: int) -> None:
        self.bounds = np.searchsorted(owners, np.arange(count + 1))
        self._present = np.flatnonzero(np.diff(self.bounds))
        self._starts = self.bounds[self._present]

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        found = np.zeros((*values.shape[:-1], len(self.bounds) - 1), np.float32)
        if len(self._starts):
            found[..., self._present] = operation.reduceat(values, self._starts, axis=-1)
        return found

    def of(self, function: int) -> slice:
        return slice(self.bounds[function], self.bounds[function + 1])


@dataclass
class Flow:
    """One direction in which evidence passes along the call graph."""

    verb: str
    receivers: Groups
    sources: Array
    shares: Array

    def passed(self, values: Array) -> Array:
        return self.receivers.reduce(np.maximum, values.take(self.sources, axis=1) * self.shares)


@dataclass
class Match:
    """Arrays have a row for each term, and a column for each link or function."""

    scores: Array
    importance: Array
    links: Array
    own: Array
    borrowed: list[Array]  # for each flow

    def best(self, limit: int) -> list[int]:
        cut = np.partition(self.scores, -limit)[-limit] if 0 < limit < len(self.scores) else 0
        chosen = np.flatnonzero((self.scores >= cut) & (self.scores > 0))
        return chosen[np.argsort(-self.scores[chosen], kind="stable")][: max(limit, 0)].tolist()


class Ranker:
    def __init__(self, graph: Graph, clues: Segment, weights: Weights = Weights()) -> None:
        self.graph, self.clues, self._weights = graph, clues, weights
        self.links = Groups(clues.link_functions, len(graph))
        by_kind = np.array([getattr(weights, kind.name.lower()) for kind in Kind])
        self.sharers = np.bincount(clues.link_clues, minlength=len(clues.whys))
        worth = by_kind[clues.kinds] * clues.word_counts**-weights.long_clue * self.sharers**-weights.shared_clue
        crowding = np.diff(self.links.bounds)[clues.link_functions] ** -weights.many_clues
        self.strengths = (clues.link_weights * worth[clues.link_clues] * crowding).astype(np.float32)

    @cached_property
    def flows(self) -> list[Flow]:
        graph, weights = self.graph, self._weights
        fan_in, fan_out = graph.fan_in[graph.callees], graph.fan_out[graph.callers]
        up = weights.from_callee * fan_in**-weights.callee_fan_in * fan_out**-weights.callee_fan_out
        down = weights.from_caller * fan_in**-weights.caller_fan_in * fan_out**-weights.caller_fan_out
        order = np.argsort(graph.callees, kind="stable")
        by_caller, by_callee = Groups(graph.callers, len(graph)), Groups(graph.callees[order], len(graph))
        return [
            Flow("calls", by_caller, graph.callees, up.astype(np.float32)),
            Flow("is called by", by_callee, graph.callers[order], down[order].astype(np.float32)),
        ]

    def match(self, terms: list[Term]) -> Match:
        clues, weights = self.clues, self._weights
        embedded = vectors.embed([term.word for term in terms])
        cosines = np.einsum("tw,vw->tv", vectors.unit(embedded), clues.vectors)
        in_clues = np.maximum.reduceat(
            self._word_matches(terms, cosines).take(clues.clue_words, axis=1), clues.word_starts, axis=1
        )
        in_links = in_clues.take(clues.link_clues, axis=1)
        links = in_links * self.strengths
        own = self.links.reduce(np.maximum, links)

        holders = (self.links.reduce(np.maximum, in_links) ** 3).sum(axis=1)
        importance = np.log(1 + len(self.graph) / (holders + 3)) ** weights.rarity
        importance *= vectors.lengths(embedded) ** weights.vividness
        importance = (importance / importance.sum()).astype(np.float32)

        borrowed = [flow.passed(np.maximum(own, flow.passed(own))) for flow in self.flows]
        unexplained = 1 - np.tanh(own)
        for source in (*borrowed, weights.from_neighbours * _surroundings(own)):
            unexplained *= 1 - np.tanh(source) * 0.8
        covered = importance @ (1 - unexplained)
        scores = covered + weights.repeated * (importance @ np.tanh(self.links.reduce(np.add, links**2) / 3))
        scores += weights.one_clue * self.links.reduce(np.maximum, importance @ links)
        word_gist = (importance @ cosines).take(clues.clue_words)
        gist = np.add.reduceat(word_gist, clues.word_starts) / np.sqrt(clues.word_counts)
        scores += weights.gist * self.links.reduce(np.maximum, gist.take(clues.link_clues) * self.strengths)
        scores *= (covered > _LEAST_COVERED) * self.graph.sizes.clip(1, 4000) ** weights.size
        return Match(scores, importance, links, own, borrowed)

    def _word_matches(self, terms: list[Term], cosines: Array) -> Array:
        weights, by_stem = self._weights, self.clues.by_stem
        matches = ((cosines - weights.nearness_floor) * (weights.near / (1 - weights.nearness_floor))).clip(0)
        worth = {SAME: weights.same, RELATED: weights.related}
        for row, term in zip(matches, terms, strict=True):
            others = [(term.word[:end], weights.abbreviation) for end in range(3, len(term.word) - 1)]
            others += [(stem, worth[how]) for stem, how in term.others.items()]
            for stem, value in (*others, (term.stem, 1)):
                for number in by_stem.get(stem, ()):
                    row[number] = max(row[number], value)
        return matches


def _surroundings(own: Array) -> Array:
    """The root mean square over the functions on either side."""
    padded = np.pad(own**2, ((0, 0), (_NEIGHBOURS + 1, _NEIGHBOURS))).cumsum(axis=1)
    width = 2 * _NEIGHBOURS + 1
    return np.sqrt(((padded[:, width:] - padded[:, :-width] - own**2) / (width - 1)).clip(0))
