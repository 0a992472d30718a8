"""Drives the real CodeBrowser with real clicks and keys. Import it once Ghidra runs."""

import os
import time
from concurrent.futures import Future, wait
from pathlib import Path

from docking.widgets.fieldpanel import FieldPanel
from docking.widgets.fieldpanel.support import FieldSelection
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.ui import window as windows
from dragoman.ui.swing import copy
from generic.theme import ThemeManager
from ghidra.app.services import ProgramManager
from ghidra.util.task import TaskMonitor
from java.awt import Container, Rectangle, Robot, Toolkit
from java.awt import Window as AwtWindow
from java.awt.datatransfer import DataFlavor
from java.awt.event import InputEvent, KeyEvent
from java.io import File
from java.math import BigInteger
from javax.imageio import ImageIO
from javax.swing import AbstractButton, JLabel, JList, JTable, KeyStroke, SwingUtilities
from javax.swing.text import JTextComponent

PATIENCE = float(os.environ.get("DRAGOMAN_TEST_PATIENCE", 90))  # seconds; only a failing test waits this long
MODIFIERS = {
    InputEvent.CTRL_DOWN_MASK: KeyEvent.VK_CONTROL,
    InputEvent.SHIFT_DOWN_MASK: KeyEvent.VK_SHIFT,
    InputEvent.ALT_DOWN_MASK: KeyEvent.VK_ALT,
}


def text_of(component):
    if isinstance(component, JTextComponent):
        return component.getDocument().getText(0, component.getDocument().getLength())
    return (component.getText() or "") if isinstance(component, (AbstractButton, JLabel)) else ""


def inside(component):
    if component.isShowing() and component.getHeight() > 0:
        yield component
        for child in component.getComponents() if isinstance(component, Container) else ():
            yield from inside(child)


def cells(table):
    return [[str(table.getValueAt(r, c)) for c in range(table.getColumnCount())] for r in range(table.getRowCount())]


