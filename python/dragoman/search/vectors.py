"""Word vectors from the weights that the wordllama wheel ships. Its own import is slow, and may go to the network."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.errors import DragomanError

Array = np.ndarray[Any, Any]
WIDTH = 256
_TOKENS = 32_000


@cache
def _model() -> tuple[Any, Array]:
    from tokenizers import Tokenizer

    package = find_spec("wordllama")
    if package is None or package.origin is None:
        raise DragomanError("The wordllama package is missing. Install Dragoman again, or use a literal search.")
    folder = Path(package.origin).parent
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers" / "l2_supercat_tokenizer_config.json"))
    # The file ends with its one tensor. Mapping it reads only the rows that a question needs.
    weights, shape = folder / "weights" / f"l2_supercat_{WIDTH}.safetensors", (_TOKENS, WIDTH)
    return tokenizer, np.asarray(np.memmap(weights, "<f2", "r", weights.stat().st_size - 2 * _TOKENS * WIDTH, shape))


def embed(words: Sequence[str]) -> Array:
    """One row a word. Its length says how much the word tells in ordinary English."""
    if not words:
        return np.zeros((0, WIDTH), np.float32)
    tokenizer, weights = _model()
    pieces = [tokenizer.encode(word, add_special_tokens=False).ids for word in words]
    vectors = np.zeros((len(words), WIDTH), np.float32)
    for position in range(max(map(len, pieces))):
        rows = [row for row, ids in enumerate(pieces) if len(ids) > position]
        vectors[rows] += weights[[pieces[row][position] for row in rows]]
    return vectors


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors)) + 1e-6


def unit(vectors: Array) -> Array:
    return vectors / lengths(vectors)[..., None]
