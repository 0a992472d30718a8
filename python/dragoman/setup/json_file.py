"""Sets one member of a JSON settings file, and leaves every other byte as it was, comments included."""

import json
import re
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.S)
_LAST_COMMAS = re.compile(rf"{_STRING}|(,)(?=\s*[}}\]])", re.S)
_GAP = re.compile(r"[\s:,]*")
_DECODER = json.JSONDecoder()


def _strict(text: str) -> str:
    """Comments and trailing commas become spaces, so that positions stay the same."""
    for extras in (_COMMENTS, _LAST_COMMAS):
        text = extras.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)
    return text


def loads(text: str) -> Any:
    return json.loads(_strict(text).strip() or "{}")


def with_member(text: str, path: list[str], value: Any) -> str:
    """Raises ValueError if the text is not JSON, or if `path` leads through something other than an object."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _strict(text).strip():
        text = f"{text.rstrip()}{newline}{{}}{newline}".lstrip()
    strict = _strict(text)
    json.loads(strict)
    start = len(strict) - len(strict.lstrip())
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', strict)) else "  "
    for depth, key in enumerate(path, 1):
        if strict[start] != "{":
            raise ValueError(f"{path[depth - 2] if depth > 1 else 'it'} is not a JSON object")
        members, margin = _members(strict, start), newline + indent * depth
        if key in members and depth < len(path) and not strict.startswith("null", members[key][0]):
            start = members[key][0]
            continue
        for inner in reversed(path[depth:]):
            value = {inner: value}
        written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", margin)
        if key in members:
            return text[: members[key][0]] + written + text[members[key][1] :]
        ending = "," if members else newline + indent * (depth - 1)
        return f"{text[: start + 1]}{margin}{json.dumps(key)}: {written}{ending}{text[start + 1 :]}"
    return text


def _members(strict: str, start: int) -> dict[str, tuple[int, int]]:
    """Where each value of the object at `start` begins and ends."""

    def after_gap(position: int) -> int:
        gap = _GAP.match(strict, position)
        return gap.end() if gap else position

    members, position = {}, after_gap(start + 1)
    while strict[position] != "}":
        key, position = _DECODER.raw_decode(strict, position)
        begin = after_gap(position)
        members[key] = begin, _DECODER.raw_decode(strict, begin)[1]
        position = after_gap(members[key][1])
    return members
