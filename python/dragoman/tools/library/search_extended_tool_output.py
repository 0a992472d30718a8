from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from pydantic import AliasChoices, Field

from dragoman.errors import InputError
from dragoman.inputs import Input, Number
from dragoman.patterns import compile_pattern
from dragoman.text import short_lines
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_LONGEST_PAGE = 9000  # characters; a longer one would be cut in its turn
_LINES_AROUND_ALL_HITS = 60


class SearchOutput(Input):
    output: Number = Field(0, ge=0, le=1 << 40)
    query: str = Field("", validation_alias=AliasChoices("query", "pattern"))
    line: Number = Field(1, ge=0, validation_alias=AliasChoices("line", "offset"))


@tool(Effect.READS, always_active=True, needs_chat=True)
def search_extended_tool_output(call: Call, given: SearchOutput) -> Result:
    """Read a cut result from `line` on, or around what matches `query`."""
    chats = call.workspace.store.chats
    output = given.output or chats.last_long_result(call.chat)
    message = chats.message(output) if output else None
    # A sub-investigation sees no other chat's results.
    if message is None or message.role != "tool" or call.chat not in (None, message.chat):
        raise InputError("This chat has no such output. Use the number from the end of a result that was cut.")
    lines = [(number, line) for number, line in enumerate(short_lines(message.text), 1) if number >= given.line]
    if given.query:
        matches = _matcher(given.query, message.text)
        hits = [at for at, (_, line) in enumerate(lines) if matches(line)]
        around = max(1, _LINES_AROUND_ALL_HITS // (2 * len(hits) + 1))
        near = {line for at in hits for line in range(at - around, at + around + 1)}
        lines = [line for at, line in enumerate(lines) if at in near]
    numbered = [f"{number}: {line}" for number, line in lines]
    count = bisect_right(list(accumulate(map(len, numbered))), _LONGEST_PAGE)
    more = [f"There is more from line {lines[count][0]} of output {output}."] if count < len(lines) else []
    return {"lines": "\n".join(numbered[:count]), "notes": more}


def _matcher(query: str, text: str) -> Callable[[str], object]:
    """Models write `foo(` as often as a regular expression."""
    if query.lower() in text.lower():
        return lambda line: query.lower() in line.lower()
    return compile_pattern(f"(?i){query}").search
