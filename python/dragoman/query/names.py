"""Resolves the words of a query, with the nearest valid one when it cannot."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from dragoman.query.axes import AXES, Edge
from dragoman.query.tree import Attribute, Move, QueryError
from dragoman.query.vocabulary import ATTRIBUTE_ALIASES, FINE_GRAINED, TYPE_GROUPS, TYPES
from dragoman.text import did_you_mean

ROOT = "program"

_AXIS_HINTS = dict.fromkeys(("hlil", "mlil", "llil"), "pcode") | {
    "callers": "called-by", "caller": "called-by", "callees": "calls", "callee": "calls", "xrefs": "referenced-by",
    "child": "contains", "descendant": "contains", "parent": "contained-in", "ancestor": "contained-in",
}  # fmt: skip


class Route(NamedTuple):
    """The edges that a step follows, and the types that it keeps."""

    edges: tuple[Edge, ...]
    types: frozenset[str]
    depth: int | None
    inferred: bool = False


def _listed(words: Collection[str]) -> str:
    return ", ".join(sorted(words))


def _named_types(move: Move) -> set[str]:
    if move.type == "*":
        return set(TYPES)
    for word in (move.type, move.type.removesuffix("s"), move.type.removesuffix("es")):
        if word in TYPES or word in TYPE_GROUPS:
            named = set(TYPE_GROUPS.get(word, [word]))
            if move.axis == "pcode" and word == "instruction":
                return {"pcode"}
            # To most people recv is a function, wherever its code is.
            return named | {"import"} if word == "function" and move.is_callee else named
    axis = _AXIS_HINTS.get(move.type, move.type)
    hint = f" It is an axis: write {axis}::*." if axis in AXES else did_you_mean(move.type, [*TYPES, *TYPE_GROUPS])
    if any(move.type in item.attributes for item in TYPES.values()) and axis not in AXES:
        hint = f" For the attribute, write @{move.type}."
    hint = hint or f" The types are {_listed(TYPES)}."
    raise QueryError(f"There is no type {move.type}.{hint}", move.at + move.axis_length)


def route(move: Move, sources: Collection[str], anything: frozenset[str] = frozenset()) -> Route:
    """`anything` replaces what `*` usually stands for."""
    return _route(move, frozenset(sources), anything)


@lru_cache(maxsize=512)
def _route(move: Move, sources: frozenset[str], anything: frozenset[str]) -> Route:
    if move.axis == "navigated-to":
        raise QueryError("There is no axis navigated-to: where the cursor has been is not recorded.", move.at)
    if move.axis not in AXES:
        hint = f" Did you mean {_AXIS_HINTS[move.axis]}?" if move.axis in _AXIS_HINTS else did_you_mean(move.axis, AXES)
        raise QueryError(f"There is no axis {move.axis}.{hint or f' The axes are {_listed(AXES)}.'}", move.at)
    wanted = _named_types(move)
    if ROOT in sources:
        if move.axis not in ("contains", "pcode"):
            raise QueryError(f"{move.axis} needs something to start from, as in /function/{move.axis}::*.", move.at)
        return Route((), frozenset({"pcode"} if move.axis == "pcode" else _coarse(move, wanted)), 1)
    reached, edges = set(sources), list[Edge]()
    for _ in range(1 if move.depth == 1 else len(TYPES)):
        edges = [edge for edge in AXES[move.axis] if edge.source in reached]
        reached |= {edge.target for edge in edges if move.depth != 1 and _passes_through(edge.target, move)}
    targets = {edge.target for edge in edges}
    if move.type == "*" and move.axis == "contains" and sources == {"function"}:
        anything = frozenset(["variable", "call", "instruction", "comment"])
    kept = targets & anything or _coarse(move, wanted & targets)
    if not kept:
        raise QueryError(_dead_end(move, sources, wanted, targets), move.at)
    useful = set(kept)
    for _ in range(0 if move.depth == 1 else len(TYPES)):
        useful |= {edge.source for edge in edges if edge.target in useful and _passes_through(edge.source, move)}
    followed = tuple(edge for edge in edges if edge.target in useful)
    return Route(followed, frozenset(kept), move.depth, move.axis.startswith("may-"))


def _passes_through(type_name: str, move: Move) -> bool:
    if move.axis in ("next", "prev"):
        return type_name == "block"
    if type_name in ("vtable", "table") and move.axis in ("contains", "contained-in"):
        return False  # a table holds pointers to functions, which lie elsewhere
    return type_name not in FINE_GRAINED and type_name not in ("symbol", "index")


def _coarse(move: Move, types: set[str]) -> set[str]:
    """`*` skips what would repeat an item under another type, or need decompiling, unless that is all there is."""
    repeats = {"symbol", "vtable", "table", "index"} if move.axis != "contains" else set()
    return (types - FINE_GRAINED - repeats or types - {"index"} or types) if move.type == "*" else types


def _dead_end(move: Move, sources: Collection[str], wanted: set[str], targets: set[str]) -> str:
    start = " or ".join(sorted(sources))
    others = [
        axis for axis, edges in AXES.items() if any(edge.source in sources and edge.target in wanted for edge in edges)
    ]
    advice = f" Try {' or '.join(f'{axis}::{move.type}' for axis in others[:4])}." if others else ""
    reach = f" It leads to {_listed(targets)}." if targets and not others else ""
    return f"From {start}, {move.axis} leads to no {move.type.replace('*', 'item')}.{advice}{reach}"


def find_attribute(word: str, types: Collection[str]) -> str | None:
    spellings = (word, ATTRIBUTE_ALIASES.get(word, ""), word.removeprefix("is_"))
    return next((name for name in spellings if any(name in TYPES[kind].attributes for kind in types)), None)


def no_attribute(attribute: Attribute, types: Collection[str], columns: Collection[str]) -> QueryError:
    known = [f"@{name}" for name in {*columns, *(name for kind in types for name in TYPES[kind].attributes)}]
    hint = did_you_mean(f"@{attribute.name}", known)
    subject = " or ".join(sorted(types))
    return QueryError(f"There is no @{attribute.name} on {subject}.{hint} It has {_listed(known)}.", attribute.at)
