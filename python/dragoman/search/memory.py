"""Searches the program's bytes."""

import re
from collections.abc import Iterator

from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.task import Task
from dragoman.text import one_line

LONGEST_PATTERN = 4096
_DIGITS = "0123456789abcdef"


def windows(facts: Facts, overlap: int) -> Iterator[tuple[int, bytes]]:
    """Initialised memory, piece by piece. A piece repeats the end of the one before, where they adjoin."""
    tail, expected = b"", None
    for address, data in facts.execute("SELECT address, bytes FROM memory ORDER BY address"):
        tail = tail if address == expected else b""
        window = tail + data
        yield address - len(tail), window
        tail, expected = window[max(len(window) - overlap, 0) :], address + len(data)


def parse_pattern(text: str) -> list[str]:
    """Two characters a byte, each a hex digit or `?`. It reads what Ghidra, IDA, YARA, C and Python write."""
    pairs = []
    for group in (
        re.sub(r"\\x|\b0x|h\b|^\W*b(?=['\"])|[,;:{}\[\]'\"\ufeff-]", " ", text.lower()).replace(".", "?").split()
    ):
        group = "??" if group in ("?", "*", "**") else group
        if len(group) % 2 or group.strip(_DIGITS + "?"):
            raise InputError(
                f"{one_line(group, 40)!r} is not whole bytes in hex. Write `48 8b ?? 05`, where ?? is any byte."
            )
        pairs += [group[at : at + 2] for at in range(0, len(group), 2)]
    if set(pairs) <= {"??"}:
        raise InputError("The pattern has no fixed byte. Write it as in `48 8b ?? 05`.")
    if len(pairs) > LONGEST_PATTERN:
        raise InputError(f"The pattern is over the limit of {LONGEST_PATTERN:,} bytes. Search for a part of it.")
    return pairs


def find(facts: Facts, pairs: list[str], task: Task) -> Iterator[int]:
    """The address of every match, overlapping ones included."""
    skipped = next(index for index, pair in enumerate(pairs) if pair != "??")  # a fixed first byte is found faster
    pattern = re.compile("".join(map(_byte_class, pairs[skipped:])).encode(), re.S)
    for address, data in windows(facts, len(pairs) - 1):
        task.check()
        position = skipped
        while match := pattern.search(data, position):
            yield address + match.start() - skipped
            position = match.start() + 1


def _byte_class(pair: str) -> str:
    if "?" not in pair:
        return rf"\x{pair}"
    return "." if pair == "??" else "[" + "".join(rf"\x{pair.replace('?', digit)}" for digit in _DIGITS) + "]"
