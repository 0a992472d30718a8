import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, confirm

from dragoman.cli.output import clear_progress, emit, tell
from dragoman.cli.program import Json, on_program
from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.tools.call import Call

_TOKENS_WITHOUT_ASKING = 100_000


def _functions(call: Call, targets: list[str]) -> list[int]:
    from dragoman.facts.targets import resolve, resolve_function
    from dragoman.tools import registry

    facts, found = call.workspace.facts, []
    for target in targets:
        if target.lstrip().startswith("/"):
            rows = registry.find("search_binary")(call, {"query": target, "limit": 100_000})["rows"]
            found += [resolve(facts, row["address"]) for row in rows if row["type"] == "function"]
        else:
            found.append(resolve_function(facts, target).address)
    if not found:
        raise InputError("The query finds no function. Try it with `dragoman query`.")
    return found


@on_program
def command(
    call: Call,
    targets: Annotated[
        list[str] | None, Argument(metavar="[FUNCTION]...", help="Functions or BNQL. By default, every unnamed one.")
    ] = None,
    files: Annotated[
        list[Path] | None, Option("--from", help="A C header, .gdt archive, PDB or .fidb file; repeatable.")
    ] = None,
    no_model: Annotated[bool, Option("--no-model", help="Only what is exact, even if a model is set.")] = False,
    names_only: Annotated[bool, Option("--names-only", help="No variables, types or comments.")] = False,
    estimate: Annotated[bool, Option("--estimate", help="Say what it would cost, and do nothing.")] = False,
    parallel: Annotated[int, Option(min=0, max=64, help="Requests at once; by default 6, or 2 if local.")] = 0,
    max_tokens: Annotated[int, Option(min=0, help="Stop after spending this many.")] = 0,
    restart: Annotated[bool, Option("--restart", help="Do not go on from a run that was stopped.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before a long run on a remote model.")] = False,
    as_json: Json = False,
) -> Any:
    """Propose names, variables, types and comments, as one batch to review. Ctrl+C keeps what is done."""
    from dragoman.agent.suggest import wording
    from dragoman.agent.suggest.job import Job, Options
    from dragoman.cli.commands.edits import shown
    from dragoman.edits import log
    from dragoman.endpoints import current_endpoint

    workspace, endpoint = call.workspace, None if no_model else current_endpoint()
    functions = _functions(call, targets) if targets else None
    given = [file.expanduser() for file in files or ()]
    job = Job(workspace, Options(functions, given, not names_only, parallel, max_tokens, restart), call.task)
    cost = job.estimate()
    forecast = wording.before(cost, endpoint.label if endpoint else "")
    if estimate:
        return cost._asdict() if as_json else forecast
    clear_progress()
    tell(forecast + " `dragoman setup` connects one." * bool(cost.functions and not endpoint and not no_model))
    is_costly = endpoint and not endpoint.is_local and cost.prompt_tokens > _TOKENS_WITHOUT_ASKING and not max_tokens
    if is_costly and not yes and sys.stdin.isatty() and not confirm("Go ahead?", err=True):
        raise Cancelled
    result = job.run(endpoint, call.task)
    clear_progress()
    rows = [row for row in log.rows(workspace, job.proposed()) if row["status"] == "pending"]
    for refusal in result.refused[:20]:
        tell(f"Left out: {refusal}")
    if as_json:
        emit({"edits": rows} | vars(result), True)
    elif rows:
        emit([line | {"reason": row.get("reason")} for line, row in zip(shown(rows, False), rows, strict=True)], False)
    summary = wording.after(result, len(rows))
    if result.failed or call.task.cancelled:
        raise DragomanError(summary)
    tell(summary + " Confirm with `dragoman edits apply`." * bool(rows))
    return None
