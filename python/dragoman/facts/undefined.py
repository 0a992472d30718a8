"""Completes Ghidra's defined data with what code and pointers refer to: strings, tables and buffers."""

import re
from itertools import pairwise

from dragoman.engine.records import Row
from dragoman.facts import texts
from dragoman.facts.file import Facts
from dragoman.facts.intervals import Intervals
from dragoman.facts.memory import Memory

# What Ghidra puts where code reads or writes that many bytes. It may be the start of something longer.
_PLACEHOLDER = re.compile(r"undefined[1248]")
# A shorter gap after a placeholder is likelier padding than the rest of a table.
_SHORTEST_TABLE = 32
# What code only reads, and never takes the address of, is a number unless it is longer than one.
_SHORTEST_READ_TEXT = 9


def all_globals(facts: Facts, bodies: Intervals, in_code: set[int], taken: set[int]) -> list[Row]:
    """`in_code` is what instructions refer to, and `taken` the addresses that code or data holds as a value."""
    memory, big_endian = Memory(facts), facts.about["big_endian"]
    sections = Intervals(facts.rows("SELECT address, end, permissions FROM sections WHERE loaded"))
    data = facts.rows("SELECT * FROM data")
    found = {row[0]: _reread(memory, row, big_endian) for row in data if sections.find(row[0])}
    if facts.about.get("counted_strings"):
        found |= _counted_strings(memory, Intervals(found.values()), sections, sorted(taken))
    placeholders = {address for address, row in found.items() if _PLACEHOLDER.fullmatch(row[2])}
    solid = Intervals(row for address, row in found.items() if address not in placeholders)
    defined = Intervals(found.values())
    covered = None  # by the last string that was found
    for address in sorted(in_code | taken | placeholders):
        section, item = sections.find(address), defined.find(address)
        if covered is not None and address <= covered:
            found.pop(address, None)
        elif section and not bodies.find(address) and (item is None or address in placeholders):
            text = texts.text_at(memory.read(address, min(section[1] - address + 1, texts.LONGEST)), big_endian)
            end = address + text[2] - 1 if text else address
            following = solid.after(address)
            overlapped = following if following and following[0] <= end else None
            # Ghidra defines the English tail of a string that starts in another script.
            fits = not overlapped or (overlapped[4] is not None and overlapped[1] == end)
            shortest = _SHORTEST_READ_TEXT if address not in taken else 2 if "w" in section[2] else 1
            if text and fits and (item is None or end > item[1]) and len(text[1]) >= shortest:
                found[address], covered = (address, end, text[0], None, text[1]), end
                if overlapped:
                    del found[overlapped[0]]
            elif item is None and (address in in_code or "x" not in section[2]):
                found[address] = address, address, "undefined", None, None
    items = Intervals(found.values())
    return [_extended(memory, row, (items, bodies), sections, row[0] in taken) for row in found.values()]


def _counted_strings(memory: Memory, defined: Intervals, sections: Intervals, taken: list[int]) -> dict[int, Row]:
    """Go and Rust pack their strings with no terminator, so each ends where the next address is taken."""
    found: dict[int, Row] = {}
    for address, following in pairwise([*taken, 1 << 63]):
        section, item = sections.find(address), defined.find(address)
        if not section or section[2] != "r" or (item and item[4] is None and not _PLACEHOLDER.fullmatch(item[2])):
            continue
        end = min(following, section[1] + 1, address + texts.LONGEST)
        if item and item[4] is not None:
            end = min(end, item[1] + 1)
        elif (after := defined.after(address)) and not _PLACEHOLDER.fullmatch(after[2]):
            end = min(end, after[0])
        if text := texts.leading_text(memory.read(address, end - address)):
            found[address] = address, address + len(text.encode()) - 1, "string", None, text
            if item and item[0] < address and item[0] not in found and item[4] is not None:
                head = memory.read(item[0], address - item[0]).decode(errors="replace")
                found[item[0]] = item[0], address - 1, *item[2:4], head
    return found


def _reread(memory: Memory, row: Row, big_endian: bool) -> Row:
    """Ghidra reads a `string` as ASCII unless it is told otherwise, and takes any array of `char` for text."""
    is_array = "[" in row[2]
    if row[4] is None or not (is_array or "\ufffd" in row[4]):
        return row
    data = memory.read(row[0], row[1] - row[0] + 1)
    text = texts.text_at(data + bytes(4), big_endian)
    if is_array and (text is None or any(data[text[2] :])):
        return *row[:4], None
    return (*row[:4], text[1]) if text else row


def _extended(memory: Memory, row: Row, neighbours: tuple[Intervals, ...], sections: Intervals, is_taken: bool) -> Row:
    """Undefined bytes have no size, so they run to the next thing that is known."""
    address, own_end, type_name = row[:3]
    if type_name != "undefined" and not _PLACEHOLDER.fullmatch(type_name):
        return row
    following = [after[0] - 1 for spans in neighbours if (after := spans.after(address))]
    end = min([*following, (sections.find(address) or row)[1]])
    is_table = end - own_end >= _SHORTEST_TABLE and (is_taken or any(memory.read(own_end + 1, _SHORTEST_TABLE)))
    return (address, end, "undefined", None, None) if type_name == "undefined" or is_table else row
