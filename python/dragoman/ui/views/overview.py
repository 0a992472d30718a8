"""What the program is, which functions to review first, and the traces and emulations that start from there."""

from collections.abc import Callable
from typing import Any

from dragoman.tools.call import Call
from dragoman.ui import dialogs
from dragoman.ui import widgets as w
from dragoman.ui.overview import pages
from dragoman.ui.table import Cells, Record, Table
from dragoman.ui.view import View

_MOST_ROWS = 50_000
_MOST_STEPS = 200
_SUMMARY, _RANKING, _RESULT = "Summary", "Ranking", "Last result"
# Each table's rows, as a key of the overview or a BNQL query, and its columns.
_TABLES = {
    "Indicators": ("indicators", ["address", "kind", "value"]),
    "Crypto constants": ("crypto", ["address", "algorithm", "function"]),
    "Sections": ("sections", ["name", "size", "permissions", "entropy"]),
    "Functions": ("/function", ["address", "name", "size"]),
    "Strings": ("/string", ["address", "value"]),
    "Imports": ("/import", ["name", "callers", "library"]),
    "Types": ("/type", ["name", "kind", "size"]),
    "Globals": ("/datavar", ["address", "name", "data_type"]),
}
_PAGES = [_SUMMARY, _RANKING, *_TABLES, _RESULT]


