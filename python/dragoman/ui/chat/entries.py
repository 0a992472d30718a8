"""The components for questions, notes, answers and conclusions."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.agent.transcript import STATUS_WORDS, give_feedback, with_verdicts
from dragoman.text import one_line
from dragoman.ui import chart, dialogs
from dragoman.ui import widgets as w
from dragoman.ui.chat import cards, tool_rows
from dragoman.ui.chat.page import Entry
from dragoman.ui.markdown import Block
from dragoman.ui.prose import Prose
from dragoman.ui.swing import copy

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView


def build(view: ChatView, entry: Entry) -> Any:
    builders: dict[str, Callable[[ChatView, Entry], Any]] = {
        "user": _own,
        "note": _own,
        "assistant": _answer,
        "conclusion": _conclusion,
        "tool": lambda view, entry: w.column(tool_rows.build(view, entry.message), _step_versions(view, entry)),
        "edits": lambda view, entry: cards.build(view, entry.edits),
    }
    return w.named(builders[entry.kind](view, entry), f"Message {entry.message.id} {entry.kind}")


def prose(view: ChatView) -> Prose:
    def special(block: Block) -> Any:
        if block.chart:
            title = w.label("flowchart", "small", "muted")
            larger = w.button(
                "Open in Graph", lambda: view.window.show("graph").show_chart(block.chart.drawing.graph), "quiet"
            )
            head = w.row(title, larger, w.button("Copy", partial(copy, block.text), "quiet"), stretch=title, gap=0)
            return w.card(head, chart.component(block.chart, view.window.go_to), gap=0)
        is_query = block.language == "bnql" or (not block.language and tool_rows.looks_like_query(block.text))
        return tool_rows.query_card(view, block.text) if is_query else None

    return Prose(view.window.go_to, special)


def _versions(view: ChatView, entry: Entry) -> list[Any]:
    if not entry.versions:
        return []
    at, count = entry.versions.index(entry.message.id), len(entry.versions)
    earlier, later = (partial(view.show_message, entry.versions[(at + step) % count]) for step in (-1, 1))
    return [
        w.button("‹", earlier, "quiet", "The previous version"),
        w.label(f"{at + 1}/{count}", "small", "muted"),
        w.button("›", later, "quiet", "The next version"),
    ]


def _step_versions(view: ChatView, entry: Entry) -> Any:
    return w.row(*_versions(view, entry), gap=0) if entry.versions else None


def _own(view: ChatView, entry: Entry) -> Any:
    message, is_note = entry.message, entry.kind == "note"
    if message.data.get("continues"):
        return w.row(w.label("Continued", "small", "muted"), *_versions(view, entry))
    hint = "Your note." if is_note else "Dragoman answers again from here. This version and its answers are kept."
    edit = partial(
        dialogs.ask_text,
        view.component,
        "Edit Message",
        hint,
        partial(view.edit, message.id, is_note=is_note),
        message.text,
    )
    place = w.label()
    if entry.where:
        address, name = entry.where
        place = w.button(
            f"at {one_line(name, 60) or address}",
            partial(view.window.go_to, address),
            "quiet",
            f"Go to address {address}",
        )
        place.setHorizontalAlignment(place.LEFT)
    buttons = (
        w.button("Edit", partial(edit, lines=6, verb="Accept"), "quiet"),
        w.button("Copy", partial(copy, message.text), "quiet"),
    )
    footer = w.row(place, *_versions(view, entry), *buttons, stretch=place, gap=0)
    heading = w.label("Note, not sent to the model", "small", "warning") if is_note else None
    text = w.column(heading, prose(view).show(entry.blocks).component, gap=2).padded(0, 5, 0, 5)
    return w.card(text, footer, fill="warning-tint" if is_note else "accent-tint", outline=None, gap=1).padded(
        8, 5, 3, 5
    )


def _answer(view: ChatView, entry: Entry) -> Any:
    data, parts = entry.message.data, []
    if reasoning := data.get("reasoning"):
        parts.append(
            tool_rows.expander(view, "Reasoning", "", lambda: [w.paragraph(reasoning[:20_000], "small", "muted")])
        )
    parts.append(view.tail.prose_for(entry.message.text).show(entry.blocks).component)
    if "status" not in data:
        return w.column(*parts, _step_versions(view, entry))
    if error := data.get("error"):
        actions = w.row(w.button("Try Again", view.resume), w.button("Settings…", view.open_settings))
        parts.append(w.card(w.paragraph(error), actions if entry.can_continue else None, fill="bad-tint", outline=None))
    elif words := STATUS_WORDS.get(data["status"]):
        said = w.paragraph(words, "small", "warning")
        parts.append(
            w.row(said, w.button("Continue", view.resume, "primary") if entry.can_continue else None, stretch=said)
        )
    elif data["status"] == "no_model":
        parts.append(w.row(w.button("Connect a Model…", view.open_settings)))
    return w.column(*parts, _answer_footer(view, entry), gap=4)


def _answer_footer(view: ChatView, entry: Entry) -> Any:
    message, tokens = entry.message, entry.message.data.get("tokens", {})
    verdict = message.data.get("feedback", {}).get("good")
    rated = [
        w.button(text, partial(_rate, view, entry, good), "quiet", f"{text} response")
        for text, good in (("Good", True), ("Bad", False))
    ]
    if verdict is not None:
        rated[not verdict].setSelected(True)
    more: list[w.MenuItem] = [
        ("Go to Address", entry.where and partial(view.window.go_to, entry.where[0])),
        ("Details…", partial(_show_details, view, entry)),
    ]
    used = w.label("", "small", "muted")
    if total := tokens.get("prompt", 0) + tokens.get("completion", 0):
        used.setText(f"{'~' * tokens['estimated']}{total:,} tokens")
        w.tip(used, f"{tokens['prompt']:,} sent and {tokens['completion']:,} received, by {message.data['model']}")
    used.setHorizontalAlignment(used.RIGHT)
    own = (
        w.button("Copy", partial(copy, with_verdicts(message)), "quiet"),
        w.button("Retry", partial(view.retry, message.id), "quiet"),
    )
    menu = w.menu_button("More", lambda: more, "quiet")
    return w.row(*own, *rated, menu, *_versions(view, entry), used, stretch=used, gap=0)


def _rate(view: ChatView, entry: Entry, good: bool) -> None:
    def keep(remark: str) -> None:
        view.change(lambda call: give_feedback(call.workspace, entry.message.id, good, remark))

    old = entry.message.data.get("feedback", {}).get("remark", "")
    prompt = "A remark, if you like. Feedback stays on this machine until you export it."
    dialogs.ask_text(
        view.component, "Good Response" if good else "Bad Response", prompt, keep, old, lines=4, verb="Submit"
    )


def _show_details(view: ChatView, entry: Entry) -> None:
    message = entry.message
    data = {key: value for key, value in message.data.items() if key != "replay"}
    details = {"id": message.id, "written": message.created, "at": entry.where and entry.where[0], **data}
    dialogs.show_text(view.component, "Message Details", json.dumps(details, indent=2))


def _conclusion(view: ChatView, entry: Entry) -> Any:
    data = entry.message.data
    heading = w.paragraph(f"Conclusion of “{data['title']}”", "bold")
    flag = None if data["verified"] else w.paragraph("Unverified: it has no citation that holds.", "small", "warning")
    source = w.button("Open the sub-investigation", partial(view.open_chat, data["source"]), "quiet")
    footer = w.row(source, w.button("Copy", partial(copy, with_verdicts(entry.message)), "quiet"), gap=0)
    return w.card(heading, flag, prose(view).show(entry.blocks).component, footer, outline="accent")
