"""The selected row of a table in full, since a narrow pane cuts its cells."""

from dragoman.text import one_line
from dragoman.ui import widgets as w
from dragoman.ui.swing import Throttle
from dragoman.ui.table import Record

_LONGEST_VALUE = 240
_DOUBLE_CLICK_MILLISECONDS = 500
_MOST_COLUMNS = 6
_IN_THE_TITLE = ("id", "type", "address", "name", "score", "line")


class RowPreview:
    def __init__(self) -> None:
        self._text = w.column(gap=1).padded(5, 10, 5, 10)
        self.component = w.named(w.column(w.rule(), self._text, gap=0), "Selected row")
        self.component.setVisible(False)
        self._rows: list[Record] = []
        self._fill_soon = Throttle(_DOUBLE_CLICK_MILLISECONDS, self._fill)

    def show(self, rows: list[Record]) -> None:
        """It appears a moment late, so that it does not cover a row between the two clicks that open it."""
        self._rows = rows
        self._fill() if self.component.isVisible() else self._fill_soon()

    def _fill(self) -> None:
        rows = self._rows
        self.component.setVisible(len(rows) == 1)
        if len(rows) == 1:
            row = rows[0]
            title = f"{row['type']} {one_line(str(row.get('name') or row.get('address') or ''), _LONGEST_VALUE)}"
            rest = [(name, value) for name, value in row.items() if name not in _IN_THE_TITLE and value is not None]
            lines = [one_line(f"{name}: {value}", _LONGEST_VALUE) for name, value in rest[:_MOST_COLUMNS]]
            details = [w.paragraph("\n".join(lines), "small", "muted")] if lines else []
            self._text.replaceFrom(0, w.paragraph(title, "small"), *details)
