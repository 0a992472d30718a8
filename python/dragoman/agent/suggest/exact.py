"""What needs no model: the analyst's own files, Function ID, and the names that the binary gives away."""

from pathlib import Path

from dragoman.agent.suggest import giveaways
from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.workspace.base import Workspace

_KINDS = {
    ".h": "header",
    ".i": "header",
    ".c": "header",
    ".gdt": "archive",
    ".pdb": "pdb",
    ".fidb": "fid",
    ".fidbf": "fid",
}


def check_files(files: list[Path]) -> None:
    for file in files:
        if not file.is_file() or not file.stat().st_size:
            raise InputError(f"{file} is missing, empty or a folder. Check its name.")
        if file.suffix.lower() not in _KINDS:
            raise InputError(
                f"{file.name} is not a C header (.h), type archive (.gdt), PDB or Function ID file (.fidb)."
            )


def requests(workspace: Workspace, functions: set[int] | None, files: list[Path], task: Task) -> list[State]:
    """For these functions, or the whole program. A surer source's name for something wins."""
    check_files(files)
    facts, kinds = workspace.facts, {file.absolute(): _KINDS[file.suffix.lower()] for file in files}
    unnamed = giveaways.unnamed_functions(facts)
    found: list[State] = []
    databases = [file for file, kind in kinds.items() if kind == "fid"]
    # Ghidra's own databases are for Visual Studio's libraries, and analysis has tried them unless it was told not to.
    if files or (functions is None and facts.about["compiler"] == "windows"):
        with workspace.engine(task) as engine:
            from dragoman.engine.java.edits.knowledge import Knowledge

            found += [
                request
                for file, kind in kinds.items()
                if kind == "pdb"
                for request in engine.part(Knowledge).from_pdb(file, task)
            ]
            found += engine.part(Knowledge).from_function_id(databases, task)
    task.progress("Looking for names that the binary gives away")
    for giveaway in giveaways.find(workspace, unnamed if functions is None else unnamed & functions, task):
        found.append(
            {
                "op": "rename",
                "target": facts.addresses.format(giveaway.function),
                "value": giveaway.name,
                "reason": giveaway.evidence,
            }
        )
    found = _first_of_each(found)
    names = dict(facts.rows("SELECT name, coalesce(thunk, address) FROM functions WHERE source != 'default'"))
    names |= {
        request["value"]: key
        for request in found
        if request["op"] == "rename" and (key := facts.addresses.parse(request["target"])) in unnamed
    }
    for file, kind in kinds.items():
        if kind in ("header", "archive"):
            with workspace.engine(task) as engine:
                knowledge = engine.part(Knowledge)
                task.progress(f"Reading {file.name}")
                found += (knowledge.from_header if kind == "header" else knowledge.from_archive)(file, names, task)
    return [
        request
        for request in _first_of_each(found)
        if functions is None or "target" not in request or facts.addresses.parse(request["target"]) in functions
    ]


def _first_of_each(found: list[State]) -> list[State]:
    first: dict[tuple[bool, str], State] = {}
    for request in found:
        first.setdefault((request["op"] == "signature", request.get("target") or request["value"]), request)
    return list(first.values())
