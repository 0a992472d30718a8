from typing import Annotated, Literal

from pydantic import Field

from dragoman.errors import InputError
from dragoman.facts.targets import resolve_function
from dragoman.inputs import Input, Number, Target, spellings
from dragoman.reports import calls, mermaid
from dragoman.reports.graph import MOST_NODES, Graph
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_DIRECTIONS = {"up": "callers", "in": "callers", "called-by": "callers", "down": "callees", "out": "callees"}


class GetCallGraph(Input):
    target: Target = Field("", description="Name or address")
    to: Target = Field("", description="Find the call paths from target to this")
    index: str = Field("", description="Map this index's functions instead")
    direction: Annotated[Literal["both", "callers", "callees"], spellings(_DIRECTIONS)] = "both"
    depth: Number = Field(2, ge=1, le=20)
    max_nodes: Number = Field(40, ge=2, le=MOST_NODES)
    format: Annotated[Literal["rows", "mermaid", "svg"], spellings()] = "rows"


@tool(Effect.READS)
def get_call_graph(call: Call, given: GetCallGraph) -> Result:
    """The call graph around a function, the call paths between two functions, or a code map of an index."""
    workspace, facts, result = call.workspace, call.workspace.facts, Result()
    if bool(given.target) == bool(given.index) or (given.to and given.index):
        raise InputError("Give `target` for a call graph, `target` and `to` for paths, or `index` for a code map.")
    if given.index:
        graph = calls.code_map(workspace, workspace.store.indexes.get(given.index), given.max_nodes, call.task)
    elif given.to:
        start, end = (resolve_function(facts, name).address for name in (given.target, given.to))
        graph, paths = calls.paths_between(workspace, start, end, call.task)
        result["paths"] = [{"calls": len(path) - 1, "path": " -> ".join(map(facts.name_at, path))} for path in paths]
    else:
        callers, callees = (given.depth * (given.direction != other) for other in ("callees", "callers"))
        graph = calls.around(
            workspace, resolve_function(facts, given.target).address, callers, callees, given.max_nodes, call.task
        )
    return {"title": graph.title} | result | _shown(graph, given.format) | {"notes": graph.notes}


def _shown(graph: Graph, form: str) -> Result:
    if form == "svg":
        from dragoman.reports.layout import lay_out
        from dragoman.reports.svg import as_svg

        return {"svg": as_svg(lay_out(graph))}
    nodes = [
        {"address": node.address, "name": node.label} | ({"entries": node.details} if node.details else {})
        for node in graph.nodes.values()
    ]
    if form == "mermaid":
        return {"nodes": nodes, "mermaid": mermaid.write(graph)}
    edges = [
        {"caller": edge.source, "callee": edge.target, "name": graph.nodes[edge.target].label}
        | ({"how": edge.label} if edge.label else {})
        for edge in graph.edges
    ]
    return {"nodes": nodes, "edges": edges}
