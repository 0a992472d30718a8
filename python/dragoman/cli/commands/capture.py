from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperGroup

from dragoman.cli.output import emit, tell
from dragoman.cli.program import Json, on_program
from dragoman.cli.questions import Build, Program, as_command, optional_program
from dragoman.errors import InputError
from dragoman.evidence.captures import pack
from dragoman.evidence.captures.folder import read_object
from dragoman.evidence.scope import Scope
from dragoman.evidence.vocabulary import operations
from dragoman.tools.call import Call

_NAMES = {"captures": "list", "events": "search"}


class _FolderOrCommand(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """`capture DIR` is `capture import DIR`."""
        is_folder = args and args[0] not in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, ["import", *args] if is_folder else args)


command = Typer(
    cls=_FolderOrCommand,
    help="Trace runs of a program and compare them. `dragoman capture DIR` seals and imports a folder.",
    no_args_is_help=True,
)


@command.command("import")
def import_(
    folder: Annotated[Path, Argument(help="Collector output with its capture.json, or a sealed pack.")],
    output: Annotated[Path | None, Option("--output", "-o", help="The pack to make; DIR.pack by default.")] = None,
    program: Program = "",
    store: Annotated[bool, Option("--import/--no-import", help="Add the capture to the evidence.")] = True,
    allow_incomplete: Annotated[bool, Option("--allow-incomplete", help="Seal it without a required part.")] = False,
    keep_raw: Annotated[bool, Option("--keep-raw", help="Copy the files as they are, secrets included.")] = False,
    as_json: Json = False,
) -> None:
    """Check, normalise, seal, verify and import a capture, all or nothing."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. `dragoman capture --help` lists the commands.")
    with optional_program(program) as (workspace, task):
        if pack.is_pack(folder):
            result = pack.import_pack(folder, task) if store else pack.verified(folder)
        else:
            scope = Scope.of(workspace) if workspace else None
            result = pack.seal(
                folder, output, scope, task, keep_raw=keep_raw, allow_incomplete=allow_incomplete, store=store
            )
    emit(result, as_json)


@command.command()
def verify(folder: Annotated[Path, Argument(metavar="PACK", help="A sealed pack.")], as_json: Json = False) -> None:
    """Check that no byte of a pack has changed."""
    emit(pack.verified(folder), as_json)


@command.command()
@on_program
def script(
    call: Call,
    output: Annotated[Path, Option("--output", "-o", help="A folder for one run, or a .js file.")],
    targets: Annotated[list[str] | None, Argument(help="Functions, by name or address.")] = None,
    index: Annotated[str, Option(help="Trace the functions of this index.")] = "",
    query: Annotated[str, Option(help="Trace the functions that this BNQL selects.")] = "",
    arguments: Annotated[bool, Option("--arguments", help="Also log arguments that are numbers.")] = False,
    module: Annotated[str, Option(help="Hook the module of this name, without checking its SHA-256.")] = "",
) -> Any:
    """Write a Frida script that logs calls. You run it; Dragoman never does."""
    from dragoman.evidence.captures.script import chosen_functions, write_script

    functions = chosen_functions(call.workspace, targets or [], index, query, call.task)
    result = write_script(call.workspace, functions, output, call.task, module=module, with_arguments=arguments)
    tell("The first lines of the script say how to run it. Then import the folder with `dragoman capture DIR`.")
    return result


@command.command()
def remove(
    capture: Annotated[str, Argument(help="A capture's id, its scenario or its pack.")],
    build: Build = "",
    as_json: Json = False,
) -> None:
    """Take a capture out of the evidence. Its pack stays."""
    from dragoman.evidence.captures.questions import find_capture
    from dragoman.evidence.removal import remove_capture
    from dragoman.evidence.store import open_store
    from dragoman.evidence.vocabulary import ask

    found, store = ask({"op": "detail", "capture": _capture_id(capture), "build": build}), open_store()
    remove_capture(store, find_capture(Scope(store, store.build(found["build_id"])), found["capture_id"]).id)
    emit({"removed": found["capture_id"]}, as_json)


def _capture_id(typed: str) -> str:
    """A capture may be named by its pack, or by the folder that the pack was made from."""
    for folder in (Path(typed), Path(typed.rstrip("/\\") + ".pack")):
        if len(typed) < 250 and (folder / pack.MANIFEST).is_file():
            return str(read_object(folder / pack.MANIFEST).get("capture_id", typed))
    return typed


for _operation in operations():
    if _operation.route.startswith("/v1/captures"):
        command.command(_NAMES.get(_operation.name, _operation.name))(as_command(_operation, _capture_id))
