"""Numbers and tables that give an algorithm or a file format away."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from dragoman.knowledge import files


class Constants(NamedTuple):
    group: str  # cipher, hash, checksum, random, compression, encoding, format, system or arithmetic
    description: str
    values: frozenset[int]
    needed: int  # how many of them one function must have


class Table(NamedTuple):
    group: str
    description: str
    size: int  # in bytes


@cache
def _by_value() -> dict[int, list[Constants]]:
    found: dict[int, list[Constants]] = {}
    for group, description, needed, listed in files.rows("constants.tsv"):
        entry = Constants(group, description, frozenset(_spellings(listed)), int(needed))
        for value in entry.values:
            found.setdefault(value, []).append(entry)
    return found


def values() -> list[int]:
    return list(_by_value())


def _spellings(listed: str) -> Iterator[int]:
    """A quoted tag is compared as one number, in either byte order."""
    for tag, number in re.findall(r'"([^"]+)"|(\S+)', listed):
        if tag:
            data = tag.encode().decode("unicode_escape").encode("latin-1")
            yield from (int.from_bytes(data, "little"), int.from_bytes(data, "big"))
        else:
            yield int(number, 0)


def recognise(numbers: Iterable[int]) -> list[tuple[Constants, int]]:
    """What one function's constants point to, each with one of the values. They may be signed or negated."""
    known = _by_value()
    forms = set()
    for value in numbers:
        forms.add(value)
        if not -0x10000 < value < 0x10000:
            forms.update((value % (1 << 64), -value % (1 << 64)))
            forms.update((value % (1 << 32), -value % (1 << 32)) if abs(value) < 1 << 32 else divmod(value, 1 << 32))
    present = forms & known.keys()
    entries = sorted({entry for value in present for entry in known[value]}, key=lambda entry: entry.description)
    return [(entry, max(shared)) for entry in entries if len(shared := entry.values & present) >= entry.needed]


@cache
def _tables() -> dict[bytes, Table]:
    found = {}
    for group, description, widths, count, first in files.rows("tables.tsv"):
        values = list(first[1:-1].encode()) if first.startswith('"') else [int(value, 0) for value in first.split()]
        for width in map(int, widths.split()):
            for order in ("little", "big"):
                start = b"".join((value % (1 << 8 * width)).to_bytes(width, order) for value in values)
                found[start] = Table(group, description, width * int(count))
    return found


def find_tables(data: bytes) -> Iterator[tuple[int, Table]]:
    """The offset of each well-known table that starts in `data`."""
    for start, table in _tables().items():
        offset = data.find(start)
        while offset >= 0:
            yield offset, table
            offset = data.find(start, offset + len(start))
