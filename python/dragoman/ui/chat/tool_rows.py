"""A tool call as one row, which expands to its arguments and result."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.agent.transcript import call_summary
from dragoman.store.chats import StoredMessage
from dragoman.ui import dialogs, theme
from dragoman.ui import widgets as w
from dragoman.ui.prose import code_card

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView

_SHOWN_CHARACTERS = 5000


def expander(view: ChatView, title: str, aside: str, content: Callable[[], list[Any]], tone: str = "muted") -> Any:
    """`content` is made when it is first opened."""
    body = w.column().padded(0, 5, 2, 0)
    body.setVisible(False)

    def toggle() -> None:
        view.transcript.stay()
        if not body.getComponentCount():
            body.replaceFrom(0, *content())
        body.setVisible(not body.isVisible())
        head.setText(f"{'▾' if body.isVisible() else '▸'} {title}")

    head = w.button(f"▸ {title}", toggle, "quiet")
    head.setHorizontalAlignment(head.LEFT)
    head.setForeground(theme.color(tone))
    return w.column(w.row(head, w.label(aside, "small", tone), stretch=head), body, gap=2)


def build(view: ChatView, message: StoredMessage) -> Any:
    data = message.data
    seconds = data.get("seconds", 0)
    aside = (
        "failed"
        if data.get("failed")
        else "reused"
        if data.get("reused")
        else f"{seconds:.1f} s"
        if seconds >= 0.1
        else ""
    )
    title = call_summary(data["name"], data["arguments"])
    row = expander(view, title, aside, partial(_details, view, message), "bad" if data.get("failed") else "muted")
    if not data.get("warning"):
        return row
    warning = f"This result holds text aimed at an AI: it {data['warning']}. Weigh the answer with that in mind."
    return w.column(row, w.card(w.paragraph(warning, "small"), fill="warning-tint", outline=None), gap=2)


def _details(view: ChatView, message: StoredMessage) -> list[Any]:
    go_to, text = view.window.go_to, message.text
    try:
        given = dict(json.loads(message.data["arguments"]))
    except ValueError, TypeError:
        given = {}
    parts = []
    if message.data["name"] == "search_binary" and isinstance(given.get("query"), str):
        parts.append(query_card(view, given.pop("query")))
    if isinstance(given.get("code"), str):
        parts.append(code_card(given.pop("code")[:_SHOWN_CHARACTERS], "python", go_to, title="script"))
    if given or not parts:
        arguments = json.dumps(given, ensure_ascii=False) if given else message.data["arguments"]
        parts.append(code_card(arguments[:_SHOWN_CHARACTERS], "json", go_to, title="arguments"))
    whole = [w.button("Show All", partial(dialogs.show_text, view.component, "Result", text), "quiet")]
    head, _, code = text[:_SHOWN_CHARACTERS].partition("\ncode:\n")
    parts.append(code_card(head, "", go_to, *whole * (len(text) > _SHOWN_CHARACTERS), title="result"))
    return parts + ([code_card(code, "c" if "{" in code else "", go_to, title="code")] if code else [])


def looks_like_query(text: str) -> bool:
    return bool(re.fullmatch(r"/[a-z-]+(?:[\[(]|/[a-z-]+::).*", text))


def query_card(view: ChatView, query: str) -> Any:
    run = w.button("Run", lambda: view.window.show("search").show_query(query), "quiet", "Show all its rows")
    add = w.button("Add to Index", lambda: view.window.view("indexes").ask_and_add(query), "quiet")
    return code_card(query, "", view.window.go_to, run, add, title="BNQL")
