import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer, confirm

from dragoman.cli.output import clear_progress, tell
from dragoman.cli.program import Json, on_program
from dragoman.cli.streams import read_stdin
from dragoman.errors import InputError
from dragoman.inputs import parse_json
from dragoman.scripts import active, indexes
from dragoman.scripts.library import Library
from dragoman.scripts.run import run
from dragoman.scripts.source import read_source
from dragoman.store.scripts import PROGRAM, SHARED, Script
from dragoman.tools.call import Call

command = Typer(help="Keep, run and approve scripts, and choose the assistant's active tools.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The script.")]
ToolName = Annotated[str, Argument(help="A script or a built-in tool.")]
_SHORTEST_DIGEST = 12


def _row(library: Library, script: Script) -> dict[str, Any]:
    row = {"name": script.name, "scope": script.scope, "revision": script.revision, "runs": library.standing(script)}
    return row | {"author": script.author, "description": script.description}


@command.command("list")
@on_program
def list_scripts(call: Call) -> Any:
    """This program's scripts, the shared ones and those that ship."""
    library = Library(call.workspace)
    return [_row(library, script) for script in library.all()]


@command.command()
@on_program
def show(
    call: Call,
    name: Name,
    revision: Annotated[int, Option(help="An earlier revision.")] = 0,
    as_json: Json = False,
) -> Any:
    """A script's source."""
    library = Library(call.workspace)
    script = library.revision(name, revision) if revision else library.get(name)
    if as_json:
        return _row(library, script) | {"sha256": script.digest, "source": script.source}
    if script.flat_api:
        tell(f"Flat API script, {library.standing(script)}. SHA-256: {script.digest}")
    return script.source.rstrip("\n")


@command.command()
@on_program
def add(
    call: Call,
    file: Annotated[Path, Argument(help="Python source, or - for stdin.")],
    name: Annotated[str, Option(help="By default, the file's name.")] = "",
    description: Annotated[str, Option(help="By default, its docstring.")] = "",
    flat_api: Annotated[bool, Option("--flat-api", help="It needs Ghidra's API, and so an approval.")] = False,
    shared: Annotated[bool, Option("--shared", help="Save it in the shared library.")] = False,
) -> Any:
    """Save a script, or a new revision of one."""
    library, source = Library(call.workspace), read_stdin() if str(file) == "-" else read_source(file)
    script = Script(name or file.stem, description, source, flat_api, call.author, scope=SHARED if shared else PROGRAM)
    return _row(library, library.save(script))


@command.command("run")
@on_program
def run_script(
    call: Call,
    name: Annotated[str, Argument(help="A saved script, or a .py file to run once in the sandbox.")],
    arguments: Annotated[str, Argument(metavar="JSON", help="The arguments of its main().")] = "{}",
    index: Annotated[str, Option(help="Fill this index with the rows that it returns.")] = "",
) -> Any:
    """Run a script. A Flat API script that is run here may change the program."""
    is_file = name.lower().endswith(".py") and (Path(name).exists() or Path(name).name != name)
    script = Script("", "", read_source(Path(name))) if is_file else Library(call.workspace).get(name)
    if index:
        return indexes.fill(call, index, script, parse_json(arguments))
    return run(call, script, parse_json(arguments), may_change=True)


@command.command()
@on_program
def revisions(call: Call, name: Name) -> Any:
    """Every revision of a script, even of a deleted one."""
    library = Library(call.workspace)
    return [_row(library, script) | {"created": script.created} for script in library.revisions(name)]


@command.command()
@on_program
def restore(call: Call, name: Name, revision: int) -> Any:
    """Make an earlier revision the latest."""
    library = Library(call.workspace)
    return _row(library, library.save(library.revision(name, revision)._replace(author=call.author)))


@command.command()
@on_program
def delete(call: Call, name: Name) -> Any:
    """Take a script out of the library. `restore` brings it back."""
    script = Library(call.workspace).delete(name)
    return {"deleted": script.name, "scope": script.scope, "revision": script.revision}


@command.command()
@on_program
def promote(call: Call, name: Name) -> Any:
    """Move a script to the shared library. Every program's chats can then read it, so check it for private text."""
    library = Library(call.workspace)
    return _row(library, library.promote(library.get(name)))


@command.command()
@on_program
def approve(
    call: Call,
    name: Name,
    sha256: Annotated[str, Option(help="The hash that `show` printed, in place of the question.")] = "",
) -> Any:
    """Allow a Flat API script's present source to run outside the sandbox."""
    library = Library(call.workspace)
    script, typed = library.get(name), sha256.strip().lower()
    if script.flat_api and typed and not (len(typed) >= _SHORTEST_DIGEST and script.digest.startswith(typed)):
        raise InputError(f"That is not the hash of {script.name} as it is now. Read it again with `scripts show`.")
    if script.flat_api and not typed:
        if not sys.stdin.isatty():
            raise InputError("Read the source with `dragoman scripts show`, then pass the hash it prints as --sha256.")
        clear_progress()
        tell(f"{script.source}\n{library.APPROVAL_MEANS}")
        if not confirm("Approve this source?", err=True):
            return _row(library, script)
    library.approve(script)
    return _row(library, script)


@command.command()
@on_program
def revoke(call: Call, name: Name) -> Any:
    """Withdraw the approval of every revision of a script."""
    library = Library(call.workspace)
    library.revoke(name)
    return _row(library, library.revisions(name)[-1])


@command.command("active")
@on_program
def active_tools(call: Call) -> Any:
    """The tools that the assistant has now."""
    pinned = {slot.name: "pinned" if slot.pinned else "registered" for slot, _ in active.filled_slots(call.workspace)}
    return [
        {"name": tool.name, "slot": pinned.get(tool.name, "always")} for tool in active.active_tools(call.workspace, 0)
    ]


@command.command()
@on_program
def pin(call: Call, name: ToolName) -> Any:
    """Give a tool a slot that it keeps."""
    return {"pinned": active.set_pinned(call.workspace, name, True)}


@command.command()
@on_program
def unpin(call: Call, name: ToolName) -> Any:
    """Let a tool give up its slot when another needs one."""
    return {"unpinned": active.set_pinned(call.workspace, name, False)}


@command.command()
@on_program
def deactivate(call: Call, name: ToolName) -> Any:
    """Free a tool's slot. The tool stays in the library."""
    return {"deactivated": active.remove(call.workspace, name)}
