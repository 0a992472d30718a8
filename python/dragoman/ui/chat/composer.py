"""The box that questions are typed in, with where the cursor is and where the question will go."""

from functools import partial
from typing import TYPE_CHECKING

from java.awt import Dimension
from javax.swing import BorderFactory

from dragoman.agent.conversation import MOST_STEPS
from dragoman.text import counted, one_line
from dragoman.ui import theme
from dragoman.ui import widgets as w
from dragoman.ui.chat import suggest
from dragoman.ui.chat.page import Page
from dragoman.ui.completer import Completer
from dragoman.ui.swing import COMMAND, Widgets, guarded

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView

_LEAST_LINES, _MOST_LINES = 2, 9
_AUTONOMOUS_STEPS = 30


class Composer:
    def __init__(self, view: ChatView) -> None:
        self._view = view
        self._is_answering = False
        self.box = w.named(w.text_area("Ask, @mention or /command", rows=0), "Question")
        self.box.setBorder(BorderFactory.createEmptyBorder(1, 4, 1, 4))
        self.box.setBackground(theme.color("background"))
        self._scroller = w.scrolling(self.box)
        self._place = w.named(w.label("", "small", "muted"), "Place")
        self._place.setBorder(BorderFactory.createEmptyBorder(0, 5, 0, 0))
        self._model = w.named(w.button("", view.open_settings, "quiet"), "Model")
        self._model.setHorizontalAlignment(self._model.LEFT)
        self._steps = w.named(
            w.menu_button("Copilot ▾", self._modes, "quiet", "How many steps an answer may take"), "Mode"
        )
        self._send = w.button(
            "Send",
            self._send_or_stop,
            "primary",
            "Return sends. Shift+Return breaks the line. Ctrl+Return records a note.",
        )
        footer = w.row(self._model, self._steps, self._send, stretch=self._model, gap=2)
        self.component = w.column(w.card(self._place, self._scroller, footer, gap=3).padded(6, 5, 6, 6)).padded(
            2, 8, 8, 8
        )
        self._completer = Completer(self.box, self._complete, above=True)
        w.on_key(self.box, "ENTER", self.submit)
        w.on_key(self.box, "shift ENTER", lambda: self.box.replaceSelection("\n"))
        w.on_key(self.box, f"{COMMAND} ENTER", lambda: view.record_note(self.text))
        w.on_key(self.box, "TAB", self.box.transferFocus)
        w.on_key(self.box, "shift TAB", self.box.transferFocusBackward)
        Widgets.onEdit(self.box, guarded(self._fit))
        self._fit()

    @property
    def text(self) -> str:
        return self.box.getText()

    def set_text(self, text: str) -> None:
        self.box.setText(text)

    def submit(self) -> None:
        if self.text.strip():
            self._view.send(self.text)

    def show_place(self, text: str) -> None:
        self._place.setText(one_line(text))

    def show_page(self, page: Page) -> None:
        blocked = page.local_only and page.is_remote
        where = "Blocked, local-only" if blocked else "Remote" if page.is_remote else "Local"
        self._model.setText(one_line(f"{where}: {page.model}") if page.model else "No model: search only")
        self._model.setForeground(theme.color("warning" if page.is_remote else "muted"))
        w.tip(self._model, f"This program's code goes to {page.model}" if page.model and not blocked else "Settings")

    def show_answering(self, is_answering: bool) -> None:
        self._is_answering = is_answering
        self._send.setText("Stop" if is_answering else "Send")
        self._send.restyle(theme.color("background"), theme.color("bad" if is_answering else "accent"), None)

    def show_steps(self, steps: int | None) -> None:
        self._steps.setText(
            "Copilot ▾" if steps is None else "No limit ▾" if steps == MOST_STEPS else f"{counted(steps, 'step')} ▾"
        )

    def _modes(self) -> list[w.MenuItem]:
        modes = {
            "Copilot: the usual step budget": None,
            f"Autonomous: {_AUTONOMOUS_STEPS} steps": _AUTONOMOUS_STEPS,
            f"Autonomous: no limit (stops at {MOST_STEPS})": MOST_STEPS,
        }
        return [
            (text, partial(self._view.set_steps, steps), steps == self._view.steps) for text, steps in modes.items()
        ]

    def _send_or_stop(self) -> None:
        self._view.stop() if self._is_answering else self.submit()

    def _complete(self, typed: str) -> None:
        if not suggest.wanted(typed):
            self._completer.close()
            return
        offer = partial(self._completer.offer, typed)
        self._view.run(lambda call: suggest.completions(call.workspace, typed), offer, key="complete", refresh=False)

    def _fit(self) -> None:
        line = self.box.getFontMetrics(self.box.getFont()).getHeight()
        wanted = int(self.box.getPreferredSize().height) if self.box.getWidth() else 0
        self._scroller.setPreferredSize(Dimension(100, min(max(wanted, line * _LEAST_LINES + 2), line * _MOST_LINES)))
        self.component.revalidate()
