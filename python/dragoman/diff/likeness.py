"""How alike two functions are in themselves, whatever else has been matched."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import chain

from dragoman.diff.build import Build, Profile
from dragoman.diff.shapes import without_registers

KINDS = ("texts", "words", "labels", "imports", "numbers", "instructions", "operations", "pseudo_c")
_TELLING = ("texts", "labels", "imports", "numbers")
SIGNS = (
    *KINDS,
    *(f"{kind}_shared" for kind in _TELLING),
    *(f"{kind}_disjoint" for kind in _TELLING),
    "identical", "identical_length", "length", "size_gap", "parameters_differ", "callees_gap", "callers_gap", "bias",
)  # fmt: skip

_NOT_CODE = re.compile(
    r'/\*.*?\*/|"(?:\\.|[^"\\])*"|\((?:\w+ )?\w+ ?\**\)(?=[\w(*&])|^  \w[\w *]* \**\w+;$', re.S | re.M
)
_NAME = re.compile(
    r"\b(?!(?:if|else|while|do|for|switch|case|return|goto|break|param_\d)\b)[A-Za-z_]\w*|0x[0-9a-f]{5,}"
)
_TOKEN = re.compile(r"\w+|[^\w\s()]+")
_COMMONEST = 24  # a token in more functions than this suggests no candidates
_CANDIDATES = 6

Bags = list[frozenset[Hashable]]


def _numbered(items: Iterable[Hashable]) -> frozenset[Hashable]:
    """A set in which a second and a third occurrence count too."""
    return frozenset(hash((item, count)) for item, total in Counter(items).items() for count in range(min(total, 4)))


def _runs(items: list[str], length: int) -> frozenset[Hashable]:
    return frozenset(map(hash, zip(*(items[start:] for start in range(length)), strict=False)))


def _bags(build: Build, profile: Profile) -> Bags:
    sql = "SELECT text FROM code WHERE function = ?"
    code = "" if profile.is_long else build.facts.value(sql, (profile.address,)) or ""
    tokens = _TOKEN.findall(_NAME.sub("v", _NOT_CODE.sub("", code).partition("{")[2]))
    return [
        frozenset(profile.texts),
        frozenset(re.findall(r"[^\W_]{3,}", " ".join(profile.texts).lower())),
        frozenset(profile.labels),
        frozenset(profile.imports),
        frozenset(profile.numbers | profile.literals),
        _numbered(map(without_registers, profile.shapes)),
        _runs(["", *(shape.partition(" ")[0] for shape in profile.shapes), ""], 3),
        _runs(tokens, 4),
    ]


def _gap(one: int, other: int, damping: int) -> float:
    return abs(math.log((one + damping) / (other + damping)))


class Likeness:
    """Over the functions that are still open. A token weighs the more, the fewer of them have it."""

    def __init__(self, builds: tuple[Build, Build], open_ones: tuple[list[Profile], list[Profile]]) -> None:
        self._bags = [
            {profile.address: _bags(build, profile) for profile in profiles}
            for build, profiles in zip(builds, open_ones, strict=True)
        ]
        sql = "SELECT function, count(parameter) FROM variables GROUP BY function"
        self._parameters = [Counter(dict(build.facts.rows(sql))) for build in builds]
        everything = [bags for side in self._bags for bags in side.values()]
        self._weights: list[dict[Hashable, float]] = []
        for kind in range(len(KINDS)):
            counts = Counter(token for bags in everything for token in bags[kind])
            self._weights.append(
                {token: math.log(1 + (len(everything) + 50) / count) for token, count in counts.items()}
            )
        self._totals = [
            {at: [sum(map(weights.__getitem__, bag)) for weights, bag in zip(self._weights, bags, strict=True)]
             for at, bags in side.items()}
            for side in self._bags
        ]  # fmt: skip

    def signs(self, old: Profile, new: Profile) -> list[float]:
        """In the order of SIGNS."""
        overlaps, shared_weight, disjoint = [], [], []
        sides = self._bags[0][old.address], self._bags[1][new.address]
        totals = self._totals[0][old.address], self._totals[1][new.address]
        for kind, weights, one, other, one_total, other_total in zip(
            KINDS, self._weights, *sides, *totals, strict=True
        ):
            shared = sum(map(weights.__getitem__, one & other))
            overlaps.append(shared and shared / (one_total + other_total - shared))
            if kind in _TELLING:
                shared_weight.append(math.log1p(shared))
                disjoint.append(0.0 if shared else math.log1p(one_total + other_total))
        identical, length = old.shapes == new.shapes, math.log1p(min(len(old.shapes), len(new.shapes)))
        parameters_differ = self._parameters[0][old.address] != self._parameters[1][new.address]
        if old.is_long or new.is_long:
            overlaps[KINDS.index("pseudo_c")], parameters_differ = overlaps[KINDS.index("operations")], False
        return [
            *overlaps, *shared_weight, *disjoint, identical, identical * length, length, _gap(old.size, new.size, 16),
            parameters_differ, _gap(len(old.callees), len(new.callees), 1),
            _gap(len(old.callers), len(new.callers), 1), 1,
        ]  # fmt: skip

    def candidates(self) -> set[tuple[int, int]]:
        """For each function, the few that share most of its rare tokens."""
        old, new = self._nearest(0), self._nearest(1)
        return old | {(one, other) for other, one in new}

    def _nearest(self, side: int) -> set[tuple[int, int]]:
        holders: list[dict[Hashable, list[int]]] = [defaultdict(list) for _ in KINDS]
        for at, bags in self._bags[1 - side].items():
            for index, bag in zip(holders, bags, strict=True):
                for token in bag:
                    index[token].append(at)
        pairs = set()
        for at, bags in self._bags[side].items():
            votes: dict[int, float] = defaultdict(float)
            for kind, (index, bag) in enumerate(zip(holders, bags, strict=True)):
                rare = (found for token in bag if len(found := index.get(token, ())) <= _COMMONEST)
                counts = Counter(chain.from_iterable(rare))
                for other, count in counts.items():
                    votes[other] += count / (len(bag) + len(self._bags[1 - side][other][kind]))
            pairs |= {(at, other) for other in sorted(votes, key=lambda other: (-votes[other], other))[:_CANDIDATES]}
        return pairs
