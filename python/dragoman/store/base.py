"""A store file with numbered migrations and a backup before each."""

import sqlite3
from datetime import UTC, datetime
from pathlib import Path

from dragoman import paths
from dragoman.database import Database, is_damage
from dragoman.errors import DragomanError

MIGRATIONS = Path(__file__).with_name("migrations")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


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
            if not is_new:
                backup = Database(self.path.with_suffix(f".v{version}.backup"))
                self.copy_to(backup)
                backup.close()
            with self.transaction():
                if self._version() == version:  # or another process was first
                    self.run_script(scripts[version].read_text("utf-8"))
                    self.execute(f"PRAGMA user_version = {version + 1}")

    def outside_writes(self) -> int:
        """Differs after another thread or process has written."""
        return self.value("PRAGMA data_version")
