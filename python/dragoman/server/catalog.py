"""The fixed list of tools that an MCP client sees. The rest of the registry is reached through call_tool."""

from functools import cache
from typing import Any

import mcp_types as types
from pydantic import Field

from dragoman.inputs import Input, Number
from dragoman.tools import registry
from dragoman.tools.registry import Effect, Tool

# A client sends the list with every request to its model, so it has a budget. What does not fit is not listed.
MOST_BYTES = 8_700
LISTED = (
    "search_binary", "get_function", "get_data_dump", "edit_binary", "search_tool_library", "get_program_summary",
    "search_program", "manage_notebook", "query_evidence", "manage_binary_index", "run_script",
)  # fmt: skip
_PROGRAM = {"program": {"type": "string"}}


class CallTool(Input):
    name: str
    arguments: Any = Field(default_factory=dict)


class ReadMore(Input):
    result: Number
    page: Number = Field(ge=1)


def _hints(effect: Effect, edits_apply: bool) -> types.ToolAnnotations:
    if effect is Effect.READS:
        return types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    destructive = edits_apply or effect is Effect.WRITES_NOTES  # notes can be removed, with nobody asked
    return types.ToolAnnotations(read_only_hint=False, destructive_hint=destructive, open_world_hint=False)


def _entry(name: str, description: str, schema: dict[str, Any], hints: types.ToolAnnotations) -> types.Tool:
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


def _registered(tool: Tool, edits_apply: bool) -> types.Tool:
    schema = tool.parameters | {"properties": tool.parameters.get("properties", {}) | _PROGRAM}
    if tool.name == "get_program_summary":
        described = "Path of a binary or project.gpr:/name, in any tool. It is analysed on first use."
        schema["properties"]["program"] = {"type": "string", "description": described}
    if tool.name == "query_evidence":  # the chat's has no `build`, so that it stays with its own program
        schema["properties"]["build"] = {"type": "string", "description": "Instead of program; op builds lists them"}
    return _entry(tool.name, tool.description, schema, _hints(tool.effect, edits_apply))


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def size(tools: list[types.Tool]) -> int:
    return sum(len(tool.model_dump_json(by_alias=True, exclude_none=True).encode()) + 1 for tool in tools) + 1


@cache
def listed(edits_apply: bool) -> list[types.Tool]:
    own = [
        _entry(
            "call_tool",
            "Call a tool or script that search_tool_library found. It needs no registering.",
            _object(["name"], name={"type": "string"}, arguments={"type": "object"}, **_PROGRAM),
            _hints(Effect.WRITES_NOTES, edits_apply),
        ),
        _entry(
            "read_more",
            "Another page of a long result.",
            _object(["result", "page"], result={"type": "integer"}, page={"type": "integer"}),
            _hints(Effect.READS, edits_apply),
        ),
    ]
    chosen: list[types.Tool] = []
    for name in LISTED:
        entry = _registered(registry.find(name), edits_apply)
        if size([*chosen, entry, *own]) <= MOST_BYTES:
            chosen.append(entry)
    return chosen + own
