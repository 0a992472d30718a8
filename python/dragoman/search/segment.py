"""Clues, their words and their links to functions, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from dragoman.search import vectors, words
from dragoman.search.clues import Clue, Link
from dragoman.search.graph import Graph
from dragoman.search.vectors import Array

_MOST_WORDS = 80


@dataclass
class Segment:
    vocabulary: list[str]
    stems: list[str]  # of the vocabulary
    vectors: Array  # of the vocabulary
    whys: list[str]  # for each clue
    kinds: Array
    word_counts: Array
    clue_words: Array  # each clue's words, one clue after another
    link_functions: Array
    link_clues: Array
    link_weights: Array

    @classmethod
    def build(cls, links: Iterable[Link], graph: Graph, earlier: Segment | None = None) -> Segment:
        """`earlier` only saves working out its words' vectors again."""
        numbers: dict[Clue, int] = {}
        weights: dict[tuple[int, int], float] = {}
        for address, clue, weight in links:
            if address in graph.positions and words.of_clue(clue.text):
                link = graph.positions[address], numbers.setdefault(clue, len(numbers))
                weights[link] = max(weight, weights.get(link, 0))
        wordings = [words.of_clue(clue.text)[:_MOST_WORDS] for clue in numbers]
        vocabulary = {word: number for number, word in enumerate(dict.fromkeys(chain.from_iterable(wordings)))}
        functions, clues = np.array(list(weights), np.int32).reshape(-1, 2).T
        return cls(
            list(vocabulary),
            list(map(words.stem, vocabulary)),
            _embed(list(vocabulary), earlier),
            [clue.why for clue in numbers],
            np.array([clue.kind for clue in numbers], np.int8),
            np.array(list(map(len, wordings)), np.int32),
            np.array([vocabulary[word] for wording in wordings for word in wording], np.int32),
            functions,
            clues,
            np.array(list(weights.values()), np.float32),
        )

    @classmethod
    def joined(cls, parts: list[Segment]) -> Segment:
        """With its links in the order of their functions."""
        first_words = np.cumsum([0, *(len(part.vocabulary) for part in parts)])
        first_clues = np.cumsum([0, *(len(part.whys) for part in parts)])
        functions = np.concatenate([part.link_functions for part in parts])
        order = np.argsort(functions, kind="stable")
        return cls(
            [word for part in parts for word in part.vocabulary],
            [stem for part in parts for stem in part.stems],
            np.concatenate([part.vectors for part in parts]),
            [why for part in parts for why in part.whys],
            np.concatenate([part.kinds for part in parts]),
            np.concatenate([part.word_counts for part in parts]),
            np.concatenate([part.clue_words + first for part, first in zip(parts, first_words, strict=False)]),
            functions[order].astype(np.intp),
            np.concatenate([part.link_clues + first for part, first in zip(parts, first_clues, strict=False)])[order],
            np.concatenate([part.link_weights for part in parts])[order],
        )

    @cached_property
    def by_stem(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, stem in enumerate(self.stems):
            found.setdefault(stem, []).append(number)
        return found

    @cached_property
    def word_starts(self) -> Array:
        return np.cumsum(self.word_counts) - self.word_counts


def _embed(vocabulary: list[str], earlier: Segment | None) -> Array:
    known = {word: number for number, word in enumerate(earlier.vocabulary)} if earlier else {}
    rows = np.array([known.get(word, -1) for word in vocabulary], np.intp)
    found = np.empty((len(vocabulary), vectors.WIDTH), np.float32)
    found[rows < 0] = vectors.unit(vectors.embed([word for word in vocabulary if word not in known]))
    if earlier:
        found[rows >= 0] = earlier.vectors[rows[rows >= 0]]
    return found
