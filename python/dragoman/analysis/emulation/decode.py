"""Recovers the strings that a program decodes or builds at run time."""

import re
from collections import defaultdict
from typing import NamedTuple

from dragoman.analysis.emulation.process import Process, changes
from dragoman.analysis.emulation.route import Route, is_small
from dragoman.analysis.emulation.run import Start, emulating
from dragoman.analysis.emulation.texts import text_at, texts_in
from dragoman.analysis.emulation.walk import Limits, Walk
from dragoman.analysis.flow.whole import Flow
from dragoman.task import Task

_SHORTEST = 4
_LIKELY = 2  # points from which a function is tried
_MOST_TRIED = 40
_SMALL_WRAPPER = 60  # instructions
_WALK_STEPS = 400_000
_LEAST_SHARE = 30_000  # steps, which is enough for an unoptimised RC4 key schedule
_STEPS_TO_START = 1000  # what a fresh process counts as


class Recovered(NamedTuple):
    site: int
    function: int
    text: str
    decoder: int | None  # None where the function builds or decodes it itself


class Decoding:
    def __init__(self, flow: Flow, task: Task, target: int | None, steps: int) -> None:
        """With no `target`, it tries the functions that look most as if they hide text."""
        self._flow, self._program, self._task, self._target, self._steps_left = flow, flow.program, task, target, steps
        likely = _likely(flow) if target is None else [target]
        self._suspects = likely[:_MOST_TRIED]
        self._decoders = self._find_decoders()
        self._found: dict[Recovered, None] = {}
        self._image = b"\0".join(flow.facts.column("SELECT bytes FROM memory"))
        self.missed: list[int] = []  # call sites that were not reached, or whose calls were cut short
        self.untried = len(likely) - len(self._suspects)  # or not to the end

    def _find_decoders(self) -> set[int]:
        """The functions whose calls are emulated. A walk skips a call to a large one, unless that is the target."""
        program = self._program
        decoders = {at for at in self._suspects if at == self._target or is_small(program, at)}
        # A small function such as get_string(id) has the real arguments at its own call sites.
        callers = [own for own, callees in program.needs.items() if not decoders.isdisjoint(callees)]
        return decoders | {
            own for own in callers if is_small(program, own) and len(self._flow.listing(own).addresses) < _SMALL_WRAPPER
        }

    def recover(self) -> list[Recovered]:
        sites: dict[int, set[int]] = defaultdict(set)
        for site, callees in self._program.callees.items():
            if not self._decoders.isdisjoint(callees) and (caller := self._flow.holder(site)) is not None:
                sites[caller].add(site)
        functions = list(dict.fromkeys([*sites, *self._suspects]))
        # Among suspects, one that computes at length and shows no text must leave steps for the rest.
        share = self._steps_left
        if self._target is None and functions:
            share = max(share // len(functions), _LEAST_SHARE)
        with emulating(self._flow, self._task) as start:
            for done, function in enumerate(functions):
                self._task.progress("Emulating", done, len(functions))
                if self._steps_left > 0:
                    self._visit(start, function, sites[function], share)
                else:
                    self.missed += sorted(sites[function])
                    self.untried += function in self._suspects
        return _distinct(list(self._found))

    def _visit(self, start: Start, function: int, sites: set[int], share: int) -> None:
        route = Route(self._program, function, self._flow.listing(function))
        goals = (sites | route.calls | route.leaves if function in self._suspects else sites) & route.sites
        wanted = sites.copy()
        while goals and min(share, self._steps_left) > 0:
            count, known, process = len(goals), len(self._found), start(strict=False)
            limits = Limits(min(self._steps_left, _WALK_STEPS), share, self._target)
            wanted -= self._watch(process, Walk(process, route, goals, limits), function)
            spent = process.emulator.steps + _STEPS_TO_START
            self._steps_left -= spent
            if len(self._found) == known:
                share -= spent
            if len(goals) == count:
                break
        self.missed += sorted(wanted)
        self.untried += bool(goals) and function in self._suspects and min(share, self._steps_left) <= 0

    def _watch(self, process: Process, walk: Walk, function: int) -> set[int]:
        """Returns the sites whose calls were made, and not cut short."""
        is_suspect, keeps_plain = function in self._suspects, function == self._target
        initial = before = process.snapshot()
        reached, arguments, top = set(), [], 0
        for kind, site, callee in walk.events(to_the_end=is_suspect):
            if kind == "back" and not walk.is_spent:
                reached.add(site)
            texts: list[tuple[int, str]] = []
            decoder = callee if callee in self._decoders else None
            if kind in ("call", "library"):
                pointers = process.first_arguments()
                if kind == "call":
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
                item = Recovered(function if kind == "end" else site, function, text, decoder)
                if len(text) < _SHORTEST or item in self._found:
                    continue
                if (keeps_plain and not decoder) or text.encode() not in self._image:
                    self._found[item] = None
                    walk.note_result()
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


def _likely(flow: Flow) -> list[int]:
    points = flow.report.hides_text
    return sorted((at for at in points if points[at] >= _LIKELY), key=lambda at: -points[at])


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
    kept: list[Recovered] = []
    at_site: dict[int, list[str]] = defaultdict(list)
    in_function: dict[int, list[str]] = defaultdict(list)
    for item in sorted(found, key=lambda item: (item.decoder is None, item.site == item.function, -len(item.text))):
        near = in_function[item.function] if item.decoder is None else at_site[item.site]
        if not any(item.text in text for text in near):
            kept.append(item)
            at_site[item.site].append(item.text)
            in_function[item.function].append(item.text)
    return sorted(kept, key=lambda item: item.site)
