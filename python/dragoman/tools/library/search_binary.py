from pydantic import Field

from dragoman.inputs import Input, Number
from dragoman.query.run import run_query
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


class SearchBinary(Input):
    query: str
    limit: Number = Field(40, ge=1, le=1_000_000)
    offset: Number = Field(0, ge=0, le=1 << 40)


@tool(Effect.READS, always_active=True)
def search_binary(call: Call, given: SearchBinary) -> Result:
    """Query the whole program in BNQL: steps of axis::type[condition]. Examples:

    /concept('checks a password')

    /string[@value ~= '(?i)usage']/used-by::function

    /import[@name == 'recv']/called-by{2}::function

    /function[@code ~= 'regex' and calls::*[@name == 'free']]/sort(@size, desc)

    /call[@name == 'memcpy' and argument[@position == 3 and not @constant]]

    Other types: symbol datavar constant section class type index. Other axes: uses reads writes references.
    """
    found = run_query(call.workspace, given.query, call.task, given.limit, given.offset)
    following = given.offset + len(found.rows)
    more = [f"There are more rows: narrow the query, or pass offset {following}."] if following < found.total else []
    return {"total": found.total, "rows": found.rows, "notes": found.notes + more}
