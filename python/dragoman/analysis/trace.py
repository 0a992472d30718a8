"""Answers a question about data flow: finds where to start, and gives the steps as rows."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from dragoman.analysis import rules
from dragoman.analysis.findings import flow_signals, source_text
from dragoman.analysis.flow.lift import Store
from dragoman.analysis.flow.records import FRAME, GLOBALS, OPEN, Origin, Parameter, Region, Root
from dragoman.analysis.flow.summarise import Function
from dragoman.analysis.flow.values import Node
from dragoman.analysis.flow.whole import Flow
from dragoman.analysis.slices import Backward, Forward, calls_to, carried
from dragoman.analysis.steps import Narrator, Step
from dragoman.errors import InputError
from dragoman.facts.targets import resolve
from dragoman.task import Task
from dragoman.text import counted, did_you_mean, one_line

Row = dict[str, Any]

_MOST_GAPS = 10


def step_rows(narrator: Narrator, steps: Iterable[Step]) -> list[Row]:
    shown = narrator.facts.addresses.format
    return [
        {"address": shown(s.site), "function": narrator.name(s.function), "kind": s.kind, "step": s.text} for s in steps
    ]


def paths(flow: Flow, target: str, limit: int, only: int | None = None) -> Row:
    """From inputs to sinks, the most serious first. A `target` keeps those that pass through it, or that call it.

    `only` is the number of one finding, as a signal of the ranking has it.
    """
    facts, report, narrator = flow.facts, flow.report, Narrator(flow)
    wanted = flow.program.final.get(address := resolve(facts, target), address) if target else None
    if wanted is not None and wanted not in flow.program.imports:
        wanted = flow.resolve(target)
    sites = (
        {site for site, callees in flow.program.callees.items() if wanted in callees}
        if wanted in flow.program.imports
        else set()
    )
    scores: dict[int, float] = {}
    for signal in flow_signals(facts, report, rules.load("ranking"), set()):
        if signal.finding is not None and signal.id != "on-path":
            scores[signal.finding] = max(scores.get(signal.finding, 0), signal.net)
    chosen = []
    for number in sorted(scores, key=lambda number: -scores[number]):
        finding = report.findings[number]
        route, sink = finding.route, flow.analysed[finding.function].sinks[finding.chain[0][1]]
        functions = {entry for entry, _ in finding.chain} | {hop.function for hop in (route.hops if route else ())}
        functions |= {route.source.function} if route else set()
        is_risky = finding.sink.verdict != "fits" or wanted is not None
        if number == only or (
            only is None
            and is_risky
            and (route or sink.rule == "lifetime")
            and (wanted is None or wanted in functions or sink.site in sites or (route and route.source.site in sites))
        ):
            chosen.append((number, finding, sink))
    rows, steps = [], []
    for place, (number, finding, sink) in enumerate(chosen[:limit], 1):
        source = source_text(facts, finding.route.source) if finding.route else ""
        rows.append(
            {
                "path": place,
                "flaw": sink.rule,
                "verdict": finding.sink.verdict,
                "score": round(scores[number], 1),
                "function": narrator.name(finding.function),
                "address": facts.addresses.format(sink.site),
                "source": source,
            }
        )
        steps += [{"path": place} | row for row in step_rows(narrator, narrator.path(finding))]
    gaps = [gap for gap in report.gaps if only is None and (wanted in (None, gap.function) or gap.source.site in sites)]
    gave_up = [
        Step(
            gap.function,
            gap.site,
            "gave up",
            f"input from {source_text(facts, gap.source)} goes to "
            + (
                "an indirect call whose target is unknown"
                if gap.callee is None
                else f"{narrator.name(gap.callee)}, which has no model"
            ),
        )
        for gap in gaps[:_MOST_GAPS]
    ]
    gave_up += [Step(at, at, "gave up", error) for at, error in report.failed.items() if wanted in (None, at)][
        :_MOST_GAPS
    ]
    notes = [f"These are {limit} of {counted(len(chosen), 'path')}."] * (len(chosen) > limit)
    notes += ["No path from an input to a sink was found. That does not show that there is none."] * (not chosen)
    notes += [f"It gave up at {counted(len(gaps), 'call')}, of which {_MOST_GAPS} are listed."] * (
        len(gaps) > _MOST_GAPS
    )
    return {"paths": rows, "steps": steps, "gave_up": step_rows(narrator, gave_up), "notes": notes}


def slice_from(flow: Flow, task: Task, target: str, forward: bool, value: str, limit: int) -> Row:
    """`target` is an instruction, a function, an import or a global. `value` is an argument's number or a variable."""
    narrator, program = Narrator(flow, eager=True), flow.program
    cut = Forward(narrator) if forward else Backward(narrator)
    address = resolve(flow.facts, target)
    final, function = program.final.get(address, address), flow.holder(address)
    number = int(match[1]) if (match := re.fullmatch(r"(?:param_?|arg(?:ument)?\s*)?(\d+)", value, re.I)) else None
    if number is not None and not 1 <= number <= 8:
        raise InputError("Arguments are numbered from 1 to 8.")
    location = None if number is None else program.arguments[min(number, len(program.arguments)) - 1]
    if final in program.imports:
        for caller in sorted(own for own in flow.analysed if final in program.needs[own]):
            cut.add(
                caller,
                lambda own: [node for call in calls_to(own, final) for node in _at(cut, own, call.site, location)],
            )
    elif function is None:
        item = flow.facts.global_containing(address)
        ends = program.global_ends(address)
        region = Region(GLOBALS, address, max(item.end + 1 if item else 0, ends[0] if ends else address + 1))
        for part in (region, Region(Root("global", 0, (address,)))):
            cut.to_global(part) if isinstance(cut, Forward) else cut.from_global(part)
    elif value and number is None:
        cut.add(function, partial(_variable, cut, flow, task, value))
    elif address != function:
        cut.add(function, lambda own: _at(cut, own, address, location))
    elif location is not None:
        cut.add(function, lambda own: _parameter(cut, own, location))
    else:
        taken = flow.analysed[function].parameters
        cut.add(
            function, lambda own: [n for at in taken for n in _parameter(cut, own, at)] if forward else _returned(own)
        )
    steps = cut.run()
    followed = [step for step in steps if step.kind != "gave up"]
    notes = [f"These are {limit} of {counted(len(followed), 'step')}; raise `limit` for more."] * (
        len(followed) > limit
    )
    notes += [f"Nothing flows {'from' if forward else 'to'} there. Name a call or a store, or a `value`."] * (not steps)
    gave_up = [step for step in steps if step.kind == "gave up"][:_MOST_GAPS]
    return {"steps": step_rows(narrator, followed[:limit]), "gave_up": step_rows(narrator, gave_up), "notes": notes}


