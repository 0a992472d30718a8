"""What every kind of edit is given, and has to provide."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ghidra.program.flatapi import FlatProgramAPI
from ghidra.program.model.address import AddressSet
from ghidra.program.model.symbol import SourceType, SymbolUtilities
from ghidra.util.exception import InvalidInputException

from dragoman.engine.edit_records import Change, Claim, Plan, State, stretch, visible_part
from dragoman.engine.java import compat
from dragoman.engine.java.decompiler import Decompilers
from dragoman.engine.java.spaces import Spaces
from dragoman.errors import DragomanError, InputError
from dragoman.task import Task

ASSISTANT = "assistant"
SUPPLIED_BY = {"user_defined": "was given by an analyst", "imported": "comes from the binary or its debug information"}
EVERY = 1 << 62


class Stale(InputError):
    """The program no longer has what the edit was made for."""


class Missing(Stale):
    """Something does not exist, which another edit may be about to create."""

    def __init__(self, message: str, wanted: Claim) -> None:
        super().__init__(message)
        self.wanted = wanted


class Bench:
    """The program being edited, or a copy of it, for the length of one batch."""

    is_copy = False

    def __init__(self, program: Any, decompilers: Decompilers, task: Task) -> None:
        self.program = program
        self.flat = FlatProgramAPI(program)
        self.spaces = Spaces(program)
        self.task = task
        self.decompilers = decompilers
        self.decompiled: dict[Any, Any] = {}  # what was read from the decompiler, until a write outdates it

    def address(self, stored: str) -> Any:
        return self.spaces.address(self.spaces.from_stored(stored))

    def stored(self, address: Any) -> str:
        return self.spaces.to_stored(self.spaces.memory_key(address))

    def address_set(self, spans: list[list[str]]) -> Any:
        addresses = AddressSet()
        for start, end, *_ in spans:
            addresses.add(self.address(start), self.address(end))
        return addresses

    def stored_spans(self, addresses: Any) -> list[list[str]]:
        return [[self.stored(span.getMinAddress()), self.stored(span.getMaxAddress())] for span in addresses]

    def shown(self, address: Any) -> str:
        return self.spaces.format(self.spaces.memory_key(address))

    def function(self, stored: str) -> Any:
        function = self.flat.getFunctionAt(self.address(stored))
        if function is None:
            message = f"No function starts at {self.shown(self.address(stored))}. The op create_function makes one."
            raise Missing(message, stretch("function", stored))
        return function

    def high_function(self, function: Any) -> Any:
        key = "high", int(function.getID())
        if key not in self.decompiled:
            self.decompiled = {key: self.decompilers.high_function(function, self.task)}
        return self.decompiled[key]


class Kind(NamedTuple):
    """`write` is given only the keys that an edit changes, with those that start with "_"."""

    name: str
    read: Callable[[Bench, State], State]
    write: Callable[[Bench, State, State], None]
    # Checks in the decompiler that a write took effect.
    confirm: Callable[[Bench, State, State], None] | None = None


def matches(state: State, wanted: State) -> bool:
    return all(state.get(key) == value for key, value in visible_part(wanted).items())


def part_for(state: State, wanted: State) -> State:
    return {key: value for key, value in state.items() if key in wanted or key.startswith("_")}


def write_checked(bench: Bench, kind: Kind, slot: State, state: State) -> None:
    bench.task.check()
    kind.write(bench, slot, state)
    if set(visible_part(state)) != {"name"}:  # a name leaves the variables as they are
        bench.decompiled = {}
    if not matches(kind.read(bench, slot), state):
        raise DragomanError("Ghidra accepted the change, but it did not take effect.")


class Draft:
    """A plan in the making. On a trial the bench is a copy, and each change is made there at once."""

    def __init__(self, bench: Bench, request: State, is_trial: bool, is_coming: Callable[[Claim], bool]) -> None:
        self.bench = bench
        self.source = request.get("source", ASSISTANT)
        self.is_coming = is_coming  # whether a pending edit would create it
        self.plan = Plan(address=request.get("target", ""))
        self._is_trial = is_trial
        if self.plan.address:
            self.plan.uses.append(stretch("memory", self.plan.address))

    def location(self, stored: str) -> Any:
        address = self.bench.address(stored)
        if address.isExternalAddress():
            raise InputError(
                "That is an import, which has no address in the program. Give the address of a call to it."
            )
        if not self.bench.program.getMemory().contains(address):
            raise Missing(f"{self.bench.shown(address)} is not in the program's memory.", stretch("memory", stored))
        return address

    def function(self, stored: str) -> Any:
        """A thunk stands for the function that it reaches."""
        function = self.bench.function(stored)
        self.plan.uses.append(stretch("function", stored))
        return function.getThunkedFunction(True) or function

    def change(self, kind: Kind, slot: State, after: State) -> Change:
        change = Change(kind.name, slot, part_for(kind.read(self.bench, slot), after), after)
        if self._add(change) and self._is_trial:
            write_checked(self.bench, kind, slot, after)
        return change

    @contextmanager
    def recording(self, kind: Kind, slot: State, *keys: str) -> Iterator[Change]:
        """On a trial, for a change whose result is known only once the block has made it."""
        wanted = dict.fromkeys(keys)
        change = Change(kind.name, slot, part_for(kind.read(self.bench, slot), wanted), {})
        yield change
        self.bench.decompiled = {}
        change.after = part_for(kind.read(self.bench, slot), wanted)
        self._add(change)

    def _add(self, change: Change) -> bool:
        if matches(change.before, change.after):
            return False
        self.plan.changes.append(change)
        slot = json.dumps(change.slot, sort_keys=True)
        self.plan.claims += [Claim(f"{change.kind} {key} {slot}") for key in visible_part(change.after)]
        return True

    def describe(self, title: str, before: str, after: str) -> None:
        if not self.plan.changes:
            raise InputError(f"Nothing would change: it is already {after.partition(chr(10))[0] or 'so'}")
        self.plan.title, self.plan.shown_before, self.plan.shown_after = title, before, after


def source_type(name: str) -> Any:
    return compat.ASSISTANT_SOURCE if name == ASSISTANT else SourceType.valueOf(name.upper())


def check_name(name: str) -> None:
    try:
        SymbolUtilities.validateName(name)
    except InvalidInputException as error:
        raise InputError(f"{name!r} is not a valid name. Use letters, digits and underscores, no spaces.") from error


def guard_if_supplied(change: Change, what: str = "name") -> None:
    if origin := SUPPLIED_BY.get(change.before.get("_source", "")):
        change.guard = f"The present {what} {origin}."
