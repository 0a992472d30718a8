"""Fits the weights of the function matcher: python bench/diff_fit.py OLD NEW [OLD NEW ...]

Each program is stripped, and has a copy PROGRAM.sym with symbols. Each pair is also used with the new build's functions
in random order, so that the matcher does not lean on an order that a linker may not keep.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
from diff import opened, truth
from dragoman.diff.build import Build
from dragoman.diff.match import DOUBTS, SIGNS, WEIGHTS_FILE, Matcher, shares
from dragoman.task import Task

PENALTY = 0.5
# A sign of likeness may not count against a pair, nor the reverse, whatever these few programs suggest.
AGAINST = ("_disjoint", "_gap", "_conflict", "_differ", "far")
DIRECTION = np.array([0 if sign in ("bias", "length") else -1 if sign.endswith(AGAINST) else 1 for sign in SIGNS])


class Recorder(Matcher):
    """Keeps what each round had to judge, with the right answers."""

    def __init__(self, old, new, names, weights):
        super().__init__(old, new)
        self.names, self.rounds, self.weights = names, [], weights
        self.settle_the_plain()

    def judge(self, pairs, signs):
        old, new = self.names
        known = [index for index, (one, other) in enumerate(pairs) if one in old and other in new]
        right = np.array([bool(old[pairs[index][0]] & new[pairs[index][1]]) for index in known])
        for side in zip(*(pairs[index] for index in known), strict=True):
            self.rounds.append((np.unique(side, return_inverse=True)[1], signs[known], right))
        return super().judge(pairs, signs)


def shuffled(build):
    random.Random(0).shuffle(build.ordered)
    for position, profile in enumerate(build.ordered):
        profile.position = position
    return build


def fitted(rounds, weights):
    """Newton's method on the likelihood of the right candidate, or of none, in each group."""
    penalty = PENALTY * len(rounds) / 20
    for _ in range(12):
        gradient, curvature = penalty * weights, penalty * np.eye(len(weights))
        for groups, signs, right in rounds:
            share = shares(groups, signs @ weights)
            wanted = right / np.maximum(np.bincount(groups, right), 1)[groups]
            gradient = gradient + signs.T @ (share - wanted)
            weighted = signs * share[:, None]
            means = np.stack([np.bincount(groups, column) for column in weighted.T], axis=1)
            curvature = curvature + weighted.T @ signs - means.T @ means
        free = (DIRECTION == 0) | (weights != 0) | (gradient * DIRECTION < 0)
        step = np.zeros(len(weights))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        weights = weights - step / max(1, np.abs(step).max() / 2)
        weights[weights * DIRECTION < 0] = 0
    return weights


def fitted_doubts(values, right):
    """Logistic regression."""
    weights = np.zeros(len(DOUBTS))
    for _ in range(20):
        chance = 1 / (1 + np.exp(-values @ weights))
        curvature = (values.T * chance * (1 - chance)) @ values + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, values.T @ (chance - right) + weights)
    return weights


def fit(pairs):
    """`pairs` holds the facts of two builds, and the names at each one's addresses."""
    weights = np.array([json.loads(WEIGHTS_FILE.read_text())["signs"].get(sign, 0) for sign in SIGNS], float)
    for _ in range(2):
        rounds = []
        for old, new, names in pairs:
            for builds in ((Build(old), Build(new)), (Build(old), shuffled(Build(new)))):
                recorder = Recorder(*builds, names, weights)
                recorder.winners(Task())
                rounds += recorder.rounds[:4] + recorder.rounds[-2:] * 2
        weights = fitted(rounds, weights).round(2)
    values, right = [], []
    for old, new, names in pairs:
        recorder = Recorder(Build(old), Build(new), names, weights)
        winners = recorder.winners(Task())
        for at, doubts in recorder.doubts(winners).items():
            if at in names[0] and winners[at].new in names[1]:
                values.append(doubts)
                right.append(bool(names[0][at] & names[1][winners[at].new]))
    doubts = fitted_doubts(np.array(values), np.array(right)).round(2)
    both = {"signs": zip(SIGNS, weights.tolist(), strict=True), "doubts": zip(DOUBTS, doubts.tolist(), strict=True)}
    WEIGHTS_FILE.write_text(json.dumps({name: dict(part) for name, part in both.items()}, indent=1) + "\n")


if __name__ == "__main__":
    programs = [(opened(Path(name)).facts, Path(name)) for name in sys.argv[1:]]
    known = [(facts, truth(path, facts)) for facts, path in programs]
    fit([(old[0], new[0], (old[1], new[1])) for old, new in zip(known[::2], known[1::2], strict=True)])
