"""Rows of plain data in Ghidra's own table, with its sorting, filter and keys."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from docking.widgets.table import GTable, GTableFilterPanel

from dragoman.spreadsheet import as_text, write_csv
from dragoman.text import one_line
from dragoman.tools.render import columns_of
from dragoman.ui import dialogs, theme
from dragoman.ui import widgets as w
from dragoman.ui.swing import COMMAND, RowsModel, Widgets, copy, guarded

Record = dict[str, Any]

_LONGEST_CELL = 400
_SAMPLED_ROWS = 100
_LEAST_LETTERS = 12  # enough for an address or a generated name


class Cells:
    """Rows made ready for a table. For thousands of rows, make it off the Swing thread."""

    def __init__(self, rows: Sequence[Record], columns: Sequence[str] | None = None) -> None:
        self.rows = list(rows)
        self.columns = list(columns_of(self.rows) if columns is None else columns)
        self.kinds = "".join(map(self._kind, self.columns))
        self.joined = "".join(f"{_cell(row.get(name))}\0" for row in self.rows for name in self.columns)

    def _kind(self, name: str) -> str:
        values = [row[name] for row in self.rows if row.get(name) is not None]
        if values and all(type(value) in (int, float) and math.isfinite(value) for value in values):
            return "n"
        return "a" if values and all("0x" in str(value) and " " not in str(value) for value in values[:50]) else "t"


def _cell(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "yes" * bool(value)
    if isinstance(value, list):
        return one_line(", ".join(map(_cell, value)), _LONGEST_CELL)
    text = json.dumps(value) if isinstance(value, dict) else str(round(value, 3) if isinstance(value, float) else value)
    return w.never_markup(one_line(text, _LONGEST_CELL))


class Table:
    """A double click or Return opens a row. The menu has `menu(selected rows)`, then Copy and Export."""

    def __init__(
        self,
        name: str,
        on_open: Callable[[Record], object] | None = None,
        on_select: Callable[[list[Record]], object] | None = None,
        menu: Callable[[list[Record]], Sequence[w.MenuItem]] = lambda _: (),
        empty: str = "Nothing to show.",
    ) -> None:
        self.component = w.frame()
        self.cells = Cells([])
        self.table: Any = None  # the GTable, which is replaced when the columns change
        self._name = name
        self._on_open = on_open
        self._on_select = on_select
        self._menu = menu
        self._keys: dict[str, w.Action] = {"ENTER": self._open, f"{COMMAND} C": self.copy}
        self._empty = empty
        self._filter: Any = None
        self._filling = False
        self.show([])

    def on_key(self, key: str, action: w.Action) -> None:
        self._keys[key] = action
        if self.table is not None:
            w.on_key(self.table, key, action)

    def show(self, rows: Sequence[Record] | Cells, columns: Sequence[str] | None = None, empty: str = "") -> None:
        """Sorting and the filter stay while the columns do, and the selection follows each row's `id` or `address`."""
        cells = rows if isinstance(rows, Cells) else Cells(rows, columns)
        old, chosen = self.cells, {_identity(row) for row in self.selected()}
        self.cells, self._empty = cells, empty or self._empty
        same_shape = self.table is not None and (old.columns, old.kinds) == (cells.columns, cells.kinds)
        if same_shape and cells.rows and old.joined == cells.joined:
            return
        self._filling = True
        if not (same_shape and cells.rows):
            self._build()
        if cells.rows:
            self._model.setCells(cells.joined)
            self.select(lambda row: _identity(row) in chosen, scroll=False)
        self._filling = False
        self._selection_changed()

    def _build(self) -> None:
        if self._filter is not None:
            self._filter.dispose()
        self.table = self._filter = None
        if self.cells.rows:
            w.refill(self.component, self._new_table())
        else:
            w.refill(self.component, w.column(w.paragraph(self._empty, tone="muted"), padding=12))

    def _new_table(self) -> Any:
        headings = [w.never_markup(one_line(name, 60).replace("_", " ").capitalize()) for name in self.cells.columns]
        self._model = RowsModel(headings, self.cells.kinds)
        table = self.table = w.named(GTable(self._model), self._name)
        self._filter = GTableFilterPanel(table, self._model)
        table.setAutoLookupColumn(-1)
        letter, sample = table.getFontMetrics(theme.font()).charWidth("0"), self.cells.rows[:_SAMPLED_ROWS]
        for index, name in enumerate(self.cells.columns):
            width = letter * min(40, max(len(name) + 1, *(len(_cell(row.get(name))) for row in sample))) + 14
            column = table.getColumnModel().getColumn(index)
            column.setPreferredWidth(width)
            column.setMinWidth(min(width, letter * _LEAST_LETTERS + 14))
        table.getSelectionModel().addListSelectionListener(guarded(self._selection_changed))
        Widgets.onClick(table, 2, guarded(self._open))
        Widgets.onPopup(table, guarded(self._show_menu, with_arguments=True))
        for key, action in self._keys.items():
            w.on_key(table, key, action)
        return w.frame(Widgets.fitOrScroll(w.scrolling(table), table), bottom=self._filter)

    def selected(self) -> list[Record]:
        return [] if self.table is None else [self.cells.rows[line.index] for line in self._filter.getSelectedItems()]

    def visible(self) -> list[Record]:
        """As sorted and filtered."""
        count = 0 if self.table is None else self.table.getRowCount()
        return [self.cells.rows[self._filter.getRowObject(row).index] for row in range(count)]

    def select(self, wanted: Callable[[Record], bool], *, scroll: bool = True) -> None:
        indexes = {index for index, row in enumerate(self.cells.rows) if wanted(row)}
        if indexes and self.table is not None:
            self.table.clearSelection()
            for row in range(self.table.getRowCount()):
                if self._filter.getRowObject(row).index in indexes:
                    self.table.addRowSelectionInterval(row, row)
            if scroll:
                self.table.scrollToSelectedRow()

    def copy(self) -> None:
        copy(as_text(self._shown_columns(self.selected() or self.visible()), "excel-tab"))

    def export(self) -> None:
        rows = self._shown_columns(self.visible())
        dialogs.choose_file(self.component, "Export as CSV", lambda file: write_csv(file, rows), f"{self._name}.csv")

    def _shown_columns(self, rows: list[Record]) -> list[Record]:
        return [{name: row.get(name) for name in self.cells.columns} for row in rows]

    def _selection_changed(self) -> None:
        if self._on_select and not self._filling:
            self._on_select(self.selected())

    def _open(self) -> None:
        if self._on_open and (rows := self.selected()):
            self._on_open(rows[0])

    def _show_menu(self, event: Any) -> None:
        row = self.table.rowAtPoint(event.getPoint())
        if row >= 0 and not self.table.isRowSelected(row):
            self.table.setRowSelectionInterval(row, row)
        own = list(self._menu(self.selected()))
        items = [*own, *[None] * bool(own), ("Copy", self.copy), ("Export as CSV…", self.export)]
        w.show_menu(self.table, items, event.getX(), event.getY())


def _identity(row: Record) -> Any:
    return row["id"] if "id" in row else (row.get("address"), row.get("name"))
