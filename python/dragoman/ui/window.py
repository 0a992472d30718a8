"""Dragoman in one CodeBrowser: its panes, the views in them, and its link to the tool's cursor."""

import gc
import importlib
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import jpype
from generic.theme import Gui, ThemeListener
from ghidra.app.services import GoToService

from dragoman.agent.place import Place
from dragoman.engine.java import compat
from dragoman.errors import InputError
from dragoman.facts.targets import resolve
from dragoman.tools.call import Call
from dragoman.ui import actions, theme
from dragoman.ui import widgets as w
from dragoman.ui.highlight import runs
from dragoman.ui.markdown import blocks
from dragoman.ui.programs import OpenProgram, workers
from dragoman.ui.prose import Prose
from dragoman.ui.swing import Pane, Throttle, Widgets, guarded, later
from dragoman.ui.table import Table
from dragoman.ui.view import View

CHAT = "chat"
VIEWS = sorted(module.stem for module in Path(__file__).with_name("views").glob("[a-z]*.py"))
_MOST_SPANS = 5
_SECONDS_TO_STOP = 1

# Made and thrown away, since the first of each kind loads hundreds of classes.
_SAMPLES = (
    lambda: Prose(print).show(blocks("# A\n\n- `b` **c**", None)).component.heightFor(400),
    lambda: Prose(print).show(blocks("```c\nint a;\n```", None)).component.heightFor(400),
    lambda: Table("Sample").show([{"name": "a"}]),
)
windows: list[Window] = []


def _view_class(name: str) -> type[View]:
    module = importlib.import_module("dragoman.ui.chat.panel" if name == CHAT else f"dragoman.ui.views.{name}")
    return getattr(module, f"{name.capitalize()}View")


@cache
def _warm_up() -> None:
    """What is slow the first time, done before the Swing thread needs it."""
    gc.disable()  # a full collection holds the GIL, and would walk all these modules each time
    try:
        for name in (CHAT, *VIEWS):
            _view_class(name)
        for language in ("c", "python", "json", "diff"):
            runs("x", language)
        importlib.import_module("dragoman.agent.llm.client")
        gc.freeze()
    finally:
        gc.enable()
    for sample in _SAMPLES:
        later(sample)


