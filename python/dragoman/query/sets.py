"""A query's intermediate results, and what can be done with them without looking at the program."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from dragoman.query.names import ROOT
from dragoman.query.scratch import Scratch
from dragoman.query.tree import Node
from dragoman.query.vocabulary import TYPES

_BY_ADDRESS = "s.address < 0 NULLS LAST, s.address, s.type, s.id"


@dataclass
class Items:
    """The rows of the scratch table `sets` that have this `n`."""

    n: int
    types: frozenset[str]  # all that it could hold
    sizes: Counter[str] = field(default_factory=Counter)
    has_origins: bool = False  # whether it is a predicate's path, followed from each of several items
    ranking: str = ""  # ASC or DESC, where `rank` sets the order
    columns: dict[str, Node] = field(default_factory=dict)  # to add to its result rows
    reasons: dict[int, str] = field(default_factory=dict)  # why each function matched a search by meaning
    indexes: tuple[int, ...] = ()  # those that it was taken from, whose columns it shows
    inferred: bool = False

    @property
    def size(self) -> int:
        return self.sizes.total()

    @property
    def present(self) -> list[str]:
        return sorted(name for name, size in self.sizes.items() if size)

    @property
    def order(self) -> str:
        return f"s.rank {self.ranking} NULLS LAST, {_BY_ADDRESS}" if self.ranking else _BY_ADDRESS

    def of_type(self, type_name: str) -> str:
        return f"s.n = {self.n} AND s.type = '{type_name}'"

    def joined(self, type_name: str) -> str:
        """FROM and WHERE for its rows `s` of one type, each with its row `x` in the facts."""
        item = TYPES[type_name]
        return f"FROM sets AS s CROSS JOIN {item.table} AS x ON {item.id} = s.id WHERE {self.of_type(type_name)}"

    def owners(self, type_name: str) -> str:
        """A SELECT of the functions that its items lie in, or nothing if they lie in none."""
        return f"SELECT {TYPES[type_name].owner} {self.joined(type_name)}" if TYPES[type_name].owner else ""


PROGRAM = Items(0, frozenset([ROOT]))


class Sets:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def new(self, types: Collection[str], has_origins: bool) -> Items:
        return Items(self._scratch.new_set(), frozenset(types), has_origins=has_origins)

    def like(self, items: Items) -> Items:
        return replace(items, n=self._scratch.new_set(), sizes=Counter())

    def add(self, result: Items, type_name: str, columns: str, rest: str = "") -> None:
        """`columns` are the origin, id, address and rank."""
        result.sizes[type_name] += self._scratch.add(f"SELECT {result.n}, '{type_name}', {columns} {rest}")

    def copy(self, items: Items, result: Items, where: str = "1") -> Items:
        for name in result.types.intersection(items.present):
            self.add(
                result, name, "origin, id, address, rank", f"FROM sets AS s WHERE {items.of_type(name)} AND {where}"
            )
        return result

    def combine(self, operator: str, left: Items, right: Items) -> Items:
        if operator == "union":
            result = self.new(left.types | right.types, left.has_origins)
            result.reasons = left.reasons | right.reasons
            return self.copy(right, self.copy(left, result))
        origin = "s.origin" if right.has_origins else "0"
        shared = (
            f"EXISTS (SELECT 1 FROM sets WHERE n = {right.n} AND type = s.type AND origin = {origin} AND id = s.id)"
        )
        return self.copy(left, self.like(left), f"NOT {shared}" if operator == "except" else shared)

    def for_each_origin(self, items: Items, context: Items) -> Items:
        result = replace(self.like(items), has_origins=True)
        origins = f"(SELECT DISTINCT origin FROM sets WHERE n = {context.n}) AS o"
        for name in items.present:
            self.add(
                result, name, "o.origin, id, address, rank", f"FROM {origins}, sets AS s WHERE {items.of_type(name)}"
            )
        return result

    def slice(self, items: Items, first: int, count: int) -> Items:
        """Within each origin. A negative `first` counts from the end."""
        result, rows = self.like(items), f"FROM sets AS s WHERE n = {items.n}"
        first, count = (max(-(1 << 40), min(number, 1 << 40)) for number in (first, count))
        if items.has_origins:
            numbered = f"""SELECT *, row_number() OVER (PARTITION BY origin ORDER BY {items.order}) - 1 AS position,
                           count(*) OVER (PARTITION BY origin) AS total {rows}"""
            start = f"total + {first}" if first < 0 else str(first)
            chosen = f"({numbered}) WHERE position - ({start}) BETWEEN 0 AND {count - 1}"
        else:
            first += items.size if first < 0 else 0
            chosen = f"(SELECT * {rows} ORDER BY {items.order} LIMIT {0 if first < 0 else count} OFFSET {first})"
        self._scratch.add(f"SELECT {result.n}, type, origin, id, address, rank FROM {chosen}")
        result.sizes.update(
            dict(self._scratch.rows(f"SELECT type, count(*) FROM sets WHERE n = {result.n} GROUP BY 1"))
        )
        return result
