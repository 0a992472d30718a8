"""The plain data that the engine hands upward. Addresses are keys (see `dragoman.addresses`); ends are inclusive."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

Row = tuple[Any, ...]
Span = tuple[int, int]

MEMORY_CHUNK = 1 << 16


@dataclass
class Snapshot:
    """The program's structure, as rows for the facts' tables of the same names."""

    about: dict[str, Any]
    tables: dict[str, list[Row]]


@dataclass
class Changes:
    """What changed since the last look."""

    everything: bool = False
    spans: list[Span] = field(default_factory=list)


class Variable(NamedTuple):
    name: str
    type: str
    size: int
    storage: str
    first_use: int | None
    parameter: int | None  # its position


class Argument(NamedTuple):
    site: int
    position: int
    constant: int | None


@dataclass
class FunctionDetails:
    """What takes the decompiler, or a walk over a function's instructions, to learn."""

    function: int
    code: str = ""
    error: str = ""
    variables: list[Variable] = field(default_factory=list)
    arguments: list[Argument] = field(default_factory=list)
    instructions: list[tuple[int, int, str]] = field(default_factory=list)  # address, length, text
    # Calls through a pointer: site, the address that the target is loaded from or None, the offset added to it.
    indirect_calls: list[tuple[int, int | None, int | None]] = field(default_factory=list)


@dataclass
class FunctionFlow:
    """A function's basic blocks and high p-code, which only some queries need."""

    function: int
    blocks: list[Span] = field(default_factory=list)
    edges: list[tuple[int, int]] = field(default_factory=list)
    pcode: list[tuple[int, str, str]] = field(default_factory=list)  # address, operation, text
