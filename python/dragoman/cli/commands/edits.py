import re
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option, Typer

from dragoman.cli.output import emit, tell
from dragoman.cli.program import Json, on_program
from dragoman.edits import log, review
from dragoman.errors import InputError
from dragoman.tools.call import Call

command = Typer(help="List, apply, reject and revert proposed edits.", no_args_is_help=True)

Ids = Annotated[list[str] | None, Argument(metavar="[ID]...", help="From `dragoman edits list`.")]
All = Annotated[bool, Option("--all", help="Every edit that this can be done to.")]
_COLUMNS = ("id", "status", "address", "title", "before", "after", "warnings", "outcome")


def _shown(rows: list[log.EditRow], as_json: bool) -> list[Any]:
    if not rows and not as_json:
        tell("No edits.")
    return rows if as_json else [{key: value for key in _COLUMNS if (value := row.get(key))} for row in rows]


def chosen_ids(ids: list[str] | None, every: bool, all_ids: Callable[[], list[int]]) -> list[int]:
    if bool(ids) == every:
        raise InputError("Give the ids of the edits, or --all. `dragoman edits list` shows them.")
    words = " ".join(ids or ()).replace(",", " ").split()
    if wrong := [word for word in words if not re.fullmatch(r"#?[0-9]{1,12}", word)]:
        raise InputError(f"{wrong[0]!r} is not an edit's id. `dragoman edits list` shows them.")
    return all_ids() if every else [int(word.lstrip("#")) for word in words]


def _decided(decide: Callable[[], list[log.EditRow]], as_json: bool) -> list[Any]:
    try:
        return _shown(decide(), as_json)
    except review.Refused as refusal:
        emit(_shown(refusal.rows, as_json), as_json)
        raise


def _ids_with(call: Call, status: log.Status) -> Callable[[], list[int]]:
    return lambda: [edit.id for edit in log.with_status(call.workspace, status)]


@command.command("list")
@on_program
def list_edits(call: Call, as_json: Json = False) -> list[Any]:
    """Every edit, pending and past."""
    return _shown(log.rows(call.workspace, call.workspace.store.edits.all()), as_json)


@command.command()
@on_program
def apply(call: Call, ids: Ids = None, every: All = False, as_json: Json = False) -> list[Any]:
    """Apply edits and save: all of them, or none."""

    def unprotected() -> list[int]:
        taken, left = review.apply_all_ids(call.workspace)
        if left:
            tell(
                f"Left pending, since they replace a given name or comment: {' '.join(map(str, left))}. Apply them by id."
            )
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
    return _shown(
        review.reject(call.workspace, chosen_ids(ids, every, _ids_with(call, "pending")), reason, call.task), as_json
    )


@command.command()
@on_program
def revert(call: Call, ids: Ids = None, every: All = False, as_json: Json = False) -> list[Any]:
    """Put back what applied edits replaced, in any order."""
    chosen = chosen_ids(ids, every, _ids_with(call, "applied"))
    return _decided(lambda: review.revert(call.workspace, chosen, call.task), as_json)