class OverviewView(View):
    def build(self) -> Any:
        self._overview: Record | None = None
        self._ranking: list[Record] | None = None
        self._coverage = 0.0
        self._redraw: tuple[str, Record, Callable[..., list[Any]] | None] | None = None  # the last result
        self._wanted = ""  # the function to select once the ranking is there
        self._page = w.named(w.choice(_PAGES, self._page_chosen), "Overview page")
        self._summary = w.named(w.column(gap=12, padding=10), "Summary")
        self._result = w.named(
            w.column(w.paragraph("Trace or emulate something first.", tone="muted"), gap=10, padding=10), "Result"
        )
        self._signals = w.named(w.column(gap=8, padding=10), "Signals")
        self.ranking = Table("Ranking", self._open, self._show_signals, self._menu, "Following the data flow…")
        self.table = Table("Rows", self._open, menu=self._menu)
        self._bodies = {
            _SUMMARY: w.scrolling(self._summary),
            _RANKING: w.split(self.ranking.component, w.scrolling(self._signals), 0.45),
            _RESULT: w.scrolling(self._result),
        }
        self._body = w.frame(self._bodies[_SUMMARY])
        trace = w.menu_button("Trace", lambda: self._trace_items(self._cursor()), "quiet", "From the cursor")
        emulate = w.menu_button("Emulate", lambda: self._emulate_items(self._cursor()), "quiet", "At the cursor")
        return w.frame(
            self._body, top=w.column(w.row(self._page, trace, emulate, stretch=self._page, gap=4), padding=8)
        )

    def succeed(self, old: View) -> None:
        if isinstance(old, OverviewView):
            self._wanted = next((row["address"] for row in old.ranking.selected()), "")
            if old._redraw:
                self._show_result(*old._redraw)
            self.open_page(old._shown_page())

    def reload(self) -> None:
        def glance(call: Call) -> Record:
            from dragoman.analysis.overview import overview

            return overview(call.workspace.facts, {})

        def everything(call: Call) -> tuple[Record, Cells]:
            from dragoman.analysis.triage import triage

            result = triage(call.workspace, call.task)
            return result, Cells(result["ranking"], ["score", "band", "name"])

        def glanced(overview: Record) -> None:
            self._overview = overview
            self._show_summary()
            self.run(everything, self._show_triage, key="triage")

        if self._overview is None:  # the data flow of a large program takes a while
            self.run(glance, glanced, key="triage")
        else:
            self.run(everything, self._show_triage, key="triage")
        self._fill_table()

    def _show_triage(self, found: tuple[Record, Cells]) -> None:
        result, cells = found
        if (result["overview"], result["ranking"]) != (self._overview, self._ranking):
            self._overview, self._ranking = result["overview"], result["ranking"]
            self._coverage = result["coverage"]["score"]
            self._show_summary()
            self.ranking.show(cells, empty="No function has a signal, which does not mean safe.")
            self._fill_table()
            self._select_wanted()

    def _show_summary(self) -> None:
        if self._overview:
            self._summary.replaceFrom(
                0, *pages.summary(self._overview, self._ranking, self.window.go_to, self.open_page)
            )

    def _shown_page(self) -> str:
        return _PAGES[self._page.getSelectedIndex()]

    def open_page(self, page: str, function: str = "") -> None:
        self._wanted = function or self._wanted
        self._page.setSelectedIndex(_PAGES.index(page))

    def _page_chosen(self) -> None:
        w.refill(self._body, self._bodies.get(self._shown_page(), self.table.component))
        self.status.show("")
        self._fill_table()
        self._select_wanted()

    def _select_wanted(self) -> None:
        if self._ranking and self._shown_page() == _RANKING and (self._wanted or not self.ranking.selected()):
            wanted, self._wanted = self._wanted or self._ranking[0]["address"], ""
            self.ranking.select(lambda row: row["address"] == wanted)

    def _fill_table(self) -> None:
        if (page := self._shown_page()) not in _TABLES:
            return
        source, columns = _TABLES[page]
        known = (self._overview or {}).get(source, [])

        def rows(call: Call) -> Cells:
            from dragoman.query.run import run_query

            is_query = source.startswith("/")
            return Cells(run_query(call.workspace, source, call.task, _MOST_ROWS).rows if is_query else known, columns)

        self.run(rows, lambda cells: self.table.show(cells, empty=f"No {page.lower()} were found."), key="table")

    def _show_signals(self, rows: list[Record]) -> None:
        caution = f"A score is a priority for review, not a verdict. Coverage: {self._coverage:.0%}."
        parts = pages.signals(rows[0], self.window.go_to, self._show_path) if rows else []
        self._signals.replaceFrom(0, *parts, w.paragraph(caution, "small", "muted"))

    def _open(self, row: Record) -> None:
        if row.get("type") != "type":
            self.window.go_to(row["address"])
            return
        sql = "SELECT definition FROM types WHERE name = ?"
        self.run(
            lambda call: call.workspace.facts.value(sql, (row["name"],)) or "",
            lambda definition: dialogs.show_text(self.component, "Type", definition, "c"),
        )

    def _cursor(self) -> str:
        address = self.window.place().address
        return "" if address is None else self.program.spaces.format(address)

    def _menu(self, rows: list[Record]) -> list[w.MenuItem]:
        address = rows[0].get("address") if rows else None
        if not address:
            return []
        is_code = "score" in rows[0] or rows[0].get("type") == "function"
        traces = self._trace_items(address)[0 if is_code or rows[0].get("type") == "import" else 1 : 3]
        return [("Go To", lambda: self._open(rows[0])), *traces, *(self._emulate_items(address)[:2] if is_code else [])]

    def _trace_items(self, address: str) -> list[w.MenuItem]:
        def item(label: str, direction: str) -> w.MenuItem:
            return label, (lambda: self.trace(address, direction)) if address else None

        return [
            item("Paths Through Here", "paths"),
            item("Where It Comes From", "backward"),
            item("Where It Goes", "forward"),
            None,
            ("All Paths from Input", lambda: self.trace("", "paths")),
        ]

    def _emulate_items(self, address: str) -> list[w.MenuItem]:
        return [
            ("Run Function…", (lambda: self.ask_and_emulate(address)) if address else None),
            ("Decode Its Strings", (lambda: self.decode(address)) if address else None),
            None,
            ("Decode All Hidden Strings", lambda: self.decode("")),
        ]

    def trace(self, address: str, direction: str) -> None:
        title = {"paths": "Paths through", "backward": "Backward from", "forward": "Forward from"}[direction]
        arguments = {"target": address, "direction": direction, "limit": 10 if direction == "paths" else _MOST_STEPS}
        self._run_and_show(
            f"{title} {address}" if address else "Paths from input", "trace_data_flow", arguments, pages.trace
        )

    def _show_path(self, finding: int) -> None:
        def spell_out(call: Call) -> Record:
            from dragoman.analysis.flow.whole import Flow
            from dragoman.analysis.trace import paths

            return paths(Flow(call.workspace, call.task), "", 1, only=finding)

        self.run(spell_out, lambda result: self._show_result("Path", result, pages.trace), key="result")

    def ask_and_emulate(self, address: str) -> None:
        box = w.named(w.text_area("One argument on each line", style="code"), "Arguments")
        about = w.paragraph(
            "Each is a number, text, hex:4142ff, buffer:64 or &name. Nothing runs on this machine.", "small", "muted"
        )

        def start() -> None:
            arguments = {"target": address, "args": [line for line in str(box.getText()).splitlines() if line.strip()]}
            self._run_and_show(f"Emulation at {address}", "emulate_function", arguments, pages.emulation)

        dialogs.Dialog(
            self.component, "Run Function", w.column(about, w.scrolling(box, outlined=True)), [("Run", start)]
        )

    def decode(self, address: str) -> None:
        self._run_and_show("Decoded strings", "decode_strings", {"target": address}, None)

    def _run_and_show(self, title: str, tool: str, arguments: Record, page: Callable[..., list[Any]] | None) -> None:
        self.run_tool(tool, arguments, lambda result: self._show_result(title, result, page), key="result")

    def _show_result(self, title: str, result: Record, page: Callable[..., list[Any]] | None) -> None:
        self._redraw, go = (title, result, page), self.window.go_to
        parts = page(result, go) if page else pages.decoded(result, go, lambda: self.window.show("changes"))
        notes = [w.paragraph(note, "small", "muted") for note in result.get("notes", ())]
        self._result.replaceFrom(0, w.paragraph(title, "bold"), *parts, *notes)
        self.open_page(_RESULT)
