"""Says why a function matched a question."""

import numpy as np

from dragoman.facts.file import Facts
from dragoman.search.ranking import Match, Ranker
from dragoman.search.vectors import Array
from dragoman.text import one_line

_MOST_REASONS = 3
_WORTH_SAYING = 0.2  # of the first reason's weight


def explain(facts: Facts, ranker: Ranker, match: Match, function: int) -> str:
    """Each reason is the one that adds most to those before it."""
    choices = _choices(ranker, match, function)
    if not choices:
        return ""
    links = np.concatenate([np.arange(span.start, span.stop) for _, span, _ in choices])
    routes = [route for route, span, _ in choices for _ in range(span.stop - span.start)]
    shares = np.repeat([share for *_, share in choices], [span.stop - span.start for _, span, _ in choices])
    values = match.links[:, links] * shares
    reasons: list[str] = []
    covered, least = np.zeros((len(values), 1)), 0.01
    while len(links) and len(reasons) < _MOST_REASONS:
        gains = match.importance @ np.maximum(values - covered, 0)
        best = int(gains.argmax())
        if gains[best] < least:
            break
        covered, least = np.maximum(covered, values[:, best : best + 1]), max(least, gains[best] * _WORTH_SAYING)
        why = ranker.clues.whys[ranker.clues.link_clues[links[best]]]
        steps = [f"{verb} {one_line(facts.name_at(int(ranker.graph.addresses[at])), 60)}" for verb, at in routes[best]]
        reasons.append(", which ".join([*steps, why]))
    repeated = {one for one in reasons for other in reasons if other.startswith(f"{one} (")}
    return "; ".join(reason for reason in dict.fromkeys(reasons) if reason not in repeated)


Route = tuple[tuple[str, int], ...]


def _choices(ranker: Ranker, match: Match, function: int) -> list[tuple[Route, slice, float]]:
    """The function's own links, and those of the functions that it borrows most from."""
    choices: list[tuple[Route, slice, float]] = [((), ranker.links.of(function), 1)]
    for flow, borrowed in zip(ranker.flows, match.borrowed, strict=True):
        route: Route = ()
        at, share = function, 1.0
        for _ in range(2):
            edges = flow.receivers.of(at)
            if edges.start == edges.stop:
                break
            sources = flow.sources[edges]
            offered: Array = np.maximum(match.own[:, sources], borrowed[:, sources]) * flow.shares[edges]
            best = int((match.importance @ np.maximum(offered - match.own[:, function, None], 0)).argmax())
            at, share = int(sources[best]), share * float(flow.shares[edges][best])
            route += ((flow.verb, at),)
            choices.append((route, ranker.links.of(at), share))
    return choices
