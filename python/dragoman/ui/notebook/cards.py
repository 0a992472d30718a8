"""The components for what `content` makes."""

from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.evidence.entries import HAS_PROGRESS, PROGRESS
from dragoman.ui import dialogs, theme
from dragoman.ui import widgets as w
from dragoman.ui.notebook.content import Card, Heading, Item, Text
from dragoman.ui.prose import Prose
from dragoman.ui.swing import copy

if TYPE_CHECKING:
    from dragoman.ui.views.notebook import NotebookView

KIND_NAMES = {"finding": "Finding", "goal": "Goal", "task": "Task", "gap": "Gap", "attempt": "Failed attempt"}
_STATES = {
    "verified": ("✓ Verified", "good"),
    "rejected": ("Rejected", "bad"),
    "done": ("✓ Done", "good"),
    "active": ("Active", "accent"),
    "blocked": ("Blocked", "warning"),
}
_INDENT = 12


def build(view: NotebookView, item: Item) -> Any:
    if isinstance(item, Heading):
        return w.column(w.paragraph(item.text, "bold", item.tone)).padded(5, 0, 0, 0)
    if isinstance(item, Text):
        return Prose(view.window.go_to).show(item.blocks).component
    return w.column(_card(view, item)).padded(0, _INDENT * item.depth, 0, 0)


def _card(view: NotebookView, card: Card) -> Any:
    entry = card.entry
    state = entry.progress if entry.progress and entry.status != "rejected" else entry.status
    words, tone = _STATES.get(state, (state.capitalize(), "muted"))
    title = w.label(f"{KIND_NAMES[entry.kind]} #{entry.id}", "bold")
    parts = [
        w.row(title, w.label(words, "bold", tone), stretch=title),
        Prose(view.window.go_to).show(card.blocks).component,
        *(w.paragraph(f"⚠ {warning}", "small", "warning") for warning in card.warnings),
        w.paragraph(f"Reason: {entry.reason}", "small") if entry.reason else None,
        w.paragraph(f"{card.origin[0].upper()}{card.origin[1:]}, {entry.created[:10]}", "small", "muted"),
        w.row(*_buttons(view, card), gap=4),
    ]
    made = w.card(*parts, fill="surface" if entry.kind == "goal" else None, gap=4)
    if entry.status == "rejected":
        made.card(theme.color("bad-tint"), theme.color("border"))
    return w.named(made, f"Entry {entry.id}")


def _buttons(view: NotebookView, card: Card) -> list[Any]:
    entry, buttons = card.entry, []
    is_stale = any(warning.startswith("Check again") for warning in card.warnings)
    if entry.status == "rejected":
        buttons.append(w.button("Reopen", partial(view.judge, entry.id, "draft"), "quiet"))
    elif entry.kind in HAS_PROGRESS:
        if entry.progress not in ("done", "dropped"):
            buttons.append(w.button("Done", partial(view.set_progress, entry.id, "done")))
    elif entry.status == "draft" or is_stale:
        buttons.append(
            w.button("Verify", partial(view.judge, entry.id, "verified"), tooltip="It holds as the code is now")
        )
        buttons.append(w.button("Reject", partial(_reject, view, entry.id)))
    if card.location is not None:
        buttons.append(w.button("Go To", partial(view.window.go_to, card.location), "quiet"))
    edit = w.button("Edit", partial(view.edit, card), "quiet")
    return [*buttons, edit, w.menu_button("More", partial(_menu, view, card), "quiet")]


def _reject(view: NotebookView, number: int) -> None:
    prompt = "Why it is wrong, if you like. The assistant reads this, and will not take the entry for a fact."
    dialogs.ask_text(view.component, "Reject Entry", prompt, partial(view.judge, number, "rejected"), verb="Reject")


def _menu(view: NotebookView, card: Card) -> list[w.MenuItem]:
    entry = card.entry
    items: list[w.MenuItem] = [
        ("Verified", partial(view.judge, entry.id, "verified"), entry.status == "verified"),
        ("Draft", partial(view.judge, entry.id, "draft"), entry.status == "draft"),
        ("Rejected…", partial(_reject, view, entry.id), entry.status == "rejected"),
        None,
    ]
    if entry.kind in HAS_PROGRESS:
        change = partial(view.set_progress, entry.id)
        items += [*((name.capitalize(), partial(change, name), name == entry.progress) for name in PROGRESS), None]
    if entry.kind in ("goal", "task"):
        kinds = ["task"] * (entry.kind == "goal") + ["finding", "gap", "attempt"]
        items += [
            *((f"Add {KIND_NAMES[kind].title()}…", partial(view.add, kind, "", entry.id)) for kind in kinds),
            None,
        ]
    return [
        *items,
        ("Ask the Assistant to Check It", partial(view.window.ask, f"Check @notebook:{entry.id} against the code.")),
        ("Open Its Chat", partial(view.open_chat, card.chat) if card.chat else None),
        ("Copy Text", partial(copy, card.typed["text"])),
        ("Remove", partial(view.remove, entry.id)),
    ]
