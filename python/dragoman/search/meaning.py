"""Finds functions by what they do, with no model and no symbols."""

from typing import TYPE_CHECKING, NamedTuple

from dragoman.errors import DragomanError, InputError
from dragoman.task import Task
from dragoman.text import counted, one_line
from dragoman.workspace.base import Workspace

if TYPE_CHECKING:
    from dragoman.search.index import Index

LONGEST_QUESTION = 20_000
_WEAKEST = 0.06
_WEAK = 0.5  # nine right answers in ten score more, and nine in ten hits for what a program does not do score less
_ALL_WEAK = "Every match is weak. The program may not do this, or may have other words for it."
_CODE_WORTH_WAITING_FOR = 128 << 10  # bytes; the decompiler does this much in a few seconds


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

    index.current(workspace.facts, task, save=True)


def by_meaning(workspace: Workspace, text: str, limit: int, task: Task) -> Found:
    """Pseudo-C sharpens the ranking, but most clues are there without it, so this never waits long for it."""
    from dragoman.search import question, reasons

    if len(text) > LONGEST_QUESTION:
        raise InputError(f"The question is over the limit of {LONGEST_QUESTION:,} characters. Say it in a sentence.")
    if not (terms := question.terms(text)):
        raise InputError(
            f"{one_line(text, 60)!r} has no words to search for by meaning. Say what the function does, as in "
            "'checks a password', or search for it as literal text."
        )
    facts = workspace.facts
    ranker, unread = _current(workspace, task)
    advice = " `dragoman analyze` completes it." if workspace.waits_for_details else ""
    partial = f"Partial: {counted(len(unread), 'function')} still to be decompiled, so the ranking may improve."
    notes = [partial + advice] if unread else []
    if not ranker.clues.whys:
        return Found([], notes)
    match = ranker.match(terms)
    match.scores[match.scores < _WEAKEST] = 0
    is_weak = match.scores < _WEAK  # before an embedding model raises the scores
    if workspace.embedder:
        from dragoman.search import rerank

        try:
            rerank.rescore(ranker, match, text, workspace.embedder, task)
        except DragomanError as error:
            task.check()
            notes.append(f"This ranking is without the embedding model. {error}")
    hits, best = [], match.best(limit)
    for function in best:
        task.check()
        why = reasons.explain(facts, ranker, match, function) or "lies among functions that match"
        why = f"weak: {why}" if is_weak[function] else why
        hits.append(Hit(int(ranker.graph.addresses[function]), float(match.scores[function]), why))
    return Found(hits, [*notes, _ALL_WEAK] if best and is_weak[best].all() else notes)


def _current(workspace: Workspace, task: Task) -> Index:
    from dragoman.search import index

    found = index.current(workspace.facts, task)
    if found.unread and workspace.waits_for_details:
        graph = found.ranker.graph
        if graph.sizes[graph.addresses.searchsorted(found.unread)].sum() <= _CODE_WORTH_WAITING_FOR:
            workspace.fill_details(found.unread, task)
            return index.current(workspace.facts, task, save=True)
    return found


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
