"""Seals a capture as a pack, verifies a pack, and imports it.

A pack is for sharing, so it holds logs without their secrets and payloads. Of a file that cannot be cleaned, such as a
video or a packet trace, it holds the length and the hash.
"""

import hashlib
import json
import mimetypes
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from dragoman.addresses import unsigned
from dragoman.errors import DragomanError, InputError
from dragoman.evidence import records
from dragoman.evidence.captures.events import Events, Module, check_base
from dragoman.evidence.captures.folder import Artifact, Folder, inside, read_object
from dragoman.evidence.document import markdown_text
from dragoman.evidence.ingest import ingest_file
from dragoman.evidence.records import FORMAT, Record
from dragoman.evidence.redaction import redacted
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import open_store
from dragoman.files import replacing
from dragoman.task import Task
from dragoman.text import one_line

PACK_SCHEMA = "hexwitness-capture-pack-v1"
MANIFEST, CHECKSUMS, NORMALISED = "manifest.json", "checksums.sha256", "normalized/evidence.hexwitness.jsonl"
_LOG = "application/x-ndjson"
_NOTES = ("findings.md", "operator-markers.jsonl", "active-run.json")  # other tools leave these out of the seal
_CLUTTER = re.compile(r"\.DS_Store|\._.+|Thumbs\.db|desktop\.ini")  # what file managers leave in a folder


def _hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)


def _write(path: Path, value: Any) -> None:
    _write_lines(path, [json.dumps(value, indent=2)])


def is_pack(path: Path) -> bool:
    return ((path / MANIFEST).exists() or (path / CHECKSUMS).exists()) and not (path / "capture.json").exists()


def _verify(pack: Path) -> Record:
    """Returns the manifest of a pack in which no byte has changed."""
    if not is_pack(pack):
        raise InputError(f"{pack} is not a pack, as it has no {MANIFEST}. `dragoman capture DIR` makes DIR.pack.")
    try:
        manifest, problems = _audit(pack)
    except (InputError, KeyError, TypeError, AttributeError) as error:
        manifest, problems = {}, [str(error) if isinstance(error, InputError) else f"{MANIFEST} is damaged"]
    if problems:
        raise DragomanError(f"{pack} failed verification: {'; '.join(problems[:10])}. Get a fresh copy of it.")
    return manifest


def _audit(pack: Path) -> tuple[Record, list[str]]:
    *lines, rest = records.existing_file(pack / CHECKSUMS).read_bytes().decode(errors="replace").split("\n")
    if lines and all(line.endswith("\r") for line in lines):
        return {}, ["its line ends have been changed to CRLF, as git does on Windows to files that it takes for text"]
    matches = [re.fullmatch(r"([0-9a-f]{64})  (.+)", line) for line in lines]
    if rest or not all(matches):
        return {}, [f"{CHECKSUMS} is damaged"]
    sums = {match[2]: match[1] for match in matches if match}
    problems = [
        f"{one_line(name)} {'has changed' if path.is_file() else 'is missing'}"
        for name, expected in sums.items()
        if not (path := inside(pack, name)).is_file() or _hash(path) != expected
    ]
    if problems:
        return {}, problems
    manifest = read_object(pack / MANIFEST)
    if (manifest["schema"], manifest["status"]) != (PACK_SCHEMA, "sealed"):
        return {}, [f"it is not a sealed {PACK_SCHEMA}"]
    found = (path for path in pack.rglob("*") if path.is_file() and not _CLUTTER.fullmatch(path.name))
    files = {path.relative_to(pack).as_posix() for path in found}
    unsealed = (files - {CHECKSUMS, *_NOTES}) | {MANIFEST, NORMALISED, *manifest.get("sealed_notes", ())}
    problems += [f"{one_line(name)} is not in the seal" for name in sorted(unsealed - set(sums))]
    listed = {artifact["path"]: artifact["sha256"].lower() for artifact in manifest["artifacts"]}
    problems += [f"{one_line(name)} is not what the manifest says" for name in listed if sums.get(name) != listed[name]]
    return manifest, problems


def import_pack(pack: Path, task: Task) -> dict[str, Any]:
    result = verified(pack) | {"imported": ingest_file(pack / NORMALISED, task)["records"]}
    if "event" not in result["imported"]:
        result["notes"] = [f"It has no events. A log is read if it ends in .jsonl, or has the media_type {_LOG}."]
    return result


