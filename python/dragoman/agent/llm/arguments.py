"""Repair of the almost-JSON that models write. Only syntax is mended: no value is guessed or completed."""

import json
import re
from typing import Any

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}\[\]:,]|[^\s{}\[\]:,"']++|\S""", re.DOTALL)
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|"', re.DOTALL)
_LITERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|true|false|null")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_CLOSER = {"{": "}", "[": "]"}


def is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text, parse_constant=int), dict)  # int() refuses NaN and Infinity
    except ValueError, RecursionError:
        return False


def repaired(arguments: str) -> str:
    """A JSON object, or the text as it came."""
    if is_json_object(arguments):
        return arguments
    if arguments.strip() in ("", "null", '""', "[]"):
        return "{}"
    value = lenient_json(arguments)
    if isinstance(value, str):  # encoded twice
        value = lenient_json(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else arguments


def lenient_json(text: str) -> Any:
    """The value that `text` plainly means, or None."""
    pieces: list[str] = []
    closers: list[str] = []
    text = unfenced(text)
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("'", '"'):
            return None  # a string that never ends
        if token in _CLOSER:
            closers.append(_CLOSER[token])
        elif token in ("}", "]"):
            if not closers:
                continue
            closers.pop()
            if pieces[-1] == ",":
                pieces.pop()
        elif token not in (":", ","):
            token = _scalar(token)
        pieces.append(token)
    if closers and not text.endswith(('"', "'", "}", "]")):
        return None  # it may have stopped in the middle of a value
    if pieces[:3] == ["{", "}", "{"]:  # some streams open with empty arguments
        del pieces[:2]
    try:
        return json.loads(" ".join(pieces + closers[::-1]), strict=False)
    except ValueError, RecursionError:
        return None


def unfenced(text: str) -> str:
    found = re.fullmatch(r"```[a-z_]*+(.*)```", text.strip(), re.DOTALL)
    return (found[1] if found else text).strip()


def _scalar(token: str) -> str:
    if token[0] in "\"'":
        return f'"{_ESCAPE.sub(_valid_escape, token[1:-1])}"'
    word = _PYTHON_WORDS.get(token, token)
    return word if _LITERAL.fullmatch(word) else json.dumps(word)  # so 0x401000 stays as it was written


def _valid_escape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape == "\\'":
        return "'"
    return escape if len(escape) == 6 or (len(escape) == 2 and escape[1] in '"\\/bfnrt') else "\\" + escape
