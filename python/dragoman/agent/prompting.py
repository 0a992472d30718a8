"""Renders the prompts, which are Jinja2 files in `prompts`."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dragoman.text import one_line

if TYPE_CHECKING:
    from jinja2 import Environment

# What chat templates and text protocols use to mark roles, and the strings that make a provider refuse a request.
_MARKERS = re.compile(
    r"<(?=[|｜]|/?(?:tool_call|tool_response|tool_result|think|system|context|start_of_turn|end_of_turn|s)>|<SYS>>)"
    r"|\[(?=/?(?:INST|TOOL_CALLS|TOOL_RESULTS|SYSTEM_PROMPT)\])|ANTHROPIC_(?=MAGIC_STRING)",
    re.I,
)


def inert(text: str) -> str:
    """Text from a binary, with a space in whatever a server would take for the end of a message."""
    return _MARKERS.sub(lambda marker: marker[0] + " ", text)


def _line(text: object, limit: int = 120) -> str:
    return inert(one_line(str(text), limit))


@cache
def environment() -> Environment:
    from jinja2 import FileSystemLoader, StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment  # workflows bring templates of their own

    loader = FileSystemLoader(Path(__file__).with_name("prompts"))
    made = SandboxedEnvironment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    made.filters |= {"inert": inert, "line": _line}
    return made


def prompt(name: str, /, **values: Any) -> str:
    return environment().get_template(f"{name}.jinja").render(values).strip()
