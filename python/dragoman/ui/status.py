"""The line at the foot of a view: progress, the last outcome, or an error."""

from java.awt import Dimension
from javax.swing import JProgressBar

from dragoman.text import one_line
from dragoman.ui import theme
from dragoman.ui import widgets as w


class StatusLine:
    def __init__(self) -> None:
        self._text = w.named(w.paragraph(style="small", tone="muted"), "Status")
        self._action: w.Action | None = None
        self._button = w.button("", lambda: self._action and self._action(), "link")
        self._button.setFont(theme.font("small"))
        self._bar = JProgressBar()
        self._bar.setPreferredSize(Dimension(40, 6))
        self.component = w.column(w.row(self._text, self._button, stretch=self._text), self._bar, gap=2)
        self.component.padded(3, 10, 4, 6)
        self.show("")

    def show(self, message: str, tone: str = "muted", action: tuple[str, w.Action] | None = None) -> None:
        """An empty message hides the line."""
        self._said = message, tone, action
        self._draw(*self._said)

    def _draw(self, message: str, tone: str, action: tuple[str, w.Action] | None) -> None:
        self._text.setText(one_line(message, 1200))
        self._text.setForeground(theme.color(tone))
        self._action = action[1] if action else None
        self._button.setText(action[0] if action else "")
        self._button.setVisible(action is not None)
        self._bar.setVisible(False)
        self.component.setVisible(bool(message))

    def progress(self, message: str, done: int, total: int, action: tuple[str, w.Action] | None = None) -> None:
        """It covers the last message until `end_progress`."""
        self._draw(f"{message}: {done:,} of {total:,}" if total else message, "muted", action)
        self._bar.setValue(100 * done // total if total else 0)
        self._bar.setVisible(bool(total))

    def end_progress(self) -> None:
        self._draw(*self._said)
