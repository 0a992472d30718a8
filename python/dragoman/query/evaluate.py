"""Runs a query's tree as a series of SQL statements, one or a few for each step.

Each step leaves its rows in a scratch set. Knowing a set's size lets the next step choose the cheaper direction, and
decompile only the functions that it needs.
"""

from collections.abc import Collection

from dragoman.facts.strays import stray_notes
from dragoman.query import names, steps
from dragoman.query.axes import Edge
from dragoman.query.closure import closure
from dragoman.query.conditions import Conditions, has_path
from dragoman.query.names import ROOT, Route
from dragoman.query.scratch import MOST_ROWS, Scratch
from dragoman.query.sets import PROGRAM, Items, Sets
from dragoman.query.tree import Attribute, Call, Combined, Here, Literal, Logic, Move, Node, Path, QueryError, Step
from dragoman.query.vocabulary import FLOW, TYPES

# For a predicate on more items than this, one walk back from the path's end may beat one walk from each item.
MANY_ITEMS = 64
_TO_REFERRERS = ("called-by", "used-by", "referenced-by")
_MOST_CHECKED_FOR_STRAYS = 500


def _conjuncts(predicates: list[Node]) -> list[Node]:
    flat: list[Node] = []
    for node in predicates:
        flat += _conjuncts(node.operands) if isinstance(node, Logic) and node.operator == "and" else [node]
    return flat


def _is_position(node: Node) -> bool:
    return isinstance(node, Literal) and isinstance(node.value, int)


def _is_rooted(node: Node) -> bool:
    return (
        _is_rooted(node.left) and _is_rooted(node.right)
        if isinstance(node, Combined)
        else getattr(node, "rooted", False)
    )


