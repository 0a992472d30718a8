"""Finds code that Ghidra has left without a function of its own: code that only tail calls or pointers lead to."""

from bisect import bisect_right
from collections import defaultdict

from dragoman.facts.derive import pointer_words
from dragoman.facts.file import Facts
from dragoman.facts.intervals import Intervals

_STUB_BYTES = 16


def import_stubs(facts: Facts) -> dict[int, int]:
    """Entries of the PLT that are jumped to, each with its import."""
    sql = """SELECT coalesce(f.thunk, f.address) FROM refs JOIN functions AS f ON f.address = target
             WHERE refs.source BETWEEN ? AND ? AND (f.thunk IS NOT NULL OR f.library IS NOT NULL)
             ORDER BY refs.source"""
    found = {}
    for span in facts.rows("SELECT address, end FROM sections WHERE name GLOB '.plt*'"):
        for target in facts.column(
            """SELECT DISTINCT target FROM refs WHERE target BETWEEN ?1 AND ?2 AND source NOT BETWEEN ?1 AND ?2
               AND kind IN ('jump', 'call') AND target NOT IN (SELECT address FROM functions)""",
            span,
        ):
            if (imported := facts.value(sql, (target, target + _STUB_BYTES - 1))) is not None:
                found[target] = imported
    return found


def absorbed_functions(facts: Facts) -> dict[int, tuple[int, int]]:
    """By entry: the last address, and the function that holds it.

    It is the target of a jump over another function, and nothing in it jumps back.
    """
    rows = facts.rows("SELECT address, end, function FROM ranges")
    if len(rows) == len({row[2] for row in rows}) and all(row[0] == row[2] for row in rows):
        return {}
    bodies, entries = Intervals(rows), facts.column("SELECT address FROM functions ORDER BY address")
    stubs = Intervals(facts.rows("SELECT address, end FROM sections WHERE name GLOB '.plt*'"))
    jumps, starts = defaultdict(list), defaultdict(set)
    for source, target in facts.rows("SELECT source, target FROM refs WHERE kind = 'jump'"):
        here, there = bodies.find(source), bodies.find(target)
        if here and there and target != there[2] and not stubs.find(target):
            jumps[here[2]].append((source, target))
            start, end, home = (bisect_right(entries, at) for at in (source, target, there[2]))
            if end != home and (start != end or (here != there and target == there[0])):
                starts[there].add(target)
    found, all_starts = {}, set[int]().union(*starts.values())
    for (_, last, owner), own in starts.items():
        ordered = sorted(own)
        last = owner - 1 if ordered[-1] < owner <= last else last
        for start, end in zip(ordered, [*(following - 1 for following in ordered[1:]), last], strict=True):
            leaving = [
                target for source, target in jumps[owner] if start <= source <= end and not start <= target <= end
            ]
            if all(target in all_starts or (bodies.find(target) or (0, 0, 0))[2] != owner for target in leaving):
                found[start] = end, owner
    return found


def stray_pointers(facts: Facts) -> list[int]:
    """Pointers to bytes of a code section that are in no function and are not data."""
    sql = "SELECT address, end FROM sections WHERE permissions LIKE '%x%' AND initialized AND name NOT GLOB '.plt*'"
    code = Intervals(facts.rows(sql))
    known = [
        Intervals(facts.rows(f"SELECT address, end FROM {table} WHERE end > address")) for table in ("ranges", "data")
    ]
    words = pointer_words(facts)
    # A run of pointers that Ghidra has tied to a jump is a switch, not a table of functions.
    jumped = set(facts.column("SELECT target FROM refs WHERE kind = 'jump'"))
    targets = {
        *words.values(),
        *facts.column("SELECT target FROM refs WHERE kind IN ('call', 'computed-call', 'data')"),
    } - jumped
    stray = sorted(at for at in targets if code.find(at) and not any(spans.find(at & ~1) for spans in known))
    # A function that refers to nothing may have a body but no instructions.
    sql = """SELECT function FROM ranges AS r WHERE address = function AND end - address >= 32
             AND NOT EXISTS (SELECT 1 FROM refs WHERE source BETWEEN r.address AND r.end)"""
    return stray + facts.column(sql)


def name_of(facts: Facts, function: int) -> str:
    """One that Ghidra does not have goes by the label that it would show there."""
    return facts.name_at(function) or f"LAB_{facts.addresses.offset(function):08x}"
