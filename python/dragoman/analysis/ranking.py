"""Orders functions by how much they deserve a reviewer's attention. A score is a priority, never a verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from dragoman.analysis.flow.parts import name_of
from dragoman.analysis.rules import Rules
from dragoman.analysis.signals import MITIGATION, Signal
from dragoman.facts.file import Facts

Row = dict[str, Any]

BANDS = ("critical", "high", "medium", "low")
_MOST_OF_A_KIND = 3


def rank(facts: Facts, signals: Iterable[Signal], rules: Rules) -> list[Row]:
    by_function = defaultdict(list)
    for signal in signals:
        by_function[signal.function].append(signal)
    rows = [_row(facts, function, own, rules["scoring"]) for function, own in sorted(by_function.items())]
    rows.sort(key=lambda row: -row["score"])
    return [{"rank": place} | row for place, row in enumerate(rows, 1)]


def _row(facts: Facts, function: int, signals: list[Signal], scoring: Rules) -> Row:
    """The strongest signal sets the score. Each further kind adds less, so that size alone does not rank."""
    signals.sort(key=lambda signal: (-signal.net, signal.site))
    strongest: dict[str, Signal] = {}
    shown: list[Signal] = []
    seen: Counter[str] = Counter()
    for signal in signals:
        strongest.setdefault(signal.id, signal)
        if seen[signal.id] < _MOST_OF_A_KIND and not any((s.id, s.site) == (signal.id, signal.site) for s in shown):
            seen[signal.id] += 1
            shown += [signal, *signal.lessened_by]
    rest = 1.0
    for place, signal in enumerate(strongest.values()):
        rest *= 1 - min(max(signal.net, 0), 100) / 100 * scoring["decay"] ** place
    score = round(100 * (1 - rest), 1)
    return {
        "address": facts.addresses.format(function),
        "name": name_of(facts, function),
        "score": score,
        "band": next((band for band in BANDS if score >= scoring["bands"][band]), BANDS[-1]),
        "confidence": round(signals[0].confidence, 2),
        "categories": list(dict.fromkeys(signal.category for signal in shown if signal.category != MITIGATION)),
        "signals": [_signal_row(facts, signal) for signal in shown],
    }


def _signal_row(facts: Facts, signal: Signal) -> Row:
    site = facts.addresses.format(signal.site)
    row = {
        "id": signal.id,
        "category": signal.category,
        "weight": round(signal.weight, 1),
        "confidence": round(signal.confidence, 2),
        "detail": signal.detail,
        "site": site,
        "ref": f"address:{site}",
    }
    return row if signal.finding is None else row | {"finding": signal.finding}


def band_counts(ranking: list[Row]) -> dict[str, int]:
    counts = Counter(row["band"] for row in ranking)
    return {band: counts[band] for band in BANDS}
