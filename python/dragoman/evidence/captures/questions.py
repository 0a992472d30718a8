"""Questions about the captures of a build."""

import json
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from dragoman.errors import InputError
from dragoman.evidence.captures.alignment import Difference, differences
from dragoman.evidence.graph import CALLS, NotFound, Row
from dragoman.evidence.nodes import Node, place_of, stored_address
from dragoman.evidence.questions import Asked, kinds_in, operation
from dragoman.evidence.records import stable_id
from dragoman.evidence.scope import Scope
from dragoman.text import one_line

_ENTERS = ("function_enter", "call-enter", "call_enter", "enter")
_LEAVES = ("function_leave", "call-leave", "call_leave", "leave")
_IN_ORDER = "ORDER BY ordinal, uid"
_LOOK_BACK = 50
_SHOWN_OF_A_DIFFERENCE = 8

_Frame = tuple[str, int | None]  # a traced function's name and address


class Capture(NamedTuple):
    id: int
    capture_id: str
    scenario: str
    details: str | None


def all_captures(scope: Scope) -> list[Capture]:
    sql = "SELECT id, capture_id, scenario, details FROM captures WHERE build = ? ORDER BY id"
    return [Capture(*row) for row in scope.store.rows(sql, (scope.id,))]


def find_capture(scope: Scope, typed: str) -> Capture:
    known, text = all_captures(scope), typed.strip().casefold()
    found = (
        [capture for capture in known if capture.capture_id == typed.strip()]
        or [capture for capture in known if text in (capture.capture_id.casefold(), capture.scenario.casefold())]
        or [capture for capture in known if capture.capture_id.casefold().startswith(text)]
    )
    if len(found) == 1:
        return found[0]
    names = ", ".join(capture.capture_id for capture in (found or known)[:12]) or "none"
    if found:
        raise InputError(f"{one_line(typed, 80)} fits several captures. Give one of: {names}.")
    raise NotFound(f"{scope.name} has no capture {one_line(typed, 80)!r}. Its captures: {names}.")


def _span(node: Node) -> tuple[int, int] | None:
    """Its first and last address, as events store them."""
    start = stored_address(node.place)
    return None if start is None else (start, min(start + (node.size or 1) - 1, (1 << 63) - 1))


def runtime_hits(scope: Scope, node: Node) -> list[Row]:
    """How often each capture was inside an entity."""
    sql = """SELECT capture_id, scenario, count(*) AS events, min(ordinal) AS first_ordinal FROM captures
             CROSS JOIN events INDEXED BY events_by_address ON capture = id
             WHERE build = ? AND address BETWEEN ? AND ? GROUP BY id"""
    return scope.store.records(sql, (scope.id, *span)) if (span := _span(node)) else []


def reached(scope: Scope, capture: Capture) -> dict[str, int]:
    """Each place that a capture has events at, with how many."""
    sql = "SELECT address, count(*) FROM events WHERE capture = ? AND address IS NOT NULL GROUP BY 1"
    return {place_of(address) or "": count for address, count in scope.store.rows(sql, (capture.id,))}


def events_of(
    asked: Asked, capture: Capture, where: str = "1", *parameters: Any, skip: int = 0, most: int = -1
) -> Iterator[Row]:
    scope = asked.scope
    sql = f"""SELECT ordinal, ts_utc, source, kind, name, direction, address, details FROM events
              WHERE capture = ? AND {where} {_IN_ORDER} LIMIT ? OFFSET ?"""
    for *values, address, details in scope.store.execute(sql, (capture.id, *parameters, most, skip)):
        row = dict(zip(("ordinal", "ts_utc", "source", "kind", "name", "direction"), values, strict=True))
        if place := place_of(address):
            row["address"] = scope.frame.shown(place)
            if scope.program and (named := scope.program.name(place)) not in ("", row["name"]):
                row["function"] = named  # what it is called now
        more = json.loads(details or "{}")
        yield row | {
            name: value for name, value in more.items() if name != "event_id" and (name, value) != ("confidence", 1)
        }


def summary(scope: Scope, capture: Capture) -> Row:
    details = json.loads(capture.details or "{}")
    events = scope.store.value("SELECT count(*) FROM events WHERE capture = ?", (capture.id,))
    shown = {name: details.get(name) for name in ("status", "started_utc", "finished_utc")}
    return {"capture_id": capture.capture_id, "scenario": capture.scenario, "events": events} | shown


@operation("captures", "each")
def captures(asked: Asked) -> list[Row]:
    """The captures that have been imported."""
    return [summary(asked.scope, capture) for capture in all_captures(asked.scope)]


