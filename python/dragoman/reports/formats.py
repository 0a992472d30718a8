"""The files that a program can be exported as."""

from enum import StrEnum
from pathlib import Path
from typing import Any

from dragoman.tools.call import Call


class Format(StrEnum):
    PATCHED = "patched"
    REPORT = "report"
    ARCHIVE = "archive"
    EVIDENCE = "evidence"


def export(call: Call, kind: Format, output: Path, *, with_code: bool = False) -> dict[str, Any]:
    from dragoman.evidence.export import export_evidence, export_target

    output = export_target(output, call.workspace.build)
    if kind is Format.REPORT:
        from dragoman.reports.report import export_report

        return export_report(call, output)
    if kind is Format.ARCHIVE:
        from dragoman.reports.archive import export_archive

        return export_archive(call, output)
    if kind is Format.EVIDENCE:
        return export_evidence(call, output, with_code)
    from dragoman.edits.export import export_patched

    return export_patched(call.workspace, output, call.task)
