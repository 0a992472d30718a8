"""Edits as plain data, as they pass to and from the engine."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

State = dict[str, Any]


@dataclass
class Change:
    """A change of state in one slot of the program, such as the name at an address.

    Slots and states are JSON, with addresses in their stored form. Keys of a state that start with "_" help to
    restore it, and are left out of comparisons.
    """

    kind: str
    slot: State
    before: State
    after: State
    guard: str = ""  # why what it replaces is somebody's work


class Claim(NamedTuple):
    """A thing in the program, such as a type, or a stretch of one, such as some bytes."""

    thing: str
    first: int = 0
    last: int = 0

    def overlaps(self, other: Claim) -> bool:
        return self.thing == other.thing and self.first <= other.last and other.first <= self.last


def stretch(thing: str, stored: str, length: int = 1) -> Claim:
    space, _, offset = stored.rpartition(":")
    return Claim(f"{thing} {space}", int(offset, 16), int(offset, 16) + length - 1)


@dataclass
class Plan:
    """What an edit does: its changes, in order, and how it stands to other edits."""

    address: str = ""
    title: str = ""
    shown_before: str = ""
    shown_after: str = ""
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)  # what it overwrites
    provides: list[Claim] = field(default_factory=list)  # what it creates
    uses: list[Claim] = field(default_factory=list)  # what has to exist
    needs: list[str] = field(default_factory=list)  # uids of the edits that were to create some of that
    settled: State = field(default_factory=dict)  # added to the request, so that it means the same later

    @classmethod
    def from_json(cls, values: State) -> Plan:
        claims = {name: [Claim(*claim) for claim in values[name]] for name in ("claims", "provides", "uses")}
        fields: State = values | claims | {"changes": [Change(**change) for change in values["changes"]]}
        return cls(**fields)

    @property
    def protected(self) -> bool:
        return any(change.guard for change in self.changes)

    def steps(self, uid: str, *, revert: bool = False) -> list[Step]:
        if revert:
            return [Step(uid, change.kind, change.slot, change.after, change.before) for change in self.changes[::-1]]
        return [Step(uid, change.kind, change.slot, change.before, change.after) for change in self.changes]


class Step(NamedTuple):
    """Take a slot from `expected` to `wanted`, for the edit `uid`."""

    uid: str
    kind: str
    slot: State
    expected: State
    wanted: State


class Refusal(NamedTuple):
    uid: str
    stale: bool
    reason: str


@dataclass
class Outcome:
    """Every step was taken, and these are the states that they replaced; or none was, because of the refusals."""

    replaced: list[State] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


class Rehearsal(NamedTuple):
    """Each function's pseudo-C before and after some steps."""

    code: dict[int, tuple[str, str]]
    note: str


class PatchedFile(NamedTuple):
    content: bytes
    changed_bytes: int
    unwritten: list[str]


def visible_part(state: State) -> State:
    return {key: value for key, value in state.items() if not key.startswith("_")}


def in_order(plans: dict[str, Plan]) -> list[str]:
    """The order to apply them in: after what each needs, and variables' names first, since types reshape them."""

    def is_early(plan: Plan) -> bool:
        return not plan.needs and all(
            one.kind in ("local", "parameter") and "name" in one.after for one in plan.changes
        )

    ordered: dict[str, None] = {}
    for uid in sorted(plans, key=lambda uid: not is_early(plans[uid])):
        ordered |= dict.fromkeys([*(need for need in plans[uid].needs if need in plans), uid])
    return list(ordered)