@operation("detail", route="captures/detail")
def detail(asked: Asked, capture: str) -> Row:
    """A capture's artifacts and markers, and how often each event happened."""
    store, found = asked.scope.store, find_capture(asked.scope, capture)

    def parts(sql: str) -> list[Row]:
        return [json.loads(row.pop("details") or "{}") | row for row in store.records(sql, (found.id,))]

    counts = (
        "SELECT kind, name, direction, count(*) AS count FROM events WHERE capture = ? GROUP BY 1, 2, 3 ORDER BY 4 DESC"
    )
    return json.loads(found.details or "{}") | summary(asked.scope, found) | {
        "build_id": asked.scope.name,
        "artifacts": parts("SELECT path, details FROM capture_artifacts WHERE capture = ?"),
        "markers": parts("SELECT ordinal, name, details FROM markers WHERE capture = ? ORDER BY 1"),
        "counts": store.records(counts, (found.id,)),
    }  # fmt: skip


def _of_kind(kind: str) -> tuple[str, str]:
    return "lower(kind) IN (SELECT value FROM json_each(?))" if kind.strip() else "? != ''", json.dumps(kinds_in(kind))


@operation("timeline", route="captures/timeline")
def timeline(asked: Asked, capture: str, kind: str = "") -> Iterator[Row]:
    """A capture's events, in order."""
    return events_of(asked, find_capture(asked.scope, capture), *_of_kind(kind))


@operation("events", "each", "captures/search")
def events(asked: Asked, text: str, capture: str = "", kind: str = "") -> Iterator[Row]:
    """Events whose name, summary or fields hold the text, or that happened in the function that it names."""
    scope, (of_kind, kinds) = asked.scope, _of_kind(kind)
    try:
        span = _span(asked.graph.find(text))
    except InputError:
        span = None
    searched = f"{'lower' if text.isascii() else 'folded'}(name || ' ' || kind || ' ' || coalesce(details, ''))"
    where = f"{of_kind} AND (instr({searched}, ?) OR address BETWEEN ? AND ?)"
    for found in [find_capture(scope, capture)] if capture else all_captures(scope):
        for row in events_of(asked, found, where, kinds, text.strip().casefold(), *(span or (None, None))):
            yield {"capture_id": found.capture_id} | row


@operation("graph", route="captures/graph")
def graph(asked: Asked, capture: str, kind: str = "") -> Row:
    """How a capture's markers, requests, responses and objects are related, and which traced function called which."""
    store, found, (of_kind, kinds) = asked.scope.store, find_capture(asked.scope, capture), _of_kind(kind)
    sql = f"SELECT source_ref, kind, target_ref FROM relationships WHERE capture = ? AND {of_kind} LIMIT ?"
    related = store.records(sql, (found.id, kinds, asked.most))
    nodes = {row[end]: {"id": row[end]} for row in related for end in ("source_ref", "target_ref")}
    sql = "SELECT ordinal, source, name, json_extract(details, '$.event_id') FROM events WHERE capture = ?"
    for ordinal, source, name, uid in store.execute(sql, (found.id,)) if nodes else ():
        if node := nodes.get(f"event:{uid or stable_id('event', found.capture_id, ordinal, source, name)}"):
            node |= {"ordinal": ordinal, "name": name}
    entries = (stack for _, stack, entered in _stacks(asked, found) if entered)
    calls = Counter((stack[-2][0], stack[-1][0]) for stack in entries if len(stack) > 1)
    counted = [{"caller": caller, "callee": callee, "count": count} for (caller, callee), count in calls.most_common()]
    return {"capture_id": found.capture_id, "nodes": list(nodes.values()), "relationships": related, "calls": counted}


def _stacks(asked: Asked, capture: Capture, most: int = -1) -> Iterator[tuple[Any, list[_Frame], bool]]:
    """After each event: its thread, the traced calls that are open on that, and whether it entered one."""
    threads: dict[Any, list[_Frame]] = {}
    sql = f"""SELECT kind, name, address, json_extract(details, '$.thread_id') FROM events WHERE capture = ?
              {_IN_ORDER} LIMIT ?"""
    for kind, name, address, thread in asked.scope.store.execute(sql, (capture.id, most)):
        stack = threads.setdefault(thread, [])
        if kind in _ENTERS:
            stack.append((name, address))
        elif kind in _LEAVES:
            # An exception or a longjmp leaves calls without saying so.
            depth = next(
                (at for at in range(len(stack) - 1, max(len(stack) - 200, -1), -1) if stack[at][0] == name), None
            )
            del stack[len(stack) if depth is None else depth :]
        yield thread, stack, kind in _ENTERS


