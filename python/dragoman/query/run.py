"""Runs a BNQL query and returns its rows."""

from dataclasses import dataclass
from typing import Any

from dragoman.query.evaluate import ORDER, PROGRAM, Evaluator, Items
from dragoman.query.names import attribute_name
from dragoman.query.parser import parse
from dragoman.query.scratch import Scratch
from dragoman.query.tree import Attribute, Call, Node, Path, QueryError
from dragoman.query.vocabulary import BOOLEAN_ATTRIBUTES, TYPES
from dragoman.task import Task
from dragoman.workspace.base import Workspace

Row = dict[str, Any]

_MOST_ARGUMENTS_SHOWN = 8


@dataclass
class QueryResult:
    rows: list[Row]
    total: int
    notes: list[str]
    identities: list[tuple[str, int | None, str]]  # each row's type, address key and item key, for an index


def run_query(workspace: Workspace, query: str, task: Task, limit: int | None = None, offset: int = 0) -> QueryResult:
    scratch = Scratch(workspace, task)
    try:
        tree, counting = _without_count(parse(query))
        with scratch.running():
            evaluator = Evaluator(scratch)
            items = evaluator.evaluate(tree, PROGRAM)
            total = evaluator.size(items)
            if counting:
                return QueryResult(
                    [{"type": "count", "address": None, "name": "count", "value": total}], 1, scratch.notes, []
                )
            with scratch.off_the_clock():
                rows, identities = _rows(scratch, evaluator, items, -1 if limit is None else limit, offset)
            return QueryResult(rows, total, scratch.notes + ([] if total else _near_misses(scratch)), identities)
    except QueryError as error:
        raise error.located(query) from None


def _without_count(tree: Node) -> tuple[Node, bool]:
    """`count(/function)`, `/count(/function)` and `/function/count()` all ask for a number."""
    last = tree.steps[-1].what if isinstance(tree, Path) and not tree.steps[-1].predicates else tree
    if isinstance(last, Call) and last.name == "count":
        earlier = tree.steps[:-1] if isinstance(tree, Path) else []
        if len(last.arguments) == 1 and not earlier:
            return last.arguments[0], True
        if earlier and not last.arguments:
            return Path(tree.at, True, earlier), True
    return tree, False


def _rows(scratch: Scratch, evaluator: Evaluator, items: Items, limit: int, offset: int) -> tuple[list[Row], list[Any]]:
    page = items._replace(n=scratch.new_set())
    position = f"row_number() OVER (ORDER BY {ORDER})"
    ordered = f"SELECT * FROM sets WHERE n = {items.n} ORDER BY {ORDER} LIMIT {limit} OFFSET {offset}"
    scratch.add(f"SELECT {page.n}, type, origin, id, address, {position} FROM ({ordered})")
    format_address, found = scratch.facts.addresses.format, {}
    for type_name in items.types:
        item = TYPES[type_name]
        columns = {name: item.attribute(name) for name in ("name", *item.shown)}
        if type_name in ("variable", "datavar"):
            columns["data_type"] = item.attribute("type")
        if type_name == "call":
            columns["arguments"] = _call_arguments()
        if (key := items.sorted_by) is not None:
            name = attribute_name(key, items.types) if isinstance(key, Attribute) else getattr(key, "name", "sorted_by")
            if name not in ("address", "type", "code"):
                columns[name] = evaluator.value_sql(page, type_name, key)
        sql = f"SELECT rank, s.address, {item.key}, {', '.join(columns.values())} {evaluator.joined(page, type_name)}"
        for rank, address, key, *values in scratch.rows(sql):
            row = {"type": type_name, "address": None if address is None else format_address(address)}
            for name, value in zip(columns, values, strict=True):
                if name == "name" or (value is not None and (value or name != "thunk")):
                    row[name] = bool(value) if name in BOOLEAN_ATTRIBUTES else "" if value is None else value
            if items.reasons and address in items.reasons:
                row["why"] = items.reasons[address]
            found[rank] = row, (type_name, address, str(key))
    ranked = [found[rank] for rank in sorted(found)]
    return [row for row, _ in ranked], [identity for _, identity in ranked]


def _call_arguments() -> str:
    """As in `"%s", ?, 0x40`, where ? is computed."""
    text = TYPES["argument"].attribute("string").replace("x.", "a.")
    shown = f"coalesce('\"' || substr({text}, 1, 60) || '\"', iif(a.constant IS NULL, '?', printf('0x%x', a.constant)))"
    each = f"SELECT {shown} AS shown FROM arguments AS a WHERE a.site = x.site AND position <= {_MOST_ARGUMENTS_SHOWN} ORDER BY position"
    return f"(SELECT group_concat(shown, ', ') FROM ({each}))"


def _near_misses(scratch: Scratch) -> list[str]:
    """An empty result is often a name looked for under the wrong type."""
    notes = []
    for name in {value for value in scratch.parameters.values() if isinstance(value, str)}:
        kinds = scratch.facts.column("SELECT DISTINCT kind FROM symbols WHERE name = ?", (name,))
        if kinds == ["import"]:
            notes.append(f"{name} is an import: /import and /callable match it, and /function does not.")
    return notes
