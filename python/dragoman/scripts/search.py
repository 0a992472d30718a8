"""Finds tools and scripts by what they are for."""

import re
import sqlite3
from contextlib import closing

from dragoman.scripts.library import Library
from dragoman.scripts.run import as_tool
from dragoman.tools import registry
from dragoman.tools.registry import Tool
from dragoman.workspace.base import Workspace

_MOST_WORDS = 50


def library_tools(workspace: Workspace) -> list[Tool]:
    """Every tool that needs a slot."""
    built_in = [tool for tool in registry.all_tools() if not tool.always_active]
    return built_in + [as_tool(script) for script in Library(workspace).all()]


def ranked(tools: list[Tool], text: str) -> list[Tool]:
    """Those that share a word with `text`, best first."""
    words = re.findall(r"[^\W_]+", text)[:_MOST_WORDS]
    if not words:
        return []
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE tools USING fts5(name, description, tokenize = porter)")
        database.executemany("INSERT INTO tools VALUES (?, ?)", [(tool.name, tool.description) for tool in tools])
        match = " OR ".join(f'"{word}"' + "*" * (len(word) > 3) for word in words)
        rows = database.execute("SELECT rowid FROM tools(?) ORDER BY bm25(tools, 3, 1)", (match,))
        return [tools[position - 1] for (position,) in rows]


def call_form(tool: Tool) -> str:
    """As in `get_function(target, view?)`."""
    required = tool.parameters.get("required", ())
    return f"{tool.name}({', '.join(name + '?' * (name not in required) for name in tool.parameters['properties'])})"
