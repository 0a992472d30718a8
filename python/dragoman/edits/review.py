"""The analyst's decisions. Nothing that a model can call leads here."""

from dragoman.edits import log
from dragoman.engine.edit_records import Outcome, Step
from dragoman.errors import DragomanError, InputError
from dragoman.store.base import now
from dragoman.store.edits import LoggedEdit
from dragoman.task import Task
from dragoman.text import counted
from dragoman.workspace.base import Workspace


class Refused(DragomanError):
    """A batch changed nothing. `rows` are its edits as they now stand."""

    def __init__(self, message: str, rows: list[log.EditRow]) -> None:
        super().__init__(message)
        self.rows = rows


def apply_all_ids(workspace: Workspace) -> tuple[list[int], list[int]]:
    """What Apply all takes, and what it leaves because it would replace somebody's work."""
    pending = log.with_status(workspace, "pending")
    return [edit.id for edit in pending if not edit.plan.protected], [
        edit.id for edit in pending if edit.plan.protected
    ]


def _chosen(workspace: Workspace, ids: list[int], verb: str, allowed: set[str], already: str) -> list[LoggedEdit]:
    edits = [edit for edit in log.find(workspace, ids) if log.status(workspace, edit) != already]
    for edit in edits:
        if (status := log.status(workspace, edit)) not in allowed:
            advice = "Revert it instead." if status == "applied" else "Only an applied edit can be."
            raise InputError(f"Edit {edit.id} is {status}, so it cannot be {verb}. {advice}")
    return edits


def apply(workspace: Workspace, ids: list[int], task: Task) -> list[log.EditRow]:
    """All of them, as one undo step, or none."""
    workspace.refresh(task)
    edits = _chosen(workspace, ids, "applied", {"pending", "rejected", "reverted", "stale", "failed"}, "applied")
    steps = [Step(e.uid, e.plan.kind, e.plan.slot, e.plan.before, e.plan.after, f"applied {now()}") for e in edits]
    outcome = _take(workspace, edits, steps, "", task)
    if refusal := outcome.refusal:
        culprit = next(edit for edit in edits if edit.uid == refusal.uid)
        verdict = "stale" if refusal.stale else "failed"
        workspace.store.edits.decide([culprit.id], verdict, refusal.reason)
        rest = " The others are unchanged: apply them without it." if len(edits) > 1 else " Ask for it again."
        message = f"Edit {culprit.id} {'is stale' if refusal.stale else 'failed'}. {refusal.reason} Nothing was applied.{rest}"
        raise Refused(message, log.rows(workspace, log.find(workspace, ids)))
    for edit in edits:
        edit.plan.before = outcome.replaced[edit.uid]
    with workspace.store.transaction():
        workspace.store.edits.update_plans(edits)
        workspace.store.edits.decide([edit.id for edit in edits], "pending")  # what it returns to after an undo
    return log.rows(workspace, log.find(workspace, ids))


def revert(workspace: Workspace, ids: list[int], task: Task) -> list[log.EditRow]:
    """Put back what each edit replaced, whatever has been applied since."""
    workspace.refresh(task)
    marks = workspace.facts.about["edit_marks"]
    edits = sorted(_chosen(workspace, ids, "reverted", {"applied"}, "reverted"), key=lambda e: (marks[e.uid], e.id))[
        ::-1
    ]
    steps = [Step(e.uid, e.plan.kind, e.plan.slot, e.plan.after, e.plan.before, f"reverted {now()}") for e in edits]
    if refusal := _take(workspace, edits, steps, "Revert ", task).refusal:
        culprit = next(edit for edit in edits if edit.uid == refusal.uid)
        later = [
            str(other.id)
            for other in log.with_status(workspace, "applied")
            if other.id != culprit.id and (other.plan.kind, other.plan.slot) == (culprit.plan.kind, culprit.plan.slot)
        ]
        cause = f"Edit {', '.join(later)} changed the same thing: revert that first." if later else refusal.reason
        message = f"Edit {culprit.id} cannot be reverted. {cause} Nothing was changed."
        raise Refused(message, log.rows(workspace, log.find(workspace, ids)))
    return log.rows(workspace, log.find(workspace, ids))


def reject(workspace: Workspace, ids: list[int], reason: str, task: Task) -> list[log.EditRow]:
    workspace.refresh(task)
    edits = _chosen(workspace, ids, "rejected", {"pending", "stale", "failed", "reverted"}, "rejected")
    workspace.store.edits.decide([edit.id for edit in edits], "rejected", reason.strip())
    return log.rows(workspace, log.find(workspace, ids))


def _take(workspace: Workspace, edits: list[LoggedEdit], steps: list[Step], verb: str, task: Task) -> Outcome:
    if not steps:
        return Outcome()
    what = edits[0].plan.title if len(edits) == 1 else counted(len(edits), "edit")
    with workspace.editing(task) as engine:
        from dragoman.engine.java.edits.editor import Editor

        return engine.part(Editor).apply_edits(steps, f"Dragoman: {verb}{what}", task)


def withdraw(workspace: Workspace, ids: list[int]) -> None:
    pending = [edit.id for edit in log.find(workspace, ids) if log.status(workspace, edit) == "pending"]
    workspace.store.edits.decide(pending, "rejected", "Withdrawn, because the answer that proposed it was replaced.")
