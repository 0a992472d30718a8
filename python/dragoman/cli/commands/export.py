from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dragoman.cli.output import emit
from dragoman.cli.program import Json, on_program
from dragoman.errors import DragomanError, InputError
from dragoman.tools.call import Call

_FORMATS = (
    "patched: the binary with applied patches. report: HTML, or Markdown for a .md file. "
    "archive: all that is stored, for `dragoman import`. evidence: hexwitness-jsonl-v1."
)


class Format(StrEnum):
    PATCHED = "patched"
    REPORT = "report"
    ARCHIVE = "archive"
    EVIDENCE = "evidence"


@on_program
def command(
    call: Call,
    kind: Annotated[Format, Option("--format", case_sensitive=False, help=_FORMATS)],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    with_code: Annotated[bool, Option("--with-code", help="Put pseudo-C in an evidence export.")] = False,
    as_json: Json = False,
) -> Any:
    """Write a file from the program."""
    output = output.expanduser().absolute()
    _check_target(call, output)
    if kind is Format.REPORT:
        from dragoman.reports.report import export_report

        return export_report(call, output)
    if kind is Format.ARCHIVE:
        from dragoman.reports.archive import export_archive

        return export_archive(call, output)
    if kind is Format.EVIDENCE:
        from dragoman.evidence.export import export_evidence

        return export_evidence(call, output, with_code)
    from dragoman.edits.export import export_patched

    result = export_patched(call.workspace, output, call.task)
    if not result["complete"]:
        emit(result, as_json)
        raise DragomanError("The file was written without some patches. Revert those, and patch the code instead.")
    return result


def _check_target(call: Call, output: Path) -> None:
    import hashlib

    if output.is_file():
        with output.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == call.workspace.build:
                raise InputError(f"{output} is the original binary, which Dragoman never changes. Name another file.")
