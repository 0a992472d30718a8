"""Checks requested edits against the program, and logs those that can be made as pending."""

from dataclasses import dataclass
from typing import Any

from dragoman.edits import log
from dragoman.edits.requests import parse_request
from dragoman.engine.edit_records import Plan, State
from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_EDITS = 20_000


@dataclass
class Proposed:
    rows: list[log.EditRow]
    refused: dict[int, str]  # by position in the request


def propose(workspace: Workspace, edits: list[dict[str, Any]], author: str, task: Task) -> Proposed:
    """Nothing in the program changes. An edit that is already pending is returned, not repeated."""
    if len(edits) > MOST_EDITS:
        raise InputError(f"A batch holds at most {MOST_EDITS:,} edits. Split it.")
    refused: dict[int, str] = {}
    requests: dict[int, tuple[str, State]] = {}
    for position, edit in enumerate(edits):
        try:
            requests[position] = parse_request(edit).for_engine(workspace.facts)
        except InputError as error:
            refused[position] = str(error)
    plans: list[Plan | str] = []
    if requests:
        with workspace.engine(task) as engine:
            from dragoman.engine.java.edits.editor import Editor

            plans = engine.part(Editor).plan_edits(list(requests.values()), task)
    pending = {_identity(edit.plan): edit.id for edit in log.with_status(workspace, "pending")}
    ids, new, slots = [], [], {}
    for (position, (_, request)), plan in zip(requests.items(), plans, strict=True):
        if isinstance(plan, str):
            refused[position] = plan
        elif (first := slots.setdefault(repr((plan.kind, plan.slot)), position)) != position:
            refused[position] = f"Edit {first + 1} of this batch changes the same thing."
        elif _identity(plan) in pending:
            ids.append(pending[_identity(plan)])
        else:
            new.append((request, plan))
    ids += workspace.store.edits.add(author, new)
    return Proposed(log.rows(workspace, workspace.store.edits.get(ids)), dict(sorted(refused.items())))


def _identity(plan: Plan) -> str:
    return repr((plan.kind, plan.slot, plan.before, plan.after))
