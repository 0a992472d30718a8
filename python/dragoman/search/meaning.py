"""Finds functions by what they do, with no model and no symbols."""

from typing import NamedTuple

from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.text import counted, one_line
from dragoman.workspace.base import Workspace

LONGEST_QUESTION = 20_000
_WEAKEST = 0.06


class Hit(NamedTuple):
    address: int
    score: float
    why: str


class Found(NamedTuple):
    hits: list[Hit]
    notes: list[str]


def prepare(workspace: Workspace, task: Task) -> None:
    """Bring the index up to date, so that the next search need not."""
    from dragoman.search import index

    index.current(workspace.facts, task)


def by_meaning(workspace: Workspace, text: str, limit: int, task: Task) -> Found:
    """It never waits for the decompiler: pseudo-C sharpens the ranking, but most clues are there without it."""
    from dragoman.search import index, question, reasons

    if len(text) > LONGEST_QUESTION:
        raise InputError(f"The question is over the limit of {LONGEST_QUESTION:,} characters. Say it in a sentence.")
    if not (terms := question.terms(text)):
        raise InputError(
            f"{one_line(text, 60)!r} has no words to search for by meaning. Say what the function does, as in "
            "'checks a password', or search for it as literal text."
        )
    facts = workspace.facts
    ranker = index.current(facts, task)
    hits = []
    if ranker.clues.whys:
        match = ranker.match(terms)
        for function in match.best(limit, _WEAKEST):
            task.check()
            why = reasons.explain(facts, ranker, match, function) or "lies among functions that match"
            hits.append(Hit(int(ranker.graph.addresses[function]), float(match.scores[function]), why))
    return Found(hits, _partial(workspace))


def similar(workspace: Workspace, address: int, limit: int, task: Task) -> Found:
    from dragoman.search import likeness

    function = workspace.facts.function_at(address)
    if function and function.thunk is not None:
        function = workspace.facts.function_at(function.thunk)
    if function is None or function.library is not None:
        where = function.qualified if function else workspace.facts.addresses.format(address)
        raise InputError(f"{one_line(where, 60)} has no code in this program to compare. Name one of its functions.")
    notes = workspace.need_all_details(task)
    workspace.code(function.address, task)
    return Found([Hit(*row) for row in likeness.alike(workspace.facts, function.address, limit, task)], notes)


def _partial(workspace: Workspace) -> list[str]:
    if not (pending := workspace.facts.pending()):
        return []
    advice = " `dragoman analyze` completes it." if workspace.waits_for_details else ""
    return [f"Partial: {counted(pending, 'function')} still to be decompiled, so the ranking may improve.{advice}"]