class Desk:
    def __init__(self, tool, master_of):
        self.tool = tool
        self.window = next(window for window in windows.windows if window.tool == tool)
        self.programs = tool.getService(ProgramManager)
        self.robot = Robot()
        self._master_of = master_of

    def swing(self, action):
        """Its result, from the Swing thread. A dialog that holds it up fails the test rather than hanging it."""
        future = Future()

        def run():
            try:
                future.set_result(action())
            except Exception as error:
                future.set_exception(error)

        SwingUtilities.invokeLater(run)
        if not wait([future], PATIENCE).done:
            self.screenshot("failure")
            raise AssertionError(f"The Swing thread did not finish {action}.")
        return future.result()

    # Programs

    def open(self, source="vault.c", target="elf", *flags, **options):
        """A fresh, analysed copy of a fixture, in this CodeBrowser."""
        master = self._master_of(source, target, *flags, **options)
        return self.open_file(master.copyTo(master.getParent(), TaskMonitor.DUMMY))

    def open_file(self, file):
        program = self.swing(lambda: self.programs.openProgram(file))
        self.wait(lambda: self.window.program and self.window.program.java == program)
        self.show("chat")
        self.wait(lambda: self.window.view("chat").chat is not None)
        return program

    def close_all(self):
        self.swing(
            lambda: [self.programs.closeProgram(program, True) for program in self.programs.getAllOpenPrograms()]
        )

    @property
    def program(self):
        return self.window.program.java

    @property
    def workspace(self):
        with self.window.program.working(Task()) as workspace:
            workspace.refresh(Task())
            return workspace

    def call(self, name, /, author="assistant", **arguments):
        """Run a tool on the open program, as a model would."""
        return registry.find(name)(Call(self.workspace, Task(), author), arguments)

    def using(self, text):
        """The address of the one function that uses a string with this text."""
        (row,) = self.call("search_binary", query=f"/string[contains(@value, '{text}')]/used-by::function")["rows"]
        return row["address"]

    def name_at(self, address):
        return self.program.getSymbolTable().getPrimarySymbol(self.program.parseAddress(address)[0]).getName()

    @property
    def cursor(self):
        return hex(self.window.plugin.getProgramLocation().getAddress().getOffset())

    def go_to(self, address):
        self.swing(lambda: self.window.go_to(address))
        self.wait(lambda: self.cursor == address)

    def show(self, name):
        return self.swing(lambda: self.window.show(name))

    # Looking

    def wait(self, condition, what=""):
        """Until `condition`, which runs on the Swing thread, gives something true."""
        deadline = time.monotonic() + PATIENCE
        while not (found := self.swing(condition)):
            if time.monotonic() > deadline:
                self.screenshot("failure")
                raise AssertionError(f"Gave up waiting for {what or condition}. On show:\n{self.swing(self.text)}")
            time.sleep(0.03)
        return found

    def _showing(self, within=None):
        """Menus and dialogs first, since they cover the rest."""
        if within is not None:
            return list(inside(within)) if not isinstance(within, str) else [
                part for whole in self._showing() if whole.getName() == within for part in inside(whole)
            ]  # fmt: skip
        frame = self.tool.getToolFrame()
        others = [window for window in AwtWindow.getWindows() if window.isShowing() and window.getOwner() is not None]
        layers = frame.getLayeredPane()
        popups = [part for part in layers.getComponents() if layers.getLayer(part) >= layers.POPUP_LAYER]
        panes = [pane.getComponent() for pane in self.window.panes.values()]
        return [part for root in [*popups, *reversed(others), *panes] for part in inside(root)]

    def text(self, within=None):
        """All the text on show in Dragoman's panes and in dialogs, tables included."""
        parts = self._showing(within)
        rows = [" | ".join(row) for part in parts if isinstance(part, JTable) for row in cells(part)]
        lists = [part.getModel() for part in parts if isinstance(part, JList)]
        rows += [str(model.getElementAt(at)) for model in lists for at in range(model.getSize())]
        return "\n".join([*filter(None, map(text_of, parts)), *rows])

    def see(self, *texts, within=None):
        self.wait(lambda: (shown := self.text(within)) and all(text in shown for text in texts), texts)

    def not_see(self, text, within=None):
        self.wait(lambda: text not in self.text(within), f"{text!r} to go")

    def find(self, label, within=None, index=0):
        """By its name, or a button by its text; a final * stands for any rest. `within` is a component or its name."""

        def matches(part):
            text = text_of(part) if isinstance(part, AbstractButton) else None
            by_prefix = text is not None and label.endswith("*") and text.startswith(label[:-1])
            return label in (part.getName(), text) or by_prefix

        def found():
            parts = list(filter(matches, self._showing(within)))
            return -len(parts) <= index < len(parts) and [parts[index]]

        return self.wait(found, label)[0]

    def rows(self, table):
        found = self.find(table)
        return self.swing(lambda: cells(found))

    @property
    def clipboard(self):
        return Toolkit.getDefaultToolkit().getSystemClipboard().getData(DataFlavor.stringFlavor)

    def screenshot(self, name, component=None):
        """Written only when DRAGOMAN_SCREENSHOTS names a folder."""
        if folder := os.environ.get("DRAGOMAN_SCREENSHOTS"):
            time.sleep(0.5)
            area = Rectangle(Toolkit.getDefaultToolkit().getScreenSize())
            if component is not None:
                area = Rectangle(component.getLocationOnScreen(), component.getSize())
            Path(folder).mkdir(parents=True, exist_ok=True)
            ImageIO.write(self.robot.createScreenCapture(area), "png", File(f"{folder}/{name}.png"))

    def screenshots(self, name, view):
        """One view, light and dark, narrow and wide."""
        if not os.environ.get("DRAGOMAN_SCREENSHOTS"):
            return
        for dark, widths in ((False, (350, 760)), (True, (350,))):
            if dark:
                self.set_theme(dark)
            for width in widths:
                self.set_width(width, view)
                self.screenshot(f"{name}-{'dark' if dark else 'light'}-{width}", self.window.panes[view].getComponent())
        self.set_theme(dark=False)
        self.set_width(440, view)

    def set_theme(self, dark):
        manager = ThemeManager.getInstance()
        wanted = "Flat Dark Theme" if dark else manager.getDefaultTheme().getName()
        self.swing(
            lambda: manager.setTheme(next(theme for theme in manager.getAllThemes() if theme.getName() == wanted))
        )
        self.settle()
        time.sleep(1)

    def set_width(self, width, view="chat"):
        self.swing(lambda: self.window.panes[view].setWidth(width))
        self.settle()

    # Acting

    def settle(self):
        for _ in range(3):
            Toolkit.getDefaultToolkit().sync()
            time.sleep(0.02)
            self.swing(lambda: None)

    def click_at(self, component, area, clicks=1, right=False):
        """`area` gives a rectangle in the component. The click waits until that has stopped moving."""

        def point():
            if not component.isShowing():
                return None
            where = area()
            component.scrollRectToVisible(where) if not component.getVisibleRect().contains(where) else None
            origin = component.getLocationOnScreen()
            return int(origin.x + where.getCenterX()), int(origin.y + where.getCenterY())

        last = ()
        while (now := self.swing(point)) != last:
            last = now
            self.settle()
        if now is None:
            return False
        self.robot.mouseMove(*now)
        for _ in range(clicks):
            for act in (self.robot.mousePress, self.robot.mouseRelease):
                act(InputEvent.BUTTON3_DOWN_MASK if right else InputEvent.BUTTON1_DOWN_MASK)
        self.settle()
        return True

    def click(self, label, within=None, index=0, **how):
        while True:  # a component that was replaced meanwhile is looked for again
            target = self.find(label, within, index)
            if self.click_at(target, lambda: Rectangle(target.getSize()), **how):  # noqa: B023
                return

    def click_text(self, text, within=None, **how):
        """A link, or any other words in a text."""

        def holders():
            return [
                part for part in self._showing(within) if isinstance(part, JTextComponent) and text in text_of(part)
            ]

        def area():
            return _at(holder, text_of(holder).index(text) + min(2, len(text) // 2))

        while True:
            holder = self.wait(holders, text)[-1]
            if self.click_at(holder, area, **how):
                return

    def click_row(self, table, text, **how):
        """The first row of the named table with this text in a cell."""
        self.see(text, within=table)
        found = self.find(table)
        row = self.swing(lambda: next(at for at, row in enumerate(cells(found)) if text in " | ".join(row)))
        self.click_at(found, lambda: found.getCellRect(row, min(1, found.getColumnCount() - 1), False), **how)

    def press(self, *keys):
        """Each as in "control Z"."""
        for key in keys:
            stroke = KeyStroke.getKeyStroke(key)
            codes = [code for mask, code in MODIFIERS.items() if stroke.getModifiers() & mask] + [stroke.getKeyCode()]
            for code in codes:
                self.robot.keyPress(code)
            for code in reversed(codes):
                self.robot.keyRelease(code)
            self.settle()

    def type(self, text, into=None):
        """Replace the text of the named box, or add to the one with the focus, by pasting."""
        if into:
            self.click(into)
            box = self.find(into)
            self.wait(box.hasFocus, f"focus in {into}")
            self.swing(box.selectAll)
        copy(text)
        self.press("control V")

    def ask(self, question):
        self.type(question, into="Question")
        self.press("ENTER")

    def field_panel(self, provider):
        whole = self.tool.getComponentProvider(provider).getComponent()
        return self.wait(lambda: [part for part in inside(whole) if isinstance(part, FieldPanel)])[0]

    def right_click_in(self, provider, item):
        """At the cursor of the Listing or the Decompiler, choose from Dragoman's menu."""
        panel = self.field_panel(provider)
        self.click_at(panel, panel.getCursorBounds, right=True)
        self.click("Dragoman")
        self.click(item)

    def select_in_decompiler(self, text):
        """The line that holds the text."""
        panel = self.field_panel("Decompiler")
        lines = self.tool.getComponentProvider("Decompiler").getDecompilerPanel().getLines
        (line,) = self.wait(lambda: [at for at, line in enumerate(lines()) if text in str(line)])
        selection = FieldSelection()
        selection.addRange(line, line + 1)
        self.swing(lambda: (panel.setCursorPosition(BigInteger.valueOf(line), 0, 0, 4), panel.setSelection(selection)))

    def wait_for_answer(self):
        self.wait(lambda: not self.window.program.answers)

    def close_dialogs(self):
        self.swing(lambda: [window.dispose() for window in AwtWindow.getWindows() if _is_dialog(window)])


def _at(holder, position):
    caret = holder.modelToView2D(position).getBounds()
    return Rectangle(int(caret.x), int(caret.y), 4, int(caret.height))


def _is_dialog(window):
    return window.isShowing() and window.getOwner() is not None and SwingUtilities.getRootPane(window) is not None
