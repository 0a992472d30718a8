"""The selected row of a table in full, since a narrow pane cuts its cells."""

from dragoman.text import one_line
from dragoman.ui import widgets as w
from dragoman.ui.table import Record

_LONGEST_VALUE = 240
_MOST_COLUMNS = 6
_IN_THE_TITLE = ("id", "type", "address", "name", "score", "line")


class RowPreview:
    def __init__(self) -> None:
        self._text = w.column(gap=1).padded(5, 10, 5, 10)
        self.component = w.named(w.column(w.rule(), self._text, gap=0), "Selected row")
        self.show([])

    def show(self, rows: list[Record]) -> None:
        self.component.setVisible(len(rows) == 1)
        if len(rows) == 1:
            row = rows[0]
            title = f"{row['type']} {one_line(str(row.get('name') or row.get('address') or ''), _LONGEST_VALUE)}"
            rest = [(name, value) for name, value in row.items() if name not in _IN_THE_TITLE and value is not None]
            lines = [one_line(f"{name}: {value}", _LONGEST_VALUE) for name, value in rest[:_MOST_COLUMNS]]
            details = [w.paragraph("\n".join(lines), "small", "muted")] if lines else []
            self._text.replaceFrom(0, w.paragraph(title, "small"), *details)
