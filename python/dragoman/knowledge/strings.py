"""What a string's form says: a date format, a URL, a well-known path."""

from functools import cache
from typing import Any

from dragoman.knowledge import files


@cache
def _patterns() -> tuple[Any, list[str]]:
    import re2

    rows = files.rows("strings.tsv")
    patterns = re2.Set.SearchSet()
    for _, _, pattern in rows:
        patterns.Add(pattern)
    patterns.Compile()
    return patterns, [description for _, description, _ in rows]


def recognise(text: str) -> list[str]:
    patterns, descriptions = _patterns()
    return [descriptions[index] for index in sorted(patterns.Match(text) or ())]
