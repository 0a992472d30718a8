"""Addresses as plain data.

In memory and in the facts an address is one signed 64-bit integer, its *key*. In the default space the key is the
offset. Other spaces are mapped to a range that no processor uses, so keys sort and compare like addresses.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.errors import InputError

EXTERNAL = "EXTERNAL"

_SPACE_SHIFT = 48
_OFFSET_MASK = (1 << _SPACE_SHIFT) - 1
_FIRST_SPACE_TAG = 0x7000
_UNSIGNED = (1 << 64) - 1
_TYPED = re.compile(
    r"(?:(?P<space>[^\s:]+)::?\s*)?(?:0x|\$)?(?P<digits>[0-9a-f][0-9a-f_`]*)h?(?:\.(?P<byte>\d))?", re.I
)


class Space(NamedTuple):
    name: str
    loaded: bool = True
    unit: int = 1  # bytes in one addressable word
    segmented: bool = False
    top: int = 0  # the offset bits above the 48 that a key keeps


def signed(value: int) -> int:
    return ((value + (1 << 63)) & _UNSIGNED) - (1 << 63)


def unsigned(value: int) -> int:
    return value & _UNSIGNED


class AddressMap:
    """Converts between keys, what people read and type, and what the store keeps. The first space is the default."""

    def __init__(self, spaces: Sequence[Space], image_base: int) -> None:
        self.spaces = list(spaces)
        self.image_base = image_base
        self._always_prefix = sum(space.loaded for space in spaces) > 1
        self._is_plain = not self._always_prefix and spaces[0].unit == 1

    def key(self, index: int, offset: int) -> int:
        if index == 0:
            return signed(offset)
        return (_FIRST_SPACE_TAG + index) << _SPACE_SHIFT | offset & _OFFSET_MASK

    def split(self, key: int) -> tuple[int, int]:
        """The index of a key's space, and its byte offset there."""
        index = (key >> _SPACE_SHIFT) - _FIRST_SPACE_TAG
        if 0 < index < len(self.spaces):
            return index, self.spaces[index].top << _SPACE_SHIFT | key & _OFFSET_MASK
        return 0, unsigned(key)

    def offset(self, key: int) -> int:
        return self.split(key)[1]

    def format(self, key: int) -> str:
        if self._is_plain and 0 <= key <= _OFFSET_MASK:
            return hex(key)
        index, offset = self.split(key)
        space = self.spaces[index]
        word, byte = divmod(offset, space.unit)
        prefix = f"{space.name}:" if index or self._always_prefix else ""
        return f"{prefix}{word:#x}" + (f".{byte}" if byte else "")

    def parse(self, text: str) -> int | None:
        """The key for `0x401120`, `00401120`, `401120h`, `ram:00401120` or `1000:0020`; None for anything else."""
        match = _TYPED.fullmatch(text.strip())
        if not match:
            return None
        number = int(re.sub("[_`]", "", match["digits"]), 16)
        index = self._index(match["space"]) if match["space"] else 0
        if index is None:
            if not (self.spaces[0].segmented and re.fullmatch("[0-9a-fA-F]{1,4}", match["space"])):
                return None
            index, number = 0, int(match["space"], 16) * 16 + number
        offset = number * self.spaces[index].unit + int(match["byte"] or 0)
        key = self.key(index, offset)
        return key if self.split(key) == (index, offset) else None

    def to_stored(self, key: int) -> str:
        """A form that survives a rebase: the space, and in the default space the distance from the image base."""
        index, offset = self.split(key)
        distance = offset if index else signed(offset - self.image_base)
        return f"{self.spaces[index].name}:{distance:+#x}"

    def from_stored(self, stored: str) -> int:
        name, _, distance = stored.rpartition(":")
        index = self._index(name)
        if index is None:
            raise InputError(f"The address space {name} is no longer in this program.")
        return self.key(index, int(distance, 16) + (0 if index else self.image_base))

    def find_stored(self, stored: str) -> int | None:
        """None for no address, and for one in a space that has been removed."""
        return self.from_stored(stored) if self._index(stored.rpartition(":")[0]) is not None else None

    def _index(self, name: str) -> int | None:
        names = [space.name for space in self.spaces]
        if name in names:
            return names.index(name)
        return next((index for index, known in enumerate(names) if known.lower() == name.lower()), None)
