"""The types and variables that people or debug information have given a program, as C."""

from typing import NamedTuple


class GivenVariable(NamedTuple):
    name: str
    is_named: bool
    type: str  # empty where it has none
    position: int | None  # of a parameter


class GivenFunction(NamedTuple):
    signature: str  # empty where the decompiler is left to work it out
    convention: str  # empty for the default
    variables: list[GivenVariable]


class Markup(NamedTuple):
    types: dict[str, str]  # each definition, by name
    functions: dict[int, GivenFunction]
    data: dict[int, str]
