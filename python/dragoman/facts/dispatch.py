"""Finds tables of function pointers, and from them the likely targets of indirect calls."""

from bisect import bisect_right
from collections import defaultdict

from dragoman.facts.file import Facts
from dragoman.facts.rtti import ClassReader

_WIDEST_GAP_IN_WORDS = 16
# With more candidates than this, a guess by offset says nothing.
_MOST_GUESSES = 24


def find_tables(facts: Facts, function_pointers: dict[int, int], referenced: set[int]) -> None:
    """A table starts at an address that something refers to, and runs until the next such address or a long gap."""
    size, classes = facts.about["pointer_size"], ClassReader(facts)
    anchors = sorted(referenced)
    linkage = facts.rows(
        "SELECT address, end FROM sections WHERE name GLOB '.got*' OR name GLOB '__*symbol_ptr' OR name = '__got'"
    )
    imports = set(facts.column("SELECT address FROM functions WHERE library IS NOT NULL"))
    tables: dict[int, list[int]] = {}
    owners: dict[int, int | None] = {}
    start = previous = None
    for at in sorted(function_pointers):
        if any(first <= at <= last for first, last in linkage):
            continue
        owner = classes.class_of(at) if previous != at - size else None
        index = bisect_right(anchors, at) - 1
        near = at - _WIDEST_GAP_IN_WORDS * size
        anchor = anchors[index] if index >= 0 and anchors[index] >= near else None
        if owner is not None:
            start = at
        elif anchor is not None and (previous is None or anchor > previous):
            start = anchor
            owner = classes.class_of(anchor) if anchor != at else None  # an abstract class starts with empty slots
        elif start is None or previous is None or previous < near:
            start = at
        owners.setdefault(start, owner)
        tables.setdefault(start, []).append(at)
        previous = at
    kept = {
        start: slots
        for start, slots in tables.items()
        if owners[start] or (len(slots) > 1 and not imports.issuperset(map(function_pointers.get, slots)))
    }
    for table in ("tables", "slots", "classes", "bases"):
        facts.execute(f"DELETE FROM {table}")
    facts.insert("tables", ((start, owners[start]) for start in kept))
    facts.insert("slots", ((start, at - start, function_pointers[at]) for start in kept for at in kept[start]))
    facts.insert("classes", classes.names.items())
    facts.insert("bases", classes.bases)


def infer_calls(facts: Facts) -> None:
    """Add the indirect calls of the decompiled functions to `call_sites`, unless they are there already."""
    stamp = f"{facts.meta('structure')} {facts.meta('details')}"
    if facts.meta("inferred") == stamp:
        return
    with facts.transaction():
        by_table, by_offset = defaultdict(set), defaultdict(set)
        table_of = {}
        for table, offset, function in facts.rows("SELECT owner, offset, function FROM slots"):
            by_table[table].add(function)
            by_offset[offset].add(function)
            table_of[table] = table_of[table + offset] = table
        rows = []
        sql = """SELECT function, site, slot, offset FROM indirect_calls AS i
                 WHERE NOT EXISTS (SELECT 1 FROM calls WHERE site = i.site)"""
        for function, site, slot, offset in facts.rows(sql):
            if slot is not None:
                targets = _stored_in(facts, slot)
            elif offset in table_of:
                targets = by_table[table_of[offset]]
            else:
                targets = by_offset[offset] if len(by_offset[offset]) <= _MOST_GUESSES else set()
            rows += [(site, function, target, "inferred") for target in sorted(targets)] or [
                (site, function, None, "unresolved")
            ]
        facts.execute("DELETE FROM call_sites WHERE kind IN ('inferred', 'unresolved')")
        facts.insert("call_sites", dict.fromkeys(rows))
        facts.set_meta("inferred", stamp)


def _stored_in(facts: Facts, slot: int) -> set[int]:
    """A global's first value, and the functions whose address is taken just before a write to it."""
    sql = """SELECT target FROM pointers JOIN functions ON functions.address = target WHERE pointers.address = :slot
             UNION SELECT (
                 SELECT taken.target FROM uses AS taken JOIN functions ON functions.address = taken.target
                 WHERE taken.function = written.function AND taken.site <= written.site ORDER BY taken.site DESC LIMIT 1
             ) FROM uses AS written WHERE written.target = :slot AND written.kind LIKE '%write'"""
    return set(facts.column(sql, {"slot": slot})) - {None}
