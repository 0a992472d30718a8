"""Lets one Dragoman process at a time open a project for writing, and tells it when another is waiting."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman import paths
from dragoman.engine.projects import short_hash
from dragoman.task import Task

_POLL_SECONDS = 0.1


class OwnerLock:
    """The system releases it when its process dies, so a kill leaves nothing to clean up."""

    def __init__(self, project: Path) -> None:
        from filelock import FileLock

        stem = paths.private_folder(paths.home() / "locks") / short_hash(str(project))
        self._lock = FileLock(stem.with_suffix(".owner"), thread_local=False)
        self._wanted = stem.with_suffix(".wanted")

    def acquire(self, task: Task) -> None:
        from filelock import Timeout

        while True:
            try:
                self._lock.acquire(timeout=0)
                return
            except Timeout:
                self._wanted.touch()
                task.progress("Waiting for another Dragoman command to finish with this program")
                task.sleep(_POLL_SECONDS)

    def release(self) -> None:
        self._lock.release()

    def is_wanted(self) -> bool:
        return self._wanted.exists() and time.time() - self._wanted.stat().st_mtime < 5 * _POLL_SECONDS


class Turns:
    """A lock between threads for slow work. A thread that waits shows the holder's progress, and can be cancelled."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._doing: tuple[str, int, int] | None = None

    @contextmanager
    def taken(self, task: Task) -> Iterator[Task]:
        """Yields the task to do the work with."""
        while not self.lock.acquire(timeout=_POLL_SECONDS):
            task.check()
            if doing := self._doing:
                task.progress(*doing)

        def report(message: str, done: int, total: int) -> None:
            self._doing = message, done, total
            task.progress(message, done, total)

        shared = Task(report, task.notice)
        try:
            with task.interrupting(shared.cancel):
                yield shared
        finally:
            self._doing = None
            self.lock.release()
