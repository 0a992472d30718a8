"""The engine for one program that is open in this process."""

from collections.abc import Callable
from typing import Any

from java.lang import Exception as JavaException

from dragoman.engine.java import analysis, functions, snapshot
from dragoman.engine.java.changes import ChangeTracker
from dragoman.engine.java.session import Session
from dragoman.engine.java.spaces import Spaces
from dragoman.engine.records import Changes, FunctionDetails, FunctionFlow, Snapshot, Span
from dragoman.errors import DragomanError
from dragoman.task import Task


class Engine:
    """Takes and returns plain data only. Its methods block, so none is called on the Swing thread."""

    def __init__(self, program: Any, tool: Any = None, on_change: Callable[[], None] = lambda: None) -> None:
        self._program = program
        self._session = Session(program, tool)
        self._decompilers = self._session.decompilers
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
        changes = self._changes.take(self._session.spaces)
        if changes.everything:
            self._decompilers.reset()
        return changes

    def snapshot(self, spans: list[Span] | None) -> Snapshot:
        revision = self.revision()
        try:
            if spans is None:
                self._session.spaces = Spaces(self._program)
            return snapshot.read(self._program, self._session.spaces, spans)
        except JavaException as error:  # analysis or the analyst may delete what is being read
            if self.revision() == revision and not self._program.isClosed():
                raise DragomanError(f"Ghidra failed to read the program: {error}. Run `dragoman doctor`.") from error
            raise DragomanError(f"The program changed while it was being read ({error}). Try again.") from error

    def function_details(self, entry: int, task: Task, seconds: int = 0) -> FunctionDetails:
        function = self._session.function(entry)
        return functions.details(function, self._decompilers.decompile(function, task, seconds), self._session.spaces)

    def function_instructions(self, entry: int, task: Task, seconds: int = 0) -> FunctionDetails:
        """Without the decompiler."""
        task.check()
        instructions = functions.instructions_of(self._session.function(entry))
        return FunctionDetails(entry, instructions=functions.instruction_rows(instructions, self._session.spaces))

    def function_flow(self, entry: int, task: Task, seconds: int = 0) -> FunctionFlow:
        function = self._session.function(entry)
        high = self._decompilers.decompile(function, task, seconds).getHighFunction()
        return functions.flow(function, high, self._session.spaces)

    def part[Part](self, kind: Callable[[Session], Part]) -> Part:
        """A group of further abilities, such as the `Editor`. Import its class once the engine is running."""
        return kind(self._session)
