"""What an MCP server has done where the program is open. Each job takes a `Call` and plain data."""

from collections.abc import Callable
from typing import Any

from dragoman.edits import log
from dragoman.errors import DragomanError, InputError
from dragoman.text import one_line
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.workspace.base import Workspace
from dragoman.workspace.headless import HeadlessWorkspace


def check_shareable(workspace: Workspace) -> None:
    """A server cannot see where its client's model runs, so it takes it to be remote."""
    if workspace.local_only:
        raise DragomanError(
            "This program is marked local-only, and Dragoman cannot tell where this client's model runs. Tell the "
            "user, who can start `dragoman mcp --local-model` if the model is on this machine, or lift the mark."
        )


def before_and_after(before: str, after: str) -> str:
    """Whole, and each on one line, so that no text from a binary or a model can pose as a part of the question."""
    return f"   Before: {one_line(before) or 'nothing'}\n   After: {one_line(after) or 'nothing'}"


def _tool(call: Call, name: str, arguments: Any) -> dict[str, Any]:
    if name in registry.names():
        tool = registry.find(name)
    else:
        from dragoman.scripts.active import find_tool

        tool = find_tool(call.workspace, name)
    if tool.needs_chat and call.chat is None:
        raise InputError(f"{tool.name} works only in Dragoman's own chat. Reach other tools with call_tool.")
    result = tool(call, arguments)
    if not call.proposals:
        return {"result": result, "proposals": []}
    program = {"name": call.workspace.facts.about["name"], "store": call.workspace.store.path.stem}
    in_window = not isinstance(call.workspace, HeadlessWorkspace) or call.workspace.is_in_a_window()
    return {"result": result, "proposals": _edit_rows(call, call.proposals), "in_window": in_window} | program


def _edit_rows(call: Call, ids: list[int]) -> list[log.EditRow]:
    return log.rows(call.workspace, log.find(call.workspace, ids))


def _decide(call: Call, store: str, ids: list[int], apply: bool) -> dict[str, Any]:
    from dragoman.edits import review

    if store != call.workspace.store.path.stem:
        raise DragomanError("The file has been replaced since these edits were proposed, so they were not applied.")
    try:
        if apply:
            return {"rows": review.apply(call.workspace, ids, call.task)}
        return {"rows": review.reject(call.workspace, ids, "Declined in the MCP client.", call.task)}
    except DragomanError as error:
        call.task.check()
        return {"rows": _edit_rows(call, ids), "refusal": str(error)}


def _ghidra(call: Call, request: dict[str, Any], allowed: bool) -> dict[str, Any]:
    from dragoman.server.ghidra_tool.run import run

    return run(call, request, allowed)


def _ghidra_question(call: Call, request: dict[str, Any]) -> str:
    from dragoman.server.ghidra_tool.run import question

    return question(call, request)


JOBS: dict[str, Callable[..., Any]] = {
    "open": lambda call: None,
    "tool": _tool,
    "decide": _decide,
    "ghidra": _ghidra,
    "ghidra_question": _ghidra_question,
}
