"""What every kind of edit is given, and has to provide."""

from typing import Any, Protocol

from ghidra.program.flatapi import FlatProgramAPI
from ghidra.program.model.symbol import SourceType, SymbolUtilities
from ghidra.util.exception import InvalidInputException

from dragoman.engine.edit_records import Plan, State
from dragoman.engine.java import compat
from dragoman.engine.java.decompiler import Decompilers
from dragoman.engine.java.spaces import Spaces
from dragoman.errors import InputError
from dragoman.task import Task

ASSISTANT = "assistant"
_SUPPLIED_BY = {"user_defined": "was given by an analyst", "imported": "comes from the binary or its debug information"}


class Bench:
    """The program being edited, for the length of one batch."""

    def __init__(self, program: Any, decompilers: Decompilers, task: Task) -> None:
        self.program = program
        self.flat = FlatProgramAPI(program)
        self.spaces = Spaces(program)
        self.task = task
        self._decompilers = decompilers
        self._decompiled: dict[tuple[int, int], Any] = {}

    def address(self, stored: str) -> Any:
        return self.spaces.address(self.spaces.from_stored(stored))

    def stored(self, address: Any) -> str:
        return self.spaces.to_stored(self.spaces.memory_key(address))

    def shown(self, address: Any) -> str:
        return self.spaces.format(self.spaces.memory_key(address))

    def function(self, stored: str) -> Any:
        function = self.flat.getFunctionAt(self.address(stored))
        if function is None:
            raise InputError(f"No function starts at {self.shown(self.address(stored))}.")
        return function

    def high_function(self, function: Any) -> Any:
        key = function.getID(), self.program.getModificationNumber()
        if key not in self._decompiled:
            self._decompiled = {key: self._decompilers.high_function(function, self.task)}
        return self._decompiled[key]

    def forget_decompilation(self) -> None:
        self._decompiled = {}


class Kind(Protocol):
    def plan(self, bench: Bench, request: State) -> Plan:
        """Raises InputError if the request cannot be met. Its `target` is a stored address."""

    def read(self, bench: Bench, slot: State) -> State: ...

    def write(self, bench: Bench, slot: State, state: State) -> None: ...


def source_type(name: str) -> Any:
    return compat.ASSISTANT_SOURCE if name == ASSISTANT else SourceType.valueOf(name.upper())


def check_name(name: str) -> None:
    try:
        SymbolUtilities.validateName(name)
    except InvalidInputException as error:
        raise InputError(
            f"{name!r} is not a valid name. Use letters, digits and underscores, with no spaces."
        ) from error


def flag_if_supplied(plan: Plan) -> Plan:
    if origin := _SUPPLIED_BY.get(plan.before.get("_source", "")):
        plan.protected = True
        plan.warnings.append(f"The present name {origin}.")
    return plan
