"""Reads interchange records into the store: all of a file or none of it, and a second time changes nothing."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, Any

from pydantic_core import to_json

from dragoman.addresses import signed
from dragoman.errors import InputError
from dragoman.evidence import entry_records
from dragoman.evidence.entries import ANALYST, replace_citations
from dragoman.evidence.frames import Frame
from dragoman.evidence.records import Record, checked, existing_file, for_each_line, stable_id
from dragoman.evidence.redaction import redacted
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import Build, EvidenceStore, open_store
from dragoman.store.base import now
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.workspace.base import Workspace

_BATCH_BYTES = 2 << 20
_LINES_BETWEEN_CHECKS = 64
_MERGED = ("name", "address", "size", "namespace", "signature", "decompiler", "details")
# These lie at their function's address without being it.
_PARTS = "('basic_block', 'parameter', 'local', 'field')"


def ingest_file(path: Path, task: Task) -> dict[str, Any]:
    store = open_store()
    with existing_file(path).open("rb") as stream, store.transaction():
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
        size = stream.tell()
        stream.seek(0)
        try:
            ingest = Ingest(store, one_line(path.name, 60), task).read(stream, str(path), size)
        except InputError as error:
            raise InputError(f"{error} Nothing was imported.") from None
        total = ingest.counts.total()
        if not total:
            raise InputError(f"{path} holds no records.")
        sql = "INSERT OR IGNORE INTO imports (name, sha256, records, finished) VALUES (?, ?, ?, ?)"
        store.execute(sql, (one_line(path.name), digest, total, now()))
    builds = list(dict.fromkeys(build.name for build, _ in ingest.builds.values()))
    return {"file": str(path), "sha256": digest, "accepted": total, "builds": builds, "records": dict(ingest.counts)}


def merge(workspace: Workspace, stream: IO[bytes], size: int, task: Task) -> dict[str, int]:
    """Adds what an archive has and the program's build lacks. Returns how many of each kind were new."""
    from dragoman.evidence.knowledge import status

    scope = Scope.of(workspace)
    scope.register()
    with scope.store.transaction():
        before = status([scope])
        Ingest(scope.store, "an archive", task, "archive", scope).read(stream, "The archive's evidence", size)
        return {name: count - before[name] for name, count in status([scope]).items() if count != before[name]}


def _json(record: Record) -> str | None:
    return to_json(record).decode() if record else None


@cache
def _insertion(table: str, columns: int, replaces: bool) -> str:
    values = f"VALUES ({','.join('?' * columns)})"
    if table != "entities" or not replaces:
        return f"INSERT OR {'REPLACE' if replaces else 'IGNORE'} INTO {table} {values}"
    merged = ", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in _MERGED)
    return f"INSERT INTO entities {values} ON CONFLICT DO UPDATE SET kind = excluded.kind, {merged}"


