import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option, Typer

from dragoman.cli.output import emit, tell
from dragoman.cli.program import Json, on_program
from dragoman.edits import dependencies, log, review
from dragoman.errors import InputError
from dragoman.tools.call import Call

command = Typer(
    help="Review proposed edits: list, preview, correct, apply, reject and revert them.", no_args_is_help=True
)

Ids = Annotated[list[str] | None, Argument(metavar="[ID]...", help="From `dragoman edits list`.")]
All = Annotated[bool, Option("--all", help="Every edit that this can be done to.")]
_COLUMNS = ("id", "status", "address", "title", "before", "after", "warnings", "needs", "outcome")
_LONGEST_RANGE = 1_000_000


def shown(rows: list[log.EditRow], as_json: bool) -> list[Any]:
    if not rows and not as_json:
        tell("No edits.")
    return rows if as_json else [{key: value for key in _COLUMNS if (value := row.get(key))} for row in rows]


def chosen_ids(ids: list[str] | None, every: bool, all_ids: Callable[[], list[int]]) -> list[int]:
    if bool(ids) == every:
        raise InputError("Give the ids of the edits, or --all. `dragoman edits list` shows them.")
    return parse_ids(" ".join(ids)) if ids else all_ids()


def parse_ids(typed: str) -> list[int]:
    """Ids may be separated by commas, and `3-7` is a range."""
    chosen: list[int] = []
    for word in typed.replace(",", " ").split():
        span = re.fullmatch(r"#?([0-9]{1,12})(?:-#?([0-9]{1,12}))?", word)
        if not span or not 0 <= int(span[2] or span[1]) - int(span[1]) < _LONGEST_RANGE:
            raise InputError(f"{word!r} is not an edit's id. `dragoman edits list` shows them.")
        chosen += range(int(span[1]), int(span[2] or span[1]) + 1)
    return chosen


def _decided(decide: Callable[[], list[log.EditRow]], as_json: bool) -> list[Any]:
    try:
        return shown(decide(), as_json)
    except review.Refused as refusal:
        emit(shown(refusal.rows, as_json), as_json)
        raise


def _ids_with(call: Call, status: log.Status) -> Callable[[], list[int]]:
    return lambda: [edit.id for edit in log.with_status(call.workspace, status)]


@command.command("list")
@on_program
def list_edits(
    call: Call,
    status: Annotated[str, Option(help="Only edits with this status, such as pending.")] = "",
    as_json: Json = False,
) -> list[Any]:
    """Every edit, pending and past."""
    wanted = status.strip().lower()
    if wanted not in ("", *get_args(log.Status)):
        raise InputError(f"There is no status {status!r}. Use one of {', '.join(get_args(log.Status))}.")
    rows = log.rows(call.workspace, call.workspace.store.edits.all())
    return shown([row for row in rows if wanted in ("", row["status"])], as_json)


@command.command()
@on_program
def show(call: Call, ids: Ids = None, every: All = False, as_json: Json = False) -> Any:
    """Preview edits as a diff of the pseudo-C. Nothing changes."""
    from dragoman.edits.preview import preview

    chosen = chosen_ids(ids, every, _ids_with(call, "pending"))
    rows = log.rows(call.workspace, log.find(call.workspace, chosen))
    diff = preview(call.workspace, chosen, call.task) if chosen else ""
    if as_json:
        return {"edits": rows, "preview": diff}
    lines = []
    for row in rows:
        lines.append(f"{row['id']}  {row['status']}  {row['address']}  {row['title']}")
        lines += [f"   {line}" for line in (row.get("reason"), *row["warnings"], row.get("outcome")) if line]
    return "\n".join([*lines, "", diff]).strip() or "No edits."


@command.command()
@on_program
def correct(
    call: Call,
    edit: Annotated[str, Argument(metavar="ID")],
    value: Annotated[str | None, Argument(help="The new name, text, type, bytes or assembly.")] = None,
    pad: Annotated[bool, Option("--pad", help="Fill the rest of a patched instruction with NOPs.")] = False,
    as_json: Json = False,
) -> list[Any]:
    """Change an edit's value before applying it. With no value, check a stale edit afresh."""
    from dragoman.edits import propose

    changes = ({} if value is None else {"value": value}) | ({"pad": True} if pad else {})
    return shown([propose.correct(call.workspace, one, changes, call.task) for one in parse_ids(edit)], as_json)


@command.command()
@on_program
def apply(call: Call, ids: Ids = None, every: All = False, as_json: Json = False) -> list[Any]:
    """Apply edits and save: all of them, or none."""

    def unprotected() -> list[int]:
        taken, left = review.apply_all_ids(call.workspace)
        if left:
            tell(f"Left pending, as they replace somebody's work: {' '.join(map(str, left))}. Apply them by id.")
        return taken

    return _decided(lambda: review.apply(call.workspace, chosen_ids(ids, every, unprotected), call.task), as_json)


@command.command()
@on_program
def reject(
    call: Call,
    ids: Ids = None,
    every: All = False,
    reason: Annotated[str, Option(help="The model sees this.")] = "",
    as_json: Json = False,
) -> list[Any]:
    """Turn edits down."""
    return shown(
        review.reject(call.workspace, chosen_ids(ids, every, _ids_with(call, "pending")), reason, call.task), as_json
    )


@command.command()
@on_program
def reopen(call: Call, ids: Ids = None, every: All = False, as_json: Json = False) -> list[Any]:
    """Make rejected edits pending again."""
    return shown(review.reopen(call.workspace, chosen_ids(ids, every, _ids_with(call, "rejected")), call.task), as_json)


@command.command()
@on_program
def revert(
    call: Call,
    ids: Ids = None,
    every: All = False,
    with_dependents: Annotated[
        bool, Option("--with-dependents", help="Also the later edits that depend on them.")
    ] = False,
    as_json: Json = False,
) -> list[Any]:
    """Put back what applied edits replaced, in any order."""
    chosen = chosen_ids(ids, every, _ids_with(call, "applied"))
    chosen = dependencies.with_dependents(call.workspace, chosen) if with_dependents else chosen
    return _decided(lambda: review.revert(call.workspace, chosen, call.task), as_json)


@command.command("export")
@on_program
def export_edits(
    call: Call,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="By default, all that are pending.")] = None,
) -> dict[str, Any]:
    """Write proposals to a file, to be reviewed somewhere else."""
    from dragoman.edits import transfer

    chosen = dependencies.with_needs(call.workspace, chosen_ids(ids, not ids, _ids_with(call, "pending")))
    return transfer.export_edits(call.workspace, log.find(call.workspace, chosen), output.expanduser().absolute())


@command.command("import")
@on_program
def import_edits(
    call: Call, file: Annotated[Path, Argument(help="From `dragoman edits export`.")], as_json: Json = False
) -> list[Any]:
    """Read proposals from a file. They are pending, and nothing is applied."""
    from dragoman.edits import transfer

    proposed = transfer.import_edits(call.workspace, file.expanduser(), call.task)
    for position, reason in proposed.refused.items():
        tell(f"Left out: edit {position + 1} of the file. {reason}")
    if proposed.refused and not proposed.rows:
        raise InputError("None of the file's edits can be made in this program.")
    return shown(proposed.rows, as_json)
