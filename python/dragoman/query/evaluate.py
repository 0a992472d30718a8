"""Runs a query's tree as a series of SQL statements, one or a few for each step.

Each step leaves its rows in a scratch set. Knowing a set's size lets the next step choose the cheaper direction, and
decompile only the functions that it needs.
"""

from collections.abc import Collection
from typing import NamedTuple

from dragoman.errors import InputError
from dragoman.query import names
from dragoman.query.axes import Edge
from dragoman.query.conditions import Conditions, bare_word, has_path, is_here, is_set
from dragoman.query.names import ROOT
from dragoman.query.scratch import Scratch
from dragoman.query.tree import Attribute, Call, Combined, Here, Literal, Logic, Move, Node, Path, QueryError, Step
from dragoman.query.vocabulary import FLOW, TYPES

ORDER = "rank, address IS NULL, address < 0, address, type, id"

# For a predicate on more items than this, one walk back from the path's end beats one walk from each item.
MANY_ITEMS = 64
_DEFAULT_MATCHES = 20


class Items(NamedTuple):
    n: int
    types: frozenset[str]
    reasons: dict[int, str] | None = None  # why each function matched a search by meaning
    sorted_by: Node | None = None


PROGRAM = Items(0, frozenset([ROOT]))


def _conjuncts(predicates: list[Node]) -> list[Node]:
    flat: list[Node] = []
    for node in predicates:
        flat += _conjuncts(node.operands) if isinstance(node, Logic) and node.operator == "and" else [node]
    return flat


def _is_position(node: Node) -> bool:
    return isinstance(node, Literal) and isinstance(node.value, int)


