"""Questions about what is known of a build, how well, and what is not."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from dragoman.addresses import unsigned
from dragoman.evidence import activity
from dragoman.evidence.captures.questions import runtime_hits
from dragoman.evidence.entries import STANDING, UNFINISHED, Entry
from dragoman.evidence.frames import place_in
from dragoman.evidence.graph import CALLS, CODE, NotFound, Row
from dragoman.evidence.nodes import Node
from dragoman.evidence.questions import Asked, operation
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import open_store

_MOST_WEIGHED = 1000  # findings about one entity, whatever the page of the answer
_ENTRY_COUNTS = {
    "claims": "finding",
    "gaps": "gap",
    "investigations": "goal",
    "tasks": "task",
    "failed_attempts": "attempt",
}


def _subject(asked: Asked, target: str) -> Node:
    """An entity, or something that only entries speak of."""
    try:
        return asked.graph.find(target)
    except NotFound:
        key = asked.scope.frame.key_inward(target.strip())
        if not asked.entries.about([place_in(key) or key], 1):
            raise
        return Node(key, "unknown", "", place_in(key))


def _entries_about(asked: Asked, node: Node, kind: str = "", limit: int = -1) -> list[Entry]:
    program = asked.scope.program
    address = program.address(node.place) if program and node.place else None
    within = [] if address is None else asked.entries.places_within(address)
    return asked.entries.about([*asked.graph.keys(node), *filter(None, [node.place, node.name]), *within], limit, kind)


def _evidence_rows(asked: Asked, where: str, *parameters: object) -> list[Row]:
    scope, rows = asked.scope, []
    sql = f"SELECT * FROM evidence WHERE build = ? AND ({where}) LIMIT ?"
    for row in scope.store.records(sql, (scope.id, *parameters, asked.most)):
        del row["build"]
        details = json.loads(row.pop("details") or "{}")
        rows.append(row | {"source_ref": scope.frame.key_outward(row["source_ref"])} | details)
    return rows


def _evidence_about(asked: Asked, node: Node) -> list[Row]:
    linked = """evidence_id IN (SELECT evidence_id FROM evidence_entities
                                WHERE build = ? AND stable_key IN (SELECT value FROM json_each(?)))"""
    return _evidence_rows(asked, linked, asked.scope.id, json.dumps(asked.graph.keys(node)))


def _missing(asked: Asked, node: Node) -> list[str]:
    """What would still have to be found for a claim about the entity to be proven."""
    graph, is_code = asked.graph, node.kind in CODE
    findings = [entry for entry in _entries_about(asked, node, "finding", _MOST_WEIGHED) if entry.status != "rejected"]
    standings = set(map(asked.entries.standing, findings))
    needs = {
        "a signature": is_code and not node.signature,
        "calls or references": not any(next(graph.edges(node, way), None) for way in (True, False)),
        "evidence": not _evidence_about(asked, node) and not any(map(asked.entries.evidence, findings)),
        "a capture that reaches it": is_code and not runtime_hits(asked.scope, node),
        "a finding": not findings,
        "the analyst's verdict": bool(findings) and "proof" not in standings,
        "a settlement of its contradicting claims": "contradiction" in standings,
    }
    return [need for need, is_missing in needs.items() if is_missing]


def _open_gaps(asked: Asked, node: Node) -> list[Row]:
    return [
        asked.entries.row(gap, brief=True)
        for gap in _entries_about(asked, node, "gap")
        if gap.progress not in ("done", "dropped") and gap.status != "rejected"
    ]


@operation("explain")
def explain(asked: Asked, target: str) -> Row:
    """A dossier. Each claim stands as proof, inference, contradiction or rejected, and what is unknown is listed."""
    graph, node = asked.graph, _subject(asked, target)
    findings, tries = (_entries_about(asked, node, kind, asked.most) for kind in ("finding", "attempt"))
    dossier: Row = {"build_id": asked.scope.name, "entity": graph.row(node)}
    dossier["claims"] = [
        {"standing": asked.entries.standing(entry)} | asked.entries.row(entry, brief=True) for entry in findings
    ]
    dossier["evidence"] = _evidence_about(asked, node)
    dossier["runtime"] = runtime_hits(asked.scope, node)
    dossier["gaps"], dossier["missing"] = _open_gaps(asked, node), _missing(asked, node)
    dossier["attempts"] = [asked.entries.row(entry, brief=True) for entry in tries]
    for calls, others, outgoing in (("callers", "referenced_by", False), ("callees", "references", True)):
        rest = (edge for edge in graph.edges(node, outgoing) if edge.kind not in (*CALLS, "contains"))
        for name, edges in ((calls, graph.edges(node, outgoing, CALLS)), (others, rest)):
            dossier[name] = [graph.edge_row(edge, outgoing) for edge in islice(edges, asked.most)]
    return dossier


@operation("evidence", "each")
def evidence(asked: Asked, target: str = "") -> list[Row]:
    """Observations, and the citations in findings; all of them or those about one entity."""
    node = _subject(asked, target) if target else None
    imported = _evidence_about(asked, node) if node else _evidence_rows(asked, "1")
    citing = f"id IN (SELECT entry FROM citations WHERE stance != 'about') AND {STANDING}"
    entries = _entries_about(asked, node) if node else asked.entries.select(citing, limit=asked.most)
    return imported + [
        {"source": asked.entries.origin(entry), "source_ref": row["ref"], "summary": asked.entries.statement(entry)}
        | {"stance": row["stance"], "entry": entry.id}
        for entry in entries
        for row in asked.entries.evidence(entry)
        if "summary" not in row and entry.status != "rejected"
    ]


def _of_kind(asked: Asked, kind: str, target: str) -> list[Entry]:
    if target:
        return _entries_about(asked, _subject(asked, target), kind, asked.most)
    return asked.entries.select("kind = ?", kind, order="id", limit=asked.most)


@operation("claims", "each")
def claims(asked: Asked, target: str = "") -> Iterator[Row]:
    """Findings and imported claims, with the evidence for and against each."""
    for entry in _of_kind(asked, "finding", target):
        yield {"standing": asked.entries.standing(entry)} | asked.entries.row(entry)


@operation("attempts", "each", "failed-attempts")
def attempts(asked: Asked, target: str = "") -> Iterator[Row]:
    """What was tried and failed."""
    return map(asked.entries.row, _of_kind(asked, "attempt", target))


@operation("goals", "each", "investigations")
def goals(asked: Asked) -> Iterator[Row]:
    """Goals and imported investigations, and their tasks."""
    return map(asked.entries.row, asked.entries.select("kind IN ('goal', 'task')", order="id", limit=asked.most))


@operation("contradictions", "each")
def contradictions(asked: Asked) -> Iterator[Row]:
    """Claims that give one subject and predicate different values. A rejected or retracted claim does not count."""
    for group in asked.entries.contradictions(asked.most):
        yield {
            "subject": asked.scope.frame.key_outward(group[0].subject),
            "predicate": group[0].predicate,
            "values": [json.loads(value or "") for value in dict.fromkeys(entry.value for entry in group)],
            "claims": [asked.entries.row(entry) for entry in group],
        }


@operation("gaps", "each")
def gaps(asked: Asked, target: str = "") -> list[Row]:
    """The open gaps. For one entity, also the kinds of proof that it lacks."""
    if not target:
        found = asked.entries.select(f"kind = 'gap' AND {UNFINISHED}", order="priority, id", limit=asked.most)
        return [asked.entries.row(entry) for entry in found]
    node = _subject(asked, target)
    return _open_gaps(asked, node) + [{"kind": "missing", "text": need} for need in _missing(asked, node)]


@operation("worklist", "each", "gaps/worklist")
def worklist(asked: Asked) -> list[Row]:
    """What to do next, the most urgent first: open gaps and tasks, contradictions, and findings on changed code."""
    entries = asked.entries
    unfinished = entries.select(f"kind IN ('gap', 'task') AND {UNFINISHED}", order="priority, id", limit=asked.most)
    work = [(entry.priority, entry.kind, entry) for entry in unfinished]
    work += [(2, "contradiction", group[0]) for group in entries.contradictions(asked.most)]
    work += [(2, "check again", entry) for entry in entries.stale()]
    work.sort(key=lambda item: item[0])
    return [{"priority": priority, "work": what} | entries.row(entry, brief=True) for priority, what, entry in work]


@operation("coverage")
def coverage(asked: Asked) -> Row:
    """How much of a build is named, explained and seen at run time."""
    scope = asked.scope
    sql = """SELECT DISTINCT printf('0x%x', address) FROM events
             WHERE capture IN (SELECT id FROM captures WHERE build = ?) AND address IS NOT NULL"""
    reached = set(scope.store.column(sql, (scope.id,)))
    sql = f"""SELECT coalesce(c.place, e.place, e.subject) FROM entries AS e LEFT JOIN citations AS c ON entry = id
              WHERE build = ? AND e.kind = 'finding' AND NOT deleted AND {STANDING}"""
    explained = set(scope.store.column(sql, (scope.id,)))
    kinds: dict[str, Counter[str]] = {}
    for node in asked.graph.matching((), ""):
        counts = kinds.setdefault(node.kind, Counter())
        counts["entities"] += 1
        counts["named"] += bool(node.name) and not node.name.startswith(("FUN_", "DAT_", "sub_", "thunk_FUN_"))
        counts["with_signature"] += bool(node.signature)
        counts["with_findings"] += (node.place or node.key) in explained
        counts["reached"] += node.place in reached
    sql = "SELECT status, count(*) FROM entries WHERE build = ? AND kind = 'finding' AND NOT deleted GROUP BY 1"
    return {
        "build_id": scope.name,
        "entities": [{"kind": kind, **counts} for kind, counts in sorted(kinds.items())],
        "claims": dict(scope.store.rows(sql, (scope.id,))),
        "captures": scope.store.value("SELECT count(*) FROM captures WHERE build = ?", (scope.id,)),
    }


@operation("builds", "each")
def builds(asked: Asked) -> list[Row]:
    """The builds that something is stored about."""
    build, base = asked.scope.build, asked.scope.frame.image_base
    if build is None:
        return []
    shown = {
        "label": build.label,
        "sha256": build.sha256,
        "image_base": None if base is None else hex(unsigned(base)),
    }
    return [{"build_id": build.name} | shown | json.loads(build.details)]


@operation("status", "all", "stats")
def status(scopes: list[Scope]) -> Row:
    """How much is stored."""
    store = open_store()
    chosen = f"IN ({','.join(str(scope.id) for scope in scopes)})"

    def count(table: str, where: str = f"build {chosen}") -> int:
        return store.value(f"SELECT count(*) FROM {table} WHERE {where}")

    with store.transaction(write=False):
        live = f"build {chosen} AND NOT deleted"
        counts = {"builds": count("builds", f"id {chosen}")}
        counts |= {table: count(table) for table in ("entities", "edges", "slices", "evidence", "artifacts")}
        citing = f"SELECT id FROM entries WHERE {live} AND kind IN ('finding', 'attempt')"
        counts["evidence"] += count("citations", f"stance != 'about' AND entry IN ({citing})")
        counts |= {name: count("entries", f"{live} AND kind = '{kind}'") for name, kind in _ENTRY_COUNTS.items()}
        counts["captures"] = count("captures")
        of_captures = f"capture IN (SELECT id FROM captures WHERE build {chosen})"
        return counts | {table: count(table, of_captures) for table in ("events", "markers", "relationships")}


@operation("memory", "all")
def memory(scopes: list[Scope]) -> Row:
    """The counts, the store's size, the latest ingest and capture, and recent activity."""
    store, chosen = open_store(), ",".join(str(scope.id) for scope in scopes)
    latest_import = store.records("SELECT sha256, records, finished FROM imports ORDER BY id DESC LIMIT 1")
    return status(scopes) | {
        "database_bytes": store.value("PRAGMA page_count") * store.value("PRAGMA page_size"),
        "latest_import": latest_import[0] if latest_import else None,
        "latest_capture": store.value(
            f"SELECT capture_id FROM captures WHERE build IN ({chosen}) ORDER BY id DESC LIMIT 1"
        ),
        "policy": "Ask here before repeating work. Evidence is kept until it is removed. " + activity.POLICY,
        "activity": activity.summary(),
    }


@operation("activity", "all")
def recent_activity(scopes: list[Scope]) -> list[Row]:
    """The latest questions, as hashes, timings and counts."""
    return activity.latest()
