"""A second opinion on the best matches, from an embedding model that the user has chosen."""

import numpy as np

from dragoman.errors import DragomanError
from dragoman.search import vectors
from dragoman.search.ranking import Match, Ranker
from dragoman.task import Task
from dragoman.workspace.base import Embedder

CANDIDATES = 40
_CLUES_TOLD = 6
_SHARE = 0.5  # of the spread of our own scores


def rescore(ranker: Ranker, match: Match, question: str, embed: Embedder, task: Task) -> None:
    """Raises the scores of the candidates that the model likes. Only their clues are sent, never their code."""
    candidates = match.best(CANDIDATES)
    if len(candidates) < 2:
        return
    embedded = embed([question, *(_description(ranker, match, function) for function in candidates)], task)
    if len({len(vector) for vector in embedded}) != 1 or not np.isfinite(embedded).all():
        raise DragomanError("The embedding model's vectors are uneven or not numbers.")
    asked, *described = vectors.unit(np.array(embedded, np.float32))
    cosines = np.array(described) @ asked
    spread = match.scores[candidates].std() / (cosines.std() + 1e-6)
    match.scores[candidates] += _SHARE * spread * (cosines - cosines.min())


def _description(ranker: Ranker, match: Match, function: int) -> str:
    links = ranker.links.of(function)
    telling = match.importance @ match.links[:, links] + 0.1 * ranker.strengths[links]
    chosen = ranker.clues.link_clues[links][np.argsort(-telling)[:_CLUES_TOLD]]
    return "A function that " + "; ".join(ranker.clues.whys[clue] for clue in chosen)
