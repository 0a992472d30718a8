"""The engine for one program that is open in this process."""

from collections.abc import Callable
from typing import Any

from ghidra.app.plugin.assembler import Assemblers
from java.lang import Exception as JavaException

from dragoman.engine.java import analysis, exporter, functions, snapshot
from dragoman.engine.java.changes import ChangeTracker
from dragoman.engine.java.decompiler import Decompilers
from dragoman.engine.java.edits import batch
from dragoman.engine.java.edits.base import Bench
from dragoman.engine.java.spaces import Spaces
from dragoman.engine.records import (
    Changes,
    FunctionDetails,
    FunctionFlow,
    Outcome,
    PatchedFile,
    Plan,
    Snapshot,
    Span,
    State,
    Step,
)
from dragoman.errors import DragomanError
from dragoman.task import Task


class Engine:
    """Takes and returns plain data only. Its methods block, so none is called on the Swing thread."""

    def __init__(self, program: Any, tool: Any = None, on_change: Callable[[], None] = lambda: None) -> None:
        self._program = program
        self._spaces = Spaces(program)
        self._decompilers = Decompilers(program, tool)
        self._options = self._decompilers.options_fingerprint()
        self._changes = ChangeTracker(program, on_change)

    def close(self) -> None:
        self._changes.close()
        self._decompilers.close()

    def revision(self) -> int:
        """Differs after any change to the program."""
        return int(self._program.getModificationNumber())

    def is_analysing(self) -> bool:
        return bool(analysis.is_running(self._program))

    def has_unsaved_changes(self) -> bool:
        return bool(self._program.isChanged())

    def decompiler_options(self) -> str:
        options = self._decompilers.options_fingerprint()
        if options != self._options:
            self._options = options
            self._decompilers.reset()
        return options

    def take_changes(self) -> Changes:
        changes = self._changes.take(self._spaces)
        if changes.everything:
            self._decompilers.reset()
        return changes

    def snapshot(self, spans: list[Span] | None) -> Snapshot:
        try:
            if spans is None:
                self._spaces = Spaces(self._program)
            return snapshot.read(self._program, self._spaces, spans)
        except JavaException as error:  # analysis or the analyst may delete what is being read
            raise DragomanError(f"The program changed while it was being read ({error}). Try again.") from error

    def _function(self, entry: int) -> Any:
        function = self._program.getFunctionManager().getFunctionAt(self._spaces.address(entry))
        if function is None:
            raise DragomanError(f"There is no longer a function at {self._spaces.format(entry)}.")
        return function

    def function_details(self, entry: int, task: Task, seconds: int = 0) -> FunctionDetails:
        function = self._function(entry)
        return functions.details(function, self._decompilers.decompile(function, task, seconds), self._spaces)

    def function_flow(self, entry: int, task: Task, seconds: int = 0) -> FunctionFlow:
        function = self._function(entry)
        high = self._decompilers.decompile(function, task, seconds).getHighFunction()
        return functions.flow(function, high, self._spaces)

    def plan_edits(self, requests: list[tuple[str, State]], task: Task) -> list[Plan | str]:
        return batch.plan(Bench(self._program, self._decompilers, task), requests)

    def apply_edits(self, steps: list[Step], undo_name: str, task: Task) -> Outcome:
        # An edit made during analysis would join its transaction, and one undo would take back both.
        while self.is_analysing() or self._program.getCurrentTransactionInfo() is not None:
            task.progress("Waiting for Ghidra's analysis to finish")
            task.sleep(0.1)
        return batch.apply(Bench(self._program, self._decompilers, task), steps, undo_name)

    def warm_assembler(self) -> None:
        """The first use builds its tables, which takes many seconds for x86."""
        Assemblers.getAssembler(self._program)

    def patched_file(self, patches: list[Span]) -> PatchedFile:
        return exporter.patched_file(self._program, self._spaces, patches)
