from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dragoman.cli.output import emit
from dragoman.cli.program import Json, on_program
from dragoman.edits.export import export_patched
from dragoman.errors import DragomanError
from dragoman.tools.call import Call


class Format(StrEnum):
    PATCHED = "patched"


@on_program
def command(
    call: Call,
    kind: Annotated[Format, Option("--format", case_sensitive=False, help="patched: the binary with applied patches.")],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    as_json: Json = False,
) -> Any:
    """Write a file from the program."""
    result = export_patched(call.workspace, output.expanduser().absolute(), call.task)
    if not result["complete"]:
        emit(result, as_json)
        raise DragomanError("The file was written without some patches. Revert those, and patch the code instead.")
    return result
