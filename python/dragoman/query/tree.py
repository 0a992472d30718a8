"""A parsed query. `at` is a position in its text, for errors."""

from dataclasses import dataclass, field

from dragoman.errors import InputError
from dragoman.text import one_line

Value = str | int | float


class LocatedError(InputError):
    """Its message shows the place in the query. An editor has `reason` and `at` to point there itself."""

    def __init__(self, message: str, reason: str, at: int) -> None:
        super().__init__(message)
        self.reason = reason
        self.at = at

    def __reduce__(self) -> tuple[type, tuple[str, str, int]]:
        return LocatedError, (str(self), self.reason, self.at)


class QueryError(InputError):
    """Raised with a position; `located` adds the column and a pointer once the query's text is at hand."""

    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at

    def located(self, query: str) -> InputError:
        start = max(0, self.at - 60)
        before, after = (one_line(" ".join(part.splitlines())) for part in (query[start : self.at], query[self.at :]))
        pointer = f"  {before}{after[:60]}\n  {' ' * len(before)}^"
        return LocatedError(f"Column {self.at + 1}: {self}\n{pointer}", str(self), self.at)


@dataclass(frozen=True)
class Node:
    at: int


@dataclass(frozen=True)
class Literal(Node):
    value: Value


@dataclass(frozen=True)
class Choices(Node):
    """The right side of `in`."""

    literals: list[Literal]


@dataclass(frozen=True)
class Attribute(Node):
    name: str


@dataclass(frozen=True)
class Here(Node):
    pass


@dataclass(frozen=True)
class Move(Node):
    axis: str
    type: str
    depth: int | None = 1  # None has no limit
    axis_length: int = 0  # of what is written before the type
    is_callee: bool = False  # whether it is at the called end of a call


@dataclass(frozen=True)
class Call(Node):
    name: str
    arguments: list[Node]
    named: dict[str, Node] = field(default_factory=dict)


@dataclass(frozen=True)
class Step(Node):
    what: Node
    predicates: list[Node]


@dataclass(frozen=True)
class Path(Node):
    rooted: bool
    steps: list[Step]


@dataclass(frozen=True)
class Combined(Node):
    operator: str  # union, except or intersect
    left: Node
    right: Node


@dataclass(frozen=True)
class Comparison(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True)
class Logic(Node):
    operator: str  # and, or, not
    operands: list[Node]
