"""Lets one Dragoman process at a time open a project for writing, and tells it when another is waiting."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dragoman import paths
from dragoman.engine.projects import short_hash
from dragoman.task import Task

POLL_SECONDS = 0.05
_WANTED_SECONDS = 0.5  # how long a waiter's sign of life counts
_OPENING = "opening"


def _stem(project: Path) -> Path:
    return paths.private_folder(paths.home() / "locks") / short_hash(str(project))


def is_locked_by_ghidra(project: Path) -> bool:
    """A killed Ghidra leaves its lock file, but not the system's lock on it."""
    try:
        with project.with_suffix(".lock~").open("rb") as file:
            if os.name == "nt":
                file.read(1)
            else:
                os.lockf(file.fileno(), os.F_TEST, 0)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


class OwnerLock:
    """The system releases it when its process dies, so a kill leaves nothing to clean up."""

    def __init__(self, project: Path) -> None:
        from filelock import FileLock

        self._lock = FileLock(_stem(project).with_suffix(".owner"), thread_local=False)
        self._wanted = _stem(project).with_suffix(".wanted")

    def acquire(self, task: Task, needed: Callable[[], bool] = lambda: True) -> bool:
        """Returns false, without the lock, if it stops being needed during the wait."""
        from filelock import Timeout

        if self.is_wanted():  # whoever has been waiting goes first
            task.sleep(2 * POLL_SECONDS)
        while needed():
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                self._wanted.touch()
                task.progress("Waiting for another Dragoman command to finish with this program")
                task.sleep(POLL_SECONDS)
            else:
                with suppress(OSError):  # the others that wait will ask again
                    self._wanted.unlink()
                return True
        return False

    def release(self) -> None:
        self._lock.release()

    def is_wanted(self) -> bool:
        try:
            return time.time() - self._wanted.stat().st_mtime < _WANTED_SECONDS
        except OSError:
            return False


class ProjectLock:
    """Tells whether Ghidra's own lock on a project is a window's or a headless command's, without taking it."""

    def __init__(self, project: Path) -> None:
        self._project, self._lock = project, project.with_suffix(".lock")
        self._claim = _stem(project).with_suffix(".headless")

    def _written(self) -> str:
        try:
            return str(self._lock.stat().st_mtime_ns)
        except OSError:
            return ""

    @contextmanager
    def claiming(self) -> Iterator[None]:
        """Around opening the project. A claim outlives a kill, as the lock that it speaks of does."""
        from dragoman.files import replacing

        before, was_a_windows = self._written(), self.is_a_windows()
        if not was_a_windows:
            self._claim.write_text(_OPENING, "ascii")
        try:
            yield
        finally:
            if not was_a_windows or self._written() != before:
                with replacing(self._claim) as staged:
                    staged.write_text(self._written(), "ascii")

    def is_a_windows(self) -> bool:
        written = self._written()
        if not written or (self._claim.exists() and self._claim.read_text("ascii") in (written, _OPENING)):
            return False
        # With a JVM here, closing the second file might drop this process's own lock on it.
        can_tell = "jpype" not in sys.modules and self._project.with_suffix(".lock~").exists()
        return not can_tell or is_locked_by_ghidra(self._project)


class Turns:
    """A lock between threads for slow work. A thread that waits shows the holder's progress, and can be cancelled."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._doing: tuple[str, int, int] | None = None

    @contextmanager
    def taken(self, task: Task) -> Iterator[Task]:
        """Yields the task to do the work with."""
        shown = None
        while not self.lock.acquire(timeout=POLL_SECONDS):
            task.check()
            if (doing := self._doing) and doing is not shown:
                task.progress(*(shown := doing))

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
