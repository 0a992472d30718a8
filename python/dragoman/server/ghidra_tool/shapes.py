"""Addresses and functions from the facts, named and written as Ghidra does."""

import json
import re
from functools import cached_property
from typing import Any

from dragoman.addresses import EXTERNAL
from dragoman.errors import InputError
from dragoman.facts.file import Facts, Function
from dragoman.facts.targets import resolve
from dragoman.server.ghidra_tool.request import Operation

# Ghidra writes a variable as [type name@storage], and storage as RDI:8 or Stack[-0x10]:4,EAX:4.
_VARIABLE = re.compile(r"\[(.*?) (\S+?)@((?:Stack\[[^\]]*\]|[^\]])*)\]")


def qualified(name: str, namespace: str, library: str | None = None) -> str:
    return "::".join(filter(None, (namespace or library, name)))


class Shapes:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._addresses = facts.addresses

    @cached_property
    def _digits(self) -> int:
        return min(8, 2 * int(self.facts.about["pointer_size"]))

    def address(self, key: int) -> str:
        index, offset = self._addresses.split(key)
        space = self._addresses.spaces[index]
        if space.segmented:
            segment = min(offset >> 4 & ~0xFFF, 0xFFFF)
            return f"{segment:04x}:{offset - (segment << 4):04x}"
        prefix, _, number = self._addresses.format(key).rpartition("0x")
        word, dot, byte = number.partition(".")
        overlay = ":" * (not space.loaded and space.name != EXTERNAL)
        return f"{prefix}{overlay}{word.zfill(self._digits if space.loaded else 8)}{dot}{byte}"

    def target(self, given: Operation) -> int:
        if given.address.strip():
            key = self._addresses.parse(given.address)  # here "add" is an address
            known = key is not None and (self.facts.section_containing(key) or self.facts.function_at(key))
            return key if key is not None and known else resolve(self.facts, given.address)
        return self.facts.stub_for(resolve(self.facts, given.name))

    def holder(self, key: int) -> Function | None:
        return self.facts.function_at(key) or self.facts.function_containing(key)

    def target_function(self, given: Operation) -> Function:
        key = self.target(given)
        if function := self.holder(key):
            return function
        raise InputError(f"Function not found: {self.address(key)} is not in one. Read it with action=memory.")

    def name(self, function: Function) -> str:
        """A thunk that bears its import's name is in that library's namespace too."""
        real = self.facts.function_at(function.thunk) if function.thunk is not None else None
        library = real.library if real and real.name == function.name else function.library
        return qualified(function.name, function.namespace, library)

    def function(self, address: int) -> dict[str, Any]:
        function = self.facts.function_at(address)
        assert function
        sql = "SELECT convention, no_return, parameters, decompiler_inputs FROM functions WHERE address = ?"
        convention, no_return, parameters, inputs = self.facts.rows(sql, (address,))[0]
        returned, *variables = (_variable(found) for text in json.loads(inputs) if (found := _VARIABLE.match(text)))
        named = f" {function.name}("
        stated = "" if convention in ("unknown", "default", None) else f" {convention}"
        return {
            "name": self.name(function),
            "entry": self.address(address),
            "signature": function.signature.replace(named, stated + named, 1),
            "callingConvention": convention,
            "returnType": function.signature.partition(named)[0] or returned["type"],
            "external": function.library is not None,
            "thunk": function.thunk is not None,
            "noReturn": bool(no_return),
            "varArgs": function.signature.endswith("...)"),
            "bodySize": function.size,
            "parameters": variables[:parameters],
            "locals": variables[parameters:],
        }


def _variable(found: re.Match[str]) -> dict[str, Any]:
    kind, name, storage = found.groups()
    return {
        "name": name,
        "type": kind,
        "length": sum(map(int, re.findall(r":(\d+)(?=,| |$)", storage))),
        "storage": storage,
    }
