"""Lays a graph out in layers, as plain geometry that SVG and the window both draw. Units are pixels."""

import textwrap
import unicodedata
from collections import defaultdict
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

from dragoman.reports.graph import Edge, Graph, Node
from dragoman.text import one_line

Point = tuple[float, float]

FONT_SIZE = 12  # of a monospaced font
LINE_HEIGHT = 16
_LETTER_WIDTH = 7.3
_LONGEST_LINE = 32
_MOST_LINES = 8
_MARGIN = 12
_LOOP = 16
_HEAD = 7


class Box(NamedTuple):
    node: Node | None  # None for an edge's label
    x: float
    y: float
    width: float
    height: float
    lines: list[str]
    label_lines: int  # the lines after these are details

    def baseline(self, line: int) -> float:
        return self.y + (self.height - LINE_HEIGHT * len(self.lines)) / 2 + LINE_HEIGHT * line + FONT_SIZE

    @property
    def corners(self) -> list[Point]:
        """Of a decision, which is drawn with pointed ends since a diamond has little room for text."""
        left, right, top, bottom = self.x, self.x + self.width, self.y, self.y + self.height
        middle = (top + bottom) / 2
        return [
            (left, middle),
            (left + 10, top),
            (right - 10, top),
            (right, middle),
            (right - 10, bottom),
            (left + 10, bottom),
        ]


class Arrow(NamedTuple):
    edge: Edge
    curve: list[Point]  # a start, then two controls and an end for each cubic piece
    heads: list[list[Point]]


class Drawing(NamedTuple):
    graph: Graph
    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]


def _box(node: Node | None, label: str, details: list[str]) -> Box:
    own = [line for part in label.split("\n") for line in textwrap.wrap(one_line(part, 400), _LONGEST_LINE)] or [""]
    own = own if len(own) <= _MOST_LINES else [*own[: _MOST_LINES - 1], "…"]
    lines = own + [one_line(line, _LONGEST_LINE) for line in details]
    letters = max(sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line) for line in lines)
    across, down = (6, 0) if node is None else (18 if node.shape == "box" else 30, 10)
    return Box(node, 0, 0, round(letters * _LETTER_WIDTH + across), LINE_HEIGHT * len(lines) + down, lines, len(own))


def _backward(graph: Graph) -> set[tuple[str, str]]:
    """The edges that close a cycle, in a depth-first walk from what nothing leads to."""
    following: dict[str, list[str]] = defaultdict(list)
    for edge in graph.edges:
        following[edge.source].append(edge.target)
    entered, done, backward = set[str](), set[str](), set[tuple[str, str]]()

    def visit(node: str) -> None:
        entered.add(node)
        for target in following[node]:
            if target not in entered:
                visit(target)
            elif target not in done:
                backward.add((node, target))
        done.add(node)

    targets = {edge.target for edge in graph.edges}
    for node in sorted(graph.nodes, key=targets.__contains__):
        if node not in entered:
            visit(node)
    return backward


class _Layers:
    """Places vertices with Grandalf's Sugiyama layout. A position is (across the layers, along them)."""

    def __init__(self, sizes: dict[Any, Point], links: list[tuple[Any, Any]], spacing: Point) -> None:
        from grandalf import graphs, layouts

        vertices = {key: graphs.Vertex(key) for key in sizes}
        for key, (across, along) in sizes.items():
            vertices[key].view = SimpleNamespace(w=across, h=along)
        edges = [graphs.Edge(vertices[source], vertices[target]) for source, target in dict.fromkeys(links)]
        self.centres: dict[Any, Point] = {}
        self.bands: dict[Any, Point] = {}  # where the vertex's layer starts and ends
        self.lanes: dict[tuple[Any, Any], list[Point]] = {}  # a long link's way through the layers between
        self.across = self.along = 0.0
        for part in graphs.Graph(list(vertices.values()), edges).C:
            layout = layouts.SugiyamaLayout(part)
            (layout.xspace, layout.yspace), layout.dw, layout.dh = spacing, 0, 0
            layout.init_all(roots=[vertex for vertex in part.sV if not vertex.e_in()], inverted_edges=[])
            layout.draw()
            self._take(layout, spacing)

    def _take(self, layout: Any, spacing: Point) -> None:
        placed = [vertex for layer in layout.layers for vertex in layer]
        shift = self.across + spacing[0] * bool(self.centres) - min(v.view.xy[0] - v.view.w / 2 for v in placed)
        start, bands = 0.0, dict[Any, Point]()
        for layer in layout.layers:
            thickness = max(vertex.view.h for vertex in layer)
            bands |= dict.fromkeys(layer, (start, start + thickness))
            self.along, start = max(self.along, start + thickness), start + thickness + spacing[1]
        for vertex in layout.g.sV:
            self.centres[vertex.data] = vertex.view.xy[0] + shift, sum(bands[vertex]) / 2
            self.bands[vertex.data] = bands[vertex]
        for edge, by_rank in layout.ctrls.items():
            between = [by_rank[rank] for rank in sorted(by_rank)[1:-1]]
            lane = [(dummy.view.xy[0] + shift, along) for dummy in between for along in bands[dummy]]
            self.lanes[edge.v[0].data, edge.v[1].data] = lane
        self.across = max(vertex.view.xy[0] + vertex.view.w / 2 for vertex in placed) + shift


