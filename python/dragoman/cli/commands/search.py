from typing import Annotated, Any

from typer import Argument, Option

from dragoman.cli.output import tell
from dragoman.cli.program import on_program
from dragoman.errors import InputError
from dragoman.search import pieces
from dragoman.search.run import MOST_ROWS, search
from dragoman.tools.call import Call

_BEST_FEW = 20


@on_program
def command(
    call: Call,
    text: Annotated[str, Argument(help='What the function does, such as "checks a password".')],
    literal: Annotated[bool, Option("--literal", help="Find TEXT itself, in any letter case.")] = False,
    regex: Annotated[bool, Option("--regex", help="TEXT is a regular expression, in RE2's syntax.")] = False,
    hexadecimal: Annotated[bool, Option("--bytes", help='TEXT is bytes, such as "48 8b ?? 05".')] = False,
    like: Annotated[bool, Option("--like", help="Find functions like the one that TEXT names.")] = False,
    scope: Annotated[
        list[str] | None, Option(help="With --literal or --regex: code, strings, names or comments; repeatable.")
    ] = None,
    rerank: Annotated[
        bool, Option("--rerank", help="Also ask the endpoint's embedding_model, which is sent the best matches' clues.")
    ] = False,
    limit: Annotated[
        int | None, Option(min=1, max=MOST_ROWS, help=f"Rows to print. Otherwise every match, or the best {_BEST_FEW}.")
    ] = None,
) -> list[Any]:
    """Search a program by meaning, or for text, a pattern or bytes. Each row says why it matched."""
    flags = {"literal": literal, "regex": regex, "bytes": hexadecimal, "similar": like}
    mode, *others = [name for name, given in flags.items() if given] or ["meaning"]
    if others:
        raise InputError("--literal, --regex, --bytes and --like are different searches. Choose one.")
    if mode == "meaning":
        pieces.start_loading()
    if rerank:
        _lend_embedding_model(call, mode)
    limit = limit or (_BEST_FEW if mode in ("meaning", "similar") else MOST_ROWS)
    found = search(call.workspace, text, mode, scope or [], limit, call.task)
    for note in call.workspace.notes() + found["notes"] + ([] if found["rows"] else ["Nothing matches."]):
        tell(note)
    return found["rows"]


def _lend_embedding_model(call: Call, mode: str) -> None:
    from dragoman.agent.embedding import lend_to_search
    from dragoman.endpoints import endpoint_for
    from dragoman.settings import load_settings, settings_file

    if mode != "meaning":
        raise InputError("--rerank is for a search by meaning. Leave it out.")
    settings = load_settings()
    if not (settings.api_base and settings.embedding_model):
        raise InputError(f"--rerank needs api_base and embedding_model. Set them in {settings_file()}.")
    lend_to_search(call.workspace, endpoint_for(settings.api_base, settings.embedding_model, settings=settings))
