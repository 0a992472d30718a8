"""Keeps text from a binary or a model as text wherever it is shown."""

import difflib
import re
from collections.abc import Iterable

# C0 and C1 controls other than tab and newline, the controls that reorder text, and unpaired surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT_LINE = re.compile(r".{0,1000}(?:\n|\Z)|.{1,1000} |.{1000}")


def visible(text: str) -> str:
    """Spell out the characters that could drive a terminal or disguise what is written."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int = 0) -> str:
    line = visible(text).replace("\n", "\\n").replace("\t", "\\t")
    return line[: limit - 1] + "…" if limit and len(line) > limit else line


def short_lines(text: str) -> list[str]:
    """The lines, with a very long one broken at spaces, so that a line number can point anywhere in the text."""
    return [line.removesuffix("\n") for line in _SHORT_LINE.findall(text) if line]


def without_annotations(text: str) -> str:
    """Ghidra turns `{@url ...}` and the like in a comment into links."""
    return text.replace("{@", "{ @")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or nothing."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[nearest[0]]}?" if nearest else ""


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def as_markdown(text: str) -> str:
    """One line that Markdown shows as it is."""
    escaped = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]", r"\\\g<0>", one_line(text))
    # The mark after these would start a numbered list, or one of GitHub's bare links.
    return re.sub(r"(?i)^\d+(?=[.)](?:\s|$))|\w(?=://)|www(?=\.)", r"\g<0>\\", escaped)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that its text cannot close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{visible(text)}\n{fence}"
