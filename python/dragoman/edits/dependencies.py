"""How edits stand to each other: which change the same thing, and which build on what another made."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable

from dragoman.edits import log
from dragoman.engine.edit_records import Claim
from dragoman.store.edits import LoggedEdit
from dragoman.workspace.base import Workspace


class ClaimIndex[Owner: (int, str)]:
    def __init__(self) -> None:
        self._claims: dict[str, list[tuple[int, int, Owner]]] = defaultdict(list)
        self._longest: dict[str, int] = defaultdict(int)

    def add(self, owner: Owner, claims: Iterable[Claim]) -> None:
        for thing, first, last in claims:
            insort(self._claims[thing], (first, last, owner))
            self._longest[thing] = max(self._longest[thing], last - first)

    def overlapping(self, claims: Iterable[Claim]) -> set[Owner]:
        found = set()
        for thing, first, last in claims:
            known = self._claims.get(thing, [])
            near = known[bisect_left(known, (first - self._longest[thing],)) : bisect_left(known, (last + 1,))]
            found |= {owner for _, end, owner in near if end >= first}
        return found


def dependents(workspace: Workspace, edits: list[LoggedEdit]) -> dict[int, list[LoggedEdit]]:
    """For each of these applied edits, the later ones that have to be reverted before it."""
    applied, turns = {edit.id: edit for edit in log.with_status(workspace, "applied")}, log.turns(workspace)
    claims, uses = ClaimIndex[int](), ClaimIndex[int]()
    for edit in applied.values():
        claims.add(edit.id, edit.plan.claims)
        uses.add(edit.id, edit.plan.uses)
    found = {}
    for edit in edits:
        others = claims.overlapping(edit.plan.claims) | uses.overlapping(edit.plan.provides)
        found[edit.id] = [applied[other] for other in sorted(others) if turns[applied[other].uid] > turns[edit.uid]]
    return found


def with_dependents(workspace: Workspace, ids: list[int]) -> list[int]:
    """These, and all that reverting them takes with it."""
    later = dependents(workspace, log.with_status(workspace, "applied"))
    found, waiting = set(ids), list(ids)
    while waiting:
        new = {edit.id for edit in later.get(waiting.pop(), ())} - found
        found |= new
        waiting += new
    return sorted(found)


def with_needs(workspace: Workspace, ids: list[int]) -> list[int]:
    """These, and the edits that they need and that are not applied yet."""
    needed = workspace.store.edits.by_uid([uid for edit in log.find(workspace, ids) for uid in edit.plan.needs])
    return sorted({*ids, *(edit.id for edit in needed if log.status(workspace, edit) in ("pending", "reverted"))})
