"""The shim's classes, and the way onto the Swing thread."""

import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ghidra.util import Msg
from java.awt import Toolkit
from java.awt.datatransfer import StringSelection
from java.awt.event import InputEvent
from javax.swing import SwingUtilities, Timer
from jpype import JClass

from dragoman.errors import DragomanError

Column, Row, FlatButton, HtmlText, StyledText, Widgets, RowsModel, Pane = (
    JClass(f"dragoman.ext.{name}")
    for name in ("Column", "Row", "FlatButton", "HtmlText", "StyledText", "Widgets", "RowsModel", "Pane")
)
COMMAND = "meta" if Toolkit.getDefaultToolkit().getMenuShortcutKeyMaskEx() == InputEvent.META_DOWN_MASK else "control"

_collected = ContextVar[list[list[Any]] | None]("callbacks", default=None)

log = logging.getLogger("dragoman.window")
log.addHandler(logging.NullHandler())


def explain(error: BaseException) -> str:
    """What to tell the analyst. A fault of ours also goes to Ghidra's log."""
    if isinstance(error, DragomanError):
        return str(error)
    log.error("Unexpected fault", exc_info=error)
    Msg.error("Dragoman", "".join(traceback.format_exception(error)))
    return (
        f"That failed unexpectedly ({type(error).__name__}: {error}). Help > Show Log in the project window has more."
    )


def guarded(action: Callable[..., object], *, with_arguments: bool = False) -> Callable[..., None]:
    """A callback for Java, which shows a failure as a message."""
    held = [action]
    if (collected := _collected.get()) is not None:
        collected.append(held)

    def run(*arguments: Any) -> None:
        try:
            for armed in held:
                armed(*arguments if with_arguments else ())
        except Exception as error:
            Msg.showWarn("Dragoman", None, "Dragoman", explain(error).replace("<", "‹"))  # the dialog reads HTML

    return run


@contextmanager
def collecting_callbacks() -> Iterator[Callable[[], None]]:
    """Yields what disarms the callbacks made meanwhile. Neither collector sees a cycle through both languages."""
    collected: list[list[Any]] = []

    def disarm() -> None:
        while collected:
            collected.pop().clear()

    with _collected.set(collected):
        yield disarm


def later(action: Callable[[], object]) -> None:
    SwingUtilities.invokeLater(guarded(action))


class Throttle:
    """Call it from any thread, as often as you like: the action runs on the Swing thread at most once a period."""

    def __init__(self, milliseconds: int, action: Callable[[], object]) -> None:
        self._action = action
        self._waiting = threading.Lock()
        self._timer = Timer(milliseconds, guarded(self._fire))
        self._timer.setRepeats(False)

    def __call__(self) -> None:
        if self._waiting.acquire(blocking=False):
            self._timer.start()

    def _fire(self) -> None:
        self._waiting.release()
        self._action()


def copy(text: str) -> None:
    Toolkit.getDefaultToolkit().getSystemClipboard().setContents(StringSelection(text), None)
