"""Keeps an open program's facts current, and fills in its pseudo-C in the background."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from dragoman.analysis import injection
from dragoman.errors import Cancelled
from dragoman.evidence.store import open_store
from dragoman.search import meaning
from dragoman.task import Task
from dragoman.ui.swing import explain
from dragoman.workspace.base import decompiler_count
from dragoman.workspace.healing import healing
from dragoman.workspace.live import LiveWorkspace

if TYPE_CHECKING:
    from dragoman.ui.programs import OpenProgram

_POLL_SECONDS = 0.5  # for what other processes store
_PUBLISH_SECONDS = 20
_SECONDS_TO_GIVE_WAY = 0.8
_REST_AFTER_FAULT = 5


class Follower:
    def __init__(self, program: OpenProgram) -> None:
        self.task = Task()
        self.paused = False
        self.progress: tuple[str, int, int] = ("", 0, 0)
        self.listeners: list[Callable[[], None]] = []  # called on this thread when `progress` has changed
        self._program = program
        self._wake = threading.Event()
        self._seen: object = None
        self._settled: object = None
        self._published_at = self._free_at = 0.0
        self._indexing = Task()
        self._pass: Future[None] | None = None
        self._pass_saw: object = None

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self.task.cancel()
        self.wake()

    def pause(self, paused: bool) -> None:
        self.paused = paused
        self.wake()

    def run(self, workspace: LiveWorkspace) -> None:
        with ThreadPoolExecutor(1, "dragoman-indexer") as self._indexer:
            while not self.task.cancelled:
                self._wake.clear()
                try:
                    healing(workspace, self.task, lambda: self._step(workspace))
                    self._wake.wait(_POLL_SECONDS)
                except Exception as error:
                    if not self.task.cancelled:
                        self._report(explain(error))
                    with suppress(Cancelled):
                        self.task.sleep(_REST_AFTER_FAULT)
            self._indexing.cancel()

    def _step(self, workspace: LiveWorkspace) -> None:
        analysing = workspace.is_analysing()
        if not analysing:  # during analysis the program is read only when somebody asks
            workspace.refresh(self.task)
        facts = workspace.facts
        stores = [(store, store.outside_writes()) for store in (workspace.store, open_store())]
        seen = facts.meta("structure"), facts.meta("about-stamp"), stores
        if seen != self._seen:
            self._seen = seen
            self._program.changed()
        pending = 0 if analysing else facts.pending()
        done = facts.value("SELECT count(*) FROM code") if pending else 0
        activity = "Indexing paused" if self.paused else "Indexing"
        self._report("Ghidra is still analysing" if analysing else activity if pending else "", done, done + pending)
        self._steer_indexing(workspace, wanted=bool(pending) and not self.paused)
        if not analysing and (not pending or self.paused or time.monotonic() - self._published_at > _PUBLISH_SECONDS):
            self._settle(workspace)

    def _steer_indexing(self, workspace: LiveWorkspace, *, wanted: bool) -> None:
        """It stops for the analyst's longer work. Stopping for each click would lose more than it gives."""
        if not self._program.needs_the_cores:
            self._free_at = time.monotonic()
        if not wanted or time.monotonic() - self._free_at > _SECONDS_TO_GIVE_WAY:
            self._indexing.cancel()
        elif self._pass is None or self._pass.done():
            finished, self._pass = self._pass, None
            if finished and not self._indexing.cancelled and self._seen == self._pass_saw:
                finished.result()  # a fault, unless the program changed under it
            cores = decompiler_count(in_background=True)
            self._indexing, self._pass_saw = Task(), self._seen
            smallest_first = workspace.facts.without_details()[::-1]
            self._pass = self._indexer.submit(workspace.fill_details, smallest_first, self._indexing, cores)
            self._pass.add_done_callback(lambda _: self.wake())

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
