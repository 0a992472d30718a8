"""The entry point: finds the command, and turns failures into a message and an exit status."""

import importlib
import os
import sqlite3
import sys
from pathlib import Path

import typer

from dragoman import __version__
from dragoman.cli import streams
from dragoman.cli.output import tell
from dragoman.errors import DragomanError

# Each is a module of `commands` with a function or a Typer group called `command`. Only the one in use is imported.
COMMANDS = tuple(sorted(module.stem for module in Path(__file__).with_name("commands").glob("[a-z]*.py")))
_HELP = """An AI assistant inside Ghidra. `dragoman PROGRAM` opens the window; the other commands need none.

Exit status: 0 done, 1 failed, 2 wrong usage or input, 3 a --fail-on gate tripped."""


def application(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback(help=_HELP)(lambda: None)
    for name in names:
        command = importlib.import_module(f"dragoman.cli.commands.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _command_first(arguments: list[str]) -> list[str]:
    """Options that every command takes may come before its name, and no name means `gui`."""
    leading = 0
    while leading < len(arguments) and (arguments[leading] == "--json" or arguments[leading].startswith("--env-file")):
        leading += 2 if arguments[leading] == "--env-file" else 1
    options, rest = arguments[:leading], arguments[leading:]
    if rest and rest[0] in (*COMMANDS, "-h", "--help"):
        return rest + options
    from dragoman.text import did_you_mean

    mistyped = rest and rest[0].isalpha() and not os.path.lexists(rest[0])
    return rest if mistyped and (len(rest) > 1 or did_you_mean(rest[0], COMMANDS)) else ["gui", *rest, *options]


def run(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        print(f"dragoman {__version__}")
        return 0
    arguments = _command_first(arguments)
    try:
        application((arguments[0],) if arguments[0] in COMMANDS else COMMANDS)(arguments, prog_name="dragoman")
    except SystemExit as stop:
        return int(stop.code or 0)
    except DragomanError as error:
        tell(f"dragoman: {error}")
        return error.exit_status
    except (OSError, sqlite3.Error) as error:
        if os.environ.get("DRAGOMAN_DEBUG"):
            raise
        tell(f"dragoman: {error}. Check free disk space and permissions; `dragoman doctor` checks the rest.")
        return 1
    return 0


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's pool is slow to start, and our arrays are small
    streams.prepare()
    status = run(sys.argv[1:])
    if "jpype" in sys.modules:  # everything is saved by now, and Ghidra's idle threads would delay the exit
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
