"""Writes a Frida script that logs calls to some functions. The analyst runs it; Dragoman never does."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dragoman.addresses import unsigned
from dragoman.errors import InputError
from dragoman.evidence.captures.folder import INPUT_SCHEMA, MARKERS_ROLE
from dragoman.evidence.records import utc_text
from dragoman.evidence.scope import Scope
from dragoman.facts.file import Facts, Function
from dragoman.facts.targets import resolve_function
from dragoman.files import write_text
from dragoman.task import Task
from dragoman.text import counted
from dragoman.workspace.base import Workspace

MOST_HOOKS = 20_000
_MOST_PARAMETERS = 6
_SIZES = {
    1: ("bool", "char", "byte", "uchar", "undefined1"),
    2: ("short", "ushort", "undefined2"),
    4: ("int", "uint", "undefined4"),
    0: ("void", "float", "double"),  # nothing, or not in the register that Frida reads
}


def chosen_functions(workspace: Workspace, targets: list[str], index: str, query: str, task: Task) -> list[Function]:
    """The functions that are named, or that hold an item of the index or the query."""
    from dragoman.query import indexes
    from dragoman.query.run import run_query

    if not (targets or index or query):
        raise InputError("Say which functions to trace: by name, with --index or with --query.")
    facts = workspace.facts
    addresses = [resolve_function(facts, target).address for target in targets]
    if index:
        rows = indexes.index_rows(workspace, workspace.store.indexes.get(index))
        addresses += [
            at for row in rows if row["address"] and (at := facts.addresses.parse(row["address"])) is not None
        ]
    if query:
        addresses += [at for _, at, _ in run_query(workspace, query, task).identities if at is not None]
    found = {function.address: function for function in map(facts.function_containing, addresses) if function}
    own = [
        function
        for at, function in sorted(found.items())
        if function.thunk is None and not facts.addresses.split(at)[0]
    ]
    if not own:
        raise InputError("None of that is a function of the program's own. For an import, trace its callers.")
    if len(own) > MOST_HOOKS:
        raise InputError(f"That is {counted(len(own), 'function')}, and a script traces {MOST_HOOKS:,}. Narrow it.")
    return own


def _hook(facts: Facts, function: Function, with_arguments: bool) -> dict[str, Any]:
    code = facts.value("SELECT text FROM code WHERE function = ?", (function.address,)) or ""
    head = re.sub(r"/\*.*?\*/", "", code, flags=re.S).strip().partition("(")[0]
    returned = "" if "*" in head else head.partition(" ")[0]
    sql = "SELECT size FROM variables WHERE function = ? AND parameter IS NOT NULL ORDER BY parameter LIMIT ?"
    lengths = "SELECT min(length) FROM instructions WHERE function = ?"
    return {
        "name": function.qualified,
        "rva": hex(facts.addresses.offset(function.address) - facts.about["image_base"]),
        "thumb": facts.about["language"].startswith("ARM") and facts.value(lengths, (function.address,)) == 2,
        "parameters": facts.column(sql, (function.address, _MOST_PARAMETERS)) if with_arguments else [],
        "returns": next((size for size, names in _SIZES.items() if returned in names), 8),
    }


def write_script(
    workspace: Workspace,
    functions: list[Function],
    output: Path,
    task: Task,
    *,
    module: str = "",
    with_arguments: bool = False,
) -> dict[str, Any]:
    """`output` is a .js file, or a folder for one run, which also gets its capture.json."""
    facts, scope = workspace.facts, Scope.of(workspace)
    if any(facts.addresses.offset(function.address) < facts.about["image_base"] for function in functions):
        raise InputError("Some of these functions lie below the image base, so they have no place in a loaded module.")
    workspace.fill_details(sorted({f.address for f in functions}.intersection(facts.without_details())), task)
    config = {"module": module or scope.label, "sha256": None if module else scope.sha256}
    hooks = ",\n".join(f"  {json.dumps(_hook(facts, function, with_arguments))}" for function in functions)
    template = Path(__file__).with_name("trace.js").read_text("utf-8")
    script = template.replace("CONFIG", f'{json.dumps(config)[:-1]}, "hooks": [\n{hooks}\n]}}', 1)
    is_folder = output.suffix.lower() != ".js"
    if is_folder:
        _prepare(output.expanduser(), scope)
    file = write_text(output / "trace.js" if is_folder else output, script)
    scope.register()
    return {"script": str(file), "functions": len(functions), "build_id": scope.name}


def _prepare(folder: Path, scope: Scope) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the run, or a file that ends in .js.")
    folder.mkdir(parents=True, exist_ok=True)
    described = {
        "schema": INPUT_SCHEMA,
        "scenario": folder.resolve().name,
        "build_id": scope.name,
        **({"executable_sha256": scope.sha256} if scope.sha256 else {}),
        "required_roles": ["semantic-events", MARKERS_ROLE],
        "context": {"image_base": hex(unsigned(scope.frame.image_base or 0)), "build_label": scope.label},
        "markers": [{"name": "script written", "ts_utc": utc_text(datetime.now(UTC))}],
    }
    if not (folder / "capture.json").exists():  # the analyst may have edited it
        (folder / "capture.json").write_text(json.dumps(described, indent=2) + "\n", "utf-8")
