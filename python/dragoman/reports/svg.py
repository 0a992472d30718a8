"""A drawing as SVG that stands alone, or takes its colours from the page around it."""

from collections.abc import Callable
from html import escape

from dragoman.reports.graph import Node
from dragoman.reports.layout import FONT_SIZE, Box, Drawing, Point
from dragoman.text import one_line

_STYLE = """
.graph path { fill: none; stroke: var(--muted, #667085); stroke-width: 1.2 }
.graph .dashed { stroke-dasharray: 5 4 }
.graph .head, .graph .faint { fill: var(--muted, #667085) }
.graph text { fill: var(--text, #1c2430) }
.graph .plain { fill: var(--surface, #f4f6f8); stroke: var(--border, #b9c0ca) }
.graph .import { fill: var(--background, #fff); stroke: var(--border, #b9c0ca) }
.graph .focus { fill: var(--tint, #e3edfb); stroke: var(--accent, #1a5fd0); stroke-width: 1.5 }
.graph .label { fill: var(--background, #fff) }
"""


def as_svg(drawing: Drawing, link: Callable[[Node], str] = lambda _: "") -> str:
    """`link` gives the id in the page that a click on a node leads to, or nothing."""
    size = f'width="{drawing.width}" height="{drawing.height}" viewBox="0 0 {drawing.width} {drawing.height}"'
    font = f'font-family="monospace" font-size="{FONT_SIZE}" text-anchor="middle"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" class="graph" {size} {font}>']
    parts += [f"<title>{_text(drawing.graph.title)}</title><style>{_STYLE}</style>"]
    for arrow in drawing.arrows:
        style = ' class="dashed"' * arrow.edge.dashed
        parts.append(f'<path{style} d="M{_points(arrow.curve[:1])} C{_points(arrow.curve[1:])}"/>')
        parts += [f'<polygon class="head" points="{_points(head)}"/>' for head in arrow.heads]
    for box in drawing.boxes:
        target = link(box.node) if box.node else ""
        parts.append(f'<a href="#{escape(target)}">{_box(box)}</a>' if target else _box(box))
    return "\n".join([*parts, "</svg>"])


def _text(text: str) -> str:
    return escape(one_line(text).replace("\ufffe", "").replace("\uffff", ""))  # which XML forbids


def _points(points: list[Point]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _box(box: Box) -> str:
    node = box.node
    if node and node.shape == "diamond":
        shape = f'<polygon class="{node.kind}" points="{_points(box.corners)}"/>'
    else:
        radius = 13 if node and (node.shape == "round" or node.kind == "import") else 4
        place = f'x="{box.x:g}" y="{box.y:g}" width="{box.width:g}" height="{box.height:g}" rx="{radius}"'
        shape = f'<rect class="{node.kind if node else "label"}" {place}/>'
    lines = []
    for number, line in enumerate(box.lines):
        style = ' class="faint"' * (node is None or number >= box.label_lines)
        lines.append(f'<text{style} x="{box.x + box.width / 2:g}" y="{box.baseline(number):g}">{_text(line)}</text>')
    title = f"<title>{_text(node.label)} at {_text(node.address)}</title>" if node and node.address else ""
    return f"<g>{title}{shape}{''.join(lines)}</g>"
