"""The data flow of a whole program. Ghidra is asked only for the p-code of functions that have changed."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dragoman.analysis import rules
from dragoman.analysis.flow.cache import Cache, code_version, digest
from dragoman.analysis.flow.parts import stray_pointers
from dragoman.analysis.flow.paths import Finding, Gap, Paths
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.records import Analysed, Summary
from dragoman.analysis.signals import exported_functions
from dragoman.engine.pcode_records import Listing, Machine, Undefined
from dragoman.errors import InputError
from dragoman.facts.file import HAS_CODE, Facts
from dragoman.facts.memory import Memory
from dragoman.facts.targets import resolve
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.workspace.base import Workspace

if TYPE_CHECKING:
    from dragoman.analysis.flow.summarise import Function

_MOST_UNDEFINED = 500
MOST_INSTRUCTIONS = 60_000  # in one function
_LARGEST_LIBRARY_COPY = 600


class Report(NamedTuple):
    """All that the ranking and the overview need."""

    findings: list[Finding]
    gaps: list[Gap]
    failed: dict[int, str]
    constants: dict[int, frozenset[int]]
    canaries: set[int]
    hides_text: dict[int, int]
    copies: dict[int, str]  # functions that behave as a library function
    indirect_calls: tuple[int, int]
    absorbed: dict[int, tuple[int, int]]


class Flow:
    def __init__(self, workspace: Workspace, task: Task) -> None:
        self.workspace, self.facts, self._task = workspace, workspace.facts, task
        about = self.facts.about
        self._cache = Cache(f"{about['sha256']} {about['language']} {about['image_base']}")
        self._engine_key = digest([about[key] for key in ("ghidra", "language", "compiler", "spaces")], Listing._fields)
        self._code_keys, self._data_key, self._loose_key = self.facts.cached(
            "flow-keys", ("structure",), lambda: _keys(self.facts)
        )
        self._summary_key = digest(code_version(), self._engine_key, self._data_key, rules.load("calls"))

    @cached_property
    def report(self) -> Report:
        weights = rules.load("ranking")
        structure = self.facts.cached("flow-names", ("structure",), lambda: _structure_key(self.facts))
        key = digest(
            self._summary_key,
            self._code_keys,
            self._loose_key,
            structure,
            [weights[part] for part in ("inputs", "checks", "flaws")],
        )
        kept = self.facts.cached("flow-report", (), dict[bytes, Report])
        if key not in kept:
            report = self._cache.get("report", 0, key)
            if report is None:
                with _without_collection():
                    report = self._join(weights)
                self._cache.put("report", 0, key, report)
            kept.clear()
            kept[key] = report
        return kept[key]

    @cached_property
    def program(self) -> Program:
        key = digest(
            self._engine_key,
            Machine._fields,
            self.facts.rows("SELECT decompiler_inputs FROM functions WHERE library IS NOT NULL"),
        )
        machine = self._cache.get("machine", 0, key)
        if machine is None:
            with self.workspace.engine(self._task) as engine:
                from dragoman.engine.java.raw_pcode import RawPcode

                machine = engine.part(RawPcode).machine()
            self._cache.put("machine", 0, key, machine)
        return Program(self.facts, machine, self._undefined())

    def _undefined(self) -> dict[int, Undefined]:
        """Functions that Ghidra has missed, as it often does in optimised ARM code."""
        facts = self.facts
        pending = stray_pointers(facts)[:_MOST_UNDEFINED]
        key = digest(self._engine_key, code_version(), pending, self._code_keys, self._loose_key)
        found = self._cache.get("undefined", 0, key) if pending else {}
        if found is None:
            found, entries = {}, {*facts.column("SELECT address FROM functions"), *(at & ~1 for at in pending)}
            stops = set(facts.column("SELECT address FROM functions WHERE no_return"))
            with self.workspace.engine(self._task) as engine:
                from dragoman.engine.java.raw_pcode import RawPcode

                revision, reader = engine.revision(), engine.part(RawPcode)
                for pointer in pending:
                    own = reader.undefined(pointer, entries, stops) if len(found) < _MOST_UNDEFINED else None
                    if own:
                        found[pointer if pointer in own.listing.addresses else pointer - 1] = own
                        called = {target for _, target in own.calls} - entries
                        pending += sorted(called)
                        entries |= called
                self.workspace.keep(engine, revision, lambda: self._cache.put("undefined", 0, key, found))
        return found

    def listing(self, function: int) -> Listing:
        program = self.program
        if function in program.undefined:
            return program.undefined[function].listing
        owner = program.absorbed[function][1] if function in program.absorbed else function
        whole = self._listing(owner)
        if not program.absorbed:
            return whole
        kept = [index for index, site in enumerate(whole.addresses) if program.owner(site, owner) == function]
        addresses, lengths = ([column[index] for index in kept] for column in (whole.addresses, whole.lengths))
        return Listing(addresses, lengths, [whole.pcode[index] for index in kept], whole.preset)

    def holder(self, address: int) -> int | None:
        """The function with code that an address is in, counting those that Ghidra does not have."""
        program = self.program
        if function := self.facts.function_containing(address):
            return program.owner(address, function.address) if function.address in self._code_keys else None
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
        key = digest(self._engine_key, self._code_keys[function])
        listing = self._cache.get("listing", function, key)
        if listing is None:
            with self.workspace.engine(self._task) as engine:
                from dragoman.engine.java.raw_pcode import RawPcode

                revision = engine.revision()
                listing = engine.part(RawPcode).listing(function)
                # In the window the program may be ahead of the facts that the key comes from.
                self.workspace.keep(engine, revision, lambda: self._cache.put("listing", function, key, listing))
        return listing

    @cached_property
    def analysed(self) -> dict[int, Analysed]:
        program, found, keys = self.program, {}, dict[int, bytes]()
        order = program.bottom_up()
        self._places = {function: place for place, function in enumerate(order)}
        self._callers = Counter(callee for callees in program.needs.values() for callee in callees)
        for done, function in enumerate(order):
            self._task.check()
            callees = [
                (c, keys.get(c), program.models.get(c), program.imports.get(c)) for c in sorted(program.needs[function])
            ]
            own = program.models.get(function), min(self._callers[function], 3)
            owner = program.absorbed.get(function, (0, function))[1]
            code = self._code_keys.get(owner, self._loose_key), program.absorbed, list(program.undefined)
            key = keys[function] = digest(self._summary_key, code, callees, own)
            analysed = self._cache.get("analysed", function, key)
            if analysed is None:
                self._task.progress("Following data flow", done, len(order))
                analysed = self._analyse(function)
                self._cache.put("analysed", function, key, analysed)
            found[function] = analysed
            if not analysed.error:
                program.summaries[function] = analysed.summary
        return found

    def _analyse(self, function: int) -> Analysed:
        from dragoman.analysis.flow.recognise import library_copy
        from dragoman.analysis.flow.summarise import Function

        program = self.program
        if function in program.models:
            return Analysed(Summary(model=program.models[function]))
        listing = self.listing(function)
        if not 0 < len(listing.addresses) <= MOST_INSTRUCTIONS:
            size = f"it has over {MOST_INSTRUCTIONS:,} instructions" if listing.addresses else "it has no instructions"
            return Analysed(Summary(), error=size)
        try:
            analysed = Function(program, function, listing).analysed
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            if os.environ.get("DRAGOMAN_DEBUG"):
                raise
            return Analysed(Summary(), error=f"its p-code could not be followed ({type(error).__name__})")
        summary = analysed.summary
        if (
            not summary.model
            and len(listing.addresses) < _LARGEST_LIBRARY_COPY
            and _may_be_library_copy(program, function, summary)
        ) and (name := library_copy(program, function, self.listing, self._callers[function])):
            return Analysed(Summary(model={**(program.library.find(name) or {}), "copy": True}))
        return analysed

    def function(self, entry: int, eager: bool = False) -> Function:
        """Worked out again, with just the summaries that it had the first time."""
        from dragoman.analysis.flow.summarise import Function

        analysed, program = self.analysed, self.program
        program.summaries = {
            callee: own.summary
            for callee, own in analysed.items()
            if self._places[callee] < self._places[entry] and not own.error
        }
        program.eager = eager
        return Function(program, entry, self.listing(entry))

    def _join(self, weights: rules.Rules) -> Report:
        analysed = self.analysed
        paths = Paths(self.program, analysed, weights, self.open_functions)
        resolved, indirect = (sum(own.indirect_calls[side] for own in analysed.values()) for side in (0, 1))
        return Report(
            paths.findings(),
            paths.gaps(),
            {function: own.error for function, own in analysed.items() if own.error},
            {function: own.constants for function, own in analysed.items() if own.constants},
            {function for function, own in analysed.items() if own.has_canary},
            {function: own.hides_text for function, own in analysed.items() if own.hides_text},
            {
                function: own.summary.model["name"]
                for function, own in analysed.items()
                if "copy" in (own.summary.model or ())
            },
            (resolved, indirect),
            self.program.absorbed,
        )

    @cached_property
    def open_functions(self) -> dict[int, str]:
        """Those that code which cannot be seen may call, each with the reason."""
        facts, analysed = self.facts, self.analysed
        called = set(facts.column("SELECT callee FROM calls WHERE kind != 'indirect'"))
        called.update(self.program.absorbed, *(self.program.needs[function] for function in self.program.undefined))
        started = {link.callee for own in analysed.values() for link in own.links if link.how == "loose"}
        pointed = set(facts.column("SELECT function FROM slots")) | set(analysed) - called
        # Position-independent code loads an address just to call it, so only stores and arguments count.
        pointed |= {function for own in analysed.values() for function in own.passes_functions}
        reasons = dict.fromkeys(pointed, "pointer") | dict.fromkeys(exported_functions(facts), "exported")
        reasons |= {f: "started" for f in started if f is not None and reasons.get(f) == "pointer"}
        sql = "SELECT address FROM functions WHERE name IN ('main', 'wmain', '_main') OR (name = 'entry' AND ?)"
        reasons |= dict.fromkeys(facts.column(sql, ("Mach-O" in facts.about["format"],)), "main")
        return {function: reasons[function] for function in analysed if function in reasons}


def _may_be_library_copy(program: Program, function: int, summary: Summary) -> bool:
    """It writes only through its first parameter, or returns something of what that points to."""
    first = program.arguments[0]
    targets = {written.region.root for written in summary.writes if not written.region.root.path}
    if targets:
        return any(root.id == first for root in targets) and any(w.region.end > 1 << 32 for w in summary.writes)
    return summary.inputs == (first,) and summary.result_span is None and bool(summary.result_origins)


def _keys(facts: Facts) -> tuple[dict[int, bytes], bytes, bytes]:
    """Hashes of each function's code, of the data that any function's analysis may consult, and of all code."""
    parts: dict[int, list[object]] = defaultdict(list)
    memory = Memory(facts)
    for function, start, end in facts.rows(
        f"""SELECT function, r.address, end FROM ranges AS r JOIN functions AS f ON f.address = function
            WHERE {HAS_CODE} ORDER BY 1, 2"""
    ):
        parts[function] += [start, memory.read(start, end - start + 1)]
    sql = """SELECT function, group_concat(source || ':' || target), count(*)
             FROM ranges JOIN refs ON source BETWEEN address AND end
             WHERE kind IN ('jump', 'call', 'computed-call') GROUP BY function"""
    for function, flows, _ in facts.rows(sql):
        parts[function] += [flows] * (function in parts)
    data = facts.column("""SELECT bytes FROM memory AS m WHERE EXISTS (SELECT 1 FROM sections
                           WHERE m.address BETWEEN address AND end AND loaded AND permissions NOT LIKE '%x%')""")
    gaps = facts.rows("""SELECT d.address, d.end FROM data AS d
                         JOIN sections AS s ON d.address BETWEEN s.address AND s.end
                         WHERE s.permissions LIKE '%x%'""")
    layout = [
        facts.rows(sql)
        for sql in (
            "SELECT * FROM sections",
            "SELECT * FROM slots",
            "SELECT address, thunk, no_return FROM functions WHERE thunk IS NOT NULL OR no_return",
            "SELECT count(*), total(target) FROM refs WHERE kind IN ('data', 'write', 'read-write')",
        )
    ]
    literals = [memory.read(start, end - start + 1) for start, end in gaps]
    everything = digest(*facts.column("SELECT bytes FROM memory"))
    return (
        {function: digest(*own) for function, own in parts.items() if own},
        digest(*data, *literals, layout),
        everything,
    )


def _structure_key(facts: Facts) -> bytes:
    from dragoman.analysis.flow.models import Models

    known = Models()
    named = facts.rows("SELECT address, name FROM functions WHERE library IS NOT NULL OR source != 'default'")
    meaningful = [(address, name) for address, name in named if "main" in name or known.find(name)]
    return digest(meaningful, exported_functions(facts))


@contextmanager
def _without_collection() -> Iterator[None]:
    """The analysis makes millions of small objects, and full collections over them would double its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 10, 50)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
