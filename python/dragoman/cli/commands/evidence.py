from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dragoman.cli.output import emit, reporting
from dragoman.cli.program import Json
from dragoman.cli.questions import Build, Program, as_command, optional_program
from dragoman.errors import InputError
from dragoman.evidence.publish import open_scope
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import open_store
from dragoman.evidence.vocabulary import operations

command = Typer(help="Import, export and question the evidence about builds.", no_args_is_help=True)


@command.command()
def ingest(file: Annotated[Path, Argument(help="Records in hexwitness-jsonl-v1.")], as_json: Json = False) -> None:
    """Import a file, all of it or none. Importing it again changes nothing."""
    from dragoman.evidence.ingest import ingest_file

    with reporting() as task:
        result = ingest_file(file.expanduser(), task)
    emit(result, as_json)


@command.command()
def export(
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    build: Build = "",
    program: Program = "",
    with_code: Annotated[bool, Option("--with-code", help="Include pseudo-C and the text of slices.")] = False,
    as_json: Json = False,
) -> None:
    """Write a build's evidence as hexwitness-jsonl-v1."""
    from dragoman.evidence.export import export_build, export_evidence
    from dragoman.tools.call import Call

    store = open_store()
    with optional_program(program) as (workspace, task):
        if workspace and build and store.build(build).id != open_scope(workspace).id:
            raise InputError("--build and --program name different builds. Give one of them.")
        if workspace:
            result = export_evidence(Call(workspace, task), output, with_code)
        else:
            builds = [store.build(build)] if build else store.builds()
            if len(builds) != 1:
                known = ", ".join(found.name for found in builds[:12]) or "there are none yet"
                raise InputError(f"Say which build to export, with --program or with --build ({known}).")
            result = export_build(Scope(store, builds[0]), output, with_code, task)
    emit(result, as_json)


@command.command()
def forget(
    build: Annotated[str, Argument(help="A build's id, its label, or the start of its SHA-256.")], as_json: Json = False
) -> None:
    """Remove what was ingested about a build. Entries written or judged here stay, with their evidence."""
    from dragoman.evidence.removal import forget_imports

    store = open_store()
    emit(forget_imports(store, store.build(build)), as_json)


for _operation in operations():
    if not _operation.route.startswith("/v1/captures") and _operation.name != "help":
        command.command(_operation.name)(as_command(_operation))
