"""Proposed edits as cards. Only a click here, or in the Changes view, applies one."""

from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.edits import review
from dragoman.edits.dependencies import with_needs
from dragoman.edits.log import EditRow
from dragoman.edits.preview import preview
from dragoman.text import counted
from dragoman.ui import dialogs, theme
from dragoman.ui import widgets as w
from dragoman.ui.code import code_block

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView

_MOST_CARDS = 8
_LONGEST_VALUE = 1200
_STATUS = {
    "applied": ("✓ Applied", "good"),
    "rejected": ("Rejected", "muted"),
    "reverted": ("Reverted", "muted"),
    "stale": ("Stale", "warning"),
    "failed": ("Failed", "bad"),
}


def build(view: ChatView, edits: list[EditRow]) -> Any:
    made = [_card(view, edit) for edit in edits[:_MOST_CARDS]]
    pending = [edit for edit in edits if edit["status"] == "pending"]
    plain = [edit["id"] for edit in pending if not edit["protected"]]
    buttons = []
    # Nobody should confirm with one click what they have not been shown.
    if len(edits) > _MOST_CARDS:
        buttons.append(
            w.button(
                f"Review All {counted(len(edits), 'Edit')}…", partial(_reveal, view, [edit["id"] for edit in edits])
            )
        )
    elif len(pending) > 1:
        buttons += [w.button(f"Apply All {len(plain)}", partial(_apply, view, plain))] if plain else []
        buttons.append(w.button("Reject All", partial(_reject, view, [edit["id"] for edit in pending], "")))
    return w.column(*made, w.row(*buttons) if buttons else None)


def _reveal(view: ChatView, ids: list[int]) -> None:
    view.window.show("changes").reveal(ids)


def _apply(view: ChatView, ids: list[int]) -> None:
    view.change(lambda call: review.apply(call.workspace, with_needs(call.workspace, ids), call.task))


def _reject(view: ChatView, ids: list[int], reason: str) -> None:
    view.change(lambda call: review.reject(call.workspace, ids, reason, call.task))


def _reopen(view: ChatView, ids: list[int]) -> None:
    view.change(lambda call: review.reopen(call.workspace, ids, call.task))


def _revert(view: ChatView, ids: list[int]) -> None:
    view.change(lambda call: review.revert(call.workspace, ids, call.task))


def _side(sign: str, text: str, tone: str) -> Any:
    shown = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (the Changes view has the rest)"
    value = code_block(shown) if text else w.label("(none)", "small", "muted")
    line = w.row(w.label(sign, "code", tone), value, stretch=value)
    return w.column(line).padded(3, 6, 3, 6).card(theme.color(f"{tone}-tint"), None)


def _card(view: ChatView, edit: EditRow) -> Any:
    title = w.paragraph(edit["title"], "bold")
    address = (
        w.button(edit["address"], partial(view.window.go_to, edit["address"]), "link") if edit["address"] else None
    )
    before = _side("−", edit["before"], "bad") if edit["before"] else None
    parts = [w.row(title, address, stretch=title), w.column(before, _side("+", edit["after"], "good"), gap=2)]
    if reason := edit.get("reason"):
        parts.append(w.paragraph(reason, "small", "muted"))
    is_pending = edit["status"] == "pending"
    parts += [w.paragraph(f"⚠ {warning}", "small", "warning") for warning in edit["warnings"] if is_pending]
    if is_pending and (needs := edit.get("needs")):
        parts.append(
            w.paragraph(f"Applying it also applies the {counted(len(needs), 'edit')} that it needs.", "small", "muted")
        )
    if outcome := edit.get("outcome"):
        parts.append(w.paragraph(outcome, "small", _STATUS.get(edit["status"], ("", "muted"))[1]))
    diff = w.column()
    parts += [diff, _choices(view, edit, diff) if is_pending else _verdict(view, edit)]
    return w.named(w.card(*parts, outline="accent" if is_pending else "border"), f"Edit {edit['id']}")


def _choices(view: ChatView, edit: EditRow, diff: Any) -> Any:
    ids, prompt = [edit["id"]], "The model is told this."
    with_reason = partial(dialogs.ask_text, view.component, "Reject With a Reason", prompt, partial(_reject, view, ids))
    more: list[w.MenuItem] = [
        ("Reject With a Reason…", partial(with_reason, verb="Reject")),
        ("Open in Changes", partial(_reveal, view, ids)),
    ]
    return w.row(
        w.button("Apply", partial(_apply, view, ids), "primary"),
        w.button("Reject", partial(_reject, view, ids, "")),
        w.button("Preview", partial(_toggle_preview, view, ids, diff), "quiet", "How the code would change"),
        w.menu_button("More", lambda: more, "quiet"),
    )


def _verdict(view: ChatView, edit: EditRow) -> Any:
    words, tone = _STATUS[edit["status"]]
    said, ids = w.label(words, "bold", tone), [edit["id"]]
    again = {"applied": ("Revert", _revert), "rejected": ("Reopen", _reopen)}.get(
        edit["status"], ("Apply Again", _apply)
    )
    return w.row(said, w.button(again[0], partial(again[1], view, ids), "quiet"), stretch=said)


def _toggle_preview(view: ChatView, ids: list[int], holder: Any) -> None:
    def show(diff: str) -> None:
        shown = code_block(diff, "diff") if diff else w.label("The code would read the same.", "small", "muted")
        holder.replaceFrom(0, w.card(shown, fill="surface", outline=None))

    view.transcript.stay()
    if holder.getComponentCount():
        holder.replaceFrom(0)
    else:
        view.run(lambda call: preview(call.workspace, ids, call.task), show)
