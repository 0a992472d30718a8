"""Brings the facts up to date by comparing them with a snapshot of the program.

The same comparison serves a first import, a rename, an undo and a save made in plain Ghidra. What differs decides
which functions lose their pseudo-C.
"""

import json
import re
from collections.abc import Iterable

from dragoman.engine.records import Row, Snapshot, Span
from dragoman.facts import derive
from dragoman.facts.file import DETAIL_TABLES, FLOW_TABLES, Facts

Difference = dict[str, list[Row]]

# The column that places a table's row in a span, where that is not `address`.
_PLACED_BY = {"refs": "source", "ranges": "function", "function_types": "function"}
_DERIVED_FROM = ("refs", "data", "ranges", "memory", "sections")
_READ = ("code", "instructions", "flows")  # each may hold a function that the others lack
_FEW_WORDS = 8
_LONGEST_THUNK = 16


def widen(facts: Facts, spans: list[Span]) -> list[Span]:
    """A change also touches the function or data item that it lies in, and a function's thunks."""
    starts = set()
    for start, _ in spans:
        owner = facts.function_at(start) or facts.function_containing(start) or facts.global_containing(start)
        if owner:
            starts.add(owner.address)
            sql = (
                "SELECT address FROM functions WHERE thunk IN (:at, (SELECT thunk FROM functions WHERE address = :at))"
            )
            starts.update(facts.column(sql, {"at": owner.address}))
    return sorted({*spans, *((start, start) for start in starts)})


def apply(facts: Facts, snapshot: Snapshot, spans: list[Span] | None, decompiler_options: str) -> None:
    """`snapshot` covers `spans`, or the whole program."""
    with facts.transaction():
        moved = any(facts.about.get(key) != snapshot.about[key] for key in ("spaces", "language", "compiler", "ghidra"))
        if facts.about != snapshot.about:
            facts.set_meta("about", json.dumps(snapshot.about))
            facts.touch("about-stamp")
        removed: Difference = {}
        added: Difference = {}
        for table, rows in snapshot.tables.items():
            removed[table], added[table] = _replace(facts, table, rows, spans)
        changed = {table: removed[table] + added[table] for table in added if removed[table] or added[table]}
        thunks = [{(row[0], row[6]) for row in side["functions"]} for side in (removed, added)]
        if moved or thunks[0] != thunks[1] or any(table in changed for table in _DERIVED_FROM):
            derive.rebuild(facts)
        if changed or moved:
            facts.touch("structure")
        if moved or removed.get("types") or "sections" in changed or facts.meta("options") != decompiler_options:
            facts.set_meta("options", decompiler_options)
            _drop_details(facts, facts.column(" UNION ".join(f"SELECT function FROM {table}" for table in _READ)))
        else:
            _drop_details(facts, _affected(facts, changed, removed, added))


def _replace(facts: Facts, table: str, rows: list[Row], spans: list[Span] | None) -> tuple[list[Row], list[Row]]:
    """Make a table hold `rows` within the spans, and return the rows that went and came."""
    if spans is None:
        old = facts.rows(f"SELECT * FROM {table}")
    else:
        place = _PLACED_BY.get(table, "address")
        within = "end >= ? AND address <= ?" if table == "memory" else f"{place} BETWEEN ? AND ?"
        old = [row for span in spans for row in facts.rows(f"SELECT * FROM {table} WHERE {within}", span)]
    present, wanted = set(old), set(rows)
    removed, added = list(present - wanted), [row for row in dict.fromkeys(rows) if row not in present]
    columns = facts.column(f"SELECT name FROM pragma_table_info('{table}')") if removed else []
    matching = " AND ".join(f'"{column}" IS ?' for column in columns)
    if removed:
        facts.connection.executemany(f"DELETE FROM {table} WHERE {matching}", removed)
    facts.insert(table, added)
    return removed, added