class Ingest:
    """Used inside a transaction. Rows wait in small batches, so memory does not grow with the file."""

    def __init__(
        self, store: EvidenceStore, author: str, task: Task, source: str = "import", into: Scope | None = None
    ) -> None:
        """What a program or an archive holds goes `into` that program's build and no other.

        A program holds only entries and their evidence. An archive replaces nothing.
        """
        self.counts: Counter[str] = Counter()
        self.builds: dict[str, tuple[Build, Frame]] = {}
        self._store, self._author, self._task, self._into = store, author, task, into
        self._source, self._replaces = source, source != "archive"
        self._captures: dict[tuple[int, str], int] = {}
        self._rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._now = now()
        self._build_id = ""  # as the current record gives it
        self._line = 0

    def read(self, stream: IO[bytes], name: str, size: int) -> Ingest:
        flushed_at = 0
        writers: dict[str, Callable[[Record, int, Frame], None]] = {
            "artifact": self._artifact,
            "entity": self._entity,
            "edge": self._edge,
            "slice": self._slice,
            "evidence": self._evidence,
            "investigation_usage": self._investigation_usage,
            "capture": self._capture,
            "capture_artifact": self._capture_artifact,
            "marker": self._marker,
            "event": self._event,
            "relationship": self._relationship,
        }

        def handle(given: Record, number: int) -> None:
            nonlocal flushed_at
            record_type, record = checked(given)
            self._build_id, self._line = record.pop("build_id"), number
            self.counts[record_type] += 1
            if record_type == "build":
                self._build(record)
            elif "metadata" not in record or not entry_records.is_derived(record):
                build, frame = self.builds.get(self._build_id) or self._stored_build()
                if record_type in entry_records.ENTRY_RECORDS:
                    self._entry(record_type, record, build.id, frame)
                elif self._source != "program" or record_type == "evidence":
                    writers[record_type](record, build.id, frame)
            if number % _LINES_BETWEEN_CHECKS == 0 and stream.tell() - flushed_at > _BATCH_BYTES:
                self._flush()
                flushed_at = stream.tell()
                self._task.check()
                self._task.progress("Ingesting, in MB", flushed_at >> 20, size >> 20)

        self._store.execute("CREATE TEMP TABLE wanted (line INTEGER, build INTEGER, evidence_id TEXT)")
        for_each_line(stream, name, handle)
        self._flush()
        missing = """SELECT line, evidence_id FROM wanted LEFT JOIN evidence USING (build, evidence_id)
                     WHERE summary IS NULL LIMIT 1"""
        for line, uid in self._store.rows(missing):
            raise InputError(f"{name}, line {line}: No evidence of this build has the id {one_line(uid, 80)!r}.")
        self._store.execute("DROP TABLE wanted")
        for build, frame in self.builds.values():
            self._finish(build, frame)
        return self

    def _flush(self) -> None:
        for table, rows in self._rows.items():
            self._store.connection.executemany(_insertion(table, len(rows[0]), self._replaces), rows)
        self._rows.clear()

    def _finish(self, build: Build, frame: Frame) -> None:
        """Gives each entry the place of the entity that it names, whichever came first."""
        store = self._store
        sql = "UPDATE builds SET key_digits = max(key_digits, ?), revision = random() WHERE id = ?"
        store.execute(sql, (frame.key_digits, build.id))
        sql = "SELECT DISTINCT subject FROM entries WHERE build = ? AND place IS NULL AND subject GLOB 'entity_*'"
        if by_id := set(store.column(sql, (build.id,))):
            sql = "SELECT stable_key, json_extract(details, '$.entity_id') FROM entities WHERE build = ?"
            for key, own_id in store.execute(sql, (build.id,)):
                if (uid := own_id or stable_id("entity", build.name, frame.key_outward(key))) in by_id:
                    store.execute(
                        "UPDATE entries SET subject = ? WHERE build = ? AND subject = ?", (key, build.id, uid)
                    )
        store.execute(
            f"""UPDATE entries SET place = printf('0x%x', address) FROM entities AS e
                WHERE entries.build = ?1 AND place IS NULL AND e.build = ?1 AND stable_key = subject
                AND address IS NOT NULL AND e.kind NOT IN {_PARTS}""",
            (build.id,),
        )

    def _build(self, record: Record) -> None:
        base = signed(record.pop("image_base")) if "image_base" in record else None
        if self._into and self._into.build:
            if record.get("sha256") != self._into.sha256:
                raise InputError(f"These records are about another build than {one_line(self._into.label, 80)}.")
            self.builds[self._build_id] = self._into.build, Frame(self._into.build, base)
            return
        label = one_line(record.pop("label"), 200)
        build = self._store.ensure_build(self._build_id, record.pop("sha256", None), label, base)
        # A capture only mentions its build, and says less of it than an exporter did.
        if not record.get("metadata", {}).get("runtime_only"):
            self._store.execute(
                """UPDATE builds SET label = ?, image_base = coalesce(?, image_base), details = json_patch(details, ?)
                   WHERE id = ?""",
                (label, base, _json(record) or "{}", build.id),
            )
            (build,) = self._store.builds("id = ?", build.id)
        self.builds[self._build_id] = build, Frame(build, base)

    def _stored_build(self) -> tuple[Build, Frame]:
        build = None if self._into else self._store.find_build(self._build_id)
        if build is None:
            raise InputError(f"The build {one_line(self._build_id, 80)!r} is not known. Put its build record first.")
        return self.builds.setdefault(self._build_id, (build, Frame(build)))

    def _id_prefix(self, frame: Frame) -> str:
        """At another image base, the same key names another place."""
        return f"{self._build_id}{frame.shift:+x}" if frame.shift else self._build_id

    @staticmethod
    def _address(record: Record, name: str, frame: Frame) -> int | None:
        return frame.inward(record.pop(name)) if name in record else None

    def _entity(self, record: Record, build: int, frame: Frame) -> None:
        take = record.pop
        self._rows["entities"].append((
            build, frame.key_inward(take("stable_key")), take("kind"), take("name", None),
            self._address(record, "address", frame), take("size", None), take("namespace", None),
            take("signature", None), take("decompiler", None), _json(record),
        ))  # fmt: skip

    def _edge(self, record: Record, build: int, frame: Frame) -> None:
        ends = self._address(record, "source_address", frame), self._address(record, "target_address", frame)
        source, target = frame.key_inward(record.pop("source")), frame.key_inward(record.pop("target"))
        uid = record.get("edge_id") or f"{ends[0]} {ends[1]}"
        self._rows["edges"].append((build, source, record.pop("kind"), target, uid, *ends, _json(record)))

    def _slice(self, record: Record, build: int, frame: Frame) -> None:
        span = self._address(record, "start_address", frame), self._address(record, "end_address", frame)
        key, kind = frame.key_inward(record.pop("entity_key")), record.pop("kind")
        uid = record.get("slice_id") or f"{kind} {span[0]} {span[1]}"
        self._rows["slices"].append((build, key, uid, kind, *span, _json(record)))

    def _evidence(self, record: Record, build: int, frame: Frame) -> None:
        take = record.pop
        source, reference, summary = take("source"), take("source_ref"), take("summary")
        uid = take("evidence_id", "") or stable_id("evidence", self._id_prefix(frame), source, reference, summary)
        for key in take("entities", ()):
            self._rows["evidence_entities"].append((build, frame.key_inward(key), uid))
        graded = take("classification", None), take("confidence", None)
        self._rows["evidence"].append(
            (build, uid, source, frame.key_inward(reference), summary, *graded, _json(record))
        )

    def _artifact(self, record: Record, build: int, frame: Frame) -> None:
        uid = record.get("artifact_id") or stable_id("artifact", *map(record.get, ("role", "sha256", "path_hint")))
        self._rows["artifacts"].append((build, uid, _json(record)))

    def _investigation_usage(self, record: Record, build: int, frame: Frame) -> None:
        self._parent(build, record["investigation_id"], required=True)
        parts = map(record.get, ("investigation_id", "operation", "ts_utc", "note"))
        self._rows["usage"].append((build, record.get("usage_id") or stable_id("usage", *parts), _json(record)))

    def _capture(self, record: Record, build: int, frame: Frame) -> None:
        self._store.execute(
            """INSERT INTO captures (build, capture_id, scenario, details) VALUES (?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET scenario = excluded.scenario, details = excluded.details WHERE ?""",
            (build, record.pop("capture_id"), record.pop("scenario"), _json(redacted(record)), self._replaces),
        )

    def _capture_of(self, record: Record, build: int) -> int:
        key = build, record.pop("capture_id")
        if key not in self._captures:
            number = self._store.value("SELECT id FROM captures WHERE build = ? AND capture_id = ?", key)
            if number is None:
                raise InputError(f"This build has no capture {one_line(key[1], 80)!r}. Put its capture record first.")
            self._captures[key] = number
        return self._captures[key]

    def _event(self, record: Record, build: int, frame: Frame) -> None:
        take = record.pop
        source, name = take("source"), redacted(take("name"))
        self._rows["events"].append((
            self._capture_of(record, build), take("ordinal"), record.get("event_id") or f"{source} {name}",
            take("ts_utc", None), source, take("kind"), name, take("direction", None),
            self._address(record, "address", frame), _json(redacted(record)),
        ))  # fmt: skip

    def _marker(self, record: Record, build: int, frame: Frame) -> None:
        key = self._capture_of(record, build), record.pop("ordinal"), record.pop("name")
        self._rows["markers"].append((*key, _json(redacted(record))))

    def _relationship(self, record: Record, build: int, frame: Frame) -> None:
        key = self._capture_of(record, build), *map(record.pop, ("source_ref", "kind", "target_ref"))
        self._rows["relationships"].append((*key, _json(record)))

    def _capture_artifact(self, record: Record, build: int, frame: Frame) -> None:
        self._rows["capture_artifacts"].append((self._capture_of(record, build), record.pop("path"), _json(record)))

    def _parent(self, build: int, uid: str, *, required: bool) -> int | None:
        sql = "SELECT id FROM entries WHERE build = ? AND kind IN ('goal', 'task') AND uid = ?"
        number = self._store.value(sql, (build, uid)) if uid else None
        if number is None and required:
            raise InputError(f"This build has no investigation {one_line(uid, 80)!r}. Put its record first.")
        return number

    def _entry(self, record_type: str, record: Record, build: int, frame: Frame) -> None:
        """What was written here, or judged by the analyst, stays as it is."""
        evidence = record.pop("evidence_ids", ()) if record_type in ("claim", "failed_attempt") else ()
        stance = record.pop("stance", "supports") if record_type == "claim" else "supports"
        is_ours = "dragoman" in record.get("metadata", ())
        columns, parent, cited = entry_records.from_record(record_type, record, self._id_prefix(frame), frame)
        author, is_dated = columns["author"] or self._author, bool(columns["updated"] or columns["created"])
        columns |= {
            "build": build,
            "parent": self._parent(build, parent, required=bool(parent) and not is_ours),
            "author": "another analyst" if author.lower() == ANALYST else author,
            "source": self._source,
            "created": columns["created"] or self._now,
            "updated": columns["updated"] or columns["created"] or self._now,
        }
        number = self._store.value(_entry_upsert(tuple(columns), is_dated), (*columns.values(), self._replaces))
        if number and is_ours:
            replace_citations(self._store, number, cited)
        sql = "SELECT id FROM entries WHERE build = ? AND kind = ? AND uid = ?"
        number = number or self._store.value(sql, (build, columns["kind"], columns["uid"]))
        for uid in evidence:
            if not (is_ours and uid.startswith(entry_records.CITATION)):
                self._rows["wanted"].append((self._line, build, uid))
                self._rows["entry_evidence"].append((number, uid, stance or "supports"))


@cache
def _entry_upsert(columns: tuple[str, ...], is_dated: bool) -> str:
    """A record that gives no time keeps that of its first ingest."""
    kept = ("created",) if is_dated else ("created", "updated")
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in kept)
    return f"""INSERT INTO entries ({", ".join(columns)}) VALUES ({", ".join("?" * len(columns))})
               ON CONFLICT DO UPDATE SET {changes} WHERE ? AND source NOT IN ('here', 'carry') AND NOT locked
               RETURNING id"""
