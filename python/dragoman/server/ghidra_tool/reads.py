"""The actions that only read. They answer from the facts, and ask Ghidra for the few things that those leave out."""

import base64
import itertools
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dragoman.engine.records import FunctionDetails
from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.facts.file import Function
from dragoman.patterns import LONGEST_PATTERN, compile_pattern
from dragoman.server.ghidra_tool.request import Operation, hex_bytes
from dragoman.server.ghidra_tool.shapes import Shapes, qualified
from dragoman.task import Task
from dragoman.tools.call import Call

if TYPE_CHECKING:
    from dragoman.engine.java.listings import Listings

Rows = list[dict[str, Any]]

_MOST_SCANNED = 64 << 20
_DECOMPILE_SECONDS = 60
_IN_ORDER = "ORDER BY address < 0, address"  # keys are signed


class Reads:
    """Each public method is the action of its name."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._facts = call.workspace.facts
        self._shapes = Shapes(self._facts)
        self._address = self._shapes.address

    def _page(self, sql: str, given: Operation, *parameters: Any) -> list[Any]:
        page = given.page()
        return self._facts.rows(f"{sql} LIMIT ? OFFSET ?", (*parameters, page.stop - page.start, page.start))

    def _matching(self, name: str, rows: Callable[[], list[Any]], given: Operation) -> list[Any]:
        """A page of the rows whose first column holds the query, in any letter case."""
        lowered = self._facts.cached(f"ghidra-{name}", ("structure",), lambda: [(r[0].lower(), r) for r in rows()])
        query, page = given.query.lower(), given.page()
        return list(itertools.islice((row for text, row in lowered if query in text), page.start, page.stop))

    @contextmanager
    def _listings(self) -> Iterator[Listings]:
        with self._call.workspace.engine(self._call.task) as engine:
            from dragoman.engine.java.listings import Listings

            yield engine.part(Listings)

    def info(self, given: Operation) -> dict[str, Any]:
        facts, about = self._facts, self._facts.about
        spans = facts.rows(f"SELECT address, end FROM sections {_IN_ORDER}")
        location = self._call.workspace.location
        return {
            "name": about["name"],
            "executablePath": str(location.binary) if location and location.binary else "",
            **{key: about[key] for key in ("format", "md5", "sha256", "language", "compiler")},
            "imageBase": self._address(facts.addresses.key(0, about["image_base"])),
            "minAddress": self._address(spans[0][0]),
            "maxAddress": self._address(spans[-1][1]),
            "pointerSize": about["pointer_size"],
            "functionCount": facts.value("SELECT count(*) FROM functions"),
            "symbolCount": facts.value("SELECT count(*) FROM symbols"),
        }

    def memory_blocks(self, given: Operation) -> Rows:
        sql = f"SELECT name, address, end, initialized, permissions FROM sections {_IN_ORDER}"
        return [
            {"name": name, "start": self._address(start), "end": self._address(end), "size": end - start + 1}
            | {"initialized": bool(initialized)}
            | {
                word: letter in allowed
                for word, letter in zip(("read", "write", "execute", "volatile"), "rwxv", strict=True)
            }
            for name, start, end, initialized, allowed in self._page(sql, given)
        ]

    def entry_points(self, given: Operation) -> Rows:
        return [{"address": row["address"], "name": row["name"]} for row in self.exports(given)]

    def exports(self, given: Operation) -> Rows:
        sql = f"SELECT address, name, namespace, kind, source FROM symbols WHERE exported AND is_primary {_IN_ORDER}"
        every = "SELECT name, namespace FROM symbols WHERE address = ? ORDER BY NOT is_primary"
        return [
            {"address": self._address(address), "name": qualified(name, namespace), "type": kind.title()}
            | {"source": source.upper(), "symbols": [qualified(*row) for row in self._facts.rows(every, (address,))]}
            for address, name, namespace, kind, source in self._page(sql, given)
        ]

    def functions(self, given: Operation) -> Rows:
        def named() -> list[tuple[str, int]]:
            sql = f"SELECT {', '.join(Function._fields)} FROM functions WHERE library IS NULL {_IN_ORDER}"
            return [(self._shapes.name(Function(*row)), row[0]) for row in self._facts.rows(sql)]

        return [self._shapes.function(address) for _, address in self._matching("functions", named, given)]

    def function(self, given: Operation) -> dict[str, Any]:
        return self._shapes.function(self._shapes.target_function(given).address)

    def imports(self, given: Operation) -> Rows:
        sql = "SELECT address, library, name FROM functions WHERE library IS NOT NULL ORDER BY address"
        return [
            self._shapes.function(address) | {"library": library, "label": name}
            for address, library, name in self._page(sql, given)
        ]

    def call_graph(self, given: Operation) -> dict[str, Any]:
        function = self._shapes.target_function(given)
        real = function.address if function.thunk is None else function.thunk
        callers = self._page("SELECT DISTINCT caller FROM calls WHERE callee = ? ORDER BY 1", given, real)
        callees = self._page("SELECT DISTINCT callee FROM calls WHERE caller = ? ORDER BY 1", given, real)
        return {
            "function": self._shapes.function(function.address),
            "callers": [self._shapes.function(address) for (address,) in callers],
            "callees": [self._shapes.function(address) for (address,) in callees],
        }

    def _details(self, function: Function, given: Operation) -> FunctionDetails:
        workspace, task = self._call.workspace, self._call.task
        if function.library is not None:
            raise InputError(
                f"{function.name} is imported from {function.library}, so its code is not in this program."
            )
        if self._facts.value("SELECT error = '' FROM code WHERE function = ?", (function.address,)):
            return workspace.code(function.address, task)
        seconds, limited = given.seconds or _DECOMPILE_SECONDS, Task()
        timer = threading.Timer(seconds, limited.cancel)
        with workspace.engine(task), task.interrupting(limited.cancel):  # starting Ghidra is not on the clock
            timer.start()
            try:
                return workspace.code(function.address, limited)
            except Cancelled:
                task.check()
                raise DragomanError(
                    f"{function.name} did not decompile in {seconds} s. Raise timeoutSeconds."
                ) from None
            finally:
                timer.cancel()

    def decompile(self, given: Operation) -> dict[str, Any]:
        function = self._shapes.target_function(given)
        details = self._details(function, given)
        if details.error:
            raise DragomanError(f"{function.name} did not decompile: {details.error}. Use action=disassemble.")
        heading = re.sub(r"/\*.*?\*/|^\s*//.*?$", "", details.code.partition("\n{")[0], flags=re.S | re.M)
        signature = re.sub(r"\s*\n\s*", lambda gap: " " * (heading[gap.start() - 1] not in ",("), heading).strip()
        entry = self._address(function.address)
        return {"name": self._shapes.name(function), "entry": entry, "signature": f"{signature};", "code": details.code}

    def disassemble(self, given: Operation) -> Rows:
        function = self._shapes.target_function(given) if (given.address + given.name).strip() else None
        sql = "SELECT address, length, text FROM instructions WHERE function = ? ORDER BY address"
        rows = self._page(sql, given, function.address) if function else []
        if not rows:
            with self._listings() as listings:
                rows = listings.instructions(function.address if function else None, given.page(), self._call.task)
        return [
            {"address": self._address(address), "mnemonic": text.partition(" ")[0], "text": text}
            | {"bytes": self._facts.read(address, length).hex()}
            for address, length, text in rows
        ]

    def strings(self, given: Operation) -> Rows:
        sql = f"SELECT text, address, end FROM data WHERE text IS NOT NULL {_IN_ORDER}"
        return [
            {"address": self._address(address), "length": end - address + 1, "value": text}
            for text, address, end in self._matching("strings", lambda: self._facts.rows(sql), given)
        ]

    def data(self, given: Operation) -> Rows:
        starts = self._page(f"SELECT address FROM data {_IN_ORDER}", given)
        with self._listings() as listings:
            return listings.data([start for (start,) in starts])

    def symbols(self, given: Operation) -> Rows:
        def named() -> list[tuple[str, int]]:
            with self._listings() as listings:
                return listings.symbol_names()

        numbers = [number for _, number in self._matching("symbols", named, given)]
        with self._listings() as listings:
            return listings.symbols(numbers)

    def references(self, given: Operation) -> Rows:
        target = self._shapes.target(given)
        with self._listings() as listings:
            return listings.references(target, given.direction, given.page())

    def analysis_options(self, given: Operation) -> dict[str, str]:
        with self._listings() as listings:
            return listings.analysis_options()

    def memory(self, given: Operation) -> dict[str, Any]:
        start = self._shapes.target(given)
        data = self._facts.read(start, given.length)
        return {
            "address": self._address(start),
            "length": len(data),
            "truncated": len(data) < given.length,
            "hex": data.hex(),
            "base64": base64.b64encode(data).decode(),
        }

    def search_bytes(self, given: Operation) -> dict[str, Any]:
        return self._search(hex_bytes(given.pattern, wildcards=True), given.limit or 100)

    def search_text(self, given: Operation) -> dict[str, Any]:
        return self._search(list(given.query.encode()), given.limit or 100)

    def _search(self, pattern: list[int | None], limit: int) -> dict[str, Any]:
        matches: Rows = []
        scanned, truncated = 0, False
        for start, end in self._facts.rows(f"SELECT address, end FROM sections WHERE initialized {_IN_ORDER}"):
            if truncated or len(matches) == limit:
                break
            truncated = end - start + 1 > _MOST_SCANNED - scanned
            sql = "SELECT bytes FROM memory WHERE address BETWEEN ? AND ? ORDER BY address"
            chunks = self._facts.column(sql, (start, min(end, start + _MOST_SCANNED - scanned)))
            data = b"".join(chunks)[: _MOST_SCANNED - scanned]
            found = itertools.islice(occurrences(pattern, data, self._call.task), limit - len(matches))
            matches += [{"address": self._address(start + offset)} for offset in found]
            scanned += len(data)
        return {"matches": matches, "scannedBytes": scanned, "truncated": truncated}


def occurrences(pattern: list[int | None], data: bytes, task: Task) -> Iterator[int]:
    """Overlapping ones too. A pattern may be longer than a regular expression may, so that only finds its start."""
    start = "".join("." if byte is None else f"\\x{byte:02x}" for byte in pattern[: LONGEST_PATTERN // 4 - 1])
    search, size = compile_pattern(f"(?s){start}".encode(), latin1=True).search, len(pattern)
    mask = int.from_bytes(bytes(0 if byte is None else 255 for byte in pattern))
    wanted, at = int.from_bytes(bytes(byte or 0 for byte in pattern)), 0
    while (found := search(data, at)) and found.start() + size <= len(data):
        task.check()
        if int.from_bytes(data[found.start() : found.start() + size]) & mask == wanted:
            yield found.start()
        at = found.start() + 1
