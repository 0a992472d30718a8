"""Keeps an open program's facts current, and fills in its pseudo-C in the background."""

import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from dragoman.analysis import injection
from dragoman.evidence.store import open_store
from dragoman.search import meaning
from dragoman.settings import load_settings
from dragoman.task import Task
from dragoman.ui.swing import explain
from dragoman.workspace.healing import healing
from dragoman.workspace.live import LiveWorkspace

if TYPE_CHECKING:
    from dragoman.ui.programs import OpenProgram

_POLL_SECONDS = 0.5  # for what other processes store
_PUBLISH_SECONDS = 20
_BATCH = 24
_REST_AFTER_FAULT = 5


class Follower:
    def __init__(self, program: "OpenProgram") -> None:
        self.task = Task()
        self.paused = False
        self.progress: tuple[str, int, int] = ("", 0, 0)
        self.listeners: list[Callable[[], None]] = []  # called on this thread when `progress` has changed
        self._program = program
        self._wake = threading.Event()
        self._seen: object = None
        self._settled: object = None
        self._published_at = 0.0

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self.task.cancel()
        self.wake()

    def pause(self, paused: bool) -> None:
        self.paused = paused
        self.wake()

    def run(self, workspace: LiveWorkspace) -> None:
        while not self.task.cancelled:
            self._wake.clear()
            try:
                rest = 0 if healing(workspace, self.task, lambda: self._step(workspace)) else _POLL_SECONDS
            except Exception as error:
                if not self.task.cancelled:
                    self._report(explain(error))
                rest = _REST_AFTER_FAULT
            self._wake.wait(rest)

    def _step(self, workspace: LiveWorkspace) -> bool:
        """Returns whether there is more to do at once."""
        facts, analysing = workspace.facts, workspace.is_analysing()
        if not analysing:  # during analysis the program is read only when somebody asks
            workspace.refresh(self.task)
        stores = [(store, store.outside_writes()) for store in (workspace.store, open_store())]
        seen = facts.meta("structure"), facts.meta("about-stamp"), stores
        if seen != self._seen:
            self._seen = seen
            self._program.changed()
        if analysing:
            self._report("Ghidra is still analysing")
            return False
        pending = facts.pending()
        done = facts.value("SELECT count(*) FROM code") if pending else 0
        self._report(("Indexing paused" if self.paused else "Indexing") if pending else "", done, done + pending)
        if not pending or self.paused or time.monotonic() - self._published_at > _PUBLISH_SECONDS:
            self._settle(workspace)
        if not pending or self.paused or self._program.needs_the_cores:
            return False
        cores = load_settings().index_cores or max(1, (os.cpu_count() or 2) - 1)
        workspace.fill_details(facts.without_details()[-_BATCH * cores :], self.task, cores)  # the smallest first
        return True

    def _settle(self, workspace: LiveWorkspace) -> None:
        """What is worth doing only when the facts rest."""
        facts = workspace.facts
        settled = facts.meta("structure"), facts.meta("details"), bool(self._program.java.isChanged())
        if settled != self._settled and not self._program.is_busy:
            self._settled = settled
            meaning.prepare(workspace, self.task)
            if injection.point_out(workspace):
                self._program.changed()
            workspace.publish(self.task)
            self._published_at = time.monotonic()

    def _report(self, message: str, done: int = 0, total: int = 0) -> None:
        if self.progress != (message, done, total):
            self.progress = message, done, total
            for listener in list(self.listeners):
                listener()
