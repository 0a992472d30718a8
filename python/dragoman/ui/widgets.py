"""The parts that every view is made of. Whatever text they are given is shown as text."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from docking.widgets.combobox import GComboBox
from java.awt import BorderLayout, Dimension
from javax.swing import (
    BorderFactory,
    JCheckBox,
    JCheckBoxMenuItem,
    JComponent,
    JLabel,
    JMenuItem,
    JPanel,
    JPopupMenu,
    JScrollPane,
    JSplitPane,
)

from dragoman.text import one_line, visible
from dragoman.ui import theme
from dragoman.ui.swing import Column, FlatButton, Row, StyledText, Widgets, guarded

Action = Callable[[], object]
# A label, what it does (None greys it out) and optionally whether it is ticked; or None for a separator.
MenuItem = tuple[str, Action | None] | tuple[str, Action | None, bool] | None

_BUTTONS = {  # text, fill, outline, font
    "primary": ("background", "accent", None, "bold"),
    "plain": ("text", None, "border", "plain"),
    "quiet": ("muted", None, None, "small"),
    "link": ("accent", None, None, "plain"),
    "title": ("text", None, None, "bold"),
}


def _plain(component: Any, text: str) -> Any:
    component.putClientProperty("html.disable", True)
    component.setText(one_line(text, 2000))
    return component


def tip(component: Any, text: str) -> Any:
    component.setToolTipText(f"<html>{html.escape(one_line(text, 300))}" if text else None)
    return component


def named(component: Any, name: str) -> Any:
    """The name is what a screen reader says, and how a test finds it."""
    component.setName(name)
    component.getAccessibleContext().setAccessibleName(name)
    return component


def label(text: str = "", style: str = "plain", tone: str = "text") -> Any:
    """One line, cut with an ellipsis where it does not fit."""
    made = _plain(JLabel(), text)
    made.setFont(theme.font(style))
    made.setForeground(theme.color(tone))
    return made


def paragraph(text: str = "", style: str = "plain", tone: str = "text") -> Any:
    """Selectable text that wraps."""
    made = StyledText(theme.font(style), theme.color(tone), None)
    made.setText(visible(text))
    made.setFocusable(style != "small")
    return made


def button(text: str, action: Action, kind: str = "plain", tooltip: str = "") -> Any:
    """`kind` is primary, plain, quiet, link or title."""
    *colors, style = _BUTTONS[kind]
    made = FlatButton(one_line(text), theme.font(style), *map(theme.color, [*colors, "accent"]), guarded(action))
    return tip(made, tooltip) if tooltip else made


def checkbox(text: str, ticked: bool = False, on_change: Action | None = None) -> Any:
    made = _plain(JCheckBox(), text)
    made.setSelected(ticked)
    made.setOpaque(False)
    made.setFont(theme.font())
    if on_change:
        made.addActionListener(guarded(on_change))
    return made


def choice(options: Sequence[str], on_change: Action | None = None) -> Any:
    """Read it with `getSelectedIndex`, and refill it with `set_options`."""
    made = GComboBox()
    set_options(made, options)
    if on_change:
        made.addActionListener(guarded(lambda: made.getClientProperty("refilling") or on_change()))
    return made


def set_options(box: Any, options: Sequence[str], selected: int = 0) -> None:
    box.putClientProperty("refilling", True)
    box.removeAllItems()
    for option in options:
        box.addItem(never_markup(one_line(option, 200)))
    box.setSelectedIndex(min(selected, len(options) - 1))
    box.putClientProperty("refilling", None)


def never_markup(text: str) -> str:
    """For Swing's renderers, which take whatever starts with <html> for a page."""
    return f"\u200b{text}" if text.lstrip()[:5].lower() == "<html" else text


def text_field(hint: str = "", on_enter: Action | None = None, on_edit: Action | None = None) -> Any:
    made = named(Widgets.textField(hint, theme.color("muted")), hint)
    if on_enter:
        made.addActionListener(guarded(on_enter))
    if on_edit:
        Widgets.onEdit(made, guarded(on_edit))
    return made


