"""Call graphs, paths between two functions, and code maps of an index."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dragoman.errors import DragomanError
from dragoman.facts.targets import resolve_function
from dragoman.files import write_text
from dragoman.reports import calls, mermaid
from dragoman.reports.graph import Graph, Node
from dragoman.reports.layout import lay_out
from dragoman.reports.svg import as_svg
from dragoman.tools.call import Call
from dragoman.ui import dialogs
from dragoman.ui import widgets as w
from dragoman.ui.picture import Picture, Shapes
from dragoman.ui.swing import copy
from dragoman.ui.view import View

_MOST_NODES = 80
_REACHES = {
    "Callers and callees": (1, 1),
    "Two levels each way": (2, 2),
    "Callers, three levels": (3, 0),
    "Callees, three levels": (0, 3),
}
_INTRODUCTION = "Put the cursor in a function to see its calls. Click a node to go there, or double-click to centre it."


class _Subject(NamedTuple):
    """What is drawn: the calls around `function`, the paths from it `to` another, an index, or a given `chart`."""

    function: str = ""
    to: str = ""
    index_name: str = ""
    chart: Graph | None = None


class GraphView(View):
    def build(self) -> Any:
        self._subject: _Subject | None = None
        self._earlier: list[_Subject] = []
        self._indexes: list[str] = []
        self._follows, self._imports = False, True
        self.picture: Picture | None = None
        self._title = w.named(w.label("", "bold"), "Graph title")
        self._reach = w.named(w.choice(list(_REACHES), self._draw), "Reach")
        self._back = w.button("Back", self._go_back, "quiet")
        self._body = w.frame()
        zoom = [
            w.button(sign, self._on_picture(partial(Picture.zoom, factor=factor)), "quiet")
            for sign, factor in (("−", 0.8), ("+", 1.25))
        ]
        fit = w.button("Fit", self._on_picture(Picture.fit), "quiet")
        first = w.row(self._title, self._back, w.menu_button("Show", self._menu), stretch=self._title)
        spacer = w.label()
        second = w.row(self._reach, spacer, *zoom, fit, stretch=spacer, gap=0)
        self._say(_INTRODUCTION)
        return w.frame(self._body, top=w.column(first, second, gap=2).padded(6, 10, 4, 6))

    def succeed(self, old: View) -> None:
        if isinstance(old, GraphView):
            self._subject, self._earlier = old._subject, old._earlier
            self._follows, self._imports = old._follows, old._imports
            self._reach.setSelectedIndex(old._reach.getSelectedIndex())

    def reload(self) -> None:
        def names(call: Call) -> list[str]:
            return [index.name for index in call.workspace.store.indexes.all()]

        self.run(names, lambda found: setattr(self, "_indexes", found), key="indexes", refresh=False)
        self._draw()

    def moved(self) -> None:
        if self._subject is None or self._follows:
            self._show_cursor()

    def show_calls(self, function: str) -> None:
        self._set(_Subject(function))

    def show_paths(self, start: str, end: str) -> None:
        self._set(_Subject(start, end))

    def show_index(self, name: str) -> None:
        self._set(_Subject(index_name=name))

    def show_chart(self, graph: Graph) -> None:
        self._set(_Subject(chart=graph))

    def _show_cursor(self) -> None:
        def holder(call: Call) -> str:
            facts = call.workspace.facts
            function = None if address is None else facts.function_containing(address)
            return facts.addresses.format(function.address) if function else ""

        def show(found: str) -> None:
            if found and self._subject == asked_at:  # unless something else was asked for meanwhile
                self.show_calls(found)

        address, asked_at = self.window.place().address, self._subject
        self.run(holder, show, key="cursor")

    def _set(self, subject: _Subject) -> None:
        if subject != self._subject:
            self._earlier = [*self._earlier[-50:], *filter(None, [self._subject])]
            self._subject, self._follows = subject, self._follows and subject == _Subject(subject.function)
            self._draw()

    def _go_back(self) -> None:
        self._subject, self._follows = self._earlier.pop(), False
        self._draw()

    def _draw(self) -> None:
        subject, imports, (callers, callees) = self._subject, self._imports, _REACHES[self._reach.getSelectedItem()]
        drawn = self.picture and self.picture.drawing.graph
        self._back.setVisible(bool(self._earlier))
        if subject is None:
            return
        self._reach.setVisible(subject == _Subject(subject.function))

        def draw(call: Call) -> Shapes | None:
            workspace, task = call.workspace, call.task
            ends = [resolve_function(workspace.facts, name).address for name in (subject.function, subject.to) if name]
            if subject.chart:
                graph = subject.chart
            elif subject.index_name:
                graph = calls.code_map(workspace, workspace.store.indexes.get(subject.index_name), _MOST_NODES, task)
            elif subject.to:
                graph, _ = calls.paths_between(workspace, ends[0], ends[1], task)
            else:
                graph = calls.around(workspace, ends[0], callers, callees, _MOST_NODES, task, imports=imports)
            return None if graph == drawn else Shapes(lay_out(graph))  # the same picture keeps its zoom and place

        self.run(draw, lambda shapes: self._show(shapes) if shapes else None, key="draw", failed=self._failed)

    def _show(self, shapes: Shapes) -> None:
        graph = shapes.drawing.graph
        if graph.nodes:
            self.picture = Picture(shapes, self._open, on_double_click=self._centre, menu=self._node_menu)
            self._set_body(self.picture.component)
            self.status.show(" ".join(graph.notes))
        else:
            self._say(" ".join(graph.notes))
        self._title.setText(w.never_markup(graph.title or "Chart"))

    def _failed(self, error: DragomanError) -> None:
        self._say(str(error), "bad")

    def _say(self, message: str, tone: str = "muted") -> None:
        self.picture = None
        self._title.setText("Graph")
        self._back.setVisible(bool(self._earlier))
        self.status.show("")
        self._set_body(w.column(w.paragraph(message, tone=tone), padding=12))

    def _set_body(self, content: Any) -> None:
        had_focus = self._body.isAncestorOf(self.window.tool.getToolFrame().getFocusOwner())
        w.refill(self._body, content)
        if had_focus and self.picture:
            self.picture.canvas.requestFocusInWindow()

    def _on_picture(self, act: Callable[[Picture], object]) -> w.Action:
        return lambda: act(self.picture) if self.picture else None

    def _open(self, node: Node) -> None:
        self.window.go_to(node.address)

    def _centre(self, node: Node) -> None:
        if node.address:
            self.show_calls(node.address)

    def _node_menu(self, node: Node) -> list[w.MenuItem]:
        if not node.address:
            return [("Copy Label", lambda: copy(node.label))]
        return [
            ("Go To", lambda: self._open(node)),
            ("Show Its Calls", lambda: self._centre(node)),
            ("Paths from Here…", lambda: self._ask_for_paths(node.label, "")),
            ("Paths to Here…", lambda: self._ask_for_paths("", node.label)),
            ("Add to Index…", lambda: self.window.view("indexes").ask_and_add([node.address])),
        ]

    def _ask_for_paths(self, start: str, end: str) -> None:
        fields = [w.named(w.text_field(f"{side}: a name or address"), side) for side in ("From", "To")]
        for field, text in zip(fields, (start, end), strict=True):
            field.setText(text)

        def show() -> bool:
            typed = [field.getText().strip() for field in fields]
            if all(typed):
                self.show_paths(*typed)
            return all(typed)

        dialogs.Dialog(self.component, "Paths Between Two Functions", w.column(*fields), [("Find", show)])

    def _menu(self) -> list[w.MenuItem]:
        def follow() -> None:
            self._follows = not self._follows
            self.moved()

        def imports() -> None:
            self._imports = not self._imports
            self._draw()

        def code_map(name: str) -> w.MenuItem:
            return f"Code Map of {name}", lambda: self.show_index(name)

        def with_picture(act: Callable[[Picture], object]) -> w.Action | None:
            return self._on_picture(act) if self.picture else None

        return [
            ("Calls at the Cursor", self._show_cursor),
            ("Paths Between Two Functions…", lambda: self._ask_for_paths("", "")),
            *map(code_map, self._indexes[:20]),
            None,
            ("Follow the Cursor", follow, self._follows),
            ("Imports", imports, self._imports),
            None,
            ("Copy as Mermaid", with_picture(lambda picture: copy(mermaid.write(picture.drawing.graph)))),
            ("Save as SVG…", with_picture(self._save)),
        ]

    def _save(self, picture: Picture) -> None:
        def write(file: Path) -> None:
            self.run(lambda _: write_text(file, as_svg(picture.drawing)), refresh=False)

        dialogs.choose_file(self.component, "Save as SVG", write, f"{picture.drawing.graph.title or 'chart'}.svg")
