"""Takes steps, all of them or none. The caller has a transaction open, which is never aborted on a live program."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from java.lang import Exception as JavaException

from dragoman.engine.edit_records import Outcome, Refusal, State, Step
from dragoman.engine.java.edits import type_use
from dragoman.engine.java.edits.base import Bench, Stale, matches, part_for, write_checked
from dragoman.engine.java.edits.catalogue import KINDS, TYPED
from dragoman.errors import Cancelled, DragomanError
from dragoman.task import Task

_WRITTEN_IN_PARTS = ("local", "parameter", "signature", "bytes", "jump_table")


class Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


@contextmanager
def blaming(uid: str) -> Iterator[None]:
    """Turns what Ghidra or a kind has against an edit into a refusal."""
    try:
        yield
    except Cancelled:
        raise
    except DragomanError as error:
        raise Refused(Refusal(uid, isinstance(error, Stale), str(error))) from error
    except JavaException as error:
        raise Refused(
            Refusal(uid, False, f"Ghidra refused it: {str(error.getMessage() or error).rstrip('.')}.")
        ) from error


def _current(bench: Bench, step: Step) -> State:
    state = KINDS[step.kind].read(bench, step.slot)
    if not matches(state, step.expected):
        raise Stale("Its target has changed since.")
    return part_for(state, step.wanted)


def stale(bench: Bench, steps: list[Step], dependent: set[str]) -> list[Refusal]:
    """Those that can be seen to be stale before anything is written. `dependent` edits build on earlier steps."""
    seen, refusals = set(dependent), []
    for step in steps:
        slot = json.dumps([step.kind, step.slot], sort_keys=True)
        try:
            if step.uid not in seen and slot not in seen:
                with blaming(step.uid):
                    _current(bench, step)
        except Refused as refused:
            refusals.append(refused.refusal)
        seen |= {step.uid, slot}
    return refusals


def take(bench: Bench, steps: list[Step], *, revert: bool = False) -> Outcome:
    """A failure is unwound by writing the old states back."""
    declared = {path for step in steps if step.kind == "types" for path in step.slot["paths"]}
    is_typed = not bench.is_copy and any(step.kind in TYPED or "namespace" in step.wanted for step in steps)
    replaced: list[State] = []
    outcome = Outcome(replaced)
    try:
        with type_use.noting_new_types(bench, declared) if is_typed else nullcontext():
            try:
                _write_all(bench, steps, replaced, confirm=not revert)
            except BaseException:
                revert = True
                _unwind(bench, steps, replaced)
                raise
    except Refused as refused:
        outcome = Outcome(refusals=[refused.refusal])
    finally:
        if revert and is_typed:
            type_use.sweep(bench)
    return outcome


def _write_all(bench: Bench, steps: list[Step], replaced: list[State], *, confirm: bool) -> None:
    unconfirmed: dict[str, tuple[Callable[[Bench, State, State], None], Step]] = {}
    for index, step in enumerate(steps):
        kind = KINDS[step.kind]
        with blaming(step.uid):
            replaced.append(_current(bench, step))
            write_checked(bench, kind, step.slot, step.wanted)
        if kind.confirm and confirm:
            unconfirmed[json.dumps([step.slot, sorted(step.wanted)])] = kind.confirm, step
        is_last = index + 1 == len(steps)
        if unconfirmed and (is_last or not _confirmed_together(step, steps[index + 1])):
            bench.decompiled = {}
            for check, done in unconfirmed.values():
                with blaming(done.uid):
                    check(bench, done.slot, done.wanted)
            unconfirmed = {}
        if index % 64 == 63:
            bench.task.progress("Changing the program", index, len(steps))


def _confirmed_together(one: Step, other: Step) -> bool:
    """One decompilation confirms all the names in a function."""
    are_names = all(step.kind in ("local", "parameter") and "name" in step.wanted for step in (one, other))
    return are_names and one.slot["function"] == other.slot["function"]


def _unwind(bench: Bench, steps: list[Step], replaced: list[State]) -> None:
    task, bench.task = bench.task, Task()  # unwinding goes on after Stop
    for index in reversed(range(len(replaced))):
        step, old = steps[index], replaced[index]
        kind = KINDS[step.kind]
        # The step that failed may have got part of the way, unseen.
        is_partial = index == len(replaced) - 1 and step.kind in _WRITTEN_IN_PARTS
        bench.decompiled = {}
        try:
            with blaming(step.uid):
                if is_partial or not matches(kind.read(bench, step.slot), old):
                    kind.write(bench, step.slot, old)
        except Refused:
            if index < len(replaced) - 1:
                raise DragomanError("A change failed, and could not be taken back. Undo it in Ghidra.") from None
    bench.task = task
