import textwrap
from typing import Any

from pydantic import AliasChoices, Field

from dragoman.errors import InputError
from dragoman.inputs import Input, Number
from dragoman.patterns import compile_pattern
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MOST_LINES = 200
_WIDEST = 1000


class SearchOutput(Input):
    output: Number = Field(0, ge=0, le=1 << 40)
    query: str = Field("", validation_alias=AliasChoices("query", "pattern"))
    line: Number = Field(1, ge=0, validation_alias=AliasChoices("line", "offset"))


@tool(Effect.READS, always_active=True, needs_chat=True)
def search_extended_tool_output(call: Call, given: SearchOutput) -> Result:
    """Read a cut result from `line` on, or its lines that match `query`."""
    chats = call.workspace.store.chats
    output = given.output or chats.last_long_result(call.chat)
    message = chats.message(output) if output else None
    # A sub-investigation sees no other chat's results.
    if message is None or message.role != "tool" or call.chat not in (None, message.chat):
        raise InputError("This chat has no such output. Use the number from the end of a result that was cut.")
    lines = [
        (number, part)
        for number, line in enumerate(message.text.split("\n"), 1)
        if number >= given.line
        for part in (textwrap.wrap(line, _WIDEST) if len(line) > _WIDEST else [line])
    ]
    if given.query:
        matches = _matcher(given.query, message.text)
        hits = [at for at, (_, line) in enumerate(lines) if matches(line)]
        lines = [
            lines[at] for at in sorted({near for at in hits for near in (at - 1, at, at + 1)}) if 0 <= at < len(lines)
        ]
    more = [f"There is more from line {lines[_MOST_LINES][0]} of output {output}."] if len(lines) > _MOST_LINES else []
    return {"lines": "\n".join(f"{number}: {line}" for number, line in lines[:_MOST_LINES]), "notes": more}


def _matcher(query: str, text: str) -> Any:
    """Models write `foo(` as often as a regular expression."""
    if query.lower() in text.lower():
        return lambda line: query.lower() in line.lower()
    return compile_pattern(f"(?i){query}").search
