"""Facts for a build that is known only from imported records, so that BNQL runs on it as on a Ghidra program."""

import json
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from dragoman import paths
from dragoman.addresses import EXTERNAL, AddressMap, Space, signed, unsigned
from dragoman.engine.projects import short_hash
from dragoman.errors import InputError
from dragoman.evidence.graph import CALLS
from dragoman.evidence.scope import Scope
from dragoman.facts.file import FORMAT, Facts
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.workspace.base import Workspace

_SPACES = [Space("ram"), Space(EXTERNAL, loaded=False)]
_USES = {"reads": "read", "loads": "read", "writes": "write", "stores": "write"}
_NO_USES = ("contains", "control_flow", "inherits", "vtable_slot")
_BATCH = 10_000


class ImportedWorkspace(Workspace):
    waits_for_details = False

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self._scope = scope
        folder = paths.private_folder(paths.home() / "facts")
        self.facts = Facts(folder / f"imported-{short_hash(scope.name)}-{FORMAT}.sqlite")
        self.store = ProgramStore(f"build{short_hash(scope.name)}")
        self.refresh(Task())

    def refresh(self, task: Task) -> None:
        stamp = repr(self._scope.build)
        if self.facts.meta("saved") != stamp:
            with self.facts.transaction():
                for table in self.facts.column("SELECT name FROM sqlite_master WHERE type = 'table'"):
                    self.facts.execute(f"DELETE FROM {table}")
                _fill(self.facts, self._scope)
                self.facts.set_meta("saved", stamp)
                self.facts.touch("about-stamp", "structure", "details")

    def engine(self, task: Task) -> NoReturn:
        raise InputError("That needs Ghidra, and this build is known only from imported records. Give --program.")

    def editing(self, task: Task) -> AbstractContextManager[Any]:
        return self.engine(task)

    def fill_details(self, functions: list[int], task: Task, workers: int = 0) -> None:
        """There is no more than was imported."""

    def coverage(self, pending: int) -> list[str]:
        return ["This build is known only from imported records, so its code is searched as far as they hold it."]

    def close(self) -> None:
        self.facts.close()
        self.store.close()


def _fill(facts: Facts, scope: Scope) -> None:
    assert scope.build
    base = unsigned(scope.frame.image_base or 0)
    about: dict[str, Any] = dict.fromkeys(("format", "language", "compiler", "md5", "ghidra"), "")
    about |= {"name": scope.build.label, "sha256": scope.build.sha256 or "", "notes": {}, "edit_marks": {}}
    about |= {"spaces": _SPACES, "image_base": base, "pointer_size": 8, "big_endian": False, "analysed": True}
    facts.set_meta("about", json.dumps(about))
    addresses = _fill_entities(facts, scope, AddressMap(_SPACES, base))
    sql = "SELECT source, kind, target, source_address FROM edges WHERE build = ?"
    edges, shift = scope.store.execute(sql, (scope.id,)), scope.frame.shift
    while batch := edges.fetchmany(_BATCH):
        joined = [
            (addresses[source], kind, addresses[target], addresses[source] if at is None else signed(at + shift))
            for source, kind, target, at in batch
            if source in addresses and target in addresses
        ]  # fmt: skip
        facts.insert(
            "call_sites", [(at, caller, callee, "direct") for caller, how, callee, at in joined if how in CALLS]
        )
        used = [row for row in joined if row[1] not in (*CALLS, *_NO_USES)]
        facts.insert("uses", [(user, target, at, _USES.get(how, "data")) for user, how, target, at in used])
        facts.insert("bases", [(derived, base) for derived, how, base, _ in joined if how == "inherits"])
        facts.insert("slots", [(table, at - table, to) for table, how, to, at in joined if how == "vtable_slot"])


def _fill_entities(facts: Facts, scope: Scope, spaces: AddressMap) -> dict[str, int]:
    """Returns each key's address. An import or a class that has none is given one in the space for externals."""
    addresses: dict[str, int] = {}
    sql = """SELECT stable_key, kind, coalesce(name, stable_key), address, coalesce(size, 0), coalesce(namespace, ''),
                 coalesce(signature, ''), coalesce(decompiler, (
                     SELECT json_extract(details, '$.text') FROM slices
                     WHERE build = e.build AND entity_key = stable_key
                     AND kind IN ('decompiler', 'pseudocode', 'hlil')))
             FROM entities AS e WHERE build = ? AND kind != 'basic_block'"""
    entities = scope.store.execute(sql, (scope.id,))
    while batch := entities.fetchmany(_BATCH):
        tables: dict[str, list[tuple[Any, ...]]] = {}
        for key, kind, name, stored, size, namespace, signature, code in batch:
            at = addresses[key] = (
                spaces.key(1, len(addresses)) if stored is None else signed(stored + scope.frame.shift)
            )
            end, library = min(at + max(size, 1) - 1, (1 << 63) - 1), "<EXTERNAL>" if kind == "import" else None
            rows: dict[str, tuple[Any, ...]] = {}
            if kind in ("function", "method", "import"):
                rows["functions"] = at, name, namespace, "imported", signature, size, None, library, 0, "", None, "", ""
                rows["symbols"] = at, name, namespace, "import" if library else "function", "imported", 1, 0, library
                rows |= {} if library else {"ranges": (at, at, end)}
                rows |= {"code": (at, "", code)} if code else {}
            elif kind in ("type", "enum", "class"):
                rows["types"] = key.removeprefix("type:"), name, kind, size, signature
                rows |= {"classes": (at, name)} if kind == "class" else {}
            elif kind == "string":
                rows["globals"] = at, end, "string", None, name
            elif stored is not None and kind in ("global", "vtable", "symbol", "export", "constant"):
                rows["symbols"] = at, name, namespace, "label", "imported", 1, kind == "export", None
                rows |= {"globals": (at, end, signature, None, None)} if kind in ("global", "vtable") else {}
                rows |= {"tables": (at, None)} if kind == "vtable" else {}
            elif stored is not None and kind == "section":
                rows["sections"] = at, end, name, "", 0, 1, None
            for table, row in rows.items():
                tables.setdefault(table, []).append(row)
        for table, found in tables.items():
            facts.insert(table, found)
    return addresses
