from datetime import datetime
from typing import Annotated, Any

from typer import Context, Option, Typer

from dragoman.cli.output import emit, reporting, tell
from dragoman.cli.program import Json
from dragoman.engine.projects import projects_folder
from dragoman.setup import cache
from dragoman.text import counted

command = Typer(help="List the projects that Dragoman made, and prune those with no work in them.")


def _row(entry: cache.Entry, as_json: bool) -> dict[str, Any]:
    used = datetime.fromtimestamp(entry.last_used).astimezone()
    if as_json:
        known = {"binary": entry.binary, "project": str(entry.project), "ghidra": entry.ghidra, "bytes": entry.size}
        return known | {"last_used": used.isoformat(timespec="seconds"), "work": entry.work or None}
    shown = {"binary": entry.binary, "folder": entry.folder.name, "size": _megabytes([entry])}
    return shown | {"last used": f"{used:%Y-%m-%d}"}


def _megabytes(entries: list[cache.Entry]) -> str:
    return f"{sum(entry.size for entry in entries) / 1e6:,.1f} MB"


@command.callback(invoke_without_command=True)
def by_default(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_projects(as_json)


@command.command("list")
def list_projects(as_json: Json = False) -> None:
    """Each project, its size, and the work in it."""
    found = cache.entries()
    emit([_row(entry, as_json) | ({} if as_json else {"work": entry.work or "none"}) for entry in found], as_json)
    tell(f"{counted(len(found), 'project')}, {_megabytes(found)}, in {projects_folder()}")


@command.command()
def prune(
    days: Annotated[float, Option("--older-than", min=0, metavar="DAYS", help="Keep what was used since.")] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove the projects that hold only an import and its analysis. One with work in it is never removed."""
    with reporting() as task:
        outcomes = cache.prune(task, days, dry_run)
    emit([_row(entry, as_json) | {"outcome": outcome} for entry, outcome in outcomes], as_json)
    gone = [entry for entry, outcome in outcomes if outcome.endswith("removed")]
    tell(f"{'Would remove' if dry_run else 'Removed'} {counted(len(gone), 'project')}, {_megabytes(gone)}.")
