from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dragoman.cli.output import emit, reporting, tell
from dragoman.cli.program import Json, with_location
from dragoman.errors import InputError

if TYPE_CHECKING:
    from dragoman.engine.projects import ProgramLocation


@with_location
def command(
    old: ProgramLocation,
    new: Annotated[str, Argument(help="The new build, named in the same way.")],
    function: Annotated[str, Option(help="Show the pseudo-C diff of this function.")] = "",
    carry: Annotated[bool, Option("--carry", help="Carry names, types, comments, indexes and findings over.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what --carry would bring.")] = False,
    min_confidence: Annotated[
        float | None, Option(min=0, max=1, help="Count possible matches down to this as matches.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Match the functions of an old build, PROGRAM, with those of a new one, and list what has changed."""
    from dragoman.diff import partner, report
    from dragoman.diff.compare import LEAST_CONFIDENCE, Comparison
    from dragoman.engine.projects import locate
    from dragoman.workspace.headless import HeadlessWorkspace

    if function and (carry or dry_run):
        raise InputError("--function shows one function, and --carry works on all. Choose one of them.")
    later = replace(locate(new, old.options), upgrade=old.upgrade, analysis_seconds=old.analysis_seconds)
    result: Any
    with reporting() as task, ExitStack() as stack:
        before, after = (stack.enter_context(closing(HeadlessWorkspace(at, task))) for at in (old, later))
        comparison = Comparison(before, after, task, LEAST_CONFIDENCE if min_confidence is None else min_confidence)
        partner.remember(before, partner.Partner(later, is_older=False))
        partner.remember(after, partner.Partner(old, is_older=True))
        if function:
            result = report.function_diff(comparison, report.find_function(comparison, function), task)
        else:
            result = (
                report.everything(comparison) if as_json else {} if carry or dry_run else report.overview(comparison)
            )
        if carry or dry_run:
            from dragoman.diff import carry as carrying

            items = carrying.plan(comparison, task)
            outcome = carrying.listed(comparison, items) if dry_run else carrying.carry(comparison, items, task)
            result |= (
                {"carry": outcome} if as_json else {name: part for name, part in outcome.items() if name != "proposals"}
            )
        notes = report.notes(comparison)
    for note in notes:
        tell(note)
    emit(result, as_json)
