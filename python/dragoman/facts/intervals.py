"""Finds which of some disjoint spans holds an address."""

from bisect import bisect_right
from collections.abc import Iterable

from dragoman.engine.records import Row


class Intervals:
    def __init__(self, rows: Iterable[Row]) -> None:
        """Each row starts with the span's first and last address."""
        self._rows = sorted(rows, key=lambda row: row[0])
        self._starts = [row[0] for row in self._rows]

    def find(self, address: int) -> Row | None:
        index = bisect_right(self._starts, address) - 1
        return self._rows[index] if index >= 0 and address <= self._rows[index][1] else None

    def after(self, address: int) -> Row | None:
        """The first span that starts past the address."""
        index = bisect_right(self._starts, address)
        return self._rows[index] if index < len(self._rows) else None
