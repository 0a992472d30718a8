"""Keeps what the analysis derives. An entry is keyed by a hash of what it came from, so none goes stale."""

import hashlib
import pickle
import sqlite3
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from dragoman import paths
from dragoman.database import Database, is_damage

_TABLE = """CREATE TABLE IF NOT EXISTS entries (
                kind TEXT, address INTEGER, key BLOB, value BLOB, PRIMARY KEY (kind, address))"""
_SOURCES = (
    "analysis/flow/*.py", "analysis/formats.py", "analysis/libc.py", "analysis/vectors.py", "engine/java/raw_pcode.py",
    "knowledge/apis.py", "knowledge/data/apis-*.tsv",
)  # fmt: skip


def digest(*parts: Any) -> bytes:
    hasher = hashlib.blake2b(digest_size=16)
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
        hasher.update(b"\0")
    return hasher.digest()


@cache
def code_version() -> bytes:
    """Of the files that decide what the analysis finds."""
    package = Path(__file__).parents[2]
    return digest(*(path.read_bytes() for pattern in _SOURCES for path in sorted(package.glob(pattern))))


class Cache(Database):
    """One entry for each kind and address. The file can be deleted at any time."""

    durable = False
    is_frozen = False  # it then takes no more entries

    def __init__(self, program: str) -> None:
        super().__init__(paths.private_folder(paths.home() / "facts") / f"flow-{digest(program).hex()[:16]}.sqlite")
        self._use(_TABLE, ())

    def _use(self, sql: str, parameters: tuple[Any, ...]) -> Any:
        """A damaged file is started afresh."""
        try:
            return self.value(sql, parameters)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        self.delete()
        self.execute(_TABLE)
        return self.value(sql, parameters)

    def get(self, kind: str, address: int, key: bytes) -> Any:
        stored = self._use("SELECT value FROM entries WHERE kind = ? AND address = ? AND key = ?", (kind, address, key))
        try:
            return None if stored is None else pickle.loads(zlib.decompress(stored))
        except zlib.error:  # its checksum has found damage
            return None

    def put(self, kind: str, address: int, key: bytes, value: Any) -> None:
        if not self.is_frozen:
            row = kind, address, key, zlib.compress(pickle.dumps(value), 1)
            self._use("REPLACE INTO entries VALUES (?, ?, ?, ?)", row)
