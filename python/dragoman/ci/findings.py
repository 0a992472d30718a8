"""Turns a ranking or a query's rows into findings that can be recognised in another build."""

import re
from dataclasses import dataclass, field
from typing import Any

from dragoman.engine.projects import short_hash
from dragoman.facts.file import Facts

Row = dict[str, Any]

TRIAGE = "triage"
_MOST_FEATURES = 32
_ADDRESS_IN_A_NAME = re.compile(r"(?<![A-Za-z0-9])(0x)?(?=[a-f]*\d)[0-9a-f]{4,16}(?![A-Za-z0-9])")
_FEATURES = """
    SELECT text FROM uses JOIN globals ON globals.address = target WHERE function = :at AND text IS NOT NULL
    UNION SELECT name FROM calls JOIN functions ON address = callee WHERE caller = :at AND source != 'default'"""


@dataclass
class Finding:
    source: str  # TRIAGE, or the query
    rule: str
    what: str  # with no address in it
    message: str
    address: str | None
    name: str
    band: str = ""
    signals: list[str] = field(default_factory=list)
    sites: list[tuple[str, str]] = field(default_factory=list)  # addresses, each with what is there
    function: str = ""  # the name of the function that it is in, if that has one of its own
    features: list[str] = field(default_factory=list)  # or else, hashes of its strings and named callees
    gated: bool = False  # a --fail-on condition matches it
    known: bool = False  # the baseline has it

    @property
    def trips(self) -> bool:
        return self.gated and not self.known


def of_ranking(facts: Facts, ranking: list[Row]) -> list[Finding]:
    findings = []
    for row in ranking:
        signals = [signal for signal in row["signals"] if signal["weight"] > 0] or row["signals"]
        details = "; ".join(dict.fromkeys(signal["detail"] for signal in signals))
        message = f"{row['name']} scores {row['score']:g} ({row['band']}): {details}"
        found = Finding(TRIAGE, signals[0]["id"], "function", message, row["address"], row["name"], row["band"])
        found.signals = sorted({signal["id"] for signal in signals})
        found.sites = list(dict.fromkeys((signal["site"], signal["detail"]) for signal in signals))
        findings.append(found)
    return _placed(facts, findings)


def of_rows(facts: Facts, query: str, rows: list[Row]) -> list[Finding]:
    query, findings = " ".join(query.split()), []
    for row in rows:
        if row["type"] == "count" and not row["value"]:
            continue
        label = str(row.get("value", row["name"]))
        stable = label if "value" in row else _without_addresses(label)
        what = "function" if row["type"] == "function" else f"{row['type']} {stable}"
        message = f"{row['type']} {label}" + (f" in {row['function']}" if row.get("function") else "")
        findings.append(Finding(query, f"query-{short_hash(query, 8)}", what, message, row["address"], row["name"]))
    return _placed(facts, findings)


def _without_addresses(name: str) -> str:
    return _ADDRESS_IN_A_NAME.sub("#", name)


def _placed(facts: Facts, findings: list[Finding]) -> list[Finding]:
    places: dict[int, tuple[str, list[str]]] = {}
    for finding in findings:
        address = facts.addresses.parse(finding.address) if finding.address else None
        if address is None or not (function := facts.function_containing(address) or facts.function_at(address)):
            continue
        if function.address not in places:
            is_named = function.source != "default" and _without_addresses(function.qualified) == function.qualified
            texts = [] if is_named else facts.column(_FEATURES, {"at": function.address})
            features = sorted({short_hash(ascii(text), 8) for text in texts})[:_MOST_FEATURES]
            places[function.address] = function.qualified if is_named else "", features
        finding.function, finding.features = places[function.address]
    return findings
