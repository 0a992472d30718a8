"""A document's parts, written as HTML or as Markdown. Whatever text they hold stays text."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dragoman.evidence.document import markdown_text
from dragoman.reports import mermaid
from dragoman.reports.graph import Graph
from dragoman.reports.layout import lay_out
from dragoman.reports.svg import as_svg
from dragoman.text import fenced, one_line
from dragoman.tools.render import columns_of

_LONGEST_CELL = 600


@dataclass
class Heading:
    text: str


@dataclass
class Prose:
    markdown: str  # in which foreign text is already escaped


@dataclass
class Table:
    rows: list[dict[str, Any]]
    folded: bool = False
    most: int | None = 300

    @property
    def columns(self) -> list[str]:
        return columns_of(self.rows[: self.most])

    @property
    def headings(self) -> list[str]:
        return [one_line(name, 60).replace("_", " ").capitalize() for name in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        columns = self.columns
        return [[_cell(row.get(name)) for name in columns] for row in self.rows[: self.most]]

    @property
    def remainder(self) -> str:
        left_out = len(self.rows) - len(self.rows[: self.most])
        return f"{left_out:,} more rows are left out." if left_out else ""


@dataclass
class Item:
    """A ranked function, which diagrams link to."""

    address: str
    name: str
    band: str
    summary: str
    table: Table
    is_open: bool


Block = str | Heading | Prose | Table | Item | Graph


@dataclass
class Section:
    title: str
    blocks: list[Block]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return one_line(", ".join(map(_cell, value)), _LONGEST_CELL)
    if value is None or isinstance(value, bool):
        return {None: "", True: "yes", False: "no"}[value]
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)
    return one_line(f"{value:.15g}" if isinstance(value, float) else text, _LONGEST_CELL)


def as_html(title: str, byline: str, sections: list[Section]) -> str:
    from jinja2 import Environment, StrictUndefined
    from markdown_it import MarkdownIt
    from markupsafe import Markup

    ranked = {block.address for section in sections for block in section.blocks if isinstance(block, Item)}
    prose = MarkdownIt("js-default", {"html": False}).disable(["image", "link", "reference", "autolink"])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "line": one_line,
        "prose": lambda text: Markup(prose.render(text)),
        "svg": lambda graph: Markup(as_svg(lay_out(graph), lambda node: f"at-{node.id}" * (node.id in ranked))),
    }
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.render(title=title, byline=byline, sections=sections)


def as_markdown(title: str, byline: str, sections: list[Section]) -> str:
    parts = [f"# {markdown_text(title)}", byline]
    for section in sections:
        parts += [f"## {section.title}", *map(_markdown, section.blocks)]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _markdown(block: Block) -> str:
    if isinstance(block, Table):
        rows = [
            map(markdown_text, block.headings),
            ["---"] * len(block.columns),
            *(map(markdown_text, row) for row in block.cells),
        ]
        return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", block.remainder])
    if isinstance(block, Item):
        heading = f"### {markdown_text(block.name)} at {markdown_text(block.address)}"
        return "\n\n".join([heading, f"{block.band.capitalize()}: {block.summary}.", _markdown(block.table)])
    if isinstance(block, Graph):
        return "\n\n".join([f"### {markdown_text(block.title)}", fenced(mermaid.write(block), "mermaid"), *block.notes])
    if isinstance(block, Heading):
        return f"### {markdown_text(block.text)}"
    return block.markdown if isinstance(block, Prose) else markdown_text(block)
