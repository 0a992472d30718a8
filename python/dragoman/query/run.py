"""Runs a BNQL query and returns its rows."""

from dataclasses import dataclass, replace
from typing import Any

from dragoman.query import names
from dragoman.query.evaluate import Evaluator
from dragoman.query.parser import parse, tidied
from dragoman.query.scratch import Scratch
from dragoman.query.sets import PROGRAM, Items
from dragoman.query.tree import Attribute, Call, Literal, Node, Path, QueryError
from dragoman.query.vocabulary import BOOLEAN_ATTRIBUTES, TYPES
from dragoman.task import Task
from dragoman.text import did_you_mean, one_line
from dragoman.workspace.base import Workspace
from dragoman.workspace.healing import healing

Row = dict[str, Any]
Identity = tuple[str, int | None, str]  # an item's type, address and key, for an index

_MOST_TRIES = 3
_SECONDS_PER_ROW = 5e-6
_MOST_NAMES_COMPARED = 20_000


@dataclass
class QueryResult:
    rows: list[Row]
    total: int
    notes: list[str]
    identities: list[Identity]


def run_query(workspace: Workspace, query: str, task: Task, limit: int | None = None, offset: int = 0) -> QueryResult:
    query = tidied(query)
    try:
        tree = parse(query)
        for _ in range(_MOST_TRIES):  # its statements must all have seen the same program
            version = workspace.facts.meta("structure")
            result = healing(workspace, task, lambda: _run(Scratch(workspace, task), tree, limit, offset))
            if workspace.facts.meta("structure") == version:
                return result
        return replace(result, notes=[*result.notes, "The program was changing while this ran. Run it again."])
    except QueryError as error:
        raise error.located(query) from None


def _run(scratch: Scratch, tree: Node, limit: int | None, offset: int) -> QueryResult:
    tree, counting = _without_count(tree)
    with scratch.running():
        evaluator = Evaluator(scratch)
        items = evaluator.evaluate(tree, PROGRAM)
        if counting:
            count = {"type": "count", "address": None, "name": "count", "value": items.size}
            return QueryResult([count], 1, scratch.notes, [])
        is_whole = not offset and (limit is None or limit >= items.size)
        page = items if is_whole else evaluator.sets.slice(items, offset, limit or items.size)
        scratch.allow(page.size * _SECONDS_PER_ROW)  # a long result is not a runaway
        rows, identities = _rows(evaluator, page)
        return QueryResult(rows, items.size, scratch.notes + ([] if items.size else _near_misses(scratch)), identities)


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


def _columns(scratch: Scratch, page: Items, type_name: str) -> dict[str, Node]:
    """A row's own `type` is the kind of item, so a variable's @type is shown as `data_type`."""
    own: dict[str, Node] = {name: Attribute(0, name) for name in ("name", *TYPES[type_name].shown)}
    listed = [name for index in page.indexes for name in scratch.index_columns.get(index, ())]
    columns = own | {name: Call(0, "column", [Literal(0, name)]) for name in listed if name not in own} | page.columns
    return {"data_type" if name == "type" else name: node for name, node in columns.items() if name != "address"}


def _rows(evaluator: Evaluator, page: Items) -> tuple[list[Row], list[Identity]]:
    """Each type's rows come in order, so the order of types is all that it takes to interleave them."""
    types = page.present or ([min(page.types)] if page.columns else [])  # a mistake shows even with no rows
    by_type = {type_name: _rows_of_type(evaluator, page, type_name) for type_name in types}
    if len(by_type) == 1:
        return by_type[types[0]]
    pairs = {type_name: zip(*lists, strict=True) for type_name, lists in by_type.items()}
    order = evaluator.scratch.rows(f"SELECT type FROM sets AS s WHERE n = {page.n} ORDER BY {page.order}")
    ordered = [pair for (type_name,) in order if (pair := next(pairs[type_name], None))]
    return [row for row, _ in ordered], [identity for _, identity in ordered]


def _rows_of_type(evaluator: Evaluator, page: Items, type_name: str) -> tuple[list[Row], list[Identity]]:
    scratch, columns = evaluator.scratch, _columns(evaluator.scratch, page, type_name)
    values = [evaluator.sql_for(page, type_name, node) for node in columns.values()]
    # What is usually empty or false is left out, unless it was asked for.
    optional = {"namespace": "''", "thunk": "0"}
    values = [
        f"nullif({sql}, {optional[name]})" if name in optional and name not in page.columns else sql
        for name, sql in zip(columns, values, strict=True)
    ]
    selected = f"s.address, CAST({TYPES[type_name].key} AS TEXT), {', '.join(values)}"
    found = scratch.rows(f"SELECT {selected} {page.joined(type_name)} ORDER BY {page.order}")
    shown = scratch.addresses.format
    addresses = [None if cells[0] is None else shown(cells[0]) for cells in found]
    rows: list[Row] = [{"type": type_name, "address": address, "name": ""} for address in addresses]
    for position, (heading, node) in enumerate(columns.items(), 2):
        is_flag = isinstance(node, Attribute) and names.find_attribute(node.name, page.types) in BOOLEAN_ATTRIBUTES
        for row, cells in zip(rows, found, strict=True):
            if cells[position] is not None:
                row[heading] = bool(cells[position]) if is_flag else cells[position]
    if page.inferred or page.reasons:
        for row, (address, *_) in zip(rows, found, strict=True):
            if page.inferred:
                row["inferred"] = True
            if type_name == "function" and address in page.reasons:
                row["why"] = page.reasons[address]
    return rows, [(type_name, cells[0], cells[1]) for cells in found]


def _near_misses(scratch: Scratch) -> list[str]:
    """An empty result is often a name that is misspelt, or looked for under the wrong type."""
    facts, notes = scratch.facts, []
    for type_name, value in list(dict.fromkeys(scratch.sought))[:4]:
        if isinstance(value, int):
            owner = facts.function_containing(value) if type_name == "function" else None
            if owner and owner.address != value:
                address = facts.addresses.format(value)
                notes.append(f"{address} is inside {one_line(owner.name, 80)}: write /at({address!r}).")
        elif type_name in ("index", "section", "class"):
            known = [row[0] for row in scratch.rows(f"SELECT name FROM {TYPES[type_name].table}")]
            if value not in known:
                notes.append(f"No {type_name} is named {one_line(value, 80)}.{did_you_mean(value, known)}")
        elif type_name in ("function", "import", "symbol", "call"):
            spellings = value, f"_{value}" if facts.has_underscores else value
            kinds = facts.column("SELECT DISTINCT kind FROM symbols WHERE name IN (?, ?)", spellings)
            if kinds == ["import"] and type_name == "function" and ("import", value) not in scratch.sought:
                notes.append(f"{value} is an import: /import and /callable match it, and /function does not.")
            elif not kinds:
                sql = f"SELECT name FROM symbols WHERE source != 'default' LIMIT {_MOST_NAMES_COMPARED}"
                notes.append(f"Nothing is named {one_line(value, 80)}.{did_you_mean(value[:80], facts.column(sql))}")
    return list(dict.fromkeys(notes))