def verified(pack: Path) -> dict[str, Any]:
    manifest = _verify(pack)
    return {"pack": str(pack), "verified": True} | {
        name: manifest.get(name) for name in ("capture_id", "build_id", "quality")
    }


def seal(
    source: Path, output: Path | None, program: Scope | None, task: Task, *,
    keep_raw: bool = False, allow_incomplete: bool = False, store: bool = True,
) -> dict[str, Any]:  # fmt: skip
    """Checks, normalises, seals, verifies and imports. A failure leaves no pack, and nothing in the store."""
    folder = Folder(source := source.resolve())
    if not allow_incomplete:
        folder.check_complete()
    described = folder.description
    pack = (output or (source / described.output if described.output else Path(f"{source}.pack"))).resolve()
    if not pack.parent.is_dir():
        raise InputError(f"The folder {pack.parent} does not exist. Make it, or choose another --output.")
    sealer, store = _Sealer(folder, program, keep_raw, task), store and described.import_
    if pack.exists():
        earlier = _verify(pack) if is_pack(pack) else {}
        if (earlier.get("capture_id"), earlier.get("holds_raw_material")) != (sealer.capture_id, keep_raw):
            raise InputError(f"{pack} exists, and is never overwritten. Move it away, or choose another --output.")
        return import_pack(pack, task) if store else verified(pack)
    with replacing(pack) as staged:
        sealer.fill(staged)
    try:
        return import_pack(pack, task) if store else verified(pack)
    except BaseException:
        shutil.rmtree(pack)
        raise


