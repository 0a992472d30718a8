"""Tables for spreadsheets, in which a binary's text must not become a formula."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from dragoman.files import write_text
from dragoman.text import visible

# Where the list separator is a semicolon, Excel also starts a cell after each of those, and after a line break.
_FORMULA_START = re.compile(r'^(?=\t|\s*[-=+@＝＋－＠])|(?<=[;\n])(?="*[-=+@＝＋－＠])')


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = visible(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return _FORMULA_START.sub("'", text)


def as_text(rows: list[dict[str, Any]], dialect: str = "excel") -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    output = io.StringIO()
    writer = csv.writer(output, dialect, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return output.getvalue()


def write_csv(file: Path, rows: list[dict[str, Any]]) -> Path:
    return write_text(file, "\ufeff" + as_text(rows))  # Excel needs the BOM to read UTF-8


def cell_value(typed: str) -> str | int | float:
    """A number where that is what was typed, so that the column sorts and compares as one."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", typed.strip()):
        return float(typed) if "." in typed else int(typed)
    return typed
