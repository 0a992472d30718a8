"""Keeps the index's parts in the facts file, for the next process. A part is a dataclass of lists and arrays."""

import io
import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.facts.file import Facts
from dragoman.knowledge.files import FOLDER

_TABLE = "CREATE TABLE IF NOT EXISTS search_cache (name TEXT PRIMARY KEY, version, lists, arrays)"


@cache
def _builder() -> int:
    """What other code or other knowledge built is of no use."""
    paths = [*Path(__file__).parent.glob("*.py"), *FOLDER.parent.glob("*.py"), *FOLDER.glob("*.t*")]
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(paths)))


def read(facts: Facts, name: str, kind: Any) -> tuple[list[int], Any] | None:
    if not facts.value("SELECT 1 FROM sqlite_master WHERE name = 'search_cache'"):
        return None
    for version, lists, arrays in facts.rows("SELECT version, lists, arrays FROM search_cache WHERE name = ?", (name,)):
        check, *stamps = json.loads(version)
        if check == zlib.crc32(arrays, _builder()):
            values, stream = json.loads(lists), io.BytesIO(arrays)
            return stamps, kind(*(values[f.name] if f.name in values else np.load(stream) for f in fields(kind)))
    return None


def write(facts: Facts, parts: dict[str, tuple[list[int], Any]]) -> bool:
    """False if another writer has the file, since a search does not wait for one."""
    try:
        with closing(sqlite3.connect(f"{facts.path.absolute().as_uri()}?mode=rw", timeout=0, uri=True)) as connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(_TABLE)
                for name, (stamps, part) in parts.items():
                    lists, arrays = _packed(part)
                    row = name, json.dumps([zlib.crc32(arrays, _builder()), *stamps]), lists, arrays
                    connection.execute("REPLACE INTO search_cache VALUES (?, ?, ?, ?)", row)
    except sqlite3.OperationalError:
        return False
    return True


def _packed(part: Any) -> tuple[str, bytes]:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    stream = io.BytesIO()
    for value in values.values():
        if isinstance(value, np.ndarray):
            np.save(stream, value)
    return json.dumps({name: value for name, value in values.items() if isinstance(value, list)}), stream.getvalue()
