"""Moves addresses between the store and whoever reads or writes them.

IDA loads a program at one address, Ghidra at another and the operating system at a third. The store keeps each
build's addresses as if it were loaded at its origin, and a frame converts them for one image base.
"""

import re
from collections.abc import Callable

from dragoman.addresses import signed, unsigned
from dragoman.evidence.store import Build

# Keys such as fn:0x401120 and bb:0x401120:3. In others, such as message:0x07, the number is no address.
_KEY = re.compile(
    r"((?:fn|func|function|str|string|bb|data|global|addr|address|vtable|instruction):)?0[xX]([0-9a-fA-F]{1,16})(:.*)?",
    re.S,
)
_LIBRARY = re.compile(r"^import:(<EXTERNAL>|[^:]*\.[^:]*)::")  # as in import:KERNEL32.DLL::Sleep
CITED = re.compile(r"\[(function|string|data|address):((?:[^\s\[\]:]+:)?0x[0-9a-f]{1,16})\]")
KEY_PREFIXES = {"function": "fn:", "string": "str:", "data": "data:", "address": "addr:", "import": ""}


def place_in(key: str) -> str | None:
    """The place that a stored key stands for, where the key itself says so."""
    match = _KEY.fullmatch(key)
    if match and not match[3]:
        return f"0x{match[2]}"
    return _LIBRARY.sub("import:", key) if key.startswith("import:") else None


class Frame:
    def __init__(self, build: Build | None, image_base: int | None = None) -> None:
        """Without an image base, the one that the build is shown at."""
        origin = build and build.origin
        self.image_base = build and build.image_base if image_base is None else image_base
        self.shift = 0 if origin is None or self.image_base is None else self.image_base - origin
        self.key_digits = build.key_digits if build else 0

    def inward(self, address: int) -> int:
        return signed(address - self.shift)

    def outward(self, stored: int) -> str:
        return hex(unsigned(stored + self.shift))

    def key_inward(self, key: str) -> str:
        match = _KEY.fullmatch(key)
        if not match:
            return key
        prefix, digits, rest = match.groups("")
        if digits[0] == "0" and prefix and len(digits) > max(self.key_digits, 1):
            self.key_digits = len(digits)
        return f"{prefix}{unsigned(int(digits, 16) - self.shift):#x}{rest}"

    def key_outward(self, key: str) -> str:
        match = _KEY.fullmatch(key)
        if not match:
            return key
        prefix, digits, rest = match.groups("")
        return f"{prefix}0x{unsigned(int(digits, 16) + self.shift):0{self.key_digits if prefix else 0}x}{rest}"

    def shown(self, place: str) -> str:
        """A place as people read it."""
        return self.key_outward(place).removeprefix("import:")

    def text_outward(self, text: str) -> str:
        return _with_places(text, self.shown)

    def text_inward(self, text: str) -> str:
        return _with_places(text, self.key_inward)


def _with_places(text: str, convert: Callable[[str], str]) -> str:
    return CITED.sub(lambda match: f"[{match[1]}:{convert(match[2])}]", text)
