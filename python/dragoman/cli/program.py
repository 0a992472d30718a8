"""The PROGRAM argument, and the options that go with it on every command."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dragoman.cli.output import clear_progress, emit, reporting
from dragoman.cli.signatures import keyword, parameters_of, with_parameters
from dragoman.errors import InputError
from dragoman.files import writable

if TYPE_CHECKING:
    from dragoman.engine.projects import ProgramLocation
    from dragoman.workspace.base import Workspace

_PANEL = "Loading and analysis"
PROGRAM_HELP = "A binary, a .gzf file, or project.gpr:/path/in/project."
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
EnvFile = Annotated[Path | None, Option(help="Read API_BASE and the other variables from this file.")]


def use_env_file(env_file: Path | None) -> None:
    if env_file:
        from dragoman import settings

        settings.use_env_file(env_file)


def location_of(
    program: str,
    language: Annotated[str, Option(help="Processor, such as ARM:LE:32:Cortex.", rich_help_panel=_PANEL)] = "",
    compiler: Annotated[str, Option(help="Compiler specification, with --language.", rich_help_panel=_PANEL)] = "",
    base: Annotated[str, Option(help="Load address, in hex.", rich_help_panel=_PANEL)] = "",
    analyzer: Annotated[
        list[str] | None, Option(help="NAME=VALUE for an analyser option; repeatable.", rich_help_panel=_PANEL)
    ] = None,
    analysis_seconds: Annotated[
        int | None, Option(min=0, help="Cut analysis short after this.", rich_help_panel=_PANEL)
    ] = None,
    upgrade: Annotated[
        bool, Option("--upgrade", help="Allow saving a program from an older Ghidra.", rich_help_panel=_PANEL)
    ] = False,
) -> ProgramLocation:
    from dragoman.addresses import AddressMap, Space, unsigned
    from dragoman.engine.projects import ImportOptions, locate

    address = AddressMap([Space("ram")], 0).parse(base) if base else None
    if base and address is None:
        raise InputError(f"--base {base} is not an address. Write it in hex, as in 0x8000000.")
    if compiler and not language:
        raise InputError("--compiler goes with --language. Name both.")
    if unpaired := [pair for pair in analyzer or () if "=" not in pair]:
        raise InputError(f"--analyzer {unpaired[0]} has no value. Write it as 'Decompiler Switch Analysis=false'.")
    analysers = {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in analyzer or ())}
    options = ImportOptions(
        language.strip(), compiler.strip(), None if address is None else unsigned(address), analysers
    )
    return replace(locate(program, options), upgrade=upgrade, analysis_seconds=analysis_seconds)


def binary_of(workspace: Workspace) -> Path | None:
    return workspace.location.binary if workspace.location else None


def output_file(workspace: Workspace, file: Path) -> Path:
    """A file that a command may write its result to."""
    file, binary = writable(file), binary_of(workspace)
    if binary and file.exists() and file.samefile(binary):
        raise InputError(f"{file} is the program itself, which Dragoman never changes. Name another file.")
    return file


def with_location(command: Callable[..., Any], *, required: bool = True) -> Callable[..., Any]:
    """Replace a command's first parameter, a location, with PROGRAM and the loading options."""
    loading = parameters_of(location_of)[1:]

    @functools.wraps(command)
    def run(program: str | None, env_file: Path | None, **values: Any) -> None:
        use_env_file(env_file)
        options = {parameter.name: values.pop(parameter.name) for parameter in loading}
        command(None if program is None else location_of(program, **options), **values)

    argument = Argument(help=PROGRAM_HELP)
    program = (
        keyword("program", Annotated[str, argument])
        if required
        else keyword("program", Annotated[str | None, argument], None)
    )
    return with_parameters(run, [program, *parameters_of(command)[1:], keyword("env_file", EnvFile, None), *loading])


def on_program(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a command that takes a `Call` first and returns its result, which is printed as text or as JSON."""
    own = parameters_of(command)
    wants_json = any(parameter.name == "as_json" for parameter in own)

    @functools.wraps(command)
    def run(location: ProgramLocation, as_json: bool, **values: Any) -> None:
        from dragoman.server.window import open_workspace
        from dragoman.tools.call import Call
        from dragoman.workspace.healing import healing

        with reporting() as task:
            workspace = open_workspace(location, task)
            try:
                values |= {"as_json": as_json} if wants_json else {}
                result = healing(workspace, task, lambda: command(Call(workspace, task), **values))
            finally:
                clear_progress()
                workspace.close()
        if result is not None:
            emit(result, as_json)

    return with_location(with_parameters(run, own + ([] if wants_json else [keyword("as_json", Json, False)])))
