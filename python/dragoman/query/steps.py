"""The steps that are written as function calls: concept, similar, at, sort, limit and show."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dragoman.errors import InputError
from dragoman.query import names
from dragoman.query.conditions import VALUE_FUNCTIONS, bare_word, is_here, is_set, unknown_function
from dragoman.query.names import ROOT
from dragoman.query.sets import Items
from dragoman.query.tree import Attribute, Call, Literal, Node, QueryError

if TYPE_CHECKING:
    from dragoman.query.evaluate import Evaluator

_DEFAULT_MATCHES = 20
_MOST_MATCHES = 1000
_DIRECTIONS = {"asc": "ASC", "ascending": "ASC", "desc": "DESC", "descending": "DESC"}


def call(evaluator: Evaluator, node: Call, items: Items) -> Items:
    if node.name in ("concept", "similar"):
        return _by_meaning(evaluator, node, items)
    if node.name == "at":
        return _at(evaluator, node, items)
    if node.name in VALUE_FUNCTIONS:
        where = "as the last step or around the whole query" if node.name == "count" else "inside [...]"
        raise QueryError(f"Use {node.name}() {where}.", node.at)
    if not is_set(node):
        raise unknown_function(node)
    if ROOT in items.types:
        raise QueryError(f"{node.name} follows a step, as in /function/sort(@size, desc)/limit(10).", node.at)
    if node.name == "limit":
        count = getattr(node.arguments[0], "value", None) if len(node.arguments) == 1 else None
        if not isinstance(count, int) or count < 0:
            raise QueryError("limit takes a number, as in limit(10).", node.at)
        return evaluator.sets.slice(items, 0, count)
    if node.name == "sort":
        return _sort(evaluator, node, items)
    if not node.arguments and not node.named:
        raise QueryError("Write it as show(@signature, callees=count(calls::*)).", node.at)
    columns = {_heading(value, items): value for value in node.arguments} | node.named
    return replace(items, columns=items.columns | columns)


def _heading(node: Node, items: Items) -> str:
    if isinstance(node, Attribute):
        return names.find_attribute(node.name, items.types) or node.name
    return node.name if isinstance(node, Call) else "result"


def _sort(evaluator: Evaluator, node: Call, items: Items) -> Items:
    options = [*node.arguments[1:], *node.named.values()]
    words = [bare_word(option) or str(getattr(option, "value", "")).lower() for option in options] or ["asc"]
    if not node.arguments or len(words) > 1 or words[0] not in _DIRECTIONS:
        raise QueryError("Write it as sort(@size) or sort(count(calls::*), desc).", node.at)
    key = node.arguments[0]
    result = replace(evaluator.sets.like(items), ranking=_DIRECTIONS[words[0]])
    result.columns = items.columns | ({} if (heading := _heading(key, items)) == "code" else {heading: key})
    for type_name in items.present or [min(items.types)]:
        rank = evaluator.sql_for(items, type_name, key)
        evaluator.sets.add(result, type_name, f"origin, s.id, s.address, {rank}", items.joined(type_name))
    return result


def _target(value: object) -> str:
    return hex(value) if isinstance(value, int) else str(value)


def _at(evaluator: Evaluator, node: Call, items: Items) -> Items:
    from dragoman.facts.targets import resolve_item

    if not node.arguments or not all(isinstance(argument, Literal) for argument in node.arguments):
        raise QueryError("Write it as at(0x401120) or at('main').", node.at)
    found = {}
    for argument in node.arguments:
        try:
            kind, address = resolve_item(evaluator.scratch.facts, _target(getattr(argument, "value", "")))
        except InputError as error:
            raise QueryError(str(error), argument.at) from None
        found[address] = kind
    result = evaluator.sets.new(found.values(), items.has_origins)
    for address, kind in found.items():
        _add_one(evaluator, items, result, kind, address, 0)
    return result


def _add_one(evaluator: Evaluator, items: Items, result: Items, kind: str, address: int, rank: int) -> None:
    """After another step, only an item that is among its results."""
    if ROOT in items.types:
        evaluator.sets.add(result, kind, f"0, {address}, {address}, {rank}")
    else:
        among = f"FROM sets AS s WHERE {items.of_type(kind)} AND id = {address}"
        evaluator.sets.add(result, kind, f"origin, id, address, {rank}", among)


def _by_meaning(evaluator: Evaluator, node: Call, items: Items) -> Items:
    from dragoman.facts.targets import resolve_function
    from dragoman.search import meaning

    given = [getattr(part, "value", None) for part in (*node.arguments, *node.named.values()) if not is_here(part)]
    subject, limit = [*given, _DEFAULT_MATCHES][:2] if given else (None, 0)
    if subject is None or len(given) > 2 or set(node.named) - {"limit"} or not isinstance(limit, int):
        example = "'checks a licence key'" if node.name == "concept" else "'FUN_00401120'"
        raise QueryError(f"Write it as {node.name}({example}) or {node.name}({example}, limit=5).", node.at)
    if not 0 < limit <= _MOST_MATCHES:
        raise QueryError(f"The limit of {node.name} is from 1 to {_MOST_MATCHES:,}.", node.at)
    scratch = evaluator.scratch
    with scratch.off_the_clock():
        try:
            if node.name == "concept":
                found = meaning.by_meaning(scratch.workspace, str(subject), limit, scratch.task)
            else:
                target = resolve_function(scratch.facts, _target(subject))
                found = meaning.similar(scratch.workspace, target.address, limit, scratch.task)
        except InputError as error:
            raise QueryError(str(error), node.at) from None
    scratch.note(found.notes)
    result = evaluator.sets.new(["function"], items.has_origins)
    result.ranking, result.reasons = "ASC", {hit.address: hit.why for hit in found.hits}
    for rank, hit in enumerate(found.hits):
        _add_one(evaluator, items, result, "function", hit.address, rank)
    return result
