from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dragoman.cli.output import emit
from dragoman.cli.program import Json, on_program
from dragoman.errors import DragomanError
from dragoman.reports.formats import Format, export
from dragoman.tools.call import Call

_FORMATS = (
    "patched: the binary with applied patches. report: HTML, or Markdown for a .md file. "
    "archive: all that is stored, for `dragoman import`. evidence: hexwitness-jsonl-v1."
)


@on_program
def command(
    call: Call,
    kind: Annotated[Format, Option("--format", case_sensitive=False, help=_FORMATS)],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    with_code: Annotated[bool, Option("--with-code", help="Put pseudo-C in an evidence export.")] = False,
    as_json: Json = False,
) -> Any:
    """Write a file from the program."""
    result = export(call, kind, output, with_code=with_code)
    if not result.get("complete", True):
        emit(result, as_json)
        raise DragomanError("The file was written without some patches. Revert those, and patch the code instead.")
    return result
