"""Collects which addresses have changed, whoever changed them."""

import threading
from collections.abc import Callable
from typing import Any

import jpype
from ghidra.framework.model import DomainObjectListener
from ghidra.program.model.data import DataType
from ghidra.program.model.listing import Function
from ghidra.program.model.symbol import Symbol
from ghidra.program.util import ProgramChangeRecord

from dragoman.engine.java import compat
from dragoman.engine.java.spaces import Spaces
from dragoman.engine.records import Changes

# Past this, reading the whole program again is cheaper than sorting the records, which happens on the Swing thread.
_MOST_RECORDS = 200


class ChangeTracker:
    def __init__(self, program: Any, on_change: Callable[[], None]) -> None:
        self._program = program
        self._on_change = on_change
        self._lock = threading.Lock()
        self._everything = False
        self._ranges: list[tuple[Any, Any]] = []
        # Ghidra holds listeners weakly, so this wrapper has to be kept.
        self._listener = jpype.JObject(jpype.JProxy(DomainObjectListener, inst=self), DomainObjectListener)
        program.addListener(self._listener)

    def close(self) -> None:
        self._program.removeListener(self._listener)
        self._listener = None  # it refers back to this from Java, where Python's collector cannot follow

    def take(self, spaces: Spaces) -> Changes:
        self._program.flushEvents()
        with self._lock:
            everything, ranges, self._everything, self._ranges = self._everything, self._ranges, False, []
        spans = [(spaces.key_of(start), spaces.key_of(end)) for start, end in ranges]
        known = [(start, end) for start, end in spans if start is not None and end is not None and start <= end]
        return Changes(everything or len(known) < len(spans), known)

    def domainObjectChanged(self, event: Any) -> None:
        with self._lock:
            self._everything |= event.numRecords() + len(self._ranges) > _MOST_RECORDS
            for record in () if self._everything else event:
                if record.getEventType() not in compat.BOOKKEEPING_EVENTS:
                    self._note(record)
        self._on_change()

    def _note(self, record: Any) -> None:
        if not isinstance(record, ProgramChangeRecord):
            self._everything = True
            return
        start, end = record.getStart(), record.getEnd()
        subjects = (record.getObject(), record.getNewValue())
        symbol = next((subject for subject in subjects if isinstance(subject, Symbol)), None)
        if start is not None and start.isVariableAddress():
            owner = None if symbol is None else symbol.getParentNamespace()
            start = end = owner.getEntryPoint() if isinstance(owner, Function) else None
        if start is None or any(isinstance(subject, DataType) for subject in subjects):
            self._everything = True
        else:
            self._ranges.append((start, start if end is None else end))
