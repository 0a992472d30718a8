"""Named tables of program items."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dragoman.errors import DragomanError, InputError
from dragoman.query import indexes
from dragoman.spreadsheet import cell_value
from dragoman.store.indexes import Index, Indexes
from dragoman.text import counted
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.tools.render import columns_of
from dragoman.ui import dialogs
from dragoman.ui import widgets as w
from dragoman.ui.preview import RowPreview
from dragoman.ui.table import Cells, Record, Table
from dragoman.ui.view import View

_INTRODUCTION = (
    "An index is a named table of functions, strings or other items, with columns of your own. Fill one from a "
    "search, from the listing's right-click menu, or by asking the assistant."
)
_EMPTY = "This index is empty. Add to it from the More menu, a search or the listing."
_NEW = "New index"


class _Shown(NamedTuple):
    everything: list[Index]
    chosen: Index | None
    cells: Cells


def _read(call: Call, wanted: int | None) -> _Shown:
    everything = call.workspace.store.indexes.all()
    chosen = next((index for index in everything if index.id == wanted), next(iter(everything), None))
    rows = indexes.index_rows(call.workspace, chosen) if chosen else []
    columns = [name for name in columns_of(rows) if name not in ("id", "type")]
    return _Shown(everything, chosen, Cells(rows, columns + ["type"] * (len({row["type"] for row in rows}) > 1)))


class IndexesView(View):
    def build(self) -> Any:
        self._everything: list[Index] = []
        self._index: Index | None = None
        self._wanted: int | None = None
        preview = RowPreview()
        self.table = Table("Index", self._open, preview.show, self._row_menu, _INTRODUCTION)
        self.table.on_key("DELETE", lambda: self._remove(self.table.selected()))
        self.table.on_key("F5", self._refresh)
        self._chooser = w.named(w.choice([], self._chosen), "Indexes")
        self._refresh_button = w.button("Refresh", self._refresh, tooltip="Run its query or script again")
        self._source = w.named(w.paragraph(style="small", tone="muted"), "Index source")
        more = w.menu_button("More", self._menu)
        bar = w.row(self._chooser, self._refresh_button, more, stretch=self._chooser)
        return w.frame(
            self.table.component, top=w.column(bar, self._source, gap=4, padding=8), bottom=preview.component
        )

    def _open(self, row: Record) -> None:
        self.window.go_to(row["address"])

    def succeed(self, old: View) -> None:
        if isinstance(old, IndexesView):
            self._wanted = old._wanted

    def reload(self) -> None:
        wanted = self._wanted
        self.run(lambda call: _read(call, wanted), self._show, key="rows")

    def _show(self, shown: _Shown) -> None:
        labels = [f"{index.name} ({index.size:,})" for index in shown.everything] or ["No indexes yet"]
        if (shown.everything, shown.chosen) != (self._everything, self._index) or not shown.chosen:
            w.set_options(self._chooser, labels, shown.everything.index(shown.chosen) if shown.chosen else 0)
        self._everything, self._index = shown.everything, shown.chosen
        self._wanted = shown.chosen and shown.chosen.id
        source = (shown.chosen.query or shown.chosen.script).strip() if shown.chosen else ""
        self._chooser.setEnabled(bool(shown.chosen))
        self._refresh_button.setVisible(bool(source))
        self._source.setVisible(bool(source))
        self._source.setText(source if len(source) < 200 else f"{source[:199]}…")
        self.table.show(shown.cells, empty=_EMPTY if shown.chosen else _INTRODUCTION)

    def _chosen(self) -> None:
        if self._everything:
            self._wanted = self._everything[self._chooser.getSelectedIndex()].id
            self.reload()

    def _menu(self) -> list[w.MenuItem]:
        index, has_rows = self._index, bool(self.table.cells.rows)

        def ask(title: str, prompt: str, on_text: Callable[[str], object], text: str = "") -> Callable[[], None]:
            return lambda: dialogs.ask_text(self.component, title, prompt, on_text, text)

        def delete() -> None:
            assert index
            question = f"Delete {index.name} and its {counted(index.size, 'row')}? This cannot be undone."
            dialogs.confirm(
                self.component,
                "Delete Index",
                question,
                "Delete",
                lambda: self._change(lambda store: store.delete(index)),
            )

        new: w.MenuItem = "New Index…", ask("New Index", "Its name:", lambda name: self._add(name, []))
        if index is None:
            return [new]
        rename = ask(
            "Rename Index",
            "Its new name:",
            lambda name: self._change(lambda store: store.rename(index, name)),
            index.name,
        )
        return [
            (
                "Add by Query…",
                ask("Add by Query", "BNQL that selects the items:", lambda text: self._add(index.name, text)),
            ),
            ("Add the Item at the Cursor", lambda: self._add_cursor(index)),
            None,
            ("Show as a Code Map", (lambda: self.window.show("graph").show_index(index.name)) if has_rows else None),
            ("Query It in Search", lambda: self.window.show("search").show_query(indexes.query_for(index))),
            ("Copy", self.table.copy if has_rows else None),
            ("Export as CSV…", self.table.export if has_rows else None),
            None,
            new,
            ("Rename…", rename),
            ("Delete…", delete),
        ]

    def _row_menu(self, rows: list[Record]) -> list[w.MenuItem]:
        if not rows:
            return []
        return [
            ("Go To", lambda: self._open(rows[0])),
            ("Set a Column…", lambda: self._ask_for_column(rows)),
            (f"Remove {counted(len(rows), 'Row')}", lambda: self._remove(rows)),
        ]

    def _change(self, change: Callable[[Indexes], object], done: Callable[[], object] = lambda: None) -> None:
        def finish(_: object) -> None:
            self.status.show("")
            done()
            self.reload()

        self.run(lambda call: change(call.workspace.store.indexes), finish, refresh=False)

    def _remove(self, rows: list[Record]) -> None:
        index, ids, removed = self._index, [row["id"] for row in rows], list[Any]()

        def offer_undo() -> None:
            undo = "Undo", lambda: self._change(lambda store: store.restore(removed))
            self.status.show(f"Removed {counted(len(ids), 'row')}.", action=undo)

        if index and ids:
            self._change(lambda store: removed.extend(store.remove(ids)), offer_undo)

    def _ask_for_column(self, rows: list[Record]) -> None:
        own = [name for name in self.table.cells.columns if name not in ("type", "address", "name", "function")]
        name, value = w.text_field("Column"), w.text_field("Value, or nothing to clear it")
        name.setText(own[-1] if own else "note")
        value.setText(str(rows[0].get(name.getText(), "")))

        def store() -> None:
            if not (column := name.getText().strip()):
                raise InputError("A column needs a name.")
            cells = indexes.as_columns({column: cell_value(value.getText()) if value.getText() else None})
            self._change(lambda store: store.set_columns([row["id"] for row in rows], cells))

        said = w.paragraph(f"For {counted(len(rows), 'row')}, which a refresh will then keep:", "small")
        dialogs.Dialog(self.component, "Set a Column", w.column(said, name, value), [("Set", store)])

    def _refresh(self) -> None:
        if self._index:
            self.run_tool(
                "manage_binary_index", {"action": "refresh", "name": self._index.name}, lambda _: self.reload()
            )

    def _add_cursor(self, index: Index) -> None:
        if (address := self.window.place().address) is not None:
            self._add(index.name, [self.program.spaces.format(address)])

    def _add(self, name: str, items: str | list[str], failed: Callable[[DragomanError], object] | None = None,
             done: Callable[[], object] = lambda: None) -> None:  # fmt: skip
        arguments = {"action": "add", "name": name, "query" if isinstance(items, str) else "targets": items}

        def add(call: Call) -> tuple[int, list[str]]:
            notes = registry.find("manage_binary_index")(call, arguments).get("notes", [])
            return call.workspace.store.indexes.get(name).id, notes

        def show(added: tuple[int, list[str]]) -> None:
            self._wanted = added[0]
            self.status.show(" ".join(added[1]))
            done()
            self.reload()

        self.run(add, show, failed=failed)

    def ask_and_add(self, items: str | list[str]) -> None:
        """`items` is a query, or addresses. This view may be hidden, and comes to the front afterwards."""
        self.run(
            lambda call: call.workspace.store.indexes.all(), lambda known: self._ask_where(items, known), refresh=False
        )

    def _ask_where(self, items: str | list[str], known: list[Index]) -> None:
        name = w.named(w.text_field("Name"), "Index name")
        last = next((at for at, index in enumerate(known, 1) if index.id == self._wanted), 0)

        def chosen() -> None:
            name.setVisible(where.getSelectedIndex() == 0)
            dialog.fit()

        def finish() -> None:
            dialog.close()
            self.window.show("indexes")

        def add() -> bool:
            at = where.getSelectedIndex()
            self._add(
                known[at - 1].name if at else name.getText(),
                items,
                lambda error: dialog.show_problem(str(error)),
                finish,
            )
            return False

        where = w.named(w.choice([], chosen), "Add to")
        w.set_options(where, [_NEW, *(index.name for index in known)], 0 if isinstance(items, str) else last)
        where.setVisible(bool(known))
        name.setVisible(where.getSelectedIndex() == 0)
        what = w.paragraph(items[:400], "code") if isinstance(items, str) else w.paragraph(_listed(items), "small")
        what.setFocusable(False)
        owner = self.window.tool.getToolFrame().getRootPane()
        dialog = dialogs.Dialog(owner, "Add to Index", w.column(what, where, name), [("Add", add)])


def _listed(addresses: list[str]) -> str:
    return f"The item at {addresses[0]}" if len(addresses) == 1 else counted(len(addresses), "item")
