"""What the Changes view shows of the selected edits."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dragoman.edits.log import EditRow
from dragoman.edits.preview import preview
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.ui import widgets as w
from dragoman.ui.code import code_block

if TYPE_CHECKING:
    from dragoman.ui.views.changes import ChangesView

_TONES = {"applied": "good", "stale": "warning", "failed": "bad", "pending": "accent"}
_MOST_LINES = 400
_MOST_PREVIEWED = 50
_HINT = "Space ticks, A applies, E corrects, Delete rejects and R reverts. Return goes to the address."


class Details:
    def __init__(self, view: ChangesView) -> None:
        self._view = view
        self._shown: list[EditRow] | None = None
        self._column = w.named(w.column(padding=10), "Selected change")
        self.component = w.scrolling(self._column)

    def show(self, edits: list[EditRow]) -> None:
        if edits == self._shown:
            return
        self._shown = edits
        diff = w.column()
        if not edits:
            self._column.replaceFrom(0, w.paragraph(_HINT, "small", "muted"))
        else:
            heading = self._one(edits[0]) if len(edits) == 1 else [w.label(counted(len(edits), "edit"), "bold")]
            self._column.replaceFrom(0, *heading, self._buttons(edits), diff)
        self.component.getVerticalScrollBar().setValue(0)
        ids = [edit["id"] for edit in edits] if len(edits) <= _MOST_PREVIEWED else []

        def show_diff(text: str) -> None:
            diff.replaceFrom(0, *[w.card(code_block(text, "diff"), fill="surface", outline=None)] * bool(text))

        self._view.run(partial(_preview, ids), show_diff, key="preview", failed=lambda error: show_diff(str(error)))

    def _one(self, edit: EditRow) -> list[Any]:
        title, tone = w.paragraph(edit["title"], "bold"), _TONES.get(edit["status"], "muted")
        link = edit["address"] and w.button(edit["address"], partial(self._view.window.go_to, edit["address"]), "link")
        origin = f"{edit['status'].capitalize()} · edit {edit['id']} · from {edit['author']}"
        lines = [
            f"{sign}{line}"
            for sign, side in zip("-+", (edit["before"], edit["after"]), strict=True)
            for line in side.splitlines()
        ]
        lines[_MOST_LINES:] = [f"… and {counted(len(lines) - _MOST_LINES, 'more line')}"] * (len(lines) > _MOST_LINES)
        parts = [
            w.row(title, link or None, stretch=title),
            w.paragraph(origin, "small", tone),
            code_block("\n".join(lines), "diff"),
        ]
        if reason := edit.get("reason"):
            parts.append(w.paragraph(reason, "small", "muted"))
        if edit["status"] == "pending":
            needs = ", ".join(map(str, edit.get("needs", ())))
            warnings = [*edit["warnings"], *[f"It needs edit {needs}, which is applied with it."] * bool(needs)]
            parts += [w.paragraph(f"⚠ {warning}", "small", "warning") for warning in warnings]
        if outcome := edit.get("outcome"):
            parts.append(w.paragraph(outcome, "small", tone))
        return parts

    def _buttons(self, edits: Sequence[EditRow]) -> Any:
        return w.row(*(w.button(label, action) for label, action in self._view.decisions.choices(edits)))


def _preview(ids: list[int], call: Call) -> str:
    call.task.sleep(0.15)  # an arrow key that is held down previews only where it stops
    return preview(call.workspace, ids, call.task, with_values=len(ids) > 1) if ids else ""
