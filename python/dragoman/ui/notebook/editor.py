"""The dialog that writes or changes an entry."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dragoman.evidence.notebook import Notebook
from dragoman.ui import dialogs
from dragoman.ui import widgets as w
from dragoman.ui.swing import later

if TYPE_CHECKING:
    from dragoman.ui.views.notebook import NotebookView

_HINTS = {
    "finding": "What you found",
    "goal": "What you want to know",
    "task": "What to do",
    "gap": "What is still unknown",
    "attempt": "What was tried, and why it failed",
}


class Editor:
    """It is not modal, so the analyst can look around while writing. It stays open until the entry is stored."""

    def __init__(
        self,
        view: NotebookView,
        title: str,
        kind: str,
        typed: dict[str, str],
        save: Callable[[Notebook, Any], object],
    ) -> None:
        self._view, self._save = view, save
        self._text = w.named(w.text_area(_HINTS[kind], typed.get("text", ""), rows=6), "Entry text")
        hints = {"subject": "A name, an address or a topic"}
        hints |= {"predicate": "Property", "value": "Value"} if kind == "finding" else {}
        self._fields = {name: w.text_field(hint) for name, hint in hints.items()}
        for name, field in self._fields.items():
            field.setText(typed.get(name, ""))
            field.setColumns(14)
        advice = w.paragraph("Cite evidence like [function:main].", "small", "muted")
        parts = [
            w.row(w.label("About"), self._fields["subject"], stretch=self._fields["subject"]),
            w.scrolling(self._text, outlined=True),
            w.row(advice, w.button("Cite the Cursor", self._cite_cursor, "link"), stretch=advice),
        ]
        if kind == "finding":
            claim = "Optional. Findings that give one property of a subject different values show as a contradiction."
            pair = w.row(self._fields["predicate"], self._fields["value"], stretch=self._fields["value"])
            parts += [pair, w.paragraph(claim, "small", "muted")]
        self._dialog = dialogs.Dialog(view.component, title, w.column(*parts), [("Save", self._submit)], modal=False)
        later(self._text.requestFocusInWindow)

    def _cite_cursor(self) -> None:
        window = self._view.window
        if window.program is self._view.program and (address := window.place().address) is not None:
            self._text.replaceSelection(f"[address:{self._view.program.spaces.format(address)}]")
        self._text.requestFocusInWindow()

    def _submit(self) -> bool:
        given = {name: str(field.getText()) for name, field in {"text": self._text, **self._fields}.items()}

        def saved(_: object) -> None:
            self._dialog.close()
            self._view.window.changed()

        self._view.run(
            lambda call: self._save(Notebook(call.workspace), given),
            saved,
            failed=lambda error: self._dialog.show_problem(str(error)),
        )
        return False
