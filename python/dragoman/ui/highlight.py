"""Splits code into coloured runs. It needs no Java, so it runs off the Swing thread."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from dragoman.text import visible

ADDRESS = re.compile(
    r"\b(?:[A-Za-z]\w*:)?0x[0-9a-fA-F]{4,16}\b|\b(?:FUN|DAT|LAB|PTR|UNK|SUB)_(?:\w+_)?[0-9a-f]{4,16}\b"
)
LONGEST_HIGHLIGHTED = 30_000

_LANGUAGES = {"c": "c", "h": "c", "cpp": "c", "c++": "c", "pseudo-c": "c", "pseudocode": "c", "asm": "nasm",
              "assembly": "nasm", "nasm": "nasm", "x86asm": "nasm", "python": "python", "py": "python", "json": "json",
              "diff": "diff", "sh": "bash", "bash": "bash"}  # fmt: skip
_TONES = (
    ("Comment", "color.fg.decompiler.comment"),
    ("Keyword", "color.fg.decompiler.keyword"),
    ("Name.Builtin", "color.fg.decompiler.parameter"),
    ("Name.Function", "color.fg.decompiler.keyword"),
    ("Name.Tag", "color.fg.decompiler.parameter"),
    ("Literal", "color.fg.decompiler.constant"),
    ("Generic.Inserted", "good"),
    ("Generic.Deleted", "bad"),
    ("Generic.Subheading", "muted"),
)


class Run(NamedTuple):
    text: str
    tone: str | None
    is_link: bool = False


@cache
def _lexer(name: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name, stripnl=False)


@cache
def _tone(kind: Any) -> str | None:
    return next((tone for prefix, tone in _TONES if str(kind).startswith(f"Token.{prefix}")), None)


@lru_cache(maxsize=256)
def runs(code: str, language: str) -> list[Run]:
    code, name = visible(code).expandtabs(4), _LANGUAGES.get(language.lower())
    if len(code) > LONGEST_HIGHLIGHTED:
        return [Run(code, None)]
    tokens: list[tuple[str | None, str]]
    tokens = [(_tone(kind), text) for kind, text in _lexer(name).get_tokens(code)] if name else [(None, code)]
    if name and not code.endswith("\n"):  # the lexer needs a last line end, and has added one
        tokens[-1] = tokens[-1][0], tokens[-1][1].removesuffix("\n")
    found: list[Run] = []
    for tone, text in tokens:
        if found and found[-1].tone == tone:
            found[-1] = Run(found[-1].text + text, tone)
        else:
            found.append(Run(text, tone))
    return [part for run in found for part in _with_links(run)]


def _with_links(run: Run) -> list[Run]:
    # In code a coloured number is far more often a constant than an address.
    if run.tone is not None:
        return [run]
    parts = re.split(f"({ADDRESS.pattern})", run.text)
    return [Run(part, "accent" if odd % 2 else None, bool(odd % 2)) for odd, part in enumerate(parts) if part]
