"""A Mermaid flowchart in an answer, drawn offline."""

from collections.abc import Callable
from typing import Any

from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.reports import mermaid
from dragoman.reports.layout import lay_out
from dragoman.ui.picture import Picture, Shapes


def prepare(text: str, facts: Facts | None = None) -> Shapes | None:
    """Off the Swing thread. None for what is not a whole flowchart. With `facts`, nodes lead to what they name."""
    try:
        graph = mermaid.parse(text)
    except InputError:
        return None
    return Shapes(lay_out(mermaid.link_to_program(graph, facts) if facts else graph))


def component(prepared: Shapes, on_link: Callable[[str], object]) -> Any:
    return Picture(prepared, lambda node: node.address and on_link(node.address), inline=True).component