class Window:
    """Everything here runs on the Swing thread."""

    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin
        self.tool = plugin.getTool()
        self.program: OpenProgram | None = None
        self._views: dict[OpenProgram, dict[str, View]] = {}
        self._holders = {name: w.frame() for name in (CHAT, *VIEWS)}
        self._stale: set[View] = set()
        self._reload_soon = Throttle(30, self._reload)
        self._restyle_soon = Throttle(200, self._restyle)
        self.panes = {CHAT: plugin.getChatPane()}
        for name in VIEWS:
            self.panes[name] = Pane(plugin, name.capitalize(), partial(self._holders.get, name))
            self.tool.addComponentProvider(self.panes[name], False)
        for name, pane in self.panes.items():
            pane.onHelp(guarded(partial(self._help, name)))
            pane.onShown(guarded(self._reload))
        # Ghidra holds this listener weakly.
        self._theme_listener = jpype.JObject(guarded(self._restyle_soon), ThemeListener)
        Gui.addThemeListener(self._theme_listener)
        actions.install(self)
        calls = {
            name: guarded(getattr(self, f"_{name}"), with_arguments=True)
            for name in ("activated", "closed", "moved", "dispose")
        }
        calls["chat"] = partial(self._holders.get, CHAT)
        self.backend = jpype.JProxy("dragoman.ext.DragomanPlugin$Backend", dict=calls)
        windows.append(self)
        workers.submit(_warm_up)

    def view(self, name: str) -> Any:
        """The view of the active program, without showing it."""
        if self.program is None:
            raise InputError("No program is open. Open one first.")
        views = self._views[self.program]
        if name not in views:
            views[name] = _view_class(name)(self, self.program)
            self._stale.add(views[name])
        return views[name]

    def show(self, name: str) -> Any:
        """Bring a view to the front, and return it."""
        self.panes[name].raise_()
        self._fill(name)
        return self.view(name) if self.program else None

    def ask(self, question: str, place: Place | None = None) -> None:
        self.show(CHAT).send(question, place)

    def changed(self) -> None:
        """Have the views reload. Changes to the program and its store are noticed without this."""
        self._stale.update(view for views in self._views.values() for view in views.values())
        self._reload_soon()

    def place(self) -> Place:
        location, selection = self.plugin.getProgramLocation(), self.plugin.getProgramSelection()
        if self.program is None or location is None or location.getProgram() != self.program.java:
            return Place()
        spaces, spans = self.program.spaces, []
        for span in () if selection is None else selection.getAddressRanges():
            spans.append((spaces.memory_key(span.getMinAddress()), spaces.memory_key(span.getMaxAddress())))
            if len(spans) == _MOST_SPANS:
                break
        token = location.getTokenName() if hasattr(location, "getTokenName") else ""
        return Place(spaces.key_of(location.getAddress()), spans, token=token or "")

    def go_to(self, target: str | int | None) -> None:
        """Move the listing to an address key, or to a name or address as text."""
        if (program := self.program) is None or target in (None, ""):
            return

        def find(call: Call) -> int:
            facts = call.workspace.facts
            key = resolve(facts, target) if isinstance(target, str) else target or 0
            return facts.stub_for(key)  # an import has no place in the listing

        def move(key: int) -> None:
            self.tool.getService(GoToService).goTo(program.spaces.address(key), program.java)

        def tell(error: Exception) -> None:
            self.tool.setStatusInfo(w.never_markup(str(error)))

        self.view(CHAT).run(find, move, failed=tell, refresh=False)

    def _help(self, name: str) -> None:
        if manual := self.show("help"):
            manual.show_page_for(name)

    def _fill(self, name: str) -> None:
        holder = self._holders[name]
        if self.program is None:
            content = w.column(
                w.paragraph("Open a program to use Dragoman: File > Open, or File > Import File.", tone="muted"),
                padding=14,
            )
        else:
            content = self.view(name).component
        holder.setBackground(theme.color("background"))
        w.refill(holder, content)

    def _showing(self) -> list[View]:
        names = [name for name, holder in self._holders.items() if holder.isShowing()]
        for name in names:
            self._fill(name)
        return [self.view(name) for name in names] if self.program else []

    def _reload(self) -> None:
        for view in self._showing():
            if view in self._stale:
                self._stale.discard(view)
                view.reload()
            view.moved()

    def _restyle(self) -> None:
        theme.forget()
        for program, old in list(self._views.items()):
            self._drop_views(program)
            for name, view in old.items():
                self._views[program][name] = type(view)(self, program)
                self._views[program][name].succeed(view)
        self.changed()
        self._reload()

    def _drop_views(self, program: OpenProgram) -> None:
        for view in self._views[program].values():
            view.dispose()
            self._stale.discard(view)
            if (holder := view.component.getParent()) is not None:
                holder.removeAll()
            Widgets.release(view.component)
        self._views[program] = {}

    def _activated(self, java: Any) -> None:
        self.program = None if java is None else OpenProgram.acquire(java, self.tool, self)
        if self.program and self.program not in self._views:
            self._views[self.program] = {}
            self.program.listeners.append(self.changed)
        self._reload_soon()

    def _closed(self, java: Any) -> None:
        compat.forget_start_location(self.tool, java)
        for program in [program for program in self._views if program.java == java]:
            self._drop_views(program)
            del self._views[program]
            program.listeners.remove(self.changed)
            program.release(self)
            if self.program is program:
                self._activated(None)

    def _moved(self) -> None:
        for view in self._showing():
            view.moved()

    def _dispose(self) -> None:
        programs = list(self._views)
        for program in programs:
            self._closed(program.java)
        Gui.removeThemeListener(self._theme_listener)
        windows.remove(self)
        # Ghidra may be about to exit, and a stopped answer has yet to store what it had written.
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while any(program.closed and program.is_busy for program in programs) and time.monotonic() < deadline:
            time.sleep(0.02)
