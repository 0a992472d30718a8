"""What the analyst can do with edits in the Changes view."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.edits import dependencies, log, propose, review
from dragoman.edits.log import EditRow
from dragoman.errors import DragomanError
from dragoman.text import counted, one_line
from dragoman.tools.call import Call
from dragoman.ui import dialogs
from dragoman.ui import widgets as w

if TYPE_CHECKING:
    from dragoman.ui.views.changes import ChangesView

UNDECIDED = ("pending", "stale", "failed")
Choice = tuple[str, w.Action]


class Decisions:
    def __init__(self, view: ChangesView) -> None:
        self._view = view

    def choices(self, edits: Sequence[EditRow]) -> list[Choice]:
        def those(*statuses: str) -> list[EditRow]:
            return [edit for edit in edits if edit["status"] in statuses]

        is_open = len(edits) == 1 and edits[0]["status"] in UNDECIDED
        overruns = is_open and any("`pad`" in warning for warning in edits[0]["warnings"])
        offered: list[tuple[str, Any, Callable[[Any], object]]] = [
            ("Apply", those("pending", "reverted"), self.apply),
            ("Pad With NOPs", overruns and edits[0], partial(self._correct, changes={"pad": True})),
            ("Check Again", is_open and those("stale", "failed") and edits[0], partial(self._correct, changes={})),
            ("Correct…", is_open and edits[0]["op"] != "disassemble" and edits[0], self._ask_value),
            ("Reject…", those(*UNDECIDED), self.reject),
            ("Reopen", those("rejected"), self._reopen),
            ("Revert", those("applied"), self._revert),
        ]
        return [(label, partial(act, subject)) for label, subject, act in offered if subject]

    def change(self, work: Callable[[Call], str], failed: Callable[[DragomanError], object] | None = None) -> None:
        """`work` returns what to say afterwards."""

        def done(message: str) -> None:
            self._view.status.show(message)
            self._view.window.changed()

        def refused(error: DragomanError) -> None:
            (failed or self._view.show_error)(error)
            self._view.window.changed()

        self._view.status.show("")
        self._view.focus()  # the button that was pressed is about to go
        self._view.run(work, done, failed=refused)

    def apply(self, edits: Sequence[EditRow]) -> None:
        def work(call: Call) -> str:
            ids = dependencies.with_needs(call.workspace, _ids(edits))
            return f"Applied {counted(len(review.apply(call.workspace, ids, call.task)), 'edit')}."

        if edits:
            self.change(work)

    def reject(self, edits: Sequence[EditRow]) -> None:
        def work(reason: str, call: Call) -> str:
            return f"Rejected {counted(len(review.reject(call.workspace, _ids(edits), reason, call.task)), 'edit')}."

        title, prompt = f"Reject {counted(len(edits), 'Edit')}", "Why? The model is told this. It may be left empty."
        dialogs.ask_text(
            self._view.component, title, prompt, lambda why: self.change(partial(work, why)), verb="Reject"
        )

    def _reopen(self, edits: Sequence[EditRow]) -> None:
        self.change(
            lambda call: f"Reopened {counted(len(review.reopen(call.workspace, _ids(edits), call.task)), 'edit')}."
        )

    def _revert(self, edits: Sequence[EditRow]) -> None:
        def revert(ids: list[int]) -> None:
            self.change(lambda call: f"Reverted {counted(len(review.revert(call.workspace, ids, call.task)), 'edit')}.")

        def later_ones(call: Call) -> list[EditRow]:
            ids = set(dependencies.with_dependents(call.workspace, _ids(edits))) - set(_ids(edits))
            return log.rows(call.workspace, log.find(call.workspace, sorted(ids)))

        def decide(later: list[EditRow]) -> None:
            listed = "".join(f"\n• {one_line(edit['title'], 60)}: {one_line(edit['after'], 40)}" for edit in later[:8])
            question = f"This has {counted(len(later), 'later edit')} depending on it. Revert them together?\n{listed}"
            every = partial(revert, _ids([*edits, *later]))
            dialogs.confirm(self._view.component, "Revert", question, "Revert All", every) if later else every()

        self._view.run(later_ones, decide)

    def _ask_value(self, edit: EditRow, problem: str = "", typed: str | None = None) -> None:
        def correct(text: str) -> None:
            self._correct(edit, {"value": text}, lambda error: self._ask_value(edit, str(error), text))

        def ask(value: str) -> None:
            lines = 10 if "\n" in value or edit["op"] in ("comment", "declare") else 1
            prompt = problem or f"{edit['title']}. The edit stays pending."
            dialogs.ask_text(self._view.component, "Correct Edit", prompt, correct, value, lines=lines, verb="Correct")

        self._view.run(
            lambda call: typed or log.value_of(call.workspace, log.find(call.workspace, [edit["id"]])[0]), ask
        )

    def _correct(
        self, edit: EditRow, changes: dict[str, Any], failed: Callable[[DragomanError], object] | None = None
    ) -> None:
        def work(call: Call) -> str:
            propose.correct(call.workspace, edit["id"], changes, call.task)
            return f"Edit {edit['id']} is ready to apply."

        self.change(work, failed)


def _ids(edits: Sequence[EditRow]) -> list[int]:
    return [edit["id"] for edit in edits]
