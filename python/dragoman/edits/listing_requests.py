"""Requests that annotate the listing, or repair its analysis."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from dragoman.edits.locator import Locator
from dragoman.edits.requests import AtAddress, Code, GivenName, Name, OfFunction, Request, Text
from dragoman.edits.type_requests import Signature
from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.inputs import Number, Target, spellings
from dragoman.text import one_line


def _list(typed: Any) -> Any:
    return re.findall(r"[^\s,\[\]\"']+", typed) if isinstance(typed, str) else typed


class Equate(AtAddress):
    """A name for the constant `number`, in the target instruction or all through the target function."""

    example: ClassVar = {"target": "0x401133", "number": "0x42", "value": "MAGIC"}
    other_keys: ClassVar = {"constant": "number", "scalar": "number"}
    value: GivenName
    number: Number | None = Field(None, ge=-(1 << 63), lt=1 << 64)


class Namespace(Request):
    """A namespace or C++ class. With `target`, that function or global moves into it."""

    example: ClassVar = {"target": "0x401120", "value": "net::Socket"}
    other_keys: ClassVar = {"namespace": "value", "class": "value"}
    value: GivenName
    target: Target = ""

    def for_engine(self, locator: Locator) -> tuple[str, State]:
        key = locator.address(self.target) if self.target else None
        if key is not None and not locator.is_function(key) and (function := locator.facts.function_containing(key)):
            key = function.address
        return self.op, self.model_dump() | {"target": "" if key is None else locator.addresses.to_stored(key)}


class Bookmark(AtAddress):
    """A bookmark with a note; `remove` takes it away."""

    example: ClassVar = {"target": "0x401133", "value": "Key is derived here", "category": "Crypto"}
    other_keys: ClassVar = {"comment": "value", "note": "value", "kind": "category"}
    value: Text = ""
    category: Name = "Dragoman"
    remove: bool = False


class Tag(OfFunction):
    """A function tag; `remove` takes it away."""

    example: ClassVar = {"target": "0x401120", "value": "crypto"}
    other_keys: ClassVar = {"tag": "value"}
    value: GivenName
    remove: bool = False


class Disassemble(AtAddress):
    """Turn bytes into code, following the flow. On ARM, `thumb` chooses the mode."""

    example: ClassVar = {"target": "0x401500"}
    thumb: bool | None = None


class CreateFunction(Disassemble):
    """A function that analysis missed, disassembled if need be. `value` names it."""

    example: ClassVar = {"target": "0x401500", "value": "on_timer"}
    value: Name = ""


class JumpTable(AtAddress):
    """The destinations of the computed jump at `target`, so that it decompiles as a switch."""

    example: ClassVar = {"target": "0x401133", "targets": ["0x401140", "0x401158"]}
    other_keys: ClassVar = {"value": "targets", "destinations": "targets", "cases": "targets"}
    targets: Annotated[list[Target], BeforeValidator(_list)] = Field(min_length=1, max_length=4096)

    def planner(self, request: State, locator: Locator) -> str:
        request["targets"] = [locator.addresses.to_stored(locator.address(target)) for target in self.targets]
        return self.op


class OverrideCall(AtAddress):
    """The signature of the one call instruction at `target`, such as a printf or a call through a pointer."""

    example: ClassVar = {"target": "0x401133", "value": "int printf(char *format, int count)"}
    other_keys: ClassVar = Signature.other_keys
    value: Code


class MemoryBlock(AtAddress):
    """Uninitialised memory that the program uses, such as RAM or device registers. `permissions` has v if volatile."""

    example: ClassVar = {"target": "0x40000000", "size": "0x1000", "value": "UART", "permissions": "rwv"}
    other_keys: ClassVar = {"start": "target", "length": "size"}
    value: GivenName
    size: Number = Field(gt=0, le=1 << 34)
    permissions: Annotated[str, spellings()] = Field("rw", pattern="^[rwxv-]*$")

    def address(self, locator: Locator) -> int:
        key = locator.addresses.parse(self.target)
        if key is None:
            raise InputError(f"{one_line(self.target, 60)} is not an address. Give the block's start in hex.")
        return key
