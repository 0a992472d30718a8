"""The notebook: its entries, what is still open, the dossier of the current function, and the briefing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dragoman.evidence.notebook import Notebook
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.ui import dialogs, theme
from dragoman.ui import widgets as w
from dragoman.ui.notebook import cards
from dragoman.ui.notebook.content import FILTERS, Card, Item, Page, Reader
from dragoman.ui.notebook.editor import Editor
from dragoman.ui.swing import COMMAND, Throttle
from dragoman.ui.view import View

_TABS = {
    "Entries": "Every finding, goal and gap",
    "Open": "Contradictions, gaps, tasks, and findings whose code has changed",
    "Function": "All that is known about the function at the cursor",
    "Briefing": "Where the work stands",
}
_PAGE = 25


class NotebookView(View):
    def build(self) -> Any:
        self._tab, self._most = "Entries", _PAGE
        self._shown: list[Item] = []
        self._address: int | None = None
        self._tabs = {
            name: w.named(w.button(name, partial(self.show_tab, name), "quiet", tip), f"{name} tab")
            for name, tip in _TABS.items()
        }
        self._search = w.text_field("Search the notebook", on_edit=Throttle(120, self._start_over))
        self._filter = w.named(w.choice(list(FILTERS), self._start_over), "Show")
        self._finder = w.row(self._search, self._filter, stretch=self._search)
        adders = [(f"{name}…", partial(self.add, kind)) for kind, name in cards.KIND_NAMES.items()]
        add = w.named(w.menu_button("Add ▾", lambda: adders, "link"), "Add entry")
        menu = w.named(w.menu_button("☰", self._menu, "link", "Menu"), "Notebook menu")
        tabs = w.row(*self._tabs.values(), gap=0)
        top = w.column(w.row(tabs, add, menu, stretch=tabs, gap=0), self._finder, gap=4).padded(4, 6, 5, 6)
        self._items, self._more = w.column(), w.button("Show More", self._show_more, "link")
        self._more.setVisible(False)
        self._scroller = w.scrolling(w.column(self._items, self._more, padding=8))
        self._mark_tab()
        body = w.frame(self._scroller, top=w.column(top, w.rule(), gap=0))
        w.on_key(body, f"{COMMAND} N", self.add, inside=True)
        w.on_key(body, f"{COMMAND} F", self._find, inside=True)
        w.on_key(self._search, "ESCAPE", lambda: self._search.setText(""))
        return body

    def succeed(self, old: View) -> None:
        assert isinstance(old, NotebookView)
        self._search.setText(old._search.getText())
        self.show_tab(old._tab)

    def show_tab(self, name: str) -> None:
        self._tab, self._address = name, self.window.place().address
        self._mark_tab()
        self._start_over()

    def _find(self) -> None:
        self.show_tab("Entries")
        self._search.requestFocusInWindow()

    def _mark_tab(self) -> None:
        self._finder.setVisible(self._tab == "Entries")
        for name, button in self._tabs.items():
            tones = ("accent", "accent-tint", None) if name == self._tab else ("muted", None, None)
            button.restyle(*map(theme.color, tones))

    def _start_over(self) -> None:
        self._most = _PAGE
        self._scroller.getVerticalScrollBar().setValue(0)
        self.reload()

    def _show_more(self) -> None:
        self._most += 2 * _PAGE
        self.reload()

    def moved(self) -> None:
        if self._tab == "Function" and (address := self.window.place().address) != self._address:
            self._address = address
            self.reload()

    def reload(self) -> None:
        text, shown = str(self._search.getText()), list(FILTERS)[self._filter.getSelectedIndex()]
        tab, most, address = self._tab, self._most, self._address

        def read(call: Call) -> Page:
            reader = Reader(Notebook(call.workspace), call.task, most)
            if tab == "Function":
                return reader.dossier(address)
            return (
                reader.entries(text, shown)
                if tab == "Entries"
                else reader.still_open()
                if tab == "Open"
                else reader.briefing()
            )

        self.run(read, self._show, key="page")

    def _show(self, page: Page) -> None:
        """An item that is as before keeps its component."""
        pairs = zip(self._shown, page.items, strict=False)
        same = next((at for at, (old, new) in enumerate(pairs) if old != new), min(len(self._shown), len(page.items)))
        kept = {repr(item): self._items.getComponent(at) for at, item in enumerate(self._shown) if at >= same}
        made = [kept.pop(repr(item), None) or cards.build(self, item) for item in page.items[same:]]
        self._items.replaceFrom(same, *made)
        self._shown = page.items
        self._more.setVisible(page.has_more)
        self._tabs["Open"].setText(f"Open ({page.open_count:,})" if page.open_count else "Open")
        if page.notes:
            self.status.show(" ".join(page.notes), "warning")

    def _change(self, work: Callable[[Notebook], object], then: w.Action = lambda: None) -> None:
        def done(_: object) -> None:
            self.window.changed()
            then()

        self.status.show("")
        self.run(lambda call: work(Notebook(call.workspace)), done)

    def add_finding_at(self, address: str) -> None:
        """The subject is the function or data there, and an instruction is cited as evidence."""

        def describe(call: Call) -> tuple[str, str]:
            program = Notebook(call.workspace).program
            cited = program.cite(address)
            owner = program.facts.function_containing(program.address(cited.place) or 0)
            if owner and cited.kind == "address":
                return program.as_typed(program.place(owner.address)), f"At [address:{address}] "
            return program.as_typed(cited.place), ""

        self.run(describe, lambda found: self.add("finding", found[0], text=found[1]))

    def add(self, kind: str = "finding", subject: str = "", parent: int | None = None, *, text: str = "") -> None:
        def save(notebook: Notebook, fields: Any) -> None:
            notebook.add(kind, parent=parent, **fields)

        Editor(self, f"New {cards.KIND_NAMES[kind].title()}", kind, {"subject": subject, "text": text}, save)

    def edit(self, card: Card) -> None:
        def save(notebook: Notebook, fields: Any) -> None:
            """Only what was changed, so that an imported value keeps its type."""
            notebook.update(card.entry.id, **{name: text for name, text in fields.items() if text != card.typed[name]})

        Editor(self, f"Edit {cards.KIND_NAMES[card.entry.kind].title()}", card.entry.kind, card.typed, save)

    def judge(self, number: int, status: str, reason: str = "") -> None:
        seen = next((item.entry for item in self._shown if isinstance(item, Card) and item.entry.id == number), None)
        self._change(lambda notebook: notebook.judge(number, status, str(reason), seen))

    def set_progress(self, number: int, progress: str) -> None:
        self._change(lambda notebook: notebook.update(number, progress=progress))

    def remove(self, number: int) -> None:
        undo = "Undo", lambda: self._change(lambda notebook: notebook.restore(number))
        self._change(
            lambda notebook: notebook.remove(number), lambda: self.status.show(f"Removed #{number}.", action=undo)
        )

    def open_chat(self, chat: int) -> None:
        self.window.show("chat").open_chat(chat)

    def _menu(self) -> list[w.MenuItem]:
        def choose(title: str, on_file: Callable[[Path], object], name: str = "") -> w.MenuItem:
            return f"{title}…", partial(dialogs.choose_file, self.component, title, on_file, name)

        return [
            ("Publish to Program", self.publish),
            None,
            choose("Export as Markdown", self.export, "notebook.md"),
            choose("Export as CSV", self.export, "notebook.csv"),
            choose("Export Evidence for Other Tools", self.export_evidence, "evidence.jsonl"),
            choose("Import Evidence", self.ingest),
            None,
            ("Captures", partial(self.window.show, "captures")),
        ]

    def publish(self) -> None:
        from dragoman.evidence.publish import publish

        def tell(result: dict[str, Any]) -> None:
            said = f"Published {counted(result['published'], 'entry', 'entries')}. Save the program to keep them in it."
            self.status.show(said, "good")

        self.run(lambda call: publish(call.workspace, call.task), tell)

    def export(self, file: Path) -> None:
        from dragoman.evidence.document import export_notebook

        self.run(
            lambda call: export_notebook(Notebook(call.workspace), file), lambda _: self.status.show(f"Wrote {file}.")
        )

    def export_evidence(self, file: Path) -> None:
        from dragoman.evidence.export import export_evidence

        self.run(lambda call: export_evidence(call, file, False), lambda _: self.status.show(f"Wrote {file}."))

    def ingest(self, file: Path) -> None:
        from dragoman.evidence.ingest import ingest_file

        def work(call: Call) -> tuple[dict[str, Any], str]:
            return ingest_file(file, call.task), Notebook(call.workspace).scope.name

        def tell(outcome: tuple[dict[str, Any], str]) -> None:
            result, own = outcome
            elsewhere = "" if own in result["builds"] else " They are about another build, so they do not show here."
            self.status.show(
                f"Imported {counted(result['accepted'], 'record')}.{elsewhere}", "warning" if elsewhere else "good"
            )
            self.window.changed()

        self.run(work, tell)
