"""Turns what a script hands over into plain JSON data of bounded size."""

import math
from typing import Any

from dragoman.errors import InputError

_MOST_VALUES = 5_000_000
_MOST_CHARACTERS = 100_000_000
_DEEPEST = 50


def plain(value: Any) -> Any:
    """Bytes become hex, and sets lists. A value that repeats itself counts each time, as it would when printed."""
    values = characters = 0

    def convert(item: Any, depth: int) -> Any:
        nonlocal values, characters
        values += 1
        if values > _MOST_VALUES or characters > _MOST_CHARACTERS or depth > _DEEPEST:
            raise InputError(
                f"The script handed over more than {_MOST_VALUES:,} values, {_MOST_CHARACTERS:,} characters "
                f"or {_DEEPEST} levels of nesting. Return less."
            )
        if item is None or isinstance(item, bool) or (isinstance(item, float) and math.isfinite(item)):
            return item
        if isinstance(item, int) and item.bit_length() <= 4096:
            return item
        if isinstance(item, dict):
            return {str(convert(key, depth + 1)): convert(part, depth + 1) for key, part in item.items()}
        if isinstance(item, list | tuple):
            return [convert(part, depth + 1) for part in item]
        if isinstance(item, set | frozenset):
            parts = [convert(part, depth + 1) for part in item]
            return sorted(parts, key=lambda part: (0, part, "") if isinstance(part, int | float) else (1, 0, str(part)))
        text = item.hex() if isinstance(item, bytes | bytearray) else hex(item) if isinstance(item, int) else str(item)
        characters += len(text)
        return text

    return convert(value, 0)
