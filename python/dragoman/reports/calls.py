"""Graphs of calls: around a function, between two, and among the functions of an index."""

from collections.abc import Iterable
from itertools import islice, pairwise
from typing import Any

from dragoman.facts.dispatch import inferred_calls
from dragoman.facts.file import Facts
from dragoman.query.indexes import index_rows
from dragoman.reports.graph import MOST_EDGES, MOST_NODES, Edge, Graph, Node
from dragoman.store.indexes import Index
from dragoman.task import Task
from dragoman.text import counted
from dragoman.workspace.base import Workspace

_MOST_PATHS = 12
_MOST_LINES = 4
_LONGEST_DETOUR = 3
_FIXED_COLUMNS = ("id", "type", "address", "name", "function")


def _final(facts: Facts, address: int) -> int:
    return facts.value("SELECT coalesce(thunk, address) FROM functions WHERE address = ?", (address,))


def _callees(facts: Facts, function: int, inferred: bool = False) -> dict[int, bool]:
    """Each with whether it is only inferred, in the order of their calls."""
    known = dict.fromkeys(facts.column("SELECT callee FROM calls WHERE caller = ? ORDER BY site", (function,)), False)
    guessed = [row[2] for row in inferred_calls(facts, function) if row[2] is not None] if inferred else []
    return known | {callee: True for callee in guessed if callee not in known}


def _callers(facts: Facts, function: int) -> list[int]:
    return facts.column("SELECT DISTINCT caller FROM calls WHERE callee = ?", (function,))


def _add_node(facts: Facts, graph: Graph, address: int, focus: bool = False) -> Node:
    function, shown = facts.function_at(address), facts.addresses.format(address)
    kind = "focus" if focus else "import" if function and function.library is not None else "plain"
    return graph.nodes.setdefault(shown, Node(shown, facts.name_at(address), shown, kind=kind))


def _add_edge(facts: Facts, graph: Graph, caller: int, callee: int, label: str = "") -> None:
    if len(graph.edges) < MOST_EDGES:
        graph.edges.append(
            Edge(facts.addresses.format(caller), facts.addresses.format(callee), label, dashed=bool(label))
        )
    elif (note := f"Only the first {MOST_EDGES} calls are drawn.") not in graph.notes:
        graph.notes.append(note)


def around(
    workspace: Workspace, function: int, callers: int, callees: int, most: int, task: Task, *, imports: bool = True
) -> Graph:
    """`callers` and `callees` are depths. The nearest functions are kept first, from both sides in turn.

    Inferred calls show for the functions that have been decompiled.
    """
    facts = workspace.facts
    focus = _final(facts, function)
    hidden = set() if imports else set(facts.column("SELECT address FROM functions WHERE library IS NOT NULL"))
    kept, above, below, left_out = {focus: None}, [focus], [focus], set[int]()
    met: dict[tuple[int, int], bool] = {}  # each call on the way, and whether it is inferred
    for level in range(max(callers, callees)):
        task.check()
        up = {(caller, at): False for at in above if level < callers for caller in _callers(facts, at)}
        down = {(at, to): guess for at in below if level < callees for to, guess in _callees(facts, at, True).items()}
        met |= up | down
        above = list(dict.fromkeys(caller for caller, _ in up if caller not in kept))
        below = list(dict.fromkeys(callee for _, callee in down if callee not in kept and callee not in hidden))
        in_turn = sorted([*enumerate(below), *enumerate(above)], key=lambda pair: pair[0])
        kept |= dict.fromkeys(islice(dict.fromkeys(at for _, at in in_turn), most - len(kept)))
        left_out |= {*above, *below}.difference(kept)
        above, below = ([at for at in side if at in kept] for side in (above, below))
    graph = Graph(f"Calls around {facts.name_at(focus)}")
    for address in kept:
        _add_node(facts, graph, address, address == focus)
    for (caller, callee), is_inferred in met.items():
        if caller in kept and callee in kept:
            _add_edge(facts, graph, caller, callee, "inferred" if is_inferred else "")
    if left_out:
        graph.notes.append(f"At least {counted(len(left_out), 'more function')} within this depth did not fit.")
    return graph