def _affected(facts: Facts, changed: Difference, removed: Difference, added: Difference) -> set[int]:
    """The functions whose details may differ now."""
    if not changed or not any(facts.value(f"SELECT 1 FROM {table} LIMIT 1") for table in _READ):
        return set()
    patched = _patched_spans(removed["memory"], added["memory"])
    retyped = [(row[0], row[1]) for row in changed.get("data", ())]
    named = [(row[0], row[0]) for row in changed.get("symbols", ())]
    # Callers show a function's name and depend on its prototype, but not on its local variables.
    faces: list[set[Row]] = [
        {(*row[:3], row[4], *row[6:11], *_settings(row)) for row in side["functions"]} for side in (removed, added)
    ]
    redeclared = [(face[0], face[0]) for face in faces[0] ^ faces[1]]
    annotated = [(row[0], row[0]) for table in ("refs", "comments", "equates") for row in changed.get(table, ())]

    affected = {row[0] for table in ("functions", "ranges") for row in changed.get(table, ())}
    for start, end in {*patched, *named, *annotated}:
        inside = facts.column("SELECT function FROM ranges WHERE address BETWEEN ? AND ?", (start, end))
        affected.update(inside, _containing(facts, [start]))
    shown = {*patched, *retyped, *named, *redeclared}
    for span in shown:
        affected |= _referrers(facts, span)
    words = {row[1] for table in ("symbols", "functions") for row in removed[table] if (row[0], row[0]) in shown}
    words |= {f"{facts.addresses.offset(start):x}" for start, _ in shown}
    return _with_includers(facts, affected | _mentioning(facts, words))


def _settings(function: Row) -> list[str]:
    """Whether it is inlined, its stack purge, its call fix-up and where its signature came from."""
    return json.loads(function[12])[:4]


def _with_includers(facts: Facts, functions: set[int]) -> set[int]:
    """A function's body shows in the pseudo-C of callers that inline it, and of any that only jump to it."""
    sql = """SELECT callee, caller FROM functions CROSS JOIN calls ON callee = address
             WHERE decompiler_inputs GLOB '[[]"True"*'
             UNION SELECT callee, caller FROM functions CROSS JOIN calls ON caller = address
             WHERE size <= ? AND kind = 'tail'"""
    pairs = facts.rows(sql, (_LONGEST_THUNK,))
    while more := {caller for callee, caller in pairs if callee in functions} - functions:
        functions |= more
    return functions


def _containing(facts: Facts, addresses: Iterable[int]) -> set[int]:
    return {function.address for function in map(facts.function_containing, addresses) if function}


def _referrers(facts: Facts, span: Span) -> set[int]:
    holder = facts.global_containing(span[0])
    start, end = holder.address if holder else span[0], span[1]
    found = _containing(facts, facts.column("SELECT source FROM refs WHERE target BETWEEN ? AND ?", (start, end)))
    sql = """SELECT caller FROM calls WHERE callee BETWEEN :start AND :end
             UNION SELECT function FROM uses WHERE target BETWEEN :start AND :end"""
    return found | set(facts.column(sql, {"start": start, "end": end}))


def _mentioning(facts: Facts, words: set[str]) -> set[int]:
    """The decompiler finds references that the listing lacks, so look for old names and addresses in its text."""
    if len(words) <= _FEW_WORDS:
        holds = " OR ".join(["instr(text, ?)"] * len(words)) or "0"
        candidates = facts.rows(f"SELECT function, text FROM code WHERE {holds}", list(words))
    else:
        candidates = facts.rows("SELECT function, text FROM code")
    # Ghidra writes an underscore for what C does not allow in a name.
    words = words | {re.sub(r"\W", "_", word) for word in words}
    return {
        function
        for function, text in candidates
        if not words.isdisjoint(re.findall(r"\w+", text))
        or not words.isdisjoint(re.findall(r"(?:_|0x|Ram)0*([0-9a-f]+)\b", text))
    }


def _patched_spans(removed: list[Row], added: list[Row]) -> list[Span]:
    old = {(start, end): data for start, end, data in removed}
    spans = []
    for start, end, data in added:
        if (start, end) in old:
            differing = (int.from_bytes(old[start, end]) ^ int.from_bytes(data)).to_bytes(len(data))
            spans += [(start + run.start(), start + run.end() - 1) for run in re.finditer(rb"[^\0]+", differing)]
    return spans


def _drop_details(facts: Facts, functions: Iterable[int]) -> None:
    if rows := [(function,) for function in functions]:
        for table in DETAIL_TABLES + FLOW_TABLES:
            facts.connection.executemany(f"DELETE FROM {table} WHERE function = ?", rows)
        facts.touch("details")
