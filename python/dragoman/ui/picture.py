"""Draws a laid-out graph. A click or Return on a node opens it; arrows move between nodes, and + and - zoom."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from java.awt import BasicStroke, Cursor, Dimension, Rectangle, RenderingHints
from java.awt.event import ComponentListener, MouseListener, MouseMotionListener
from java.awt.geom import Path2D, RoundRectangle2D
from javax.swing import BorderFactory, JScrollPane
from jpype import JFloat

from dragoman.reports.graph import Node
from dragoman.reports.layout import FONT_SIZE, Box, Drawing, Point
from dragoman.ui import theme
from dragoman.ui import widgets as w
from dragoman.ui.swing import Callback, Widgets, guarded, listener

_SMALLEST_READABLE = 0.72
_COLOURS = {"plain": ("surface", "border"), "import": ("background", "border"), "focus": ("accent-tint", "accent")}
_ARROW_KEYS = {"LEFT": -1, "RIGHT": 1, "UP": -1j, "DOWN": 1j}
_SOLID, _SELECTED = BasicStroke(1.2), BasicStroke(2.2)
_DASHED = BasicStroke(1.2, BasicStroke.CAP_BUTT, BasicStroke.JOIN_ROUND, 1.0, JFloat[:]([5, 4]), 0.0)


def _polygon(path: Any, corners: list[Point]) -> Any:
    path.moveTo(*map(float, corners[0]))
    for corner in corners[1:]:
        path.lineTo(*map(float, corner))
    path.closePath()
    return path


class Shapes:
    """A drawing in Java's terms, so that painting takes few calls. For a large one, make it off the Swing thread."""

    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing
        self.lines, self.heads = {False: Path2D.Double(), True: Path2D.Double()}, Path2D.Double()
        self.of_node: dict[str, Any] = {key: Path2D.Double() for key in drawing.graph.nodes}
        for arrow in drawing.arrows:
            path, numbers = Path2D.Double(), [float(number) for point in arrow.curve for number in point]
            path.moveTo(*numbers[:2])
            for at in range(2, len(numbers), 6):
                path.curveTo(*numbers[at : at + 6])
            for whole in (
                self.lines[arrow.edge.dashed],
                self.of_node[arrow.edge.source],
                self.of_node[arrow.edge.target],
            ):
                whole.append(path, False)
            for head in arrow.heads:
                _polygon(self.heads, head)
        self.outlines = list(map(self._outline, drawing.boxes))

    @staticmethod
    def _outline(box: Box) -> Any:
        if box.node and box.node.shape == "diamond":
            return _polygon(Path2D.Double(), box.corners)
        arc = 26.0 if box.node and (box.node.shape == "round" or box.node.kind == "import") else 8.0
        return RoundRectangle2D.Double(*map(float, (box.x, box.y, box.width, box.height)), arc, arc)


