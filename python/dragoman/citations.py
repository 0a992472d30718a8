"""Citations as they are written in answers and findings, such as `[function:0x401120]`."""

import re
from typing import NamedTuple

KINDS = ("function", "string", "import", "data", "address")

_KIND = rf"(?:{'|'.join(KINDS)})\s*:(?!:)"
# One bracket may hold several, and a name may hold a pair of brackets, as operator[] does.
BRACKET = re.compile(rf"\[\s*({_KIND}(?:[^\[\]\n]|\[\]){{1,600}})\]", re.I)
_NEXT = re.compile(rf"\s*[,;]\s*(?={_KIND}|(?:\w+:)?0x)|\s+(?={_KIND})", re.I)


class Citation(NamedTuple):
    kind: str
    target: str  # as written: an address, or a name

    @property
    def ref(self) -> str:
        return f"{self.kind}:{self.target}"


def in_bracket(inside: str) -> list[Citation]:
    found, kind = [], ""
    for part in _NEXT.split(inside):
        if re.match(_KIND, part, re.I):
            kind, _, part = part.partition(":")
        if target := part.strip().strip("`"):
            found.append(Citation(kind.strip().lower(), target))
    return found


def find_citations(text: str) -> list[Citation]:
    """Each one once, in the order of its first use."""
    return list(dict.fromkeys(found for match in BRACKET.finditer(text) for found in in_bracket(match[1])))
