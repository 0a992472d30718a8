"""Recognises the strings that Ghidra leaves undefined: short ones, wide ones, and any that are not in English."""

import re

LONGEST = 4096

# Latin, Greek, Cyrillic, Hebrew, Arabic, Thai, punctuation, kana, Han, Hangul and full-width forms.
_SCRIPTS = (
    "\t\n\r\x1b -~\xa0-\u017f\u0370-\u06ff\u0e00-\u0e7f\u2010-\u2027"
    "\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff00-\uff60"
)
_WIDE_TEXT = re.compile(f"[{_SCRIPTS}]{{3,}}")
_NARROW_TEXT = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]+")
_WORD_LIKE = re.compile(r"[^\W\d]|[ .,:/\\%]")


def text_at(data: bytes, big_endian: bool) -> tuple[str, str, int] | None:
    """The type, the text and the size with its terminator of the string that `data` starts with."""
    narrow = _decoded(data, 1, "utf-8")
    narrow = narrow if _NARROW_TEXT.fullmatch(narrow) else ""
    size = len(narrow.encode()) + 1
    for width, type_name in ((2, "unicode"), (4, "unicode32")):
        wide = _decoded(data, width, f"utf-{8 * width}-{'be' if big_endian else 'le'}")
        # Narrow strings in a row can pass for wide Han text, so a narrow reading of some length comes first.
        if len(narrow) < 2 and _reads_as_words(wide):
            return type_name, wide, width * (len(wide) + 1)
    # One character and a zero also begin a table of small numbers, where more zeros follow.
    if len(narrow) > 1 or (narrow and b"\0" not in data[size : size + 2]):
        return "string" if narrow.isascii() else "string-utf8", narrow, size
    return None


def leading_text(data: bytes) -> str:
    """The text that `data` starts with, where it is all of `data` or too long to be a number."""
    match = _NARROW_TEXT.match(data.decode(errors="replace").partition("\ufffd")[0])
    return match[0] if match and (len(match[0]) >= 8 or 1 < len(match[0].encode()) == len(data)) else ""


def _decoded(data: bytes, width: int, encoding: str) -> str:
    end = data.find(bytes(width))
    while end > 0 and end % width:
        end = data.find(bytes(width), end + 1)
    try:
        return data[: max(end, 0)].decode(encoding)
    except UnicodeDecodeError:
        return ""


def _reads_as_words(text: str) -> bool:
    """A table of numbers can fall in the range of letters, but it tends to be sorted."""
    is_text = bool(_WIDE_TEXT.fullmatch(text)) and 3 * len(_WORD_LIKE.findall(text)) >= 2 * len(text)
    return is_text and (len(text) < 6 or list(text) not in (sorted(text), sorted(text, reverse=True)))
