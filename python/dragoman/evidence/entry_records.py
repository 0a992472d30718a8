"""Notebook entries as interchange records, and back.

What the format has no field for travels in `metadata.dragoman`.
"""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from dragoman.errors import InputError
from dragoman.evidence.entries import ANALYST, FROM_OTHERS, PROGRESS, Entries, Entry
from dragoman.evidence.frames import KEY_PREFIXES, Frame, place_in
from dragoman.evidence.places import Cited
from dragoman.evidence.records import GOAL_STATES, TASK_STATES, Record, instant, stable_id, utc_text
from dragoman.evidence.redaction import redacted
from dragoman.evidence.values import canonical
from dragoman.text import one_line, visible

# For each type of record: the kind of entry, the field with its id, and the field with its text.
ENTRY_RECORDS = {
    "investigation": ("goal", "investigation_id", "title"),
    "investigation_item": ("task", "item_id", "title"),
    "claim": ("finding", "claim_id", ""),
    "gap": ("gap", "gap_id", "objective"),
    "failed_attempt": ("attempt", "attempt_id", "lesson"),
}
CITATION = "citation"  # starts the id of the evidence record that stands for one
_RECORD_TYPES = {kind: record_type for record_type, (kind, _, _) in ENTRY_RECORDS.items()}
_CLAIM_STATES = {"draft": "proposed", "verified": "verified", "rejected": "retracted"}
# A gap's status is free text, and an export writes the progress itself.
_GAP_STATES = TASK_STATES | {progress: progress for progress in PROGRESS}
_GAP_STATES |= {"closed": "done", "resolved": "done", "complete": "done", "wontfix": "dropped"}
_STATES = {"goal": GOAL_STATES, "task": TASK_STATES, "gap": _GAP_STATES}
_UNKNOWN = "not recorded"
_DERIVED = {"dragoman": {"derived": True}}


class Ours(BaseModel):
    """`metadata.dragoman`, as a file gives it."""

    text: str | None = None
    prose: bool = False  # the claim's predicate and object only stand in for its text
    no_subject: bool = False
    author: str = ""
    status: str = ""
    reason: str = ""
    parent: str = ""
    cites: list[tuple[str, str, str, str]] = []  # stance, kind, place, fingerprint


_NOT_OURS = Ours()


def is_derived(record: Record) -> bool:
    """Written for other tools, from what an entry's own record already says."""
    return record.get("metadata") == _DERIVED


def _ours(record: Record) -> Ours:
    given = record.get("metadata", {}).pop("dragoman", None)
    try:
        return _NOT_OURS if given is None else Ours.model_validate(given)
    except ValidationError as error:
        raise InputError(f"`metadata.dragoman` is not as Dragoman writes it: {error.errors()[0]['msg']}.") from None


def _default_id(record_type: str, record: Record, build_id: str) -> str:
    part = record.get
    if record_type == "claim":
        said = json.dumps({} if part("object") is None else part("object"), ensure_ascii=False, separators=(",", ":"))
        return stable_id("claim", build_id, part("subject"), part("predicate"), said)
    if record_type == "gap":
        return stable_id("gap", build_id, part("capture_id"), part("subject"), part("objective"))
    if record_type == "investigation_item":
        return stable_id("item", *map(part, ("investigation_id", "kind", "ref_id", "title")))
    # Two tries of one method with no time differ in their result.
    when = part("observed_utc") or part("actual")
    return stable_id("attempt", build_id, *map(part, ("investigation_id", "subject", "method")), when)


def from_record(
    record_type: str, record: Record, build_id: str, frame: Frame
) -> tuple[dict[str, Any], str, list[tuple[str, Cited]]]:
    """An entry's columns, the id of its parent, and its citations. Nothing that a file says makes it verified."""
    kind, id_field, text_field = ENTRY_RECORDS[record_type]
    uid = record.pop(id_field, "") or _default_id(record_type, record, build_id)
    ours, said = _ours(record), record.pop("status", "")
    subject = visible(frame.key_inward(record.pop("subject", "")))
    predicate, value = visible(record.pop("predicate", "").strip()), record.pop("object", None)
    is_claim = kind == "finding" and not ours.prose
    asserted = said if kind == "finding" else ours.status.replace("draft", "")
    written = record.pop(text_field, "")
    columns = {
        "kind": kind,
        "uid": uid,
        "text": visible(frame.text_inward(written if ours.text is None else ours.text)),
        "subject": "" if ours.no_subject else subject,
        "place": None if ours.no_subject else place_in(subject),
        "predicate": predicate if is_claim else "",
        "value": canonical(value) if is_claim else None,
        "confidence": record.pop("confidence", None) if kind == "finding" else None,
        "priority": record.pop("priority", 2) if kind in ("goal", "gap") else 2,
        "status": "rejected" if asserted.strip().lower() in ("retracted", "rejected", "refuted") else "draft",
        "asserted": one_line(asserted, 60),
        "reason": visible(ours.reason),
        "progress": _STATES[kind].get("_".join(said.lower().replace("-", " ").split()), "open")
        if kind in _STATES
        else "",
        "author": one_line(ours.author, 60),
        "created": record.pop("created_utc", None),
        "updated": record.pop("updated_utc", None),
    }
    named_goal = record.pop("investigation_id", "")
    details = {name: part for name, part in record.items() if part not in ({}, _UNKNOWN)}
    cited = [
        (stance, Cited(what, frame.key_inward(place), fingerprint))
        for stance, what, place, fingerprint in ours.cites
        if what in KEY_PREFIXES
    ]
    return columns | {"details": json.dumps(details, ensure_ascii=False)}, ours.parent or str(named_goal), cited


