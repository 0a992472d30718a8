"""The part of the engine that plans, previews and makes edits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ghidra.app.plugin.core.analysis import AutoAnalysisManager
from java.lang import Boolean, NoSuchMethodException

from dragoman.engine.edit_records import Outcome, PatchedFile, Plan, Rehearsal, State, Step
from dragoman.engine.java import compat, exporter, marks
from dragoman.engine.java.application import transaction
from dragoman.engine.java.edits import batch
from dragoman.engine.java.edits.base import Bench
from dragoman.engine.java.edits.planning import Planning
from dragoman.engine.java.edits.scratch import scratch, wait_until_idle
from dragoman.engine.java.session import Session
from dragoman.engine.records import Span
from dragoman.errors import DragomanError
from dragoman.task import Task

_PREVIEW_SECONDS = 30


class Editor:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._program = session.program

    def plan_edits(
        self, requests: dict[str, tuple[str, State]], pending: dict[str, Plan], task: Task
    ) -> dict[str, Plan | str]:
        """Both are by uid. A request is a planner's name and what it takes."""
        with ExitStack() as held:
            return Planning(self._session, pending, held, task).plan_all(requests)

    def apply_edits(
        self, steps: list[Step], dependent: set[str], marked: dict[str, str], undo_name: str, revert: bool, task: Task
    ) -> Outcome:
        """One transaction and one undo step, which also leaves the edits' marks in the program."""
        if not self._program.isChangeable():
            raise DragomanError("This program is open read-only. Use File > Save As, and make the edit in that copy.")
        wait_until_idle(self._program, task)
        bench = Bench(self._program, self._session.decompilers, task)
        if refusals := batch.stale(bench, steps, dependent):  # with no transaction, which would clear redo
            return Outcome(refusals=refusals)
        with self._own_transaction(undo_name, task):
            outcome = batch.take(bench, steps, revert=revert)
            for uid, mark in () if outcome.refusals else marked.items():
                marks.mark_edit(self._program, uid, mark)
        if not outcome.refusals and not self._program.canSave():
            task.notice("This program cannot be saved in place. Keep the change with File > Save As.")
        return outcome

    @contextmanager
    def _own_transaction(self, name: str, task: Task) -> Iterator[None]:
        """In one that analysis has open, a single undo would take back both, and its abort would lose the edit."""
        while True:
            wait_until_idle(self._program, task)
            with ExitStack() as afterwards, transaction(self._program, name):
                if len(self._program.getCurrentTransactionInfo().getOpenSubTransactions()) == 1:
                    self._hide_from_analysis(afterwards)
                    yield
                    return

    def _hide_from_analysis(self, until: ExitStack) -> None:
        """It would follow up with an undo step of its own, and with changes that no preview shows or revert undoes."""
        if AutoAnalysisManager.hasAutoAnalysisManager(self._program):
            manager = AutoAnalysisManager.getAnalysisManager(self._program)
            with suppress(NoSuchMethodException):  # the public method works only on the analysis thread
                ignore = compat.private_method(manager.getClass().getName(), "doSetIgnoreChanges", Boolean.TYPE)
                until.callback(ignore.invoke, manager, Boolean(ignore.invoke(manager, Boolean(True))))

    def rehearse(self, prelude: list[Step], steps: list[Step], functions: list[int], task: Task) -> Rehearsal:
        """Take `prelude` and then `steps` on a copy, and decompile the functions before and after the steps."""
        with scratch(self._session, task) as copy:

            def take(some: list[Step]) -> str:
                with copy.trial(keep=True):
                    refusals = batch.take(copy, some, revert=True).refusals if some else []
                return refusals[0].reason if refusals else ""

            def code(entry: int) -> str:
                function = copy.flat.getFunctionAt(copy.spaces.address(entry))
                result = (
                    function and copy.decompilers.decompile(function, task, _PREVIEW_SECONDS).getDecompiledFunction()
                )
                return result.getC().replace("\r\n", "\n").strip() if result else ""

            reason = take(prelude)
            before = {} if reason else {entry: code(entry) for entry in functions}
            if reason := reason or take(steps):
                return Rehearsal({}, f"No preview, since the change cannot be made now. {reason}")
            note = "This is the program as it was last saved." if copy.as_of_last_save else ""
            return Rehearsal({entry: (before[entry], code(entry)) for entry in functions}, note)

    def patched_file(self, patches: list[Span]) -> PatchedFile:
        return exporter.patched_file(self._program, self._session.spaces, patches)
