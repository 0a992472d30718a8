"""Steers the emulator through a function so that it comes to chosen instructions, whatever its conditions say."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.addresses import signed, unsigned
from dragoman.analysis.emulation.process import OutOfSteps, Process
from dragoman.analysis.flow.blocks import build_blocks
from dragoman.analysis.flow.program import Program
from dragoman.engine.pcode_records import Fault, Listing

_MOST_TURNS = 4096  # of one loop in the function that is steered
_CALL_STEPS = 150_000
_MOST_HELPERS = 8


class Event(NamedTuple):
    # "call" at a callee's entry, "library" at an import that it calls, "back" after it, and "end" at the return.
    kind: str
    site: int
    callee: int | None = None  # None for an import


class Route:
    """Which instruction of a function can follow which."""

    def __init__(self, program: Program, entry: int, listing: Listing) -> None:
        self.entry, self.preset, self.sites = entry, listing.preset, set(listing.addresses)
        self.following: dict[int, list[int]] = defaultdict(list)
        self.leaves: set[int] = set()
        self.calls: set[int] = set()
        self._earlier: dict[int, set[int]] = defaultdict(set)
        for block in build_blocks(program, entry, listing):
            sites = [site for site, _ in block.code]
            self.calls.update(site for site, piece in block.code if piece.calls)
            self.leaves.update(site for site, piece in block.code if piece.branch == "RETURN")
            onward = [(site, later.code[0][0]) for site in sites[-1:] for later in block.after]
            for site, later in [*itertools.pairwise(sites), *onward]:
                if later != site and later not in self.following[site]:
                    self.following[site].append(later)
                    self._earlier[later].add(site)

    def leading_to(self, goals: set[int]) -> set[int]:
        found, pending = set(goals), list(goals)
        while pending:
            fresh = self._earlier[pending.pop()] - found
            found |= fresh
            pending += fresh
        return found


def walk(process: Process, program: Program, route: Route, goals: set[int], until_step: int) -> Iterator[Event]:
    """One way from the entry that meets as many of `goals` as it can. Those that it meets are taken out of the set."""
    emulator, turns = process.emulator, Counter[int]()
    process.enter(route.entry, [process.allocate(256) for _ in range(4)], route.preset)
    site, useful = route.entry, route.leading_to(goals)
    while emulator.steps < until_step:
        choices = route.following[site]
        if site in goals:
            goals.remove(site)
            useful = route.leading_to(goals)
        wanted = [choice for choice in choices if choice in useful]
        try:
            if site in route.leaves and wanted:  # a conditional return
                emulator.jump(unsigned(wanted[0]))
            else:
                emulator.run((), 1, process.extra)
        except Fault:
            if not choices:
                return
            emulator.jump(unsigned(choices[-1]))
        at = signed(emulator.counter)
        if site in route.calls and at not in choices:
            if not choices and site not in route.leaves:
                return
            yield from _call(process, program, site, until_step)
            at = signed(emulator.counter)
        turns[site] += len(choices) > 1 or at == site
        others = [choice for choice in choices if choice != at]
        if others and (turns[site] > _MOST_TURNS or (wanted and at not in wanted and at != site)):
            at = (wanted if turns[site] <= _MOST_TURNS else others)[0]
            emulator.jump(unsigned(at))
        if at not in route.sites or turns[site] > 2 * _MOST_TURNS:
            break
        site = at
    yield Event("end", site)


def _call(process: Process, program: Program, site: int, until_step: int) -> Iterator[Event]:
    """Run a callee if it is small. One that is large, fails or runs too long is taken to return zero."""
    emulator, entry = process.emulator, process.emulator.counter
    callee = None if entry in process.hooks else program.final.get(signed(entry), signed(entry))
    yield Event("call", site, callee)
    back, saved, top = process.return_address(), process.save_registers(), process.stack_pointer
    stops, limit = {back, back & ~1, *process.hooks}, min(until_step, emulator.steps + _CALL_STEPS)
    try:
        if callee is not None and (callee not in program.final or not _is_small(program, callee)):
            raise OutOfSteps
        last, at = site, entry
        while at in process.hooks or at not in (back, back & ~1) or process.stack_pointer < top:
            if at in process.hooks:
                if callee is not None:
                    yield Event("library", site, callee)
                process.call_library(last)
                at = emulator.counter
            else:
                last, at = process.run(stops, limit)
    except Fault, OutOfSteps:
        process.restore_registers(saved)
        if not program.machine.stack_shift or process.return_address() == back:
            process.leave(0)
        else:
            process.set_register(program.stack_pointer, top + program.machine.stack_shift)
            emulator.jump(back)
    yield Event("back", site, callee)


def _is_small(program: Program, function: int) -> bool:
    below = [function]
    for member in below:
        below += [
            callee for callee in program.needs.get(member, ()) if callee not in below and callee not in program.imports
        ]
        if len(below) > _MOST_HELPERS:
            return False
    return True
