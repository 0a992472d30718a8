"""What a workspace does whether or not a window has the program."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from dragoman import paths, privacy
from dragoman.engine.projects import ProgramLocation, short_hash
from dragoman.engine.records import FunctionDetails
from dragoman.errors import DragomanError
from dragoman.facts import details
from dragoman.facts.file import FORMAT, HAS_CODE, Facts
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.text import counted

if TYPE_CHECKING:
    from dragoman.engine.java.program import Engine

Embedder = Callable[[Sequence[str], Task], list[list[float]]]

# In a pass over many functions, one that never decompiles must not hold up the rest.
SECONDS_PER_FUNCTION = 60
_LEAST_SECONDS, _BYTES_PER_SECOND = 10, 400  # a small function that takes long has run off into other code
TIMED_OUT = "it ran out of time"
_PARTIAL = "Partial:"
_UNANALYSED = "This program has not been analysed. Do that in Ghidra."
_SECONDS_PER_BATCH = 0.5
_MOST_WORKERS = 8  # each is a native process, and Python cannot feed more


def facts_path(project: Path, file_id: str) -> Path:
    folder = paths.private_folder(paths.home() / "facts")
    return folder / f"{short_hash(f'{project.resolve()}:{file_id}')}-{FORMAT}.sqlite"


def is_partial(notes: Iterable[str]) -> bool:
    """Whether a result was made without some of the pseudo-C."""
    return any(note.startswith(_PARTIAL) for note in notes)


def decompiler_count(*, in_background: bool = False) -> int:
    """In the background one core stays free. More than one to a core cost a fifth more processor time."""
    from dragoman.settings import load_settings

    wanted = (os.process_cpu_count() or 1) - in_background
    return load_settings().index_cores or max(1, min(wanted, _MOST_WORKERS))


def _take[T](queue: SimpleQueue[T], most: int) -> list[T]:
    """What arrives within a batch's time, so that finished work never waits for a slow function."""
    taken: list[T] = []
    deadline = time.monotonic() + _SECONDS_PER_BATCH
    with suppress(Empty):
        while len(taken) < most and (left := deadline - time.monotonic()) > 0:
            taken.append(queue.get(timeout=left))
    return taken


