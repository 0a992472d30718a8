"""Lets one Dragoman process at a time open a project for writing, and tells it when another is waiting."""

import time
from pathlib import Path

from filelock import FileLock, Timeout

from dragoman import paths
from dragoman.engine.projects import short_hash
from dragoman.task import Task

_POLL_SECONDS = 0.1


class OwnerLock:
    """The system releases it when its process dies, so a kill leaves nothing to clean up."""

    def __init__(self, project: Path) -> None:
        stem = paths.private_folder(paths.home() / "locks") / short_hash(str(project))
        self._lock = FileLock(stem.with_suffix(".owner"), thread_local=False)
        self._wanted = stem.with_suffix(".wanted")

    def acquire(self, task: Task) -> None:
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
