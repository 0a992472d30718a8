"""Recovers the strings that a program decodes or builds at run time."""

import re
from collections import defaultdict
from typing import NamedTuple

from dragoman.analysis.emulation.process import Process, changes
from dragoman.analysis.emulation.run import Start, emulating
from dragoman.analysis.emulation.texts import text_at, texts_in
from dragoman.analysis.emulation.walk import Route, walk
from dragoman.analysis.flow.whole import Flow
from dragoman.task import Task

_SHORTEST = 4
_LIKELY = 2  # points from which a function is tried
_MOST_TRIED = 40
_SMALL_WRAPPER = 60  # instructions
_WALK_STEPS = 400_000


class Recovered(NamedTuple):
    site: int
    function: int
    text: str
    decoder: int | None  # None where the function builds or decodes it itself


class Decoding:
    def __init__(self, flow: Flow, task: Task, steps: int) -> None:
        self._flow, self._program, self._task, self._steps_left = flow, flow.program, task, steps
        self._found: list[Recovered] = []
        self._image = b"\0".join(flow.facts.column("SELECT bytes FROM memory"))
        self.missed: list[int] = []  # call sites that were not reached
        self.untried = 0

    def recover(self, target: int | None) -> list[Recovered]:
        """With no `target`, from every function that looks as if it hides text."""
        flow, program = self._flow, self._program
        if target is None:
            points = flow.report.hides_text
            likely = sorted((at for at in points if points[at] >= _LIKELY), key=lambda at: -points[at])
            suspects, self.untried = likely[:_MOST_TRIED], max(len(likely) - _MOST_TRIED, 0)
        else:
            suspects = [target]
        callers = {
            function: [own for own, callees in program.needs.items() if function in callees] for function in suspects
        }
        # A small function such as get_string(id) has the real arguments at its own call sites.
        wrappers = {
            own for each in callers.values() for own in each if len(flow.listing(own).addresses) < _SMALL_WRAPPER
        }
        self._decoders = {*suspects, *wrappers}
        goals: dict[int, set[int]] = defaultdict(set)
        for site, callees in program.callees.items():
            if not self._decoders.isdisjoint(callees) and (caller := flow.holder(site)) is not None:
                goals[caller].add(site)
        with emulating(flow, self._task) as start:
            functions = list(dict.fromkeys([*goals, *suspects]))
            for done, function in enumerate(functions):
                self._task.progress("Emulating", done, len(functions))
                self._visit(start, function, goals[function], function in suspects, keeps_plain=function == target)
        return _distinct(self._found)

    def _visit(self, start: Start, function: int, sites: set[int], is_suspect: bool, keeps_plain: bool) -> None:
        route = Route(self._program, function, self._flow.listing(function))
        goals = (sites | route.calls | route.leaves if is_suspect else sites) & route.sites
        wanted = sites.copy()
        while goals and self._steps_left > 0:
            count, process = len(goals), start(strict=False)
            wanted -= self._watch(process, route, goals, is_suspect, keeps_plain)
            self._steps_left -= process.emulator.steps + 1000
            if len(goals) == count:
                break
        self.missed += sorted(wanted)

    def _watch(self, process: Process, route: Route, goals: set[int], is_suspect: bool, keeps_plain: bool) -> set[int]:
        """Returns the sites at which a call was made."""
        initial = before = process.snapshot()
        reached, arguments, top = set(), [], 0
        for kind, site, callee in walk(process, self._program, route, goals, min(self._steps_left, _WALK_STEPS)):
            texts: list[tuple[int, str]] = []
            decoder = callee if callee in self._decoders else None
            if kind in ("call", "library"):
                pointers = [process.argument(index) for index in range(4)]
                if kind == "call":
                    reached.add(site)
                    arguments, top = pointers, process.stack_pointer
                    before = process.snapshot() if decoder else before
                if (decoder and kind == "library") or (is_suspect and kind == "call" and not decoder):
                    texts = self._pointed_to(process, pointers, before if decoder else initial, by_code=True)
            elif kind == "back" and decoder:
                changed = changes(before, process.snapshot())
                alive = [(at, data) for at, data in changed if process.place(at) != "stack" or at >= top]
                texts = self._pointed_to(process, [process.result, *arguments], before, by_code=False)
                texts += [text for at, data in alive for text in texts_in(at, data) if _is_wordy(text[1])]
            elif kind == "end" and is_suspect:
                texts = self._left_behind(process, initial)
            for _, text in texts:
                if len(text) >= _SHORTEST and (text.encode() not in self._image or (keeps_plain and not decoder)):
                    self._found.append(Recovered(route.entry if kind == "end" else site, route.entry, text, decoder))
        return reached

    def _pointed_to(
        self, process: Process, pointers: list[int], before: dict[int, bytes], by_code: bool
    ) -> list[tuple[int, str]]:
        """Text that was not there before. With `by_code`, not what a library call such as sprintf has put together."""
        found = []
        for pointer in pointers:
            text = text_at(process, pointer)
            start = next((at for at, data in before.items() if 0 <= pointer - at < len(data)), None)
            if text and (start is not None or process.place(pointer) == "heap"):
                old = b"" if start is None else before[start][pointer - start : pointer - start + len(text)]
                now = process.emulator.read(pointer, len(text))
                if old != now and not (by_code and process.was_composed(pointer, now)):
                    found.append((pointer, text))
        return found

    def _left_behind(self, process: Process, initial: dict[int, bytes]) -> list[tuple[int, str]]:
        found = []
        for address, data in changes(initial, process.snapshot(), gap=0):
            if process.place(address) != "stack":
                texts = texts_in(address, data)
            else:
                texts = [
                    (address + run.start(), run[0].decode()) for run in re.finditer(rb"[\x20-\x7e]{5,}(?=\n?\Z)", data)
                ]
            found += [
                (at, text) for at, text in texts if _is_wordy(text) and not process.was_composed(at, text.encode())
            ]
        return found


def _is_wordy(text: str) -> bool:
    """Random bytes that happen to be printable have few letters in a row, and many signs."""
    plain = len(re.findall(r"[\w ./:\\-]", text))
    return (
        bool(re.search(r"[A-Za-z][a-z]{2}|[A-Z]{3}|\d\.\d", text)) and plain >= 0.75 * len(text) and len(set(text)) > 2
    )


def _distinct(found: list[Recovered]) -> list[Recovered]:
    """A string belongs where it is decoded, and not again wherever it or a part of it is seen."""
    inside: dict[int | None, set[str]] = defaultdict(set)
    through: dict[int | None, set[str]] = defaultdict(set)
    for item in found:
        through[item.decoder].add(item.text)
        if item.decoder != item.function and (item.decoder is not None or item.site != item.function):
            inside[item.function].add(item.text)
    # A wrapper whose callers get nothing that it does not decode unaided is only a user of the decoder.
    found = [item for item in found if item.decoder is None or not through[item.decoder] <= inside[item.decoder]]
    kept: dict[tuple[int, str], Recovered] = {}
    for item in sorted(found, key=lambda item: (item.decoder is None, item.site == item.function, -len(item.text))):
        near = (
            other
            for other in kept.values()
            if other.site == item.site or (item.decoder is None and other.function == item.function)
        )
        if not any(item.text in other.text for other in near):
            kept.setdefault((item.site, item.text), item)
    return sorted(kept.values(), key=lambda item: item.site)
