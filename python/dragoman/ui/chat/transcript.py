"""The scrolling list of messages. It holds a page at first, and loads more as it is scrolled."""

from collections.abc import Callable
from typing import Any

from java.awt import Point

from dragoman.ui import widgets as w
from dragoman.ui.chat.page import Entry, Range
from dragoman.ui.swing import guarded

_MORE = 2  # messages at a time, few enough to build between two frames
_NEAR = 700  # pixels from an end at which more is loaded
_AT_END = 8


class Transcript:
    def __init__(self, build: Callable[[Entry], Any], load: Callable[[Range], object]) -> None:
        self.tail = w.column(gap=4)  # what is being written
        self._build = build
        self._load = load
        self._column = w.named(w.column(self.tail, gap=8).padded(10, 10, 10, 10), "Transcript")
        self.component = w.scrolling(self._column)
        self._bar = self.component.getVerticalScrollBar()
        self._built: dict[tuple[int, str], tuple[Entry, Any]] = {}
        self._range = Range()
        self._loading = True
        self._follows = True
        self._extent = (0, 0)
        self._bar.addAdjustmentListener(guarded(self._scrolled))

    def show(self, entries: list[Entry], loaded: Range, around: int | None = None) -> None:
        """What was in view stays where it was. With `around`, that message is scrolled to."""
        self._loading = True
        top, old = self._bar.getValue(), self._built
        self._built = {}
        for entry in entries:
            kept = old.get(entry.key)
            self._built[entry.key] = kept if kept and kept[0] == entry else (entry, self._build(entry))
        components = [component for _, component in self._built.values()]
        before = [component for _, component in old.values()]
        anchor = next((part for part in before if part.getY() + part.getHeight() > top and part in components), None)
        offset = 0 if anchor is None else anchor.getY() - top
        self._column.setChildren(*components, self.tail)
        self._range = loaded
        self.tail.setVisible(loaded.end is None)
        self.component.validate()
        if around is not None:
            self._follows = False
            anchor, offset = next((part for entry, part in self._built.values() if entry.message.id >= around), None), 8
        if self._follows:
            self._bar.setValue(self._bar.getMaximum())
        elif anchor is not None:
            self.component.getViewport().setViewPosition(Point(0, max(0, anchor.getY() - offset)))
        self._loading = False
        self._load_near_ends()

    def follow(self) -> None:
        """Stay at the end as more is written, until the analyst scrolls away."""
        self._follows = True

    def stay(self) -> None:
        self._follows = False

    def _scrolled(self) -> None:
        bar = self._bar
        extent = bar.getMaximum(), bar.getVisibleAmount()
        resized, self._extent = extent != self._extent, extent
        if self._loading:
            return
        if resized and self._follows:
            bar.setValue(extent[0])
        elif not resized:
            self._follows = self._range.end is None and bar.getValue() + extent[1] >= extent[0] - _AT_END
        self._load_near_ends()

    def _load_near_ends(self) -> None:
        bar, start, end = self._bar, self._range.start or 0, self._range.end
        if self._loading or not self.component.isShowing() or bar.getValueIsAdjusting():
            return
        if start and bar.getValue() < _NEAR:
            self._loading = True
            self._load(Range(max(0, start - _MORE), end))
        elif end is not None and bar.getValue() + bar.getVisibleAmount() > bar.getMaximum() - _NEAR:
            self._loading = True
            self._load(Range(start, end + _MORE))
