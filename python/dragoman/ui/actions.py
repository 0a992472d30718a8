"""Dragoman's entries in Ghidra's menus."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from docking.action.builder import ActionBuilder
from docking.widgets.fieldpanel.support import FieldSelectionHelper
from ghidra.app.context import NavigatableActionContext
from jpype import JClass

from dragoman.agent.place import Place
from dragoman.ui.swing import COMMAND, guarded

if TYPE_CHECKING:
    from dragoman.ui.window import Window

_MENU = "Dragoman"
_DecompilerContext = JClass("ghidra.app.plugin.core.decompile.DecompilerActionContext")


def install(window: Window) -> None:
    def at(place: Place) -> str:
        return window.program.spaces.format(place.address or 0) if window.program else ""

    entries: dict[str, Callable[[Place], object]] = {
        "Explain": lambda place: window.ask("/selected_function" if _in_function(window) else "What is here?", place),
        "Suggest Names": lambda place: window.show("changes").suggest_for_function(at(place)),
        "Ask About Selection": lambda place: window.show("chat").compose_about(place),
        "Show Call Graph": lambda place: window.show("graph").show_calls(at(place)),
        "Trace Where It Comes From": lambda place: window.show("overview").trace(at(place), "backward"),
        "Trace Where It Goes": lambda place: window.show("overview").trace(at(place), "forward"),
        "Emulate Function…": lambda place: window.show("overview").ask_and_emulate(at(place)),
        "Decode Strings": lambda place: window.show("overview").decode(at(place)),
        "Add to Index…": lambda place: window.view("indexes").ask_and_add([at(place)]),
        "Add to Notebook…": lambda place: window.show("notebook").add_finding_at(at(place)),
    }
    owner = window.plugin.getName()
    window.tool.setMenuGroup([_MENU], "Dragoman")
    for position, (name, act) in enumerate(entries.items()):
        builder = (
            ActionBuilder(f"Dragoman {name}", owner).popupMenuPath(_MENU, name).popupMenuGroup(_MENU, f"{position:02}")
        )
        builder = builder.withContext(NavigatableActionContext)
        builder.onAction(_on_place(window, act)).buildAndInstall(window.tool)
    focus = guarded(lambda: (view := window.show("chat")) and view.focus())
    ask = ActionBuilder("Ask Dragoman", owner).menuPath("&Tools", "Ask Dragoman").keyBinding(f"{COMMAND} K")
    ask.onAction(focus).buildAndInstall(window.tool)


def _in_function(window: Window) -> bool:
    location = window.plugin.getProgramLocation()
    return location.getProgram().getFunctionManager().getFunctionContaining(location.getAddress()) is not None


def _on_place(window: Window, act: Callable[[Place], object]) -> Callable[..., None]:
    def run(context: Any) -> None:
        place = window.place()
        if window.program and context.getAddress() is not None:
            place = replace(place, address=window.program.spaces.key_of(context.getAddress()))
        if isinstance(context, _DecompilerContext):
            panel = context.getDecompilerPanel().getFieldPanel()
            place = replace(place, selected_text=FieldSelectionHelper.getAllSelectedText(panel.getSelection(), panel))
        act(place)

    return guarded(run, with_arguments=True)
