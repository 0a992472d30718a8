"""The analyst's decisions. Nothing that a model can call leads here."""

from dragoman.edits import dependencies, log
from dragoman.engine.edit_records import Outcome, Refusal, in_order
from dragoman.errors import DragomanError, InputError
from dragoman.store.edits import LoggedEdit
from dragoman.task import Task
from dragoman.text import counted, one_line
from dragoman.workspace.base import Workspace

_MOST_NAMED = 10
_NEXT_STEPS = {"applied": "Revert it instead.", "rejected": "Reopen it first."}


class Refused(DragomanError):
    """A batch changed nothing. `rows` are its edits as they now stand."""

    def __init__(self, message: str, rows: list[log.EditRow]) -> None:
        super().__init__(message)
        self.rows = rows


def apply_all_ids(workspace: Workspace) -> tuple[list[int], list[int]]:
    """What Apply all takes; and what it leaves, as it would replace somebody's work or needs an edit that would."""
    pending = log.with_status(workspace, "pending")
    held = {edit.uid for edit in pending if edit.plan.protected}
    left = {edit.id for edit in pending if held.intersection([edit.uid, *edit.plan.needs])}
    return [edit.id for edit in pending if edit.id not in left], sorted(left)


def _chosen(workspace: Workspace, ids: list[int], allowed: set[str], result: str) -> list[LoggedEdit]:
    """Those that are not yet `result`."""
    marks, edits = workspace.facts.about["edit_marks"], []
    for edit in log.find(workspace, ids):
        status = log.status_by(marks, edit)
        if status not in (*allowed, result):
            verb = "reopened" if result == "pending" else result
            advice = "Only an applied edit can be." if result == "reverted" else _NEXT_STEPS.get(status, "")
            raise InputError(f"Edit {edit.id} is {status}, so it cannot be {verb}. {advice}".strip())
        if status != result:
            edits.append(edit)
    return edits


def _rows(workspace: Workspace, ids: list[int]) -> list[log.EditRow]:
    return log.rows(workspace, log.find(workspace, ids))


def _named(edits: list[LoggedEdit]) -> str:
    named = ", ".join(f"{edit.id} ({one_line(edit.plan.title, 60)})" for edit in edits[:_MOST_NAMED])
    more = f" and {len(edits) - _MOST_NAMED:,} more" * (len(edits) > _MOST_NAMED)
    return f"edit{'s' * (len(edits) > 1)} {named}{more}"


def apply(workspace: Workspace, ids: list[int], task: Task) -> list[log.EditRow]:
    """All of them, as one undo step, or none."""
    workspace.refresh(task)
    by_uid = {edit.uid: edit for edit in _chosen(workspace, ids, {"pending", "reverted", "stale", "failed"}, "applied")}
    for edit in by_uid.values():
        if absent := [uid for uid in edit.plan.needs if uid not in by_uid]:
            needed = [
                other for other in workspace.store.edits.by_uid(absent) if log.status(workspace, other) == "pending"
            ]
            if needed:
                raise InputError(f"Edit {edit.id} needs {_named(needed)}. Apply them together.")
    edits = [by_uid[uid] for uid in in_order({uid: edit.plan for uid, edit in by_uid.items()})]
    outcome = _take(workspace, edits, task, revert=False)
    if outcome.refusals:
        with workspace.store.transaction():
            for uid, is_stale, reason in outcome.refusals:
                workspace.store.edits.decide([by_uid[uid].id], "stale" if is_stale else "failed", reason)
        raise Refused(_why_not_applied(outcome.refusals, by_uid), _rows(workspace, ids))
    replaced, altered = iter(outcome.replaced), {}
    for edit in edits:
        for change in edit.plan.changes:
            if (state := next(replaced)) != change.before:
                change.before, altered[edit.id] = state, edit
    with workspace.store.transaction():
        workspace.store.edits.update_plans(list(altered.values()))
        workspace.store.edits.decide([edit.id for edit in edits], "pending")  # what it returns to after an undo
    return _rows(workspace, ids)


