"""Finds an edit's target, which may bear a name that is only proposed so far, or lie in a proposed block."""

from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve, resolve_function


class Locator:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.addresses = facts.addresses
        self.renamed: set[str] = set()  # stored addresses
        self._names: dict[str, int] = {}
        self._functions: set[int] = set()
        self._blocks: list[range] = []
        self._variables: dict[tuple[str, str], State] = {}

    def expect(self, request: State) -> None:
        """Take note of a request that is pending, or earlier in the batch."""
        op, target, value = request["op"], request.get("target"), request.get("value")
        if not target:
            return
        try:
            key = self.addresses.from_stored(target)
        except InputError:
            return
        if op == "rename" and request.get("variable"):
            self._variables[target, str(value)] = {"variable": request["variable"], "place": request.get("place")}
        elif op in ("rename", "create_function") and value:
            self._names[value] = key
            self.renamed.add(target)
        if op == "create_function":
            self._functions.add(key)
        elif op == "memory_block":
            self._blocks.append(range(key, key + request["size"]))

    def address(self, typed: str) -> int:
        try:
            return resolve(self.facts, typed)
        except InputError as error:
            if typed.strip() in self._names:
                return self._names[typed.strip()]
            if (key := self.addresses.parse(typed)) is None:
                raise
            if not any(key in block for block in self._blocks):
                raise InputError(f"{error} If it is RAM or a device, the op memory_block adds it.") from None
            return key

    def function(self, typed: str) -> int:
        key = self.address(typed)
        return key if key in self._functions else resolve_function(self.facts, self.addresses.format(key)).address

    def is_function(self, key: int) -> bool:
        return key in self._functions or self.facts.function_at(key) is not None

    def variable(self, function: str, name: str) -> State:
        """What identifies the variable that a pending edit would give this name."""
        return self._variables.get((function, name), {})
