"""Runs jobs on the programs that a window has open, in the window's own process."""

import asyncio
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dragoman.engine.projects import locate
from dragoman.errors import DragomanError, InputError
from dragoman.server import jobs, wire
from dragoman.server.pool import Asker, absolute
from dragoman.server.wire import Message
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.workspace.base import Workspace

_MOST_JOBS_AT_ONCE = 4


def _tool(call: Call, name: str, arguments: Any) -> dict[str, Any]:
    return jobs.JOBS["tool"](call, name, arguments) | {"in_window": True}


# Deciding on an edit is not among them: that is done on its card.
_JOBS: dict[str, Callable[..., Any]] = {
    "open": lambda call: call.workspace.notes(),
    "tool": _tool,
    "ghidra": lambda call, request, allowed: jobs.JOBS["ghidra"](call, request, False),
    "ghidra_question": lambda call, request: "",
    "code": lambda call, function: asdict(call.workspace.code(function, call.task)),
    "fill_details": lambda call, functions: call.workspace.fill_details(functions, call.task),
    "fill_instructions": lambda call: call.workspace.fill_instructions(call.task),
    "fill_flows": lambda call, functions: call.workspace.fill_flows(functions, call.task),
}


def _description(workspace: Workspace) -> Message:
    location, saved = workspace.location, None
    with suppress(InputError):  # it has just been renamed or moved
        saved = location and location.saved()
    if not (location and saved):
        return {"program": workspace.facts.about.get("name", "")}
    project = location.project.resolve()
    where = {"project": str(project), "file_id": saved.file_id, "facts": str(workspace.facts.path)}
    return {"program": f"{project}:{saved.path}"} | where


class LivePrograms:
    def __init__(self, workspaces: Callable[[], list[Workspace]]) -> None:
        self._workspaces = workspaces
        self._threads = ThreadPoolExecutor(_MOST_JOBS_AT_ONCE, "live-job")
        self._tasks: set[Task] = set()

    def described(self) -> list[Message]:
        return [_description(workspace) for workspace in self._workspaces()]

    def _named(self, program: str) -> Workspace:
        """With several open there is no default, since the analyst may change tabs between two calls."""
        workspaces = self._workspaces()
        named = [one for one in workspaces if program in ("", one.facts.about.get("name"))]
        if len(named) != 1 and program:
            named = [one for one in workspaces if _description(one)["program"] == program]
        if not named and program and os.path.isfile(path := absolute(program)):  # noqa: PTH113 - never raises
            project = locate(path).project
            named = [one for one in workspaces if Path(_description(one).get("project", "")) == project]
        if len(named) == 1:
            return named[0]
        if not workspaces:
            raise DragomanError("No program is open in the Ghidra window. Ask the analyst to open one.")
        names = ", ".join(one_line(_description(one)["program"]) for one in workspaces)
        raise InputError(f"Give as `program` one of those that are open in the Ghidra window: {names}")

    def _with_facts(self, path: str) -> Workspace:
        for workspace in self._workspaces():
            if str(workspace.facts.path) == path:
                return workspace
        raise DragomanError("The program has been closed in the Ghidra window. Try again.")

    async def _in_thread(self, work: Callable[[Task], Any], asker: Asker) -> bytes:
        loop = asyncio.get_running_loop()

        def report(message: Message) -> None:
            with suppress(RuntimeError):  # the endpoint has been switched off
                loop.call_soon_threadsafe(wire.relay, message, asker.task)

        task = wire.reporting_to(report)
        self._tasks.add(task)
        try:
            return await loop.run_in_executor(self._threads, wire.answer, lambda: work(task))
        finally:
            task.cancel()
            self._tasks.discard(task)

    async def run(self, program: str, job: str, asker: Asker, /, **arguments: Any) -> Any:
        """For an outside agent."""

        def work(task: Task) -> Any:
            workspace = self._named(program)
            workspace.refresh(task)
            jobs.check_shareable(workspace)
            return _JOBS[job](Call(workspace, task, asker.author), **arguments)

        return wire.outcome(json.loads(await self._in_thread(work, asker)))

    async def answer(self, request: Message, asker: Asker) -> bytes:
        """For one of the user's own commands."""

        def work(task: Task) -> Any:
            if request["job"] not in _JOBS:
                raise DragomanError("The program is open in a Ghidra window. Confirm or reject its edits there.")
            call = Call(self._with_facts(request["facts"]), task, asker.author, request.get("chat"))
            call.workspace.refresh(task)
            if request.get("shared"):
                jobs.check_shareable(call.workspace)
            return _JOBS[request["job"]](call, **request["arguments"])

        return await self._in_thread(work, asker)

    def close(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        self._threads.shutdown(wait=False)
