import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dragoman.cli.output import clear_progress, emit, reporting, tell
from dragoman.cli.program import EnvFile, Json, use_env_file
from dragoman.errors import DragomanError, InputError
from dragoman.files import writable, write_text

_SUFFIXES = (".md", ".json", ".csv")
_BYTES = {"": 1 << 20} | {unit + rest: 1 << shift for unit, shift in (("m", 20), ("g", 30)) for rest in ("", "b", "ib")}
_LEAST_MEMORY = 64 << 20


def _seconds(typed: str) -> float:
    from dragoman.settings import parse_seconds

    if seconds := parse_seconds(typed):
        return seconds
    raise InputError(f"--timeout {typed} is not understood. Write it as 90s or 15m.")


def _memory(typed: str) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]*)", typed.strip().lower())
    if not found or found[2] not in _BYTES:
        raise InputError(f"--memory {typed} is not understood. Write it as 800M or 4G.")
    if (size := int(float(found[1]) * _BYTES[found[2]])) < _LEAST_MEMORY:
        raise InputError(f"--memory {typed} is too little to start Ghidra. Give a unit, as in 800M or 4G.")
    return size


def _write(result: dict[str, Any], output: Path) -> None:
    from dragoman import spreadsheet
    from dragoman.fleet import report

    if output.suffix.lower() == ".csv":
        spreadsheet.write_csv(output, report.main_table(result))
    else:
        write_text(output, report.markdown(result) if output.suffix.lower() == ".md" else json.dumps(result))


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A tree of files, such as unpacked firmware.")],
    query: Annotated[str, Option(help="Run this BNQL query on each executable, instead of triage.")] = "",
    output: Annotated[Path | None, Option("--output", "-o", help="Also write a report: .md, .json or .csv.")] = None,
    limit: Annotated[int, Option(min=1, max=100_000, help="Functions in the combined ranking.")] = 100,
    timeout: Annotated[str, Option(help="For each file, as in 90s or 15m.")] = "15m",
    memory: Annotated[str, Option(help="For each file, as in 800M or 4G.")] = "4G",
    jobs: Annotated[int, Option("--jobs", "-j", min=0, max=256, help="Files at once; 0 suits the machine.")] = 0,
    scheduler: Annotated[str, Option(metavar="ADDRESS", help="Run on this dask.distributed cluster.")] = "",
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Triage or query every executable in a tree. An interrupted scan resumes when it is run again."""
    from dragoman.fleet import report
    from dragoman.fleet.examiner import Job
    from dragoman.fleet.scan import scan

    use_env_file(env_file)
    job = Job(query.strip(), limit, _seconds(timeout), _memory(memory))
    if output and writable(output).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{output} cannot be the report. Name a .md, .json or .csv file.")
    with reporting() as task:
        result = scan(folder.expanduser().absolute(), job, task, processes=jobs, scheduler=scheduler.strip())
        clear_progress()
    if output:
        _write(result, output)
    emit(result if as_json else report.tables(result) | {"notes": result["notes"]}, as_json)
    tell(report.headline(result))
    if not result["files"]:
        raise DragomanError("No file could be scanned. Each one's cause is listed above.")
