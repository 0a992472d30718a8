"""Turns requests into plans, without touching the program."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from dragoman.engine.edit_records import Claim, Plan, Refusal, State, Step, in_order
from dragoman.engine.java.edits import batch
from dragoman.engine.java.edits.base import Bench, Draft, Missing
from dragoman.engine.java.edits.catalogue import DIRECT, PLANNERS
from dragoman.engine.java.edits.scratch import Scratch, is_busy, scratch
from dragoman.engine.java.session import Session
from dragoman.errors import InputError
from dragoman.task import Task


class Planning:
    """Each request is planned against the program as it is, since the analyst may apply it alone.

    One that mentions what a pending edit would create, such as a type, is planned on top of that edit, and needs it.
    """

    def __init__(self, session: Session, pending: dict[str, Plan], held: ExitStack, task: Task) -> None:
        self._session = session
        self._held = held
        self._task = task
        self._live = Bench(session.program, session.decompilers, task)
        self._plans = dict(pending)
        self._applied: list[str] = []  # in the second copy
        self._providers: dict[str, list[tuple[Claim, str]]] = defaultdict(list)
        for uid, plan in pending.items():
            self._offer(uid, plan)

    @cached_property
    def _copy(self) -> Scratch:
        return self._held.enter_context(scratch(self._session, self._task))

    @cached_property
    def _second_copy(self) -> Scratch:
        return self._held.enter_context(scratch(self._session, self._task))

    def _offer(self, uid: str, plan: Plan) -> None:
        self._plans[uid] = plan
        for claim in plan.provides:
            self._providers[claim.thing].append((claim, uid))

    def _provider(self, wanted: Claim) -> str:
        return next(
            (uid for claim, uid in reversed(self._providers.get(wanted.thing, ())) if claim.overlaps(wanted)), ""
        )

    def plan_all(self, requests: dict[str, tuple[str, State]]) -> dict[str, Plan | str]:
        """By uid: a plan, or the reason why there is none."""
        results: dict[str, Plan | str] = {}
        waiting = list(requests)
        while waiting:  # a type may be declared after its use
            missing = []
            for done, uid in enumerate(waiting):
                self._task.check()
                if done % 64 == 63:
                    self._task.progress("Checking edits", done, len(waiting))
                try:
                    self._offer(uid, plan := self._plan(uid, *requests[uid]))
                    results[uid] = plan
                except batch.Refused as refused:
                    results[uid] = refused.refusal.reason
                    missing += [uid] if isinstance(refused.__cause__, Missing) else []
            waiting = missing if len(missing) < len(waiting) else []
        self._rehearse({uid: plan for uid, plan in results.items() if isinstance(plan, Plan)}, results)
        return results

    def _plan(self, uid: str, planner: str, request: State) -> Plan:
        needs: list[str] = []
        while True:
            with batch.blaming(uid):
                try:
                    return self._attempt(planner, request, needs)
                except Missing as missing:
                    if (provider := self._provider(missing.wanted)) in ("", *needs):
                        raise
                    needs = self._with_their_needs([*needs, provider])

    def _with_their_needs(self, uids: list[str]) -> list[str]:
        found: list[str] = []
        for uid in uids:
            found += [*self._with_their_needs(self._plans[uid].needs), uid] if uid in self._plans else []
        return list(dict.fromkeys(found))

    def _attempt(self, planner: str, request: State, needs: list[str]) -> Plan:
        def is_coming(wanted: Claim) -> bool:
            return self._provider(wanted) not in ("", *needs)

        if planner in DIRECT and not needs:
            PLANNERS[planner](draft := Draft(self._live, request, False, is_coming), request)
            return draft.plan
        with self._trial(needs) as copy:
            PLANNERS[planner](draft := Draft(copy, request, planner not in DIRECT, is_coming), request)
        draft.plan.needs = needs
        return draft.plan

    def _steps(self, uids: list[str]) -> list[Step]:
        return [step for uid in uids for step in self._plans[uid].steps(uid)]

    @contextmanager
    def _trial(self, needs: list[str]) -> Iterator[Scratch]:
        """A copy with these edits applied. It keeps them, since a thousand signatures may need one header's types."""
        copy = self._second_copy if needs else self._copy
        if needs and needs != self._applied:
            while copy.program.canUndo():
                copy.program.undo()
            self._applied = []
            with copy.trial(keep=True):
                refusals = batch.take(copy, self._steps(needs)).refusals
            if refusals:
                raise InputError(f"It needs a pending edit that can no longer be applied. {refusals[0].reason}")
            self._applied = needs
        with copy.trial():
            yield copy

    def _rehearse(self, plans: dict[str, Plan], results: dict[str, Plan | str]) -> None:
        """Edits of one function's variables can defeat each other, and the decompiler ignores some."""
        by_function: dict[str, list[str]] = defaultdict(list)
        for uid, plan in plans.items():
            if any(change.kind in ("local", "parameter") for change in plan.changes):
                by_function[plan.address].append(uid)
        for uids in () if is_busy(self._session.program) else by_function.values():
            while uids:
                with self._trial([uid for uid in self._with_their_needs(uids) if uid not in uids]) as copy:
                    refusals = batch.take(copy, self._steps(in_order({uid: plans[uid] for uid in uids}))).refusals
                if not refusals:
                    break
                results[refusals[0].uid] = _in_company(refusals[0])
                uids.remove(refusals[0].uid)
                for uid in [uid for uid in uids if refusals[0].uid in plans[uid].needs]:
                    uids.remove(uid)


def _in_company(refusal: Refusal) -> str:
    if refusal.stale:
        return "Another edit of this batch changes the same variable, or changes it away. Propose it after those."
    return refusal.reason
