"""Checks an answer's citations against what the model was really sent, and against the program."""

import re
from typing import TypedDict

from dragoman.citations import Citation, find_citations
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve

_WRITTEN = re.compile(r"(?:\b[A-Za-z_][\w.]*:)?0x[0-9a-fA-F]+")
_GENERATED = re.compile(r"(?:_([A-Za-z]+))?_([0-9a-f]{4,16})\b")  # as in FUN_00401120 and DAT_CODE_20de
_NAME = re.compile(r"[\w.$@?~]+")


class CheckedCitation(TypedDict):
    ref: str
    verified: bool


class Shown:
    """The evidence in the requests of one answer. The analyst's and the model's own words are not evidence."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._texts: set[str] = set()

    def add(self, texts: list[str]) -> None:
        self._texts.update(texts)

    def check(self, answer: str) -> list[CheckedCitation]:
        citations = find_citations(answer)
        addresses, names = self._indexed() if citations else (set(), set())
        return [{"ref": cited.ref, "verified": self._holds(cited, addresses, names)} for cited in citations]

    def _indexed(self) -> tuple[set[int | None], set[str]]:
        spaces = {space.name for space in self._facts.addresses.spaces}
        written: set[str] = set()
        names: set[str] = set()
        for text in self._texts:
            for found in _WRITTEN.findall(text):
                space, _, digits = found.rpartition(":")
                written.add(found if space in spaces else digits)
            written.update(f"{space}:{at}" if space in spaces else at for space, at in _GENERATED.findall(text))
            names.update(name.strip(".").lower() for name in _NAME.findall(text))
        return set(map(self._facts.addresses.parse, written)), names

    def _holds(self, cited: Citation, addresses: set[int | None], names: set[str]) -> bool:
        facts = self._facts
        is_named = all(part.lower() in names for part in _NAME.findall(cited.target))
        if cited.kind == "import" and is_named and import_address(facts, cited.target) is not None:
            return True
        try:
            address = resolve(facts, cited.target)
        except InputError:
            return False
        by_name = is_named and facts.addresses.parse(cited.target) != address
        return (address in addresses or by_name) and _is_of_kind(facts, address, cited.kind)


def import_address(facts: Facts, name: str) -> int | None:
    """`name` may carry its library, as in KERNEL32.DLL::ReadFile, and may lack Mach-O's underscore."""
    bare = re.split("::|!", name)[-1].removesuffix("@plt")
    sql = "SELECT address FROM symbols WHERE kind = 'import' AND name COLLATE NOCASE IN (?, ?, ?)"
    return facts.value(sql, (name, bare, f"_{bare}"))


def _is_of_kind(facts: Facts, address: int, kind: str) -> bool:
    function = facts.function_at(address) or facts.function_containing(address)
    if kind == "function":
        return function is not None
    if kind == "import":
        return function is not None and (function.library is not None or function.thunk is not None)
    if kind == "string":
        item = facts.global_containing(address)
        return item is not None and item.text is not None
    return kind == "address" or function is None