class Picture:
    """With `inline` it is as tall as its drawing, and leaves the mouse wheel to the page around it."""

    def __init__(
        self,
        shapes: Shapes,
        on_open: Callable[[Node], object],
        *,
        on_double_click: Callable[[Node], object] | None = None,
        menu: Callable[[Node], Sequence[w.MenuItem]] | None = None,
        inline: bool = False,
    ) -> None:
        self.drawing, self._shapes, self._inline = shapes.drawing, shapes, inline
        self._on_open, self._on_double_click, self._menu = on_open, on_double_click, menu
        self._nodes = [box for box in self.drawing.boxes if box.node]
        self._selected: Box | None = None
        self._scale, self._fits, self._is_placed, self._grabbed = 1.0, True, False, (0, 0)
        canvas = self.canvas = w.named(Widgets.canvas(Callback(self._paint)), "Graph picture")
        canvas.setBackground(theme.color("background"))
        canvas.setFocusable(True)
        canvas.addMouseListener(listener(MouseListener, mousePressed=self._pressed, mouseClicked=self._clicked))
        canvas.addMouseMotionListener(listener(MouseMotionListener, mouseMoved=self._moved, mouseDragged=self._dragged))
        Widgets.onPopup(canvas, guarded(self._popup, with_arguments=True))
        keys: dict[str, w.Action] = {key: partial(self._step, way) for key, way in _ARROW_KEYS.items()}
        keys |= {"ENTER": lambda: self._open(self._selected), "shift ENTER": self._enter}
        keys |= {"typed +": partial(self.zoom, 1.25), "typed =": partial(self.zoom, 1.25)}
        keys |= {"typed -": partial(self.zoom, 0.8), "typed 0": self.fit, "shift F10": self._menu_by_key}
        for key, action in keys.items():
            w.on_key(canvas, key, action)
        self.component = w.scrolling(canvas)
        self.component.getVerticalScrollBar().setUnitIncrement(24)
        self.component.addComponentListener(listener(ComponentListener, componentResized=lambda _: self._resized()))
        if inline:
            self.component.setVerticalScrollBarPolicy(JScrollPane.VERTICAL_SCROLLBAR_NEVER)
            self.component.setBorder(BorderFactory.createEmptyBorder())
            for wheel in self.component.getMouseWheelListeners():
                self.component.removeMouseWheelListener(wheel)
        self._set_scale(1.0)

    def zoom(self, factor: float) -> None:
        self._fits = False
        self._set_scale(min(3.0, max(0.1, self._scale * factor)))
        self._reveal()

    def fit(self) -> None:
        """All of it, however small."""
        size = self.component.getSize()
        self.zoom(min(1, (size.width - 4) / self.drawing.width, (size.height - 4) / self.drawing.height) / self._scale)

    def area_of(self, node_id: str) -> Any:
        box = next(box for box in self._nodes if box.node and box.node.id == node_id)
        (left, top), scale = self._origin(), self._scale
        return Rectangle(
            *(int(n) for n in (left + box.x * scale, top + box.y * scale, box.width * scale, box.height * scale))
        )

    def _resized(self) -> None:
        if self._fits:
            room = self.component.getWidth() - (2 if self._inline else 18)
            self._set_scale(min(1.0, max(_SMALLEST_READABLE, room / self.drawing.width)))
        if not self._is_placed and not self._inline:
            self._is_placed = True
            self._reveal()

    def _set_scale(self, scale: float) -> None:
        self._scale, width, height = scale, int(self.drawing.width * scale), int(self.drawing.height * scale)
        self.canvas.setPreferredSize(Dimension(width, height))
        if self._inline:
            bar = int(self.component.getHorizontalScrollBar().getPreferredSize().getHeight())
            self.component.setPreferredSize(Dimension(40, height + bar * (width > self.component.getWidth())))
            self.component.revalidate()
        self.canvas.revalidate()
        self.canvas.repaint()

    def _reveal(self) -> None:
        """Put the selected node, or else the focus, in the middle."""
        box = self._selected or next((box for box in self._nodes if box.node and box.node.kind == "focus"), None)
        if box and box.node:
            self.component.validate()
            area, view = self.area_of(box.node.id), self.component.getViewport().getExtentSize()
            area.grow(*(max(0, int(spare) // 2) for spare in (view.width - area.width, view.height - area.height)))
            self.canvas.scrollRectToVisible(area)

    def _origin(self) -> Point:
        """A drawing that is narrower than the pane is centred."""
        return max(0, (self.canvas.getWidth() - self.drawing.width * self._scale) / 2), 0

    def _paint(self, graphics: Any) -> None:
        shapes, selected = self._shapes, self._selected and self._selected.node
        graphics.translate(*map(float, self._origin()))
        graphics.scale(self._scale, self._scale)
        graphics.setRenderingHint(RenderingHints.KEY_FRACTIONALMETRICS, RenderingHints.VALUE_FRACTIONALMETRICS_ON)
        graphics.setRenderingHint(RenderingHints.KEY_TEXT_ANTIALIASING, RenderingHints.VALUE_TEXT_ANTIALIAS_ON)
        graphics.setFont(theme.font("code").deriveFont(JFloat(FONT_SIZE)))
        graphics.setColor(theme.color("muted"))
        graphics.fill(shapes.heads)
        for is_dashed, path in shapes.lines.items():
            graphics.setStroke(_DASHED if is_dashed else _SOLID)
            graphics.draw(path)
        if selected:
            graphics.setColor(theme.color("accent"))
            graphics.draw(shapes.of_node[selected.id])
        clip, metrics = graphics.getClipBounds(), graphics.getFontMetrics()
        for box, outline in zip(self.drawing.boxes, shapes.outlines, strict=True):
            if clip is None or clip.intersects(box.x - 2.0, box.y - 2.0, box.width + 4.0, box.height + 4.0):
                self._paint_box(graphics, metrics, box, outline)

    def _paint_box(self, graphics: Any, metrics: Any, box: Box, outline: Any) -> None:
        fill, border = _COLOURS[box.node.kind] if box.node else ("background", "background")
        graphics.setColor(theme.color(fill))
        graphics.fill(outline)
        graphics.setColor(theme.color("accent" if box is self._selected else border))
        graphics.setStroke(_SELECTED if box is self._selected else _SOLID)
        graphics.draw(outline)
        for number, line in enumerate(box.lines):
            graphics.setColor(theme.color("text" if box.node and number < box.label_lines else "muted"))
            left = box.x + (box.width - metrics.stringWidth(line)) / 2
            graphics.drawString(line, JFloat(left), JFloat(box.baseline(number)))

    def _box_at(self, event: Any) -> Box | None:
        left, top = self._origin()
        x, y = (event.getX() - left) / self._scale, (event.getY() - top) / self._scale
        return next((box for box in self._nodes if 0 <= x - box.x <= box.width and 0 <= y - box.y <= box.height), None)

    def _select(self, box: Box | None) -> None:
        self._selected = box
        self.canvas.getAccessibleContext().setAccessibleDescription(box.node.label if box and box.node else "")
        self.canvas.repaint()

    def _open(self, box: Box | None) -> None:
        if box and box.node:
            self._on_open(box.node)

    def _enter(self) -> None:
        if self._on_double_click and self._selected and self._selected.node:
            self._on_double_click(self._selected.node)

    def _pressed(self, event: Any) -> None:
        self._grabbed = event.getX(), event.getY()
        self.canvas.requestFocusInWindow()

    def _clicked(self, event: Any) -> None:
        if event.getButton() == 1:
            self._select(self._box_at(event))
            self._open(self._selected) if event.getClickCount() == 1 else self._enter()

    def _moved(self, event: Any) -> None:
        node = box.node if (box := self._box_at(event)) else None
        self.canvas.setCursor(Cursor.getPredefinedCursor(Cursor.HAND_CURSOR if node and node.address else 0))
        w.tip(self.canvas, f"{node.label} at {node.address}" if node and node.address else "")

    def _dragged(self, event: Any) -> None:
        area = self.canvas.getVisibleRect()
        area.translate(self._grabbed[0] - event.getX(), self._grabbed[1] - event.getY())
        self.canvas.scrollRectToVisible(area)

    def _popup(self, event: Any) -> None:
        self._select(self._box_at(event))
        self._menu_by_key()

    def _menu_by_key(self) -> None:
        if self._menu and self._selected and (node := self._selected.node):
            area = self.area_of(node.id)
            w.show_menu(self.canvas, self._menu(node), int(area.getX()), int(area.getMaxY()))

    def _step(self, way: complex) -> None:
        """To the nearest node in that direction, where straying sideways counts double."""

        def centre(box: Box) -> complex:
            return complex(box.x + box.width / 2, box.y + box.height / 2)

        start = self._selected
        offsets = (
            [((centre(box) - centre(start)) / way, box) for box in self._nodes] if start else [(1, self._nodes[0])]
        )
        ahead = [(offset.real + 2 * abs(offset.imag), box) for offset, box in offsets if offset.real > 1 or not start]
        if ahead and (box := min(ahead, key=lambda pair: pair[0])[1]).node:
            self._select(box)
            self.canvas.scrollRectToVisible(self.area_of(box.node.id))
