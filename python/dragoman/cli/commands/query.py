from typing import Annotated, Any

from typer import Argument

from dragoman.cli.gate import gated
from dragoman.cli.output import tell
from dragoman.query.run import run_query
from dragoman.tools.call import Call


@gated("query")
def command(call: Call, bnql: Annotated[str, Argument(help='Such as "/import/called-by::function".')]) -> list[Any]:
    """Run a BNQL query and print every row."""
    found = run_query(call.workspace, bnql, call.task)
    for note in call.workspace.notes() + found.notes + ([] if found.rows else ["No rows."]):
        tell(note)
    return found.rows
