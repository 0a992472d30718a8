"""Splits words into the embedding model's tokens. It needs no numpy, so that the two can load at once."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dragoman.errors import DragomanError


def model_folder() -> Path:
    """The wordllama wheel ships the model. Its own import is slow, and may go to the network."""
    package = find_spec("wordllama")
    if package is None or package.origin is None:
        raise DragomanError("The wordllama package is missing. Install Dragoman again, or use a literal search.")
    return Path(package.origin).parent


def _load() -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(model_folder() / "tokenizers" / "l2_supercat_tokenizer_config.json").compile()


@cache
def start_loading() -> Future[Any]:
    """Compiling the tokenizer takes as long as all the rest of a search from the shell, and frees the GIL."""
    return ThreadPoolExecutor(1, "tokenizer").submit(_load)


def token_ids(word: str) -> list[int]:
    return start_loading().result().encode(word, add_special_tokens=False).ids
