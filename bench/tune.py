"""Fits the ranking's weights to questions, on facts that are already complete. It starts no JVM.

    python bench/tune.py PROGRAMS_FOLDER FACTS_FOLDER [QUESTIONS.tsv ...]

FACTS_FOLDER holds NAME.sqlite for each program; `python bench/run.py --quality` leaves them in its work folder.
"""

import sys
from dataclasses import asdict, replace
from math import log
from pathlib import Path

import questions
from dragoman.facts.file import Facts
from dragoman.search import index, question
from dragoman.search.ranking import Ranker, Weights
from dragoman.task import Task

# A weight moves only for a clear gain, since a few hundred questions would otherwise be learnt by heart.
LEAST_GAIN = 0.003
FACTORS = (0.6, 1.4), (0.8, 1.2)
# Stripped programs have no names or comments to fit these to.
FIXED = ("name", "comment", "symbol")


def main(programs: str, facts: str, *files: str) -> None:
    paths = [questions.OURS / "tuning.tsv", *map(Path, files)]
    asked = [one for path in paths for one in questions.read(path, Path(programs))]
    terms = [question.terms(one.text) for one in asked]
    names = {one.program for one in asked}
    indexes = {name: index.current(Facts(Path(facts, f"{name}.sqlite")), Task()).ranker for name in names}

    def quality(weights: Weights) -> float:
        """The mean of a score that falls smoothly from 1 to 0 as the best answer's rank passes ten."""
        rankers = {name: Ranker(ranker.graph, ranker.clues, weights) for name, ranker in indexes.items()}
        total = 0.0
        for one, its_terms in zip(asked, terms, strict=True):
            positions, scores = rankers[one.program].graph.positions, rankers[one.program].match(its_terms).scores
            best = max((scores[positions[at]] for at in one.answers if at in positions), default=0)
            total += 1 / (1 + log(1 + ((scores >= best).sum() / 7) ** 1.5))
        return total / len(asked)

    weights = Weights()
    reached = quality(weights)
    print(f"start {reached:.4f}")
    for factors in FACTORS:
        for name, value in asdict(weights).items():
            for factor in factors if name not in FIXED else ():
                tried = replace(weights, **{name: round(value * factor, 2)})
                if (found := quality(tried)) > reached + LEAST_GAIN * abs(factor - 1) / 0.4:
                    weights, reached = tried, found
                    print(f"{name} = {getattr(weights, name)}: {reached:.4f}", flush=True)
                    break


if __name__ == "__main__":
    main(*sys.argv[1:])
