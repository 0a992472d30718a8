"""What stands in place of messages: first questions in an empty chat, and the hits of a search."""

from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.store.chats import StoredMessage
from dragoman.text import one_line
from dragoman.ui import widgets as w
from dragoman.ui.chat.entries import prose
from dragoman.ui.chat.page import Page

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView

_QUESTIONS = {
    "What does this function do?": "What does this function do?",
    "What is this program for?": "/program_triage",
    "Where does it read untrusted input?": "Where does it read untrusted input?",
    "Is anything here suspicious?": "/suspicious_behavior",
    "Which functions should I audit first?": "/attack_surface_triage",
}
_SEARCHES = ("Parse command line options", "Read a file", "Compute a checksum or hash")
_AROUND_HIT = 60


def first_questions(view: ChatView, page: Page) -> list[Any]:
    offers = _QUESTIONS if page.model else dict(zip(_SEARCHES, _SEARCHES, strict=True))
    buttons = [w.button(text, partial(view.send, question)) for text, question in offers.items()]
    for button in buttons:
        button.setHorizontalAlignment(button.LEFT)
    about = (
        "Answers cite their evidence, and nothing changes until you apply it."
        if page.model
        else "No model is set, so a question finds the functions that match it best."
    )
    parts = [w.label("Ask about this program", "title"), w.paragraph(about, "small", "muted"), *buttons]
    parts += [] if page.model else [w.row(w.button("Connect a Model…", view.open_settings, "primary"))]
    parts += [w.card(prose(view).show(page.welcome).component, fill="surface", outline=None)] if page.welcome else []
    return [w.column(*parts, gap=7).padded(8, 2, 0, 2)]


def hits(view: ChatView, text: str, found: list[StoredMessage], titles: dict[int, str]) -> list[Any]:
    word, made = text.split()[0].casefold(), []
    for message in found:
        start = max(0, message.text.casefold().find(word) - _AROUND_HIT)
        excerpt = "…" * bool(start) + one_line(" ".join(message.text[start : start + 400].split()), 4 * _AROUND_HIT)
        title = w.label(titles.get(message.chat) or "New chat", "bold")
        go = w.button("Go to Message", partial(view.show_message, message.id), "link")
        made.append(w.card(w.row(title, go, stretch=title), w.paragraph(excerpt, "small"), gap=2))
    return made or [w.paragraph("No message has all of those words.", tone="muted")]
