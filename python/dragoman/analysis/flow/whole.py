"""The data flow of a whole program. Ghidra is asked only for the p-code of functions that have changed."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, cast

from dragoman.analysis import rules
from dragoman.analysis.flow.analyses import Analyses
from dragoman.analysis.flow.cache import Cache, code_version, digest
from dragoman.analysis.flow.connections import Connections, connect
from dragoman.analysis.flow.keys import content_keys, names_key
from dragoman.analysis.flow.parts import stray_pointers
from dragoman.analysis.flow.paths import Finding, Gap, Paths
from dragoman.analysis.flow.program import Program
from dragoman.engine.pcode_records import Listing, Machine, Undefined
from dragoman.errors import InputError
from dragoman.facts.targets import resolve
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.workspace.base import Workspace

if TYPE_CHECKING:
    from dragoman.engine.java.raw_pcode import RawPcode

_MOST_UNDEFINED = 500


class Report(NamedTuple):
    """All that the ranking and the overview need."""

    findings: list[Finding]
    gaps: list[Gap]
    failed: dict[int, str]
    constants: dict[int, frozenset[int]]
    canaries: set[int]
    hides_text: dict[int, int]
    indirect_calls: tuple[int, int]
    absorbed: dict[int, tuple[int, int]]


class Flow:
    def __init__(self, workspace: Workspace, task: Task) -> None:
        self.workspace, self.facts, self._task = workspace, workspace.facts, task
        about = self.facts.about
        self._cache = Cache(f"{about['sha256']} {about['language']} {about['image_base']}")
        self._engine_key = digest([about[key] for key in ("ghidra", "language", "compiler", "spaces")], Listing._fields)
        self._structure = self.facts.meta("structure")
        self._keys = self.facts.cached("flow-keys", ("structure",), lambda: content_keys(self.facts))
        self._summary_key = digest(code_version(), self._engine_key, self._keys.data, rules.load("calls"))
        self._last_listing: tuple[int, Listing] | None = None

    @cached_property
    def report(self) -> Report:
        weights = rules.load("ranking")
        return self._kept("report", lambda: self._join(weights), [weights[of] for of in ("inputs", "checks", "flaws")])

    @cached_property
    def connections(self) -> Connections:
        return self._kept("connections", lambda: connect(self.program, self.analysed))

    def _kept[T](self, kind: str, compute: Callable[[], T], *also_from: object) -> T:
        """A result for the whole program, from memory, from the cache or afresh."""
        names = self.facts.cached("flow-names", ("structure",), lambda: names_key(self.facts))
        key = digest(self._summary_key, self._keys.image, names, *also_from)
        in_memory = self.facts.cached("flow-results", (), dict[str, tuple[bytes, object]])
        kept_key, result = in_memory.get(kind, (b"", None))
        if kept_key != key:
            with _without_collection():
                if (result := self._cache.get(kind, 0, key)) is None:
                    result = compute()
                    self._cache.put(kind, 0, key, result)
            if not self._cache.is_frozen:
                in_memory[kind] = key, result
        return cast("T", result)

    @cached_property
    def analysed(self) -> Analyses:
        return Analyses(self.program, self.listing, self._cache, self._keys, self._summary_key, self._task)

    @cached_property
    def program(self) -> Program:
        key = digest(
            self._engine_key,
            Machine._fields,
            self.facts.rows("SELECT decompiler_inputs FROM functions WHERE library IS NOT NULL"),
        )
        machine = self._cache.get("machine", 0, key)
        if machine is None:
            with self._reading() as reader:
                machine = reader.machine()
            self._cache.put("machine", 0, key, machine)
        return Program(self.facts, machine, self._undefined())

    @contextmanager
    def _reading(self) -> Iterator[RawPcode]:
        """In the window the program may be ahead of the keys. Then nothing that follows from it may be kept."""
        with self.workspace.engine(self._task) as engine:
            from dragoman.engine.java.raw_pcode import RawPcode

            revision = engine.revision()
            yield engine.part(RawPcode)
            if not self.workspace.describes(engine, revision) or self.facts.meta("structure") != self._structure:
                self._cache.is_frozen = True

    def _undefined(self) -> dict[int, Undefined]:
        """Functions that Ghidra has missed, as it often does in optimised ARM code."""
        facts = self.facts
        pending = stray_pointers(facts)[:_MOST_UNDEFINED]
        key = digest(self._engine_key, code_version(), pending, self._keys.image)
        found = self._cache.get("undefined", 0, key) if pending else {}
        if found is None:
            found, entries = {}, {*facts.column("SELECT address FROM functions"), *(at & ~1 for at in pending)}
            stops = set(facts.column("SELECT address FROM functions WHERE no_return"))
            with self._reading() as reader:
                for pointer in pending:
                    own = reader.undefined(pointer, entries, stops) if len(found) < _MOST_UNDEFINED else None
                    if own:
                        found[pointer if pointer in own.listing.addresses else pointer - 1] = own
                        called = {target for _, target in own.calls} - entries
                        pending += sorted(called)
                        entries |= called
            self._cache.put("undefined", 0, key, found)
        return found

    def listing(self, function: int) -> Listing:
        program = self.program
        if function in program.undefined:
            return program.undefined[function].listing
        owner = program.absorbed[function][1] if function in program.absorbed else function
        whole = self._listing(owner)
        if owner not in program.absorbing:
            return whole
        kept = [index for index, site in enumerate(whole.addresses) if program.owner(site, owner) == function]
        addresses, lengths = ([column[index] for index in kept] for column in (whole.addresses, whole.lengths))
        return Listing(addresses, lengths, [whole.pcode[index] for index in kept], whole.preset)

    def holder(self, address: int) -> int | None:
        """The function with code that an address is in, counting those that Ghidra does not have."""
        program = self.program
        if function := self.facts.function_containing(address):
            return program.owner(address, function.address) if function.address in self._keys.code else None
        return next((entry for entry, own in program.undefined.items() if address in own.listing.addresses), None)

    def resolve(self, typed: str) -> int:
        """The function with code that is named, or that holds the address."""
        address = resolve(self.facts, typed)
        function = self.holder(self.program.final.get(address, address))
        if function is None:
            what = (
                "an import, whose code is not in this program"
                if self.program.final.get(address) in self.program.imports
                else "not in a function"
            )
            raise InputError(f"{one_line(typed, 80)} is {what}. Name a function of the program.")
        return function

    def _listing(self, function: int) -> Listing:
        if self._last_listing and self._last_listing[0] == function:
            return self._last_listing[1]
        key = digest(self._engine_key, self._keys.code[function])
        listing: Listing | None = self._cache.get("listing", function, key)
        if listing is None:
            with self._reading() as reader:
                listing = reader.listing(function)
            self._cache.put("listing", function, key, listing)
        self._last_listing = function, listing
        return listing

    def _join(self, weights: rules.Rules) -> Report:
        analysed = dict(self.analysed)
        paths = Paths(self.program, analysed, weights, self.connections.open_to)
        resolved, indirect = (sum(own.indirect_calls[side] for own in analysed.values()) for side in (0, 1))
        return Report(
            paths.findings(),
            paths.gaps(),
            {function: own.error for function, own in analysed.items() if own.error},
            {function: own.constants for function, own in analysed.items() if own.constants},
            {function for function, own in analysed.items() if own.has_canary},
            {function: own.hides_text for function, own in analysed.items() if own.hides_text},
            (resolved, indirect),
            self.program.absorbed,
        )


@contextmanager
def _without_collection() -> Iterator[None]:
    """The analysis makes millions of small objects, and full collections over them would double its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 10, 50)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
