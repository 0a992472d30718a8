"""Answers a question about the evidence, for every front end."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from dragoman.errors import DragomanError, InputError
from dragoman.evidence import activity, knowledge, structure  # noqa: F401 (they register their operations)
from dragoman.evidence.graph import NotFound
from dragoman.evidence.publish import open_scope
from dragoman.evidence.questions import OPERATIONS, Asked, Operation, Question, operation
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import open_store
from dragoman.inputs import validated
from dragoman.privacy import is_local_only
from dragoman.task import Task
from dragoman.text import did_you_mean, one_line
from dragoman.workspace.base import Workspace

ROWS_FOR_A_MODEL = 40
_OTHER_NAMES = {"memory-status": "memory", "stats": "status", "dossier": "explain", "divergence": "compare"}


class Answer(NamedTuple):
    value: Any  # rows, or one object
    notes: list[str]


def operations() -> list[Operation]:
    return list(OPERATIONS.values())


@operation("help", "all")
def _help(scopes: list[Scope]) -> list[dict[str, Any]]:
    """Every op with its arguments. `target` also stands for a first argument of another name."""
    return [
        {"op": known.name, "arguments": [parameter.name for parameter in known.parameters], "gives": known.summary}
        for known in operations()
    ]


def ask(
    arguments: dict[str, Any], workspace: Workspace | None = None, shared: bool = False, task: Task | None = None
) -> dict[str, Any]:
    """As a tool's result."""
    value, notes = answer({"limit": ROWS_FOR_A_MODEL} | arguments, workspace, task or Task(), shared=shared)
    return (value if isinstance(value, dict) else {"rows": value}) | ({"notes": notes} if notes else {})


def answer(arguments: dict[str, Any], workspace: Workspace | None, task: Task, *, shared: bool = False) -> Answer:
    """With `shared` the answer may leave this machine, so builds whose program is local-only are left out."""
    question = validated(Question, arguments)
    name = "-".join(question.op.lower().replace("_", " ").split())
    chosen = OPERATIONS.get(_OTHER_NAMES.get(name, name))
    if chosen is None:
        known = ", ".join(OPERATIONS)
        raise InputError(f"There is no op {one_line(name, 40)!r}.{did_you_mean(name, OPERATIONS)} Use one of: {known}.")
    started, rows = time.perf_counter(), None
    try:
        scopes = _scopes(question.build, workspace, shared)
        found = _run(chosen, question, scopes, task)
        rows = len(found.value) if isinstance(found.value, list) else 1
        return Answer(found.value, [*dict.fromkeys(note for scope in scopes for note in scope.notes), *found.notes])
    finally:
        activity.record(chosen.name, question.model_dump(), time.perf_counter() - started, rows)


def _scopes(typed: str, workspace: Workspace | None, shared: bool) -> list[Scope]:
    store = open_store()
    own = open_scope(workspace) if workspace else None
    if workspace and shared and workspace.local_only:
        raise DragomanError("This program is marked local-only. `dragoman privacy PROGRAM --allow-remote` lifts that.")
    if own and (not typed or typed == own.name):
        return [own]
    hidden = {
        build.id
        for build in store.builds()
        if shared and is_local_only(build.sha256 or build.name.removeprefix("program:"))
    }
    builds = [store.build(typed, hidden)] if typed else [build for build in store.builds() if build.id not in hidden]
    return [own if own and own.id == build.id else Scope(store, build) for build in builds]


def _arguments(chosen: Operation, question: Question) -> dict[str, Any]:
    given = {parameter.name: getattr(question, parameter.name) for parameter in chosen.parameters}
    # A model has `target` for whatever the first argument is.
    first = next(iter(given), None)
    if first in ("text", "capture") and not given[first]:
        given[first] = question.target
    elif first == "target" and not given[first]:
        given[first] = question.text
    for parameter in chosen.parameters:
        if parameter.default is parameter.empty and not given[parameter.name].strip():
            raise InputError(f"{chosen.name} needs `{parameter.name}`. {chosen.summary}")
    return given


def _run(chosen: Operation, question: Question, scopes: list[Scope], task: Task) -> Answer:
    given, end = _arguments(chosen, question), question.offset + question.limit
    builds = [Asked(scope, task, end + 1) for scope in scopes]
    if chosen.reach == "all":
        value = chosen.function(scopes, **given)
    elif chosen.reach == "each":
        value = _from_each(chosen, builds, given)
    else:
        value = _from_one(chosen, builds, given)
    notes = []

    def page(rows: Any, name: str) -> list[Any]:
        kept = list(islice(rows, question.offset, end + 1))
        if len(kept) > question.limit:
            notes.append(f"There are more {name} than these {question.limit:,}. Raise the limit, or give an offset.")
        return kept[: question.limit]

    if isinstance(value, dict):
        return Answer({key: page(part, key) if isinstance(part, list) else part for key, part in value.items()}, notes)
    return Answer(page(value, "rows"), notes)


def _from_each(chosen: Operation, builds: list[Asked], given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    misses = []
    for asked in builds:
        named = {} if asked.scope.workspace else {"build_id": asked.scope.name}
        try:
            yield from (row | named for row in chosen.function(asked, **given))
        except NotFound as miss:
            misses.append(miss)
    if misses and len(misses) == len(builds):
        raise misses[0]


def _in_no_build(given: dict[str, Any]) -> str:
    named = " and ".join(repr(one_line(given[name], 80)) for name in ("target", "capture", "other") if given.get(name))
    return f"No one build has {named}. Look it up with {'`capture list`' if 'capture' in given else 'a search'}."


def _from_one(chosen: Operation, builds: list[Asked], given: dict[str, Any]) -> Any:
    """Of several builds, the only one that has what is asked about."""
    if not builds:
        raise NotFound("Nothing is stored yet. Ingest a file, import a capture, or name a program with --program.")
    found, misses = {}, []
    for asked in builds if {"target", "capture"} & set(given) or len(builds) == 1 else ():
        try:
            found[asked.scope.name] = chosen.function(asked, **given)
        except NotFound as miss:
            misses.append(miss)
    if len(found) == 1:
        return next(iter(found.values()))
    if misses and not found:
        raise misses[0] if len(builds) == 1 else NotFound(_in_no_build(given))
    names = list(found) or [asked.scope.name for asked in builds]
    raise InputError(f"That could be about several builds. Say which with `build`: {', '.join(names[:12])}.")
