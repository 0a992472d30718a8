"""Turns a tool's result into compact text, for a model or a terminal."""

import json
from typing import Any

from dragoman.text import one_line, visible

_LONGEST_CELL = 300


def render(result: Any) -> str:
    if isinstance(result, list):
        return table(result) if result and all(isinstance(row, dict) for row in result) else _cell(result)
    if not isinstance(result, dict):
        return visible(result) if isinstance(result, str) else _cell(result)
    lines = []
    for key, value in result.items():
        name = one_line(str(key))
        if key == "notes" and isinstance(value, list):
            lines += [f"Note: {_cell(note, 0)}" for note in value]
        elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            lines.append(f"{name}:\n{table(value)}")
        elif isinstance(value, str) and "\n" in value:
            lines.append(f"{name}:\n{visible(value)}")
        else:
            lines.append(f"{name}: {_cell(value, 0) or 'none'}")
    return "\n".join(lines)


def columns_of(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def table(rows: list[dict[str, Any]]) -> str:
    """A lone row is given whole, so that a narrower query reads a cell that was cut."""
    columns, limit = columns_of(rows), _LONGEST_CELL if len(rows) > 1 else 0
    lines = [" | ".join(one_line(str(column)) for column in columns)]
    for row in rows:
        cells = [_cell(row.get(column), limit) for column in columns]
        while cells and not cells[-1]:
            cells.pop()
        lines.append(" | ".join(cells))
    return "\n".join(lines)


def _cell(value: Any, limit: int = _LONGEST_CELL) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(f"[{_cell(item, limit)}]" if isinstance(item, list) else _cell(item, limit) for item in value)
    if isinstance(value, float):
        return f"{value:.15g}"  # every digit but the noise of binary fractions
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str), limit)
