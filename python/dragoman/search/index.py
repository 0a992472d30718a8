"""Keeps the index current. It has parts that go stale apart, so that a rename redoes only the names."""

import io
import json
import sqlite3
import threading
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dragoman.facts.file import Facts
from dragoman.knowledge.files import FOLDER
from dragoman.search.graph import Graph
from dragoman.search.ranking import Ranker
from dragoman.search.segment import Segment
from dragoman.task import Task

Part = TypeVar("Part")


class _Keeper:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._lock = threading.Lock()
        self._parts: dict[str, tuple[str, Any]] = {}
        self._unsaved: set[str] = set()
        self._ranker: tuple[list[Any], Ranker] | None = None

    def ranker(self, task: Task) -> Ranker:
        with self._lock:
            with self._facts.transaction(write=False):
                stamps = [self._facts.meta(stamp) for stamp in ("derived", "structure", "details")]
                if self._ranker is None or self._ranker[0] != stamps:
                    self._ranker = stamps, self._assemble(*stamps, task=task)
            self._save()
            return self._ranker[1]

    def _assemble(self, derived: int, structure: int, details: int, *, task: Task) -> Ranker:
        facts = self._facts
        graph = self._part("graph", Graph, [derived], lambda _: Graph.read(facts))

        def from_data(earlier: Segment | None) -> Segment:
            from dragoman.search import strings

            task.progress("Indexing for search")
            return Segment.build(strings.gather(facts), graph, earlier)

        def from_names(earlier: Segment | None) -> Segment:
            from dragoman.search import names

            return Segment.build(names.gather(facts), graph, earlier)

        def from_code(earlier: Segment | None) -> Segment:
            from dragoman.search import traits

            found = self._part("traits", traits.Traits, [derived, details], lambda old: traits.update(facts, old, task))
            return Segment.build(found.links(), graph, earlier)

        parts = [
            self._part("data", Segment, [derived], from_data),
            self._part("names", Segment, [derived, structure], from_names),
            self._part("code", Segment, [derived, details], from_code),
        ]
        return Ranker(graph, Segment.joined(parts))

    def _part(self, name: str, kind: type[Part], stamps: list[int], build: Callable[[Part | None], Part]) -> Part:
        version = json.dumps([_code_version(), *stamps])
        kept = self._parts.get(name)
        if kept is None or kept[0] != version:
            kept = kept or self._load(name, kind)
            if kept is None or kept[0] != version:
                kept = version, build(kept[1] if kept else None)
                self._unsaved.add(name)
            self._parts[name] = kept
        return kept[1]

    def _load(self, name: str, kind: type[Part]) -> tuple[str, Part] | None:
        if not self._facts.value("SELECT 1 FROM sqlite_master WHERE name = 'search_cache'"):
            return None
        for version, lists, arrays in self._facts.rows(
            "SELECT version, lists, arrays FROM search_cache WHERE name = ?", (name,)
        ):
            if json.loads(version)[0] == _code_version():
                values, stream = json.loads(lists), io.BytesIO(arrays)
                names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
                return version, kind(*(values[name] if name in values else np.load(stream) for name in names))
        return None

    def _save(self) -> None:
        """For the next process. A search never waits for another writer: what is not saved now is saved next time."""
        if not self._unsaved:
            return
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(self._facts.path, timeout=0.05)) as connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            with connection:
                connection.execute(
                    "CREATE TABLE IF NOT EXISTS search_cache (name TEXT PRIMARY KEY, version, lists, arrays)"
                )
                for name in self._unsaved:
                    version, part = self._parts[name]
                    connection.execute("REPLACE INTO search_cache VALUES (?, ?, ?, ?)", (name, version, *_packed(part)))
            self._unsaved.clear()


def _packed(part: Any) -> tuple[str, bytes]:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    stream = io.BytesIO()
    for value in values.values():
        if isinstance(value, np.ndarray):
            np.save(stream, value)
    return json.dumps({name: value for name, value in values.items() if isinstance(value, list)}), stream.getvalue()


@cache
def _code_version() -> int:
    """An index that other code or other knowledge built is built again."""
    paths = [*Path(__file__).parent.glob("*.py"), *FOLDER.parent.glob("*.py"), *FOLDER.iterdir()]
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(paths)))


def current(facts: Facts, task: Task) -> Ranker:
    return facts.cached("search-index", (), lambda: _Keeper(facts)).ranker(task)
