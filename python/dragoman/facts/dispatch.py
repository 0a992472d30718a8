"""Finds tables of function pointers, and from them the likely targets of indirect calls."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection

from dragoman.engine.records import Row
from dragoman.facts.file import Facts
from dragoman.facts.intervals import Intervals
from dragoman.facts.rtti import ClassReader

_WIDEST_GAP_IN_WORDS = 16
# With more candidates than this, a guess by offset says nothing.
_MOST_GUESSES = 24
_LARGEST_FIELD_OFFSET = 0x100


class _Anchors:
    """The addresses in data that something refers to, at which a table may start."""

    def __init__(self, facts: Facts, words: dict[int, int], mentions: list[Row]) -> None:
        self._size, self._words = facts.about["pointer_size"], words
        self.users: dict[int, set[int | None]] = defaultdict(set)  # None stands for data, or a name
        self._taken = {*words.values(), *facts.column("SELECT address FROM data WHERE end - address >= 8")}
        for address in self._taken:
            self.users[address].add(None)
        for function, target, _, kind in mentions:
            self.users[target].add(function)
            if kind == "data":
                self._taken.add(target)
        self._sorted = sorted(self.users)

    def start_for(self, slot: int, previous: int | None) -> int | None:
        """Where the entry with this slot starts, if anything refers to it after the previous slot."""
        first = slot - _WIDEST_GAP_IN_WORDS * self._size
        low = bisect_right(self._sorted, first - 1 if previous is None else max(first - 1, previous))
        between = self._sorted[low : bisect_right(self._sorted, slot)]
        while len(between) > 1 and between[-1] not in self._taken and between[-2] in self._words:
            between.pop()  # a read of a later field
        return between[-1] if between else None


def find_tables(facts: Facts, function_pointers: dict[int, int], words: dict[int, int], mentions: list[Row]) -> None:
    """A table starts at an address that something refers to, and runs until the next such address or a long gap.

    `words` are all pointers in data, and `mentions` what functions refer to, as (function, target, site, kind).
    """
    size, classes, anchors = facts.about["pointer_size"], ClassReader(facts), _Anchors(facts, words, mentions)
    sections = Intervals(facts.rows("SELECT address, end FROM sections"))
    tables: dict[int, list[int]] = {}
    owners: dict[int, int | None] = {}
    start = previous = None
    for at in sorted(function_pointers):
        owner = classes.class_of(at) if previous != at - size else None
        anchor = anchors.start_for(at, previous)
        is_far = previous is None or at - previous > _WIDEST_GAP_IN_WORDS * size
        is_far = is_far or sections.find(at) != sections.find(previous or at)
        if owner is not None:
            start = at
        elif anchor is None:
            start = at if is_far else start
        # A loop over a table refers to its first few entries, which does not make each a table.
        elif is_far or start is None or not anchors.users[anchor] <= anchors.users[start] - {None}:
            start = anchor
            owner = classes.class_of(anchor) if anchor != at else None  # an abstract class starts with empty slots
        assert start is not None
        owners.setdefault(start, owner)
        tables.setdefault(start, []).append(at)
        previous = at
    kept = {start: slots for start, slots in tables.items() if owners[start] or len(slots) > 1}
    for table in ("tables", "slots", "classes", "bases"):
        facts.execute(f"DELETE FROM {table}")
    facts.insert("tables", ((start, owners[start]) for start in kept))
    facts.insert("slots", ((start, at - start, function_pointers[at]) for start in kept for at in kept[start]))
    facts.insert("classes", classes.names.items())
    facts.insert("bases", classes.bases)


def infer_calls(facts: Facts) -> None:
    """Add the likely targets of the decompiled functions' indirect calls to `call_sites`."""
    stamp = f"{facts.meta('derived')} {facts.meta('details')}"
    if facts.meta("inferred") == stamp:
        return
    with facts.transaction():
        facts.execute("DELETE FROM call_sites WHERE kind IN ('inferred', 'unresolved')")
        facts.insert("call_sites", inferred_calls(facts))
        facts.set_meta("inferred", stamp)


def inferred_calls(facts: Facts, only: int | None = None) -> list[Row]:
    """Rows for `call_sites`, of one decompiled function or of all."""
    sql, rows = "SELECT function, site, slot, offset FROM indirect_calls", list[Row]()
    for function, site, slot, offset in facts.rows(sql if only is None else f"{sql} WHERE function = {only}"):
        known = dict(facts.rows("SELECT callee, kind FROM calls WHERE site = ?", (site,)))
        # Ghidra names the target of a loop's first round, which leaves the others to infer.
        if set(known.values()) <= {"indirect"}:
            guesser = facts.cached("guesser", ("derived",), lambda: _Guesser(facts))
            targets = _stored_in(facts, slot) if slot is not None else guesser.targets(function, offset, known)
            rows += [(site, function, target, "inferred") for target in sorted(targets.difference(known))]
            rows += [] if targets or known else [(site, function, None, "unresolved")]
    return list(dict.fromkeys(rows))


class _Guesser:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._functions: dict[int, set[int]] = defaultdict(set)
        self._at_offset: dict[int | None, set[int]] = defaultdict(set)
        for table, offset, function in facts.rows("SELECT owner, offset, function FROM slots"):
            self._functions[table].add(function)
            self._at_offset[offset].add(function)
        sql = "SELECT owner, owner + max(offset), class FROM slots JOIN tables ON address = owner GROUP BY owner"
        self._tables = Intervals(facts.rows(sql))

    def targets(self, function: int, offset: int | None, known: Collection[int]) -> set[int]:
        """The table that is indexed; or those that the function itself uses; or any table's slot at that offset."""
        if offset is not None and offset > _LARGEST_FIELD_OFFSET and (table := self._tables.find(offset)):
            return self._functions[table[0]]
        used = map(self._tables.find, self._facts.column("SELECT target FROM uses WHERE function = ?", (function,)))
        if own := [self._functions[table[0]] for table in used if table and table[2] is None]:
            return set().union(*own)
        return self._at_offset[offset] if not known and len(self._at_offset[offset]) <= _MOST_GUESSES else set()


def _stored_in(facts: Facts, slot: int) -> set[int]:
    """A global's first value, and the functions whose address is taken just before a write to it."""
    sql = """SELECT target FROM pointers JOIN functions ON functions.address = target WHERE pointers.address = :slot
             UNION SELECT (
                 SELECT taken.target FROM uses AS taken JOIN functions ON functions.address = taken.target
                 WHERE taken.function = written.function AND taken.site <= written.site ORDER BY taken.site DESC LIMIT 1
             ) FROM uses AS written WHERE written.target = :slot AND written.kind LIKE '%write'"""
    return set(facts.column(sql, {"slot": slot})) - {None}