def paths_between(workspace: Workspace, start: int, end: int, task: Task) -> tuple[Graph, list[list[int]]]:
    """The shortest ways first. Inferred calls are followed only where there is no way without them."""
    facts, partial = workspace.facts, []
    start, end = _final(facts, start), _final(facts, end)
    guesses: dict[int, list[int]] = {}
    paths = _paths(facts, start, end, guesses, task)
    if not paths:
        partial = workspace.need_all_details(task)
        for _, caller, callee, _ in inferred_calls(facts):
            guesses.setdefault(callee, []).append(caller)
        paths = _paths(facts, start, end, guesses, task)
    graph = Graph(f"From {facts.name_at(start)} to {facts.name_at(end)}", direction="TD")
    while len({address for path in paths for address in path}) > MOST_NODES and len(paths) > 1:
        paths.pop()
    for address in (start, *(address for path in paths for address in path), end):
        _add_node(facts, graph, address, address in (start, end))
    for caller, callee in dict.fromkeys(pair for path in paths for pair in pairwise(path)):
        _add_edge(facts, graph, caller, callee, "" if callee in _callees(facts, caller) else "inferred")
    if not paths:
        graph.notes += ["No known or inferred calls lead there. A call through a pointer still may.", *partial]
    elif len(paths) == _MOST_PATHS:
        graph.notes.append(f"These are {_MOST_PATHS} of the shortest ways. There may be more.")
    return graph, paths


def _paths(facts: Facts, start: int, end: int, guesses: dict[int, list[int]], task: Task) -> list[list[int]]:
    """Those at most two calls longer than the shortest."""
    distance, leads_to, frontier, level = {end: 0}, dict[int, list[int]](), [end], 0
    while frontier and level < distance.get(start, level) + 2:
        task.check()
        level, following = level + 1, []
        for callee in frontier:
            for caller in dict.fromkeys([*_callers(facts, callee), *guesses.get(callee, ())]):
                leads_to.setdefault(caller, []).append(callee)
                if caller not in distance:
                    distance[caller] = level
                    following.append(caller)
        frontier = following
    found: list[list[int]] = []
    for length in range(distance[start], distance[start] + 3) if start in distance else ():
        unfinished = [[start]]
        while unfinished and len(found) < _MOST_PATHS:
            task.check()
            path = unfinished.pop()
            if path[-1] == end:
                if len(path) - 1 == length:  # a shorter one has been found already
                    found.append(path)
                continue
            near_enough = [to for to in leads_to.get(path[-1], ()) if len(path) + distance[to] <= length]
            unfinished += [[*path, to] for to in reversed(near_enough) if to not in path]
    return found


def code_map(workspace: Workspace, index: Index, most: int, task: Task) -> Graph:
    """The functions that are, hold or use an index's entries, and how they call each other."""
    facts, lines = workspace.facts, dict[int, list[str]]()
    for row in index_rows(workspace, index):
        for function in _functions_of(facts, row):
            lines.setdefault(function, []).extend(_describe(row))
    graph, kept = Graph(f"Code map of {index.name}"), dict(islice(lines.items(), most))
    for function, said in kept.items():
        task.check()
        more = [f"and {len(said) - _MOST_LINES + 1:,} more"] if len(said) > _MOST_LINES else []
        _add_node(facts, graph, function).details = said[: _MOST_LINES - len(more)] + more
        seen, frontier = set[int](), [function]
        for detour in range(_LONGEST_DETOUR + 1):
            reached = [
                to for to in dict.fromkeys(to for at in frontier for to in _callees(facts, at)) if to not in seen
            ]
            seen.update(reached)
            for callee in reached:
                if callee in kept and (callee != function or not detour):
                    _add_edge(facts, graph, function, callee, f"via {detour}" if detour else "")
            frontier = [to for to in reached if to not in kept]
    if len(lines) > most:
        graph.notes.append(f"These are the first {most} of {len(lines):,} functions.")
    if not lines:
        graph.notes.append("No function holds or uses anything in this index.")
    return graph


def _functions_of(facts: Facts, row: dict[str, Any]) -> Iterable[int]:
    address = facts.addresses.parse(row["address"] or "")
    if address is None:
        return []
    if function := facts.function_at(address) or facts.function_containing(address):
        return [_final(facts, function.address)]
    return facts.column("SELECT DISTINCT function FROM uses WHERE target = ?", (address,))


def _describe(row: dict[str, Any]) -> list[str]:
    name = f'"{row["name"]}"' if row["type"] == "string" else row["name"] or row["address"]
    own = [] if row["type"] in ("function", "import") else [name]
    return own + [
        f"{column}: {value}" for column, value in row.items() if column not in _FIXED_COLUMNS and value is not None
    ]
