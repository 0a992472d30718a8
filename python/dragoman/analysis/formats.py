"""Reads printf and scanf formats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0']*)(?P<width>\*|\d{0,9})(?P<scanned>\d{0,9})(?:\.(?P<precision>\*|\d{0,9}))?"
    rb"(?P<length>hh|ll|I64|I32|[hlLzjtqm]?)(?P<letter>\[\^?\]?[^\]]*\]|[a-zA-Z%])"
)


class Conversion(NamedTuple):
    before: bytes  # the literal text since the last one
    letter: str = ""  # empty for the text after the last one; "[" for a set
    flags: str = ""
    width: str = ""  # digits, "*" or nothing
    precision: str | None = None
    length: str = ""

    @property
    def is_real(self) -> bool:
        return self.letter.lower() in ("a", "e", "f", "g")

    @property
    def is_long_long(self) -> bool:
        return self.length in ("ll", "I64", "j", "q")


def conversions(text: bytes) -> Iterator[Conversion]:
    end = 0
    for match in _CONVERSION.finditer(text):
        before, end = text[end : match.start()], match.end()
        flags, width, length = (match[name].decode() for name in ("flags", "width", "length"))
        precision = None if match["precision"] is None else match["precision"].decode() or "0"
        letter = chr(match["letter"][0])
        yield (
            Conversion(before + b"%") if letter == "%" else Conversion(before, letter, flags, width, precision, length)
        )
    yield Conversion(text[end:])


def next_position(position: int, conversion: Conversion, word: int, language: str, windows: bool) -> tuple[int, int]:
    """Where a conversion's argument is among the word-sized ones, and where the next one is."""
    if word == 8:
        return position, position + (windows or not conversion.is_real)
    if conversion.is_real or conversion.is_long_long:
        position += position % 2 * (not language.startswith("x86"))
        return position, position + 2
    return position, position + 1
