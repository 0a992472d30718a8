"""URLs, addresses, paths, registry keys and commands in a program's strings."""

import ipaddress
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from dragoman.analysis import rules
from dragoman.facts.file import Facts
from dragoman.patterns import compile_pattern

_LONGEST = 300


class Strings:
    """All of a program's strings as one text, so that a pattern is one search."""

    def __init__(self, facts: Facts) -> None:
        sql = """SELECT address, text FROM globals AS g WHERE text IS NOT NULL AND NOT EXISTS (
                     SELECT 1 FROM sections WHERE g.address BETWEEN address AND end
                     AND name IN ('.dynstr', '.interp'))"""
        rows = facts.rows(sql)
        encoded = [text.encode() for _, text in rows]
        self._addresses = [address for address, _ in rows]
        self._starts = list(accumulate((len(text) + 1 for text in encoded), initial=1))
        self._text = b"\0".join([b"", *encoded, b""])

    def matches(self, pattern: str) -> Iterator[tuple[int, str, range]]:
        """Each match, with the address of its string and its place in the whole text."""
        for match in compile_pattern(pattern.encode(), latin1=True).finditer(self._text):
            if text := match.group().strip(b"\0"):
                start = match.start() + match.group().index(text)
                address = self._addresses[bisect_right(self._starts, start) - 1]
                yield address, text.decode(errors="replace"), range(start, match.end())


def indicators(facts: Facts) -> list[dict[str, Any]]:
    strings = Strings(facts)
    found: dict[tuple[str, str], int] = {}
    claimed: set[int] = set()
    for kind, rule in rules.load("overview")["indicators"].items():
        for address, text, place in strings.matches(rule["pattern"]):
            value = text.strip(" \t\n\"'=;&|").rstrip(".,)")[:_LONGEST]
            if kind == "domain" and (place.start in claimed or not _is_domain(value, rule["pattern"])):
                continue
            if kind != "ip" or _is_address(value):
                found.setdefault((kind, value), address)
                claimed.update(place[:_LONGEST])
    return [
        {"kind": kind, "value": value, "address": facts.addresses.format(address)}
        for (kind, value), address in found.items()
    ]


def _is_domain(value: str, pattern: str) -> bool:
    """Not a name that goes on, as `java.io.File` does, or one with capitals, such as `System.IO`."""
    bare = pattern.removesuffix(r"[.\w]*").encode()
    return value.islower() and bool(compile_pattern(bare, latin1=True).fullmatch(value.encode()))


def _is_address(value: str) -> bool:
    """Versions and object identifiers look alike: four small numbers are taken for one of those."""
    try:
        numbers = ipaddress.IPv4Address(value.partition(":")[0]).packed
    except ValueError:
        return False
    return ":" in value or numbers[0] > 9 or len(set(numbers)) == 1 or max(numbers[1:3]) > 99
