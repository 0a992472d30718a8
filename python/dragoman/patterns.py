"""Regular expressions from users and models. RE2 matches in linear time, so no pattern can hang a search."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from dragoman.errors import InputError

LONGEST_PATTERN = 2000

# Plain characters and escaped punctuation, up to one that may be absent or that a flag group parts from its repeat.
_LEADING_LITERAL = re.compile(
    r"(?:(?:\^|\\b)(?![*?{]))?((?:(?:[^\\^$.*+?()\[\]{}]|\\[!-/:-@\[-^`{-~])(?![*?{]|\(\?|\\Q))*)"
)


@lru_cache(maxsize=128)
def compile_pattern(pattern: str | bytes, *, latin1: bool = False) -> Any:
    """A `bytes` pattern matches UTF-8 bytes, or with `latin1` any bytes."""
    import re2

    if len(pattern) > LONGEST_PATTERN:
        raise InputError(f"The pattern is over the limit of {LONGEST_PATTERN:,} characters. Split it.")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    if latin1:
        options.encoding = re2.Options.Encoding.LATIN1
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise InputError(
            f"Bad regular expression: {cause}. The syntax is RE2's, which has no look-around or back-references."
        ) from None


def compile_matcher(pattern: str) -> Callable[[bytes], bool]:
    """Only whether UTF-8 text holds a match, for tests on many short texts."""
    import re2

    # `search` spends five times as long building a match object as RE2 does matching.
    match, anywhere = compile_pattern(pattern.encode("utf-8", "replace"))._regexp.Match, re2._Anchor.UNANCHORED
    return lambda data: match(anywhere, data, 0, len(data))[0][0] >= 0


def leading_literal(pattern: str) -> tuple[str, bool]:
    """Text that every match holds, which may be empty; and whether the pattern is nothing but that text."""
    if "|" in pattern or len(pattern) > LONGEST_PATTERN:
        return "", False
    found = _LEADING_LITERAL.match(pattern)
    assert found
    return re.sub(r"\\(.)", r"\1", found[1]), found[1] == pattern
