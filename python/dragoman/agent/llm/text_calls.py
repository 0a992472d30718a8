"""Tool calls as text: our protocol for servers without tools, and the forms that servers fail to parse."""

import json
import re
from collections.abc import Sequence
from typing import Any

from dragoman.agent.llm.arguments import lenient_json, unfenced
from dragoman.agent.llm.messages import Message, ToolCall, ToolSchema

MARKERS = {
    "<tool_call>": "</tool_call>",
    "<function=": "</function>",
    "[TOOL_REQUEST]": "[END_TOOL_REQUEST]",
    "[TOOL_CALLS]": "</s>",
    "<|python_tag|>": "<|eom_id|>",
}
_MARKER_OR_QUOTE = re.compile(
    r'```.*?(?:```|\Z)|`[^`\n]*`|"[^"\n]*"|(?P<marker>' + "|".join(map(re.escape, MARKERS)) + ")", re.DOTALL
)
_NAME_FIRST = re.compile(r"(?:<function=)?([\w.-]+)(?:>|\[ARGS\]|(?=\{))(.*)", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)
_PROTOCOL = """To use a tool, write this and stop. Its result comes in the next message.
<tool_call>{"name": "TOOL", "arguments": {...}}</tool_call>
Tools:"""


def as_text(messages: Sequence[Message], tools: Sequence[ToolSchema]) -> list[Message]:
    """The same conversation with tools, calls and results written into ordinary messages."""
    listing = "\n".join([_PROTOCOL, *(_compact(vars(tool)) for tool in tools)])
    written = [Message(message.role, message.text) for message in messages if message.role == "system"]
    if tools:
        written.append(Message("system", listing))
    for message in messages:
        if message.role == "tool":
            written.append(result_as_text(message))
        elif message.role != "system":
            calls = [
                f'<tool_call>{{"name": {json.dumps(c.name)}, "arguments": {c.arguments}}}</tool_call>'
                for c in message.calls
            ]
            written.append(Message(message.role, "\n".join([message.text, *calls]).strip(), replay=message.replay))
    return written


def result_as_text(result: Message) -> Message:
    # A result holds the binary's text, which must not be able to close the wrapper and speak as the user.
    text = re.sub(r"(?i)<(?=\s*+/?\s*+tool_(?:response|call))", "&lt;", result.text)
    return Message("user", f"<tool_response>\n{text}\n</tool_response>")


def extract_calls(text: str, tools: Sequence[ToolSchema]) -> tuple[str, list[ToolCall]]:
    """The prose before the first call, and the calls. One in quotes or a code block is only being talked about."""
    calls: list[ToolCall] = []
    prose, position = text, 0
    while found := _MARKER_OR_QUOTE.search(text, position):
        position = found.end()
        if not (marker := found["marker"]):
            continue
        end = re.compile(f"{re.escape(MARKERS[marker])}|{re.escape(marker)}|\\Z").search(text, position)
        assert end
        made = _parse(text[position : end.start()], tools)
        if made and not calls:
            prose = text[: found.start()].rstrip()
        calls += made
        position = end.start()
    if calls:
        return prose, calls
    # With no marker, the whole reply must be a call, and to a tool that was offered.
    bare = unfenced(text).removeprefix("<tool_call>").removesuffix("</tool_call>")
    calls = _from_json(lenient_json(bare), needs_arguments=True)
    return ("", calls) if calls and {call.name for call in calls} <= {tool.name for tool in tools} else (text, [])


def _parse(block: str, tools: Sequence[ToolSchema]) -> list[ToolCall]:
    block = unfenced(block).removesuffix("</function>")
    if named := _NAME_FIRST.fullmatch(block):
        name, rest = named.groups()
        properties: dict[str, Any] = next(
            (tool.parameters.get("properties", {}) for tool in tools if tool.name == name), {}
        )
        values = {key: _typed(value, properties.get(key, {})) for key, value in _PARAMETER.findall(rest)}
        return [ToolCall("", name, _compact(values) if values else rest.strip())]
    if calls := _from_json(lenient_json(block)):
        return calls
    broken = re.match(r"""[\s\[{]*["']name["']\s*:\s*["']([\w.-]+)["']""", block)
    return [ToolCall("", broken[1], block)] if broken else []


def _from_json(value: Any, needs_arguments: bool = False) -> list[ToolCall]:
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not isinstance(item.get("name"), str):
            return []
        arguments = item.get("arguments", item.get("parameters"))
        if arguments is None and needs_arguments:
            return []
        calls.append(ToolCall("", item["name"], arguments if isinstance(arguments, str) else _compact(arguments)))
    return calls


def _typed(text: str, schema: dict[str, Any]) -> Any:
    if any(choice.get("type") == "string" for choice in schema.get("anyOf", [schema])):
        return text
    value = lenient_json(text)
    return text if value is None else value


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
