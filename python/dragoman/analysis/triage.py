"""The overview and the ranking, as every front end shows them."""

from typing import Any

from dragoman.analysis import ranking, rules
from dragoman.analysis.overview import overview
from dragoman.analysis.signals import plain_signals
from dragoman.task import Task
from dragoman.workspace.base import Workspace

CAUTION = "Scores are priorities for review, not verdicts. No signal never means safe."


def describe(workspace: Workspace, task: Task) -> dict[str, Any]:
    return overview(workspace.facts, {})


def attack_surface(workspace: Workspace, task: Task) -> dict[str, Any]:
    weights = rules.load("ranking")
    rows = ranking.rank(workspace.facts, plain_signals(workspace.facts, weights), weights)
    return {"ranking": rows, "bands": ranking.band_counts(rows), "coverage": {}, "notes": [CAUTION]}


def triage(workspace: Workspace, task: Task, limit: int | None = None) -> dict[str, Any]:
    surface, described = attack_surface(workspace, task), describe(workspace, task)
    limits = [f"{kind['kind']}: {kind['limits']}" for kind in described["kind"]]
    return surface | {
        "ranking": surface["ranking"][:limit],
        "overview": described,
        "notes": workspace.notes() + limits + surface["notes"],
    }
