"""Joins the functions' summaries: which input reaches which sink, by the least checked route."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from dragoman.analysis.flow.origins import MOST_ORIGINS, is_shared, may_be_same
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.records import Analysed, Check, Link, Origin, Parameter, Region, Sink, Source
from dragoman.analysis.rules import Rules

State = tuple[int | None, Origin]  # an origin within a function; a shared one belongs to none
_MOST_GUESSES = 24
_SHORT_PATH = 4


class Hop(NamedTuple):
    function: int
    link: int  # its place among the function's links
    origin: Origin  # what the link carries, as that function knows it
    callee: int | None
    guessed: bool


class Route(NamedTuple):
    trust: float
    source: Source
    hops: tuple[Hop, ...] = ()
    checks: tuple[Check, ...] = ()
    left: float = 1.0  # of the weight, after the checks


class Finding(NamedTuple):
    """`chain` is the sink in the function that holds it, then in each caller that judged it again."""

    chain: tuple[tuple[int, int], ...]
    site: int  # of the first of the chain
    sink: Sink  # the last of the chain, which has the verdict
    origin: Origin | None
    route: Route | None
    shares: dict[int, tuple[int, str]]  # the functions to blame, each with its site and its role

    @property
    def function(self) -> int:
        return self.chain[0][0]


class Gap(NamedTuple):
    function: int
    site: int
    callee: int | None
    source: Source


def left_after(checks: Iterable[Check], rule: str, rules: Rules) -> float:
    """What the checks leave of a weight. A test for only some of the dangerous characters counts for less."""
    factors, flaw = rules["checks"], rules["flaws"][rule]
    if "marks" not in flaw:
        return factors["strong"] if any(check.kind == "size" for check in checks) else 1.0
    texts = [check for check in checks if check.kind == "text"]
    marks = "".join(check.marks for check in texts)
    covered = 1 if "*" in marks else min(len(set(marks) & set(flaw["marks"])) / flaw.get("enough", 1), 1)
    return factors["weak"] - (factors["weak"] - factors["strong"]) * covered if texts else 1.0


class Paths:
    def __init__(self, program: Program, analysed: dict[int, Analysed], rules: Rules, open_to: dict[int, str]) -> None:
        """`open_to` has the functions that code which cannot be seen may call, each with the reason."""
        self._program, self._analysed, self._rules, self._open_to = program, analysed, rules, open_to
        self._users: dict[State, list[tuple[int, int]]] = defaultdict(list)
        self._needed: dict[int | None, dict[Origin, None]] = defaultdict(dict)
        for function, own in analysed.items():
            for index, link in enumerate(own.links):
                for origin in link.origins:
                    self._users[_state(function, origin)].append((function, index))
            for origin in own.origins:
                self._needed[None if is_shared(origin) else function][origin] = None
        self._globals = [origin for origin in self._needed[None] if isinstance(origin, Region)]
        self._guesses = [function for function, why in open_to.items() if why == "pointer"]
        self._matches: dict[State, list[State]] = {}
        self._routes: dict[str, dict[State, Route]] = {}

    def _starts(self) -> Iterator[tuple[State, Route]]:
        trust = self._rules["inputs"]
        for origin in self._needed[None]:
            if isinstance(origin, Source):
                yield (
                    (None, origin),
                    Route(trust.get(origin.kind, 1) * (trust["count"] if origin.is_count else 1), origin),
                )
        for function, why in self._open_to.items():
            if why == "main":
                source = Source(function, function, "argv", "arguments")
                yield from (
                    (state, Route(trust["arguments"], source))
                    for state in self._entered(function, self._program.argv())
                )
            elif why != "started":
                route = Route(trust["caller"], Source(function, function, "", "caller"))
                own = (
                    o
                    for o in self._needed[function]
                    if isinstance(o, Parameter) or (isinstance(o, Region) and len(o.root.path) < 2)
                )
                yield from (((function, origin), route) for origin in own)

    def _entered(self, callee: int | None, to: Origin) -> list[State]:
        if (known := self._matches.get((callee, to))) is None:
            needed = self._globals if callee is None else self._needed.get(callee, ())
            known = self._matches[callee, to] = [(callee, origin) for origin in needed if _meets(origin, to)]
        return known

    def routes(self, rule: str) -> dict[State, Route]:
        flaw = self._rules["flaws"][rule]
        kind = repr([flaw.get(key) for key in ("marks", "enough", "counts")])
        if kind not in self._routes:
            self._routes[kind] = self._search(rule)
        return self._routes[kind]

    def _search(self, rule: str) -> dict[State, Route]:
        best: dict[State, Route] = {}
        order, factors, inputs = count(), self._rules["checks"], self._rules["inputs"]
        counts = self._rules["flaws"][rule].get("counts", False)
        starts = [(state, route) for state, route in self._starts() if counts or not route.source.is_count]
        queue = [(-route.trust, 0, next(order), state, route) for state, route in starts]
        heapq.heapify(queue)
        followed: set[tuple[int, int]] = set()
        queued: dict[State, tuple[float, int]] = {}
        while queue:
            *_, state, route = heapq.heappop(queue)
            if state in best:
                continue
            best[state] = route
            for function, index in self._users.get(state, ()):
                link = self._analysed[function].links[index]
                if (function, index) in followed or link.how == "unknown":
                    continue
                followed.add((function, index))
                guessed = link.how == "unresolved"
                is_checked = bool(link.checks) and left_after(link.checks, rule, self._rules) < factors["weak"]
                left = min(route.left, factors["upstream"] if is_checked else 1)
                trust = route.trust * (inputs["guessed-call"] if guessed else 1) * self._dilution(link.origins)
                trust *= inputs["long-path"] if len(route.hops) >= _SHORT_PATH else 1
                for callee in self._callees(link, route):
                    hop = Hop(function, index, state[1], callee, guessed)
                    onward = Route(
                        trust, route.source, (*route.hops, hop), route.checks + link.checks * is_checked, left
                    )
                    cost = -trust * left, len(onward.hops)
                    for entered in self._entered(callee, link.to):
                        if entered not in best and (entered not in queued or cost < queued[entered]):
                            queued[entered] = cost
                            heapq.heappush(queue, (*cost, next(order), entered, onward))
        return best

    def _dilution(self, origins: tuple[Origin, ...]) -> float:
        """Where many origins meet, or only their whole objects are known, each is less likely to be the real one."""
        vague = sum(isinstance(origin, Region) and bool(origin.root.path) for origin in origins)
        return self._rules["inputs"]["mixed"] if len(origins) >= MOST_ORIGINS or vague > 2 else 1

    def _callees(self, link: Link, route: Route) -> list[int | None]:
        if link.how != "unresolved":
            return [link.callee]
        return [*self._guesses] if len(self._guesses) <= _MOST_GUESSES and route.source.kind != "caller" else []

    def findings(self) -> list[Finding]:
        children: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for function, own in self._analysed.items():
            for index, sink in enumerate(own.sinks):
                if sink.parent:
                    children[sink.parent].append((function, index))
        found = []
        pending: list[tuple[tuple[int, int], ...]] = [
            ((function, index),)
            for function, own in self._analysed.items()
            for index, sink in enumerate(own.sinks)
            if not sink.parent
        ]
        while pending:
            chain = pending.pop()
            sink, judges = self._sink(chain[-1]), children.get(chain[-1], [])
            pending += [(*chain, judge) for judge in judges]
            if sink.verdict and (
                not judges or chain[-1][0] in self._open_to or chain[-1][0] in self._program.recursive
            ):
                routes = self.routes(sink.rule)
                reached = [
                    (routes[state], origin)
                    for origin in sink.origins
                    if (state := _state(chain[-1][0], origin)) in routes
                ]
                route, origin = max(reached, key=lambda pair: pair[0].trust * pair[0].left, default=(None, None))
                route = route and route._replace(trust=route.trust * self._dilution(sink.origins))
                found.append(
                    Finding(chain, self._sink(chain[0]).site, sink, origin, route, self._shares(chain, children))
                )
        return found

    def _sink(self, place: tuple[int, int]) -> Sink:
        return self._analysed[place[0]].sinks[place[1]]

    def _shares(
        self, chain: tuple[tuple[int, int], ...], children: dict[tuple[int, int], list[tuple[int, int]]]
    ) -> dict[int, tuple[int, str]]:
        """The function that holds the sink is to blame, unless it is a helper that several use on their own buffers."""
        sinks = [self._sink(place) for place in chain]
        shared = [len({function for function, _ in children[place]}) > 1 for place in chain[:-1]]
        owner = next((index for index, sink in enumerate(sinks) if sink.owns), len(chain) - 1)
        roles = {0: "holder"}
        if owner and any(shared[:owner]):
            roles = {0: "helper", shared.index(True) + 1: "caller", owner: "holder"}
        elif owner:
            roles[owner] = "caller"
        elif any(shared):
            roles[shared.index(True) + 1] = "relay"
        return {chain[index][0]: (sinks[index].site, role) for index, role in roles.items()}

    def gaps(self) -> list[Gap]:
        """Where input is handed to a call that cannot be followed."""
        found: dict[tuple[int, int], Gap] = {}
        for state, route in self.routes("overflow").items():
            for function, index in self._users.get(state, ()) if route.source.kind != "caller" else ():
                link = self._analysed[function].links[index]
                if link.how in ("unresolved", "unknown"):
                    found.setdefault((function, link.site), Gap(function, link.site, link.callee, route.source))
        return list(found.values())


def _state(function: int, origin: Origin) -> State:
    return None if is_shared(origin) else function, origin


def _meets(a: Origin, b: Origin) -> bool:
    if (
        isinstance(a, Region)
        and isinstance(b, Region)
        and a.root.kind == "global"
        and a.root.path[:1] != b.root.path[:1]
    ):
        return False  # the first offset says which global
    return may_be_same(a, b)
