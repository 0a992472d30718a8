"""Dialogs. None blocks the Swing thread's caller with a result: each calls back."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from docking import DockingWindowManager
from docking.widgets.filechooser import GhidraFileChooser
from java.awt import Dialog as AwtDialog
from java.awt import Dimension
from java.io import File
from javax.swing import JDialog, SwingUtilities, WindowConstants

from dragoman.errors import DragomanError
from dragoman.text import one_line
from dragoman.ui import widgets as w
from dragoman.ui.code import code_block
from dragoman.ui.swing import COMMAND, Column, copy, later


class Dialog:
    """`buttons` are labels and actions, the first being the default. An action closes the dialog, unless it raises
    a DragomanError, which is shown, or returns False. Escape closes it too."""

    def __init__(
        self,
        owner: Any,
        title: str,
        content: Any,
        buttons: Sequence[tuple[str, w.Action]] = (),
        *,
        size: tuple[int, int] = (460, 0),
        dismiss: str = "Cancel",
        modal: bool = True,
    ) -> None:
        """A height of 0 fits the content, which must then be a column."""
        modality = AwtDialog.ModalityType.DOCUMENT_MODAL if modal else AwtDialog.ModalityType.MODELESS
        parent = SwingUtilities.getWindowAncestor(owner) or DockingWindowManager.getActiveInstance().getRootFrame()
        self.window = JDialog(parent, one_line(title, 100), modality)
        self._problem = w.paragraph(tone="bad")
        self._problem.setVisible(False)
        made = [
            w.button(text, self._closing(action), "plain" if index else "primary")
            for index, (text, action) in enumerate(buttons)
        ]
        spacer = w.label()
        footer = w.column(
            self._problem, w.row(spacer, *made, w.button(dismiss, self.close), stretch=spacer), padding=12
        )
        self._fitted = (content.padded(14, 14, 2, 14), footer) if isinstance(content, Column) else None
        body = w.frame(w.scrolling(content) if self._fitted else content, bottom=footer)
        w.on_key(body, "ESCAPE", self.close, inside=True)
        if made:
            self.window.getRootPane().setDefaultButton(made[0])
            w.on_key(body, f"{COMMAND} ENTER", made[0].doClick, inside=True)
        self._size = size
        self.window.setContentPane(body)
        self.window.setDefaultCloseOperation(WindowConstants.DISPOSE_ON_CLOSE)
        self.fit()
        self.window.setLocationRelativeTo(self.window.getOwner())
        later(lambda: self.window.setVisible(True))

    def fit(self) -> None:
        """Call it after the content has grown."""
        width, height = self._size
        height = height or min(760, 4 + sum(part.heightFor(width) for part in self._fitted or ()))
        self.window.getContentPane().setPreferredSize(Dimension(width, height))
        self.window.getContentPane().invalidate()
        self.window.pack()

    def show_problem(self, message: str) -> None:
        self._problem.setText(one_line(message))
        self._problem.setVisible(bool(message))
        self.fit()

    def _closing(self, action: w.Action) -> w.Action:
        def run() -> None:
            try:
                if action() is not False:
                    self.close()
            except DragomanError as error:
                self.show_problem(str(error))

        return run

    def close(self) -> None:
        self.window.dispose()


def confirm(owner: Any, title: str, question: str, verb: str, on_yes: w.Action) -> None:
    Dialog(owner, title, w.column(w.paragraph(question, "small")), [(verb, on_yes)])


def ask_text(
    owner: Any,
    title: str,
    prompt: str,
    on_text: Callable[[str], object],
    text: str = "",
    *,
    lines: int = 1,
    verb: str = "OK",
) -> None:
    entry = w.named(w.text_field() if lines == 1 else w.text_area(rows=lines), title)
    entry.setText(text)
    entry.selectAll()
    content = w.column(w.paragraph(prompt, "small"), entry if lines == 1 else w.scrolling(entry, outlined=True))
    Dialog(owner, title, content, [(verb, lambda: on_text(entry.getText()))])


def show_text(owner: Any, title: str, text: str, language: str = "") -> None:
    content = w.column(code_block(text, language)) if language else w.scrolling(_read_only(text))
    Dialog(owner, title, content, [("Copy", lambda: copy(text))], size=(760, 560), dismiss="Close")


def _read_only(text: str) -> Any:
    area = w.text_area(text=text, style="code")
    area.setEditable(False)
    area.setCaretPosition(0)
    return area


def choose_file(owner: Any, title: str, on_file: Callable[[Path], object], save_as: str = "") -> None:
    """With `save_as`, a suggested name, it picks a file to write, and asks before one is replaced."""
    chooser = GhidraFileChooser(SwingUtilities.getRoot(owner))  # over a docked pane, half of it would be off the screen
    chooser.setTitle(title)
    chooser.setApproveButtonText("Save" if save_as else "Open")
    if save_as:
        safe = "".join(letter if letter.isalnum() or letter in "._- " else "_" for letter in save_as)
        chooser.setSelectedFile(File(chooser.getCurrentDirectory() or File(str(Path.home())), safe))
    chosen = chooser.getSelectedFile()
    chooser.dispose()
    if chosen is None:
        return
    file = Path(chosen.getPath())
    if save_as and file.exists():
        confirm(owner, title, f"{file} exists. Replace it?", "Replace", lambda: on_file(file))
    else:
        on_file(file)