class Evaluator:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def size(self, items: Items, type_name: str = "") -> int:
        of_type = f"AND type = '{type_name}'" if type_name else ""
        return self._scratch.rows(f"SELECT count(*) FROM sets WHERE n = {items.n} {of_type}")[0][0]

    def _new(self, types: Collection[str], like: Items = PROGRAM) -> Items:
        return like._replace(n=self._scratch.new_set(), types=frozenset(types))

    def evaluate(self, node: Node, context: Items) -> Items:
        if isinstance(node, Combined):
            return self._combine(node, self.evaluate(node.left, context), self.evaluate(node.right, context))
        if isinstance(node, Call):
            return self._call(node, context)
        if not isinstance(node, Path):
            advice = "Conditions go in brackets after a type, as in /function[@name == 'main']."
            if isinstance(node, Literal):
                advice = f"To search by meaning, write /concept({str(node.value)!r})."
            raise QueryError(f"Expected a path. {advice}", node.at)
        items = PROGRAM if node.rooted else context
        for step in node.steps:
            items = self._step(step, items)
        if ROOT in items.types:
            raise QueryError("Name a type, as in /function.", node.at)
        return self._for_each_origin(items, context) if node.rooted and ROOT not in context.types else items

    def _for_each_origin(self, items: Items, context: Items) -> Items:
        result = self._new(items.types, items)
        origins = f"SELECT DISTINCT origin FROM sets WHERE n = {context.n}"
        self._scratch.add(
            f"SELECT {result.n}, type, o.origin, id, address, rank FROM ({origins}) AS o, sets WHERE n = {items.n}"
        )
        return result

    def _combine(self, node: Combined, left: Items, right: Items) -> Items:
        result = self._new(left.types | right.types if node.operator == "union" else left.types, left)
        copy = f"SELECT {result.n}, type, origin, id, address"
        if node.operator == "union":
            self._scratch.add(f"{copy}, NULL FROM sets WHERE n IN ({left.n}, {right.n})")
        else:
            shared = f"SELECT 1 FROM sets WHERE n = {right.n} AND type = s.type AND origin = s.origin AND id = s.id"
            test = "NOT EXISTS" if node.operator == "except" else "EXISTS"
            self._scratch.add(f"{copy}, rank FROM sets AS s WHERE n = {left.n} AND {test} ({shared})")
        return result

    def _step(self, step: Step, items: Items) -> Items:
        what, predicates = step.what, _conjuncts(step.predicates)
        if isinstance(what, Move):
            edges, types = names.route(what, items.types)
            return self._move(items, edges, types, what.depth, predicates)
        if isinstance(what, Attribute):
            raise QueryError(f"Rows come with their attributes. To test one, write [@{what.name} == ...].", what.at)
        return self._filter(items if isinstance(what, Here) else self.evaluate(what, items), predicates)

    def _move(
        self, items: Items, edges: list[Edge], types: set[str], depth: int | None, predicates: list[Node]
    ) -> Items:
        before_position = next((index for index, node in enumerate(predicates) if _is_position(node)), len(predicates))
        plain = [node for node in predicates[:before_position] if not has_path(node)]
        result = self._new(types)
        if depth != 1 and ROOT not in items.types:
            return self._filter(self._closure(items, edges, types, depth), predicates)
        for type_name in sorted(types):
            conditions = Conditions(self._scratch, type_name, types)
            where = " AND ".join(map(conditions.test, plain)) or "1"
            if conditions.needs - {""} and (len(plain) > 1 or ROOT not in items.types):
                # Narrow first, so that only the remaining functions have to be decompiled.
                cheap = [node for node in plain if not self._is_costly(node, types)]
                moved = self._move(items, edges, types, depth, cheap)
                return self._filter(moved, [node for node in predicates if node not in cheap])
            for what in conditions.needs:
                self._scratch.need(what)
            if ROOT in items.types:
                item = TYPES[type_name]
                self._scratch.need(item.needs)
                columns = f"{result.n}, '{type_name}', 0, {item.id}, {item.attribute('address')}, NULL"
                self._scratch.add(f"SELECT {columns} FROM {item.table} AS x WHERE {item.where} AND {where}")
            for edge in edges:
                if edge.target == type_name:
                    self._follow(items, edge, result, where)
        return self._filter(
            result, [node for index, node in enumerate(predicates) if index >= before_position or node not in plain]
        )

    def _is_costly(self, node: Node, types: set[str]) -> bool:
        compiled = [Conditions(self._scratch, type_name, types) for type_name in types]
        for conditions in compiled:
            conditions.test(node)
        return any(conditions.needs - {""} for conditions in compiled)

    def _owners(self, items: Items, type_name: str) -> str:
        item = TYPES[type_name]
        rows = (
            f"sets AS s CROSS JOIN {item.table} AS x ON {item.id} = s.id WHERE n = {items.n} AND s.type = '{type_name}'"
        )
        return f"SELECT {item.owner} FROM {rows}" if item.owner else ""

    def _follow(self, items: Items, edge: Edge, result: Items, where: str = "1") -> int:
        if edge.source not in items.types or not self._scratch.rows(
            f"SELECT 1 FROM sets WHERE n = {items.n} AND type = '{edge.source}' LIMIT 1"
        ):
            return 0
        item = TYPES[edge.target]
        self._scratch.need(edge.needs)
        self._scratch.need(item.needs, self._owners(items, edge.source) if edge.inward else "")
        columns = f"{result.n}, '{edge.target}', s.origin, {item.id}, {item.attribute('address')}, NULL"
        joined = (
            f"sets AS s JOIN ({edge.sql}) AS edge ON edge.a = s.id CROSS JOIN {item.table} AS x ON {item.id} = edge.b"
        )
        chosen = f"s.n = {items.n} AND s.type = '{edge.source}' AND {item.where} AND {where}"
        return self._scratch.add(f"SELECT {columns} FROM {joined} WHERE {chosen}")

    def _closure(self, items: Items, edges: list[Edge], types: set[str], depth: int | None) -> Items:
        """Breadth first, so that a depth means the shortest way."""
        passed = {edge.target for edge in edges}
        seen, frontier, level = self._new(passed), items, 0
        while depth is None or level < depth:
            following, level = self._new(passed), level + 1
            unseen = (
                "NOT EXISTS (SELECT 1 FROM sets WHERE n = {} AND type = '{}' AND origin = s.origin AND id = edge.b)"
            )
            if not sum(self._follow(frontier, edge, following, unseen.format(seen.n, edge.target)) for edge in edges):
                break
            self._scratch.add(f"SELECT {seen.n}, type, origin, id, address, NULL FROM sets WHERE n = {following.n}")
            frontier = following
        kept = ", ".join(f"'{name}'" for name in types)
        self._scratch.rows(f"DELETE FROM sets WHERE n = {seen.n} AND type NOT IN ({kept})")
        return seen._replace(types=frozenset(types))

    def _filter(self, items: Items, predicates: list[Node]) -> Items:
        for node in predicates:
            if ROOT in items.types:
                raise QueryError("Name a type before the condition, as in /function[...].", node.at)
            if isinstance(node, Literal) and isinstance(node.value, int):
                items = self._slice(items, node.value, 1)
                continue
            result = self._new(items.types, items)
            for type_name in sorted(items.types):
                test = self._on_rows(items, type_name, node, as_value=False)
                self._scratch.add(
                    f"SELECT {result.n}, s.type, origin, s.id, s.address, rank {self.joined(items, type_name)} AND {test}"
                )
            items = result
        return items

    @staticmethod
    def joined(items: Items, type_name: str) -> str:
        item = TYPES[type_name]
        return f"FROM sets AS s CROSS JOIN {item.table} AS x ON {item.id} = s.id WHERE n = {items.n} AND s.type = '{type_name}'"

    def _on_rows(self, items: Items, type_name: str, node: Node, *, as_value: bool) -> str:
        conditions = Conditions(
            self._scratch,
            type_name,
            items.types,
            lambda path: self._exists(path, items, type_name),
            lambda path: f"(SELECT count(*) FROM sets WHERE {self._reached(path, items, type_name)} AND origin = s.id)",
        )
        sql = conditions.value(node) if as_value else conditions.test(node)
        for what in conditions.needs:
            self._scratch.need(what, self._owners(items, type_name))
        return sql

    def _reached(self, path: Node, items: Items, type_name: str) -> str:
        """A condition on `sets` for what the path reaches from each item of one type, with that item as origin."""
        starts = self._new(items.types)
        self._scratch.add(
            f"SELECT {starts.n}, type, id, id, address, NULL FROM sets WHERE n = {items.n} AND type = '{type_name}'"
        )
        reached = self.evaluate(path, starts)
        return f"n = {reached.n} AND type IN ({', '.join(map(repr, sorted(reached.types)))})"

    def _exists(self, path: Node, items: Items, type_name: str) -> str:
        if isinstance(path, Path) and path.rooted:
            return str(int(self.size(self.evaluate(path, PROGRAM)) > 0))
        if (
            isinstance(path, Path)
            and self.size(items, type_name) > MANY_ITEMS
            and (found := self._backward(path, items, type_name))
        ):
            return f"s.id IN (SELECT id FROM sets WHERE n = {found.n} AND type = '{type_name}')"
        return f"s.id IN (SELECT origin FROM sets WHERE {self._reached(path, items, type_name)})"

    def _backward(self, path: Path, items: Items, type_name: str) -> Items | None:
        """The items from which the path reaches anything; None if it has a step that cannot be walked backwards."""
        routes, types = [], set(items.types)
        for step in path.steps:
            predicates = _conjuncts(step.predicates)
            if not isinstance(step.what, Move) or any(map(_is_position, predicates)):
                return None
            edges, types = names.route(step.what, types)
            if any(TYPES[edge.target].needs == FLOW for edge in edges):
                return None
            routes.append((edges, types, step.what.depth, predicates))
        found = self._move(PROGRAM, [], types, 1, routes[-1][3])
        earlier = [([], {type_name}, 1, []), *routes[:-1]]
        for (edges, _, depth, _), (_, sources, _, predicates) in reversed(list(zip(routes, earlier, strict=True))):
            found = self._move(found, [edge.reversed() for edge in edges], sources, depth, predicates)
        return found

    def _slice(self, items: Items, first: int, count: int) -> Items:
        """Within each origin. A negative `first` counts from the end."""
        result = self._new(items.types, items)
        numbered = f"""SELECT *, row_number() OVER (PARTITION BY origin ORDER BY {ORDER}) - 1 AS position,
                       count(*) OVER (PARTITION BY origin) AS total FROM sets WHERE n = {items.n}"""
        start = f"total + {first}" if first < 0 else str(first)
        self._scratch.add(
            f"SELECT {result.n}, type, origin, id, address, rank FROM ({numbered}) WHERE position - ({start}) BETWEEN 0 AND {count - 1}"
        )
        return result

    def _call(self, call: Call, items: Items) -> Items:
        if call.name in ("concept", "similar"):
            return self._by_meaning(call, items)
        if not is_set(call):
            if call.name != "count":
                Conditions(self._scratch, "function", ["function"]).value(call)  # names an unknown function
            where = "as the last step or around the whole query" if call.name == "count" else "inside [...]"
            raise QueryError(f"Use {call.name}() {where}.", call.at)
        if ROOT in items.types:
            raise QueryError(f"{call.name} follows a step, as in /function/sort(@size, desc)/limit(10).", call.at)
        if call.name == "limit":
            if len(call.arguments) != 1 or not isinstance(count := getattr(call.arguments[0], "value", None), int):
                raise QueryError("limit takes a number, as in limit(10).", call.at)
            return self._slice(items, 0, count)
        return self._sort(call, items)

    def _sort(self, call: Call, items: Items) -> Items:
        options = [bare_word(node) or str(getattr(node, "value", "")).lower() for node in call.arguments[1:]]
        if not call.arguments or call.named or options not in ([], ["asc"], ["desc"]):
            raise QueryError("Write it as sort(@size) or sort(count(calls::*), desc).", call.at)
        keyed, result = self._new(items.types), self._new(items.types, items._replace(sorted_by=call.arguments[0]))
        for type_name in sorted(items.types):
            key = self._on_rows(items, type_name, call.arguments[0], as_value=True)
            self._scratch.add(
                f"SELECT {keyed.n}, s.type, origin, s.id, s.address, {key} {self.joined(items, type_name)}"
            )
        rank = f"dense_rank() OVER (ORDER BY rank {'DESC' if options == ['desc'] else 'ASC'} NULLS LAST)"
        self._scratch.add(f"SELECT {result.n}, type, origin, id, address, {rank} FROM sets WHERE n = {keyed.n}")
        return result

    def value_sql(self, items: Items, type_name: str, node: Node) -> str:
        return self._on_rows(items, type_name, node, as_value=True)

    def _by_meaning(self, call: Call, items: Items) -> Items:
        from dragoman.facts.targets import resolve_function
        from dragoman.search import meaning

        arguments = [
            getattr(node, "value", None) for node in (*call.arguments, *call.named.values()) if not is_here(node)
        ]
        subject, limit = [*arguments, _DEFAULT_MATCHES][:2] if arguments else (None, 0)
        if subject is None or not isinstance(limit, int) or len(arguments) > 2 or set(call.named) - {"limit"}:
            example = "'checks a licence key'" if call.name == "concept" else "'FUN_00401120'"
            raise QueryError(f"Write it as {call.name}({example}) or {call.name}({example}, limit=5).", call.at)
        scratch = self._scratch
        with scratch.off_the_clock():
            try:
                if call.name == "concept":
                    found = meaning.by_meaning(scratch.workspace, str(subject), limit, scratch.task)
                else:
                    target = resolve_function(scratch.facts, hex(subject) if isinstance(subject, int) else subject)
                    found = meaning.similar(scratch.workspace, target.address, limit, scratch.task)
            except InputError as error:
                raise QueryError(str(error), call.at) from None
        scratch.notes += [note for note in found.notes if note not in scratch.notes]
        result = self._new(["function"])._replace(reasons={hit.address: hit.why for hit in found.hits})
        for rank, hit in enumerate(found.hits):
            among = f"FROM sets WHERE n = {items.n} AND type = 'function' AND id = {hit.address}"
            origin, source = ("0", "") if ROOT in items.types else ("origin", among)
            scratch.add(f"SELECT {result.n}, 'function', {origin}, {hit.address}, {hit.address}, {rank} {source}")
        return result
