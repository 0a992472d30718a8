"""Resolves the words of a query, with the nearest valid one when it cannot."""

from collections.abc import Collection

from dragoman.query.axes import AXES, Edge
from dragoman.query.tree import Attribute, Move, QueryError
from dragoman.query.vocabulary import ATTRIBUTE_ALIASES, FINE_GRAINED, TYPE_GROUPS, TYPES
from dragoman.text import did_you_mean

ROOT = "program"

_AXIS_HINTS = dict.fromkeys(("hlil", "mlil", "llil"), "pcode") | {
    "callers": "called-by", "callees": "calls", "xrefs": "referenced-by", "child": "contains", "parent": "contained-in",
}  # fmt: skip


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
            return named | {"import"} if word == "function" and move.axis in ("calls", "may-call") else named
    axis = _AXIS_HINTS.get(move.type, move.type)
    hint = f" It is an axis: write {axis}::*." if axis in AXES else did_you_mean(move.type, [*TYPES, *TYPE_GROUPS])
    raise QueryError(f"There is no type {move.type}.{hint or f' The types are {_listed(TYPES)}.'}", move.at)


def route(move: Move, sources: Collection[str]) -> tuple[list[Edge], set[str]]:
    """The edges that a step follows from these types, and the types that it keeps."""
    if move.axis not in AXES:
        hint = f" Did you mean {_AXIS_HINTS[move.axis]}?" if move.axis in _AXIS_HINTS else did_you_mean(move.axis, AXES)
        raise QueryError(f"There is no axis {move.axis}.{hint or f' The axes are {_listed(AXES)}.'}", move.at)
    wanted = _named_types(move)
    if ROOT in sources:
        if move.axis not in ("contains", "pcode"):
            raise QueryError(f"{move.axis} needs something to start from, as in /function/{move.axis}::*.", move.at)
        return [], {"pcode"} if move.axis == "pcode" else _coarse(move, wanted)
    reached, edges = set(sources), list[Edge]()
    for _ in range(1 if move.depth == 1 else len(TYPES)):
        edges = [edge for edge in AXES[move.axis] if edge.source in reached]
        reached |= {edge.target for edge in edges if move.depth != 1 and _passes_through(edge.target, move)}
    targets = {edge.target for edge in edges}
    kept = _coarse(move, wanted & targets)
    if not kept:
        raise QueryError(_dead_end(move, sources, wanted, targets), move.at)
    useful = set(kept)
    for _ in range(0 if move.depth == 1 else len(TYPES)):
        useful |= {edge.source for edge in edges if edge.target in useful and _passes_through(edge.source, move)}
    return [edge for edge in edges if edge.target in useful], kept


def _passes_through(type_name: str, move: Move) -> bool:
    if move.axis in ("next", "prev") or type_name == "call" == move.type:
        return type_name == "block"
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


def attribute_name(attribute: Attribute, types: Collection[str]) -> str:
    known = {name for type_name in types for name in TYPES[type_name].attributes}
    for name in (attribute.name, ATTRIBUTE_ALIASES.get(attribute.name), attribute.name.removeprefix("is_")):
        if name in known:
            return name
    hint = did_you_mean(f"@{attribute.name}", [f"@{name}" for name in known])
    start = " or ".join(sorted(types))
    raise QueryError(
        f"A {start} has no @{attribute.name}.{hint} It has {_listed([f'@{n}' for n in known])}.", attribute.at
    )
