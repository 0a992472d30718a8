"""The part of the engine that plans and makes edits."""

from ghidra.app.plugin.assembler import Assemblers

from dragoman.engine.edit_records import Outcome, PatchedFile, Plan, State, Step
from dragoman.engine.java import analysis, exporter
from dragoman.engine.java.edits import batch
from dragoman.engine.java.edits.base import Bench
from dragoman.engine.java.session import Session
from dragoman.engine.records import Span
from dragoman.task import Task


class Editor:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._program = session.program

    def plan_edits(self, requests: list[tuple[str, State]], task: Task) -> list[Plan | str]:
        return batch.plan(Bench(self._program, self._session.decompilers, task), requests)

    def apply_edits(self, steps: list[Step], undo_name: str, task: Task) -> Outcome:
        # An edit made during analysis would join its transaction, and one undo would take back both.
        while analysis.is_running(self._program) or self._program.getCurrentTransactionInfo() is not None:
            task.progress("Waiting for Ghidra's analysis to finish")
            task.sleep(0.1)
        return batch.apply(Bench(self._program, self._session.decompilers, task), steps, undo_name)

    def warm_assembler(self) -> None:
        """The first use builds its tables, which takes many seconds for x86."""
        Assemblers.getAssembler(self._program)

    def patched_file(self, patches: list[Span]) -> PatchedFile:
        return exporter.patched_file(self._program, self._session.spaces, patches)
