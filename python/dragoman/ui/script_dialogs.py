"""The dialogs of the Scripts view."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from dragoman.errors import DragomanError, InputError
from dragoman.scripts import active
from dragoman.scripts.library import Library, usual_name
from dragoman.scripts.search import library_tools
from dragoman.store.scripts import SHIPPED, Script
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.ui import widgets as w
from dragoman.ui.code import code_block
from dragoman.ui.dialogs import Dialog
from dragoman.ui.view import View

TEMPLATE = """def main(target: str):
    function = get_function(target)
    return query(f"/function[@address == {function['address']}]/uses::string")
"""
OnSaved = Callable[[Script], object]


def edit(view: View, script: Script, on_saved: OnSaved) -> None:
    """It stays open until the script is stored, so a mistake loses nothing."""
    name, description = w.text_field("Name"), w.text_field("What it does, for the assistant to read")
    name.setText(script.name)
    description.setText(script.description)
    source = w.text_area("Source", script.source, "code")
    source.setCaretPosition(0)
    flat_api = w.checkbox("Needs Ghidra's Flat API, outside the sandbox", script.flat_api)

    def save() -> bool:
        edited = Script(name.getText(), description.getText(), source.getText(), flat_api.isSelected(), "analyst")

        def store(call: Call) -> Script:
            library = Library(call.workspace)
            if usual_name(edited.name) == script.name:
                return library.save(edited._replace(scope=script.scope))
            if library.find(edited.name):
                raise InputError(f"There is already a script {usual_name(edited.name)}. Choose another name.")
            return library.save(edited)

        view.run(store, finish, failed=refuse, refresh=False)
        return False

    def finish(saved: Script) -> None:
        dialog.close()
        on_saved(saved)

    def refuse(error: DragomanError) -> None:
        dialog.show_problem(" ".join(str(error).split()))
        if (found := re.match(r"Line (\d+)", str(error))) and int(found[1]) <= source.getLineCount():
            source.setCaretPosition(source.getLineStartOffset(int(found[1]) - 1))
            source.requestFocusInWindow()

    copied = script.scope == SHIPPED and w.paragraph("Saving makes a copy for this program.", "small", "muted")
    fields = w.column(name, description, flat_api, copied or None).padded(12, 12, 8, 12)
    editor = w.frame(w.scrolling(source, outlined=True), top=fields)
    dialog = Dialog(
        view.component, "Edit Script" if script.name else "New Script", editor, [("Save", save)], size=(760, 560)
    )


def approve(view: View, script: Script) -> None:
    """What is approved is the source on show, even if the assistant saves another meanwhile."""
    lines = counted(script.source.count("\n"), "line")
    has_read = w.checkbox(f"I have read all {lines}")

    def allow() -> None:
        if not has_read.isSelected():
            raise InputError("Read the source to its end, then tick the box below it.")
        view.run(lambda call: Library(call.workspace).approve(script), lambda _: view.window.changed(), refresh=False)

    warning = w.card(w.paragraph(Library.APPROVAL_MEANS, "small"), fill="warning-tint", outline="warning")
    content = w.column(warning, w.card(code_block(script.source, "python"), fill="surface"), has_read, gap=8)
    Dialog(view.component, f"Approve {script.name}", content, [("Approve", allow)], size=(700, 0))


def promote(view: View, script: Script) -> None:
    def move() -> None:
        view.run(lambda call: Library(call.workspace).promote(script), lambda _: view.window.changed(), refresh=False)

    question = "The chats of every program will be able to read this. Check that it holds nothing private to this one."
    shown = w.card(w.paragraph(script.description, "small"), code_block(script.source, "python"), fill="surface")
    content = w.column(w.paragraph(question, "small"), shown, gap=8)
    Dialog(view.component, f"Promote {script.name}", content, [("Promote", move)], size=(640, 0))


def revisions(view: View, found: list[Script], on_saved: OnSaved) -> None:
    """`found` is oldest first."""
    body = w.column()

    def show() -> None:
        at = len(found) - 1 - picker.getSelectedIndex()
        before, after = (script.source.splitlines() for script in (found[max(at - 1, 0)], found[at]))
        changes = list(difflib.unified_diff(before, after, lineterm="", n=10_000))[3:]
        body.replaceFrom(
            0, code_block("\n".join(changes), "diff") if changes else code_block(found[at].source, "python")
        )

    def restore() -> None:
        chosen = found[len(found) - 1 - picker.getSelectedIndex()]._replace(author="analyst")
        view.run(lambda call: Library(call.workspace).save(chosen), on_saved, refresh=False)

    labels = [f"Revision {it.revision}, by {it.author}, {it.created[:16].replace('T', ' ')} UTC" for it in found[::-1]]
    picker = w.named(w.choice(labels, show), "Revision")
    show()
    content = w.column(picker, w.card(body, fill="surface"), gap=8)
    Dialog(
        view.component,
        f"Revisions of {found[0].name}",
        content,
        [("Restore", restore)],
        size=(640, 460),
        dismiss="Close",
    )


class ActiveTools:
    def __init__(self, view: View) -> None:
        self._view = view
        self._content = w.column(gap=8)
        self._dialog: Dialog | None = None
        self._change(lambda _: None)

    def _change(self, change: Callable[[Any], object]) -> None:
        def work(call: Call) -> tuple[Any, ...]:
            change(call.workspace)
            always = [tool.name for tool in active.active_tools(call.workspace, 0) if tool.always_active]
            return always, active.filled_slots(call.workspace), [tool.name for tool in library_tools(call.workspace)]

        self._view.run(work, lambda found: self._show(*found), failed=self._refuse, refresh=False)

    def _refuse(self, error: DragomanError) -> None:
        if self._dialog:
            self._dialog.show_problem(str(error))
        else:
            self._view.window.show("scripts").show_error(error)

    def _show(self, always: list[str], slots: list[Any], library: list[str]) -> None:
        def adding(name: str) -> w.MenuItem:
            return name, lambda: self._change(lambda workspace: active.register(workspace, name))

        others = sorted(set(library) - {tool.name for _, tool in slots})
        heading = w.label(f"{len(slots)} of {active.SLOTS} slots in use", "bold")
        rule = "When they are full, the tool that was used longest ago gives up its slot, unless it is pinned."
        self._content.replaceFrom(
            0,
            w.row(heading, w.menu_button("Add", lambda: list(map(adding, others))), stretch=heading),
            w.paragraph(rule, "small", "muted"),
            *(self._card(slot.pinned, tool) for slot, tool in slots),
            w.label("Always active", "bold"),
            w.paragraph(", ".join(always), "small", "muted"),
        )
        if self._dialog is None:
            self._dialog = Dialog(
                self._view.window.tool.getToolFrame().getRootPane(), "Active Tools", self._content, dismiss="Close"
            )
        self._dialog.show_problem("")

    def _card(self, pinned: bool, tool: Any) -> Any:
        name = w.label(tool.name, "code")
        pin = w.checkbox(
            "Pinned", pinned, lambda: self._change(lambda it: active.set_pinned(it, tool.name, not pinned))
        )
        remove = w.button("Remove", lambda: self._change(lambda it: active.remove(it, tool.name)), "link")
        controls = w.row(name, w.named(pin, f"Pin {tool.name}"), w.named(remove, f"Remove {tool.name}"), stretch=name)
        return w.card(controls, w.paragraph(tool.description.partition(". ")[0], "small", "muted"), gap=2)
