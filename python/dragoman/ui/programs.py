"""The programs that windows have open. Two CodeBrowsers on one program share one of these."""

import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jpype
from java.lang import ClassLoader, Thread

from dragoman.engine.java.program import Engine
from dragoman.engine.java.spaces import Spaces
from dragoman.engine.projects import ProgramLocation
from dragoman.engine.runtime import part_collectors
from dragoman.errors import DragomanError
from dragoman.task import Task
from dragoman.ui.follower import Follower
from dragoman.ui.swing import explain, later
from dragoman.workspace.live import Identity, LiveWorkspace

if TYPE_CHECKING:
    from dragoman.ui.chat.answering import Answering

# The Swing thread gives up the GIL at each Java call, and by default would wait 5 ms to get it back from a worker.
sys.setswitchinterval(0.0002)


def _attach() -> None:
    Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader())


def _attach_collector(phase: str, _: object) -> None:
    """JPype never frees a Java object that is let go on a thread which Java does not know. One can hold a program."""
    if phase == "start" and jpype.isJVMStarted() and not Thread.isAttached():
        Thread.attachAsDaemon()


part_collectors()  # pyghidraRun may have started the JVM
gc.callbacks.append(_attach_collector)
workers = ThreadPoolExecutor(32, "dragoman", _attach)
_open: dict[Any, OpenProgram] = {}


class OpenProgram:
    def __init__(self, program: Any, tool: Any) -> None:
        self.java = program
        self.listeners: list[Callable[[], None]] = []  # called on the Swing thread when facts or store have changed
        self.answers: list[Answering] = []
        self.follower = Follower(self)
        self._users: list[object] = []
        self._workspace: LiveWorkspace | None = None
        self._fault = ""
        self._has_facts = False
        self._ready = threading.Event()
        self._tasks: list[Task] = []
        self.closed = False
        threading.Thread(target=self._live, args=(tool,), name="dragoman-follower", daemon=True).start()

    @staticmethod
    def acquire(program: Any, tool: Any, user: object) -> OpenProgram:
        opened = _open.get(program) or _open.setdefault(program, OpenProgram(program, tool))
        if user not in opened._users:
            opened._users.append(user)
        return opened

    def release(self, user: object) -> None:
        self._users.remove(user)
        if not self._users:
            del _open[self.java]
            self.closed = True
            if self._workspace:
                self._workspace.stop()
            for task in list(self._tasks):
                task.cancel()
            self.follower.stop()

    @staticmethod
    def workspaces() -> list[LiveWorkspace]:
        return [opened._workspace for opened in list(_open.values()) if opened._workspace]

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    @property
    def needs_the_cores(self) -> bool:
        """An answer that is waiting for its model does not."""
        return len(self._tasks) > sum(not answer.is_in_tool for answer in list(self.answers))

    @cached_property
    def spaces(self) -> Spaces:
        return Spaces(self.java)

    @contextmanager
    def working(self, task: Task) -> Iterator[LiveWorkspace]:
        """Off the Swing thread. Indexing gives way meanwhile, and closing the program cancels the task."""
        self._tasks.append(task)
        try:
            while not self._ready.wait(0.05):
                task.progress("Reading the program")
                task.check()
            if self.closed:
                task.cancel()
            task.check()
            if self._workspace is None:
                raise DragomanError(self._fault)
            if not self._has_facts:  # those copied from the last save may be out of date
                self._workspace.refresh(task)
                self._has_facts = True
            yield self._workspace
        finally:
            self._tasks.remove(task)
            self.follower.wake()

    def changed(self) -> None:
        """From any thread."""

        def notify() -> None:
            self.__dict__.pop("spaces", None)
            for listener in list(self.listeners):
                listener()

        later(notify)

    def _identify(self) -> Identity:
        file = self.java.getDomainFile()
        locator, file_id = file.getProjectLocator(), file.getFileID()
        marker = None if locator is None or locator.isTransient() or not file_id else locator.getMarkerFile()
        location = marker and ProgramLocation(Path(marker.getPath()).resolve(), file.getPathname())
        return Identity(
            file_id or f"unsaved{self.java.getUniqueProgramID() % (1 << 64)}", location, self.java.isChangeable()
        )

    def _live(self, tool: Any) -> None:
        _attach()
        try:
            self._workspace = LiveWorkspace(Engine(self.java, tool, self.follower.wake), self._identify)
        except Exception as error:
            self._fault = "The program was closed." if self.closed else explain(error)
        self._ready.set()
        if self._workspace:
            self.follower.run(self._workspace)
        while self._tasks:
            time.sleep(0.05)
        workspace, self._workspace = self._workspace, None
        if workspace:
            workspace.close()
