"""Instructions without the addresses in them. Whatever is missed here costs a look at the pseudo-C, and no more."""

import re
from functools import lru_cache

_NUMBER = re.compile(r"-?\b0x[0-9a-f]+\b")
_DISPLACEMENT = re.compile(r"-?0x[0-9a-f]+(?=\(\w+\)|\])")
_REGISTER = re.compile(r"(?<=[ ,\[(+{-])[A-Za-z]\w*")
_PADDING = re.compile(r"_?(nop|endbr\d+|bti)\b", re.I)
# Processors with short instructions build an address in two steps, and at most the second has a reference.
_PAGE = re.compile(r"_?(adrp?|auipc|pcalau12i|addis)\b")
_HALF = re.compile(r"_?(lui|lis|movt|movw|sethi)\b")
_ADDS_ENTRY = re.compile(r"_?d?addu \w+,\w+,t9")
_LONGEST_PROLOGUE = 32


def is_padding(text: str) -> bool:
    return bool(_PADDING.match(text))


@lru_cache(maxsize=1 << 16)
def numbers(shape: str) -> tuple[int, ...]:
    return tuple(int(number, 16) for number in _NUMBER.findall(_DISPLACEMENT.sub("", shape)))


@lru_cache(maxsize=1 << 16)
def without_registers(shape: str) -> str:
    return _REGISTER.sub("r", shape)


def without_addresses(code: list[tuple[int, str, list[int]]], sections: set[int]) -> list[str]:
    """`code` has the address, text and targets of each of a function's instructions."""
    halves = {half & 0xFFFF for _, _, targets in code for at in targets for half in (at, at >> 16, at + 0x8000 >> 16)}
    # MIPS code starts by adding the distance of the global pointer to its own address.
    is_mips = any(_ADDS_ENTRY.fullmatch(text) for _, text, _ in code[2:_LONGEST_PROLOGUE])
    prologue = 2 if is_mips and code[0][1].startswith("lui") else 0
    shapes = [_NUMBER.sub("@", text) for _, text, _ in code[:prologue]]
    for site, text, targets in code[prologue:]:
        if "0x" not in text:
            shapes.append(text)
        elif targets and not _PAGE.match(text):
            shapes.append(_without_targets(text, targets))
        elif (
            _PAGE.match(text)
            or (_HALF.match(text) and any(number & 0xFFFF in halves for number in numbers(text)))
            or (text.startswith("ADD E") and any(_is_distance(site, number, sections) for number in numbers(text)))
        ):
            shapes.append(_NUMBER.sub("@", text))
        else:
            shapes.append(text)
    return shapes


def _is_distance(site: int, number: int, sections: set[int]) -> bool:
    """32-bit x86 code adds the distance of its offset table to an address that a call has just pushed."""
    return number > 0xFF and (site + number in sections or site - 1 + number in sections)


def _without_targets(text: str, targets: list[int]) -> str:
    """Masks the number that gives the address: all of it, else its low bits, else a large displacement."""
    is_x86 = text[0].isupper()  # whose instructions hold whole addresses
    for bits in ((1 << 64) - 1, *(() if is_x86 else (0xFFF,))):
        low = {target & bits for target in targets}
        masked = _NUMBER.sub(lambda found: "@" if int(found[0], 16) & bits in low else found[0], text)  # noqa: B023
        if masked != text:
            return masked
    return _DISPLACEMENT.sub(lambda found: "@" if abs(int(found[0], 16)) > 0xFF else found[0], text)
