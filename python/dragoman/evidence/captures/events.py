"""Turns what a collector logged into events in time order, with addresses in the program."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any

from dragoman.addresses import unsigned
from dragoman.errors import InputError
from dragoman.evidence import records
from dragoman.evidence.records import FORMAT, Record, field, stable_id
from dragoman.evidence.redaction import digest, is_payload, redacted
from dragoman.task import Task

# What collectors call each field of an event, the usual name first.
_NAMES = {
    "ts_utc": ("ts_utc", "timestamp", "time"),
    "kind": ("kind", "event_type"),
    "name": ("name", "event", "function", "hook"),
    "action_id": ("action_id", "marker"),
    "rva": ("rva", "hook_rva"),
    "address": ("address", "pc"),
}
_COPIED = ("source", "direction", "thread_id", "body_len", "body_sha256", "confidence", "summary")
_KNOWN_KEYS = {
    key.replace("_", ""): key
    for key in chain(*_NAMES.values(), _COPIED, ("fields", "args", "module", "module_base", "module_size"))
}
_ENVELOPE = ("format", "record", "build_id", "capture_id", "ordinal", "event_id")
_CORRELATIONS = ("correlation_id", "request_id", "trace_id", "transaction_id")
_IDENTITIES = ("object_id", "actor_id", "entity_id", "resource_id", "session_id", "type_id", "uuid")


def _with_usual_keys(raw: Record) -> Record:
    """A .NET collector writes `Timestamp` and `ThreadId`. Keys of the collector's own stay as they are."""
    usual = {key: _KNOWN_KEYS.get(key.lower().replace("_", ""), key) for key in raw}
    return {key if usual[key] in raw else usual[key]: value for key, value in raw.items()}


def _first(raw: Record, name: str) -> Any:
    return next((raw.pop(key) for key in _NAMES[name] if raw.get(key) is not None), None)


class Module:
    """Where the program was loaded in the captured process."""

    def __init__(self, context: Record, image_base: int | None) -> None:
        self.image_base = image_base
        self.has_offsets = self.has_plain_addresses = False
        self._name = context.get("module") if isinstance(context.get("module"), str) else None
        self._base: int | None = None
        self._size: int | None = None
        self.learn(context)

    def learn(self, said: Record) -> None:
        """The context gives the module's base, or an event does for itself and those after it."""
        if said.get("module_base") is not None and self._is_ours(said):
            self._base = field("module_base", said["module_base"], records.address)
            if said.get("module_size") is not None:
                self._size = field("module_size", said["module_size"], records.address)

    def _is_ours(self, said: Record) -> bool:
        return not self._name or str(said.get("module") or self._name).casefold() == self._name.casefold()

    def address(self, rva: Any, address: Any, said: Record) -> int | None:
        """In the program, counted from 0 where its image base is not known. None for one in another module."""
        self.learn(said)
        if (rva is None and address is None) or not self._is_ours(said):
            return None
        if rva is not None:
            offset = field("rva", rva, records.address)
        elif self._base is None:
            self.has_plain_addresses = True
            return field("address", address, records.address)
        else:
            offset = field("address", address, records.address) - self._base
        if not 0 <= offset < (self._size or 1 << 32):
            return None
        self.has_offsets = True
        return unsigned((self.image_base or 0) + offset)


