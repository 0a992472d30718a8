"""Writes a build's evidence as interchange records. They hold no program bytes, and code only when asked."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dragoman import __version__
from dragoman.addresses import unsigned
from dragoman.errors import InputError
from dragoman.evidence import entry_records
from dragoman.evidence.entries import Entries, Entry
from dragoman.evidence.frames import Frame
from dragoman.evidence.nodes import Edge, Node, ProgramNodes, place_of, stored_address
from dragoman.evidence.publish import open_scope
from dragoman.evidence.records import ADDRESS_FIELDS, FORMAT, Record, stable_id
from dragoman.evidence.redaction import redacted
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import CAPTURE_PARTS
from dragoman.files import replacing, writable
from dragoman.task import Task

if TYPE_CHECKING:
    from dragoman.tools.call import Call

Typed = Iterator[tuple[str, Record]]

_KEY_FIELDS = {
    "entity": ("stable_key",),
    "edge": ("source", "target"),
    "slice": ("entity_key",),
    "evidence": ("source_ref",),
}
_CODE_FIELDS = ("decompiler", "text", "operations")


def export_evidence(call: Call, output: Path, with_code: bool) -> dict[str, Any]:
    notes = []
    if with_code:
        call.workspace.fill_details(call.workspace.facts.without_details(), call.task)
        notes = call.workspace.coverage(call.workspace.facts.pending())
    return export_build(open_scope(call.workspace), output, with_code, call.task) | ({"notes": notes} if notes else {})


def export_build(
    scope: Scope, output: Path, with_code: bool, task: Task, *, stored_only: bool = False
) -> dict[str, Any]:
    """With `stored_only`, the entities and edges of a Ghidra program are left out."""
    counts: Counter[str] = Counter()
    with (
        replacing(export_target(output, scope.sha256)) as staged,
        staged.open("w", encoding="utf-8", newline="\n") as stream,
        scope.store.transaction(write=False),
    ):
        for record in _Export(scope, with_code, stored_only).everything():
            task.check()
            counts[record["record"]] += 1
            stream.write(json.dumps(record, separators=(",", ":")) + "\n")
    return {"file": str(output), "build_id": scope.name, "records": dict(counts), "with_code": with_code}


def export_target(output: Path, sha256: str | None) -> Path:
    """An export replaces an earlier one, and never the program itself."""
    output = writable(output)
    if sha256 and output.is_file():
        with output.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() == sha256:
                raise InputError(f"{output} is the program itself, which Dragoman never changes. Name another file.")
    return output


def notebook_records(entries: Entries, chosen: list[Entry], analyst: str) -> Iterator[Record]:
    """Some entries, with the imported evidence that they rest on."""
    export = _Export(entries.scope, with_code=False)
    used = "evidence_id IN (SELECT evidence FROM entry_evidence WHERE entry IN (SELECT value FROM json_each(?)))"
    evidence = export.evidence(used, json.dumps([entry.id for entry in chosen]))
    own = entry_records.to_records(entries, chosen, export.frame, analyst)
    return export.stamped(chain(export.build(), evidence, own))


class _Export:
    def __init__(self, scope: Scope, with_code: bool, stored_only: bool = False) -> None:
        self._scope, self._store, self._with_code = scope, scope.store, with_code
        self.frame = Frame(scope.build, scope.frame.image_base)  # the format has plain addresses only
        self._program = ProgramNodes(scope.program) if scope.program and not stored_only else None

    def stamped(self, records: Typed) -> Iterator[Record]:
        build_id = self._scope.name
        for kind, record in records:
            yield {"format": FORMAT, "record": kind, "build_id": build_id} | record

    def everything(self) -> Iterator[Record]:
        entries = Entries(self._scope)
        chosen = entries.select(order="id")
        notebook = entry_records.to_records(entries, chosen, self.frame, "an analyst")
        goals = {entry.uid for entry in chosen if entry.kind == "goal"}
        usage = (row for row in self._table("usage", "investigation_usage") if row[1]["investigation_id"] in goals)
        parts = self._table("artifacts", "artifact"), self._graph(), self.evidence("1"), self._captures()
        return self.stamped(
            _with_sound_references(chain(self.build(), *parts, notebook, usage), chosen, self._scope.name)
        )

    def build(self) -> Typed:
        scope, base = self._scope, self.frame.image_base
        record = json.loads(scope.build.details) | {"label": scope.build.label} if scope.build else {}
        if scope.workspace:
            about = scope.workspace.facts.about
            record |= {"label": about["name"], "architecture": about["language"]}
            record |= {"tool": "dragoman", "tool_version": __version__}
        record["metadata"] = record.get("metadata", {}) | {"decompilation_included": self._with_code}
        record |= {"sha256": scope.sha256} if scope.sha256 else {}
        yield "build", record | ({} if base is None else {"image_base": hex(unsigned(base))})

    def _outward(self, kind: str, row: Record) -> tuple[str, Record]:
        details = row.pop("details", None)
        record = {name: value for name, value in row.items() if value is not None}
        record |= json.loads(details) if details else {}
        for name in ("build", "capture", "uid", *(() if self._with_code or kind == "event" else _CODE_FIELDS)):
            record.pop(name, None)
        for name in ADDRESS_FIELDS:
            if row.get(name) is not None:
                record[name] = self.frame.outward(row[name])
        for name in _KEY_FIELDS.get(kind, ()):
            record[name] = self.frame.key_outward(record[name])
        return kind, redacted(record, secrets=False) if details else record

    def _rows(self, sql: str, *parameters: Any) -> Iterator[Record]:
        cursor = self._store.execute(sql, parameters)
        names = [column[0] for column in cursor.description]
        return (dict(zip(names, row, strict=True)) for row in cursor)

    def _table(self, table: str, kind: str) -> Typed:
        for row in self._rows(f"SELECT * FROM {table} WHERE build = ?", self._scope.id):
            yield self._outward(kind, row)

    def _graph(self) -> Typed:
        """What the program has, and then what only other tools found."""
        nodes: dict[str, Node] = {}
        for node in self._program.matching((), "") if self._program else ():
            nodes.setdefault(node.key, node)
        yield from map(self._entity, nodes.values())
        for row in self._rows("SELECT * FROM entities WHERE build = ?", self._scope.id):
            if row["stable_key"] not in nodes:
                yield self._outward("entity", row)
        leaving = (edge for key in nodes if self._program for edge in self._program.edges(key, True))
        edges = dict.fromkeys(edge for edge in leaving if edge.target in nodes)
        yield from map(self._edge, edges)
        for row in self._rows("SELECT * FROM edges WHERE build = ?", self._scope.id):
            if Edge(row["source"], row["kind"], row["target"], place_of(row["source_address"])) not in edges:
                yield self._outward("edge", row)
        yield from self._table("slices", "slice")

    def _entity(self, node: Node) -> tuple[str, Record]:
        row: Record = {"kind": node.kind, "stable_key": node.key, "address": stored_address(node.place)}
        row |= {name: getattr(node, name) or None for name in ("name", "size", "namespace", "signature", "metadata")}
        return self._outward("entity", row | {"decompiler": self._code(node.kind, node.place)})

    def _edge(self, edge: Edge) -> tuple[str, Record]:
        row: Record = {"kind": edge.kind, "source": edge.source, "target": edge.target}
        row["source_address"] = stored_address(edge.site)
        row["target_address"] = stored_address(edge.target.partition(":")[2])
        return self._outward("edge", row)

    def _code(self, kind: str, place: str | None) -> str | None:
        frame = self._scope.program
        if not (self._with_code and frame and place and kind == "function"):
            return None
        return frame.facts.value("SELECT text FROM code WHERE function = ?", (frame.address(place),)) or None

    def evidence(self, where: str, *parameters: Any) -> Typed:
        sql = """SELECT stable_key FROM evidence_entities INDEXED BY entities_by_evidence
                 WHERE build = ? AND evidence_id = ?"""
        for row in self._rows(f"SELECT * FROM evidence WHERE build = ? AND {where}", self._scope.id, *parameters):
            keys = self._store.column(sql, (self._scope.id, row["evidence_id"]))
            yield self._outward("evidence", row | {"entities": [*map(self.frame.key_outward, keys)] or None})

    def _captures(self) -> Typed:
        for capture in self._store.records("SELECT * FROM captures WHERE build = ?", (self._scope.id,)):
            number = capture.pop("id")
            yield self._outward("capture", dict(capture))
            for table, kind in CAPTURE_PARTS.items():
                for row in self._rows(f"SELECT * FROM {table} WHERE capture = ?", number):
                    yield self._outward(kind, {"capture_id": capture["capture_id"]} | row)


def _with_sound_references(records: Typed, entries: list[Entry], build_id: str) -> Typed:
    """An imported task may refer to a record, which other tools insist on having read first."""
    wanted = {json.loads(entry.details).get("ref_id") for entry in entries if entry.kind == "task"} - {None}
    written, waiting = set(), []
    for kind, record in records:
        if kind == "investigation_item" and "ref_id" in record:
            waiting.append(record)
            continue
        if wanted:
            named = record.get(f"{kind.removeprefix('failed_')}_id")
            written |= wanted & {named or stable_id(kind, build_id, record.get("stable_key"))}
        yield kind, record
    for record in waiting:
        yield "investigation_item", {name: part for name, part in record.items() if name != "ref_id" or part in written}
