"""Word vectors, from WordLlama's static weights."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from dragoman.search.pieces import model_folder, token_ids

Array = np.ndarray[Any, Any]
WIDTH = 256
_TOKENS = 32_000


@cache
def _weights() -> Array:
    # The file ends with its one tensor. Mapping it reads only the rows that a question needs.
    weights, shape = model_folder() / "weights" / f"l2_supercat_{WIDTH}.safetensors", (_TOKENS, WIDTH)
    return np.asarray(np.memmap(weights, "<f2", "r", weights.stat().st_size - 2 * _TOKENS * WIDTH, shape))


def embed(words: Sequence[str]) -> Array:
    """One row a word. Its length says how much the word tells in ordinary English."""
    if not words:
        return np.zeros((0, WIDTH), np.float32)
    weights, pieces = _weights(), [token_ids(word) for word in words]
    vectors = np.zeros((len(words), WIDTH), np.float32)
    for position in range(max(map(len, pieces))):
        rows = [row for row, ids in enumerate(pieces) if len(ids) > position]
        vectors[rows] += weights[[pieces[row][position] for row in rows]]
    return vectors


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors)) + 1e-6


def unit(vectors: Array) -> Array:
    return vectors / lengths(vectors)[..., None]
