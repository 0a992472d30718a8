"""Keeps the index current. It has parts that go stale apart, so that a rename does not redo the strings."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from dragoman.facts.file import Facts
from dragoman.search import saved
from dragoman.search.graph import Graph
from dragoman.search.ranking import Ranker
from dragoman.search.segment import Segment
from dragoman.task import Task


class Index(NamedTuple):
    ranker: Ranker
    unread: list[int]  # functions whose pseudo-C it has never seen


@dataclass
class _Unread:
    functions: list[int]


def current(facts: Facts, task: Task, *, save: bool = False) -> Index:
    """A process's first index is saved for the next process. Later ones, as after each rename, only with `save`."""
    return facts.cached("search-index", (), lambda: _Keeper(facts)).index(task, save)


class _Keeper:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._lock = threading.Lock()
        self._parts: dict[str, tuple[list[int], Any]] = {}  # each with the stamps of the facts that it describes
        self._unsaved: set[str] = set()
        self._index: tuple[list[int], Index] | None = None

    def index(self, task: Task, save: bool) -> Index:
        while not self._lock.acquire(timeout=0.1):
            task.check()
        try:
            save = save or self._index is None
            with self._facts.transaction(write=False):
                stamps = [self._facts.meta(stamp) for stamp in ("derived", "structure", "details")]
                if self._index is None or self._index[0] != stamps:
                    self._index = stamps, self._assemble(stamps, task)
            if save and self._unsaved and saved.write(self._facts, {name: self._parts[name] for name in self._unsaved}):
                self._unsaved.clear()
            return self._index[1]
        finally:
            self._lock.release()

    def _assemble(self, stamps: list[int], task: Task) -> Index:
        """What builds a part is imported only when it is stale, which keeps a single command quick."""
        facts, (derived, structure, details) = self._facts, stamps
        graph = self._part("graph", Graph, [derived], lambda _: Graph.read(facts))

        def from_data(earlier: Segment | None) -> Segment:
            from dragoman.search import strings

            task.progress("Indexing for search")
            return Segment.build(strings.gather(facts), graph, earlier)

        def from_names(earlier: Segment | None) -> Segment:
            from dragoman.search import names

            return Segment.build(names.gather(facts), graph, earlier)

        def insides() -> Any:
            from dragoman.search import traits

            return self._part("traits", traits.Traits, [derived, details], lambda old: traits.update(facts, old, task))

        parts = [
            self._part("data", Segment, [derived], from_data),
            self._part("names", Segment, [derived, structure], from_names),
            self._part("code", Segment, [derived, details], lambda old: Segment.build(insides().links(), graph, old)),
        ]
        unread = self._part("unread", _Unread, [derived, details], lambda _: _Unread(insides().unread()))
        return Index(Ranker(graph, Segment.joined(parts)), unread.functions)

    def _part[Part](self, name: str, kind: type[Part], stamps: list[int], build: Callable[[Part | None], Part]) -> Part:
        """`build` is given the stale part, if there is one."""
        kept = self._parts.get(name) or saved.read(self._facts, name, kind)
        if kept is None or kept[0] != stamps:
            kept = stamps, build(kept[1] if kept else None)
            self._unsaved.add(name)
        self._parts[name] = kept
        return kept[1]
