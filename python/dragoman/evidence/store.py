"""The one file that holds every build's notebook and evidence."""

import re
import sqlite3
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import InputError
from dragoman.evidence.values import meaning
from dragoman.store.base import StoreFile
from dragoman.text import did_you_mean, one_line

_HASH_NAME = re.compile(r"(?:sha256:)?([0-9a-f]{8,64})", re.I)
_HASH_ID = re.compile("sha256:([0-9a-f]{16,64})")
_FILE = "evidence", "builds"
# The tables that hold the parts of a capture, each with the type of its records.
CAPTURE_PARTS = {
    "capture_artifacts": "capture_artifact",
    "markers": "marker",
    "events": "event",
    "relationships": "relationship",
}


class Build(NamedTuple):
    id: int
    name: str
    sha256: str | None
    label: str
    origin: int | None  # the load address that stored addresses assume; None until a tool names one
    image_base: int | None  # the one that they are shown at when no program is open
    key_digits: int  # how far its exporter pads the addresses in keys
    details: str
    revision: int | None


def name_for(sha256: str) -> str:
    """The id that exporters for IDA, Binary Ninja and Ghidra give a build."""
    return f"sha256:{sha256[:16]}"


class EvidenceStore(StoreFile):
    def __init__(self) -> None:
        super().__init__(*_FILE)

    def _configure(self, connection: sqlite3.Connection) -> None:
        super()._configure(connection)
        connection.execute("PRAGMA cache_size = -65536")
        connection.execute("PRAGMA journal_size_limit = 16777216")  # or the log stays as large as the largest ingest
        connection.create_function("folded", 1, lambda text: text and text.casefold(), deterministic=True)
        connection.create_function("meaning", 1, meaning, deterministic=True)

    def builds(self, where: str = "1", *parameters: object) -> list[Build]:
        return [Build(*row) for row in self.rows(f"SELECT * FROM builds WHERE {where} ORDER BY id", parameters)]

    def find_build(self, name: str, sha256: str | None = None) -> Build | None:
        """Builds with one SHA-256 are one build, whatever each tool calls it."""
        found = self.builds("id = (SELECT build FROM build_names WHERE name = ?)", name)
        if not found and sha256:
            found = self.builds("sha256 = ?", sha256) or self.builds("name = ? AND sha256 IS NULL", name_for(sha256))
        if not found and (hashed := _HASH_ID.fullmatch(name.lower())):
            found = self.builds("sha256 GLOB ?", hashed[1] + "*")
        return found[0] if found else None

    def build(self, typed: str, hidden: Collection[int] = ()) -> Build:
        """By its id, its label or the start of its SHA-256."""
        typed = typed.strip()
        exact = self.find_build(typed)
        found = [exact] if exact else self.builds("folded(label) = ?1 OR folded(name) = ?1", typed.casefold())
        if not found and (hashed := _HASH_NAME.fullmatch(typed)):
            found = self.builds("sha256 GLOB ?", hashed[1].lower() + "*")
        if any(build.id in hidden for build in found):
            raise InputError("That build's program is marked local-only, so its evidence is not shared.")
        if len(found) == 1:
            return found[0]
        names = [build.name for build in found or self.builds() if build.id not in hidden]
        problem = "names several builds" if found else "is not a known build"
        advice = f"Give one of: {', '.join(names[:12])}." if names else "Add one with `dragoman evidence ingest FILE`."
        raise InputError(f"{one_line(typed, 80)} {problem}.{did_you_mean(typed, names)} {advice}")

    def ensure_build(self, name: str, sha256: str | None, label: str, image_base: int | None) -> Build:
        """Adds what was not known of the build, and changes nothing that was."""
        if hashed := _HASH_ID.fullmatch(name.lower()):
            if sha256 and not sha256.startswith(hashed[1]):
                raise InputError(f"The build id {name} is not that of the SHA-256 {sha256}. Correct one of the two.")
            sha256 = hashed[1] if len(hashed[1]) == 64 else sha256
        with self.transaction():
            build = self.find_build(name, sha256)
            if build and sha256 and build.sha256 not in (None, sha256):
                raise InputError(
                    f"The build {one_line(name, 80)} is stored with SHA-256 {build.sha256}, and this says {sha256}. "
                    "Another file is another build: give it an id of its own."
                )
            if build and sha256 and not build.sha256 and (twins := self.builds("sha256 = ?", sha256)):
                raise InputError(
                    f"{one_line(name, 80)} was stored without a SHA-256, and the one given now is that of "
                    f"{twins[0].name}. Use that id."
                )
            sql = "INSERT INTO builds (name, label) VALUES (?, ?)"
            number = build.id if build else self.execute(sql, (name, label)).lastrowid
            self.execute(
                """UPDATE builds SET sha256 = coalesce(sha256, ?1), origin = coalesce(origin, ?2),
                   image_base = coalesce(image_base, ?2), label = iif(label = name, ?3, label) WHERE id = ?4""",
                (sha256, image_base, label, number),
            )
            self.execute("INSERT OR IGNORE INTO build_names VALUES (?, ?)", (name, number))
            return self.builds("id = ?", number)[0]


@lru_cache(maxsize=2)
def _store_at(path: Path) -> EvidenceStore:
    return EvidenceStore()


def open_store() -> EvidenceStore:
    path = StoreFile.path_of(*_FILE)
    if not path.exists():
        _store_at.cache_clear()
    return _store_at(path)
