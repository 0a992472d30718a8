"""The options that make a command a CI step: a report's format and file, --fail-on and a baseline."""

import functools
import inspect
import json
import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dragoman.cli.output import clear_progress, emit, tell
from dragoman.cli.program import Json, binary_of, on_program, output_file
from dragoman.cli.signatures import with_parameters
from dragoman.errors import DragomanError, InputError
from dragoman.files import writable, write_text
from dragoman.text import counted, one_line
from dragoman.tools.render import render

if TYPE_CHECKING:
    from dragoman.ci.gate import Kind, Outcome
    from dragoman.tools.call import Call

_MOST_NAMED = 20


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"
    CSV = "csv"


_SUFFIXES = {".json": Format.JSON, ".md": Format.MARKDOWN, ".sarif": Format.SARIF, ".csv": Format.CSV}


def _conditions(typed: list[str] | None) -> list[str] | None:
    if not typed:
        return None
    from dragoman.ci.gate import checked_condition

    return [checked_condition(one) for one in typed]


def _readable(file: Path | None) -> Path | None:
    if file:
        from dragoman.ci import baseline

        baseline.read(file)
    return file


def _writable(file: Path | None) -> Path | None:
    return file and writable(file)


def _option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Reports and gates", show_default=False, **settings)


def _options(
    form: Annotated[
        Format | None, _option("--format", case_sensitive=False, help="By default, what the file's ending says.")
    ] = None,
    output: Annotated[Path | None, _option("--output", "-o", callback=_writable, help="Write the result here.")] = None,
    fail_on: Annotated[
        list[str] | None,
        _option(callback=_conditions, help="Exit with 3 on a triage band or above, a BNQL query's rows, or `any`."),
    ] = None,
    baseline: Annotated[Path | None, _option(callback=_readable, help="Fail only on what this file lacks.")] = None,
    write_baseline: Annotated[Path | None, _option(callback=_writable, help="Accept today's findings.")] = None,
    as_json: Json = False,
) -> None: ...


def gated(kind: Kind) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """In place of `on_program`. The command returns its result; one with `as_json` does so when that is true."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        own, added = inspect.signature(command).parameters, inspect.signature(_options).parameters

        @functools.wraps(command)
        def run(call: Call, **values: Any) -> Any:
            chosen = {name: values.pop(name) for name in added}
            as_json = chosen.pop("as_json")
            is_step = any(chosen.values())
            result = command(call, **values, **({"as_json": as_json or is_step} if "as_json" in own else {}))
            if not is_step:
                return result
            chosen["form"] = chosen["form"] or (Format.JSON if as_json else _form_of(chosen["output"]))
            return _finish(call, (kind, values.get("bnql") or values.get("question") or "", result), **chosen)

        return on_program(with_parameters(run, {**own, **added}.values()))

    return decorate


def _form_of(output: Path | None) -> Format:
    suffixes = [suffix.lower() for suffix in output.suffixes[-2:]] if output else [""]
    return Format.SARIF if ".sarif" in suffixes else _SUFFIXES.get("".join(suffixes[-1:]), Format.TEXT)


def _finish(
    call: Call,
    command: tuple[Kind, str, Any],
    form: Format,
    output: Path | None,
    fail_on: list[str] | None,
    baseline: Path | None,
    write_baseline: Path | None,
) -> None:
    from dragoman.ci import baseline as baselines
    from dragoman.ci.gate import GateTripped, judge

    if output and output.resolve() in [file.resolve() for file in (baseline, write_baseline) if file]:
        raise InputError(f"{output} is the baseline. Name another file for the result.")
    outcome = judge(call.workspace, call.task, command, fail_on or [], baselines.read(baseline) if baseline else None)
    text = _rendered(call, outcome, form)
    clear_progress()
    if output:
        mark = "\ufeff" if form == Format.CSV else ""  # Excel needs it to read UTF-8
        write_text(output_file(call.workspace, output), mark + text)
    else:
        emit(text.removesuffix("\n"), False)
    if write_baseline:
        write_text(output_file(call.workspace, write_baseline), baselines.text_of(outcome.findings))
        tell(f"Accepted {counted(len(outcome.findings), 'finding')} into {write_baseline}.")
    elif fail_on:
        for note in outcome.notes:
            tell(note)
        for found in outcome.tripping[:_MOST_NAMED]:
            tell(f"  {found.address or ''} {one_line(found.message, 200)}")
        if outcome.status != "passed":
            raise (GateTripped if outcome.tripping else DragomanError)(outcome.verdict())
        tell(outcome.verdict())


def _rendered(call: Call, outcome: Outcome, form: Format) -> str:
    from dragoman.ci import markdown, sarif

    facts, result = call.workspace.facts, outcome.result
    if form == Format.MARKDOWN:
        return markdown.document(outcome, facts.about["name"])
    if form == Format.TEXT:
        return render(result) + "\n"
    if form == Format.CSV:
        from dragoman.spreadsheet import as_text

        return as_text(result if outcome.kind == "query" else _rows_of(outcome))
    if form == Format.SARIF:
        result = sarif.document(outcome, facts, _path_of(call))
    elif outcome.conditions and isinstance(result, dict):
        tripping = [{"address": one.address, "name": one.name, "finding": one.message} for one in outcome.tripping]
        result = result | {"gate": {"status": outcome.status, "fail_on": outcome.conditions, "findings": tripping}}
    return json.dumps(result, indent=1, default=str) + "\n"


def _rows_of(outcome: Outcome) -> list[dict[str, Any]]:
    if outcome.kind == "ask":
        return [{"question": outcome.subject} | {key: outcome.result.get(key) for key in ("answer", "status")}]
    return [
        {key: row[key] for key in ("rank", "address", "name", "score", "band")}
        | {"signals": "; ".join(signal["detail"] for signal in row["signals"])}
        for row in outcome.result["ranking"]
    ]


def _path_of(call: Call) -> str:
    """From the working directory, which in CI is the repository."""
    binary = binary_of(call.workspace)
    if binary and (binary := Path(os.path.normpath(binary))).is_relative_to(Path.cwd()):
        return binary.relative_to(Path.cwd()).as_posix()
    return call.workspace.facts.about["name"]
