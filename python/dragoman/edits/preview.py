"""Shows what edits do to the pseudo-C, without touching the program or its undo history."""

import difflib
import re

from dragoman.edits import dependencies, log
from dragoman.engine.edit_records import Change, in_order
from dragoman.facts.file import HAS_CODE
from dragoman.store.edits import LoggedEdit
from dragoman.task import Task
from dragoman.text import counted, visible
from dragoman.workspace.base import Workspace

_MOST_FUNCTIONS = 8
_MOST_USERS = 2  # of one function, global or type
_MOST_LINES = 120  # of one function's diff
_UNSEEN = {"bookmark", "tag", "namespace"}
_WORD = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|(?:->|\.)\w+|\w+', re.S)
_SMALLEST = f"SELECT address FROM functions WHERE {HAS_CODE} AND address IN ({{}}) ORDER BY size LIMIT {_MOST_USERS}"
_USING_TYPE = _SMALLEST.format(
    """SELECT function FROM function_types WHERE type = :path
       UNION SELECT function FROM uses JOIN data ON target = address WHERE base_type = :path"""
)
_USING_ADDRESS = _SMALLEST.format(
    """SELECT caller FROM calls WHERE callee = :start
       UNION SELECT function FROM uses WHERE target BETWEEN :start AND :end"""
)

Code = dict[int, tuple[str, str]]


def preview(workspace: Workspace, ids: list[int], task: Task, *, with_values: bool = True) -> str:
    """Unified diffs of what the edits would do together; for edits that are all applied, of what they did.

    `with_values` adds the disassembly of a patch and the definition of a type, which an edit's row has too.
    """
    workspace.refresh(task)
    edits = log.find(workspace, ids)
    waiting = [edit for edit in edits if log.status(workspace, edit) != "applied"]
    edits = waiting or edits
    parts = [
        _own_diff(edit)
        for edit in edits
        if with_values and any(change.kind in ("bytes", "types", "field") for change in edit.plan.changes)
    ]
    functions = list(dict.fromkeys(function for edit in edits for function in _functions(workspace, edit)))
    shown, note = functions[:_MOST_FUNCTIONS], ""
    if not shown:
        code: Code = {}
    elif waiting and (substituted := _substituted(workspace, edits, shown, task)) is not None:
        code = substituted
    else:
        code, note = _rehearsed(workspace, edits, shown, bool(waiting), task)
    facts = workspace.facts
    for function, (before, after) in code.items():
        parts.append(
            _diff(f"{facts.name_at(function) or 'function'} at {facts.addresses.format(function)}", before, after)
        )
    if len(functions) > len(shown):
        parts.append(f"… and {counted(len(functions) - len(shown), 'more function')}.")
    if not any(parts) and not note:
        parts = [*map(_own_diff, edits[: _MOST_FUNCTIONS * with_values]), "The pseudo-C stays the same."]
    return visible("\n\n".join(filter(None, [*parts, note])))


def _diff(title: str, before: str, after: str) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), title, title, n=2, lineterm=""))
    more = [f"… and {counted(len(lines) - _MOST_LINES, 'more line')}."] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + more)


def _own_diff(edit: LoggedEdit) -> str:
    return _diff(edit.plan.title, edit.plan.shown_before, edit.plan.shown_after)


def _functions(workspace: Workspace, edit: LoggedEdit) -> list[int]:
    return [function for change in edit.plan.changes for function in _showing(workspace, change)]


def _showing(workspace: Workspace, change: Change) -> list[int]:
    """The function that a change is in; and the smallest few that show what it changes."""
    facts, slot = workspace.facts, change.slot
    if change.kind in _UNSEEN:
        return []
    if change.kind in ("types", "field"):
        paths = slot.get("paths", [slot.get("path")])[:_MOST_FUNCTIONS]
        return [function for path in paths for function in facts.column(_USING_TYPE, {"path": path})]
    spans = slot.get("spans") or [slot.get("span") or [slot.get("function") or slot["at"]] * 2]
    start, end = map(facts.addresses.from_stored, spans[0])
    holder = facts.function_containing(start)
    own = [start] if "function" in slot else [holder.address] if holder else []
    if own and change.kind not in ("signature", "convention", "no_return") and not _is_import(workspace, own[0]):
        return own
    start = item.address if (item := facts.global_containing(start)) else start
    own = [function for function in own if not _is_import(workspace, function)]
    return own + facts.column(_USING_ADDRESS, {"start": start, "end": end})


def _is_import(workspace: Workspace, address: int) -> bool:
    function = workspace.facts.function_at(address)
    return bool(function and function.library)


def _substituted(workspace: Workspace, edits: list[LoggedEdit], functions: list[int], task: Task) -> Code | None:
    """For plain renames, which need no copy of the program. None if any edit is something else."""
    renames: dict[int | None, dict[str, str]] = {}
    for edit in edits:
        old, new, (change, *_) = edit.plan.shown_before, edit.plan.shown_after, edit.plan.changes
        if edit.request["op"] != "rename" or edit.plan.needs or not re.fullmatch(r"\w+ \w+", f"{old} {new}"):
            return None
        key = workspace.facts.addresses.from_stored(edit.plan.address)
        if change.kind == "local":
            return None  # the other variables are renumbered
        renames.setdefault(None if change.kind == "name" else key, {})[old] = new
    code = {}
    for function in functions:
        before = workspace.code(function, task).code
        code[function] = before, renamed(before, renames.get(None, {}) | renames.get(function, {}))
    return code if all(before != after for before, after in code.values()) else None


def renamed(code: str, names: dict[str, str]) -> str:
    return _WORD.sub(lambda word: names.get(word[0], word[0]), code)


def _rehearsed(
    workspace: Workspace, edits: list[LoggedEdit], functions: list[int], forward: bool, task: Task
) -> tuple[Code, str]:
    ids, asked = [edit.id for edit in edits], {edit.uid for edit in edits}
    if forward:
        everything = {edit.uid: edit for edit in log.find(workspace, dependencies.with_needs(workspace, ids))}
        ordered = [everything[uid] for uid in in_order({uid: edit.plan for uid, edit in everything.items()})]
    else:
        turns = log.turns(workspace)
        ordered = sorted(
            log.find(workspace, dependencies.with_dependents(workspace, ids)), key=lambda edit: -turns[edit.uid]
        )
    every_step = [step for edit in ordered for step in edit.plan.steps(edit.uid, revert=not forward)]
    prelude = [step for step in every_step if step.uid not in asked]
    steps = [step for step in every_step if step.uid in asked]
    with workspace.engine(task) as engine:
        from dragoman.engine.java.edits.editor import Editor

        code, note = engine.part(Editor).rehearse(prelude, steps, functions, task)
    return code if forward else {function: (after, before) for function, (before, after) in code.items()}, note
