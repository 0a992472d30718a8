"""A store file with numbered migrations and a backup before each."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dragoman import paths
from dragoman.database import Database, is_damage
from dragoman.errors import DragomanError

MIGRATIONS = Path(__file__).with_name("migrations")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def row_id(typed: int) -> int:
    """A number that is too large for SQLite to look for becomes one that no row has."""
    return typed if abs(typed) < 1 << 63 else 0


class StoreFile(Database):
    """`kind` names both its folder of migrations, NNN_what.sql, and the folder that it lives in."""

    def __init__(self, kind: str, name: str, migrations: Path = MIGRATIONS) -> None:
        super().__init__(self.path_of(kind, name))
        try:
            self._migrate(sorted((migrations / kind).glob("*.sql")))
        except sqlite3.DatabaseError as error:
            damaged = "Restore it from a backup, or move it aside."
            advice = damaged if is_damage(error) else "Check free disk space and permissions."
            raise DragomanError(f"{self.path} did not open: {error}. It is unchanged. {advice}") from error

    @staticmethod
    def path_of(kind: str, name: str) -> Path:
        safe_name = "".join(letter for letter in name if letter.isalnum())  # a project file supplies it
        return paths.private_folder(paths.home() / "store" / kind) / f"{safe_name}.sqlite"

    def _version(self) -> int:
        return self.value("PRAGMA user_version")

    def _migrate(self, scripts: list[Path]) -> None:
        if self._version() > len(scripts):
            raise DragomanError(f"{self.path} was written by a newer Dragoman. Upgrade Dragoman to open it.")
        is_new = self._version() == 0
        while (version := self._version()) < len(scripts):
            with self.transaction():
                if self._version() == version:  # or another process was first
                    if not is_new:
                        self._back_up(version)
                    self.run_script(scripts[version].read_text("utf-8"))
                    self.execute(f"PRAGMA user_version = {version + 1}")

    def _back_up(self, version: int) -> None:
        """SQLite does not copy from a connection that is writing, so a second one reads."""
        backup = Database(self.path.with_suffix(f".v{version}.backup"))
        with closing(Database(self.path)) as reader, closing(backup):
            reader.copy_to(backup)

    def add_row(self, table: str, columns: Mapping[str, Any]) -> int:
        """Returns its id."""
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self.execute(sql, list(columns.values())).lastrowid or 0

    def outside_writes(self) -> int:
        """Differs after another thread or process has written."""
        return self.value("PRAGMA data_version")
