"""The manual, in the window."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from dragoman import paths
from dragoman.ui import widgets as w
from dragoman.ui.markdown import Block, blocks
from dragoman.ui.prose import Prose
from dragoman.ui.swing import later
from dragoman.ui.view import View

# The page that explains each view, where it has another name.
_PAGES = {"changes": "edits", "overview": "investigations", "graph": "reports"}
_GENERAL = "window"
_IMAGE = re.compile(r"^!\[.*\]\(.*\)$", re.M)
_LINK = re.compile(r"(?<!`)\[([^\]`\n]+)\]\([\w./#-]+\)")


class HelpView(View):
    def build(self) -> Any:
        self._page: list[Block] = []
        self._files = sorted(paths.shipped().glob("docs/*.md"))
        self._pages = w.named(w.choice([_title(file) for file in self._files], self._show_chosen), "Page")
        self._prose = Prose(self.window.go_to)
        self._scroller = w.scrolling(w.column(self._prose.component, padding=10))
        self.show_page_for("chat")
        return w.frame(self._scroller, top=w.column(self._pages, padding=8))

    def show_page_for(self, view: str) -> None:
        pages, wanted = [file.stem for file in self._files], _PAGES.get(view, view)
        self._pages.setSelectedIndex(pages.index(wanted if wanted in pages else _GENERAL))

    def _show_chosen(self) -> None:
        self.run(partial(_read, self._files[self._pages.getSelectedIndex()]), self._show, key="page", refresh=False)

    def _show(self, page: list[Block]) -> None:
        self._page = page
        self._show_up_to(page, 1)
        self._scroller.getVerticalScrollBar().setValue(0)

    def _show_up_to(self, page: list[Block], count: int) -> None:
        """A block at a time, since a whole page would hold up the Swing thread."""
        if page is self._page:
            self._prose.show(page[:count])
            if count < len(page):
                later(partial(self._show_up_to, page, count + 1))


def _title(file: Path) -> str:
    with file.open(encoding="utf-8") as text:
        return text.readline().lstrip("# ").strip()


def _read(file: Path, _: object) -> list[Block]:
    return blocks(_LINK.sub(r"\1", _IMAGE.sub("", file.read_text("utf-8"))), None)
