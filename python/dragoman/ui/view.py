"""What every view is, the chat included."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dragoman.errors import Cancelled, DragomanError
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.ui import widgets as w
from dragoman.ui.programs import workers
from dragoman.ui.status import StatusLine
from dragoman.ui.swing import Callbacks, Throttle, explain, later
from dragoman.workspace.healing import healing

if TYPE_CHECKING:
    from dragoman.ui.programs import OpenProgram
    from dragoman.ui.window import Window


_PROGRESS_MILLISECONDS = 250


class View:
    """One for each program in a window, so that nothing of one program shows under another.

    Its methods run on the Swing thread and never touch the workspace. They hand that to `run`.
    """

    def __init__(self, window: Window, program: OpenProgram) -> None:
        self.window = window
        self.program = program
        self.status = StatusLine()
        self._latest: dict[str, Task] = {}
        self._progress: dict[Task, tuple[str, int, int]] = {}
        self._shows_progress = False
        self._callbacks = Callbacks()
        with self._callbacks.collecting():
            self._show_progress_soon = Throttle(_PROGRESS_MILLISECONDS, self._show_progress)
            self.component = w.frame(self.build(), bottom=self.status.component)

    def build(self) -> Any:
        raise NotImplementedError

    def reload(self) -> None:
        """The view is showing, and it is new or the facts or the store have changed."""

    def moved(self) -> None:
        """The view is showing, and the cursor or selection has moved."""

    def succeed(self, old: View) -> None:
        """This view replaces `old`, after a change of theme. Take over what the analyst was typing."""

    def dispose(self) -> None:
        self._callbacks.disarm()
        for task in self._latest.values():
            task.cancel()

    def run[T](
        self,
        work: Callable[[Call], T],
        done: Callable[[T], object] = lambda _: None,
        *,
        key: str = "",
        failed: Callable[[DragomanError], object] | None = None,
        refresh: bool = True,
    ) -> Task:
        """Do `work` in the background with progress and Stop, then `done` with its result on the Swing thread.

        A failure shows in the status line, unless `failed` takes it. New work with the same `key` cancels the old.
        """

        def report(message: str, count: int, total: int) -> None:
            self._progress[task] = message, count, total
            self._show_progress_soon()

        task = Task(report, lambda notice: later(lambda: self.status.show(notice)))
        if key:
            self._latest.get(key, Task()).cancel()
            self._latest[key] = task

        def finish(outcome: Callable[[], object]) -> None:
            self._progress.pop(task, None)
            self._show_progress()
            if not self.program.closed and (not key or self._latest[key] is task):
                with self._callbacks.collecting():
                    outcome()

        def attempt() -> None:
            try:
                with self.program.working(task) as workspace:
                    if refresh:
                        workspace.refresh(task)
                    result = healing(workspace, task, lambda: work(Call(workspace, task)))
                later(lambda: finish(lambda: done(result)))
            except Exception as raised:
                error = Cancelled() if task.cancelled else raised
                known = error if isinstance(error, DragomanError) else DragomanError(explain(error))
                later(lambda: finish(lambda: (failed or self.show_error)(known)))

        workers.submit(attempt)
        return task

    def run_tool(self, name: str, arguments: dict[str, Any], done: Callable[[Any], object], key: str = "") -> Task:
        """The result's notes show in the status line."""

        def show(result: dict[str, Any]) -> None:
            self.status.show(" ".join(result.get("notes", ())))
            done(result)

        return self.run(lambda call: registry.find(name)(call, arguments), show, key=key)

    def show_error(self, error: DragomanError) -> None:
        tone = "muted" if isinstance(error, Cancelled) else "bad"
        self.status.show(str(error), tone, ("Dismiss", lambda: self.status.show("")))

    def _show_progress(self) -> None:
        for task, progress in list(self._progress.items())[-1:]:
            self._shows_progress = True
            self.status.progress(*progress, ("Stop", task.cancel))
            return
        if self._shows_progress:
            self._shows_progress = False
            self.status.end_progress()
