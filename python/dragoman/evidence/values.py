"""The value that a claim gives a property. Claims that differ in it contradict each other."""

import json
import re
from typing import Any

_WHOLE_NUMBER = re.compile(r"-?(0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,19})", re.I)


def canonical(value: Any) -> str:
    """The JSON that is stored."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return json.dumps(whole, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def from_typed(value: Any) -> Any:
    """A whole number or a truth value where text spells one."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text, 0)
    return {"true": True, "false": False}.get(text.lower(), text)


def meaning(stored: str | None) -> str | None:
    """The same for `7`, `"7"` and `"0x7"`. An imported value is stored as its tool wrote it, so that it leaves so."""
    if not stored or not stored.startswith('"'):
        return stored
    value = from_typed(json.loads(stored))
    return value if isinstance(value, str) else canonical(value)
