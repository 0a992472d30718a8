"""Reads the inside of a function from its pseudo-C or, more roughly, without it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dragoman.facts.file import Facts
from dragoman.knowledge import constants, idioms

_TEXT_OR_NUMBER = re.compile(r""""(?<!'")((?:\\.|[^"\\\n])*)"|0x([2-7][0-9a-f](?:[0-7][0-9a-f]){3,7})\b""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|[a-z])|\\(?=.)")
_WORDLIKE = re.compile(r"(?=.*[A-Za-z]{3})(?!.*(.)\1\1)[A-Za-z\d ./:%_\\-]+")
_LONGEST_TEXT = 300
_BYTES_PER_LINE = 8  # of machine code, for a line of pseudo-C
_SMALLEST_TELLING = 0xFF00  # a smaller number turns up among any function's bytes


class Text(NamedTuple):
    line: int
    text: str
    is_number: bool = False  # spelled by a number, as in inlined copies and comparisons


class Outline(NamedTuple):
    """What the rules need to know of a function's inside."""

    marks: set[str]
    numbers: list[int]
    texts: list[Text]  # in the order of their lines
    call_lines: dict[int, int]  # for each callee


class Outliner:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._word = ">u4" if facts.about["big_endian"] else "<u4"
        self._text_order = 1 if facts.about["big_endian"] else -1
        telling = [value for value in constants.values() if _SMALLEST_TELLING <= value < 1 << 32]
        self._known = np.array(sorted(telling), np.uint32)

    def from_code(self, function: int, code: str, callees: dict[int, str]) -> Outline:
        """`callees` names those whose calls are to be found."""
        numbers = self._facts.column("SELECT DISTINCT value FROM constants WHERE function = ?", (function,))
        texts = list(self._texts(code))
        places = {callee: code.find(f" {name}(") for callee, name in callees.items()} if texts else {}
        lines = {callee: code.count("\n", 0, place) for callee, place in places.items() if place >= 0}
        return Outline(idioms.marks(code), numbers, texts, lines)

    def _texts(self, code: str) -> Iterator[Text]:
        line = position = 0
        for match in _TEXT_OR_NUMBER.finditer(code):
            line, position = line + code.count("\n", position, match.start()), match.start()
            if match[2] and _WORDLIKE.fullmatch(text := bytes.fromhex(match[2]).decode()[:: self._text_order]):
                yield Text(line, text, is_number=True)
            elif match[1] and len(match[1]) > 2:
                yield Text(line, _ESCAPE.sub(lambda escape: " " * (len(escape[0]) > 1), match[1][:_LONGEST_TEXT]))

    def from_references(self, function: int) -> Outline:
        """For a function that has no pseudo-C yet, or that does not decompile. A line is a stretch of addresses."""

        def rows(sql: str) -> list[tuple[int, ...]]:
            return self._facts.rows(sql, (function,))

        code = b"".join(
            self._facts.read(start, end - start + 1)
            for start, end in rows("SELECT address, end FROM ranges WHERE function = ?")
        )
        jumps = rows(
            """SELECT source, target FROM ranges AS r CROSS JOIN refs ON source BETWEEN r.address AND r.end
               WHERE function = ? AND kind = 'jump'"""
        )
        strings = rows(
            f"""SELECT site, substr(text, 1, {_LONGEST_TEXT}) FROM uses JOIN globals ON address = target
               WHERE function = ? AND length(text) > 2 ORDER BY site"""
        )
        arms = max(Counter(source for source, _ in jumps).values(), default=0)
        loops = sum(function <= target <= source for source, target in jumps)
        calls = rows("SELECT callee, min(site) FROM calls WHERE caller = ? GROUP BY callee")
        return Outline(
            idioms.shapes(len(code) // _BYTES_PER_LINE, arms, loops, len(strings)),
            self._known_numbers(code),
            [Text(site // (2 * _BYTES_PER_LINE), str(text)) for site, text in strings],
            {callee: site // (2 * _BYTES_PER_LINE) for callee, site in calls},
        )

    def _known_numbers(self, code: bytes) -> list[int]:
        """Those that lie whole among the bytes, as they do on x86."""
        if len(code) < 4:
            return []
        words = np.ndarray(len(code) - 3, self._word, code, strides=(1,))
        nearest = self._known[np.searchsorted(self._known, words) % len(self._known)]
        return nearest[nearest == words].tolist()