class Evaluator:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.sets = Sets(scratch)

    def evaluate(self, node: Node, context: Items) -> Items:
        if context.has_origins and _is_rooted(node):
            return self.sets.for_each_origin(self.evaluate(node, PROGRAM), context)
        if isinstance(node, Combined):
            left = self.evaluate(node.left, context)
            once = node.operator != "union" and _is_rooted(node.right)
            return self.sets.combine(node.operator, left, self.evaluate(node.right, PROGRAM if once else context))
        if isinstance(node, Call):
            return steps.call(self, node, context)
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
        return items

    def _step(self, step: Step, items: Items) -> Items:
        what, predicates = step.what, _conjuncts(step.predicates)
        if isinstance(what, Move):
            route = self._route(what, items)
            if what.axis in _TO_REFERRERS and "function" in route.types and not items.has_origins:
                self._note_strays(items)
            return self._move(items, route, predicates)
        if isinstance(what, Attribute):
            what = Call(what.at, "show", [what])
        return self._filter(items if isinstance(what, Here) else self.evaluate(what, items), predicates)

    def _note_strays(self, items: Items) -> None:
        if 0 < items.size <= _MOST_CHECKED_FOR_STRAYS:
            targets = [row[0] for row in self.scratch.rows(f"SELECT address FROM sets WHERE n = {items.n}")]
            self.scratch.note(stray_notes(self.scratch.facts, targets))

    def _route(self, move: Move, items: Items) -> Route:
        route = names.route(move, items.types)
        if items.types == {"index"} and move.type == "*":  # whatever they hold, be it fine-grained
            held = {row[0] for row in self.scratch.rows("SELECT DISTINCT type FROM temp.index_entries")}
            return names.route(move, items.types, frozenset(held))
        return route

    def _move(self, items: Items, route: Route, predicates: list[Node], most: int = MOST_ROWS + 1) -> Items:
        if route.depth != 1 and ROOT not in items.types:
            return self._filter(closure(self.scratch, items, route), predicates)
        result = self.sets.new(route.types, items.has_origins)
        result.inferred = route.inferred
        if "index" in items.types:
            result.indexes = tuple(row[0] for row in self.scratch.rows(f"SELECT s.id {items.joined('index')}"))
        before_position = next((index for index, node in enumerate(predicates) if _is_position(node)), len(predicates))
        early = [node for node in predicates[:before_position] if not has_path(node)]
        if early and self.scratch.facts.pending():  # narrow first, so that fewer functions have to be decompiled
            early = [node for node in early if not self._is_costly(node, result)]
        for type_name in sorted(route.types):
            conditions = Conditions(self.scratch, type_name, result)
            where = " AND ".join(map(conditions.test, early)) or "1"
            for what in conditions.needs:
                self.scratch.need(what)
            if ROOT in items.types:
                item = TYPES[type_name]
                self.scratch.need(item.needs)
                columns = f"{result.n}, '{type_name}', 0, {item.id}, {item.attribute('address')}, NULL"
                select = f"SELECT {columns} FROM {item.table} AS x WHERE {item.where} AND {where}"
                result.sizes[type_name] = self.scratch.add(select, most)
            for edge in route.edges:
                if edge.target == type_name:
                    self._follow(items, edge, result, where)
        late = [node for node in predicates if not any(node is done for done in early)]
        return self._filter(result, late) if result.size < most else result

    def _is_costly(self, node: Node, items: Items) -> bool:
        compiled = [Conditions(self.scratch, type_name, items) for type_name in items.types]
        for conditions in compiled:
            conditions.test(node)
        return any(conditions.needs for conditions in compiled)

    def _prepare(self, items: Items, edge: Edge) -> None:
        """Have the functions that an edge leads into decompiled, if it takes that."""
        owners = items.owners(edge.source) if edge.inward else ""
        if edge.owners:
            joined = f"sets AS s CROSS JOIN ({edge.owners.sql}) AS edge ON edge.a = s.id"
            owners = f"SELECT edge.b FROM {joined} WHERE {items.of_type(edge.source)}"
        self.scratch.need(edge.needs, items.owners(edge.source) if edge.needs_source_only else "")
        self.scratch.need(TYPES[edge.target].needs, owners)

    def _follow(self, items: Items, edge: Edge, result: Items, where: str) -> None:
        if not items.sizes[edge.source]:
            return
        self._prepare(items, edge)
        item = TYPES[edge.target]
        joined = f"sets AS s CROSS JOIN ({edge.link.sql}) AS edge ON edge.a = s.id"
        joined += f" CROSS JOIN {item.table} AS x ON {item.id} = edge.b"
        rest = f"FROM {joined} WHERE {items.of_type(edge.source)} AND {item.where} AND {where}"
        self.sets.add(result, edge.target, f"s.origin, {item.id}, {item.attribute('address')}, NULL", rest)

    def _filter(self, items: Items, predicates: list[Node]) -> Items:
        for node in predicates:
            if ROOT in items.types:
                raise QueryError("Name a type before the condition, as in /function[...].", node.at)
            if isinstance(node, Literal) and isinstance(node.value, int):
                items = self.sets.slice(items, node.value, 1)
                continue
            result = self.sets.like(items)
            for type_name in items.present or [min(items.types)]:  # a mistake is reported even with nothing to test
                test = self.sql_for(items, type_name, node, as_value=False)
                self.sets.add(
                    result, type_name, "origin, s.id, s.address, rank", f"{items.joined(type_name)} AND {test}"
                )
            items = result
        return items

    def sql_for(self, items: Items, type_name: str, node: Node, *, as_value: bool = True) -> str:
        """A test or a value, for the rows of `items.joined`."""
        conditions = Conditions(
            self.scratch,
            type_name,
            items,
            lambda path: self._exists(path, items, type_name),
            lambda path: self._count(path, items, type_name),
        )
        sql = conditions.value(node) if as_value else conditions.test(node)
        for what in conditions.needs:
            self.scratch.need(what, items.owners(type_name))
        return sql

    def _exists(self, path: Node, items: Items, type_name: str) -> str:
        if _is_rooted(path):
            return str(int(self.evaluate(path, PROGRAM).size > 0))
        if items.sizes[type_name] > MANY_ITEMS and (found := self._backward(path, items, type_name)):
            return (
                f"EXISTS (SELECT 1 FROM sets WHERE n = {found.n} AND type = '{type_name}' AND origin = 0 AND id = s.id)"
            )
        return f"EXISTS ({self._reached(path, items, type_name, 'UNION ALL')})"

    def _count(self, path: Node, items: Items, type_name: str) -> str:
        if _is_rooted(path):
            return str(self.evaluate(path, PROGRAM).size)
        return f"(SELECT count(*) FROM ({self._reached(path, items, type_name, 'UNION')}))"

    def _reached(self, path: Node, items: Items, type_name: str, union: str) -> str:
        """A SELECT of what the path reaches from the row `s`."""
        if (selects := self._one_step(path, items, type_name)) is not None:
            return f" {union} ".join(selects) or "SELECT 1 WHERE 0"
        starts = self.sets.new(items.types, has_origins=True)
        self.sets.add(starts, type_name, "id, id, address, NULL", f"FROM sets AS s WHERE {items.of_type(type_name)}")
        reached = self.evaluate(path, starts)
        types = ", ".join(map(repr, reached.present))
        return f"SELECT 1 FROM sets WHERE n = {reached.n} AND type IN ({types}) AND origin = s.id"

    def _one_step(self, path: Node, items: Items, type_name: str) -> list[str] | None:
        """A single step with plain conditions needs no scratch set."""
        if not isinstance(path, Path) or len(path.steps) > 1 or type_name == "index":
            return None
        move, predicates = path.steps[0].what, _conjuncts(path.steps[0].predicates)
        if not isinstance(move, Move) or move.depth != 1 or any(_is_position(p) or has_path(p) for p in predicates):
            return None
        route, selects = names.route(move, items.types), []
        reached = Items(0, route.types)
        if any(self._is_costly(node, reached) for node in predicates):
            return None
        for edge in route.edges:
            if edge.source == type_name:
                self._prepare(items, edge)
                item, conditions = TYPES[edge.target], Conditions(self.scratch, edge.target, reached)
                joined = f"({edge.link.sql}) AS edge CROSS JOIN {item.table} AS x ON {item.id} = edge.b"
                where = " AND ".join(["edge.a = s.id", item.where, *map(conditions.test, predicates)])
                selects.append(f"SELECT DISTINCT '{edge.target}', {item.id} FROM {joined} WHERE {where}")
        return selects

    def _backward(self, path: Node, items: Items, type_name: str) -> Items | None:
        """The items from which the path reaches anything; None if it is not worth walking backwards, or cannot be."""
        if not isinstance(path, Path) or not path.steps[-1].predicates or type_name == "index":
            return None
        legs: list[tuple[Route, list[Node]]] = [(Route((), frozenset([type_name]), 1), [])]
        types: Collection[str] = items.types
        for step in path.steps:
            predicates = _conjuncts(step.predicates)
            if not isinstance(step.what, Move) or any(map(_is_position, predicates)):
                return None
            route = names.route(step.what, types)
            needs = {what for edge in route.edges for what in (TYPES[edge.target].needs, edge.needs) if what}
            if FLOW in needs or "index" in route.types or (needs and self.scratch.facts.pending()):
                return None
            legs.append((route, predicates))
            types = route.types
        most = items.sizes[type_name] * (1 if len(legs) == 2 and route.depth == 1 else MOST_ROWS)
        found = self._move(PROGRAM, Route((), route.types, 1), legs[-1][1], min(most, MOST_ROWS + 1))
        if found.size >= most:
            return None
        for (route, _), (earlier, predicates) in zip(legs[:0:-1], legs[-2::-1], strict=True):
            edges = tuple(edge.reversed() for edge in route.edges)
            found = self._move(found, Route(edges, earlier.types, route.depth), predicates)
        return found
