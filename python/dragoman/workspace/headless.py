"""A workspace with no window. It answers from the saved facts, and starts Ghidra only when they fall short."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from dragoman.engine.projects import ProgramLocation
from dragoman.errors import DragomanError
from dragoman.facts.file import Facts
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.workspace.base import Workspace, facts_path

if TYPE_CHECKING:
    from dragoman.engine.java.opening import OpenProgram
    from dragoman.engine.java.program import Engine
    from dragoman.workspace.ownership import OwnerLock

_IDLE_SECONDS = 60


class HeadlessWorkspace(Workspace):
    def __init__(self, location: ProgramLocation, task: Task) -> None:
        super().__init__()
        self.location = location
        self._guard = threading.RLock()
        self._held = ExitStack()
        self._open: tuple[OpenProgram, Engine, str] | None = None  # with the save stamp that it was opened at
        self._users = 0
        self._last_used = 0.0
        self._bound = False
        self.refresh(task)

    def _stamp(self) -> str | None:
        """The program's save stamp, or None until it has been imported."""
        saved = self.location.saved()
        if saved and not self._bound:
            self.facts = Facts(facts_path(self.location.project, saved.file_id))
            self.store = ProgramStore(saved.file_id)
            self._bound = True
        return saved and saved.stamp

    def _is_current(self) -> bool:
        stamp = self._stamp()
        return stamp is not None and self.facts.meta("saved") == stamp

    def refresh(self, task: Task) -> None:
        if not self._is_current():
            with self._guard:
                self._start(task, needed=lambda: not self._is_current())

    @contextmanager
    def engine(self, task: Task) -> Iterator["Engine"]:
        with self._guard:
            self._start(task)
            assert self._open
            engine = self._open[1]
            self._users += 1
        try:
            yield engine
        finally:
            with self._guard:
                self._users -= 1
                self._last_used = time.monotonic()

    @contextmanager
    def editing(self, task: Task) -> Iterator["Engine"]:
        with self._guard:
            if self._open and self._open[0].read_only and not self._users:
                self._release()  # the window that had the project may have closed
            with self.engine(task) as engine:
                assert self._open
                opened = self._open[0]
                if opened.read_only:
                    raise DragomanError(opened.read_only)
                try:
                    yield engine
                    opened.save(task)
                except BaseException:
                    self._release()  # drops what was not saved, so that the facts still describe the program
                    raise
                self._publish(opened, engine, self._stamp(), task)

    def finish_analysis(self, task: Task) -> None:
        """Analyse with no time limit, after a run that was cut short."""
        with self.editing(task):
            from dragoman.engine.java import analysis

            assert self._open
            analysis.analyse(self._open[0].program, self.location.analysis_seconds or 0, task)

    def _start(self, task: Task, needed: Callable[[], bool] = lambda: True) -> None:
        if self._open and self._open[2] == self._stamp() and self._is_current():
            return
        from dragoman.engine import runtime
        from dragoman.workspace.ownership import OwnerLock

        self._release()
        owner = OwnerLock(self.location.project)
        owner.acquire(task)
        with ExitStack() as held:
            held.callback(owner.release)
            if not needed():  # the command that we waited for has done the work
                return
            runtime.start(task)
            self._open_program(held, task)
            self._held = held.pop_all()
        self._last_used = time.monotonic()
        threading.Thread(target=self._give_way, args=(owner, self._held), name="idle-owner", daemon=True).start()

    def _open_program(self, held: ExitStack, task: Task) -> None:
        from dragoman.engine.java import analysis, opening
        from dragoman.engine.java.program import Engine

        opening.prepare_project(self.location, task)
        stamp = self._stamp()
        opened = held.enter_context(opening.OpenProgram(self.location, task))
        must_analyse = self.location.managed and analysis.is_needed(opened.program)
        if must_analyse:
            from dragoman.settings import load_settings

            seconds = self.location.analysis_seconds
            analysis.analyse(opened.program, load_settings().analysis_seconds if seconds is None else seconds, task)
            if not opened.read_only:
                opened.save(task)
                stamp = self._stamp()
        engine = Engine(opened.program)
        held.callback(engine.close)
        self._revision = engine.revision() if self.facts.meta("saved") == stamp and not must_analyse else None
        self._publish(opened, engine, stamp, task)

    def _publish(self, opened: "OpenProgram", engine: "Engine", stamp: str | None, task: Task) -> None:
        with self._updating, self.facts.transaction():
            self._follow(engine, task)
            self.facts.set_meta("saved", stamp)
        self._open = opened, engine, stamp or ""

    def _keep(self, engine: "Engine", revision: int | None, write: Callable[[], None]) -> None:
        with self._updating, self.facts.transaction():
            if self._open and self.facts.meta("saved") == self._open[2]:  # a window may have published newer facts
                super()._keep(engine, revision, write)

    def _give_way(self, owner: "OwnerLock", held: ExitStack) -> None:
        while self._held is held:
            time.sleep(0.1)
            with self._guard:
                idle = time.monotonic() - self._last_used
                if self._held is held and not self._users and (owner.is_wanted() or idle > _IDLE_SECONDS):
                    self._release()

    def _release(self) -> None:
        held, self._held, self._open = self._held, ExitStack(), None
        held.close()

    def notes(self) -> list[str]:
        unanalysed = [] if self.facts.about["analysed"] else ["This program has not been analysed. Do that in Ghidra."]
        return unanalysed + super().notes()

    def close(self) -> None:
        with self._guard:
            self._release()
        self.facts.close()
        self.store.close()
