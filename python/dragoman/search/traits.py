"""Clues from inside a function: well-known constants, idioms, and what it passes to library functions."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from dragoman.facts.file import Facts
from dragoman.knowledge import apis, constants, idioms
from dragoman.search.clues import Clue, Kind, Link
from dragoman.search.names import library_functions
from dragoman.task import Task


@dataclass
class Traits:
    functions: list[int]
    checksums: list[int]  # of the pseudo-C that was read
    clues: list[list[Clue]]

    def links(self) -> Iterator[Link]:
        for function, clues in zip(self.functions, self.clues, strict=True):
            yield from ((function, Clue(*clue), 1) for clue in clues)  # they are plain lists once saved


def update(facts: Facts, old: Traits | None, task: Task) -> Traits:
    """Only what is new is read. A function that waits to be decompiled again keeps what it had."""
    checksums = dict(zip(old.functions, old.checksums, strict=True)) if old else {}
    clues = dict(zip(old.functions, old.clues, strict=True)) if old else {}
    reader = _Reader(facts)
    for function, code in facts.execute("SELECT function, CAST(text AS BLOB) FROM code"):
        if checksums.get(function) != (checksum := zlib.crc32(code)):
            task.check()
            checksums[function], clues[function] = checksum, list(reader.clues(function, code.decode()))
    return Traits(list(clues), list(checksums.values()), list(clues.values()))


class _Reader:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._library = {address: usual for address, (_, usual) in library_functions(facts).items() if usual}
        kind = facts.about["format"]
        platform = "windows" if "(PE)" in kind or "COFF" in kind else "macos" if "Mach-O" in kind else "linux"
        self._arguments = apis.arguments(platform)

    def clues(self, function: int, code: str) -> Iterator[Clue]:
        facts = self._facts
        values = facts.column("SELECT DISTINCT value FROM constants WHERE function = ?", (function,))
        for (_, description, *_), value in constants.recognise(values):
            yield Clue(Kind.CONSTANT, description, f"has the constant {value:#x} ({description.partition(';')[0]})")

        callees = set(facts.column("SELECT callee FROM calls WHERE caller = ?", (function,)))
        called = {self._library[callee] for callee in callees if callee in self._library}
        marks = idioms.marks(code) | {f"{name}()" for name in called}
        marks |= {"recursive"} if function in callees else set()
        marks |= {"leaf"} if len(callees) <= ("stack_chk_fail" in called) else set()
        for description in idioms.recognise(marks):
            yield Clue(Kind.IDIOM, description, f"looks like: {description.partition(';')[0]}")

        sql = """SELECT DISTINCT callee, position, constant FROM arguments AS a CROSS JOIN calls AS c ON c.site = a.site
                 WHERE function = ? AND constant IS NOT NULL"""
        for callee, position, value in facts.rows(sql, (function,)) if called else ():
            name = self._library.get(callee, "")
            if meaning := self._arguments.get((name, position, value & 0xFFFFFFFF)):
                yield Clue(Kind.ARGUMENT, meaning, f"calls {name} with {meaning.partition(';')[0]}")