def to_records(entries: Entries, chosen: list[Entry], frame: Frame, analyst: str) -> Iterator[tuple[str, Record]]:
    """Whatever a record refers to comes before it, apart from imported evidence. `analyst` signs what is ours."""
    uids = {entry.id: entry.uid for entry in chosen}
    goals = {entry.id: entry.uid for entry in chosen if entry.kind == "goal"}
    loose = stable_id("goal", entries.scope.name)  # the format has no task without a goal
    if any(entry.kind == "task" and entry.parent not in goals for entry in chosen):
        yield "investigation", {"investigation_id": loose, "title": "Tasks with no goal", "metadata": _DERIVED}
    for entry in sorted(chosen, key=lambda entry: (entry.kind != "goal", entry.kind != "task", entry.id)):
        record_type, cited = _RECORD_TYPES[entry.kind], entries.citations(entry)
        record = _record(entry, frame, entries.scope.name)
        if entry.source != "import" or entry.locked or cited or (entry.text and entry.kind == "finding"):
            ours = Ours(
                text=frame.text_outward(entry.text) if entry.kind == "finding" else None,
                prose=entry.kind == "finding" and not entry.predicate,
                no_subject=not entry.subject,
                author=analyst if entry.author == ANALYST else entry.author,
                status=entry.status if entry.locked else entry.asserted or entry.status,
                reason=entry.reason,
                parent=uids.get(entry.parent or 0, ""),
                cites=[(stance, item.kind, frame.key_outward(item.place), item.fingerprint) for stance, item in cited],
            )
            record["metadata"] = record.get("metadata", {}) | {"dragoman": ours.model_dump(exclude_defaults=True)}
        if entry.kind == "task" or (entry.kind == "attempt" and entry.parent in goals):
            record["investigation_id"] = goals.get(entry.parent or 0, loose)
        if entry.kind not in ("finding", "attempt"):
            yield record_type, record
            continue
        stances: dict[str, list[str]] = {}
        for uid, stance in entries.store.rows(
            "SELECT evidence, stance FROM entry_evidence WHERE entry = ?", (entry.id,)
        ):
            stances.setdefault(stance, []).append(uid)
        for stance, item in cited:
            if stance != "about":
                evidence = _citation_record(entry, stance, item, frame)
                stances.setdefault(stance, []).append(evidence["evidence_id"])
                yield "evidence", evidence
        # A record has one stance, so a claim with evidence on both sides is written twice.
        for stance, ids in stances.items():
            yield record_type, record | {"evidence_ids": ids} | ({} if stance == "supports" else {"stance": stance})
        if not stances:
            yield record_type, record


def _record(entry: Entry, frame: Frame, build_id: str) -> Record:
    _, id_field, text_field = ENTRY_RECORDS[_RECORD_TYPES[entry.kind]]
    text = frame.text_outward(entry.text)
    record = redacted(json.loads(entry.details), secrets=False) | {
        id_field: entry.uid,
        "created_utc": utc_text(instant(entry.created)),
        "updated_utc": utc_text(instant(entry.updated)),
    }
    record |= {text_field: text} if text_field else {}
    if entry.kind in _STATES:
        usual = {progress: name for name, progress in _STATES[entry.kind].items()}
        record["status"] = entry.progress if entry.kind == "gap" else usual[entry.progress]
    if entry.kind in ("goal", "gap"):
        record["priority"] = entry.priority
    if entry.kind in ("goal", "task"):
        return ({"kind": "check"} if entry.kind == "task" else {}) | record
    record["subject"] = frame.key_outward(entry.subject) or build_id
    if entry.kind == "attempt":
        return dict.fromkeys(("method", "expected", "actual"), _UNKNOWN) | record
    if entry.kind == "finding":
        # Each text gets a predicate of its own, or two remarks on one function would contradict each other.
        record["predicate"] = entry.predicate or f"finding:{entry.uid[-12:]}"
        record["object"] = json.loads(entry.value) if entry.value else text
        is_theirs = entry.source in FROM_OTHERS and not entry.locked
        record["status"] = (entry.asserted or "proposed") if is_theirs else _CLAIM_STATES[entry.status]
        record |= {} if entry.confidence is None else {"confidence": entry.confidence}
    return record


def _citation_record(entry: Entry, stance: str, cited: Cited, frame: Frame) -> Record:
    key = frame.key_outward(cited.key)
    said = one_line(frame.text_outward(entry.text) or f"{entry.predicate} = {entry.value}", 200)
    return {
        "evidence_id": stable_id(CITATION, entry.uid, stance, cited.place),
        "source": "dragoman",
        "source_ref": key,
        "summary": f"Cited {'against' if stance == 'opposes' else 'for'}: {said}",
        "classification": "static",
        "observed_utc": entry.created,
        "entities": [key],
        "metadata": _DERIVED,
    }
