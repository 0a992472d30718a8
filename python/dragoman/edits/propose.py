"""Checks requested edits against the program, and logs those that can be made as pending."""

import json
from dataclasses import dataclass
from typing import Any

from dragoman.edits import log
from dragoman.edits.dependencies import ClaimIndex
from dragoman.edits.locator import Locator
from dragoman.edits.operations import as_typed, parse_request
from dragoman.engine.edit_records import Change, Plan, State, visible_part
from dragoman.errors import InputError
from dragoman.store.edits import LoggedEdit, new_uid
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_EDITS = 200_000
_LOCATED_FIRST = {"memory_block": 0, "rename": 1, "create_function": 1}  # other edits may use their addresses and names


@dataclass
class Proposed:
    rows: list[log.EditRow]
    refused: dict[int, str]  # by position in the request


def propose(
    workspace: Workspace, edits: list[dict[str, Any]], author: str, task: Task, batch: int | None = None
) -> Proposed:
    """Nothing in the program changes. An edit that is already pending is returned, not repeated.

    With `batch` they join that one, and any that would change the same thing as one of its edits is refused.
    """
    if len(edits) > MOST_EDITS:
        raise InputError(f"A batch holds at most {MOST_EDITS:,} edits. Split it.")
    pending = log.with_status(workspace, "pending")
    planned, refused = _plan(workspace, dict(enumerate(edits)), pending, task)
    known = {_identity(edit.plan.changes): edit for edit in pending}
    taken, labels = ClaimIndex[str](), {}
    same: dict[str, str] = {}  # the uid of the pending edit that a new one repeats
    for edit in pending:
        if edit.batch == batch:
            taken.add(edit.uid, edit.plan.claims)
            labels[edit.uid] = f"Pending edit {edit.id}"
    ids, new, usable = [], [], {edit.uid for edit in pending}
    for position, (uid, request, plan) in sorted(planned.items(), key=lambda item: (len(item[1][2].needs), item[0])):
        plan.needs = [same.get(need, need) for need in plan.needs]
        twin = known.get(_identity(plan.changes))
        if rivals := taken.overlapping(plan.claims) - {*plan.needs, twin and twin.uid}:
            refused[position] = f"{labels[min(rivals)]} changes the same thing. Make them one edit."
        elif not usable.issuperset(plan.needs):
            refused[position] = "It needs another edit of this batch, which was refused."
        elif twin:
            ids.append(twin.id)
            same[uid] = twin.uid
        else:
            new.append((position, uid, request, plan))
        if position not in refused:
            usable.add(uid)
            taken.add(same.get(uid, uid), plan.claims)
            labels[same.get(uid, uid)] = f"Edit {position + 1} of this batch"
    ids += workspace.store.edits.add(author, [proposal[1:] for proposal in sorted(new, key=lambda one: one[0])], batch)
    return Proposed(log.rows(workspace, workspace.store.edits.get(ids)), dict(sorted(refused.items())))


def correct(workspace: Workspace, edit_id: int, changes: State, task: Task) -> log.EditRow:
    """Replace arguments of an edit that is not applied, and check it afresh. It is pending afterwards.

    The key "value" stands for its main argument, whatever that is called. A name that is corrected is the analyst's.
    """
    workspace.refresh(task)
    (edit,) = log.find(workspace, [edit_id])
    if (status := log.status(workspace, edit)) in ("applied", "reverted"):
        raise InputError(f"Edit {edit.id} is {status}, so it cannot be corrected. Propose a new one.")
    if "value" in changes and not log.value_key(edit):
        raise InputError(f"Edit {edit.id} has no value to correct. Reject it, and propose another.")
    is_changed = changes.get("value", log.value_of(workspace, edit)) != log.value_of(workspace, edit)
    source = "user_defined" if is_changed else edit.request.get("source", "")
    typed = as_typed(edit.request, workspace.facts)
    typed |= {log.value_key(edit) if key == "value" else key: value for key, value in changes.items()}
    others = [other for other in log.with_status(workspace, "pending") if other.id != edit.id]
    planned, refused = _plan(workspace, {0: typed}, others, task, source)
    if refused:
        raise InputError(refused[0])
    _, edit.request, edit.plan = planned[0]
    with workspace.store.transaction():
        workspace.store.edits.update_plans([edit])
        workspace.store.edits.decide([edit.id], "pending")
    return log.rows(workspace, log.find(workspace, [edit.id]))[0]


