"""Steers the emulator through a function so that it comes to chosen instructions, whatever its conditions say."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.addresses import signed, unsigned
from dragoman.analysis.emulation.process import FEW_ARGUMENTS, OutOfSteps, Process
from dragoman.analysis.emulation.route import Route, is_small
from dragoman.engine.pcode_records import Fault

_MOST_TURNS = 4096  # of one loop in the function that is steered
_OPEN_ENDED_TURNS = 8
_CALL_STEPS = 150_000


class Event(NamedTuple):
    # "call" at a callee's entry, "library" at an import that it calls, "back" after it, and "end" at the return.
    kind: str
    site: int
    callee: int | None = None  # None for an import


class Limits(NamedTuple):
    steps: int
    fruitless_steps: int  # since the last result
    chosen: int | None = None  # a callee that is run whatever its size


class Walk:
    """One way from a function's entry that meets as many goals as it can. Those that it meets leave the set."""

    def __init__(self, process: Process, route: Route, goals: set[int], limits: Limits) -> None:
        self._process, self._route, self._goals, self._limits = process, route, goals, limits
        self._until_step = min(limits.steps, limits.fruitless_steps)
        self._turns = Counter[int]()
        self._fruitless_turns = Counter[int]()
        self._overruled: set[int] = set()
        self._distances = route.distances(goals)

    def note_result(self) -> None:
        """A walk that yields something goes on, even in a loop that nothing may end."""
        self._fruitless_turns.clear()
        self._until_step = min(self._limits.steps, self._process.emulator.steps + self._limits.fruitless_steps)

    @property
    def is_spent(self) -> bool:
        return self._process.emulator.steps >= self._until_step

    def events(self, to_the_end: bool = False) -> Iterator[Event]:
        """It stops where no goal can come round again, unless it is to go `to_the_end`."""
        process, route, goals, emulator = self._process, self._route, self._goals, self._process.emulator
        process.enter(route.entry, [process.allocate(256) for _ in range(FEW_ARGUMENTS)], route.preset)
        site, within = route.entry, route.sites if to_the_end else set(self._distances)
        while not self.is_spent:
            choices = route.following[site]
            if site in goals:
                goals.remove(site)
                self._distances = route.distances(goals)
            wanted = [choice for choice in choices if choice in self._distances]
            try:
                if site in route.leaves and wanted:  # a conditional return
                    emulator.jump(unsigned(wanted[0]))
                else:
                    emulator.run((), 1, process.extra)
            except Fault:
                if not choices:
                    return
                emulator.jump(unsigned(choices[-1]))
            if site in route.calls and signed(emulator.counter) not in choices:
                if not choices and site not in route.leaves:
                    return
                yield from self._call(site)
            if not self._steer(site, wanted) or signed(emulator.counter) not in within:
                break
            site = signed(emulator.counter)
        yield Event("end", site)

    def _steer(self, site: int, wanted: list[int]) -> bool:
        """Turn away from a way with no goal, and out of a loop that lasts too long. False if nothing leads out."""
        route, emulator = self._route, self._process.emulator
        at = signed(emulator.counter)
        self._turns[site] += 1
        self._fruitless_turns[site] += 1
        is_fruitless = self._fruitless_turns[site] > _OPEN_ENDED_TURNS and self._is_open_ended(site)
        if self._turns[site] > _MOST_TURNS or is_fruitless:
            distances = self._distances if wanted else route.distances_to_return
            ways = [choice for choice in route.following[site] if choice in distances]
            if not ways:
                return False
            wanted = [min(ways, key=distances.__getitem__)]
        elif at == site:  # an instruction that repeats
            return True
        if wanted and at not in wanted:
            emulator.jump(unsigned(wanted[0]))
            self._overruled.add(site)
        return True

    def _is_open_ended(self, site: int) -> bool:
        """Whether nothing real ends the loop: no test of real values is met, or the walk has overruled one."""
        tests = self._route.loop_tests.get(site, set())
        return not any(self._turns[test] for test in tests) or not tests.isdisjoint(self._overruled)

    def _call(self, site: int) -> Iterator[Event]:
        """Run a callee if it is small. One that is large, fails or runs too long is taken to return zero."""
        process, program, entry = self._process, self._process.program, self._process.emulator.counter
        callee = None if entry in process.hooks else program.final.get(signed(entry), signed(entry))
        yield Event("call", site, callee)
        if callee is None or callee == self._limits.chosen or is_small(program, callee):
            yield from self._run(site, callee)
        else:
            process.leave(0)
        yield Event("back", site, callee)

    def _run(self, site: int, callee: int | None) -> Iterator[Event]:
        process, emulator = self._process, self._process.emulator
        back, saved, top = process.return_address(), process.save_registers(), process.stack_pointer
        stops, limit = {back, back & ~1, *process.hooks}, min(self._until_step, emulator.steps + _CALL_STEPS)
        try:
            last, at = site, emulator.counter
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
            process.leave(0, to=back)  # the callee may have overwritten the address on the stack
