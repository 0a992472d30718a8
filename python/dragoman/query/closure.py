"""Follows an axis again and again, breadth first, so that a depth means the shortest way.

SQLite finds each level's neighbours, and Python's sets tell which are new, which is several times faster than asking
a scratch table about every edge.
"""

import json
from collections import defaultdict
from typing import Any

from dragoman.query.axes import Link
from dragoman.query.names import Route
from dragoman.query.scratch import Scratch
from dragoman.query.sets import Items, Sets
from dragoman.query.vocabulary import TYPES

Ids = dict[str, list[int]]  # by type


def closure(scratch: Scratch, items: Items, route: Route) -> Items:
    _prepare(scratch, items, route)
    targets: dict[tuple[str, Link], set[str]] = defaultdict(set)
    for edge in route.edges:
        targets[edge.source, edge.link].add(edge.target)
    starts: dict[int, Ids] = defaultdict(dict)
    sql = f"SELECT origin, type, json_group_array(id) FROM sets WHERE n = {items.n} GROUP BY type, origin"
    for origin, type_name, ids in scratch.rows(sql):
        starts[origin][type_name] = json.loads(ids)
    sets = Sets(scratch)
    result = sets.new(route.types, items.has_origins)
    result.inferred = route.inferred
    for origin, frontier in starts.items():
        for type_name, ids in _reach(scratch, frontier, targets, route.depth).items():
            if type_name in route.types:
                item, address = TYPES[type_name], "j.value"
                rows = f"FROM json_each({scratch.bind(json.dumps(sorted(ids)), 'ids')}) AS j"
                if item.id != "x.address":
                    address = item.attribute("address")
                    rows += f" CROSS JOIN {item.table} AS x ON {item.id} = j.value"
                sets.add(result, type_name, f"{scratch.bind(origin, 'origin')}, j.value, {address}, NULL", rows)
    return result


def _prepare(scratch: Scratch, items: Items, route: Route) -> None:
    needs = {what for edge in route.edges for what in (edge.needs, TYPES[edge.target].needs)}
    stays_inside = all(TYPES[edge.source].owner and edge.target != "function" for edge in route.edges)
    for type_name in items.present:
        for what in needs:
            scratch.need(what, items.owners(type_name) if stays_inside else "")


def _reach(scratch: Scratch, frontier: Ids, targets: dict[tuple[str, Link], set[str]], depth: int | None) -> Ids:
    tried: dict[str, set[Any]] = defaultdict(lambda: {None})
    reached: Ids = defaultdict(list)
    level = 0
    while frontier and (depth is None or level < depth):
        fresh: dict[str, set[int]] = defaultdict(set)
        for (source, link), types in targets.items():
            if source in frontier:
                found = _ids(scratch, "edge.b", frontier[source], f"({link.sql}) AS edge ON edge.a = j.value")
                for type_name in types:
                    fresh[type_name].update(found)
        frontier, level = {}, level + 1
        for type_name, neighbours in fresh.items():
            item, candidates = TYPES[type_name], neighbours - tried[type_name]
            tried[type_name] |= candidates
            of_type = f"{item.table} AS x ON {item.id} = j.value WHERE {item.where}"
            if candidates and (ids := _ids(scratch, "j.value", sorted(candidates), of_type)):
                frontier[type_name] = ids
                reached[type_name] += ids
    return reached


def _ids(scratch: Scratch, column: str, given: list[int], joined: str) -> list[Any]:
    listed = scratch.bind(json.dumps(given), "ids")
    return json.loads(
        scratch.rows(f"SELECT json_group_array({column}) FROM json_each({listed}) AS j CROSS JOIN {joined}")[0][0]
    )
