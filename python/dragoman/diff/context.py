"""What the matches so far say about other functions: through calls, tables and the order of the code."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

from dragoman.diff.build import Build, Profile

_LINKS = ("callees", "callers", "beside")
_BACK = {"callees": "callers", "callers": "callees", "beside": "beside"}
SIGNS = (
    *(f"{link}_{sign}" for link in _LINKS for sign in ("agree", "agree_count", "conflict")),
    "adjacent", "same_distance", "close", "enclosed", "nearby", "far",
)  # fmt: skip

_BUSIEST = 24  # a neighbour with more open links than this suggests no candidates
_SLACK = 3
_NEARBY = 12


class Context:
    def __init__(self, old: Build, new: Build, matched: dict[int, int]) -> None:
        self._new, self._matched = new, matched
        self._taken = set(matched.values())
        places = sorted((old.functions[one].position, new.functions[other].position) for one, other in matched.items())
        self._anchors = [(-1, -1), *places, (len(old.ordered), len(new.ordered))]
        self._positions = [position for position, _ in self._anchors]
        # Linkers mostly keep the order of functions. Where these two did not, it counts for as little as it held.
        kept = sum(
            0 < later[1] - earlier[1] <= 2 * (later[0] - earlier[0]) + _SLACK for earlier, later in pairwise(places)
        )
        self._order_holds = (kept + 1) / (len(places) + 1)
        self._expected: dict[int, list[set[int]]] = {}
        self._found: dict[int, list[set[int]]] = {}

    def _around(self, old: Profile) -> tuple[int, int]:
        """The indexes of the nearest anchors before and after it, other than its own."""
        return bisect_left(self._positions, old.position) - 1, bisect_right(self._positions, old.position)

    def _neighbours(self, old: Profile) -> list[set[int]]:
        if old.address not in self._expected:
            links = (getattr(old, link) for link in _LINKS)
            self._expected[old.address] = [{self._matched[at] for at in link if at in self._matched} for link in links]
        return self._expected[old.address]

    def signs(self, old: Profile, new: Profile) -> list[float]:
        """In the order of SIGNS."""
        if new.address not in self._found:
            self._found[new.address] = [getattr(new, link) & self._taken for link in _LINKS]
        signs: list[float] = []
        for expected, found in zip(self._neighbours(old), self._found[new.address], strict=True):
            shared = len(expected & found)
            union = len(expected) + len(found) - shared
            signs += shared / (union + 0.5), math.log1p(shared), (union - shared) / (union + 1)
        before, after = self._around(old)
        (old_before, new_before), (old_after, new_after) = self._anchors[before], self._anchors[after]
        distances = (
            (old.position - old_before, new.position - new_before),
            (old_after - old.position, new_after - new.position),
        )
        close = sum(0 < there <= here + _SLACK for here, there in distances)
        anchors = self._anchors[max(before - 2, 0) : before + 1] + self._anchors[after : after + 3]
        nearby = any(abs(new.position - there - old.position + here) <= _NEARBY for here, there in anchors)
        order = (
            sum(here == there == 1 for here, there in distances),
            sum(here == there for here, there in distances),
            close, close == 2, nearby, not nearby,
        )  # fmt: skip
        return signs + [sign * self._order_holds for sign in order]

    def candidates(self, old: Profile, settled: set[int]) -> Iterator[int]:
        """Functions of the new build, other than the `settled` ones."""
        for link, neighbours in zip(_LINKS, self._neighbours(old), strict=True):
            for neighbour in neighbours:
                linked = getattr(self._new.functions[neighbour], _BACK[link])
                if len(linked) <= 8 * _BUSIEST and len(others := linked - settled) <= _BUSIEST:
                    yield from others
        for index in self._around(old):
            here, there = self._anchors[index]
            expected = there + old.position - here
            for profile in self._new.ordered[max(expected - _SLACK, 0) : max(expected + _SLACK + 1, 0)]:
                if profile.address not in settled:
                    yield profile.address
