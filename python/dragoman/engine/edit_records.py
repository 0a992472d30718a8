"""Edits as plain data, as they pass to and from the engine."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

State = dict[str, Any]


@dataclass
class Plan:
    """An edit as a change of state in one slot of the program, such as the name at an address.

    Slots and states are JSON, with addresses in their stored form. Keys of a state that start with "_" help to
    restore it, and are left out of comparisons.
    """

    kind: str
    slot: State
    before: State
    after: State
    address: str
    title: str
    shown_before: str
    shown_after: str
    warnings: list[str] = field(default_factory=list)
    protected: bool = False  # it replaces something that the analyst or the binary supplied


class Step(NamedTuple):
    """Take a slot from `expected` to `wanted`, and leave `mark` under `uid` in the program."""

    uid: str
    kind: str
    slot: State
    expected: State
    wanted: State
    mark: str


class Refusal(NamedTuple):
    uid: str
    stale: bool
    reason: str


@dataclass
class Outcome:
    """Every step was taken, and these are the states it replaced; or none was, because of the refusal."""

    replaced: dict[str, State] = field(default_factory=dict)
    refusal: Refusal | None = None


class PatchedFile(NamedTuple):
    content: bytes
    changed_bytes: int
    unwritten: list[str]
