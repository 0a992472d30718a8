"""The workspace of a program that a window has open. Its facts are a private copy that follows every change."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock, Timeout

from dragoman import paths
from dragoman.engine.projects import ProgramLocation, saved_programs
from dragoman.errors import Cancelled, DragomanError
from dragoman.facts.file import Facts
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.workspace.base import Workspace, facts_path

if TYPE_CHECKING:
    from dragoman.engine.java.program import Engine

# During analysis the program never holds still, so reading it again gets only a share of the time.
_REST_PER_READ = 8
_LEAST_REST_SECONDS = 2
_MOST_READS = 3


class Identity(NamedTuple):
    """Which file a program is. Save As changes it."""

    file_id: str
    location: ProgramLocation | None  # None until it has been saved in a project
    writable: bool


class LiveWorkspace(Workspace):
    """Nothing here may be called on the Swing thread, which it waits for."""

    waits_for_details = False

    def __init__(self, engine: Engine, identify: Callable[[], Identity]) -> None:
        super().__init__()
        self._engine = engine
        self._identify = identify
        self._identity = identify()
        self.location = self._identity.location
        self._closed = False
        self._next_read = 0.0
        self._published: object = None
        self.store = ProgramStore(self._identity.file_id)
        self._folder, self._in_use = _private_folder()
        self.facts = Facts(self._folder / "facts.sqlite")
        if (saved := self._saved_facts_path()) and saved.exists():
            with _opened(saved) as published:
                published.copy_to(self.facts)

    def _saved_facts_path(self) -> Path | None:
        return facts_path(self.location.project, self._identity.file_id) if self.location else None

    def refresh(self, task: Task) -> None:
        with self._updating, self.engine(task) as engine:
            if self._revision is not None and not self.facts.path.exists():  # discarded as damaged, or deleted
                self._folder.mkdir(parents=True, exist_ok=True)
                self.facts, self._revision = Facts(self.facts.path), None
            identity = self._identify()
            if identity.file_id != self._identity.file_id:
                self.store = self.store.fork(identity.file_id)
            self._identity, self.location = identity, identity.location
            if engine.is_analysing() and time.monotonic() < self._next_read and self.facts.about:
                return
            started = time.monotonic()
            self._read(engine, task)
            self._next_read = time.monotonic() + max(_LEAST_REST_SECONDS, _REST_PER_READ * (time.monotonic() - started))

    def _read(self, engine: Engine, task: Task) -> None:
        for attempt in range(1, _MOST_READS + 1):
            try:
                return self._follow(engine, task)
            except DragomanError:  # something was deleted while it was being read
                task.check()
                if engine.is_analysing() and self.facts.about:
                    return None
                if attempt == _MOST_READS:
                    raise
        return None

    @contextmanager
    def engine(self, task: Task) -> Iterator[Engine]:
        if self._closed:
            raise Cancelled("The program was closed.")
        yield self._engine

    @contextmanager
    def editing(self, task: Task) -> Iterator[Engine]:
        """The analyst saves, never Dragoman."""
        with self.engine(task) as engine:
            if not self._identify().writable:
                raise DragomanError("This program cannot be changed. Open it for editing, or save a copy of it.")
            yield engine
        self.refresh(task)

    def is_analysing(self) -> bool:
        return not self._closed and self._engine.is_analysing()

    def notes(self) -> list[str]:
        if self.is_analysing():
            return ["Ghidra is still analysing, so functions and references may be missing.", *super().notes()]
        return super().notes()

    def publish(self, task: Task) -> None:
        """If the program is as it was saved, hand these facts to later commands and windows."""
        with self._updating:
            self.refresh(task)
            location, target = self.location, self._saved_facts_path()
            if not location or not target or not self._is_as_saved():
                return
            stamps = [
                found.stamp for found in saved_programs(location.project) if found.file_id == self._identity.file_id
            ]
            version = target, stamps, self.facts.meta("structure"), self.facts.meta("details")
            if stamps and version != self._published and self._is_as_saved():
                self.facts.set_meta("saved", stamps[0])
                with _opened(target) as published:
                    self.facts.copy_to(published)
                self._published = version

    def _is_as_saved(self) -> bool:
        return not self._engine.has_unsaved_changes() and self._engine.revision() == self._revision

    def stop(self) -> None:
        """The program is closing. Work on it ends, but may still store its last words."""
        self._closed = True

    def close(self) -> None:
        self.stop()
        self._engine.close()
        self.facts.close()
        self.store.close()
        self._in_use.release()
        shutil.rmtree(self._folder, ignore_errors=True)


@contextmanager
def _opened(path: Path) -> Iterator[Facts]:
    facts = Facts(path)
    try:
        yield facts
    finally:
        facts.close()


def _private_folder() -> tuple[Path, FileLock]:
    """A new one, locked while it is in use. Those that an exit or a kill left behind are removed."""
    parent = paths.private_folder(paths.home() / "facts" / "live")
    with FileLock(parent / "sweep.lock"):
        for old in parent.glob("window-*"):
            with suppress(Timeout, OSError):
                with FileLock(old / "in-use", timeout=0):
                    pass
                shutil.rmtree(old)
        folder = Path(tempfile.mkdtemp(prefix="window-", dir=parent))
        lock = FileLock(folder / "in-use", thread_local=False)
        lock.acquire()
    return folder, lock