def text_area(hint: str = "", text: str = "", style: str = "plain", rows: int = 4) -> Any:
    made = named(Widgets.textArea(hint, theme.color("muted")), hint)
    made.setFont(theme.font(style))
    made.setLineWrap(style != "code")
    made.setWrapStyleWord(True)
    made.setTabSize(4)
    made.setRows(rows)
    made.setText(text)
    return made


def on_key(component: Any, key: str, action: Action, *, inside: bool = False) -> None:
    """`key` is as in "control ENTER". With `inside`, it works wherever in the component the focus is."""
    when = JComponent.WHEN_ANCESTOR_OF_FOCUSED_COMPONENT if inside else JComponent.WHEN_FOCUSED
    Widgets.bind(component, key, when, guarded(action))


def row(*children: Any, stretch: Any = None, gap: int = 6) -> Any:
    """Side by side. `stretch` is the child that takes the spare width; with none, the row wraps when narrow."""
    return Row(gap, stretch, *(child for child in children if child is not None))


def column(*children: Any, gap: int = 6, padding: int = 0) -> Any:
    """Top to bottom, each at the full width. `replaceFrom(0, *children)` refills it."""
    return Column(gap, *(child for child in children if child is not None)).padded(*[padding] * 4)


def card(*children: Any, fill: str | None = None, outline: str | None = "border", gap: int = 6) -> Any:
    return column(*children, gap=gap).padded(7, 10, 7, 10).card(theme.color(fill), theme.color(outline))


def scrolling(content: Any, *, outlined: bool = False) -> Any:
    made = JScrollPane(content)
    made.setBorder(BorderFactory.createLineBorder(theme.color("border"), int(outlined)))
    made.getViewport().setBackground(theme.color("background"))
    return made


def frame(center: Any = None, *, top: Any = None, bottom: Any = None) -> Any:
    """`center` takes the height that the others leave."""
    made = JPanel(BorderLayout())
    made.setBackground(theme.color("background"))
    for child, side in ((center, BorderLayout.CENTER), (top, BorderLayout.NORTH), (bottom, BorderLayout.SOUTH)):
        if child is not None:
            made.add(child, side)
    return made


def refill(frame: Any, content: Any) -> None:
    """Make `content` all that a frame holds."""
    if content.getParent() != frame:
        frame.removeAll()
        frame.add(content)
        frame.revalidate()
        frame.repaint()


def split(top: Any, bottom: Any, share: float = 0.5) -> Any:
    for part, height in ((top, share), (bottom, 1 - share)):
        part.setMinimumSize(Dimension(40, 40))
        part.setPreferredSize(Dimension(40, int(400 * height)))
    made = JSplitPane(JSplitPane.VERTICAL_SPLIT, True, top, bottom)
    made.setResizeWeight(share)
    made.setDividerSize(5)
    made.setBorder(BorderFactory.createEmptyBorder())
    return made


def show_menu(owner: Any, items: Sequence[MenuItem], x: int = 0, y: int | None = None) -> None:
    """By default it drops down from `owner`."""
    menu = JPopupMenu()
    for item in items:
        if item is None:
            menu.addSeparator()
            continue
        entry = _plain(JCheckBoxMenuItem() if len(item) == 3 else JMenuItem(), item[0])
        entry.setSelected(len(item) == 3 and item[2])
        entry.setEnabled(item[1] is not None)
        if item[1]:
            entry.addActionListener(guarded(item[1]))
        menu.add(entry)
    menu.show(owner, x, owner.getHeight() if y is None else y)


def menu_button(text: str, items: Callable[[], Sequence[MenuItem]], kind: str = "plain", tooltip: str = "") -> Any:
    made: Any = button(text, lambda: show_menu(made, items()), kind, tooltip)
    return made


def rule() -> Any:
    made = JPanel()
    made.setBackground(theme.color("border"))
    made.setPreferredSize(Dimension(1, 1))
    return made
