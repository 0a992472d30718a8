"""Finds literal text or a regular expression in pseudo-C, strings, names and comments."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, islice
from typing import Any, NamedTuple

from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.patterns import LONGEST_PATTERN, compile_pattern
from dragoman.task import Task
from dragoman.text import one_line

_QUALIFIED = "iif(namespace = '', name, namespace || '::' || name)"
# For each scope: the stamp that it goes stale with, and its rows of type, address and text.
_SOURCES = {
    "names": (
        "structure",
        f"""SELECT iif(library IS NULL, 'function', 'import'), address, {_QUALIFIED}
           FROM functions WHERE thunk IS NULL OR source != 'default'
           UNION SELECT iif(kind = 'import', kind, 'symbol'), address, {_QUALIFIED}
           FROM symbols WHERE kind = 'label' OR address NOT IN (SELECT address FROM functions) ORDER BY 2""",
    ),
    "code": ("details", "SELECT 'function', function, text FROM code WHERE text != '' ORDER BY function"),
    "strings": ("structure", "SELECT 'string', address, text FROM globals WHERE text != '' ORDER BY address"),
    "comments": ("structure", "SELECT 'comment', address, text FROM comments ORDER BY address"),
}
SCOPES = tuple(_SOURCES)
_AROUND = 70
_MOST_USERS = 3
# RE2's time is linear in the text, but also in the pattern, which a repeat count can make huge.
_REGEX_SECONDS = 4
_SLOWEST_BYTES_A_SECOND = 10_000_000


class _Texts:
    def __init__(self, rows: list[tuple[str, int, str]]) -> None:
        self.places = [row[:2] for row in rows]
        self.texts = [row[2].encode() for row in rows]

    @cached_property
    def _lowered(self) -> tuple[bytes, list[int]]:
        """As one text, which is searched much faster than many short ones; and where each ends in it."""
        lowered = [_lower(text) for text in self.texts]
        return b"".join(lowered), list(accumulate(map(len, lowered)))

    def containing(self, lowered: bytes) -> Iterator[int]:
        whole, ends = self._lowered
        at = whole.find(lowered)
        while at >= 0:
            index = bisect_right(ends, at)
            if at + len(lowered) <= ends[index]:
                yield index
            at = whole.find(lowered, ends[index])


def _lower(text: bytes) -> bytes:
    return text.lower() if text.isascii() else text.decode().lower().encode()


class Matcher(NamedTuple):
    select: Callable[[_Texts], Iterable[int]]  # the texts that match, best first
    locate: Callable[[bytes], int]


def literal(text: str) -> Matcher:
    """In any letter case, though the case that was typed comes first."""
    if len(text) > LONGEST_PATTERN:
        raise InputError(f"The text is over the limit of {LONGEST_PATTERN:,} characters. Search for a part of it.")
    typed = text.replace("\r\n", "\n").encode(errors="replace")
    lowered = _lower(typed)

    def select(source: _Texts) -> list[int]:
        texts = source.texts
        return sorted(source.containing(lowered), key=lambda at: (len(texts[at]) > len(typed), typed not in texts[at]))

    return Matcher(select, lambda found: found.find(typed) if typed in found else _lower(found).find(lowered))


def regex(pattern: str, task: Task) -> Matcher:
    """`^` and `$` match at each line."""
    compile_pattern(encoded := pattern.encode(errors="replace"))  # so that an error quotes what was typed
    search = compile_pattern(b"(?m)" + encoded).search

    def select(source: _Texts) -> Iterator[int]:
        deadline = time.monotonic() + _REGEX_SECONDS + sum(map(len, source.texts)) / _SLOWEST_BYTES_A_SECOND
        for index, text in enumerate(source.texts):
            if search(text):
                yield index
            if index % 16 == 0:
                task.check()
                if time.monotonic() > deadline:
                    raise InputError("The pattern is too costly to match. Use smaller repeat counts than it has.")

    return Matcher(select, lambda found: search(found).start())


def find(facts: Facts, matcher: Matcher, scopes: Iterable[str], limit: int, task: Task) -> tuple[list[Any], int]:
    """The first rows, and how many there are in all. Something that matches in two ways has one row."""
    found: dict[tuple[str, int], tuple[str, bytes]] = {}
    for scope in scopes:
        task.check()
        stamp, sql = _SOURCES[scope]
        source = facts.cached(f"search-{scope}", (stamp,), lambda sql=sql: _Texts(facts.rows(sql)))  # type: ignore[misc]
        for index in matcher.select(source):
            found.setdefault(source.places[index], (scope, source.texts[index]))
    shown = islice(found.items(), limit)
    format_address = facts.addresses.format
    rows = [
        {"type": kind, "address": format_address(address)} | _described(facts, address, scope, text, matcher)
        for (kind, address), (scope, text) in shown
    ]
    return rows, len(found)


def _described(facts: Facts, address: int, scope: str, text: bytes, matcher: Matcher) -> dict[str, Any]:
    if scope == "names":
        return {"name": text.decode(), "why": "its name matches"}
    at = matcher.locate(text)
    if scope == "code":
        line = text.count(b"\n", 0, at + 1) + (text[at : at + 1] != b"\n")
        return {"name": facts.name_at(address), "why": f"line {line}: {_excerpt(text, at)}", "line": line}
    if scope == "comments":
        function = facts.function_containing(address)
        name = function.qualified if function else facts.name_at(address)
        return {"name": name, "why": f"comment: {_excerpt(text, at)}"}
    sql = "SELECT DISTINCT name FROM uses JOIN functions ON address = function WHERE target = ? LIMIT ?"
    users = facts.column(sql, (address, _MOST_USERS + 1))
    used = f"; used by {', '.join(users[:_MOST_USERS])}{' and more' * (len(users) > _MOST_USERS)}" if users else ""
    whole = text.decode()
    where = "the string matches" if len(whole) <= 2 * _AROUND else f"the string has: {_excerpt(text, at)}"
    return {"name": whole[: 2 * _AROUND], "why": one_line(where + used)}


def _excerpt(text: bytes, at: int) -> str:
    start, end = text.rfind(b"\n", 0, at) + 1, (text.find(b"\n", at) + 1 or len(text))
    first, last = max(start, at - _AROUND), min(end, at + 2 * _AROUND)
    return "…" * (first > start) + one_line(text[first:last].decode(errors="ignore").strip()) + "…" * (last < end)
