from pathlib import Path
from typing import Annotated

from typer import Option

from dragoman.cli.output import emit, reporting
from dragoman.cli.program import Json


def command(
    output: Annotated[Path, Option("--output", "-o", help="The zip to write.")] = Path("dragoman-offline.zip"),
    with_engine: Annotated[bool, Option("--with-engine", help="Also pack the Ghidra that is in use here.")] = False,
    as_json: Json = False,
) -> None:
    """Make a zip that installs Dragoman with no network, on the same system and Python version as this one."""
    from dragoman.setup.bundle import make

    with reporting() as task:
        result = make(output.expanduser().absolute(), with_engine, task)
    emit(result, as_json)