def lay_out(graph: Graph) -> Drawing:
    is_sideways, backward = graph.direction in ("LR", "RL"), _backward(graph)
    boxes: dict[Any, Box] = {key: _box(node, node.label, node.details) for key, node in graph.nodes.items()}
    chains: dict[int, list[Any]] = {}  # for each edge, the vertices that it passes; its label is one
    for number, edge in enumerate(graph.edges):
        if edge.source != edge.target:
            chain: list[Any] = [edge.source, edge.target]
            if edge.label:
                boxes[number] = _box(None, edge.label, [])
                chain.insert(1, number)
            chains[number] = chain[::-1] if (edge.source, edge.target) in backward else chain
    looping = {edge.source for edge in graph.edges if edge.source == edge.target}
    sizes = {key: (box.height, box.width) if is_sideways else (box.width, box.height) for key, box in boxes.items()}
    room = {key: (across + 2 * _LOOP * (key in looping), along) for key, (across, along) in sizes.items()}
    links = [link for chain in chains.values() for link in pairwise(chain)]
    layers = _Layers(room, links, (10, 34) if is_sideways else (16, 28))

    def on_page(across: float, along: float) -> Point:
        along = layers.along - along if graph.direction in ("RL", "BT") else along
        x, y = (along, across) if is_sideways else (across, along)
        return round(x + _MARGIN, 1), round(y + _MARGIN, 1)

    arrows = []
    for number, edge in enumerate(graph.edges):
        curve = _curve(layers, sizes, chains[number]) if number in chains else _loop(layers, sizes, edge.source)
        is_reversed = number in chains and chains[number][0] != edge.source
        curve = [on_page(*point) for point in (curve[::-1] if is_reversed else curve)]
        arrows.append(Arrow(edge, curve, [_head(way) for way in (curve, curve[::-1])[: edge.heads]]))
    centred = ((box, on_page(*layers.centres[key])) for key, box in boxes.items())
    placed = [box._replace(x=round(x - box.width / 2, 1), y=round(y - box.height / 2, 1)) for box, (x, y) in centred]
    width, height = (layers.along, layers.across) if is_sideways else (layers.across, layers.along)
    return Drawing(graph, round(width) + 2 * _MARGIN, round(height) + 2 * _MARGIN, placed, arrows)


def _curve(layers: _Layers, sizes: dict[Any, Point], chain: list[Any]) -> list[Point]:
    """Straight inside each layer, so that it crosses no box, and bending only between them."""
    points: list[Point] = []
    for source, target in pairwise(chain):
        (first, leaves), (last, arrives) = layers.centres[source], layers.centres[target]
        points += [(first, leaves + sizes[source][1] / 2), (first, layers.bands[source][1])]
        points += layers.lanes.get((source, target), [])
        points += [(last, layers.bands[target][0]), (last, arrives - sizes[target][1] / 2)]
    curve = points[:1]
    for before, after in pairwise(points):
        middle = (before[1] + after[1]) / 2
        if before != after:
            curve += [(before[0], middle), (after[0], middle), after]
    return curve


def _loop(layers: _Layers, sizes: dict[Any, Point], key: str) -> list[Point]:
    across, along = layers.centres[key]
    side = across + sizes[key][0] / 2
    return [(side, along - 6), (side + _LOOP + 4, along - 12), (side + _LOOP + 4, along + 12), (side, along + 6)]


def _head(curve: list[Point]) -> list[Point]:
    tip = complex(*curve[-1])
    back = next(complex(*point) - tip for point in reversed(curve) if point != curve[-1])
    corners = [tip + back / abs(back) * _HEAD * turn for turn in (0, 1 + 0.45j, 1 - 0.45j)]
    return [(round(corner.real, 1), round(corner.imag, 1)) for corner in corners]