class _Sealer:
    def __init__(self, folder: Folder, program: Scope | None, keep_raw: bool, task: Task) -> None:
        self._folder, self._described, self._keep_raw, self._task = folder, folder.description, keep_raw, task
        self._context = folder.context()
        self._sha256 = self._described.executable_sha256
        store = open_store()
        self._build = store.find_build(self._described.build_id, self._sha256)
        claimed = self._sha256 or (self._build and self._build.sha256)
        if self._build and self._build.sha256 not in (None, claimed):
            raise InputError(
                f"capture.json gives executable_sha256 {claimed}, and the build {one_line(self._build.name, 80)} "
                f"is {self._build.sha256}. Correct one of the two."
            )
        if program and claimed and program.sha256 != claimed:
            raise InputError(f"This capture is of the build {claimed}, and {program.label} is {program.sha256}.")
        self._sha256 = program.sha256 if program else self._sha256
        base = program.frame.image_base if program else self._build.image_base if self._build else None
        if self._context.get("image_base") is not None:
            base = records.field("image_base", self._context["image_base"], records.address)
        self._image_base = None if base is None else unsigned(base)
        self._originals = [_hash(folder.file(artifact)) for artifact in folder.artifacts]
        # The same folder gives the same capture, however often it is packed.
        unique = records.stable_id("", self._described.model_dump_json(exclude={"output", "import_"}), *self._originals)
        words = re.findall("[a-z0-9]+", redacted(self._described.scenario).lower())
        self.capture_id = f"{'-'.join(words)[:40].strip('-') or 'capture'}-{unique[1:9]}"

    def fill(self, pack: Path) -> None:
        for name in ("raw", "probes", "derived", "normalized"):
            (pack / name).mkdir(parents=True)
        with closing(Events(Module(self._context, self._image_base), self._task)) as events:
            pairs = zip(self._folder.artifacts, self._originals, strict=True)
            artifacts = [self._add(pack, artifact, original, events) for artifact, original in pairs]
            sql = "SELECT 1 FROM entities WHERE build = ? AND address IS NOT NULL LIMIT 1"
            check_base(events.module, bool(self._build and open_store().value(sql, (self._build.id,))))
            manifest = self._manifest(artifacts, events)
            _write_lines(pack / NORMALISED, map(json.dumps, self._normalised(manifest, events)))
        with (pack / NORMALISED).open("rb") as stream:
            count = sum(1 for _ in stream)
        artifacts.append(_listing(pack, pack / NORMALISED, "normalized-evidence", _LOG) | {"event_count": count})
        _write(pack / MANIFEST, manifest)
        _write(pack / "active-run.json", {name: manifest[name] for name in ("capture_id", "status", "finished_utc")})
        _write_lines(pack / "operator-markers.jsonl", map(json.dumps, manifest["markers"]))
        facts = [f"- {name}: {markdown_text(manifest[name])}" for name in ("capture_id", "build_id", "quality")]
        _write_lines(pack / "findings.md", [f"# {markdown_text(manifest['title'])}", "", *facts])
        files = sorted(path for path in pack.rglob("*") if path.is_file())
        _write_lines(pack / CHECKSUMS, [f"{_hash(file)}  {file.relative_to(pack).as_posix()}" for file in files])

    def _add(self, pack: Path, artifact: Artifact, original: str, events: Events) -> Record:
        source = self._folder.file(artifact)
        is_log = artifact.media_type == _LOG or source.suffix.lower() in (".jsonl", ".ndjson")
        is_context = artifact.role == "context" and source.suffix.lower() == ".json"
        name = re.sub(r"[^\w.-]", "_", source.name, flags=re.A)
        if not (is_log or is_context or self._keep_raw):
            name += ".withheld.json"
        target = pack / ("probes" if artifact.role == "semantic-events" or "probe" in artifact.role else "raw") / name
        while target.exists():
            target = target.with_name(f"another-{target.name}")
        origin = {"sha256": original, "size_bytes": source.stat().st_size}
        more: Record = {"metadata": {"original": origin}, "description": redacted(artifact.description)}
        if is_log:
            with target.open("w", encoding="utf-8", newline="\n") as copy:
                more["event_count"] = events.read(source, artifact.role, copy)
            if not more["event_count"]:
                raise InputError(f"{source} holds no events, so its collector recorded nothing. Capture the run again.")
        else:
            _write(target, redacted(read_object(source)) if is_context else origin)
        if self._keep_raw:
            shutil.copyfile(source, target)
        media_type = _LOG if is_log else mimetypes.guess_type(target.name)[0] or "application/octet-stream"
        return _listing(pack, target, artifact.role, media_type) | more

    def _manifest(self, artifacts: list[Record], events: Events) -> Record:
        described, missing = self._described, self._folder.missing()
        times = [*events.span(), *(records.instant(marker.ts_utc) for marker in described.markers)]
        is_complete = not any(missing.values())
        return {
            "schema": PACK_SCHEMA,
            "schema_version": 1,
            "capture_id": self.capture_id,
            "scenario": redacted(described.scenario),
            "title": redacted(described.title or described.scenario),
            "status": "sealed",
            "quality": "accepted" if is_complete else "incomplete",
            "build_id": described.build_id,
            "executable_sha256": self._sha256,
            "started_utc": described.started_utc or records.utc_text(min(times)),
            "finished_utc": records.utc_text(max(times)),
            "required_roles": list(dict.fromkeys(described.required_roles)),
            "required_markers": list(dict.fromkeys(described.required_markers)),
            "context": redacted(described.context),
            "artifacts": artifacts,
            "markers": [
                {"ordinal": at} | redacted(marker.model_dump()) for at, marker in enumerate(described.markers, 1)
            ],
            "quality_report": {"passed": is_complete, **missing},
            "holds_raw_material": self._keep_raw,
            "sealed_notes": _NOTES,
        }

    def _normalised(self, manifest: Record, events: Events) -> Iterator[Record]:
        build = {"label": str(manifest["context"].get("build_label") or manifest["build_id"])}
        if self._sha256:
            build["sha256"] = self._sha256
        if self._image_base is not None or events.module.has_offsets:
            build["image_base"] = hex(self._image_base or 0)
        owner = {"build_id": manifest["build_id"]}
        yield {"format": FORMAT, "record": "build"} | build | {"metadata": {"runtime_only": True}} | owner
        capture = {name: manifest[name] for name in ("scenario", "started_utc", "finished_utc", "status")}
        capture["metadata"] = {name: manifest[name] for name in ("title", "context", "quality")}
        for kind, record in chain(
            [("capture", capture)],
            (("marker", marker) for marker in manifest["markers"]),
            (("capture_artifact", artifact) for artifact in manifest["artifacts"]),
            events.in_order(self.capture_id, manifest["markers"]),
        ):
            yield {"format": FORMAT, "record": kind} | record | owner | {"capture_id": self.capture_id}


def _listing(pack: Path, file: Path, role: str, media_type: str) -> Record:
    place = {"role": role, "path": file.relative_to(pack).as_posix()}
    return place | {"sha256": _hash(file), "size_bytes": file.stat().st_size, "media_type": media_type}
