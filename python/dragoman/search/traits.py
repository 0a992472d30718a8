"""Clues from inside a function: constants, idioms, what it passes to libraries, and what it says around its calls."""

import re
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from dragoman.facts.file import Facts
from dragoman.knowledge import apis, constants, idioms
from dragoman.search.clues import Clue, Kind, Link, quoted
from dragoman.search.names import library_functions
from dragoman.task import Task

_TEXT_OR_NUMBER = re.compile(r""""(?<!'")((?:\\.|[^"\\\n]){3,300})"|0x([2-7][0-9a-f](?:[0-7][0-9a-f]){3,7})\b""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|[a-z])|\\(?=.)")
_WORDLIKE = re.compile(r"(?=.*[A-Za-z]{3})(?!.*(.)\1\1)[A-Za-z\d ./:%_\\-]+")
_MOST_CALLERS = 4  # what is said around a call to a more popular function is not about that function
_LINES_BEFORE, _LINES_AFTER = 2, 4


@dataclass
class Traits:
    functions: list[int]
    checksums: list[int]  # of the pseudo-C that was read
    found: list[list[Link]]

    def links(self) -> Iterator[Link]:
        for _, links in sorted(zip(self.functions, self.found, strict=True)):
            yield from ((function, Clue(*clue), weight) for function, clue, weight in links)  # lists, once saved


def update(facts: Facts, old: Traits | None, task: Task) -> Traits:
    """Only what is new is read. A function that waits to be decompiled again keeps what it had."""
    checksums = dict(zip(old.functions, old.checksums, strict=True)) if old else {}
    found = dict(zip(old.functions, old.found, strict=True)) if old else {}
    reader = None
    for function, code in facts.execute("SELECT function, CAST(text AS BLOB) FROM code"):
        if checksums.get(function) != (checksum := zlib.crc32(code)):
            task.check()
            reader = reader or _Reader(facts)
            checksums[function], found[function] = checksum, reader.links(function, code.decode())
    return Traits(list(found), list(checksums.values()), list(found.values()))


class _Reader:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._library = {address: usual for address, (_, usual) in library_functions(facts).items() if usual}
        kind = facts.about["format"]
        platform = "windows" if "(PE)" in kind or "COFF" in kind else "macos" if "Mach-O" in kind else "linux"
        self._arguments = apis.arguments(platform)
        self._step = 1 if facts.about["big_endian"] else -1
        self._callers = dict(facts.rows("SELECT callee, count(DISTINCT caller) FROM calls GROUP BY callee"))

    def links(self, function: int, code: str) -> list[Link]:
        sql = "SELECT DISTINCT callee, name FROM calls JOIN functions ON address = callee WHERE caller = ?"
        callees = dict(self._facts.rows(sql, (function,)))
        texts = list(self._texts(code))
        own = [*self._constants(function), *self._idioms(function, code, set(callees)), *_spelled(texts)]
        own += self._argument_values(function) if self._library.keys() & callees else ()
        return [(function, clue, 1) for clue in own] + list(self._around_calls(code, callees, texts))

    def _constants(self, function: int) -> Iterator[Clue]:
        values = self._facts.column("SELECT DISTINCT value FROM constants WHERE function = ?", (function,))
        for (_, description, *_), value in constants.recognise(values):
            yield Clue(Kind.CONSTANT, description, f"has the constant {value:#x} ({description.partition(';')[0]})")

    def _idioms(self, function: int, code: str, callees: set[int]) -> Iterator[Clue]:
        called = {self._library[callee] for callee in callees if callee in self._library}
        marks = idioms.marks(code) | {f"{name}()" for name in called}
        marks |= {"recursive"} if function in callees else set()
        marks |= {"leaf"} if len(callees) <= ("stack_chk_fail" in called) else set()
        for description in idioms.recognise(marks):
            yield Clue(Kind.IDIOM, description, f"looks like: {description.partition(';')[0]}")

    def _argument_values(self, function: int) -> Iterator[Clue]:
        sql = """SELECT DISTINCT callee, position, constant FROM arguments AS a CROSS JOIN calls AS c ON c.site = a.site
                 WHERE function = ? AND constant IS NOT NULL"""
        for callee, position, value in self._facts.rows(sql, (function,)):
            name = self._library.get(callee, "")
            if meaning := self._arguments.get((name, position, value & 0xFFFFFFFF)):
                yield Clue(Kind.ARGUMENT, meaning, f"calls {name} with {meaning.partition(';')[0]}")

    def _texts(self, code: str) -> Iterator[tuple[int, str, bool]]:
        """Each with its line, and whether it is spelled by a number, as inlined copies and comparisons are."""
        line = position = 0
        for match in _TEXT_OR_NUMBER.finditer(code):
            line, position = line + code.count("\n", position, match.start()), match.start()
            if match[1]:
                yield line, _ESCAPE.sub(lambda escape: " " * (len(escape[0]) > 1), match[1]), False
            elif _WORDLIKE.fullmatch(text := bytes.fromhex(match[2]).decode()[:: self._step]):
                yield line, text, True

    def _around_calls(self, code: str, callees: dict[int, str], texts: list[tuple[int, str, bool]]) -> Iterator[Link]:
        """A command's name comes just before the call to its handler, and a complaint just after a failed check."""
        lines = [line for line, *_ in texts]
        for callee, name in callees.items() if texts else ():
            if self._callers[callee] > _MOST_CALLERS or (position := code.find(f" {name}(")) < 0:
                continue
            line = code.count("\n", 0, position)
            first, last = bisect_left(lines, line - _LINES_BEFORE), bisect_left(lines, line + _LINES_AFTER + 1)
            for _, text, _ in texts[first:last][:4]:
                yield callee, Clue(Kind.NEARBY, text, f"is called near {quoted(text)}"), self._callers[callee] ** -0.25


def _spelled(texts: list[tuple[int, str, bool]]) -> Iterator[Clue]:
    """Numbers on neighbouring lines are pieces of one string."""
    runs: list[str] = []
    previous = None
    for line, text, is_number in texts:
        if is_number:
            runs.append(runs.pop() + text if previous is not None and line - previous <= 1 else text)
            previous = line
    return (Clue(Kind.STRING, run, f"has numbers that spell {quoted(run)}") for run in dict.fromkeys(runs))