@operation("compare", route="captures/compare")
def compare(asked: Asked, capture: str, other: str) -> Row:
    """Aligns two captures of one build, and finds the first divergence and the place where they part."""
    pair = find_capture(asked.scope, capture), find_capture(asked.scope, other)
    signatures: dict[tuple[str, ...], int] = {}
    sql = f"SELECT kind, name, coalesce(direction, 'local'), source FROM events WHERE capture = ? {_IN_ORDER}"
    left, right = (
        array("L", (signatures.setdefault(row, len(signatures)) for row in asked.scope.store.execute(sql, (side.id,))))
        for side in pair
    )
    found, names = differences(left, right), [f"{kind} {name}" for kind, name, *_ in signatures]
    # One extra event, or one call's entry and exit, is no parting if the runs recover and something worse follows.
    lasting = (
        part for part in found if (part.left and part.right) or max(map(len, part)) > 2 or part.left.stop == len(left)
    )
    parting = next(lasting, found[0] if found else None)
    counts = Counter(left), Counter(right)
    return {
        "left": {"capture_id": pair[0].capture_id, "events": len(left)},
        "right": {"capture_id": pair[1].capture_id, "events": len(right)},
        "matched": len(left) - sum(len(part.left) for part in found),
        "first_divergence": _divergence(asked, pair, found[0]) if found else None,
        "parting": _divergence(asked, pair, parting) if parting else None,
        "changed_before": _changed_before(asked, pair, found, parting, (len(left), len(right))),
        "differences": [
            {
                "index": part.left.start,
                "only_left": [names[left[at]] for at in part.left[:_SHOWN_OF_A_DIFFERENCE]],
                "only_right": [names[right[at]] for at in part.right[:_SHOWN_OF_A_DIFFERENCE]],
                "left_events": len(part.left),
                "right_events": len(part.right),
            }
            for part in found[: asked.most]
        ],
        "deltas": [
            {"event": name, "left": counts[0][number], "right": counts[1][number]}
            for number, name in enumerate(names)
            if counts[0][number] != counts[1][number]
        ],
    }


def _divergence(asked: Asked, pair: tuple[Capture, Capture], part: Difference) -> Row:
    """`left` and `right` are the first event that only that run has there."""

    def event(capture: Capture, positions: range) -> Row | None:
        return next(events_of(asked, capture, skip=positions.start, most=1)) if positions else None

    left, right = event(pair[0], part.left), event(pair[1], part.right)
    stacks, latest = {}, None
    for latest, stack, _ in _stacks(asked, pair[0], part.left.start):
        stacks[latest] = stack
    # Threads have other numbers in the other run, so what only that has is put down to the thread that ran last.
    within = stacks.get(left.get("thread_id") if left else latest, [])
    name, place = (within[-1][0], place_of(within[-1][1])) if within else ("", None)
    last_common = event(pair[0], range(part.left.start)[-1:])
    enclosing = {"name": name, "address": place and asked.scope.frame.shown(place)} if name else None
    sites = (_call_site(asked, enclosing, side) for side in (left, right) if enclosing and side)
    nearby = (near.get("address") for near in (left, right, enclosing, last_common) if near)
    return {
        "index": part.left.start,
        "kind": "different" if left and right else "only_left" if left else "only_right",
        "left": left,
        "right": right,
        "last_common": last_common,
        "within": enclosing,
        "address": next(filter(None, chain(sites, nearby)), None),  # the best place to start reading
    }


def _call_site(asked: Asked, caller: Row, event: Row) -> str | None:
    """Where a function makes the call that an event records, if it does so in one place only."""
    if not (caller["address"] and event.get("address") and event["kind"] in _ENTERS):
        return None
    try:
        source, target = asked.graph.find(caller["address"]), asked.graph.find(event["address"])
    except InputError:
        return None
    sites = {edge.site for edge in asked.graph.edges(source, True, CALLS) if edge.target == target.key and edge.site}
    return asked.scope.frame.shown(sites.pop()) if len(sites) == 1 else None


def _changed_before(
    asked: Asked,
    pair: tuple[Capture, Capture],
    found: list[Difference],
    parting: Difference | None,
    ends: tuple[int, int],
) -> list[Row]:
    """The matched events just before the parting, or before the end, whose values differ. The nearest comes first."""
    stops = (parting.left.start, parting.right.start) if parting else ends
    earlier = [part for part in found if part.left.stop < stops[0]]
    length = min(stops[0] - (earlier[-1].left.stop if earlier else 0), _LOOK_BACK)
    sides = [events_of(asked, side, skip=stop - length, most=length) for side, stop in zip(pair, stops, strict=True)]
    changed = []
    for ours, theirs in zip(*sides, strict=True):
        values = [event.get("fields", {}) | {"body_sha256": event.get("body_sha256")} for event in (ours, theirs)]
        for name in values[0] | values[1]:
            is_incidental = name.endswith(("_id", "_base", "_address", "_ms", "_utc"))
            if values[0].get(name) != values[1].get(name) and not is_incidental:
                event = {key: ours.get(key) for key in ("ordinal", "kind", "name", "address")}
                changed.append(event | {"field": name, "left": values[0].get(name), "right": values[1].get(name)})
    return changed[::-1]
