"""Questions about how a build is put together."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import islice

from dragoman.errors import InputError
from dragoman.evidence.graph import CALLS, NotFound, Row
from dragoman.evidence.nodes import Edge, Node
from dragoman.evidence.questions import Asked, kinds_in, operation
from dragoman.evidence.records import ENTITY_KINDS
from dragoman.text import did_you_mean, one_line

_TYPES = ("type", "class", "enum")
_MEMBERS = ("contains", "field", "method", "vtable_slot", "inherits", "implements", "type_of")
_FLOWS = ("reads", "writes", "loads", "stores", "defines", "uses", "flows_to", "parameter", "returns", "aliases")
_MOST_RANKED = 5000


def _listed(asked: Asked, kinds: tuple[str, ...], text: str) -> Iterator[Row]:
    return map(asked.graph.row, asked.graph.matching(kinds, text.strip()))


@operation("search", "each")
def search(asked: Asked, text: str, kind: str = "") -> Iterator[Row]:
    """Entities whose name, key, signature or metadata holds the text, or that lie at an address."""
    graph, kinds, wanted = asked.graph, kinds_in(kind), text.strip().casefold()
    for unknown in set(kinds).difference(ENTITY_KINDS):
        raise InputError(f"There is no kind of entity {one_line(unknown, 40)!r}.{did_you_mean(unknown, ENTITY_KINDS)}")
    try:
        exact = [node for node in [graph.find(text, kinds)] if not kinds or node.kind in kinds]
    except InputError:
        exact = []
    found = sorted(
        islice(graph.matching(kinds, wanted), max(_MOST_RANKED, asked.most)),
        key=lambda node: (not node.name.casefold().startswith(wanted), wanted not in node.name.casefold()),
    )
    return map(graph.row, {node.key: node for node in exact + found}.values())


@operation("query")
def query(asked: Asked, text: str) -> list[Row]:
    """Run BNQL, on a Ghidra program or on a build that is known only from imported records."""
    from dragoman.evidence.imported_facts import ImportedWorkspace
    from dragoman.query.run import run_query

    own = asked.scope.workspace
    with nullcontext(own) if own else closing(ImportedWorkspace(asked.scope)) as workspace:
        result = run_query(workspace, text, asked.task, asked.most)
    asked.scope.notes += result.notes
    return result.rows


@operation("functions", "each")
def functions(asked: Asked, text: str = "") -> Iterator[Row]:
    """Functions and methods."""
    return _listed(asked, ("function", "method"), text)


@operation("classes", "each")
def classes(asked: Asked, text: str = "") -> Iterator[Row]:
    """Classes."""
    return _listed(asked, ("class",), text)


@operation("types", "each")
def types(asked: Asked, text: str = "") -> Iterator[Row]:
    """Types, classes and enums."""
    return _listed(asked, _TYPES, text)


@operation("uuid", "each")
def uuid(asked: Asked, text: str) -> Iterator[Row]:
    """What bears a UUID: in its name or metadata, as a string, or in a program as 16 bytes in either order."""
    from uuid import UUID

    graph, program = asked.graph, asked.scope.program
    try:
        whole = UUID(text.strip())
    except ValueError:
        yield from _listed(asked, (), text.strip().strip("{}"))
        return
    found = {node.key: node for spelling in (str(whole), whole.hex) for node in graph.matching((), spelling)}
    yield from map(graph.row, found.values())
    for start, data in program.facts.execute("SELECT address, bytes FROM memory") if program else ():
        assert program
        joined = data + program.facts.read(start + len(data), 15)
        for match in re.finditer(re.escape(whole.bytes) + b"|" + re.escape(whole.bytes_le), joined):
            place = program.place(start + match.start())
            yield graph.row(Node(f"data:{place}", "constant", program.name(place), place, 16))


def _neighbours(asked: Asked, node: Node, outgoing: bool, kinds: tuple[str, ...] = ()) -> list[Row]:
    edges = islice(asked.graph.edges(node, outgoing, kinds), asked.most)
    return [asked.graph.edge_row(edge, outgoing) for edge in edges]


@operation("callers")
def callers(asked: Asked, target: str) -> list[Row]:
    """What calls a function."""
    return _neighbours(asked, asked.graph.find(target), False, CALLS)


@operation("callees")
def callees(asked: Asked, target: str) -> list[Row]:
    """What a function calls."""
    return _neighbours(asked, asked.graph.find(target), True, CALLS)


@operation("xrefs")
def xrefs(asked: Asked, target: str, kind: str = "") -> Row:
    """Every edge into and out of an entity."""
    node, kinds = asked.graph.find(target), kinds_in(kind)
    sides = {"incoming": _neighbours(asked, node, False, kinds), "outgoing": _neighbours(asked, node, True, kinds)}
    return {"entity": asked.graph.row(node), **sides}


def _reached(asked: Asked, node: Node, outgoing: bool, kinds: tuple[str, ...], depth: int) -> list[Row]:
    graph = asked.graph
    return [
        {"depth": distance, "via": asked.scope.frame.key_outward(edge.source if outgoing else edge.target)}
        | graph.edge_row(edge, outgoing)
        for _, edge, distance in islice(graph.walk(node, outgoing, kinds, depth), asked.most)
    ]


@operation("reach")
def reach(asked: Asked, target: str, direction: str = "", depth: int = 0, kind: str = "") -> list[Row]:
    """What lies within some edges of an entity, the nearest first."""
    return _reached(asked, asked.graph.find(target), direction == "outgoing", kinds_in(kind), depth)


@operation("path")
def path(asked: Asked, target: str, other: str, kind: str = "") -> list[Row]:
    """The shortest chain of edges from one entity to another."""
    graph = asked.graph
    start, ends = graph.find(target), graph.keys(graph.find(other))
    came_by: dict[str, Edge] = {}
    for node, edge, _ in graph.walk(start, True, kinds_in(kind), depth=1 << 30):
        asked.task.check()
        came_by[node.key] = edge
        if node.key in ends:
            chain = [edge]
            while chain[-1].source in came_by:
                chain.append(came_by[chain[-1].source])
            return [graph.edge_row(step, True) for step in reversed(chain)]
    asked.scope.notes.append("No known edges lead there. A call through a pointer may.")
    return []


@operation("dataflow")
def dataflow(asked: Asked, target: str, depth: int = 0) -> Row:
    """The reads, writes and other flows of data into and out of an entity."""
    node = asked.graph.find(target)
    incoming, outgoing = (_reached(asked, node, way, _FLOWS, depth) for way in (False, True))
    return {"entity": asked.graph.row(node), "incoming": incoming, "outgoing": outgoing}


@operation("class")
def class_(asked: Asked, target: str) -> Row:
    """A class's or a type's members, bases and derived classes."""
    graph = asked.graph
    node = graph.find(target, ("class",))
    node = node if node.kind == "class" else graph.find(target, _TYPES)
    members = [
        {"edge": edge.kind} | graph.row(graph.node(edge.target))
        for edge in islice(graph.edges(node, True, _MEMBERS), asked.most)
    ]
    derived = _neighbours(asked, node, False, ("inherits", "implements"))
    return {"entity": graph.row(node), "members": members, "derived": derived}


@operation("vtable")
def vtable(asked: Asked, target: str) -> Row:
    """The slots of a vtable, or of a class's vtables."""
    graph = asked.graph
    node = graph.find(target, ("vtable", "class"))
    owned = [graph.node(edge.target) for edge in graph.edges(node, True)]
    slots = []
    for table in [node, *(part for part in owned if part.kind == "vtable")]:
        for edge in graph.edges(table, True):
            far = graph.node(edge.target)  # a function, or with some exporters an entity for the slot
            if "vtable_slot" in (edge.kind, far.kind):
                described = {"metadata": far.metadata} if far.kind == "vtable_slot" and far.metadata else {}
                slots.append(graph.edge_row(edge, True) | described)
    if not slots and node.kind not in ("vtable", "class"):
        raise NotFound(f"{one_line(target, 80)} is a {node.kind}, and no vtable. Name a class or a vtable's address.")
    return {"entity": graph.row(node), "slots": slots}


