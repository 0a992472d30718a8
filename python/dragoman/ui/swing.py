"""The shim's classes, and the way onto the Swing thread."""

import logging
import threading
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from ghidra.util import Msg
from java.awt import Toolkit
from java.awt.datatransfer import StringSelection
from java.awt.event import InputEvent
from javax.swing import SwingUtilities, Timer
from jpype import JClass, JProxy

from dragoman.errors import DragomanError

Column, Row, FlatButton, HtmlText, StyledText, Widgets, RowsModel, Pane = (
    JClass(f"dragoman.ext.{name}")
    for name in ("Column", "Row", "FlatButton", "HtmlText", "StyledText", "Widgets", "RowsModel", "Pane")
)
COMMAND = "meta" if Toolkit.getDefaultToolkit().getMenuShortcutKeyMaskEx() == InputEvent.META_DOWN_MASK else "control"

_owner: ContextVar[WeakSet[Callback] | None] = ContextVar("callbacks", default=None)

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


class Callback:
    """A function for Java to hold, which its owner can make let go of what it refers to."""

    def __init__(self, action: Callable[..., object]) -> None:
        self.action: Callable[..., object] | None = action
        if (owner := _owner.get()) is not None:
            owner.add(self)

    def __call__(self, *arguments: Any) -> None:
        if action := self.action:
            action(*arguments)


class Callbacks:
    """Those of one view. Neither collector sees a cycle through both languages, so the view must break them."""

    def __init__(self) -> None:
        self._made = WeakSet[Callback]()

    def collecting(self) -> AbstractContextManager[object]:
        return _owner.set(self._made)

    def disarm(self) -> None:
        for callback in list(self._made):
            callback.action = None


def guarded(action: Callable[..., object], *, with_arguments: bool = False) -> Callable[..., None]:
    """A callback for Java, which shows a failure as a message."""
    callback = Callback(action)

    def run(*arguments: Any) -> None:
        try:
            callback(*arguments if with_arguments else ())
        except Exception as error:
            Msg.showWarn("Dragoman", None, "Dragoman", explain(error).replace("<", "‹"))  # the dialog reads HTML

    return run


def listener(interface: Any, **handlers: Callable[..., object]) -> Any:
    """For an interface of several methods. Those with no handler do nothing."""
    calls = {method.getName(): guarded(lambda: None) for method in interface.class_.getMethods()}
    return JProxy(interface, dict=calls | {name: guarded(act, with_arguments=True) for name, act in handlers.items()})


def later(action: Callable[[], object]) -> None:
    with _owner.set(None):  # it runs once and is gone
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
