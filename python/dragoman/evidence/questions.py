"""What can be asked of the evidence. The command line, the REST server and the tool are all made from this list."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from dragoman.evidence.entries import Entries
from dragoman.evidence.graph import Graph
from dragoman.evidence.scope import Scope
from dragoman.inputs import Input, Target, spellings
from dragoman.task import Task

MOST_ROWS = 100_000
_OTHER_NAMES = {
    "build_id": "build", "address": "target", "stable_key": "target", "name": "target", "q": "text", "uuid": "text",
    "query": "text", "capture_id": "capture", "left": "capture", "right": "other", "from": "target", "to": "other",
}  # fmt: skip
_DIRECTIONS = {"out": "outgoing", "down": "outgoing", "in": "incoming", "up": "incoming"}


class Question(Input):
    op: str
    build: str = Field("", description="A build's id, its label, or the start of its SHA-256.")
    target: Target = Field("", description="A name, an address or a stable key.", max_length=2000)
    text: str = Field("", description="What to look for.", max_length=10_000)
    capture: str = Field("", description="A capture's id or its start, or its scenario.", max_length=2000)
    other: Target = Field("", description="The second one.", max_length=2000)
    kind: str = Field("", description="Only these kinds, with commas between them.", max_length=2000)
    direction: Annotated[Literal["outgoing", "incoming"], spellings(_DIRECTIONS)] = Field(
        "outgoing", description="Follow edges outgoing or incoming."
    )
    depth: int = Field(3, ge=1, le=32, description="How many edges to follow.")
    limit: int = Field(100, ge=1, le=MOST_ROWS, description="The most rows to give.")
    offset: int = Field(0, ge=0, lt=1 << 40, description="Rows to skip.")

    @model_validator(mode="before")
    @classmethod
    def _by_other_names(cls, values: Any) -> Any:
        return {_OTHER_NAMES.get(name, name): value for name, value in values.items()}


@dataclass
class Asked:
    """One build, as an operation sees it."""

    scope: Scope
    task: Task
    most: int  # rows that are worth working out

    def __post_init__(self) -> None:
        self.graph, self.entries = Graph(self.scope), Entries(self.scope)


class Operation(NamedTuple):
    name: str
    route: str
    # "one": a single build. "each": the rows of every build. "all": it is handed the list of builds.
    reach: Literal["one", "each", "all"]
    function: Callable[..., Any]

    @property
    def summary(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """Fields of a `Question`."""
        return list(inspect.signature(self.function).parameters.values())[1:]


OPERATIONS: dict[str, Operation] = {}


def operation[Answering: Callable[..., Any]](
    name: str, reach: Literal["one", "each", "all"] = "one", route: str = ""
) -> Callable[[Answering], Answering]:
    def register(function: Answering) -> Answering:
        OPERATIONS[name] = Operation(name, f"/v1/{route or name}", reach, function)
        return function

    return register


def kinds_in(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace(",", " ").split()[:50])
