"""A workspace with no window. It answers from the saved facts, and starts Ghidra only when they fall short."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman import paths
from dragoman.engine.projects import ProgramLocation, SavedProgram
from dragoman.errors import DragomanError, InputError
from dragoman.facts.file import Facts
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.workspace.base import Workspace, facts_path
from dragoman.workspace.healing import healing
from dragoman.workspace.ownership import POLL_SECONDS, OwnerLock, ProjectLock, Turns

if TYPE_CHECKING:
    from dragoman.engine.java.opening import OpenProgram
    from dragoman.engine.java.program import Engine

_IDLE_SECONDS = 60
_IDLE_SECONDS_IN_A_USERS_PROJECT = 10  # plain Ghidra cannot ask for the project, and refuses it meanwhile
_IN_A_WINDOW = (
    "The project is open in Ghidra, so this is the program as it was last saved. For unsaved changes, save there, "
    "or switch on Live Endpoint in the menu of Dragoman's chat."
)


class _Held:
    """The open program. Once let go, it closes when the last thread has finished with it."""

    def __init__(self, opened: OpenProgram, engine: Engine, resources: ExitStack) -> None:
        self.opened, self.engine = opened, engine
        self.stamp = ""  # of the save that it has in memory
        self.users = 0
        self.last_used = time.monotonic()
        self._resources = resources
        self._kept = True
        self._lock = threading.Lock()

    def enter(self) -> None:
        with self._lock:
            self.users += 1

    def leave(self) -> None:
        with self._lock:
            self.users -= 1
            self.last_used = time.monotonic()
            self._close_if_unused()

    def let_go(self) -> None:
        with self._lock:
            self._kept = False
            self._close_if_unused()

    def _close_if_unused(self) -> None:
        if not self._kept and not self.users:
            self._resources.close()


def _state_of(folder: Path) -> object:
    try:
        return folder.stat().st_mtime_ns, os.listdir(folder)  # noqa: PTH208 - on the path of every call
    except OSError:
        return None


def _identity_of(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except OSError:
        return None


class HeadlessWorkspace(Workspace):
    location: ProgramLocation

    def __init__(self, location: ProgramLocation, task: Task, *, analysis_ahead: bool = False) -> None:
        """`analysis_ahead`: this process will go on to analyse other programs, so its JVM is tuned for long work."""
        super().__init__()
        self._analysis_ahead = analysis_ahead
        self.location = location
        self.imported = False  # whether it was this workspace that imported or analysed the program
        self._turns = Turns()  # at opening, changing and closing the program
        self._filling = Turns()
        self._project_lock = ProjectLock(location.project)
        self._held: _Held | None = None
        self._this_thread = threading.local()
        self._seen: tuple[SavedProgram, object] | None = None
        self._binding = threading.Lock()
        self._file_id = ""
        self._facts_file: int | None = None
        healing(self, task, lambda: self.refresh(task))

    def _saved(self) -> SavedProgram | None:
        """A save always adds a file to the program's folder, so the project is read again only when that changes."""
        seen = self._seen
        state = seen and _state_of(seen[0].database)
        if seen and state and state == seen[1]:
            return seen[0]
        saved = self.location.saved()
        self._seen = (saved, state) if saved else None  # the state from before the read, so that no save is missed
        return saved

    def _stamp(self) -> str | None:
        """The program's save stamp, or None until it has been imported."""
        saved = self._saved()
        if saved is None:
            return None
        with self._binding:
            # The facts may be deleted at any time, and a project with no work in it pruned and imported again.
            if saved.file_id != self._file_id or _identity_of(self.facts.path) != self._facts_file:
                self.facts = Facts(facts_path(self.location.project, saved.file_id))
                self._facts_file = _identity_of(self.facts.path)
            if saved.file_id != self._file_id:
                self.store = ProgramStore(saved.file_id)
                self._file_id = saved.file_id
        return saved.stamp

    def _is_current(self) -> bool:
        stamp = self._stamp()
        return stamp is not None and self.facts.meta("saved") == stamp

    def refresh(self, task: Task) -> None:
        if not self._is_current() and not getattr(self._this_thread, "held", None):
            with self._turns.taken(task) as shared:
                self._start(shared, needed=lambda: not self._is_current())

    @contextmanager
    def _using(self, task: Task) -> Iterator[_Held]:
        if held := getattr(self._this_thread, "held", None):  # an inner use has the program of the outer one
            yield held
            return
        with self._turns.taken(task) as shared:
            self._start(shared)
            held = self._this_thread.held = self._held
            assert held
            held.enter()
        try:
            yield held
        finally:
            self._this_thread.held = None
            held.leave()

    @contextmanager
    def engine(self, task: Task) -> Iterator[Engine]:
        with self._using(task) as held:
            yield held.engine

    @contextmanager
    def editing(self, task: Task) -> Iterator[Engine]:
        with self._turns.taken(task):
            if self._held and self._held.opened.read_only and not self._held.users:
                self._release()  # the window that had the project may have closed
            with self._using(task) as held:
                if held.opened.read_only:
                    raise DragomanError(held.opened.read_only)
                if held is not self._held:
                    raise DragomanError("The program was closed after a failed change. Try again.")
                try:
                    yield held.engine
                    held.opened.save(task)
                    self._publish(held, self._stamp(), task)
                except BaseException:
                    self._release()  # drops what was not saved, so that the facts still describe the program
                    raise

    def fill_details(self, functions: list[int], task: Task, workers: int = 0) -> None:
        """Threads and commands that want the same functions take turns, so that only the first decompiles them."""

        def missing() -> list[int]:
            stored = set(self.facts.column("SELECT function FROM code"))
            return [function for function in functions if function not in stored]

        if not functions:
            return
        with self._filling.taken(task) as shared:
            if not getattr(self._this_thread, "held", None):
                with self._turns.taken(shared) as starting:
                    self._start(starting, needed=lambda: bool(missing()))
            super().fill_details(missing(), shared, workers)

    def finish_analysis(self, task: Task) -> None:
        """Analyse with no time limit, after a run that was cut short."""
        self._analysis_ahead = True
        with self.editing(task), self._using(task) as held:
            from dragoman.engine.java import analysis

            analysis.analyse(held.opened.program, self.location.analysis_seconds or 0, task)

    def rebuild(self, task: Task) -> None:
        """Import the binary afresh. The project that it had may hold work, so that is set aside, not deleted."""
        if not self.location.managed:
            raise InputError("Only a binary can be imported afresh. Name the binary rather than a project.")
        with self._turns.taken(task) as shared:
            self._release()
            owner, folder = OwnerLock(self.location.project), self.location.project.parent
            owner.acquire(shared)
            try:
                if self.is_in_a_window():
                    raise DragomanError("The project is open in a Ghidra window. Close it there, and try again.")
                while (aside := Path(f"{folder}-before-{time.strftime('%Y%m%d-%H%M%S')}")).exists():
                    shared.sleep(1)
                folder.rename(aside)
            finally:
                owner.release()
            self._start(shared)

    def _start(self, task: Task, needed: Callable[[], bool] = lambda: True) -> None:
        if self._held and self._held.stamp == self._stamp() and self._is_current():
            return
        from dragoman.engine import runtime

        self._release()
        owner = OwnerLock(self.location.project)
        if not owner.acquire(task, needed):  # the command that we waited for has done the work
            return
        with ExitStack() as resources:
            resources.callback(owner.release)
            if not needed():
                return
            runtime.start(task, brief=self._is_current() and not self._analysis_ahead)
            self._held = held = self._open_program(resources, task)
        threading.Thread(target=self._give_way, args=(owner, held), name="idle-owner", daemon=True).start()

    def _open_program(self, resources: ExitStack, task: Task) -> _Held:
        from dragoman.engine.java import analysis, opening
        from dragoman.engine.java.program import Engine

        if self.location.managed:  # the whole cache may have been deleted since the program was named
            paths.private_folder(self.location.project.parent.parent)
        with self._project_lock.claiming():
            opening.prepare_project(self.location, task)
            stamp = self._stamp()
            opened = resources.enter_context(opening.OpenProgram(self.location, task))
        must_analyse = self.location.managed and analysis.is_needed(opened.program)
        if must_analyse:
            from dragoman.settings import load_settings

            seconds = self.location.analysis_seconds
            analysis.analyse(opened.program, load_settings().analysis_seconds if seconds is None else seconds, task)
            self.imported = True
            if not opened.read_only:
                opened.save(task)
                stamp = self._stamp()
        engine = Engine(opened.program)
        resources.callback(engine.close)
        self._revision = engine.revision() if self.facts.meta("saved") == stamp and not must_analyse else None
        held = _Held(opened, engine, kept := ExitStack())
        self._publish(held, stamp, task)
        kept.push(resources.pop_all())
        return held

    def _publish(self, held: _Held, stamp: str | None, task: Task) -> None:
        with self._updating, self.facts.transaction():
            self._follow(held.engine, task)
            self.facts.set_meta("saved", stamp)
        held.stamp = stamp or ""

    def describes(self, engine: Engine, revision: int | None) -> bool:
        """A window may have published newer facts."""
        held = self._held
        is_published = held is not None and held.engine is engine and self.facts.meta("saved") == held.stamp
        return is_published and super().describes(engine, revision)

    def _give_way(self, owner: OwnerLock, held: _Held) -> None:
        longest_idle = _IDLE_SECONDS if self.location.managed else _IDLE_SECONDS_IN_A_USERS_PROJECT
        while self._held is held:
            time.sleep(POLL_SECONDS)
            if owner.is_wanted() or time.monotonic() - held.last_used > longest_idle:
                with self._turns.lock:
                    if self._held is held and not held.users:
                        self._release()

    def _release(self) -> None:
        held, self._held = self._held, None
        if held:
            held.let_go()

    def is_in_a_window(self) -> bool:
        return self._project_lock.is_a_windows()

    def notes(self) -> list[str]:
        return ([_IN_A_WINDOW] if self.is_in_a_window() else []) + super().notes()

    def close(self) -> None:
        with self._turns.lock:
            self._release()
        self.facts.close()
        self.store.close()
