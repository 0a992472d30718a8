"""Matches the functions of two builds.

Names and identical code settle what they can. The rest compete: each candidate pair scores a weighted sum of signs, and
gets a share against every rival for either function, and against neither having a match. The pairs with large shares
inform their neighbours, round after round.

A function that wins may still be a successor with another job, above all where the code around it was rewritten. A
second, small model weighs that, and gives the confidence.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.diff import context, likeness
from dragoman.diff.build import Build, Profile
from dragoman.task import Task

SIGNS = (*likeness.SIGNS, *context.SIGNS)
DOUBTS = ("log_odds", "removed_nearby", "added_nearby", "labels", "pseudo_c", "parameters_differ", "bias")
WEIGHTS_FILE = Path(__file__).with_name("weights.json")  # fitted by bench/diff_fit.py

_ROUNDS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6)  # the share that a pair needs to inform others
_SETTLING_SHARE = 0.998
_SAME_NAME, _SAME_CODE = 1.0, 0.99
_DISTINCTIVE_LENGTH = 24
_NEIGHBOURS = 6

Pair = tuple[int, int]
Numbers = NDArray[np.float64]


class Winner(NamedTuple):
    new: int
    share: float
    signs: Numbers | None = None  # of a pair that had to compete


def shares(groups: NDArray[np.intp], scores: Numbers) -> Numbers:
    """A softmax within each group, in which having no match scores 0."""
    odds = np.exp(np.minimum(scores, 300))
    return odds / (1 + np.bincount(groups, odds)[groups])


class Matcher:
    def __init__(self, old: Build, new: Build) -> None:
        self.old, self.new = old, new
        weights = json.loads(WEIGHTS_FILE.read_text("utf-8"))
        self.weights = np.array([weights["signs"][sign] for sign in SIGNS])
        self._doubt_weights = np.array([weights["doubts"][doubt] for doubt in DOUBTS])
        self._settled: dict[int, Winner] = {}
        self._taken: set[int] = set()

    def settle_the_plain(self) -> tuple[list[Profile], list[Profile]]:
        """Returns the functions that stay open, of which `run` needs the short ones decompiled."""
        self._settle_unique(lambda profile: profile.named and profile.name, _SAME_NAME)
        self._settle_unique(lambda profile: _is_distinctive(profile) and profile.digest, _SAME_CODE)
        self._settle_identical_runs()
        return self._open()

    def run(self, task: Task) -> dict[int, tuple[int, float]]:
        """For each old function that likelier than not has a match, the new one and the confidence."""
        winners = self.winners(task)
        confidence = {
            at: min(1 / (1 + math.exp(-doubts @ self._doubt_weights)), _SAME_CODE)
            for at, doubts in self.doubts(winners).items()
        }
        return {at: (winners[at].new, confidence.get(at, winners[at].share)) for at in sorted(winners)}

    def winners(self, task: Task) -> dict[int, Winner]:
        alike = likeness.Likeness((self.old, self.new), self._open())
        similar = alike.candidates()
        own_signs: dict[Pair, Numbers] = {}
        likely: dict[int, Winner] = {}
        informing: dict[int, int] | None = None
        for number, needed in enumerate(_ROUNDS):
            task.check()
            task.progress("Matching functions", number, len(_ROUNDS))
            earlier = informing
            informing = {at: it.new for at, it in likely.items() if it.share >= needed}
            informing |= {at: it.new for at, it in self._settled.items()}
            around = context.Context(self.old, self.new, informing)
            if (informing == earlier and needed == _ROUNDS[-1]) or not (pairs := self._pairs(similar, around)):
                break
            profiles = [(self.old.functions[one], self.new.functions[other]) for one, other in pairs]
            for pair, both in zip(pairs, profiles, strict=True):
                if pair not in own_signs:
                    own_signs[pair] = np.array(alike.signs(*both))
            in_context = np.fromiter((around.signs(*both) for both in profiles), (float, len(context.SIGNS)))
            signs = np.hstack([np.array([own_signs[pair] for pair in pairs]), in_context])
            likely = self.judge(pairs, signs)
            for at, winner in likely.items():
                if number and winner.share >= _SETTLING_SHARE:
                    self._settle(at, winner)
        return likely | self._settled

    def judge(self, pairs: list[Pair], signs: Numbers) -> dict[int, Winner]:
        """The pairs with more than half, which therefore cannot share a function."""
        scores = signs @ self.weights
        sides = (np.unique(side, return_inverse=True)[1] for side in zip(*pairs, strict=True))
        share = np.minimum(*(shares(side, scores) for side in sides))
        return {pairs[at][0]: Winner(pairs[at][1], share[at], signs[at].copy()) for at in np.flatnonzero(share > 0.5)}

    def doubts(self, winners: dict[int, Winner]) -> dict[int, Numbers]:
        """For each pair that had to compete, the values of DOUBTS."""
        taken, found = {winner.new for winner in winners.values()}, {}
        for at, (new, share, signs) in winners.items():
            if signs is not None:
                values = dict(zip(SIGNS, signs, strict=True))
                values["log_odds"] = math.log(share / max(1 - share, 1e-5))
                values["removed_nearby"] = _unmatched_around(self.old, at, winners)
                values["added_nearby"] = _unmatched_around(self.new, new, taken)
                found[at] = np.array([values[doubt] for doubt in DOUBTS])
        return found

    def _pairs(self, similar: set[Pair], around: context.Context) -> list[Pair]:
        pairs = {(one, other) for one, other in similar if one not in self._settled and other not in self._taken}
        for profile in self._open()[0]:
            pairs.update((profile.address, other) for other in around.candidates(profile, self._taken))
        return sorted(pairs)

    def _open(self) -> tuple[list[Profile], list[Profile]]:
        return (
            [profile for profile in self.old.ordered if profile.address not in self._settled],
            [profile for profile in self.new.ordered if profile.address not in self._taken],
        )

    def _settle(self, old: int, winner: Winner) -> None:
        self._settled[old] = winner
        self._taken.add(winner.new)

    def _settle_unique(self, key: Callable[[Profile], Hashable], confidence: float) -> None:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, profiles in enumerate(self._open()):
            for profile in profiles:
                groups[key(profile)][side].append(profile.address)
        for shared, (old, new) in groups.items():
            if shared and len(old) == len(new) == 1:
                self._settle(old[0], Winner(new[0], confidence))

    def _settle_identical_runs(self) -> None:
        """Between two settled pairs, the same code in the same order."""
        old, new = self.old, self.new
        places = sorted(
            (old.functions[at].position, new.functions[it.new].position) for at, it in self._settled.items()
        )
        for start, end in pairwise([(-1, -1), *places, (len(old.ordered), len(new.ordered))]):
            if end[0] - start[0] == end[1] - start[1]:
                run = list(zip(old.ordered[start[0] + 1 : end[0]], new.ordered[start[1] + 1 : end[1]], strict=True))
                if all(one.digest == other.digest and other.address not in self._taken for one, other in run):
                    for one, other in run:
                        self._settle(one.address, Winner(other.address, _SAME_CODE))


def _is_distinctive(profile: Profile) -> bool:
    return len(profile.shapes) >= (_DISTINCTIVE_LENGTH // 3 if profile.texts else _DISTINCTIVE_LENGTH)


def _unmatched_around(build: Build, function: int, matched: Container[int]) -> float:
    position = build.functions[function].position
    around = build.ordered[max(position - _NEIGHBOURS, 0) : position + _NEIGHBOURS + 1]
    return sum(profile.address not in matched for profile in around) / 4
