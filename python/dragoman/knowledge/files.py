"""Reads the data files."""

from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).with_name("data")


def _grouped_lines(pattern: str) -> Iterator[tuple[str, str]]:
    """Each line with the `## group` that it stands under. Blank lines and comments are left out."""
    for path in sorted(FOLDER.glob(pattern)):
        group = ""
        for line in path.read_text("utf-8").splitlines():
            if line.startswith("## "):
                group = line[3:]
            elif line and not line.startswith("#"):
                yield group, line


def lines(pattern: str) -> list[str]:
    return [line for _, line in _grouped_lines(pattern)]


def rows(pattern: str) -> list[list[str]]:
    """The group, then the line's columns."""
    return [[group, *line.split("\t")] for group, line in _grouped_lines(pattern)]
