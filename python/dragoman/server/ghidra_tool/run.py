"""Runs a request where its program is open."""

from typing import Any

from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.inputs import validated
from dragoman.server.ghidra_tool.reads import Reads
from dragoman.server.ghidra_tool.request import CHANGES, EDITS, Operation, Request
from dragoman.text import counted, one_line
from dragoman.tools.call import Call
from dragoman.workspace.headless import HeadlessWorkspace

_REBUILD = "Import and analyse it afresh, without its edits. The present project is kept beside the new one."


def question(call: Call, request: dict[str, Any]) -> str:
    """What to ask before the request's changes are made; nothing where there are none, or a window will ask."""
    from dragoman.server.ghidra_tool import changes

    given = validated(Request, request)
    call.workspace.refresh(call.task)
    if not isinstance(call.workspace, HeadlessWorkspace) or call.workspace.is_in_a_window():
        return ""
    lines = [_REBUILD] if given.force or given.action == "rebuild" else []
    steps = [step for step in given.steps() if step.action in set(CHANGES) - {"rebuild"}]
    if given.action in EDITS:
        changes.edit_for(call, given)  # nobody is asked about an edit that names nothing
    lines += filter(None, (changes.described(call, step) for step in steps))
    heading = f"Make {counted(len(lines), 'change')} to {one_line(call.workspace.facts.about['name'])}?"
    return "\n\n".join([heading, *lines]) if lines else ""


def run(call: Call, request: dict[str, Any], allowed: bool) -> dict[str, Any]:
    given, workspace = validated(Request, request), call.workspace
    workspace.refresh(call.task)
    if given.force or given.action == "rebuild":
        from dragoman.server.ghidra_tool.changes import headless

        if not (owned := headless(call, "rebuild", allowed)).imported:
            owned.rebuild(call.task)
    result = _batch(call, given.operations, allowed) if given.action == "batch" else _one(call, given, allowed)
    cached = True
    if isinstance(workspace, HeadlessWorkspace):
        cached, workspace.imported = not workspace.imported, False
    location, about = workspace.location, workspace.facts.about
    envelope = {"artifact": about["sha256"], "cached": cached, "project": str(location.project) if location else ""}
    notes = workspace.notes()
    return envelope | {"program": about["name"], "result": result} | ({"notes": notes} if notes else {})


def _one(call: Call, given: Operation, allowed: bool) -> Any:
    action: str = given.action
    if action == "rebuild" or action not in CHANGES:
        return getattr(Reads(call), "info" if action == "rebuild" else action)(given)
    from dragoman.server.ghidra_tool import changes

    if action not in EDITS:
        return getattr(changes, action)(call, given, allowed)
    edit = changes.edit_for(call, given)
    changes.make(call, [edit], allowed)
    return edit.result


def _batch(call: Call, operations: list[Operation], allowed: bool) -> list[dict[str, Any]]:
    results: list[Any] = []
    while rest := operations[len(results) :]:
        call.task.check()
        try:
            results += _independent_edits(call, rest, allowed) or [_one(call, rest[0], allowed)]
        except Cancelled:
            raise
        except DragomanError as error:
            kept = " Changes by earlier operations stand." * any(
                o.action in CHANGES for o in operations[: len(results)]
            )
            raise DragomanError(
                f"The batch stopped at operation {len(results) + 1} ({rest[0].action}). {error}{kept}"
            ) from error
    return [{"action": given.action, "result": result} for given, result in zip(operations, results, strict=True)]


def _independent_edits(call: Call, operations: list[Operation], allowed: bool) -> list[Any]:
    """Makes the leading renames and comments together, as far as none depends on another. A save is slow."""
    if operations[0].action not in ("rename", "comment"):
        return []
    from dragoman.server.ghidra_tool import changes

    edits: dict[tuple[str, ...], changes.Edit] = {}
    names: set[str] = set()  # that have been given or taken away
    for given in operations:
        if given.action not in ("rename", "comment") or given.name.strip().rpartition("::")[2].lower() in names:
            break
        try:
            edit = changes.edit_for(call, given)
        except InputError:
            break  # its own turn reports that, after the earlier ones have been made
        slot = edit.request["op"], edit.request["target"], edit.request.get("kind", "")
        if edits.setdefault(slot, edit) is not edit:
            break
        names |= {edit.before.lower(), edit.after.lower()} - {""} if given.action == "rename" else set()
    try:
        changes.make(call, list(edits.values()), allowed)
    except InputError:
        return []  # one at a time, then, which finds the one at fault
    return [edit.result for edit in edits.values()]
