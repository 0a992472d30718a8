"""Works out calls, globals, uses and pointers from the references and memory."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from dragoman.engine.records import Row
from dragoman.facts import dispatch
from dragoman.facts.file import Facts

_TEXT = re.compile(rb"([\t\n\r\x20-\x7e]{2,})\0")
_LONGEST_UNDEFINED_TEXT = 1024
_CALL_KINDS = {"call": "direct", "jump": "tail", "computed-call": "indirect"}
# The loader's own tables point at every function, which says nothing about any of them.
_IS_METADATA = """(name GLOB '.rel[a.o]*' OR name GLOB '.dyn*' OR name GLOB '.eh_frame*' OR name GLOB '.ARM.ex*'
                   OR name GLOB '.gnu.*' OR name IN ('.pdata', '.xdata', 'Headers', '.hash'))"""


class Intervals:
    """Finds which of some disjoint spans holds an address."""

    def __init__(self, rows: Iterable[Row]) -> None:
        """Each row starts with the span's first and last address."""
        self._rows = sorted(rows, key=lambda row: row[0])
        self._starts = [row[0] for row in self._rows]

    def find(self, address: int) -> Row | None:
        index = bisect_right(self._starts, address) - 1
        return self._rows[index] if index >= 0 and address <= self._rows[index][1] else None


def rebuild(facts: Facts) -> None:
    for table in ("call_sites", "globals", "uses", "pointers"):
        facts.execute(f"DELETE FROM {table}")
    final = dict(facts.rows("SELECT address, coalesce(thunk, address) FROM functions"))
    bodies = Intervals(facts.rows("SELECT address, end, function FROM ranges"))
    calls, mentions, data_pointers = [], [], {}
    for source, target, kind in facts.rows("SELECT source, target, kind FROM refs"):
        body = bodies.find(source)
        if body is None:
            if kind == "data":
                data_pointers[source] = target
        elif kind in _CALL_KINDS:
            if target in final and final[body[2]] == body[2] and (kind != "jump" or target != body[2]):
                calls.append((source, body[2], final[target], _CALL_KINDS[kind]))
        elif kind != "flow":
            mentions.append((body[2], target, source, kind))
    facts.insert("call_sites", dict.fromkeys(calls))

    loaded = Intervals(facts.rows("SELECT address, end FROM sections WHERE loaded"))
    defined = [row for row in facts.rows("SELECT * FROM data") if loaded.find(row[0])]
    ordinary = Intervals(facts.rows(f"SELECT address, end FROM sections WHERE loaded AND NOT {_IS_METADATA}"))
    words = _pointer_words(facts) | {at: target for at, target in data_pointers.items() if ordinary.find(at)}
    known = Intervals(defined)

    def is_undefined_data(address: int) -> bool:
        return bool(loaded.find(address)) and not known.find(address) and not bodies.find(address)

    in_code = {mention[1] for mention in mentions}
    undefined = _undefined(facts, sorted(filter(is_undefined_data, in_code | set(words.values()))), in_code, defined)
    facts.insert("globals", defined + undefined)
    items = Intervals(defined + undefined)

    def item_at(address: int) -> int | None:
        item = items.find(address)
        return final.get(address, item[0] if item else None)

    pointers = {
        at: item for at, target in words.items() if not bodies.find(at) and (item := item_at(target)) is not None
    }
    facts.insert("pointers", ((at, target, (items.find(at) or (at,))[0]) for at, target in pointers.items()))

    called = {(call[0], call[2]) for call in calls}
    uses = []
    for function, target, site, kind in mentions:
        # Position-independent code and literal pools reach a global through a pointer to it.
        for used, how in ((item_at(target), kind), (pointers.get(target) if kind != "write" else None, "data")):
            if used is not None and (site, used) not in called and final[function] == function:
                uses.append((function, used, site, "data" if used in final else how))
    facts.insert("uses", dict.fromkeys(uses))
    dispatch.find_tables(
        facts, {at: target for at, target in pointers.items() if target in final}, in_code | set(words.values())
    )


def _undefined(facts: Facts, addresses: list[int], in_code: set[int], defined: list[Row]) -> list[Row]:
    """Globals for bytes that Ghidra left undefined: strings too short for it, and buffers that code refers to."""
    starts = sorted(row[0] for row in defined)
    rows: list[Row] = []
    for address in addresses:
        if rows and address <= rows[-1][1]:
            continue
        following = bisect_right(starts, address)
        room = starts[following] - address if following < len(starts) else _LONGEST_UNDEFINED_TEXT
        if text := _TEXT.match(facts.read(address, min(room, _LONGEST_UNDEFINED_TEXT))):
            rows.append((address, address + text.end() - 1, "string", None, text[1].decode()))
        elif address in in_code:
            rows.append((address, address, "undefined", None, None))
    return rows


def _pointer_words(facts: Facts) -> dict[int, int]:
    """Aligned words of data that hold an address in the program, whether or not Ghidra has typed them as pointers."""
    import numpy as np

    size, order = facts.about["pointer_size"], ">" if facts.about["big_endian"] else "<"
    own_space = "loaded AND address >> 48 NOT BETWEEN 0x7001 AND 0x7fff"
    # Small numbers are far more often counts than pointers into a program that is based at zero.
    sections = facts.rows(
        f"SELECT max(address, iif(address < 0, address, 0x1000)), end FROM sections WHERE {own_space}"
    )
    if size not in (4, 8) or not sections:
        return {}
    starts, ends = np.array(sorted(sections), dtype=np.int64).T
    entries = set(facts.column("SELECT address FROM functions"))
    is_arm = facts.about["language"].startswith("ARM")
    sql = f"""SELECT address, bytes FROM memory AS chunk WHERE EXISTS (
                  SELECT 1 FROM sections WHERE chunk.address BETWEEN address AND end AND {own_space}
                  AND (permissions NOT LIKE '%x%' OR permissions LIKE '%w%') AND NOT {_IS_METADATA})"""
    found = {}
    for address, data in facts.execute(sql):
        skip = -address % size
        count = max(len(data) - skip, 0) // size
        values = np.frombuffer(data, f"{order}u{size}", count, min(skip, len(data))).astype(np.int64)
        section = np.searchsorted(starts, values, side="right") - 1
        for index in np.flatnonzero((section >= 0) & (values <= ends[section])).tolist():
            value = int(values[index])
            found[address + skip + index * size] = value - 1 if is_arm and value - 1 in entries else value
    return found
