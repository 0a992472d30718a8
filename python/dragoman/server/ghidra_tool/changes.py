"""The actions that change the program. Renames, comments and patches are ordinary edits, logged and revertible."""

from typing import Any, NamedTuple

from dragoman.edits import review
from dragoman.edits.operations import parse_request
from dragoman.edits.propose import propose
from dragoman.errors import DragomanError, InputError
from dragoman.facts.summary import summary
from dragoman.server.ghidra_tool.reads import Reads
from dragoman.server.ghidra_tool.request import Operation
from dragoman.server.ghidra_tool.shapes import Shapes, qualified
from dragoman.server.jobs import before_and_after
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.workspace.headless import HeadlessWorkspace

NEEDS_CONSENT = "Start `dragoman mcp` with --allow-edits, or use a client that can ask its user to confirm."


class Edit(NamedTuple):
    request: dict[str, Any]  # for edit_binary
    before: str
    after: str
    result: dict[str, Any]


def edit_for(call: Call, given: Operation) -> Edit:
    facts = call.workspace.facts
    shapes = Shapes(facts)
    key = shapes.target(given)
    holder = shapes.holder(key)
    if given.action == "rename" and holder:
        key = holder.address
    elif given.action == "comment" and not holder and (item := facts.global_containing(key)):
        key = item.address
    request = {"op": given.action, "target": facts.addresses.format(key)}
    address = {"address": shapes.address(key)}
    if given.action == "patch":
        old = facts.read(key, len(given.bytes) // 2).hex()
        return Edit(
            request | {"bytes": given.bytes}, old, given.bytes, address | {"oldBytes": old, "bytes": given.bytes}
        )
    request |= {"value": given.value} | ({"kind": given.comment_type.lower()} if given.action == "comment" else {})
    new = parse_request(request).model_dump()["value"]  # as it will be stored
    if given.action == "rename":
        old, namespace = (holder.name, holder.namespace) if holder else (facts.name_at(key), "")
        names = {"oldName": shapes.name(holder) if holder else old, "newName": qualified(new, namespace)}
        return Edit(request, old, new, names | address)
    old = facts.value("SELECT text FROM comments WHERE address = ? AND kind = ?", (key, request["kind"]))
    return Edit(request, old or "", new, address | {"type": given.comment_type, "oldValue": old, "value": new or None})


def make(call: Call, edits: list[Edit], allowed: bool) -> None:
    """As one step, with one save."""
    wanted = [edit.request for edit in edits if edit.before != edit.after]
    if not wanted:
        return
    workspace = call.workspace
    proposed = propose(workspace, wanted, call.author, call.task)
    ids = [row["id"] for row in proposed.rows]
    if proposed.refused:
        review.reject(workspace, ids, "Another edit of its batch was refused.", call.task)
        raise InputError(" ".join(proposed.refused.values()))
    listed = " ".join(map(str, ids))
    if not isinstance(workspace, HeadlessWorkspace) or workspace.is_in_a_window():
        raise DragomanError(f"Not applied yet: proposal {listed} waits for the analyst in the Ghidra window.")
    if not allowed:
        program = f"{workspace.location.project}:{workspace.location.path}".rstrip(":")
        raise DragomanError(
            f"Not applied: proposal {listed} waits for the user, who can confirm it with "
            f"`dragoman edits apply '{program}' {listed}`. {NEEDS_CONSENT}"
        )
    review.apply(workspace, ids, call.task)


def headless(call: Call, action: str, allowed: bool) -> HeadlessWorkspace:
    if not isinstance(call.workspace, HeadlessWorkspace):
        raise DragomanError(f"The program is open in a Ghidra window, so {action} is for the analyst to do there.")
    if not allowed:
        raise DragomanError(f"{action} changes the program, and nothing was done. {NEEDS_CONSENT}")
    return call.workspace


def analyze(call: Call, given: Operation, allowed: bool) -> dict[str, Any]:
    if not summary(call.workspace.facts)["analysis_complete"]:
        headless(call, given.action, allowed).finish_analysis(call.task)
    return Reads(call).info(given) | {"analyzed": True}


def reanalyze(call: Call, given: Operation, allowed: bool) -> dict[str, Any]:
    headless(call, given.action, allowed).finish_analysis(call.task)
    return Reads(call).info(given) | {"reanalyzed": True}


def set_analysis_options(call: Call, given: Operation, allowed: bool) -> dict[str, str]:
    with headless(call, given.action, allowed).editing(call.task) as engine:
        from dragoman.engine.java.listings import Listings

        return engine.part(Listings).set_analysis_options(given.options)


def described(call: Call, given: Operation) -> str:
    """For the user who is asked to confirm; nothing for an action that would change nothing."""
    if given.action == "analyze":
        return "" if summary(call.workspace.facts)["analysis_complete"] else "Finish the analysis"
    if given.action == "reanalyze":
        return "Analyse everything again. This cannot be reverted."
    if given.action == "set_analysis_options":
        return one_line(f"Set analysis options: {'; '.join(map('='.join, given.options.items()))}")
    target = one_line(given.address.strip() or given.name)
    try:
        edit = edit_for(call, given)
    except InputError:  # an earlier operation may be about to give the name
        before, after = "as it is by then", given.bytes if given.action == "patch" else given.value
    else:
        before, after = edit.before, edit.after
    kind = f"{given.comment_type} comment" if given.action == "comment" else given.action
    return f"{kind[0].upper()}{kind[1:]} at {target}\n{before_and_after(before, after)}"