def _plan(
    workspace: Workspace, edits: dict[int, Any], pending: list[LoggedEdit], task: Task, source: str = ""
) -> tuple[dict[int, tuple[str, State, Plan]], dict[int, str]]:
    """By position: the uid, request and plan of each edit that can be made, and the reason for each other."""
    locator, refused, parsed, requests = Locator(workspace.facts), {}, {}, {}
    for edit in pending:
        locator.expect(edit.request)
    for position, edit in edits.items():
        try:
            parsed[position] = parse_request(edit)
        except InputError as error:
            refused[position] = str(error)
    for position in sorted(parsed, key=lambda at: _LOCATED_FIRST.get(parsed[at].op, 2)):
        try:
            planner, request = parsed[position].for_engine(locator)
        except InputError as error:
            refused[position] = str(error)
        else:
            requests[position] = new_uid(), planner, request | ({"source": source} if source else {})
            locator.expect(request)
    if not requests:
        return {}, refused
    with workspace.engine(task) as engine:
        from dragoman.engine.java.edits.editor import Editor

        asked = {uid: (planner, request) for _, (uid, planner, request) in sorted(requests.items())}
        plans = engine.part(Editor).plan_edits(
            asked, {edit.uid: edit.plan for edit in pending if edit.plan.provides or edit.plan.needs}, task
        )
    planned = {}
    for position, (uid, _, request) in requests.items():
        if isinstance(plan := plans[uid], str):
            refused[position] = plan
        else:
            planned[position] = uid, request | plan.settled, plan
    plans_made = [plan for _, _, plan in planned.values()]
    _lift_guards(workspace, plans_made, [*plans_made, *(edit.plan for edit in pending)])
    return planned, refused


def _lift_guards(workspace: Workspace, plans: list[Plan], pending: list[Plan]) -> None:
    """What an earlier edit left is nobody's own work, unless the analyst had corrected that edit."""
    guarded = [change for plan in plans for change in plan.changes if change.guard and not _is_sweeping(change)]
    if not guarded:
        return
    earlier = [edit.plan for edit in log.with_status(workspace, "applied") if "source" not in edit.request]
    earlier += [plan for plan in pending if plan.provides]
    ours = {part for plan in earlier for change in plan.changes for part in _parts(change, change.after)}
    for change in guarded:
        if (replaced := _parts(change, change.before)) and replaced <= ours:
            change.guard = ""


def _is_sweeping(change: Change) -> bool:
    """Whether it may overwrite more than its own slot."""
    return change.kind == "local" and "type" in change.after and bool(change.before["_frame"])


def _parts(change: Change, state: State) -> set[str]:
    """A state in pieces that can be recognised when another edit replaces them."""
    if change.kind == "field":
        pieces = [[change.slot["path"], state.get("name")]]
    elif change.kind == "types":
        defined = [[path, one] for path, one in state["definitions"].items() if one]
        pieces = defined + [[path, field["name"]] for path, one in defined for field in one.get("fields", ())]
    else:
        pieces = [[change.kind, change.slot, key, value] for key, value in visible_part(state).items() if value]
    return {json.dumps(piece, sort_keys=True) for piece in pieces}


def _identity(changes: list[Change]) -> str:
    return json.dumps(
        [(one.kind, one.slot, visible_part(one.before), visible_part(one.after)) for one in changes], sort_keys=True
    )
