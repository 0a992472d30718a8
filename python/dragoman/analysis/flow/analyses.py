"""Each function's analysis. It is read from the cache when it is asked for, or else worked out, callees first."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from dragoman.analysis.flow.cache import Cache, digest
from dragoman.analysis.flow.keys import Keys
from dragoman.analysis.flow.lift import UNFOLLOWABLE
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.recognise import MANY_CALLERS, library_copy
from dragoman.analysis.flow.records import Analysed, Summary
from dragoman.engine.pcode_records import Listing
from dragoman.task import Task

if TYPE_CHECKING:
    from dragoman.analysis.flow.summarise import Function

_MOST_INSTRUCTIONS = 60_000  # in one function
_LARGEST_LIBRARY_COPY = 600


class Analyses(Mapping[int, Analysed]):
    def __init__(
        self, program: Program, listing: Callable[[int], Listing], cache: Cache, keys: Keys, shared: bytes, task: Task
    ) -> None:
        """`shared` is the hash of what every function's analysis depends on."""
        self._program, self._listing, self._cache, self._task = program, listing, cache, task
        self._places = {function: place for place, function in enumerate(program.bottom_up())}
        self._callers = Counter(callee for callees in program.needs.values() for callee in callees)
        self._keys = self._function_keys(keys, digest(shared, program.absorbed, list(program.undefined)))
        self._found: dict[int, Analysed] = {}

    def _function_keys(self, keys: Keys, shared: bytes) -> dict[int, bytes]:
        """A function's key covers its callees' keys, so a change reaches all its callers."""
        program = self._program
        known = {at: digest(at, program.models.get(at), program.imports.get(at)) for at in program.final}
        for function in self._places:
            owner = program.absorbed[function][1] if function in program.absorbed else function
            known[function] = digest(
                shared,
                known[function],
                keys.code.get(owner, keys.image),
                min(self._callers[function], MANY_CALLERS),
                *(known.get(callee, callee) for callee in sorted(program.needs[function])),
            )
        return known

    def __iter__(self) -> Iterator[int]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, function: object) -> bool:
        return function in self._places

    def __getitem__(self, function: int) -> Analysed:
        if function not in self._places:
            raise KeyError(function)
        if not self._load(function):
            self._work_out_missing()
        return self._found[function]

    def _load(self, function: int) -> bool:
        if function not in self._found:
            self._task.check()
            if kept := self._cache.get("analysed", function, self._keys[function]):
                self._found[function] = kept
        return function in self._found

    def _work_out_missing(self) -> None:
        for function, place in self._places.items():
            if not self._load(function):
                self._task.progress("Following data flow", place, len(self))
                self._found[function] = self._analyse(function)
                self._cache.put("analysed", function, self._keys[function], self._found[function])

    def function(self, entry: int, eager: bool = False) -> Function:
        """All that is worked out about a function, of which only a little is kept. It is the same each time."""
        from dragoman.analysis.flow.summarise import Function

        program = self._program.knowing(partial(self._summary_before, entry), eager)
        return Function(program, entry, self._listing(entry))

    def _summary_before(self, caller: int, callee: int | None) -> Summary | None:
        if callee not in self._places or self._places[callee] >= self._places[caller]:
            return None
        analysed = self[callee]
        return None if analysed.error else analysed.summary

    def _analyse(self, function: int) -> Analysed:
        program = self._program
        if function in program.models:
            return Analysed(Summary(model=program.models[function]))
        size = len(self._listing(function).addresses)
        if not 0 < size <= _MOST_INSTRUCTIONS:
            error = f"it has over {_MOST_INSTRUCTIONS:,} instructions" if size else "it has no instructions"
            return Analysed(Summary(), error=error)
        try:
            analysed = self.function(function).analysed
        except UNFOLLOWABLE as error:
            if os.environ.get("DRAGOMAN_DEBUG"):
                raise
            return Analysed(Summary(), error=f"its p-code could not be followed ({type(error).__name__})")
        is_candidate = size < _LARGEST_LIBRARY_COPY and _may_be_library_copy(program, analysed.summary)
        if is_candidate and (name := library_copy(program, function, self._listing, self._callers[function])):
            return Analysed(Summary(model=program.library.find(name)))
        return analysed


def _may_be_library_copy(program: Program, summary: Summary) -> bool:
    """It writes only through its first parameter, or returns something of what that points to."""
    if summary.model:
        return False
    first = program.arguments[0]
    targets = {written.region.root for written in summary.writes if not written.region.root.path}
    if targets:
        return any(root.id == first for root in targets) and any(w.region.end > 1 << 32 for w in summary.writes)
    return summary.inputs == (first,) and summary.result_span is None and bool(summary.result_origins)
