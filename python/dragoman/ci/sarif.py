"""An outcome as SARIF 2.1.0, for code scanning."""

import re
from collections import Counter
from typing import Any
from urllib.parse import quote

from dragoman import __version__
from dragoman.ci.findings import TRIAGE, Finding
from dragoman.ci.gate import Outcome
from dragoman.engine.projects import short_hash
from dragoman.facts.file import Facts
from dragoman.text import one_line, visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}

Json = dict[str, Any]


def document(outcome: Outcome, facts: Facts, path: str) -> Json:
    """`path` is the binary's, from the root of the repository."""
    writer = _Writer(facts, quote(path, errors="surrogateescape"))
    results = [writer.result(finding, outcome.has_baseline) for finding in outcome.findings]
    if outcome.kind == "ask":
        results.append(writer.answer(outcome.subject, outcome.result))
    hashes = {"hashes": {"sha-256": facts.about["sha256"]}} if facts.about["sha256"] else {}
    notifications = [{"level": "note", "message": _message(note)} for note in outcome.notes]
    run = {
        "tool": {"driver": {"name": "Dragoman", "version": __version__, "rules": list(writer.rules.values())}},
        "artifacts": [{"location": {"uri": writer.uri}, "roles": ["analysisTarget"], **hashes}],
        "invocations": [{"executionSuccessful": outcome.is_complete, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _message(text: str) -> Json:
    """Even in plain text, SARIF reads brackets as a link and braces as a placeholder."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text)).replace("{", "{{").replace("}", "}}") or "(empty)"}


class _Writer:
    def __init__(self, facts: Facts, uri: str) -> None:
        self._facts = facts
        self.uri = uri
        self.rules: dict[str, Json] = {}
        self._seen: Counter[str] = Counter()

    def _rule(self, identifier: str, description: str) -> str:
        self.rules.setdefault(identifier, {"id": identifier, "shortDescription": _message(one_line(description, 1000))})
        return identifier

    def _location(self, address: str | None) -> Json:
        # Code scanning shows a result only if it has a line.
        place: Json = {"artifactLocation": {"uri": self.uri}, "region": {"startLine": 1}}
        key = self._facts.addresses.parse(address) if address else None
        if address is None or key is None or not self._facts.section_containing(key):
            return {"physicalLocation": place}
        place["address"] = {"absoluteAddress": int(address.rpartition(":")[2], 16), "name": visible(address)}
        function = self._facts.function_containing(key)
        names = [{"name": one_line(function.qualified), "kind": "function"}] if function else []
        return {"physicalLocation": place} | ({"logicalLocations": names} if names else {})

    def _related(self, sites: list[tuple[str, str]]) -> list[Json]:
        return [self._location(site) | {"id": at, "message": _message(text)} for at, (site, text) in enumerate(sites)]

    def result(self, finding: Finding, has_baseline: bool) -> Json:
        title = f"Review priority: {finding.rule.replace('-', ' ')}" if finding.source == TRIAGE else finding.source
        identity = short_hash(ascii((finding.source, finding.what, finding.function, finding.features)))
        self._seen[identity] += 1
        where = f" at {finding.address}" if finding.address else ""
        return {
            "ruleId": self._rule(finding.rule, title),
            "level": "error" if finding.trips else _LEVELS.get(finding.band, "warning"),
            "message": _message(one_line(finding.message, 1000) + where),
            "locations": [self._location(finding.address)],
            "relatedLocations": self._related(finding.sites),
            "partialFingerprints": {"primaryLocationLineHash": f"{identity}:{self._seen[identity]}"},
        } | ({"baselineState": "unchanged" if finding.known else "new"} if has_baseline else {})

    def answer(self, question: str, result: Json) -> Json:
        cited = [citation["ref"] for citation in result.get("citations", ()) if citation["verified"]]
        sites = [(ref.partition(":")[2], ref) for ref in cited if re.search(r":0x[0-9a-f]+$", ref)]
        return {
            "ruleId": self._rule(f"question-{short_hash(question, 8)}", question),
            "level": "note",
            "message": _message(result.get("answer", "")),
            "locations": [self._location(sites[0][0] if sites else None)],
            "relatedLocations": self._related(sites),
        }
