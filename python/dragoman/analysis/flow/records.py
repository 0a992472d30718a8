"""What is kept of a function once it has been analysed. All of it is plain data.

A *location* is where a parameter arrives: a register's slot, or STACK plus an offset from the stack pointer.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

STACK = 1 << 40
OPEN = 1 << 70  # the end of a region whose size is unknown
DEEPEST = 2  # pointers that are followed from a root


class Root(NamedTuple):
    """A piece of memory: the stack, all globals, or what a parameter or a call's result points to.

    `path` has the offset of each pointer that is followed from there, or None where that varies.
    """

    kind: str  # stack, global, parameter, heap or result
    id: int = 0  # a parameter's location, or the site of the call
    path: tuple[int | None, ...] = ()

    def may_be(self, other: Root) -> bool:
        if self[:2] != other[:2] or len(self.path) != len(other.path):
            return False
        return all(a == b or a is None or b is None for a, b in zip(self.path, other.path, strict=True))


FRAME, GLOBALS, RESULT = Root("stack"), Root("global"), Root("result")


class Region(NamedTuple):
    root: Root
    start: int = 0
    end: int = OPEN

    def overlaps(self, other: Region) -> bool:
        return self.start < other.end and other.start < self.end and self.root.may_be(other.root)


class Parameter(NamedTuple):
    location: int


class Source(NamedTuple):
    """A call that brings input in."""

    function: int
    site: int
    api: str
    kind: str
    is_count: bool = False  # how much it brought, rather than what


# Where data comes from: input, a parameter's value, or what was in a region when the function was entered.
Origin = Source | Parameter | Region


class Term(NamedTuple):
    location: int
    string_at: int | None = None  # None for the parameter's value; else the length of the string at this offset
    factor: float = 1


class Amount(NamedTuple):
    """A number in terms of a function's parameters."""

    terms: tuple[Term, ...] = ()
    constant: float = 0


class Written(NamedTuple):
    region: Region
    origins: tuple[Origin, ...]
    size: Amount | None = None  # at most
    text: str = ""  # "replaces" or "appends" a terminated string of that size


class Check(NamedTuple):
    function: int
    site: int
    kind: str  # size, text, fortified or canary
    detail: str
    marks: str = ""  # the characters that a text check looks for; "*" for a class of them


class Room(NamedTuple):
    """The bytes from a buffer's start to the next variable that can be seen, and to what is surely not the buffer."""

    kind: str
    likely: float
    most: float


class Duty(NamedTuple):
    """What a caller must make sure of. For a size, any one of `ends` must fit the room and no `floor` be negative."""

    rule: str
    api: str
    pointer: int | None  # the location of the buffer or text; None if the room is known already
    origins: tuple[Origin, ...] = ()  # of the size, or of the text
    content: tuple[Origin, ...] = ()
    ends: tuple[Amount, ...] = ()
    floors: tuple[Amount, ...] = ()
    room: Room | None = None
    unit: int = 1
    checks: tuple[Check, ...] = ()
    sink: tuple[int, int] | None = None  # the function that passed this duty up, and the place among its sinks
    depth: int = 0
    is_free: bool = False  # whether only the widths of their types bound the ends
    field: int = 0  # the buffer starts this far from the pointer


@dataclass
class Summary:
    """What a call does, for its caller. A library function's model becomes one too."""

    inputs: tuple[int, ...] = ()
    writes: tuple[Written, ...] = ()
    result_origins: tuple[Origin, ...] = ()
    result_into: tuple[tuple[Root, int, bool], ...] = ()  # each place, with its offset and whether that is exact
    result_span: tuple[float, float] | None = None
    result_is: Amount | None = None
    result_limit: Amount | None = None  # of the result, or of its distance from the pointer that it is derived from
    allocates: Amount | None = None
    frees: tuple[int, ...] = ()
    wanted: tuple[Origin, ...] = ()  # what matters to a sink in it or below it
    duties: tuple[Duty, ...] = ()
    checks: tuple[tuple[Origin, Check], ...] = ()
    model: Any = None  # for a wrapper of a printf- or scanf-like call, or a copy of a library function
    clobbers: frozenset[int] | None = None  # the slots that it changes; None for all that the convention allows
    return_address_in: int | None = None
    purge: int = 0


class Sink(NamedTuple):
    site: int
    rule: str
    api: str
    verdict: str  # empty where nothing can be said here
    detail: str
    origins: tuple[Origin, ...]
    checks: tuple[Check, ...] = ()
    parent: tuple[int, int] | None = None  # the callee's sink that this judges again, with this call's arguments
    owns: bool = True  # whether the buffer or text is this function's own


class Link(NamedTuple):
    """Data that leaves a function: into a callee, into a global, or to a call that cannot be followed."""

    site: int
    callee: int | None
    to: Origin
    origins: tuple[Origin, ...]
    checks: tuple[Check, ...] = ()
    how: str = "call"  # or loose (the callee has no summary yet), guess, global, unresolved or unknown


@dataclass
class Analysed:
    summary: Summary
    sinks: list[Sink] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    constants: frozenset[int] = frozenset()
    hides_text: int = 0  # how much it looks like code that builds or decodes strings
    indirect_calls: tuple[int, int] = (0, 0)  # resolved, and all
    has_canary: bool = False
    passes_functions: frozenset[int] = frozenset()  # whose addresses it stores or passes on
    parameters: tuple[int, ...] = ()  # the locations that it uses at all
    error: str = ""

    @property
    def origins(self) -> list[Origin]:
        """All that its links and sinks depend on."""
        groups = [*(link.origins for link in self.links), *(sink.origins for sink in self.sinks)]
        return [origin for group in groups for origin in group]
