"""Decompiles the rest of a program between an agent's calls, once a search has had to do without it."""

import threading
from contextlib import suppress

from dragoman.errors import DragomanError
from dragoman.task import Task
from dragoman.workspace.base import decompiler_count
from dragoman.workspace.headless import HeadlessWorkspace
from dragoman.workspace.ownership import OwnerLock

_BATCH = 40


class Completer:
    def __init__(self) -> None:
        self._task = Task()
        self._running = threading.Lock()

    def start(self, workspace: HeadlessWorkspace) -> None:
        if self._running.acquire(blocking=False):
            threading.Thread(target=self._complete, args=(workspace,), name="completer", daemon=True).start()

    def _complete(self, workspace: HeadlessWorkspace) -> None:
        from dragoman.search import meaning

        owner = OwnerLock(workspace.location.project)
        batch: list[int] = []
        try:
            with suppress(DragomanError):  # a call that needs this work meets the same error, and can report it
                # The smallest first. It stops for anybody who wants the project, and when a pass stores nothing.
                while not owner.is_wanted() and batch != (batch := workspace.facts.without_details()[-_BATCH:]):
                    workspace.fill_details(batch, self._task, decompiler_count(in_background=True))
                meaning.prepare(workspace, self._task)
        finally:
            self._running.release()

    def stop(self) -> None:
        self._task.cancel()
        self._running.acquire()
