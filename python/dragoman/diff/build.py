"""One build's functions, read from its facts in a form that does not depend on where anything lies."""

import re
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from dragoman.diff import shapes
from dragoman.facts.file import Facts

_AFTER_A_PLACE = re.compile(r"_[0-9a-f]{6}|caseD_|^_(INIT|FINI)_\d")
_MOST_DATA_BYTES = 16
_LONG = 120


@dataclass(slots=True)
class Profile:
    address: int
    position: int  # among the build's functions, by address
    name: str
    named: bool
    size: int
    sites: Sequence[int] = ()
    shapes: list[str] = field(default_factory=list)  # each instruction, without the addresses in it
    texts: list[str] = field(default_factory=list)  # the strings that it uses, in order
    labels: list[str] = field(default_factory=list)  # the strings beside the pointers to it
    imports: list[str] = field(default_factory=list)
    numbers: set[int] = field(default_factory=set)
    literals: set[bytes] = field(default_factory=set)  # the constant data that it reads
    pool: set[bytes] = field(default_factory=set)  # the same where it lies among the code, and may be a distance
    callees: set[int] = field(default_factory=set)  # with the functions whose address it takes
    callers: set[int] = field(default_factory=set)
    beside: set[int] = field(default_factory=set)  # its neighbours in tables of pointers

    @property
    def is_long(self) -> bool:
        """Its instructions say enough, and it would be slow to decompile."""
        return len(self.shapes) > _LONG

    @property
    def digest(self) -> int:
        return hash((*self.shapes, *self.texts, *self.imports))


class Build:
    """The facts must hold every function's instructions. A linker's stubs count as what they lead to."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        with facts.transaction(write=False):
            self.imports: dict[int, str] = dict(
                facts.rows("""SELECT f.address, i.name FROM functions AS f JOIN functions AS i
                              ON i.address = coalesce(f.thunk, f.address) WHERE i.library IS NOT NULL""")
            )
            self.thunks: dict[int, int] = dict(
                facts.rows("SELECT address, thunk FROM functions WHERE thunk IS NOT NULL")
            )
            self.strings: dict[int, str] = dict(facts.rows("SELECT address, text FROM globals WHERE text IS NOT NULL"))
            self.names: dict[int, str] = dict(
                facts.rows(
                    "SELECT address, name FROM symbols WHERE is_primary UNION SELECT address, name FROM functions"
                )
            )
            self.targets: dict[int, tuple[int, ...]] = {}  # what each instruction refers to
            self._branches: set[int] = set()
            for source, target, kind in facts.execute("SELECT * FROM refs WHERE kind != 'flow'"):
                if target not in (known := self.targets.get(source, ()))[-1:]:
                    self.targets[source] = (*known, target)
                if kind in ("call", "computed-call", "jump"):
                    self._branches.add(source)
            self.functions = self._functions()
            self.ordered = list(self.functions.values())
            self._read_code()
            self._read_links()
            self._read_tables()
            self._read_literals()

    def _functions(self) -> dict[int, Profile]:
        sql = """SELECT address, iif(namespace = '', name, namespace || '::' || name), source, size FROM functions AS f
                 WHERE thunk IS NULL OR NOT EXISTS (
                     SELECT 1 FROM sections AS s WHERE f.address BETWEEN s.address AND s.end
                     AND (s.name GLOB '*plt*' OR s.name GLOB '*stub*'))
                 ORDER BY address"""
        functions: dict[int, Profile] = {}
        for address, name, source, size in self.facts.rows(sql):
            if address not in self.imports:
                is_generated = source == "default" or (source == "analysis" and _AFTER_A_PLACE.search(name))
                named = not is_generated and address not in self.thunks
                functions[address] = Profile(address, len(functions), name, named, size)
        return functions

    def _read_code(self) -> None:
        offset = self.facts.addresses.offset
        sections = set(map(offset, self.facts.column("SELECT address FROM sections")))
        rows = self.facts.execute("SELECT function, address, text FROM instructions ORDER BY function, address")
        for function, group in groupby(rows, key=lambda row: row[0]):
            profile, code = self.functions[function], [row for row in group if not shapes.is_padding(row[2])]
            profile.sites = array("q", (site for _, site, _ in code))
            placed = [(offset(site), text, [*map(offset, self.targets.get(site, ()))]) for _, site, text in code]
            profile.shapes = list(map(sys.intern, shapes.without_addresses(placed, sections)))
            profile.numbers = {number for shape in set(profile.shapes) for number in shapes.numbers(shape)}

    def _read_links(self) -> None:
        sql = """SELECT caller, callee, site FROM calls UNION ALL SELECT function, target, site FROM uses
                 UNION ALL SELECT function, p.target, site FROM uses AS u JOIN pointers AS p ON p.address = u.target
                 UNION ALL SELECT address, thunk, address FROM functions WHERE thunk IS NOT NULL ORDER BY 3, 2"""
        for function, target, _ in self.facts.execute(sql):
            if (profile := self.functions.get(function)) is None:
                continue
            if target in self.strings:
                profile.texts.append(self.strings[target])
            elif target in self.imports:
                profile.imports.append(self.imports[target])
            elif target in self.functions and target != function:
                profile.callees.add(target)
                self.functions[target].callers.add(function)

    def _read_tables(self) -> None:
        """Pointers count as neighbours when at most a few words part them."""
        reach = int(self.facts.about["language"].split(":")[2]) // 2
        pointers = self.facts.rows("SELECT address, target FROM pointers ORDER BY address")
        last_function = None
        for index, (at, target) in enumerate(pointers):
            if (profile := self.functions.get(target)) is None:
                continue
            for side, other in (("before", index - 1), ("after", index + 1)):
                if 0 <= other < len(pointers) and abs(pointers[other][0] - at) <= reach:
                    text = self.strings.get(pointers[other][1])
                    profile.labels += [f"{side} {text}"] if text else []
            if last_function and at - last_function[0] <= reach and last_function[1] is not profile:
                profile.beside.add(last_function[1].address)
                last_function[1].beside.add(target)
            last_function = at, profile

    def data_target(self, site: int) -> int | None:
        """The data that an instruction refers to, if that is one address."""
        targets = self.targets.get(site, ())
        return (
            targets[0]
            if len(targets) == 1 and site not in self._branches and targets[0] not in self.functions
            else None
        )

    def _read_literals(self) -> None:
        sql = """SELECT function, g.address, g.end, permissions FROM uses JOIN globals AS g ON g.address = target
                 JOIN sections AS s ON g.address BETWEEN s.address AND s.end
                 WHERE kind = 'read' AND text IS NULL AND permissions NOT GLOB '*w*'
                 AND (type LIKE 'undefined_' OR type IN ('float', 'double', 'float10', 'undefined1[16]'))
                 AND g.address NOT IN (SELECT address FROM pointers)"""
        for function, start, end, permissions in self.facts.execute(sql):
            value = self.facts.read(start, min(end - start + 1, _MOST_DATA_BYTES)).strip(b"\0")
            if value and (profile := self.functions.get(function)):
                (profile.pool if "x" in permissions else profile.literals).add(value)
