"""Makes a command of each question that can be asked of the evidence."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dragoman.cli.output import clear_progress, emit, reporting, tell
from dragoman.cli.program import PROGRAM_HELP, Json, location_of
from dragoman.cli.signatures import keyword, with_parameters
from dragoman.evidence.questions import Operation, Question
from dragoman.evidence.vocabulary import answer
from dragoman.task import Task
from dragoman.tools.render import render

if TYPE_CHECKING:
    from dragoman.workspace.base import Workspace

Program = Annotated[str, Option("--program", "-p", help=f"Include a Ghidra program's own graph. {PROGRAM_HELP}")]
Build = Annotated[str, Option("--build", "--build-id", "-b", help=Question.model_fields["build"].description)]


@contextmanager
def optional_program(program: str) -> Iterator[tuple[Workspace | None, Task]]:
    with reporting() as task:
        if not program:
            yield None, task
            return
        from dragoman.workspace.headless import HeadlessWorkspace

        workspace = HeadlessWorkspace(location_of(program), task)
        try:
            yield workspace, task
        finally:
            clear_progress()
            workspace.close()


def as_command(operation: Operation, prepare: Callable[[str], str] = str) -> Callable[..., None]:
    """`prepare` is applied to the names of captures."""

    def run(program: str, as_json: bool, **values: Any) -> None:
        if "capture" in values:
            values |= {name: prepare(values[name]) for name in ("capture", "other") if values.get(name)}
        with optional_program(program) as (workspace, task):
            value, notes = answer({"op": operation.name, **values}, workspace, task)
        emit(value if as_json else _readable(value), as_json)
        for note in notes or ([] if value or as_json else ["There are none."]):
            tell(note)

    parameters = [_parameter(given, is_first=not at) for at, given in enumerate(operation.parameters)]
    if operation.name not in ("status", "memory"):
        parameters += [_parameter(keyword(name, int, 0), is_first=False) for name in ("limit", "offset")]
    parameters += [keyword("build", Build, ""), keyword("program", Program, ""), keyword("as_json", Json, False)]
    run.__doc__ = operation.summary
    return with_parameters(run, parameters)


def _parameter(given: inspect.Parameter, is_first: bool) -> inspect.Parameter:
    field, is_required = Question.model_fields[given.name], given.default is given.empty
    how = (Argument if is_required or is_first else Option)(help=field.description)
    annotation: Any = Annotated[int, how] if isinstance(field.default, int) else Annotated[str, how]
    return keyword(given.name, annotation, given.empty if is_required else field.default)


def _event_line(event: dict[str, Any]) -> str:
    fields = [f"{name}={value}" for name, value in event.get("fields", {}).items()]
    return " ".join([*(str(event[key]) for key in ("ordinal", "kind", "name", "address") if event.get(key)), *fields])


def _readable(value: Any) -> Any:
    """A table cell has no room for code, or for a table of its own."""
    if isinstance(value, dict):
        flat = {}
        for name, part in value.items():
            if name == "parting" and part and part == value["first_divergence"]:
                part = "the same"
            elif name in ("parting", "first_divergence") and part:
                part = {key: _event_line(said) if isinstance(said, dict) else said for key, said in part.items()}
            is_nested = isinstance(part, dict) and len(str(part)) > 100
            flat[name] = "\n".join(f"  {line}" for line in render(part).splitlines()) if is_nested else part
        return flat
    if any(_has_claims(row) or "\n" in str(row.get("text", "")) for row in value):
        brief = ("id", "status", "object", "origin", "confidence")
        for row in filter(_has_claims, value):
            row["claims"] = [{name: claim.get(name) for name in brief} for claim in row["claims"]]
        return "\n\n".join(map(render, value))
    return value


def _has_claims(row: dict[str, Any]) -> bool:
    """An imported record may have a field of that name too, with anything in it."""
    return isinstance(claims := row.get("claims"), list) and all(isinstance(claim, dict) for claim in claims)
