"""Plans edits, and applies a batch whole or not at all."""

from ghidra.util.exception import UsrException
from java.lang import Exception as JavaException

from dragoman.engine.edit_records import Outcome, Plan, Refusal, State, Step
from dragoman.engine.java import marks
from dragoman.engine.java.application import transaction
from dragoman.engine.java.edits import comments, names, patches, variables
from dragoman.engine.java.edits.base import Bench, Kind
from dragoman.errors import Cancelled, DragomanError
from dragoman.task import Task

KINDS: dict[str, Kind] = {"name": names, "variable": variables, "comment": comments, "patch": patches}


class _Stale(DragomanError):
    pass


def _reason(error: Exception) -> str:
    return str(error.getMessage()) if isinstance(error, UsrException) else str(error)


def _matches(state: State, wanted: State) -> bool:
    return all(state.get(key) == value for key, value in wanted.items() if not key.startswith("_"))


def plan(bench: Bench, requests: list[tuple[str, State]]) -> list[Plan | str]:
    """A plan for each kind and request, or the reason why there is none."""
    plans: list[Plan | str] = []
    for kind, request in requests:
        try:
            plans.append(KINDS[kind].plan(bench, request))
        except Cancelled:
            raise
        except (DragomanError, JavaException) as error:
            plans.append(_reason(error))
    return plans


def apply(bench: Bench, steps: list[Step], undo_name: str) -> Outcome:
    """One transaction and one undo step. A failure is unwound by writing the old states back."""
    replaced: dict[str, State] = {}
    step = steps[0]
    try:
        _current(bench, step)  # a stale edit on its own opens no transaction, which would clear redo
        with transaction(bench.program, undo_name):
            try:
                for step in steps:
                    replaced[step.uid] = _current(bench, step)
                    _write(bench, step)
            except BaseException:
                _unwind(bench, steps, replaced)
                raise
            for done in steps:
                marks.mark_edit(bench.program, done.uid, done.mark)
    except Cancelled:
        raise
    except (DragomanError, JavaException) as error:
        return Outcome(refusal=Refusal(step.uid, isinstance(error, _Stale), _reason(error)))
    return Outcome(replaced)


def _current(bench: Bench, step: Step) -> State:
    try:
        state = KINDS[step.kind].read(bench, step.slot)
    except Cancelled:
        raise
    except (DragomanError, JavaException) as error:
        raise _Stale(_reason(error)) from error
    if not _matches(state, step.expected):
        raise _Stale("Its target has changed since.")
    return state


def _write(bench: Bench, step: Step) -> None:
    kind = KINDS[step.kind]
    kind.write(bench, step.slot, step.wanted)
    if not _matches(kind.read(bench, step.slot), step.wanted):
        raise DragomanError("Ghidra accepted the change, but it did not take effect.")


def _unwind(bench: Bench, steps: list[Step], replaced: dict[str, State]) -> None:
    bench.task = Task()  # unwinding goes on after Stop
    for step in reversed(steps):
        kind, old = KINDS[step.kind], replaced.get(step.uid)
        if old is not None and not _matches(kind.read(bench, step.slot), old):
            kind.write(bench, step.slot, old)
