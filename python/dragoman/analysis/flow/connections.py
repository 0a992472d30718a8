"""Which functions data may pass between, so that a slice need not read the analysis of every one."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from dragoman.analysis.flow.origins import is_shared
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.records import Analysed, Region
from dragoman.analysis.signals import exported_functions


class Connections(NamedTuple):
    callers: dict[int, list[int]]  # with those that only the data flow shows
    readers: dict[Region, set[int]]  # of each global region
    writers: dict[Region, set[int]]
    open_to: dict[int, str]  # the functions that code which cannot be seen may call, each with the reason


def connect(program: Program, analysed: Mapping[int, Analysed]) -> Connections:
    callers: dict[int, list[int]] = defaultdict(list)
    readers: dict[Region, set[int]] = defaultdict(set)
    writers: dict[Region, set[int]] = defaultdict(set)
    for function in sorted(analysed):
        own = analysed[function]
        for callee in program.needs[function] | {link.callee for link in own.links if link.callee is not None}:
            callers[callee].append(function)
        for origin in own.origins:
            if isinstance(origin, Region) and is_shared(origin):
                readers[origin].add(function)
        for link in own.links:
            if link.how == "global" and isinstance(link.to, Region):
                writers[link.to].add(function)
    return Connections(dict(callers), dict(readers), dict(writers), _open_functions(program, analysed))


def _open_functions(program: Program, analysed: Mapping[int, Analysed]) -> dict[int, str]:
    facts = program.facts
    called = set(facts.column("SELECT callee FROM calls WHERE kind != 'indirect'"))
    called.update(program.absorbed, *(program.needs[function] for function in program.undefined))
    started = {link.callee for own in analysed.values() for link in own.links if link.how == "loose"}
    pointed = set(facts.column("SELECT function FROM slots")) | set(analysed) - called
    # Position-independent code loads an address just to call it, so only stores and arguments count.
    pointed |= {function for own in analysed.values() for function in own.passes_functions}
    reasons = dict.fromkeys(pointed, "pointer") | dict.fromkeys(exported_functions(facts), "exported")
    reasons |= {f: "started" for f in started if f is not None and reasons.get(f) == "pointer"}
    sql = "SELECT address FROM functions WHERE name IN ('main', 'wmain', '_main') OR (name = 'entry' AND ?)"
    reasons |= dict.fromkeys(facts.column(sql, ("Mach-O" in facts.about["format"],)), "main")
    return {function: reasons[function] for function in analysed if function in reasons}
