"""Progress and cancellation for long work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dragoman.errors import Cancelled

ProgressListener = Callable[[str, int, int], None]


class Task:
    """Handed down to anything slow, which reports through it and stops when it is cancelled."""

    def __init__(self, on_progress: ProgressListener | None = None, on_notice: Callable[[str], None] | None = None):
        self._on_progress = on_progress
        self._on_notice = on_notice
        self._cancelled = threading.Event()
        self._interrupts: list[Callable[[], object]] = []

    def progress(self, message: str, done: int = 0, total: int = 0) -> None:
        """A total of 0 means that the amount of work is unknown."""
        if self._on_progress:
            self._on_progress(message, done, total)

    def notice(self, message: str) -> None:
        """Tell the user something that should outlast the progress bar."""
        if self._on_notice:
            self._on_notice(message)

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        self._cancelled.set()
        for interrupt in list(self._interrupts):
            interrupt()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Call `interrupt`, from the cancelling thread, if the task is cancelled during the block."""
        self._interrupts.append(interrupt)
        try:
            self.check()
            yield
        finally:
            self._interrupts.remove(interrupt)