def _returned(function: Function) -> list[Node]:
    return [
        node for leaving in function.returns if function.results() for node in carried(function, leaving.value, leaving)
    ]


def _parameter(cut: Backward | Forward, function: Function, location: int) -> list[Node]:
    root = Root("parameter", location)
    origins: list[Origin] = [Parameter(location), Region(root), Region(root._replace(path=(None,)))]
    if isinstance(cut, Forward):
        return [node for origin in origins for node in cut.entering(origin, function)]
    return [function.memory.leaf(origin) for origin in origins[:2]]


def _at(cut: Backward | Forward, function: Function, site: int, location: int | None) -> list[Node]:
    """Backwards, what an instruction takes; forwards, what it gives."""
    memory, forward = function.memory, isinstance(cut, Forward)
    call = next((call for call in function.calls if call.site == site), None)
    writes: list[Node] = [write for write in memory.writes if write.site == site]
    if call and forward and location is None:
        return [call.result, *writes]
    if call:
        locations = [location] if location is not None else [at for at in call.summary.inputs if at in call.arguments]
        target = [call.target] * (call.callee is None and location is None)
        return [*target, *(node for at in locations for node in carried(function, call.arguments[at], call))]
    stored = [effect.value for effect in function.body.effects if isinstance(effect, Store) and effect.site == site]
    tested = [block.condition for block in function.body.blocks if block.condition and block.code[-1][0] == site]
    made = [
        value
        for value in function.body.values.all
        if value.site == site and value.const is None and value.op != "UNKNOWN"
    ]
    return [*writes, *stored, *tested, *made]


def _variable(cut: Backward | Forward, flow: Flow, task: Task, name: str, function: Function) -> list[Node]:
    """By its name in the pseudo-C."""
    sql = "SELECT name, storage, size, first_use, parameter FROM variables WHERE function = ?"
    variables = {row[0]: row[1:] for row in flow.facts.rows(sql, (function.entry,))}
    if not variables and flow.facts.function_at(function.entry):
        details = flow.workspace.code(function.entry, task)
        variables = {own.name: (own.storage, own.size, own.first_use, own.parameter) for own in details.variables}
    if name not in variables:
        hint = did_you_mean(name, variables) or f" It has: {', '.join(list(variables)[:20]) or 'none'}."
        raise InputError(f"That function has no variable {one_line(name, 60)!r}.{hint}")
    storage, size, first_use, position = variables[name]
    if position is not None:
        return _parameter(cut, function, flow.program.arguments[min(position, len(flow.program.arguments) - 1)])
    if slot := re.match(r"Stack\[(-?0x[0-9a-f]+)", storage):
        region = Region(FRAME, int(slot[1], 16), min(int(slot[1], 16) + size, OPEN))
        writes = function.memory.overlapping(region)
        return [*writes, *(write.by.value for write in writes if isinstance(write.by, Store))]
    call = next((call for call in function.calls if call.site == first_use), None)
    return carried(function, call.result, None) if call else _at(cut, function, first_use, None)
