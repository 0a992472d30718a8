"""The SQL environment of one query: scratch tables, helper functions, what must be decompiled first, and limits."""

import itertools
import math
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from dragoman.addresses import signed
from dragoman.errors import InputError
from dragoman.facts.file import HAS_CODE
from dragoman.facts.memory import Memory, entropy
from dragoman.patterns import compile_matcher, leading_literal
from dragoman.query import prepared
from dragoman.query.vocabulary import FLOW, INFERRED
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_SECONDS = 5
MOST_ROWS = 4_000_000
# The window decompiles this many functions for a query, and otherwise answers from what it has.
_FEW_FUNCTIONS = 40
_LONG_TEXT = 200

_SETS = """CREATE TEMP TABLE IF NOT EXISTS sets (
    n INTEGER, type TEXT, origin INTEGER, id INTEGER, address INTEGER, rank, PRIMARY KEY (n, type, origin, id)
) WITHOUT ROWID"""
_TEMPORARY_TABLE = re.compile(r"temp\.(\w+)")
_TOO_MUCH = "Narrow an early step with a condition, or give a transitive step a depth, as in calls{3}::*."
_TOO_LONG = f"The query ran over its limit of {MOST_SECONDS} s. Simplify its patterns. {_TOO_MUCH}"

# Defining a SQL function again discards the connection's prepared statements, so each finds its query here.
_running = threading.local()


def _set_up(connection: sqlite3.Connection) -> None:
    connection.execute(_SETS)
    functions: dict[str, Callable[..., Any]] = {
        "generated_name": lambda prefix, key: f"{prefix}_{_running.scratch.addresses.offset(key):08x}",
        "address_text": lambda key: None if key is None else _running.scratch.addresses.format(key),
        "number_at": lambda start, end: _running.scratch.number_at(start, end),
        "entropy_at": lambda start, size: entropy(_running.scratch.memory.read(start or 0, size or 0)),
        "entropy_of": lambda data: None if data is None else entropy(data),
        "lowercase": lambda text: text.lower() if isinstance(text, str) else text,
        "matches": lambda number, data: data is not None and _running.scratch.matchers[number](data),
    }
    for name, function in functions.items():
        connection.create_function(name, function.__code__.co_argcount, function)


class Scratch:
    """A set is the rows of `sets` with one `n`. `origin` is the item that a predicate's path started from."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self.workspace = workspace
        self.facts = workspace.facts
        self.addresses = self.facts.addresses
        self.task = task
        self.notes: list[str] = []
        self.sought: list[tuple[str, Any]] = []  # the type, and the name or address, of each equality test
        self.matchers: list[Callable[[bytes], bool]] = []
        self._parameters: dict[str, Any] = {}
        self._numbers = itertools.count(1)
        self._rows = 0
        self._deadline = math.inf
        self._loaded: set[str] = set()

    @contextmanager
    def running(self, *, timed: bool = True) -> Iterator[None]:
        self.facts.set_up_once(_set_up)
        connection, _running.scratch = self.facts.connection, self
        # The thread's own time, so that a busy machine refuses no more than an idle one.
        self._deadline = time.thread_time() + MOST_SECONDS if timed else math.inf
        connection.set_progress_handler(self._must_stop, 50_000)
        try:
            yield
        except sqlite3.OperationalError as error:
            self._check()
            if "too " in str(error) or "overflow" in str(error):
                raise InputError(f"The query is too complex ({error}). Split it.") from None
            raise
        finally:
            _running.scratch = None
            connection.set_progress_handler(None, 0)
            connection.execute("DELETE FROM sets")

    def _must_stop(self) -> bool:
        return self.task.cancelled or time.thread_time() > self._deadline

    def _check(self) -> None:
        self.task.check()
        if self._must_stop():
            raise InputError(_TOO_LONG) from None

    def allow(self, seconds: float) -> None:
        self._deadline += seconds

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        left, self._deadline = self._deadline - time.thread_time(), math.inf
        try:
            yield
        finally:
            self._deadline = time.thread_time() + left

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.facts)

    @cached_property
    def _is_big_endian(self) -> bool:
        return self.facts.about["big_endian"]

    def number_at(self, start: int, end: int) -> int | None:
        data = self.memory.read(start, end - start + 1) if end - start < 8 else b""
        return signed(int.from_bytes(data, "big" if self._is_big_endian else "little")) if data else None

    @cached_property
    def index_columns(self) -> dict[int, list[str]]:
        return self.workspace.store.indexes.columns()

    def new_set(self) -> int:
        return next(self._numbers)

    def bind(self, value: Any, name: str = "") -> str:
        """With a name, it replaces the value that was bound before."""
        name = name or f"p{len(self._parameters)}"
        self._parameters[name] = value.encode("utf-8", "replace").decode() if isinstance(value, str) else value
        return f":{name}"

    def matches(self, pattern: str, value: str) -> str:
        """SQL that tests a value against a regular expression."""
        literal, is_all = leading_literal(pattern)
        holds = f"instr({value}, {self.bind(literal)}) > 0"  # which spares most rows the call into Python
        if is_all:
            return holds
        match = compile_matcher(pattern)

        def within_limits(data: bytes) -> bool:
            if len(data) > _LONG_TEXT:  # SQLite counts a call as one step, however long it takes
                self._check()
            return match(data)

        self.matchers.append(within_limits)
        matching = f"matches({len(self.matchers) - 1}, CAST({value} AS BLOB))"
        return f"CASE WHEN {holds} THEN {matching} END" if literal else matching

    def note(self, notes: list[str]) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def rows(self, sql: str) -> list[Any]:
        self._load_tables(sql)
        self._check()
        return self.facts.rows(sql, self._parameters)

    def add(self, select: str, most: int = MOST_ROWS + 1) -> int:
        """Insert rows of (n, type, origin, id, address, rank), and return how many were new."""
        self._load_tables(select)
        added = self.facts.execute(f"INSERT OR IGNORE INTO sets {select} LIMIT {most}", self._parameters).rowcount
        self._rows += added
        if self._rows > MOST_ROWS:
            raise InputError(f"The query builds over {MOST_ROWS:,} rows. {_TOO_MUCH}")
        self._check()
        return added

    def need(self, what: str, functions: str = "") -> None:
        """Have the engine read the functions that a SELECT gives, or all of them."""
        if not what or what in self._loaded:
            return
        with self.off_the_clock():
            if what != FLOW and not self.facts.pending():
                functions = ""
                self.note(self.workspace.coverage(0))
            else:
                self._read(what, functions)
            if what == INFERRED:
                from dragoman.facts import dispatch

                dispatch.infer_calls(self.facts)
        if not functions:
            self._loaded.add(what)

    def _read(self, what: str, functions: str) -> None:
        chosen = f"address IN ({functions})" if functions else "1"
        unread = f"address NOT IN (SELECT function FROM {'flows' if what == FLOW else 'code'})"
        sql = f"SELECT address FROM functions WHERE {HAS_CODE} AND {chosen} AND {unread} ORDER BY size DESC"
        missing = [row[0] for row in self.rows(sql)]
        if what == FLOW:
            self.workspace.fill_flows(missing, self.task)
        elif self.workspace.waits_for_details or len(missing) <= _FEW_FUNCTIONS:
            self.workspace.fill_details(missing, self.task)
        if (left := len(self.rows(sql)) if missing else 0) or (what != FLOW and not functions):
            self.note(self.workspace.coverage(left))

    def _load_tables(self, sql: str) -> None:
        for table in set(_TEMPORARY_TABLE.findall(sql)) - self._loaded:
            self._loaded.add(table)
            prepared.fill(self.workspace, table)
