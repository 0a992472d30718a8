"""One build's functions, read from its facts in a form that does not depend on where anything lies."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from dragoman.facts.file import Facts

_NUMBER = re.compile(r"-?\b0x[0-9a-f]+\b")
_DISPLACEMENT = re.compile(r"-?0x[0-9a-f]+(?=\(\w+\)|\])")
# Processors with short instructions build an address in two steps, and only the second has the reference.
_PAGE = re.compile(r"_?(adrp|auipc|pcalau12i|addis)\b")
_HALF = re.compile(r"_?(lui|lis|movt|movw|sethi)\b")
_PADDING = re.compile(r"_?(nop|endbr\d+|bti)\b", re.I)
_MOST_DATA_BYTES = 16


@dataclass(slots=True)
class Profile:
    address: int
    position: int  # among the build's functions, by address
    name: str
    named: bool
    size: int
    sites: list[int] = field(default_factory=list)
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
    def digest(self) -> int:
        return hash((*self.shapes, *self.texts, *self.imports))


class Build:
    """The facts must hold every function's instructions. The stubs that lead to imports count as the imports."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        with facts.transaction(write=False):
            self.imports: dict[int, str] = dict(
                facts.rows("""SELECT f.address, i.name FROM functions AS f JOIN functions AS i
                              ON i.address = coalesce(f.thunk, f.address) WHERE i.library IS NOT NULL""")
            )
            self.strings: dict[int, str] = dict(facts.rows("SELECT address, text FROM globals WHERE text IS NOT NULL"))
            self.names: dict[int, str] = dict(
                facts.rows(
                    "SELECT address, name FROM symbols WHERE is_primary UNION SELECT address, name FROM functions"
                )
            )
            self.targets: dict[int, list[int]] = defaultdict(list)  # what each instruction refers to
            self._branches: set[int] = set()
            for source, target, kind in facts.execute("SELECT * FROM refs WHERE kind != 'flow'"):
                if target not in self.targets[source][-1:]:
                    self.targets[source].append(target)
                if kind in ("call", "computed-call", "jump"):
                    self._branches.add(source)
            self.functions = self._functions()
            self.ordered = list(self.functions.values())
            self._read_code()
            self._read_links()
            self._read_tables()
            self._read_literals()

    def _functions(self) -> dict[int, Profile]:
        sql = """SELECT address, iif(namespace = '', name, namespace || '::' || name),
                 source != 'default' AND thunk IS NULL, size FROM functions ORDER BY address"""
        own = (row for row in self.facts.rows(sql) if row[0] not in self.imports)
        return {row[0]: Profile(row[0], position, row[1], bool(row[2]), row[3]) for position, row in enumerate(own)}

    def _read_code(self) -> None:
        offset = self.facts.addresses.offset
        code: dict[int, list[Any]] = defaultdict(list)
        for function, site, text in self.facts.execute("SELECT function, address, text FROM instructions"):
            if not _PADDING.match(text):
                code[function].append((site, text))
        for function, instructions in code.items():
            profile = self.functions[function]
            reached = {offset(target) for site, _ in instructions for target in self.targets.get(site, ())}
            for site, text in instructions:
                if "0x" in text and site in self.targets:
                    text = _without_targets(text, [offset(target) for target in self.targets[site]])
                elif _PAGE.match(text) or (_HALF.match(text) and _is_half_of(text, reached)):
                    text = _NUMBER.sub("@", text)
                profile.sites.append(site)
                profile.shapes.append(text)
                profile.numbers.update(_numbers(text))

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
            if profile := self.functions.get(function):
                value = self.facts.read(start, min(end - start + 1, _MOST_DATA_BYTES))
                (profile.pool if "x" in permissions else profile.literals).add(value)


@lru_cache(maxsize=1 << 16)
def _numbers(shape: str) -> tuple[int, ...]:
    return tuple(int(number, 16) for number in _NUMBER.findall(_DISPLACEMENT.sub("", shape)))


def _without_targets(text: str, targets: list[int]) -> str:
    """Masks the number that gives the address: the whole of it, else its low bits, else a displacement."""
    for bits in ((1 << 64) - 1, 0xFFF):
        low = {target & bits for target in targets}
        masked = _NUMBER.sub(lambda found: "@" if int(found[0], 16) & bits in low else found[0], text)  # noqa: B023
        if masked != text:
            return masked
    return _DISPLACEMENT.sub("@", text)


def _is_half_of(text: str, addresses: set[int]) -> bool:
    numbers = {number & 0xFFFF for number in _numbers(text)}
    return any(numbers & {at & 0xFFFF, at >> 16 & 0xFFFF, (at + 0x8000) >> 16 & 0xFFFF} for at in addresses)
