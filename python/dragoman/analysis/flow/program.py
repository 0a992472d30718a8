"""What the analysis of one function needs to know about the rest of the program."""

import copy
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from dragoman.addresses import signed
from dragoman.analysis.flow import models, parts
from dragoman.analysis.flow.pcode import Decoder
from dragoman.analysis.flow.records import RESULT, STACK, Origin, Parameter, Region, Root, Summary, Written
from dragoman.analysis.flow.values import Value, Values
from dragoman.engine.pcode_records import Machine, Undefined
from dragoman.engine.records import Row
from dragoman.facts.file import HAS_CODE, Facts
from dragoman.facts.intervals import Intervals
from dragoman.knowledge.apis import usual_name

_STEADY_REGISTERS = ("gp", "DF", "FS_OFFSET", "GS_OFFSET")
_LOOSE_ARGUMENTS = 4
_LONGEST_TEXT = 1024
_SMALLEST_GLOBAL_BUFFER = 8
_FOLDED = 1024  # how far before a table its address may be, with the first index subtracted
_FIXED = """(permissions NOT LIKE '%w%' OR name GLOB '.got*' OR name GLOB '.data.rel.ro*' OR name GLOB '__*symbol_ptr'
             OR name IN ('__got', '__const', '.toc'))"""


class Program:
    def __init__(self, facts: Facts, machine: Machine, undefined: dict[int, Undefined]) -> None:
        self.undefined = undefined
        self.eager = False  # whether calls keep every argument, and not only those that their callees heed
        self.facts, self.machine, self.addresses = facts, machine, facts.addresses
        self.byte_order: Literal["big", "little"] = "big" if machine.big_endian else "little"
        self.language: str = facts.about["language"]
        self.is_windows = "windows" in facts.about["compiler"] or "(PE)" in facts.about["format"]
        self.summary_of: Callable[[int | None], Summary | None] = lambda callee: None
        self.recursive: set[int] = set()  # called before they have a summary
        self._read_convention()
        self._read_functions()
        self._read_flow()
        self._read_memory()

    def knowing(self, summary_of: Callable[[int | None], Summary | None], eager: bool) -> Program:
        """The program as the analysis of one function sees it."""
        view = copy.copy(self)
        view.summary_of, view.eager, view._masks = summary_of, eager, {}
        return view

    def _read_convention(self) -> None:
        machine = self.machine
        self.decoder = decoder = Decoder(machine)
        self.stack_pointer, self.result = decoder.slot(machine.stack_pointer), decoder.slot(machine.result)
        self.arguments = [
            decoder.slot(offset) if space == "register" else STACK + offset - offset % machine.word
            for space, offset in machine.arguments
        ] or [STACK]
        self.steady = {
            decoder.slot(machine.registers[name][0]) for name in _STEADY_REGISTERS if name in machine.registers
        }
        self.preserved = {decoder.slot(at) for start, size in machine.preserved for at in range(start, start + size)}
        self.preserved = (self.preserved - {self.result}) | self.steady | {self.stack_pointer}
        self.counter = next((machine.registers[name][0] for name in ("RIP", "EIP") if name in machine.registers), None)
        self.stack_mask, self.returned = decoder.mask(self.stack_pointer), decoder.mask(self.result)
        self._passed = decoder.mask(*(location for location in self.arguments if location < STACK))
        self._volatile = ~decoder.mask(*self.preserved)
        self._masks: dict[int | None, tuple[int, int]] = {}

    def _read_functions(self) -> None:
        facts, self.library = self.facts, models.Models()
        self.functions: list[int] = facts.column(f"SELECT address FROM functions WHERE {HAS_CODE} ORDER BY address")
        self.final = dict(facts.rows("SELECT address, coalesce(thunk, address) FROM functions"))
        self.absorbed = parts.absorbed_functions(facts)
        self.absorbing = {owner for _, owner in self.absorbed.values()}
        self._parts = Intervals((start, end) for start, (end, _) in self.absorbed.items())
        self.functions = list(dict.fromkeys([*self.functions, *self.absorbed, *self.undefined]))
        self.final |= parts.import_stubs(facts) | {start: start for start in (*self.absorbed, *self.undefined)}
        self.imports = dict(facts.rows("SELECT address, name FROM functions WHERE library IS NOT NULL"))
        named = dict(facts.rows("SELECT address, name FROM functions WHERE thunk IS NULL AND source != 'default'"))
        self.models = {at: model for at, name in (named | self.imports).items() if (model := self.library.find(name))}

    def _read_flow(self) -> None:
        facts = self.facts
        self.callees: dict[int, list[int]] = defaultdict(list)
        self.needs: dict[int, set[int]] = defaultdict(set)
        for site, caller, callee in facts.rows("SELECT site, caller, callee FROM calls ORDER BY 1, 3"):
            self.callees[site].append(callee)
            self.needs[self.owner(site, caller)].add(callee)
        for caller, found in self.undefined.items():
            for site, target in found.calls:
                self.callees[site] += [self.final[target]] if target in self.final else []
                self.needs[caller].update(self.callees[site])
        stops = set(facts.column("SELECT coalesce(thunk, address) FROM functions WHERE no_return"))
        self.dead_ends = {site for site, callees in self.callees.items() if callees and stops.issuperset(callees)}
        self.jumps: dict[int, list[int]] = defaultdict(list)
        for site, target in facts.rows("SELECT source, target FROM refs WHERE kind = 'jump'"):
            self.jumps[site].append(target)
            if target in self.absorbed and (caller := facts.function_containing(site)):
                self.needs[self.owner(site, caller.address)].update({target} - {self.owner(site, caller.address)})
        sql = """SELECT refs.source, address FROM refs JOIN functions ON address = target AND library IS NOT NULL
                 WHERE kind = 'data'"""
        self.import_slots = dict(facts.rows(sql))
        self.tables: dict[int, list[int]] = defaultdict(list)
        for table, function in facts.rows("SELECT owner, function FROM slots ORDER BY 1, offset"):
            self.tables[table].append(function)
        self._table_starts = sorted(self.tables)

    def _read_memory(self) -> None:
        facts = self.facts
        self._sections = Intervals(
            facts.rows(f"SELECT address, end, {_FIXED} AND initialized FROM sections WHERE loaded")
        )
        self._section_starts: list[int] = facts.column("SELECT address FROM sections WHERE loaded ORDER BY 1")
        # Code reads the inside of an array directly, but seldom takes its address or writes it so.
        sql = """SELECT target FROM refs WHERE kind IN ('data', 'write', 'read-write') AND target % 4 = 0
                 UNION SELECT address FROM symbols WHERE kind = 'label'
                 UNION SELECT address FROM data WHERE text IS NOT NULL"""
        self.variables: list[int] = sorted(facts.column(sql))
        self.canaries = set(facts.column("SELECT address FROM symbols WHERE name GLOB '*stack_chk_guard'"))
        self._fixed: dict[tuple[int, int], bytes] = {}

    def owner(self, site: int, function: int) -> int:
        """The absorbed function that holds an address, or else the function that Ghidra has there."""
        return part[0] if (part := self._parts.find(site)) else function

    def sites_calling(self, function: int) -> list[int]:
        return [site for site, callees in self.callees.items() if function in callees]

    def may_pass(self, location: int) -> bool:
        """Whether a parameter may arrive there. On 32-bit x86, private functions take some in any free register."""
        if location >= STACK // 2:
            return location >= STACK + self.machine.stack_shift
        return location in self.arguments or (
            self.arguments[0] >= STACK and location >= 0 and location not in self.preserved
        )

    def argv(self) -> Region:
        """The strings of main's second parameter."""
        return Region(Root("parameter", self.arguments[min(1, len(self.arguments) - 1)], (None,)))

    def is_data(self, address: int) -> bool:
        return address >= 0x1000 and self._sections.find(signed(address)) is not None

    def is_near_data(self, address: int) -> bool:
        return address >= 0x10000 and self._section_near(signed(address)) is not None

    def _section_near(self, key: int) -> Row | None:
        following = self._section_starts[bisect_right(self._section_starts, key) :][:1]
        return self._sections.find(key) or next(
            (self._sections.find(at) for at in following if at - key <= _FOLDED), None
        )

    def is_fixed(self, address: int) -> bool:
        return bool((section := self._sections.find(signed(address))) and section[2])

    def fixed(self, address: int, size: int, values: Values) -> Value | None:
        """What is loaded from memory that the program cannot change."""
        if (imported := self.import_slots.get(signed(address))) is not None and size == self.machine.word:
            return values.fresh("IMPORT", size, detail=imported)
        if (address, size) not in self._fixed:
            self._fixed[address, size] = self.facts.read(signed(address), size) if self.is_fixed(address) else b""
        data = self._fixed[address, size]
        return values.const(int.from_bytes(data, self.byte_order), size) if len(data) == size else None

    def constant_text(self, address: int | None) -> bytes | None:
        if address is None or not self.is_fixed(address):
            return None
        text, ended, _ = self.facts.read(signed(address), _LONGEST_TEXT).partition(b"\0")
        return text if ended else None

    def global_ends(self, address: int) -> tuple[int, int] | None:
        """Where the next variable starts, and where the section ends."""
        key = signed(address)
        if (section := self._section_near(key)) is None:
            return None
        following = bisect_right(self.variables, key + _SMALLEST_GLOBAL_BUFFER - 1)
        end = min([*self.variables[following : following + 1], section[1] + 1])
        return end - key + address, section[1] + 1 - key + address

    def table_near(self, address: int) -> list[int]:
        """The functions in the table that starts at or just before an address. A name may precede the first."""
        index = bisect_right(self._table_starts, signed(address) + 2 * self.machine.word) - 1
        start = self._table_starts[index] if index >= 0 else None
        return self.tables[start] if start is not None and signed(address) - start < 8 * self.machine.word else []

    def function_at(self, value: Value) -> int | None:
        if value.const is None:
            return value.detail if value.op == "IMPORT" else None
        key = signed(value.const)
        return self.final.get(key, self.final.get(key & ~1))  # Thumb and MIPS16 set the lowest bit

    def callee(self, site: int, target: Value) -> int | None:
        known = self.callees.get(site, ())
        if len(known) == 1 and (target.const is not None or known[0] in self.imports):
            return known[0]
        return self.function_at(target)

    def call_masks(self, site: int) -> tuple[int, int]:
        """The slots that a call may read, and those that it may change."""
        known = self.callees.get(site, [])
        callee = known[0] if len(known) == 1 else None
        if (summary := self.summary_of(callee)) is None:
            return self._passed, self._volatile
        if callee not in self._masks:
            taken = self.decoder.mask(*(location for location in summary.inputs if location < STACK // 2))
            lost = self._volatile if summary.clobbers is None else self.decoder.mask(*summary.clobbers) & self._volatile
            self._masks[callee] = taken | self._passed, lost
        return self._masks[callee]

    def summary_at(self, function: int, site: int, callee: int | None, argument: Callable[[int], Value]) -> Summary:
        summary = self.summary_of(callee)
        name = self.imports.get(callee or 0)
        if model := (summary and summary.model) or self.models.get(callee or 0):
            summary = models.summary_of(self, model, function, site, argument)
        elif name and (usual_name(name) or name.startswith(("_", "Get"))):
            summary = Summary()
        elif summary is None:
            summary = self._loose(follows=bool(name))
        if name in self.machine.purges:
            summary.purge = self.machine.purges[name]
        return summary

    def _loose(self, follows: bool) -> Summary:
        """For an unknown callee. An import is taken to derive its result from its first argument."""
        locations = self.arguments[: 2 if follows else _LOOSE_ARGUMENTS]
        wanted: list[Origin] = [Parameter(location) for location in locations]
        wanted += [Region(Root("parameter", location, path)) for location in locations for path in ((), (None,))]
        summary = Summary(inputs=tuple(locations), wanted=tuple(wanted))
        if follows:
            first = Parameter(locations[0]), Region(Root("parameter", locations[0]))
            summary.result_origins, summary.result_into = first, ((RESULT, 0, True),)
            summary.writes = (Written(Region(RESULT), first[1:]),)
        return summary

    def bottom_up(self) -> list[int]:
        """Callees before their callers, as far as recursion allows."""
        order: list[int] = []
        unseen = set(self.functions)
        for root in self.functions:
            path = {root: iter(sorted(self.needs[root]))} if root in unseen else {}  # each with its remaining callees
            unseen.discard(root)
            while path:
                function = next(reversed(path))
                callee = next((callee for callee in path[function] if callee in unseen), None)
                if callee is None:
                    self.recursive.update(callee for callee in self.needs[function] if callee in path)
                    order.append(path.popitem()[0])
                else:
                    unseen.remove(callee)
                    path[callee] = iter(sorted(self.needs[callee]))
        return order
