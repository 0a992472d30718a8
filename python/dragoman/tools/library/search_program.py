from typing import Annotated, Literal

from pydantic import Field

from dragoman.inputs import Input, Number, OneOrMany, Target, spellings
from dragoman.search.run import MOST_ROWS, search
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MODES = {"semantic": "meaning", "concept": "meaning", "text": "literal", "exact": "literal", "regexp": "regex",
          "hex": "bytes", "like": "similar"}  # fmt: skip


class SearchProgram(Input):
    text: Target
    mode: Annotated[Literal["meaning", "literal", "regex", "bytes", "similar"], spellings(_MODES)] = "meaning"
    scope: Annotated[list[str], OneOrMany] = Field([], description="For literal and regex: code strings names comments")
    limit: Number = Field(10, ge=1, le=MOST_ROWS)


@tool(Effect.READS)
def search_program(call: Call, given: SearchProgram) -> Result:
    """Find functions by what they do (meaning), text or an RE2 pattern in pseudo-C, strings, names and comments
    (literal, regex), hex with ?? wildcards (bytes), or functions like the one named (similar). Each row says why."""
    return search(call.workspace, given.text, given.mode, given.scope, given.limit, call.task)
