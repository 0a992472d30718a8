"""Results on stdout; progress, notices and errors on stderr."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dragoman.task import Task
from dragoman.text import one_line, visible
from dragoman.tools.render import render

_QUIET_SECONDS = 5


def emit(result: Any, as_json: bool) -> None:
    text = json.dumps(result, indent=1 if sys.stdout.isatty() else None, default=str) if as_json else render(result)
    if text:
        print(text, flush=True)


def tell(message: str) -> None:
    print(visible(message), file=sys.stderr, flush=True)


class _Progress:
    """A bar on a terminal, and elsewhere a line when the activity changes or now and then."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._activity = ""
        self._told_at = 0.0

    def update(self, message: str, done: int, total: int) -> None:
        activity = message.partition(":")[0]
        is_new, self._activity = activity != self._activity, activity
        if sys.stderr.isatty():
            self._draw(one_line(message), done, total, is_new)
        elif is_new or time.monotonic() - self._told_at > _QUIET_SECONDS:
            self._told_at = time.monotonic()
            tell(one_line(message) + (f": {done:,} of {total:,}" if total else ""))

    def _draw(self, message: str, done: int, total: int, is_new: bool) -> None:
        from rich import progress
        from rich.console import Console

        if self._bar is None:
            text = progress.TextColumn("{task.description}", markup=False)
            columns = text, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
            self._bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.start()
        for old in self._bar.task_ids if is_new else ():
            self._bar.remove_task(old)
        if not self._bar.task_ids:
            self._bar.add_task(message, total=total or None)
        self._bar.update(self._bar.task_ids[0], description=message, completed=done)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


_progress = _Progress()
clear_progress = _progress.clear


@contextmanager
def reporting() -> Iterator[Task]:
    """A task that shows its progress, and that Ctrl+C cancels, even while Ghidra has the main thread."""
    import signal
    import socket
    import threading

    task = Task(_progress.update, tell)
    # Python runs a signal handler only between bytecodes, but it writes to this socket at once.
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def cancel_on_interrupt() -> None:
        with reader:
            while received := reader.recv(1):
                if received[0] == signal.SIGINT:
                    task.cancel()

    threading.Thread(target=cancel_on_interrupt, name="interrupts", daemon=True).start()
    previous_socket, previous_handler = signal.set_wakeup_fd(writer.fileno()), signal.getsignal(signal.SIGINT)

    def force_the_next_time(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, force_the_next_time)
    try:
        yield task
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        signal.set_wakeup_fd(previous_socket)
        writer.close()
        clear_progress()