@operation("slices")
def slices(asked: Asked, target: str, kind: str = "") -> list[Row]:
    """The pseudo-C, IL and other pieces of analysis that are kept for an entity."""
    scope, node, kinds, rows = asked.scope, asked.graph.find(target), kinds_in(kind), []
    address = scope.program.address(node.place) if scope.program and node.place and node.kind == "function" else None
    is_wanted = not kinds or "decompiler" in kinds
    if scope.workspace and address is not None and is_wanted and scope.workspace.facts.function_at(address):
        rows.append({"kind": "decompiler", "source": "program", "text": scope.workspace.code(address, asked.task).code})
    for key in asked.graph.keys(node):
        sql = "SELECT decompiler FROM entities WHERE build = ? AND stable_key = ?"
        if text := scope.store.value(sql, (scope.id, key)):
            rows.append({"kind": "decompiler", "source": "import", "text": text})
        sql = (
            "SELECT kind, start_address, end_address, details FROM slices WHERE build = ? AND entity_key = ? ORDER BY 2"
        )
        for what, start, end, details in scope.store.rows(sql, (scope.id, key)):
            span = {"start_address": start, "end_address": end}
            shown = {name: scope.frame.outward(at) for name, at in span.items() if at is not None}
            rows.append({"kind": what, "source": "import"} | shown | json.loads(details or "{}"))
    return [row for row in rows if not kinds or row["kind"].lower() in kinds]
