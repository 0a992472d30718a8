"""The SQL environment of one query: scratch sets, helper functions, what must be decompiled first, and limits."""

import itertools
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dragoman.addresses import signed
from dragoman.errors import InputError
from dragoman.facts import dispatch
from dragoman.facts.file import HAS_CODE
from dragoman.patterns import compile_pattern
from dragoman.query.vocabulary import FLOW, INFERRED
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_SECONDS = 5
MOST_ROWS = 4_000_000
# The window decompiles this many functions for a query, and otherwise answers from what it has.
_FEW_FUNCTIONS = 40

_TEMPORARY_TABLES = """
CREATE TEMP TABLE IF NOT EXISTS sets (n, type, origin, id, address, rank, PRIMARY KEY (n, type, origin, id)) WITHOUT ROWID;
CREATE TEMP TABLE IF NOT EXISTS libraries (name TEXT);
CREATE TEMP TABLE IF NOT EXISTS components (name TEXT, parent TEXT);
CREATE TEMP TABLE IF NOT EXISTS indexes (id INTEGER PRIMARY KEY, name TEXT, size INTEGER);
CREATE TEMP TABLE IF NOT EXISTS index_entries (index_id INTEGER, type TEXT, address INTEGER, key TEXT);
"""
_TOO_MUCH = "Narrow an early step with a condition, or give a transitive step a depth, as in calls{3}::*."


def entropy(data: bytes) -> float:
    """In bits for each byte."""
    return sum(count / len(data) * math.log2(len(data) / count) for count in Counter(data).values())


class Scratch:
    """A set is the rows of `sets` with one `n`. `origin` is the item that a predicate's path started from."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self.workspace = workspace
        self.facts = workspace.facts
        self.task = task
        self.notes: list[str] = []
        self.parameters: dict[str, Any] = {}
        self._numbers = itertools.count(1)
        self._rows = 0
        self._deadline = math.inf
        self._loaded: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        connection, addresses = self.facts.connection, self.facts.addresses
        self.facts.run_script(_TEMPORARY_TABLES)
        connection.create_function("generated_name", 2, lambda prefix, key: f"{prefix}_{addresses.offset(key):08x}")
        connection.create_function("number_at", 2, self._number_at)
        connection.create_function("entropy", 2, lambda start, size: entropy(self.facts.read(start or 0, size or 0)))
        self._deadline = time.monotonic() + MOST_SECONDS
        connection.set_progress_handler(lambda: self.task.cancelled or time.monotonic() > self._deadline, 20_000)
        try:
            yield
        except sqlite3.OperationalError as error:
            self.task.check()
            if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
                raise InputError(f"The query ran over its limit of {MOST_SECONDS} s. {_TOO_MUCH}") from None
            if "too " in str(error) or "overflow" in str(error):
                raise InputError(f"The query is too complex ({error}). Split it.") from None
            raise
        finally:
            connection.set_progress_handler(None, 0)
            self.facts.execute("DELETE FROM sets")

    def _number_at(self, start: int, end: int) -> int | None:
        data = self.facts.read(start, end - start + 1) if end - start < 8 else b""
        return signed(int.from_bytes(data, "big" if self.facts.about["big_endian"] else "little")) if data else None

    def new_set(self) -> int:
        return next(self._numbers)

    def bind(self, value: Any) -> str:
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f":{name}"

    def matcher(self, pattern: str) -> str:
        """The name of a SQL function that tests a value, cast to a blob, against the pattern."""
        search, name = compile_pattern(pattern.encode("utf-8", "replace")).search, f"matches_{self.new_set()}"
        self.facts.connection.create_function(name, 1, lambda data: data is not None and search(data) is not None)
        return name

    def rows(self, sql: str) -> list[Any]:
        self._load_tables(sql)
        return self.facts.rows(sql, self.parameters)

    def add(self, select: str) -> int:
        """Insert rows of (n, type, origin, id, address, rank), and return how many were new."""
        self._load_tables(select)
        sql = f"INSERT OR IGNORE INTO sets {select} LIMIT {MOST_ROWS + 1}"
        added = self.facts.execute(sql, self.parameters).rowcount
        self._rows += added
        if self._rows > MOST_ROWS:
            raise InputError(f"The query builds over {MOST_ROWS:,} rows. {_TOO_MUCH}")
        if time.monotonic() > self._deadline:
            raise InputError(f"The query ran over its limit of {MOST_SECONDS} s. {_TOO_MUCH}")
        return added

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        left, self._deadline = self._deadline - time.monotonic(), math.inf
        yield
        self._deadline = time.monotonic() + left

    def need(self, what: str, functions: str = "") -> None:
        """Have the engine read the functions that a SELECT gives, or all of them."""
        if not what or what in self._loaded:
            return
        table = "flows" if what == FLOW else "code"
        chosen = f"address IN ({functions})" if functions else "1"
        sql = f"SELECT address FROM functions WHERE {HAS_CODE} AND {chosen} AND address NOT IN (SELECT function FROM {table})"
        with self.off_the_clock():
            missing = self.facts.column(f"{sql} ORDER BY size DESC") if what == FLOW or self.facts.pending() else []
            if what == FLOW:
                self.workspace.fill_flows(missing, self.task)
            elif self.workspace.waits_for_details or len(missing) <= _FEW_FUNCTIONS:
                self.workspace.fill_details(missing, self.task)
            if (left := len(self.facts.column(sql)) if missing else 0) or (what != FLOW and not functions):
                self.notes += [note for note in self.workspace.coverage(left) if note not in self.notes]
            if what == INFERRED:
                dispatch.infer_calls(self.facts)
        if not functions:
            self._loaded.add(what)

    def _load_tables(self, sql: str) -> None:
        for table, rows in (
            ("libraries", self._libraries),
            ("components", self._components),
            ("indexes", self._indexes),
            ("index_entries", self._index_entries),
        ):
            if f"temp.{table}" in sql and table not in self._loaded:
                self._loaded.add(table)
                self.facts.execute(f"DELETE FROM temp.{table}")
                self.facts.insert(f"temp.{table}", rows())

    def _libraries(self) -> list[Any]:
        return self.facts.rows("SELECT DISTINCT library FROM symbols WHERE library IS NOT NULL")

    def _components(self) -> list[Any]:
        spaces = [name.split("::") for name in self.facts.column("SELECT DISTINCT namespace FROM symbols") if name]
        names = {"::".join(parts[:length]) for parts in spaces for length in range(1, len(parts) + 1)}
        return [(name, name.rpartition("::")[0]) for name in sorted(names)]

    def _indexes(self) -> list[Any]:
        return [(index.id, index.name, index.size) for index in self.workspace.store.indexes.all()]

    def _index_entries(self) -> list[Any]:
        indexes, addresses = self.workspace.store.indexes, self.facts.addresses
        return [
            (index.id, entry.type, addresses.from_stored(entry.address) if entry.address else None, entry.key)
            for index in indexes.all()
            for entry in indexes.entries(index).values()
        ]