def _why_not_applied(refusals: list[Refusal], batch: dict[str, LoggedEdit]) -> str:
    (uid, is_stale, reason), others = refusals[0], [batch[each.uid] for each in refusals[1:]]
    also = f" So {'is' if len(others) == 1 else 'are'} {_named(others)}." if others else ""
    advice = "Apply the others on their own." if len(batch) > len(refusals) else "Correct it, or ask for it again."
    return f"Edit {batch[uid].id} {'is stale' if is_stale else 'failed'}. {reason}{also} Nothing was applied. {advice}"


def revert(workspace: Workspace, ids: list[int], task: Task) -> list[log.EditRow]:
    """Put back what each edit replaced, whatever else has been applied since."""
    workspace.refresh(task)
    turns = log.turns(workspace)
    edits = sorted(_chosen(workspace, ids, {"applied"}, "reverted"), key=lambda edit: -turns[edit.uid])
    chosen = {edit.id for edit in edits}

    def refusal(culprit: int, cause: str) -> Refused:
        return Refused(f"Edit {culprit} cannot be reverted. {cause} Nothing was changed.", _rows(workspace, ids))

    for culprit, later in dependencies.dependents(workspace, edits).items():
        if staying := [other for other in later if other.id not in chosen]:
            verb = "depends" if len(staying) == 1 else "depend"
            raise refusal(culprit, f"The later {_named(staying)} {verb} on it: revert them together.")
    if refusals := _take(workspace, edits, task, revert=True).refusals:
        uid, _, reason = refusals[0]
        edit = next(edit for edit in edits if edit.uid == uid)
        near = [
            other
            for other in log.with_status(workspace, "applied")
            if other.id not in chosen
            and other.plan.address == edit.plan.address != ""
            and turns[other.uid] > turns[uid]
        ]
        raise refusal(edit.id, reason + f" The later {_named(near)} may be the cause." * bool(near))
    return _rows(workspace, ids)


def reject(workspace: Workspace, ids: list[int], reason: str, task: Task) -> list[log.EditRow]:
    workspace.refresh(task)
    edits = _chosen(workspace, ids, {"pending", "stale", "failed"}, "rejected")
    workspace.store.edits.decide([edit.id for edit in edits], "rejected", reason.strip())
    return _rows(workspace, ids)


def reopen(workspace: Workspace, ids: list[int], task: Task) -> list[log.EditRow]:
    workspace.refresh(task)
    edits = _chosen(workspace, ids, {"rejected", "stale", "failed"}, "pending")
    workspace.store.edits.decide([edit.id for edit in edits], "pending")
    return _rows(workspace, ids)


def withdraw(workspace: Workspace, ids: list[int]) -> None:
    """Reject those that are still pending, because the answer that proposed them is gone."""
    pending = [edit.id for edit in log.find(workspace, ids) if log.status(workspace, edit) == "pending"]
    workspace.store.edits.decide(pending, "rejected", "Withdrawn, because the answer that proposed it was replaced.")


def _take(workspace: Workspace, edits: list[LoggedEdit], task: Task, *, revert: bool) -> Outcome:
    if not edits:
        return Outcome()
    what = edits[0].plan.title if len(edits) == 1 else counted(len(edits), "edit")
    steps = [step for edit in edits for step in edit.plan.steps(edit.uid, revert=revert)]
    # An edit that overlaps an earlier one of the batch finds its state only once that one is done.
    dependent, taken = set(), dependencies.ClaimIndex[str]()
    for edit in edits:
        if edit.plan.needs or taken.overlapping(edit.plan.claims):
            dependent.add(edit.uid)
        taken.add(edit.uid, edit.plan.claims)
    first = max(log.turns(workspace).values(), default=0) + 1
    marked = {edit.uid: f"{'reverted' if revert else 'applied'} {turn}" for turn, edit in enumerate(edits, first)}
    with workspace.editing(task) as engine:
        from dragoman.engine.java.edits.editor import Editor

        name = f"Dragoman: {'Revert ' * revert}{one_line(what, 80)}"
        return engine.part(Editor).apply_edits(steps, dependent, marked, name, revert, task)
