"""BNQL, and search by meaning, text, pattern and bytes, with their results in a table."""

from typing import Any, NamedTuple

from dragoman.errors import Cancelled, DragomanError
from dragoman.query.complete import completions, word_start
from dragoman.query.run import run_query
from dragoman.query.tree import LocatedError
from dragoman.search.run import search
from dragoman.text import counted, one_line
from dragoman.tools.call import Call
from dragoman.tools.render import columns_of
from dragoman.ui import theme
from dragoman.ui import widgets as w
from dragoman.ui.completer import Completer, Completion
from dragoman.ui.preview import RowPreview
from dragoman.ui.swing import COMMAND, copy
from dragoman.ui.table import Cells, Record, Table
from dragoman.ui.view import View
from dragoman.workspace.base import is_partial

_MOST_ROWS = 50_000
_MOST_BY_MEANING = 50
_LONGEST_HISTORY = 50
_BNQL = "bnql"


class _Mode(NamedTuple):
    label: str
    about: str
    examples: tuple[str, ...]


_MODES = {
    _BNQL: _Mode(
        "BNQL",
        "Ask about the whole program. Tab completes a word, and Up recalls a search.",
        (
            "/import/sort(@callers, desc)",
            "/string[@value ~= '(?i)password|key']/used-by::function",
            "/call[@name == 'memcpy' and argument[@position == 3 and not @constant]]",
            "/datavar[entropy(.) > 6.5]",
        ),
    ),
    "meaning": _Mode("Meaning", "Say what a function does. It needs no model.", ("checks a password", "opens a file")),
    "literal": _Mode("Text", "Find text in pseudo-C, strings, names and comments.", ("error",)),
    "regex": _Mode("Regex", "Find a pattern in pseudo-C, strings, names and comments.", (r"memcpy\(.*param_\d",)),
    "bytes": _Mode("Bytes", "Find bytes in hex, with ?? for any.", ("48 8b ?? 24",)),
}


class _Search(NamedTuple):
    mode: str
    text: str


class _Found(NamedTuple):
    cells: Cells
    total: int
    notes: list[str]


def _find(call: Call, wanted: _Search) -> _Found:
    if wanted.mode == _BNQL:
        found = run_query(call.workspace, wanted.text, call.task, _MOST_ROWS)
        rows, total, notes = found.rows, found.total, found.notes
    else:
        limit = _MOST_BY_MEANING if wanted.mode == "meaning" else _MOST_ROWS
        result = search(call.workspace, wanted.text, wanted.mode, (), limit, call.task)
        rows, total, notes = result["rows"], result["total"], result["notes"]
    return _Found(Cells(rows, _columns(rows)), total, call.workspace.notes() + notes)


def _columns(rows: list[Record]) -> list[str]:
    """Without those that would only repeat themselves, since the pane is narrow."""
    types = {row["type"] for row in rows}
    has_reasons = bool(rows) and "why" in rows[0]
    needless = {
        "score",
        "line",
        *(["type"] if len(types) == 1 or has_reasons else []),
    }
    needless |= {"name"} if types == {"string"} and not has_reasons else set()
    return [
        name for name in columns_of(rows) if name not in needless and any(row.get(name) is not None for row in rows)
    ]


