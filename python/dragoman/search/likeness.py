"""Finds functions like a given one: in what they call, refer to and compute, and in their instructions."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import log, sqrt

from dragoman.facts.file import Facts
from dragoman.task import Task
from dragoman.text import counted, one_line

_SHORTLIST = 150
_MOST_SHARERS = 400  # anything commoner says too little to be worth following
# For each kind of thing: what one function has, and which functions have one of them.
_THINGS = {
    "callee": ("calls", "caller", "callee"),
    "global": ("uses", "function", "target"),
    "constant": ("constants", "function", "value"),
}
Thing = tuple[str, int]


def alike(facts: Facts, function: int, limit: int, task: Task) -> list[tuple[int, float, str]]:
    """Each with its likeness from 0 to 1, and why."""
    profiles = _Profiles(facts)
    things, shape, size = profiles.things(function), profiles.shape(function), profiles.size(function)
    found = []
    for other in profiles.candidates(function, max(_SHORTLIST, 2 * limit)):
        task.check()
        theirs, their_size = profiles.things(other), profiles.size(other)
        shared = sorted(things.keys() & theirs.keys(), key=lambda thing: (-things[thing], thing))
        in_things = sum(things[thing] ** 2 for thing in shared) / (_length(things) * _length(theirs) or 1)
        their_shape = profiles.shape(other)
        in_shape = (shape & their_shape).total() / ((shape | their_shape).total() or 1)
        in_size = min(size, their_size) / max(size, their_size, 1)
        say = (0.4 if things else 0), (0.5 if shape else 0), 0.1
        score = (say[0] * in_things + say[1] * in_shape + say[2] * in_size) / sum(say)
        found.append((score, other, shared, in_shape))
    found.sort(key=lambda row: (-row[0], row[1]))
    return [
        (other, score, _why(facts, shared, in_shape))
        for score, other, shared, in_shape in found[:limit]
        if shared or in_shape >= 0.2
    ]


def _length(things: dict[Thing, float]) -> float:
    return sqrt(sum(weight**2 for weight in things.values()))


class _Profiles:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._count = facts.value("SELECT count(*) FROM functions")
        self._sharers: dict[Thing, list[int]] = {}

    def size(self, function: int) -> int:
        return self._facts.value("SELECT size FROM functions WHERE address = ?", (function,))

    def sharers(self, thing: Thing) -> list[int]:
        if thing not in self._sharers:
            table, owner, column = _THINGS[thing[0]]
            sql = f"SELECT DISTINCT {owner} FROM {table} WHERE {column} = ? LIMIT {_MOST_SHARERS}"
            self._sharers[thing] = self._facts.column(sql, thing[1:])
        return self._sharers[thing]

    def things(self, function: int) -> dict[Thing, float]:
        """The rarer, the weightier."""
        found = [
            (kind, value)
            for kind, (table, owner, column) in _THINGS.items()
            for value in self._facts.column(f"SELECT DISTINCT {column} FROM {table} WHERE {owner} = ?", (function,))
            if kind != "constant" or abs(value) > 8
        ]
        return {thing: log(1 + self._count / max(len(self.sharers(thing)), 2)) for thing in found}

    def shape(self, function: int) -> Counter[tuple[str, str]]:
        """Pairs of successive mnemonics, which do not depend on registers or addresses."""
        texts = self._facts.column("SELECT text FROM instructions WHERE function = ? ORDER BY address", (function,))
        return Counter(pairwise(["", *(text.partition(" ")[0] for text in texts)]) if texts else ())

    def candidates(self, function: int, count: int) -> Iterator[int]:
        """Those that share the most, and those nearest in size."""
        votes: Counter[int] = Counter()
        for thing, weight in self.things(function).items():
            votes.update(dict.fromkeys(self.sharers(thing), round(weight**2 * 10)))
        sql = """SELECT address FROM functions WHERE library IS NULL AND thunk IS NULL
                 ORDER BY abs(size - ?), abs(address / 2 - ? / 2) LIMIT ?"""
        near = self._facts.column(sql, (self.size(function), function, count))
        chosen = dict.fromkeys([*(other for other, _ in votes.most_common(count)), *near])
        return (other for other in chosen if other != function)


def _why(facts: Facts, shared: list[Thing], in_shape: float) -> str:
    reasons = [f"{in_shape:.0%} alike in its instructions"] if in_shape else []
    for kind, value in shared[:3]:
        if kind == "constant":
            reasons.append(f"also has the constant {value:#x}")
        else:
            item = facts.global_containing(value)
            name = f'"{item.text}"' if item and item.text else facts.name_at(value) or facts.addresses.format(value)
            reasons.append(f"also {'calls' if kind == 'callee' else 'uses'} {one_line(name, 60)}")
    more = [f"shares {counted(len(shared) - 3, 'more thing')}"] if len(shared) > 3 else []
    return "; ".join(reasons + more)
