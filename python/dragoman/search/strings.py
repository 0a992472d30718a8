"""Clues from data: strings that a function uses or reaches, names beside pointers to it, and well-known tables."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from dragoman.facts.file import Facts
from dragoman.knowledge import constants, idioms, strings
from dragoman.search.clues import LONGEST_TEXT, Clue, Kind, Link, gist, idiom_clue, quoted
from dragoman.search.memory import windows

_IDENTIFIER = re.compile(r"(?=.*(?:[a-z][A-Z]|[a-zA-Z\d]_+[a-z]|::))([A-Za-z_][\w:]{4,})(?:\(\))?(?::.*)?", re.S)
_WIDEST_RECORD = 16  # in pointers
_MOST_REACHED = 200
_MOST_USERS = 60  # the strings behind a more popular global say nothing about any one user
_REGISTRATION_BYTES = 64
_LOOK_UP_BYTES = 80  # a function this small does nothing with a table but index it


def gather(facts: Facts) -> Iterator[Link]:
    data = _Data(facts)
    yield from data.used_strings()
    yield from data.reached_strings()
    yield from data.table_labels()
    yield from data.registered_labels()
    yield from _known_tables(facts)


class _Data:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._texts = dict(facts.rows(f"SELECT address, substr(text, 1, {LONGEST_TEXT}) FROM globals WHERE text != ''"))
        self._functions = set(facts.column("SELECT address FROM functions"))
        self._uses = facts.rows("SELECT function, target, site FROM uses ORDER BY function, site")
        self._used = sorted({use[:2] for use in self._uses})
        self._users = Counter(target for _, target in self._used)
        self._pointers = dict(facts.rows("SELECT address, target FROM pointers ORDER BY address"))
        self._slots = list(self._pointers)
        self._reach = _WIDEST_RECORD * facts.about["pointer_size"]
        self._starts = sorted({target for _, target in self._used} | set(self._pointers.values()))

    def used_strings(self) -> Iterator[Link]:
        for function, target in self._used:
            if text := self._texts.get(target):
                why = f"uses {quoted(text)}"
                yield from ((function, clue, 1) for clue in _clues(Kind.STRING, text, why))
                if self._users[target] <= 2 and (identifier := _IDENTIFIER.fullmatch(text)):
                    yield function, Clue(Kind.OWN_NAME, identifier[1], why), 1

    def reached_strings(self) -> Iterator[Link]:
        behind: dict[int, list[Clue]] = {}
        small = set(self._facts.column(f"SELECT address FROM functions WHERE size <= {_LOOK_UP_BYTES}"))
        look_up = [idiom_clue(description) for description in idioms.recognise({"many-strings", "leaf"})]
        # The image base is a round number that code has other uses for, and the file's headers lie there.
        passed_over = self._texts.keys() | self._functions | {self._facts.addresses.image_base}
        for function, target in self._used:
            if target in passed_over or self._users[target] > _MOST_USERS:
                continue
            if target not in behind:
                behind[target] = []
                for text in list(dict.fromkeys(self._strings_behind(target, 2)))[:_MOST_REACHED]:
                    behind[target] += _clues(Kind.REACHED, text, f"reaches {quoted(text)} through data")
            clues = behind[target]
            yield from ((function, clue, max(len(clues) / 4, 1) ** -0.2) for clue in clues)
            if len(clues) > 3 and function in small:
                yield from ((function, clue, 1) for clue in look_up)

    def _strings_behind(self, start: int, depth: int) -> list[str]:
        """Ghidra rarely knows where a table ends, so it is taken to run to the next thing that is referred to."""
        following = bisect_left(self._starts, start + self._reach // 4)
        end = self._starts[following] if following < len(self._starts) else start + (1 << 20)
        found: list[str] = []
        previous, first = start, bisect_left(self._slots, start)
        for slot in self._slots[first : first + 2 * _MOST_REACHED]:
            if slot >= end or slot - previous > self._reach or len(found) >= _MOST_REACHED:
                break
            previous, target = slot, self._pointers[slot]
            if target in self._texts:
                found.append(self._texts[target])
            elif depth > 1 and target not in self._functions:
                found += self._strings_behind(target, depth - 1)
        return found

    def table_labels(self) -> Iterator[Link]:
        """In a table of records, the name may come before the function or after it. The table's ends tell which."""
        names = {slot: self._texts[to] for slot, to in self._pointers.items() if to in self._texts}
        names |= {at: text for at, text in self._texts.items() if at % 4 == 0 and at not in names and len(text) < 40}
        places = sorted(names)
        code = {slot: to for slot, to in self._pointers.items() if to in self._functions}
        chains: dict[tuple[int, int], range] = {}

        def chain(slot: int, stride: int) -> range:
            if (slot, stride) not in chains:
                first = last = slot
                while first - stride in code:
                    first -= stride
                while last + stride in code:
                    last += stride
                members = range(first, last + 1, stride)
                chains.update({(member, stride): members for member in members})
            return chains[slot, stride]

        for slot, function in code.items():
            index = bisect_left(places, slot)
            near = [at for at in places[max(index - 1, 0) : index + 1] if 0 < abs(at - slot) <= 2 * self._reach]
            if len(near) == 2:
                members = chain(slot, near[1] - near[0])
                ends = members[0] + near[0] - slot, members[-1] + near[1] - slot
                near = [at for at, end in zip(near, ends, strict=True) if end in names] or near
            near = [at for at in near if self._in_one_item(at, slot)] or [at for at in near if abs(at - slot) <= 16]
            for rank, at in enumerate(sorted(near, key=lambda at: abs(at - slot))):
                weight = 0.4 if rank else 1 if abs(at - slot) <= self._reach // 2 else 0.6
                yield function, Clue(Kind.LABEL, names[at], f"is listed in a table beside {quoted(names[at])}"), weight

    def _in_one_item(self, one: int, other: int) -> bool:
        """Whether nothing that is referred to starts between them."""
        return bisect_right(self._starts, one) == bisect_right(self._starts, other)

    def registered_labels(self) -> Iterator[Link]:
        """As in `register("name", handler)`: both are loaded with no call between them."""
        calls = self._facts.column("SELECT DISTINCT site FROM calls ORDER BY site")
        for _, group in groupby(self._uses, lambda use: (use[0], bisect_left(calls, use[2]))):
            uses = list(group)
            strings = [(site, self._texts[target]) for _, target, site in uses if target in self._texts]
            sites = [site for site, _ in strings]
            for _, target, site in uses if strings else ():
                if target in self._functions:
                    index = bisect_left(sites, site)
                    at, text = min(strings[max(index - 1, 0) : index + 1], key=lambda near: abs(near[0] - site))
                    if abs(at - site) <= _REGISTRATION_BYTES:
                        yield target, Clue(Kind.LABEL, text, f"is passed along with {quoted(text)}"), 0.9


def _clues(kind: Kind, text: str, why: str) -> list[Clue]:
    forms = [Clue(Kind.FORM, form, f"{why} ({gist(form)})") for form in strings.recognise(text)]
    return [Clue(kind, text, why), *forms]


def _known_tables(facts: Facts) -> Iterator[Link]:
    sql = "SELECT DISTINCT function FROM uses WHERE target BETWEEN ? AND ?"
    for address, data in windows(facts, 256):
        for offset, table in constants.find_tables(data):
            start = address + offset
            clue = Clue(Kind.CONSTANT, table.description, f"reads a known table: {gist(table.description)}")
            holder = facts.global_containing(start)
            span = holder.address if holder else start, start + table.size - 1
            yield from ((function, clue, 1) for function in facts.column(sql, span))
