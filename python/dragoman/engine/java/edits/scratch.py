"""A throwaway copy of the program, with its unsaved changes, on which edits are tried."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jpype
from db import DBHandle
from db.buffers import LocalBufferFile
from ghidra.program.database import ProgramDB
from ghidra.util.task import TaskMonitor
from java.io import File
from java.lang import NoSuchFieldException, Object

from dragoman.engine.java import analysis, compat
from dragoman.engine.java.edits.base import Bench
from dragoman.engine.java.session import Session
from dragoman.task import Task


def is_busy(program: Any) -> bool:
    return bool(analysis.is_running(program)) or program.getCurrentTransactionInfo() is not None


def wait_until_idle(program: Any, task: Task) -> None:
    while is_busy(program):
        task.progress("Waiting for Ghidra's analysis to finish")
        task.sleep(0.1)


def _write_copy(program: Any, path: Path, task: Task) -> None:
    """Ghidra's public ways to copy a program all clear its redo history."""
    handle = program.getDBHandle()
    buffers = compat.private_field("db.DBHandle", "bufferMgr").get(handle)
    while True:
        wait_until_idle(program, task)
        with jpype.synchronized(handle):
            if not handle.isTransactionActive():
                file = LocalBufferFile(File(str(path)), handle.getBufferSize())
                try:
                    return buffers.saveAs(file, False, TaskMonitor.DUMMY)
                finally:
                    file.dispose()


class Scratch(Bench):
    is_copy = True
    as_of_last_save = False

    @contextmanager
    def trial(self, *, keep: bool = False) -> Iterator[None]:
        """Nobody else has this copy, so here a transaction can be aborted."""
        entry = self.program.startTransaction("Trial")
        try:
            yield
        finally:
            self.program.endTransaction(entry, keep)
            self.decompiled = {}


@contextmanager
def scratch(session: Session, task: Task) -> Iterator[Scratch]:
    consumer, as_of_last_save = Object(), False
    with ExitStack() as held:
        path = Path(
            held.enter_context(tempfile.TemporaryDirectory(prefix="dragoman-", ignore_cleanup_errors=True)), "copy.gbf"
        )
        try:
            _write_copy(session.program, path, task)
            copy = ProgramDB(DBHandle(File(str(path))), compat.open_for_update(), TaskMonitor.DUMMY, consumer)
        except NoSuchFieldException:  # a later Ghidra may not have the private field
            copy = session.program.getDomainFile().getReadOnlyDomainObject(consumer, -1, TaskMonitor.DUMMY)
            as_of_last_save = True
        held.callback(copy.release, consumer)
        copy.setEventsEnabled(False)
        decompilers = session.decompilers.for_copy(copy)
        held.callback(decompilers.close)
        bench = Scratch(copy, decompilers, task)
        bench.as_of_last_save = as_of_last_save
        yield bench
