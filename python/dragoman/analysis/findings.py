"""Turns what the data flow found into weighted signals, in words."""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

from dragoman.analysis.flow.parts import name_of
from dragoman.analysis.flow.paths import Finding, left_after
from dragoman.analysis.flow.records import Check, Source
from dragoman.analysis.flow.whole import Report
from dragoman.analysis.rules import Rules
from dragoman.analysis.signals import MITIGATION, Signal, structural
from dragoman.facts.file import Facts

_SUBJECTS = {
    "overflow": "a write",
    "over-read": "a read",
    "index": "an indexed write",
    "call": "an indirect call's target",
    "allocation": "an allocation",
    "divisor": "a divisor",
}
_CERTAIN = ("exceeds", "freed", "dangling")  # wrong whatever the input
_SURE = ("unbounded", "exceeds", "negative", "wraps", "reaches", "freed", "fits")


class _Mitigation(NamedTuple):
    name: str
    factor: float  # what it leaves of the weight
    check: Check


def source_text(facts: Facts, source: Source) -> str:
    if source.kind == "caller":
        return f"a parameter of {name_of(facts, source.function)}, whose callers are not all known"
    return "argv" if source.kind == "arguments" else f"{source.api} at {facts.addresses.format(source.site)}"


def check_text(facts: Facts, check: Check) -> str:
    by = check.detail or next(
        iter(facts.column("SELECT name FROM calls JOIN functions ON address = callee WHERE site = ?", (check.site,))),
        "a call",
    )
    if check.kind in ("fortified", "canary"):
        return check.detail
    if check.kind == "size":
        return f"its size is tested by {by}"
    sought = "its kinds of character" if "*" in check.marks else f"it for {check.marks[:16]!r}" if check.marks else "it"
    return f"{by} tests {sought}"


def sink_text(finding: Finding) -> str:
    sink = finding.sink
    if sink.rule == "lifetime":
        return sink.detail
    if sink.rule in _SUBJECTS:
        return f"{_SUBJECTS[sink.rule]}{' by ' * bool(sink.api)}{sink.api}: {sink.detail}"
    return f"{sink.api}: {sink.detail.replace('it', 'input' if finding.route else 'variable text', 1)}"


def _trust_in(finding: Finding, rules: Rules) -> float:
    floor = rules["inputs"]["certain" if finding.sink.verdict in _CERTAIN else "none"]
    return max(finding.route.trust if finding.route else 0, floor)


def _is_input(finding: Finding) -> bool:
    return finding.route is not None and finding.route.source.kind != "caller"


def counts(finding: Finding, about_credentials: Container[int] = ()) -> bool:
    """Some verdicts mean nothing without a path from input, or outside a function that mentions credentials."""
    sink = finding.sink
    if sink.verdict == "word" and finding.function not in about_credentials:
        return False
    if sink.verdict == "fits":
        return finding.route is not None
    return _is_input(finding) or not (sink.verdict in ("derived", "unlimited") or sink.rule in ("divisor", "secret"))


def score(report: Report, rules: Rules, finding: Finding) -> float:
    """The net weight of its strongest signal."""
    left = rules["verdicts"][finding.sink.verdict]
    if finding.sink.verdict != "fits":
        left *= math.prod(mitigation.factor for mitigation in _mitigations(report, rules, finding))
    return left * max(_weight(finding, role, rules) for _, role in finding.shares.values())


def _weight(finding: Finding, role: str, rules: Rules) -> float:
    return rules["flaws"][finding.sink.rule]["weight"] * _trust_in(finding, rules) * rules["scoring"].get(role, 1)


def flow_signals(facts: Facts, report: Report, rules: Rules, about_credentials: set[int]) -> Iterator[Signal]:
    relays: dict[int, Signal] = {}
    for number, finding in enumerate(report.findings):
        if not counts(finding, about_credentials):
            continue
        signals = list(_signals(facts, report, rules, number))
        yield from signals
        if finding.route and _is_input(finding) and signals[0].net >= rules["scoring"]["bands"]["high"]:
            for function in {hop.function for hop in finding.route.hops} | {place[0] for place in finding.chain}:
                if function not in finding.shares and function not in relays:
                    more = f" in {name_of(facts, finding.function)}"
                    relays[function] = structural(rules, "on-path", function, function, more)._replace(finding=number)
    yield from relays.values()
    for gap in report.gaps:
        if gap.callee is None:
            yield structural(
                rules, "unresolved-call", gap.function, gap.site, f" (from {source_text(facts, gap.source)})"
            )
    for function, error in report.failed.items():
        yield structural(rules, "not-analysed", function, function, f": {error}")


def _signals(facts: Facts, report: Report, rules: Rules, number: int) -> Iterator[Signal]:
    finding = report.findings[number]
    sink, route, flaw = finding.sink, finding.route, rules["flaws"][finding.sink.rule]
    confidence = _trust_in(finding, rules) * (0.9 if sink.verdict in _SURE else 0.6)
    origin = (
        f" Input: {source_text(facts, route.source)}."
        if route
        else " No path from an input was found." * (sink.rule != "lifetime")
    )
    detail = f"{sink_text(finding)}.{origin}"
    for function, (site, role) in finding.shares.items():
        weight = _weight(finding, role, rules)
        told = detail if function == finding.function else f"through {name_of(facts, finding.function)}, {detail}"
        if sink.verdict == "fits":
            # It is still a place where input meets memory, and the estimate of the room may be wrong.
            residue = weight * rules["verdicts"]["fits"]
            where = sink.checks[-1].site if sink.checks else site
            bounded = Signal(function, "bounded", MITIGATION, residue - weight, confidence, sink.detail, where)
            what = f"{sink_text(finding).partition(':')[0]} depends on input.{origin}"
            yield Signal(function, sink.rule, flaw["category"], weight, confidence, what, site, (bounded,), number)
            continue
        left = weight = weight * rules["verdicts"][sink.verdict]
        lessened = []
        for name, factor, check in _mitigations(report, rules, finding):
            place = f"in {name_of(facts, check.function)}, " if name == "checked-earlier" else ""
            text = place + check_text(facts, check)
            lessened.append(Signal(function, name, MITIGATION, left * (factor - 1), 0.6, text, check.site))
            left *= factor
        yield Signal(function, sink.rule, flaw["category"], weight, confidence, told, site, tuple(lessened), number)


def _mitigations(report: Report, rules: Rules, finding: Finding) -> Iterator[_Mitigation]:
    sink, route, factors = finding.sink, finding.route, rules["checks"]

    def strongest(checks: tuple[Check, ...]) -> Check:
        return min(checks, key=lambda check: left_after([check], sink.rule, rules))

    left = left_after(sink.checks, sink.rule, rules)
    if left < 1:
        yield _Mitigation("checked", left, strongest(sink.checks))
    if route and route.left < 1 and left > factors["strong"]:
        yield _Mitigation("checked-earlier", route.left, strongest(route.checks))
    for check in sink.checks:
        if check.kind == "fortified":
            yield _Mitigation("fortified", factors["fortified"], check)
    owner = next((function for function in reversed(finding.shares) if function in report.canaries), None)
    if owner is not None and sink.rule == "overflow" and "a stack buffer" in sink.detail:
        yield _Mitigation("canary", factors["canary"], Check(owner, owner, "canary", "the frame has a stack canary"))
