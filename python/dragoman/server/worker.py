"""The child process that has one program open for an MCP server. Ghidra runs here, so a crash ends only this."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from dragoman import paths
from dragoman.engine.projects import ImportOptions, ProgramLocation, locate
from dragoman.server import jobs, wire
from dragoman.server.completer import Completer
from dragoman.server.window import WindowProgram
from dragoman.server.wire import Message
from dragoman.task import Task
from dragoman.tools.call import Call
from dragoman.workspace.base import is_partial
from dragoman.workspace.headless import HeadlessWorkspace
from dragoman.workspace.ownership import Turns

_MOST_JOBS_AT_ONCE = 8
_SECONDS_TO_STOP = 20


class Program:
    """The workspace for a path. When the file there changes, as after a build, it is the new file's."""

    def __init__(self, opening: Message) -> None:
        self._opening = opening
        self._turns = Turns()
        self._workspace: HeadlessWorkspace | None = None
        self._located: tuple[object, ProgramLocation] | None = None

    def _locate(self) -> ProgramLocation:
        opening = self._opening
        found = locate(opening["program"], ImportOptions(**opening.get("options", {})))
        if found.managed and "projects" in opening:
            projects = paths.private_folder(Path(opening["projects"])).resolve()
            found = replace(found, project=projects / found.project.parent.name / found.project.name)
        seconds = opening.get("analysis_seconds")
        seconds = opening.get("analysis_limit") if seconds is None else seconds
        return replace(found, upgrade=opening.get("upgrade", False), analysis_seconds=seconds)

    def _file_state(self) -> tuple[int, ...] | None:
        with suppress(OSError, ValueError):
            state = os.stat(self._opening["program"])  # noqa: PTH116 - on the path of every call
            return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns
        return None

    def location(self) -> ProgramLocation:
        state, located = self._file_state(), self._located
        if located is None or located[0] != state:
            located = self._located = state, self._locate()
        return located[1]

    def workspace(self, location: ProgramLocation, task: Task) -> HeadlessWorkspace:
        if (workspace := self._workspace) and workspace.location == location:
            return workspace
        with self._turns.taken(task) as shared:
            if self._workspace is None or self._workspace.location != location:
                self.close()
                self._workspace = HeadlessWorkspace(location, shared)
            return self._workspace

    def close(self) -> None:
        workspace, self._workspace = self._workspace, None
        if workspace:
            workspace.close()


class Worker:
    def __init__(self, opening: Message, output: BinaryIO) -> None:
        self._program = Program(opening)
        self._local_model = opening["local_model"]
        self._completer = Completer()
        self._output = output
        self._writing = threading.Lock()
        self._tasks: dict[int, Task] = {}
        self._threads = ThreadPoolExecutor(_MOST_JOBS_AT_ONCE, "job")

    def _write(self, line: bytes) -> None:
        with self._writing, suppress(OSError):  # the server has gone, and this process is about to
            self._output.write(line)
            self._output.flush()

    def take(self, message: Message) -> None:
        if "cancel" in message:
            if task := self._tasks.get(message["cancel"]):
                task.cancel()
            return
        number = message["id"]
        task = self._tasks[number] = wire.reporting_to(
            lambda report: self._write(wire.encoded(report | {"id": number}))
        )
        self._threads.submit(self._answer, message, task)

    def _answer(self, message: Message, task: Task) -> None:
        self._write(wire.answer(lambda: self._run(message, task), id=message["id"]))
        del self._tasks[message["id"]]

    def _run(self, message: Message, task: Task) -> object:
        task.check()
        location, author = self._program.location(), message["author"]
        if in_window := WindowProgram.at(location):
            return in_window.run(
                message["job"], task, message["arguments"], author=author, shared=not self._local_model
            )
        workspace = self._program.workspace(location, task)
        if not self._local_model:
            jobs.check_shareable(workspace)
        done = jobs.JOBS[message["job"]](Call(workspace, task, author), **message["arguments"])
        if message["job"] == "tool" and is_partial(done["result"].get("notes", ())):
            self._completer.start(workspace)
        return done

    def stop(self) -> None:
        for task in list(self._tasks.values()):
            task.cancel()
        self._completer.stop()
        self._threads.shutdown()
        self._program.close()


def main() -> None:
    requests, output = wire.private_pipes()
    worker = Worker(json.loads(requests.readline()), output)
    for line in requests:
        worker.take(json.loads(line))
    threading.Timer(_SECONDS_TO_STOP, os._exit, [1]).start()
    worker.stop()
    sys.stderr.flush()
    os._exit(0)  # Ghidra's idle threads would delay an ordinary exit


if __name__ == "__main__":
    main()