class SearchView(View):
    def build(self) -> Any:
        self._shown: _Search | None = None
        self._history: list[_Search] = []  # the newest first
        self._is_running = self._is_outdated = False
        self._typing = True
        self._settled = ""  # text that was put there or searched for, which needs no completions
        self.field = w.named(w.text_field("Type, then press Return", self.search), "Search text")
        self.field.setFont(theme.font("code"))
        self._completer = Completer(self.field, self._complete, eager=False)
        w.on_key(self.field, "UP", lambda: self._recall(1))
        w.on_key(self.field, "DOWN", lambda: self._recall(-1))
        w.on_key(
            self.field, "control SPACE", lambda: self._complete(self.field.getText(0, self.field.getCaretPosition()))
        )
        self._mode = w.named(w.choice([mode.label for mode in _MODES.values()], self._mode_changed), "Search mode")
        self._summary = w.named(w.label("", "small", "muted"), "Search summary")
        self._add = w.button("Add to Index…", lambda: self._add_to_index([]), "quiet")
        preview = RowPreview()
        self.table = Table("Results", self._open, preview.show, self._menu, "Nothing matches.")
        self._results = w.frame(self.table.component, bottom=preview.component)
        self._body = w.frame()
        history = w.menu_button("History", self._history_menu, "quiet")
        second = w.row(self._mode, self._summary, history, self._add, stretch=self._summary, gap=4)
        root = w.frame(self._body, top=w.column(self.field, second, gap=4, padding=8))
        w.on_key(root, f"{COMMAND} L", self.field.requestFocusInWindow, inside=True)
        self._show_help()
        return root

    def succeed(self, old: View) -> None:
        if isinstance(old, SearchView):
            self._put(old._typed())
            self._shown = old._shown

    def reload(self) -> None:
        """The results follow the program, so a rename shows in them. A search under way is left to finish."""
        self.run(self._stored_history, self._set_history, key="history", refresh=False)
        self._is_outdated = self._is_running
        if self._shown and not self._is_running:
            self._run(self._shown)

    def show_query(self, bnql: str) -> None:
        self._start(_Search(_BNQL, bnql.strip()))
        self.field.requestFocusInWindow()

    def search(self) -> None:
        wanted = self._typed()
        if not wanted.text.strip():
            self._shown = None
            self._show_help()
            return
        self._shown, self._settled = wanted, wanted.text
        self._history = [wanted, *(earlier for earlier in self._history if earlier != wanted)][:_LONGEST_HISTORY]
        self._store_history()
        self._summary.setText("Searching…")
        self._run(wanted)

    def _typed(self) -> _Search:
        return _Search(list(_MODES)[self._mode.getSelectedIndex()], self.field.getText())

    def _put(self, search: _Search) -> None:
        self._typing, self._settled = False, search.text
        self._mode.setSelectedIndex(list(_MODES).index(search.mode))
        self.field.setText(search.text)
        self._typing = True
        if self._shown is None:
            self._show_help()

    def _start(self, search: _Search) -> None:
        self._put(search)
        self.search()

    def _mode_changed(self) -> None:
        if self._typing:
            self._shown = None
            self._show_help()
            self.field.requestFocusInWindow()

    def _run(self, wanted: _Search) -> None:
        self._is_running, self._is_outdated = True, False
        self.run(lambda call: _find(call, wanted), self._show, key="search", failed=self._failed)

    def _set_body(self, content: Any, summary: str = "") -> None:
        self._summary.setText(summary)
        self._add.setVisible(bool(summary) and bool(self.table.cells.rows))
        w.refill(self._body, content)

    def _show(self, found: _Found) -> None:
        self._is_running = False
        if self._shown:
            self.table.show(found.cells)
            cut = f"{len(found.cells.rows):,} of " * (found.total > len(found.cells.rows))
            self._set_body(self._results, cut + counted(found.total, "row"))
            again = ("Search Again", self.reload) if is_partial(found.notes) else None
            self.status.show(" ".join(found.notes), action=again)
            if self._is_outdated:
                self._run(self._shown)

    def _show_help(self) -> None:
        name = self._typed().mode
        examples = [self._example(_Search(name, text)) for text in _MODES[name].examples]
        self._set_body(
            w.scrolling(w.column(w.paragraph(_MODES[name].about, tone="muted"), *examples, gap=8).padded(4, 10, 8, 10))
        )
        self.status.show("")

    def _example(self, search: _Search) -> Any:
        text = w.paragraph(search.text, "code")
        return w.card(
            w.row(text, w.button("Try", lambda: self._start(search), "link"), stretch=text),
            fill="surface",
            outline=None,
        )

    def _failed(self, error: DragomanError) -> None:
        shown, self._shown, self._is_running = self._shown, None, False
        is_located = isinstance(error, LocatedError) and shown == self._typed()
        message = error.reason if isinstance(error, LocatedError) and is_located else str(error)
        self._set_body(
            w.column(w.paragraph(message, tone="muted" if isinstance(error, Cancelled) else "bad"), padding=10)
        )
        self.status.show("")
        if isinstance(error, LocatedError) and is_located:
            text = self.field.getText()
            start = min(error.at, len(text))
            end = next(
                (at for at in range(start + 1, len(text)) if not (text[at].isalnum() or text[at] in "_-")), len(text)
            )
            self.field.select(*(len(text[:at].encode("utf-16-le")) // 2 for at in (start, end)))

    def _open(self, row: Record) -> None:
        self.window.go_to(row.get("address"))

    def _menu(self, rows: list[Record]) -> list[w.MenuItem]:
        first = rows[0] if rows else {}
        address, is_code = first.get("address"), first.get("type") in ("function", "import")
        at = f"/at('{address}')"
        return [
            ("Go To", address and (lambda: self._open(first))),
            ("Find References", address and (lambda: self.show_query(f"{at}/referenced-by::*"))),
            ("Find Similar Functions", (lambda: self.show_query(f"/similar('{address}')")) if is_code else None),
            ("Show Call Graph", (lambda: self.window.show("graph").show_calls(address)) if is_code else None),
            ("Add Selected to Index…", address and (lambda: self._add_to_index(rows))),
            ("Copy Search", lambda: copy(self._shown.text if self._shown else "")),
        ]

    def _add_to_index(self, rows: list[Record]) -> None:
        """A whole BNQL result goes in as its query, so that the index can be refreshed."""
        as_query = not rows and self._shown and self._shown.mode == _BNQL and self._shown.text
        addresses = [row["address"] for row in rows or self.table.visible() if row.get("address")]
        self.window.view("indexes").ask_and_add(as_query or addresses)

    def _complete(self, text: str) -> None:
        def find(call: Call) -> list[Completion]:
            indexes = tuple(index.name for index in call.workspace.store.indexes.all())
            start = word_start(text, len(text))
            return [Completion(start, word) for word in completions(call.workspace.facts, text, len(text), indexes)]

        def offer(found: list[Completion]) -> None:
            self._completer.offer(text, found if self.field.getText() != self._settled else [])

        if self._typed().mode == _BNQL:
            self.run(find, offer, key="complete", refresh=False)

    @staticmethod
    def _stored_history(call: Call) -> list[_Search]:
        return [_Search(*item) for item in call.workspace.store.preference("searches", []) if item[0] in _MODES]

    def _set_history(self, stored: list[_Search]) -> None:
        self._history = self._history or stored

    def _store_history(self) -> None:
        history = self._history
        self.run(lambda call: call.workspace.store.set_preference("searches", history), refresh=False)

    def _recall(self, steps: int) -> None:
        typed = self._typed()
        wanted = (self._history.index(typed) if typed in self._history else -1) + steps
        if 0 <= wanted < len(self._history):
            self._put(self._history[wanted])

    def _history_menu(self) -> list[w.MenuItem]:
        def item(search: _Search) -> w.MenuItem:
            return f"{_MODES[search.mode].label}: {one_line(search.text, 70)}", lambda: self._start(search)

        def clear() -> None:
            self._history = []
            self._store_history()

        return [*map(item, self._history[:20]), None, ("Clear History", clear)] if self._history else [("Empty", None)]
