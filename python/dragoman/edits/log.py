"""The edits of a program, with their true status.

Whether an edit is applied is marked in the program itself. So undo, redo and closing without saving need no
bookkeeping here: an edit whose mark is gone is pending again.
"""

from heapq import nlargest
from itertools import zip_longest
from typing import Any, Literal, NotRequired, TypedDict

from dragoman.errors import InputError
from dragoman.store.edits import LoggedEdit
from dragoman.workspace.base import Workspace

Status = Literal["pending", "applied", "rejected", "reverted", "stale", "failed"]


class EditRow(TypedDict):
    id: int
    op: str
    status: str
    address: str
    title: str
    before: str
    after: str
    batch: int
    author: str
    created: str
    protected: bool
    warnings: list[str]
    needs: NotRequired[list[int]]  # the edits that have to be applied with it or before it
    reason: NotRequired[str]  # why it was proposed
    outcome: NotRequired[str]  # why it was rejected or refused


def status(workspace: Workspace, edit: LoggedEdit) -> str:
    return status_by(workspace.facts.about["edit_marks"], edit)


def status_by(marks: dict[str, str], edit: LoggedEdit) -> str:
    """A mark is a status and a turn, as in `applied 7`."""
    return marks.get(edit.uid, edit.decision).split()[0]


def rows(workspace: Workspace, edits: list[LoggedEdit]) -> list[EditRow]:
    addresses, marks = workspace.facts.addresses, workspace.facts.about["edit_marks"]
    ids = workspace.store.edits.ids_of([uid for edit in edits for uid in edit.plan.needs])
    found: list[Any] = []
    for edit in edits:
        plan = edit.plan
        row = {
            "id": edit.id,
            "op": edit.request["op"],
            "status": status_by(marks, edit),
            "address": addresses.format(addresses.from_stored(plan.address)) if plan.address else "",
            "title": plan.title,
            "before": plan.shown_before,
            "after": plan.shown_after,
            "batch": edit.batch,
            "author": edit.author,
            "created": edit.created,
            "protected": plan.protected,
            "warnings": list(
                dict.fromkeys([*(change.guard for change in plan.changes if change.guard), *plan.warnings])
            ),
        }
        extras: dict[str, Any] = {"needs": [ids[uid] for uid in plan.needs if uid in ids]}
        extras |= {"reason": edit.request.get("reason"), "outcome": edit.uid not in marks and edit.reason}
        found.append(row | {key: value for key, value in extras.items() if value})
    return found


def find(workspace: Workspace, ids: list[int]) -> list[LoggedEdit]:
    edits = workspace.store.edits.get(ids)
    if missing := sorted(set(ids) - {edit.id for edit in edits}):
        raise InputError(f"This program has no edit {missing[0]}. `dragoman edits list` shows its edits.")
    return edits


def with_status(workspace: Workspace, wanted: Status) -> list[LoggedEdit]:
    marks = workspace.facts.about["edit_marks"]
    if wanted in ("applied", "reverted"):
        return workspace.store.edits.by_uid([uid for uid, mark in marks.items() if mark.startswith(wanted)])
    return workspace.store.edits.decided(wanted, apart_from=list(marks))


def count_pending(workspace: Workspace) -> int:
    return workspace.store.edits.count("pending", list(workspace.facts.about["edit_marks"]))


def pending_from(workspace: Workspace, author_prefix: str, limit: int) -> list[LoggedEdit]:
    """The latest, oldest first."""
    edits, marked = workspace.store.edits, list(workspace.facts.about["edit_marks"])
    return edits.get(edits.last_ids(pending=True, apart_from=marked, limit=limit, author_prefix=author_prefix))


def last_decided(workspace: Workspace, limit: int) -> list[LoggedEdit]:
    """In turn the latest applied or reverted, and the newest turned down, so that neither sort hides the other."""
    edits, order = workspace.store.edits, turns(workspace)
    latest = nlargest(limit, order, key=order.__getitem__)
    made = map(edits.ids_of(latest).get, latest)
    turned_down = edits.last_ids(pending=False, apart_from=list(order), limit=limit)
    return edits.get([one for pair in zip_longest(turned_down, made) for one in pair if one][:limit])


def turns(workspace: Workspace) -> dict[str, int]:
    """For each edit's uid, a number that grows with every apply and revert."""
    return {uid: int(mark.split()[1]) for uid, mark in workspace.facts.about["edit_marks"].items()}


def value_key(edit: LoggedEdit) -> str:
    """The argument of its request that an analyst would correct, or nothing."""
    order = ("assembly", "bytes", "targets", "value", "type")
    fallback = "value" if edit.request["op"] in ("comment", "bookmark", "create_function", "no_return") else ""
    return next((key for key in order if edit.request.get(key)), fallback)


def value_of(workspace: Workspace, edit: LoggedEdit) -> str:
    value, addresses = edit.request.get(value_key(edit), ""), workspace.facts.addresses
    if isinstance(value, list):
        return ", ".join(addresses.format(addresses.from_stored(target)) for target in value)
    return str(value).lower() if isinstance(value, bool) else value
