"""Clues from inside a function: constants, idioms, what it passes to libraries, and what it says around its calls."""

import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from dragoman.facts.file import HAS_CODE, Facts
from dragoman.knowledge import apis, constants, idioms
from dragoman.search.clues import Clue, Kind, Link, gist, idiom_clue, quoted
from dragoman.search.names import library_functions
from dragoman.search.outline import Outline, Outliner, Text
from dragoman.task import Task

_UNREAD = -1
_MOST_CALLERS = 4  # what is said around a call to a more popular function is not about that function
_LINES_BEFORE, _LINES_AFTER = 2, 4


@dataclass
class Traits:
    derived: list[int]  # the stamp of the references and bytes that were read
    functions: list[int]
    checksums: list[int]  # of the pseudo-C that was read
    found: list[list[Link]]

    def links(self) -> Iterator[Link]:
        for links in self.found:
            yield from ((function, Clue(*clue), weight) for function, clue, weight in links)  # lists, once saved

    def unread(self) -> list[int]:
        return [at for at, checksum in zip(self.functions, self.checksums, strict=True) if checksum == _UNREAD]


def update(facts: Facts, old: Traits | None, task: Task) -> Traits:
    """Only what is new is read. A function that waits to be decompiled again, as after a rename, keeps what it had."""
    derived = [facts.meta("derived")]
    old = old if old and old.derived == derived else None
    known = dict(zip(old.functions, zip(old.checksums, old.found, strict=True), strict=True)) if old else {}
    traits, reader = Traits(derived, [], [], []), None
    sql = f"""SELECT address, CAST(text AS BLOB) FROM functions LEFT JOIN code ON function = address
              WHERE {HAS_CODE} ORDER BY address"""
    for function, code in facts.execute(sql):
        checksum, links = known.get(function, (_UNREAD, None))
        if code is not None and checksum != (current := zlib.crc32(code)):
            checksum, links = current, None
        if links is None:
            task.check()
            reader = reader or _Reader(facts)
            links = reader.links(function, (code or b"").decode())
        traits.functions.append(function)
        traits.checksums.append(checksum)
        traits.found.append(links)
    return traits


class _Reader:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._outliner = Outliner(facts)
        self._library = {address: usual for address, (_, usual) in library_functions(facts).items() if usual}
        kind = facts.about["format"]
        platform = "windows" if "(PE)" in kind or "COFF" in kind else "macos" if "Mach-O" in kind else "linux"
        self._arguments = apis.arguments(platform)

    def links(self, function: int, code: str) -> list[Link]:
        sql = f"""SELECT address, name, (SELECT count(*) FROM (
                      SELECT DISTINCT caller FROM calls WHERE callee = address LIMIT {_MOST_CALLERS + 1}))
                  FROM functions WHERE address IN (SELECT callee FROM calls WHERE caller = ?)"""
        callees = self._facts.rows(sql, (function,))
        callers = {callee: count for callee, _, count in callees}
        private = {callee: name for callee, name, count in callees if count <= _MOST_CALLERS}
        outline = (
            self._outliner.from_code(function, code, private) if code else self._outliner.from_references(function)
        )
        own = [*_constants(outline), *self._idioms(function, outline, set(callers)), *_spelled(outline.texts)]
        own += self._argument_values(function) if code and not self._library.keys().isdisjoint(callers) else ()
        links: list[Link] = [(function, clue, 1) for clue in own]
        return links + [
            (callee, clue, callers[callee] ** -0.25) for callee in private for clue in _near(outline, callee)
        ]

    def _idioms(self, function: int, outline: Outline, callees: set[int]) -> Iterator[Clue]:
        called = {self._library[callee] for callee in callees if callee in self._library}
        marks = outline.marks | {f"{name}()" for name in called}
        marks |= {"recursive"} if function in callees else set()
        marks |= {"leaf"} if len(callees) <= ("stack_chk_fail" in called) else set()
        return map(idiom_clue, idioms.recognise(marks))

    def _argument_values(self, function: int) -> Iterator[Clue]:
        sql = """SELECT DISTINCT callee, position, constant FROM arguments AS a CROSS JOIN calls AS c ON c.site = a.site
                 WHERE function = ? AND constant IS NOT NULL"""
        for callee, position, value in self._facts.rows(sql, (function,)):
            name = self._library.get(callee, "")
            if meaning := self._arguments.get((name, position, value & 0xFFFFFFFF)):
                yield Clue(Kind.ARGUMENT, meaning, f"calls {name} with {gist(meaning)}")


def _constants(outline: Outline) -> Iterator[Clue]:
    for (_, description, *_), value in constants.recognise(outline.numbers):
        yield Clue(Kind.CONSTANT, description, f"has the constant {value:#x} ({gist(description)})")


def _near(outline: Outline, callee: int) -> Iterator[Clue]:
    """A command's name comes just before the call to its handler, and a complaint just after a failed check."""
    if (line := outline.call_lines.get(callee)) is not None:
        first = bisect_left(outline.texts, line - _LINES_BEFORE, key=lambda text: text.line)
        for at, text, is_number in outline.texts[first : first + 4]:
            for reading in _readings(text, is_number) if at <= line + _LINES_AFTER else ():
                yield Clue(Kind.NEARBY, reading, f"is called near {quoted(reading)}")


def _spelled(texts: list[Text]) -> Iterator[Clue]:
    """Numbers on neighbouring lines are pieces of one string."""
    runs: list[str] = []
    previous = None
    for line, text, is_number in texts:
        if is_number:
            runs.append(runs.pop() + text if previous is not None and line - previous <= 1 else text)
            previous = line
    readings = dict.fromkeys(reading for run in runs for reading in _readings(run, True))
    return (Clue(Kind.STRING, reading, f"has numbers that spell {quoted(reading)}") for reading in readings)


def _readings(text: str, is_number: bool) -> list[str]:
    """A four-letter tag is as often compared in the other byte order."""
    return [text, text[::-1]] if is_number and len(text) == 4 else [text]
