from pathlib import Path
from typing import Annotated

from typer import Argument

from dragoman.cli.output import emit, reporting
from dragoman.cli.program import PROGRAM_HELP, Json, location_of


def command(
    archive: Annotated[str, Argument(help="A file from `dragoman export --format archive`.")],
    program: Annotated[str, Argument(help=f"{PROGRAM_HELP} By default, the archive's own.", show_default=False)] = "",
    as_json: Json = False,
) -> None:
    """Restore an archive, merging it with what is here and replacing nothing."""
    from dragoman.reports.archive import import_archive, is_archive

    if is_archive(Path(program).expanduser()):  # the other commands take the program first
        archive, program = program, archive
    with reporting() as task:
        result = import_archive(Path(archive).expanduser().absolute(), location_of(program) if program else None, task)
    emit(result, as_json)
