"""Named tables of program items."""

import json
from typing import Any, NamedTuple

from dragoman.database import Database
from dragoman.errors import InputError
from dragoman.store.base import now
from dragoman.text import did_you_mean

LONGEST_NAME = 100


class Index(NamedTuple):
    id: int
    name: str
    query: str  # one to a line
    script: str
    author: str
    size: int


class Entry(NamedTuple):
    type: str
    address: str  # in its stored form, or empty for an item with none
    key: str
    metadata: dict[str, Any]


def _checked(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"An index needs a name of 1 to {LONGEST_NAME} characters.")
    return name


def _encoded(metadata: dict[str, Any]) -> str:
    try:
        return json.dumps(metadata, allow_nan=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"A column's value cannot be stored: {error}. Give text, a number or a list.") from None


class Indexes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Index]:
        size = "SELECT count(*) FROM index_entries WHERE index_id = indexes.id"
        sql = f"SELECT id, name, query, script, author, ({size}) FROM indexes ORDER BY name"
        return [Index(*row) for row in self._database.rows(sql)]

    def find(self, name: str) -> Index | None:
        return next((index for index in self.all() if index.name.casefold() == _checked(name).casefold()), None)

    def get(self, name: str) -> Index:
        if index := self.find(name):
            return index
        names = [index.name for index in self.all()]
        raise InputError(
            f"There is no index {name!r}.{did_you_mean(name, names)} Indexes: {', '.join(names) or 'none'}."
        )

    def ensure(self, name: str, author: str) -> Index:
        if not self.find(name):
            sql = "INSERT OR IGNORE INTO indexes (name, author, created) VALUES (?, ?, ?)"
            self._database.execute(sql, (_checked(name), author, now()))
        return self.get(name)

    def rename(self, index: Index, name: str) -> None:
        if (other := self.find(name)) and other.id != index.id:
            raise InputError(f"There is already an index {other.name!r}. Choose another name.")
        self._database.execute("UPDATE indexes SET name = ? WHERE id = ?", (_checked(name), index.id))

    def delete(self, index: Index) -> None:
        self._database.execute("DELETE FROM indexes WHERE id = ?", (index.id,))

    def set_source(self, index: Index, query: str = "", script: str = "") -> None:
        self._database.execute("UPDATE indexes SET query = ?, script = ? WHERE id = ?", (query, script, index.id))

    def entries(self, index: Index) -> dict[int, Entry]:
        sql = "SELECT id, type, address, key, metadata FROM index_entries WHERE index_id = ? ORDER BY id"
        return {
            row[0]: Entry(row[1], row[2], row[3], json.loads(row[4])) for row in self._database.rows(sql, (index.id,))
        }

    def columns(self) -> dict[int, list[str]]:
        """The names of each index's metadata columns."""
        found: dict[int, list[str]] = {}
        for index, name in self._database.rows(
            "SELECT DISTINCT index_id, j.key FROM index_entries, json_each(metadata) j"
        ):
            found.setdefault(index, []).append(name)
        return found

    def add(self, index: Index, entries: list[Entry], *, generated: bool) -> None:
        """An entry that is there gains the metadata. One that was ever added by hand outlasts a refresh."""
        sql = """INSERT INTO index_entries (index_id, type, address, key, metadata, generated) VALUES (?, ?, ?, ?, ?, ?)
                 ON CONFLICT (index_id, type, address, key) DO UPDATE
                 SET metadata = json_patch(metadata, excluded.metadata), generated = generated AND excluded.generated"""
        with self._database.transaction():
            rows = [(index.id, *entry[:3], _encoded(entry.metadata), generated) for entry in entries]
            self._database.connection.executemany(sql, rows)

    def set_columns(self, ids: list[int], values: dict[str, Any]) -> None:
        """Which makes the entries the analyst's own, so that they outlast a refresh. None clears a value."""
        sql = """UPDATE index_entries SET metadata = json_patch(metadata, ?), generated = 0
                 WHERE id IN (SELECT value FROM json_each(?))"""
        self._database.execute(sql, (_encoded(values), json.dumps(ids)))

    def replace_generated(self, index: Index, entries: list[Entry]) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM index_entries WHERE index_id = ? AND generated", (index.id,))
            self.add(index, entries, generated=True)

    def remove(self, ids: list[int]) -> list[Any]:
        """Returns what `restore` takes."""
        sql = "DELETE FROM index_entries WHERE id IN (SELECT value FROM json_each(?)) RETURNING *"
        return self._database.rows(sql, (json.dumps(ids),))

    def restore(self, removed: list[Any]) -> None:
        sql = "INSERT OR IGNORE INTO index_entries SELECT ?1, id, ?3, ?4, ?5, ?6, ?7 FROM indexes WHERE id = ?2"
        with self._database.transaction():
            self._database.connection.executemany(sql, removed)
