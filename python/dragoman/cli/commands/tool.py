from typing import Annotated, Any

from typer import Argument

from dragoman.cli.program import on_program
from dragoman.cli.streams import read_stdin
from dragoman.inputs import parse_json
from dragoman.scripts.active import find_tool
from dragoman.tools import registry
from dragoman.tools.call import Call


@on_program
def command(
    call: Call,
    name: Annotated[str, Argument(help=", ".join(registry.names()))],
    arguments: Annotated[
        str, Argument(metavar="JSON", help="The tool's arguments, or - to read them from stdin.")
    ] = "{}",
) -> Any:
    """Call one tool, as the assistant would."""
    return find_tool(call.workspace, name)(call, parse_json(read_stdin() if arguments == "-" else arguments))
