"""The end of the transcript: the answer as it streams, an interruption, or an empty chat's first questions."""

from typing import TYPE_CHECKING, Any

from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.ui import widgets as w
from dragoman.ui.chat import cards, entries, welcome
from dragoman.ui.chat.answering import Answering
from dragoman.ui.chat.page import Page
from dragoman.ui.markdown import Block, blocks
from dragoman.ui.prose import Prose
from dragoman.ui.swing import Throttle

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView

_FRAME_MILLISECONDS = 50


class Tail:
    def __init__(self, view: ChatView, holder: Any) -> None:
        self._view = view
        self._holder = holder
        self._answering: Answering | None = None
        self._shown: object = None
        self._prose = entries.prose(view)
        self._activity = w.named(w.label("", "small", "accent"), "Activity")
        self._reasoning = w.paragraph("", "small", "muted")
        self._rendered = ""
        self._finished: tuple[str, Prose | None] = "", None
        self._is_rendering = False
        self._update_soon = Throttle(_FRAME_MILLISECONDS, self._update)

    def watch(self, answering: Answering | None) -> None:
        if self._answering:
            self._answering.watchers.discard(self._update_soon)
        self._answering = answering
        if answering:
            answering.watchers.add(self._update_soon)

    def show_page(self, page: Page) -> None:
        answering = self._view.answering
        self.watch(answering)
        if self._rendered and not (answering and answering.text.startswith(self._rendered)):  # the page has it now
            self._holder.remove(self._prose.component)
            self._finished = self._rendered, self._prose
            self._prose, self._rendered, self._shown = entries.prose(self._view), "", None
        wanted = answering or (page.interrupted, page.outside, not page.entries and (page.model, page.welcome))
        if wanted != self._shown:
            self._shown = wanted
            self._holder.replaceFrom(0, *self._parts(page))
        self._update()

    def prose_for(self, text: str) -> Prose:
        """The components that a text streamed into, if it did. Making them all again would stall a long answer."""
        (streamed, prose), self._finished = self._finished, ("", None)
        return prose if prose and text.startswith(streamed.rstrip()) else entries.prose(self._view)

    def _parts(self, page: Page) -> list[Any]:
        if self._answering:
            self._prose, self._rendered = entries.prose(self._view), ""
            return [self._prose.component, self._activity, self._reasoning]
        parts = []
        if page.outside:
            agents = ", ".join(dict.fromkeys(edit["author"] for edit in page.outside))
            parts += [w.label(f"Proposed by {agents}", "small", "muted"), cards.build(self._view, page.outside)]
        if page.interrupted:
            said = w.paragraph("This answer was interrupted.", "small", "warning")
            return [w.row(said, w.button("Continue", self._view.resume, "primary"), stretch=said), *parts]
        return parts if page.entries else parts + welcome.first_questions(self._view, page)

    def _update(self) -> None:
        if (answering := self._answering) is None:
            return
        step = f"Step {answering.steps + 1} · " if answering.steps else ""
        self._activity.setText(one_line(f"● {step}{answering.activity}…"))
        self._reasoning.setVisible(bool(answering.reasoning))
        if answering.reasoning:
            self._reasoning.setText(one_line(" ".join(answering.reasoning.split())))
        text = answering.text
        if not text or text == self._rendered or self._is_rendering:
            return

        def render(call: Call) -> list[Block]:
            return blocks(text, call.workspace.facts)

        def show(rendered: object) -> None:
            self._is_rendering = False
            if isinstance(rendered, list) and answering is self._answering and answering.text.startswith(text):
                self._rendered = text
                self._prose.show(rendered)
            self._update_soon()

        self._is_rendering = True
        self._view.run(render, show, failed=show, refresh=False)
