"""Tells text from other bytes."""

import re

from dragoman.analysis.emulation.process import Process

_LONGEST = 4096
_WIDE = re.compile(rb"(?:[\t\n\r\x20-\x7e]\0){2,}(?=\0\0|\0?\Z)")


def as_text(data: bytes) -> str | None:
    """Up to a terminator, as UTF-8 or as simple UTF-16."""
    if wide := _WIDE.match(data):
        return wide[0].decode("utf-16-le")
    try:
        text = data.partition(b"\0")[0].decode()
    except UnicodeDecodeError:
        return None
    return text if text and re.sub("[\t\n\r]", "", text).isprintable() else None


def text_at(process: Process, address: int) -> str | None:
    return as_text(process.emulator.read(address, _LONGEST)) if process.is_mapped(address) else None


def texts_in(address: int, data: bytes) -> list[tuple[int, str]]:
    """The strings that a run of bytes consists of. One that is partly anything else has none."""
    if len(data) > 3 and not data[1] and (wide := as_text(data + b"\0\0\0")) and len(wide) > 1:
        return [(address, wide)]
    found = [(address + part.start(), as_text(part[0])) for part in re.finditer(rb"[^\0]+", data)]
    return [(at, text) for at, text in found if text] if all(text for _, text in found) else []