class Events:
    """Holds the events in a temporary database, so that memory does not grow with a capture."""

    def __init__(self, module: Module, task: Task) -> None:
        self.module, self._task = module, task
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE events (time TEXT, event TEXT)")
        self._database.execute("CREATE TABLE latest (correlation TEXT PRIMARY KEY, event TEXT, direction TEXT)")

    def close(self) -> None:
        self._database.close()

    def read(self, log: Path, role: str, copy: IO[str]) -> int:
        """Also writes the log to `copy` without its secrets and payloads. Returns how many events it has."""
        before = self._database.total_changes

        def handle(raw: Record, number: int) -> None:
            self._task.check()
            if raw.get("type") == "send" and isinstance(raw.get("payload"), dict):  # Frida's envelope
                raw = raw["payload"]
            raw = _with_usual_keys(raw)
            clean = redacted(raw)
            copy.write(json.dumps(clean) + "\n")
            if raw.get("format") != FORMAT or raw.get("record") in (None, "event"):
                time, event = self._event(raw, clean, role)
                self._database.execute(
                    "INSERT INTO events VALUES (?, ?)", (time.isoformat("T", "microseconds"), json.dumps(event))
                )

        with log.open("rb") as stream:
            records.for_each_line(stream, str(log), handle)
        return self._database.total_changes - before

    def _event(self, raw: Record, clean: Record, role: str) -> tuple[datetime, Record]:
        time = field("ts_utc", _first(clean, "ts_utc"), records.instant)
        named = {name: _first(clean, name) for name in ("kind", "name", "action_id", "rva", "address")}
        event = {name: clean.pop(name, None) for name in _COPIED} | {"action_id": named["action_id"]}
        event |= {"kind": named["kind"] or "observation", "name": str(named["name"] or "unnamed").strip()}
        event |= {"source": event["source"] or role, "direction": event["direction"] or "local"}
        own = raw["fields"] if isinstance(raw.get("fields"), dict) else {}
        payloads = [(name, part) for name, part in (*raw.items(), *own.items()) if is_payload(name, part)]
        if payloads and event["body_sha256"] is None:
            event["body_len"], event["body_sha256"] = digest(payloads[0][1])
            for ending in ("_len", "_sha256"):
                clean.pop(payloads[0][0] + ending, None)
        inner: Record = next((clean.pop(name) for name in ("fields", "args") if isinstance(clean.get(name), dict)), {})
        fields = {name: value for name, value in clean.items() if name not in _ENVELOPE} | inner
        address = self.module.address(named["rva"], named["address"], fields)
        if address is None and (elsewhere := named["address"] or named["rva"]):
            fields["runtime_address"] = elsewhere
        given = {"format": FORMAT, "record": "event", "build_id": "-", "capture_id": "-", "ordinal": 0}
        _, event = records.checked(given | event | {"ts_utc": records.utc_text(time), "fields": fields})
        return time, event | ({} if address is None else {"address": hex(address)})

    def span(self) -> list[datetime]:
        """When the first and the last happened."""
        times = self._database.execute("SELECT min(time), max(time) FROM events").fetchone()
        return [datetime.fromisoformat(time) for time in times if time]

    def in_order(self, capture_id: str, markers: list[Record]) -> Iterator[tuple[str, Record]]:
        """Each event, followed by its relationships. Those at one instant keep the order that they were logged in."""
        marked = {
            str(marker[key]).casefold(): f"marker:{marker['name']}" for key in ("ordinal", "name") for marker in markers
        }
        for ordinal, (text,) in enumerate(self._database.execute("SELECT event FROM events ORDER BY time, rowid"), 1):
            self._task.check()
            event = json.loads(text)
            uid = stable_id("event", capture_id, ordinal, event["source"], event["name"])
            yield "event", event | {"ordinal": ordinal, "event_id": uid}
            for source, kind, target in self._relationships(event, f"event:{uid}", marked):
                yield "relationship", {"source_ref": source, "kind": kind, "target_ref": target, "confidence": 1}

    def _relationships(self, event: Record, own: str, marked: dict[str, str]) -> Iterator[tuple[str, str, str]]:
        fields = event["fields"]
        if marker := marked.get(event.get("action_id", "").strip().casefold()):
            yield marker, "marks", own
        if shared := next((str(fields[name]) for name in _CORRELATIONS if fields.get(name) is not None), None):
            sql = "SELECT event, direction FROM latest WHERE correlation = ?"
            for earlier, direction in self._database.execute(sql, (shared,)).fetchall():
                yield earlier, "follows" if direction == event["direction"] else "response_to", own
            self._database.execute("REPLACE INTO latest VALUES (?, ?, ?)", (shared, own, event["direction"]))
        for name in _IDENTITIES:
            if fields.get(name) is not None:
                yield own, f"observes_{name}", f"{name}:{fields[name]}"


def check_base(module: Module, build_has_addresses: bool) -> None:
    if module.has_offsets and module.image_base is None and (module.has_plain_addresses or build_has_addresses):
        raise InputError(
            "Some addresses count from the module's base, and this build's image base is not known. "
            'Give --program, or put "image_base" in the context of capture.json.'
        )