class Workspace(ABC):
    facts: Facts
    store: ProgramStore
    location: ProgramLocation | None  # None for a program that has never been saved in a project
    # Whether a whole-program question waits for all the pseudo-C, or answers at once and says what is pending.
    waits_for_details = True
    embedder: Embedder | None = None  # the endpoint's embedding model, where a front end has lent it to search

    def __init__(self) -> None:
        self._updating = threading.RLock()
        self._revision: int | None = None  # of the program that the facts describe; None where that is unknown

    @abstractmethod
    def refresh(self, task: Task) -> None:
        """Make the facts current. Call it before reading them."""

    @abstractmethod
    def engine(self, task: Task) -> AbstractContextManager[Engine]:
        """Ghidra, for reading. This may have to start it."""

    @abstractmethod
    def editing(self, task: Task) -> AbstractContextManager[Engine]:
        """Ghidra, for changing the program. Afterwards the facts are current."""

    @abstractmethod
    def close(self) -> None: ...

    def notes(self) -> list[str]:
        """What a reader of any result should know."""
        unanalysed = [] if self.facts.about["analysed"] or self.is_analysing() else [_UNANALYSED]
        return [*unanalysed, *self.facts.about["notes"].values()]

    def is_analysing(self) -> bool:
        return False

    def _follow(self, engine: Engine, task: Task) -> None:
        """Update the facts with what has changed in the program."""
        from dragoman.facts import update

        with self._updating:
            revision, options = engine.revision(), engine.decompiler_options()
            if revision == self._revision and options == self.facts.meta("options"):
                return
            changes = engine.take_changes()
            whole = self._revision is None or changes.everything
            self._revision = None  # should this fail, the next try reads everything
            spans = None if whole else update.widen(self.facts, changes.spans)
            if whole:
                task.progress("Reading the program")
            update.apply(self.facts, engine.snapshot(spans), spans, options)
            self._revision = revision

    def describes(self, engine: Engine, revision: int | None) -> bool:
        """Whether the program is still at that revision, and the facts are too."""
        return revision is not None and engine.revision() == revision == self._revision

    def _keep(self, engine: Engine, revision: int | None, write: Callable[[], None]) -> None:
        """Store what was read from the program, unless it has changed since."""
        with self._updating, self.facts.transaction():
            if self.describes(engine, revision):
                write()

    def code(self, function: int, task: Task) -> FunctionDetails:
        """A function's pseudo-C and instructions."""
        with self.facts.transaction(write=False):
            stored = self.facts.rows("SELECT text, error FROM code WHERE function = ?", (function,))
            if stored and stored[0][1] != TIMED_OUT:
                sql = "SELECT address, length, text FROM instructions WHERE function = ? ORDER BY address"
                ((code, error),) = stored
                return FunctionDetails(function, code, error, instructions=self.facts.rows(sql, (function,)))
        with self.engine(task) as engine:
            revision = self._revision
            found = engine.function_details(function, task)
            self._keep(engine, revision, lambda: details.store(self.facts, [found]))
            return found

    def need_all_details(self, task: Task) -> list[str]:
        """For a question about all the pseudo-C. Returns notes on what it will not cover."""
        if self.waits_for_details:
            self.fill_details(self.facts.without_details() if self.facts.pending() else [], task)
        return self.coverage(self.facts.pending())

    def coverage(self, pending: int) -> list[str]:
        notes = [f"{_PARTIAL} {counted(pending, 'function')} still to be decompiled."] if pending else []
        sql = "SELECT count(*) FROM code WHERE error != ''"
        if failed := self.facts.cached("failed", ("details",), lambda: self.facts.value(sql)):
            notes.append(f"{counted(failed, 'function')} did not decompile.")
        return notes

    def fill_details(self, functions: list[int], task: Task, workers: int = 0) -> None:
        def read(engine: Engine, function: int, stop: Task, seconds: int) -> FunctionDetails | None:
            done_meanwhile = self.facts.value("SELECT 1 FROM code WHERE function = ?", (function,))
            return None if done_meanwhile else engine.function_details(function, stop, seconds)

        self._fill(functions, "Decompiling", lambda engine: partial(read, engine), details.store, task, workers)

    def fill_instructions(self, task: Task) -> None:
        """Every function's instructions, without waiting for the decompiler."""
        read = "SELECT function FROM code UNION SELECT function FROM instructions"
        missing = self.facts.column(f"SELECT address FROM functions WHERE {HAS_CODE} AND address NOT IN ({read})")
        self._fill(
            missing,
            "Reading instructions",
            lambda engine: engine.function_instructions,
            details.store_instructions,
            task,
            1,
        )

    def fill_flows(self, functions: Iterable[int], task: Task) -> None:
        missing = sorted(set(functions).difference(self.facts.column("SELECT function FROM flows")))
        self._fill(missing, "Reading p-code", lambda engine: engine.function_flow, details.store_flows, task, 0)

    def _fill[T](
        self,
        functions: list[int],
        activity: str,
        reader: Callable[[Engine], Callable[[int, Task, int], T | None]],
        write: Callable[[Facts, list[T]], None],
        task: Task,
        workers: int,
    ) -> None:
        """Read functions in parallel, and store them in batches so that a kill loses little."""
        if not functions:
            return
        from concurrent.futures import Future, ThreadPoolExecutor

        stop = Task()
        with self.engine(task) as engine, task.interrupting(stop.cancel):
            revision, read = self._revision, reader(engine)
            finished: SimpleQueue[Future[T | None]] = SimpleQueue()
            pool, done = ThreadPoolExecutor(workers or decompiler_count(), "decompile"), 0
            try:
                sizes = dict(self.facts.rows("SELECT address, size FROM functions"))
                for function in functions:
                    seconds = min(_LEAST_SECONDS + sizes.get(function, 0) // _BYTES_PER_SECOND, SECONDS_PER_FUNCTION)
                    pool.submit(read, function, stop, seconds).add_done_callback(finished.put)
                while done < len(functions):
                    futures = _take(finished, len(functions) - done)
                    task.check()
                    if engine.revision() != revision:
                        return  # the caller sees what is still pending
                    if batch := [found for future in futures if (found := future.result()) is not None]:
                        self._keep(engine, revision, partial(write, self.facts, batch))
                    done += len(futures)
                    task.progress(activity, done, len(functions))
            finally:
                stop.cancel()
                pool.shutdown(cancel_futures=True)

    @property
    def build(self) -> str:
        """The SHA-256 of the imported file; for a program with none, an id of its own."""
        return self.facts.about["sha256"] or self.store.path.stem

    @property
    def local_only(self) -> bool:
        return privacy.is_local_only(self.build)

    def check_allowed(self, host: str, is_local: bool) -> None:
        """Every front end calls this before any of the program's text goes to a model."""
        if not is_local and self.local_only:
            raise DragomanError(
                f"This program is marked local-only, so nothing of it goes to {host}. Choose a model on this machine, "
                "or lift the mark with `dragoman privacy PROGRAM --allow-remote`."
            )
