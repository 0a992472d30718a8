"""The facts file, and the look-ups that every reader needs."""

import json
import sqlite3
import zlib
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dragoman.addresses import AddressMap, Space
from dragoman.database import Database, is_damage

_SCHEMA = Path(__file__).with_name("schema.sql").read_text("utf-8")
# Raise this when the same tables would be filled differently.
_EXTRACTION = 2
FORMAT = f"{zlib.crc32(_SCHEMA.encode(), _EXTRACTION):08x}"

DETAIL_TABLES = ("code", "variables", "instructions", "constants", "arguments", "indirect_calls")
FLOW_TABLES = ("flows", "blocks", "block_edges", "pcode")
HAS_CODE = "library IS NULL AND thunk IS NULL"


class Function(NamedTuple):
    address: int
    name: str
    namespace: str
    source: str
    signature: str
    size: int
    thunk: int | None
    library: str | None

    @property
    def qualified(self) -> str:
        return f"{self.namespace}::{self.name}" if self.namespace else self.name


class Global(NamedTuple):
    address: int
    end: int
    type: str
    text: str | None


class Facts(Database):
    """Three stamps in `meta` say what is current: `structure`, `details` and `saved`.

    `structure` changes whenever a table that is read from the program does. `details` changes whenever a function's
    details are added or dropped. `saved` is the save stamp of the program that these facts describe.
    """

    durable = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._cache: dict[str, tuple[Any, Any]] = {}
        self._forget_deleted_file()
        try:
            self._create()
            self.rows("SELECT * FROM meta")
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            self.delete()
            self._create()

    def _forget_deleted_file(self) -> None:
        """Connections to a deleted or emptied file may still hold its locks and journal, which must not be shared."""

        def is_gone() -> bool:
            return Path(f"{self.path}-shm").exists() and not (self.path.exists() and self.path.stat().st_size)

        if is_gone():
            from filelock import FileLock

            with FileLock(f"{self.path}.lock"):
                for suffix in ("", "-wal", "-shm") if is_gone() else ():
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def is_intact(self) -> bool:
        try:
            for table in self.column("SELECT name FROM sqlite_master WHERE type = 'table'"):
                deque(self.execute(f"SELECT * FROM {table}"), maxlen=0)
            return self.value("PRAGMA integrity_check(1)") == "ok"
        except sqlite3.DatabaseError:
            return False

    def _create(self) -> None:
        exists = "SELECT 1 FROM sqlite_master WHERE name = 'meta'"
        if not self.value(exists):
            with self.transaction():
                if not self.value(exists):
                    self.run_script(_SCHEMA)

    def _configure(self, connection: sqlite3.Connection) -> None:
        super()._configure(connection)
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA cache_size = -65536")

    def set_up_once(self, set_up: Callable[[sqlite3.Connection], None]) -> None:
        """Give this thread's connection its temporary tables and functions."""
        done = vars(self._local).setdefault("set_up", set())
        if set_up not in done:
            set_up(self.connection)
            done.add(set_up)

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", (key,))

    def set_meta(self, key: str, value: Any) -> None:
        self.insert("meta", [(key, value)])

    def touch(self, *stamps: str) -> None:
        for stamp in stamps:
            self.execute("INSERT OR REPLACE INTO meta VALUES (?, random())", (stamp,))

    def cached[T](self, name: str, stamps: tuple[str, ...], compute: Callable[[], T]) -> T:
        """What `compute` gives, kept in memory until one of the `meta` entries in `stamps` changes."""
        version = [self.meta(stamp) for stamp in stamps]
        kept = self._cache.get(name)
        if kept is None or kept[0] != version:
            kept = self._cache[name] = version, compute()
        return kept[1]

    @property
    def about(self) -> dict[str, Any]:
        return self.cached("about", ("about-stamp",), lambda: json.loads(self.meta("about") or "{}"))

    @property
    def addresses(self) -> AddressMap:
        def read() -> AddressMap:
            return AddressMap([Space(*space) for space in self.about["spaces"]], self.about["image_base"])

        return self.cached("addresses", ("about-stamp",), read)

    @property
    def has_underscores(self) -> bool:
        """Whether the compiler puts an underscore before each C name, which people leave out."""
        about = self.about
        return "Mach-O" in about["format"] or ("(PE)" in about["format"] and about["pointer_size"] == 4)

    def function_at(self, address: int) -> Function | None:
        rows = self.rows(f"SELECT {', '.join(Function._fields)} FROM functions WHERE address = ?", (address,))
        return Function(*rows[0]) if rows else None

    def function_containing(self, address: int) -> Function | None:
        rows = self.rows(
            "SELECT function, end FROM ranges WHERE address <= ? ORDER BY address DESC LIMIT 1", (address,)
        )
        return self.function_at(rows[0][0]) if rows and address <= rows[0][1] else None

    def global_containing(self, address: int) -> Global | None:
        sql = "SELECT address, end, type, text FROM globals WHERE address <= ? ORDER BY address DESC LIMIT 1"
        return next((Global(*row) for row in self.rows(sql, (address,)) if address <= row[1]), None)

    def section_containing(self, address: int) -> dict[str, Any] | None:
        return next(iter(self.records("SELECT * FROM sections WHERE ? BETWEEN address AND end", (address,))), None)

    def stub_for(self, address: int) -> int:
        """For an import, the stub that the code calls, where there is one. Anything else stands for itself."""
        sql = """SELECT stub.address FROM functions AS stub JOIN functions AS real ON real.address = stub.thunk
                 WHERE stub.thunk = ? AND real.library IS NOT NULL ORDER BY stub.size DESC, stub.address"""
        return next(iter(self.column(sql, (address,))), address)

    def name_at(self, address: int) -> str:
        """The function's or primary symbol's name, or nothing."""
        if function := self.function_at(address):
            return function.qualified
        return self.value("SELECT name FROM symbols WHERE address = ? AND is_primary", (address,)) or ""

    def read(self, address: int, length: int) -> bytes:
        """Fewer bytes than asked for where initialised memory ends."""
        found = b""
        sql = """SELECT substr(bytes, :at - address + 1, :wanted) FROM memory
                 WHERE address = (SELECT max(address) FROM memory WHERE address <= :at) AND end >= :at"""
        while len(found) < length:
            part = self.value(sql, {"at": address + len(found), "wanted": length - len(found)})
            if not part:
                break
            found += part
        return found

    def without_details(self) -> list[int]:
        """The largest first, so that no worker is left alone with a long one at the end."""
        missing = "address NOT IN (SELECT function FROM code)"
        return self.column(f"SELECT address FROM functions WHERE {HAS_CODE} AND {missing} ORDER BY size DESC")

    def pending(self) -> int:
        """How many functions have no pseudo-C yet."""
        sql = f"SELECT count(*) FROM functions WHERE {HAS_CODE} AND address NOT IN (SELECT function FROM code)"
        return self.cached("pending", ("structure", "details"), lambda: self.value(sql))
