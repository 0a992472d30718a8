"""The files that a program can be exported as."""

import hashlib
from enum import StrEnum
from pathlib import Path
from typing import Any

from dragoman.errors import InputError
from dragoman.tools.call import Call


class Format(StrEnum):
    PATCHED = "patched"
    REPORT = "report"
    ARCHIVE = "archive"
    EVIDENCE = "evidence"


def export(call: Call, kind: Format, output: Path, *, with_code: bool = False) -> dict[str, Any]:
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

    return export_patched(call.workspace, output, call.task)


def _check_target(call: Call, output: Path) -> None:
    if output.is_file():
        with output.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == call.workspace.build:
                raise InputError(f"{output} is the original binary, which Dragoman never changes. Name another file.")
