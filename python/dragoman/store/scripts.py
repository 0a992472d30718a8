"""Scripts with their revisions, approvals, and the slots for active tools."""

import hashlib
from typing import NamedTuple

from dragoman.database import Database
from dragoman.store.base import StoreFile, now

PROGRAM, SHARED, SHIPPED = "program", "shared", "shipped"
_CURRENT = "NOT retired AND revision = (SELECT max(revision) FROM script_revisions WHERE name = s.name)"


class Script(NamedTuple):
    name: str
    description: str
    source: str
    flat_api: bool = False  # runs outside the sandbox, once approved
    author: str = ""
    created: str = ""
    revision: int = 0
    scope: str = PROGRAM

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()


class Shelf:
    """The scripts of one program, or the shared ones."""

    def __init__(self, database: Database, scope: str) -> None:
        self._database = database
        self.scope = scope

    def _select(self, condition: str, *values: str) -> list[Script]:
        sql = f"""SELECT name, description, source, flat_api, author, created, revision FROM script_revisions AS s
                  WHERE {condition} ORDER BY name, revision"""
        rows = self._database.records(sql, values)
        return [Script(flat_api=bool(row.pop("flat_api")), **row, scope=self.scope) for row in rows]

    def all(self) -> list[Script]:
        return self._select(_CURRENT)

    def find(self, name: str) -> Script | None:
        return next(iter(self._select(f"name = ? AND {_CURRENT}", name)), None)

    def revisions(self, name: str) -> list[Script]:
        """Oldest first, even of a script that has been retired."""
        return self._select("name = ?", name)

    def save(self, script: Script) -> Script:
        """Adds a revision, unless nothing has changed."""
        with self._database.transaction():
            if (current := self.find(script.name)) and current[:4] == script[:4]:
                return current
            saved = script._replace(created=now(), revision=len(self.revisions(script.name)) + 1, scope=self.scope)
            self._database.insert("script_revisions", [(saved.name, saved.revision, *saved[1:6], False)])
        return saved

    def retire(self, name: str) -> None:
        self._database.execute("UPDATE script_revisions SET retired = 1 WHERE name = ?", (name,))


class SharedStore(StoreFile):
    """This user's own, and never part of an export."""

    def __init__(self) -> None:
        super().__init__("library", "scripts")

    def is_approved(self, script: Script) -> bool:
        return bool(self.value("SELECT 1 FROM approvals WHERE digest = ?", (script.digest,)))

    def set_approved(self, script: Script, approved: bool) -> None:
        if approved:
            self.insert("approvals", [(script.digest, now())])
        else:
            self.execute("DELETE FROM approvals WHERE digest = ?", (script.digest,))


class Slot(NamedTuple):
    name: str
    pinned: bool
    used: int


class Slots:
    _NEXT_USE = "(SELECT coalesce(max(used), 0) + 1 FROM tool_slots)"

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Slot]:
        """In the order they were filled, which keeps a provider's prompt cache valid."""
        rows = self._database.rows("SELECT name, pinned, used FROM tool_slots ORDER BY id")
        return [Slot(name, bool(pinned), used) for name, pinned, used in rows]

    def add(self, name: str) -> None:
        self._database.execute("INSERT OR IGNORE INTO tool_slots (name, pinned, used) VALUES (?, 0, 0)", (name,))
        self.touch(name)

    def touch(self, name: str) -> None:
        if self._database.value("SELECT 1 FROM tool_slots WHERE name = ?", (name,)):
            self._database.execute(f"UPDATE tool_slots SET used = {self._NEXT_USE} WHERE name = ?", (name,))

    def set_pinned(self, name: str, pinned: bool) -> None:
        self._database.execute("UPDATE tool_slots SET pinned = ? WHERE name = ?", (pinned, name))

    def remove(self, name: str) -> None:
        self._database.execute("DELETE FROM tool_slots WHERE name = ?", (name,))
