"""A list of completions beside a text box, which keeps the focus."""

from collections.abc import Callable
from typing import Any, NamedTuple

from java.awt.event import FocusListener, KeyEvent, KeyListener
from javax.swing import BorderFactory, JList, JPopupMenu
from jpype import JString

from dragoman.text import one_line
from dragoman.ui import theme
from dragoman.ui import widgets as w
from dragoman.ui.swing import Widgets, guarded, listener

_MOST_SHOWN = 12


class Completion(NamedTuple):
    start: int  # it replaces the text from here to the caret
    text: str
    label: str = ""


class Completer:
    """After each edit it calls `request(text before the caret)`, which answers through `offer`, then or later.

    Up and Down choose, Tab or Return takes, Escape closes. With `eager`, the first is chosen from the start.
    """

    def __init__(self, box: Any, request: Callable[[str], object], *, eager: bool = True, above: bool = False) -> None:
        self._box = box
        self._request = request
        self._eager = eager
        self._above = above
        self._offered: list[Completion] = []
        self._taken = ""
        self._list = w.named(JList(), "Completions")
        self._list.setFocusable(False)
        self._list.setFont(theme.font())
        self._popup = JPopupMenu()
        self._popup.setFocusable(False)
        self._popup.setBorder(BorderFactory.createLineBorder(theme.color("border")))
        self._popup.add(self._list)
        Widgets.onClick(self._list, 1, guarded(self._take))
        Widgets.onEdit(box, guarded(self._edited))
        box.addKeyListener(listener(KeyListener, keyPressed=self._key))
        box.addFocusListener(listener(FocusListener, focusLost=lambda _: self.close()))

    def _before_caret(self) -> str:
        return self._box.getText(0, self._box.getCaretPosition())

    def _edited(self) -> None:
        if self._box.hasFocus() and self._before_caret() != self._taken:
            self._request(self._before_caret())

    def offer(self, asked: str, completions: list[Completion]) -> None:
        """`asked` is the text that they are for. A late answer is dropped."""
        if asked != self._before_caret():
            return
        self.close()
        self._offered = completions[:_MOST_SHOWN]
        if not self._offered or not self._box.hasFocus():
            return
        self._list.setListData(JString[:]([w.never_markup(one_line(c.label or c.text, 200)) for c in self._offered]))
        self._list.setSelectedIndex(0 if self._eager else -1)
        self._list.setFixedCellWidth(self._box.getWidth())
        self._popup.show(
            self._box, 0, -int(self._popup.getPreferredSize().height) - 28 if self._above else self._box.getHeight()
        )
        self._box.setFocusTraversalKeysEnabled(False)

    def close(self) -> None:
        self._popup.setVisible(False)
        self._box.setFocusTraversalKeysEnabled(True)

    def _key(self, event: Any) -> None:
        code, at = event.getKeyCode(), self._list.getSelectedIndex()
        if not self._popup.isVisible() or event.getModifiersEx():
            return
        if code in (KeyEvent.VK_UP, KeyEvent.VK_DOWN):
            self._list.setSelectedIndex((at + 1 if code == KeyEvent.VK_DOWN else max(at, 0) - 1) % len(self._offered))
        elif code == KeyEvent.VK_TAB or (code == KeyEvent.VK_ENTER and at >= 0):
            self._take()
        elif code == KeyEvent.VK_ESCAPE:
            self.close()
        else:
            if code == KeyEvent.VK_ENTER:
                self.close()
            return
        event.consume()

    def _take(self) -> None:
        chosen, before = self._offered[max(0, self._list.getSelectedIndex())], self._before_caret()
        self.close()
        self._taken = before[: chosen.start] + chosen.text
        self._box.select(len(before[: chosen.start].encode("utf-16-le")) // 2, self._box.getCaretPosition())
        self._box.replaceSelection(chosen.text)
