"""Answers a question about data flow: finds where to start, and gives the steps as rows."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from dragoman.analysis import rules
from dragoman.analysis.findings import counts, score, source_text
from dragoman.analysis.flow.lift import Store
from dragoman.analysis.flow.origins import of_parameter
from dragoman.analysis.flow.paths import Finding
from dragoman.analysis.flow.records import FRAME, GLOBALS, OPEN, Region, Root, Source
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


def _step_rows(narrator: Narrator, steps: Iterable[Step]) -> list[Row]:
    shown = narrator.facts.addresses.format
    return [
        {"address": shown(s.site), "function": narrator.name(s.function), "kind": s.kind, "step": s.text} for s in steps
    ]


def paths(flow: Flow, target: str, limit: int, only: int | None = None) -> Row:
    """From inputs to sinks, the most serious first. A `target` keeps those that pass through it, or that call it.

    `only` is the number of one finding, as a signal of the ranking has it.
    """
    report, narrator, weights = flow.report, Narrator(flow), rules.load("ranking")
    focus = _focus(flow, target)
    if only is None:
        chosen = [finding for finding in report.findings if _is_path(finding, focus)]
        gaps = [gap for gap in report.gaps if not focus or focus.covers(gap.source, {gap.function})]
    else:
        chosen, gaps = report.findings[only : only + 1], []
    chosen.sort(key=lambda finding: -score(report, weights, finding))
    rows, steps = [], []
    for place, finding in enumerate(chosen[:limit], 1):
        rows.append(
            {
                "path": place,
                "flaw": finding.sink.rule,
                "verdict": finding.sink.verdict,
                "score": round(score(report, weights, finding), 1),
                "function": narrator.name(finding.function),
                "address": flow.facts.addresses.format(finding.site),
                "source": source_text(flow.facts, finding.route.source) if finding.route else "",
            }
        )
        steps += [{"path": place} | row for row in _step_rows(narrator, narrator.path(finding))]
    failed = [
        Step(at, at, "gave up", error) for at, error in report.failed.items() if not focus or at == focus.function
    ]
    gave_up = [*map(narrator.gap_step, gaps[:_MOST_GAPS]), *failed[:_MOST_GAPS]]
    notes = []
    if len(chosen) > limit:
        notes.append(f"These are {limit} of {counted(len(chosen), 'path')}.")
    if not chosen:
        notes.append("No path from an input to a sink was found. That does not show that there is none.")
    if len(gaps) > _MOST_GAPS:
        notes.append(f"It gave up at {counted(len(gaps), 'call')}, of which {_MOST_GAPS} are listed.")
    return {"paths": rows, "steps": steps, "gave_up": _step_rows(narrator, gave_up), "notes": notes}


class _Focus(NamedTuple):
    function: int
    sites: set[int]  # the calls to it, if it is an import

    def covers(self, source: Source | None, functions: set[int]) -> bool:
        return self.function in functions or (source is not None and source.site in self.sites)


def _focus(flow: Flow, target: str) -> _Focus | None:
    if not target:
        return None
    program, address = flow.program, resolve(flow.facts, target)
    if (final := program.final.get(address, address)) in program.imports:
        return _Focus(final, set(program.sites_calling(final)))
    return _Focus(flow.resolve(target), set())


def _is_path(finding: Finding, focus: _Focus | None) -> bool:
    """A path that fits its buffer is shown only where it is asked about."""
    route = finding.route
    if not counts(finding) or not (route or finding.sink.rule == "lifetime"):
        return False
    if focus is None:
        return finding.sink.verdict != "fits"
    functions = {entry for entry, _ in finding.chain}
    if route:
        functions |= {route.source.function, *(hop.function for hop in route.hops)}
    return finding.site in focus.sites or focus.covers(route.source if route else None, functions)


def slice_from(flow: Flow, task: Task, target: str, forward: bool, value: str, limit: int) -> Row:
    """`target` is an instruction, a function, an import or a global. `value` is an argument's number or a variable."""
    narrator, program = Narrator(flow, eager=True), flow.program
    cut = Forward(narrator) if forward else Backward(narrator)
    address = resolve(flow.facts, target)
    final, function = program.final.get(address, address), flow.holder(address)
    number = int(match[1]) if (match := re.fullmatch(r"(?:param_?|arg(?:ument)?\s*)?(\d{1,9})", value, re.I)) else None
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
            cut.add_global(part)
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
    notes = []
    if len(followed) > limit:
        notes.append(f"These are {limit} of {counted(len(followed), 'step')}; raise `limit` for more.")
    if not steps:
        notes.append(f"Nothing flows {'from' if forward else 'to'} there. Name a call or a store, or a `value`.")
    gave_up = [step for step in steps if step.kind == "gave up"][:_MOST_GAPS]
    return {"steps": _step_rows(narrator, followed[:limit]), "gave_up": _step_rows(narrator, gave_up), "notes": notes}


def _returned(function: Function) -> list[Node]:
    return [
        node for leaving in function.returns if function.results() for node in carried(function, leaving.value, leaving)
    ]


def _parameter(cut: Backward | Forward, function: Function, location: int) -> list[Node]:
    origins = of_parameter(location)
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
