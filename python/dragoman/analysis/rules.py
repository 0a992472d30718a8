"""The data files that drive the analyses. A file of the same name in `DRAGOMAN_HOME/rules` adds to one."""

import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any

from dragoman import paths
from dragoman.errors import InputError
from dragoman.text import did_you_mean

Rules = dict[str, Any]


def load(name: str) -> Rules:
    own = paths.home() / "rules" / f"{name}.toml"
    return _load(name, own, own.read_bytes() if own.exists() else b"")


@lru_cache(maxsize=8)
def _load(name: str, own: Path, content: bytes) -> Rules:
    shipped = tomllib.loads((Path(__file__).with_name("data") / f"{name}.toml").read_text("utf-8"))
    try:
        return _merged(shipped, tomllib.loads(content.decode("utf-8-sig")), "")
    except ValueError as error:
        raise InputError(f"{own} cannot be used: {error}. Correct or remove it.") from None


def _merged(shipped: Rules, own: Rules, where: str) -> Rules:
    """A new entry of a table must look like the shipped ones: only their keys, and all that they share."""
    merged = dict(shipped)
    for key, value in own.items():
        siblings = list(shipped.values()) if where else []
        if key in shipped:
            merged[key] = _checked(shipped[key], value, f"{where}{key}")
        elif siblings and all(isinstance(sibling, dict) for sibling in siblings):
            template = {name: part for sibling in siblings for name, part in sibling.items()}
            _checked(template, value, f"{where}{key}")
            if missing := [name for name in template if name not in value and all(name in s for s in siblings)]:
                raise ValueError(f"{where}{key} needs {' and '.join(missing)}")
            merged[key] = value
        else:
            raise ValueError(f"there is no key {where}{key}.{did_you_mean(key, shipped)}".rstrip(".?"))
    return merged


def _checked(shipped: Any, value: Any, where: str) -> Any:
    if type(value) is not type(shipped) and {type(value), type(shipped)} != {int, float}:
        raise ValueError(f"{where} must be {_KINDS[type(shipped)]}")
    if isinstance(value, list) and shipped:
        return [_checked(shipped[0], item, f"each item of {where}") for item in value]
    return _merged(shipped, value, f"{where}.") if isinstance(value, dict) else value


_KINDS = {int: "a number", float: "a number", str: "text", bool: "true or false", list: "a list", dict: "a table"}
