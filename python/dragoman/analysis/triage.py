"""The overview and the ranking, as every front end shows them."""

from typing import Any

from dragoman.analysis import ranking, rules
from dragoman.analysis.findings import flow_signals
from dragoman.analysis.flow.whole import Flow, Report
from dragoman.analysis.overview import limits, overview
from dragoman.analysis.signals import plain_signals
from dragoman.facts.file import HAS_CODE, Facts
from dragoman.facts.intervals import Intervals
from dragoman.knowledge.apis import usual_name
from dragoman.task import Task
from dragoman.workspace.base import Workspace

CAUTION = "Scores are priorities for review, not verdicts. No signal never means safe."


def describe(workspace: Workspace, task: Task) -> dict[str, Any]:
    return overview(workspace.facts, Flow(workspace, task).report.constants)


def attack_surface(workspace: Workspace, task: Task) -> dict[str, Any]:
    facts, weights, report = workspace.facts, rules.load("ranking"), Flow(workspace, task).report
    absorbed = Intervals((start, end) for start, (end, _) in report.absorbed.items())
    signals = [
        signal._replace(function=part[0]) if (part := absorbed.find(signal.site)) else signal
        for signal in plain_signals(facts, weights)
    ]
    signals += flow_signals(
        facts, report, weights, {signal.function for signal in signals if signal.id == "credentials"}
    )
    rows = ranking.rank(facts, signals, weights)
    return {
        "ranking": rows,
        "bands": ranking.band_counts(rows),
        "coverage": _coverage(facts, report),
        "notes": [CAUTION],
    }


def _coverage(facts: Facts, report: Report) -> dict[str, Any]:
    """Each part is a share from 0 to 1 of what could be followed."""
    functions = facts.value(f"SELECT count(*) FROM functions WHERE {HAS_CODE}")
    code = facts.value(
        "SELECT total(end - address + 1) FROM sections WHERE loaded AND initialized AND permissions LIKE '%x%'"
    )
    imports = facts.column(
        "SELECT DISTINCT name FROM functions JOIN calls ON callee = address WHERE library IS NOT NULL"
    )
    parts = {
        "functions_analysed": (functions - len(report.failed), functions),
        "code_in_functions": (facts.value("SELECT total(size) FROM functions"), code),
        "indirect_calls_resolved": report.indirect_calls,
        "imports_known": (sum(name.startswith("_") or usual_name(name) is not None for name in imports), len(imports)),
    }
    shares = {name: round(min(done / total, 1), 2) if total else 1.0 for name, (done, total) in parts.items()}
    if not imports:  # a static program: its library calls have no names
        shares["imports_known"] = 0.0
    return {"score": round(sum(shares.values()) / len(shares), 2), **shares, "calls_not_followed": len(report.gaps)}


def triage(workspace: Workspace, task: Task, limit: int | None = None) -> dict[str, Any]:
    surface, described = attack_surface(workspace, task), describe(workspace, task)
    return surface | {
        "ranking": surface["ranking"][:limit],
        "overview": described,
        "notes": workspace.notes() + limits(workspace.facts) + surface["notes"],
    }
