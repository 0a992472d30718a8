"""The top of the chat: which chat, its menu, the search box, and the way to the other views."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dragoman.agent import transcript, workflows
from dragoman.files import write_text
from dragoman.reports.formats import Format, export
from dragoman.store.chats import Chat
from dragoman.tools.call import Call
from dragoman.ui import consent, dialogs, sharing
from dragoman.ui import widgets as w
from dragoman.ui.chat.page import Page

if TYPE_CHECKING:
    from dragoman.ui.chat.panel import ChatView

_MOST_LISTED = 30
_FIRST_VIEWS = ("overview", "search", "changes", "notebook")


class Header:
    def __init__(self, view: ChatView) -> None:
        self._view = view
        self._page: Page | None = None
        self._title = w.named(w.menu_button("▾ New chat", self._chats, "title", "Choose a chat"), "Chats")
        self._title.setHorizontalAlignment(self._title.LEFT)
        self.search = w.text_field("Search chats", on_edit=view.search_chats)
        self.search.setVisible(False)
        w.on_key(self.search, "ESCAPE", self.toggle_search)
        new, find = (
            w.button("New", partial(view.open_chat, 0), "link", "New chat"),
            w.button("Find", self.toggle_search, "link", "Search chats"),
        )
        menu = w.named(w.menu_button("☰", self._menu, "link", "Menu"), "Menu")
        names = [name for name in view.window.panes if name != "chat"]
        self._views = {
            name: w.button(name.capitalize(), partial(view.window.show, name), "quiet")
            for name in _FIRST_VIEWS
            if name in names
        }
        others = [(name.capitalize(), partial(view.window.show, name)) for name in names if name not in _FIRST_VIEWS]
        more = w.named(w.menu_button("More ▾", lambda: others, "quiet"), "More views")
        self._parent = w.column()
        top = w.row(self._title, new, find, menu, stretch=self._title, gap=0)
        self.component = w.column(
            top, w.row(*self._views.values(), more, gap=0), self.search, self._parent, gap=1
        ).padded(4, 5, 3, 5)
        self.component = w.column(self.component, w.rule(), gap=0)

    def show_page(self, page: Page) -> None:
        old, self._page = self._page, page
        self._title.setText(f"▾ {_title(page.chat)}")
        if "changes" in self._views:
            self._views["changes"].setText(f"Changes ({page.pending:,})" if page.pending else "Changes")
        parent = page.chat and page.chat.parent
        if old is None or parent != (old.chat and old.chat.parent):
            back = w.button("↑ Parent chat", partial(self._view.open_chat, parent or 0), "link")
            self._parent.replaceFrom(
                0, *[w.row(back, w.button("Return Conclusion", self._view.conclude))] * bool(parent)
            )

    def toggle_search(self) -> None:
        self.search.setVisible(not self.search.isVisible())
        self.component.revalidate()  # a text field lays out only itself
        self.search.setText("")
        self.search.requestFocusInWindow() if self.search.isVisible() else self._view.focus()

    def _chats(self) -> list[w.MenuItem]:
        chats = self._page.chats if self._page else []
        items: list[w.MenuItem] = [
            (
                f"{'↳ ' * bool(chat.parent)}{_title(chat)}",
                partial(self._view.open_chat, chat.id),
                chat.id == self._view.chat,
            )
            for chat in chats[:_MOST_LISTED]
        ]
        older: list[w.MenuItem] = [("Older Chats…", self.toggle_search)] * (len(chats) > _MOST_LISTED)
        return [*items, *older, *[None] * bool(items), ("New Chat", partial(self._view.open_chat, 0))]

    def _menu(self) -> list[w.MenuItem]:
        view, page = self._view, self._page
        chat = page.chat if page else None
        local_only = bool(page and page.local_only)
        briefing = "One line on what to find out. It starts with a clean history, and returns one conclusion."
        investigate = partial(
            dialogs.ask_text, view.component, "New Sub-investigation", briefing, view.investigate, verb="Start"
        )
        flows = [(f"Workflow: {flow.title}", partial(view.send, f"/{flow.name}")) for flow in workflows.all_workflows()]
        on_chat = {
            "Rename Chat…": self._rename,
            "Delete Chat": self._delete,
            "Export as Markdown…": self._export_chat,
            "View Raw Chat…": self._show_raw,
        }
        return [
            ("Send Message", view.composer.submit),
            ("Record Note", lambda: view.record_note(view.composer.text)),
            None,
            ("New Chat", partial(view.open_chat, 0)),
            ("New Sub-investigation…", investigate),
            *((text, partial(act, chat) if chat else None) for text, act in on_chat.items()),
            (
                "Export Feedback…",
                partial(self._export, "feedback.json", lambda call: _json(transcript.all_feedback(call.workspace))),
            ),
            ("Export Report…", partial(self._export_program, "report.html", "report")),
            ("Export Archive…", partial(self._export_program, "archive.zip", "archive")),
            ("Export Patched Binary…", partial(self._export_program, "patched", "patched")),
            None,
            *flows,
            None,
            ("Active Tools…", lambda: view.window.view("scripts").show_active_tools()),
            ("Keep This Program Local-Only", partial(consent.set_local_only, view, not local_only), local_only),
            ("Live Endpoint for Outside Agents…", partial(sharing.show, view), bool(sharing.running)),
            ("Settings…", view.open_settings),
        ]

    def _rename(self, chat: Chat) -> None:
        def rename(title: str) -> None:
            self._view.change(lambda call: call.workspace.store.chats.rename(chat.id, title))

        dialogs.ask_text(self._view.component, "Rename Chat", "The chat's title.", rename, chat.title, verb="Rename")

    def _delete(self, chat: Chat) -> None:
        view = self._view

        def undo() -> None:
            view.status.show("")
            view.run(
                lambda call: call.workspace.store.chats.set_deleted(chat.id, False), lambda _: view.open_chat(chat.id)
            )

        def deleted(_: None) -> None:
            view.open_chat(None)
            view.status.show(f"Deleted “{_title(chat)}”.", action=("Undo", undo))

        view.stop()
        view.run(lambda call: call.workspace.store.chats.set_deleted(chat.id, True), deleted, refresh=False)

    def _export_chat(self, chat: Chat) -> None:
        self._export(f"{_title(chat)}.md", lambda call: transcript.markdown(call.workspace, chat.id))

    def _export(self, name: str, text: Callable[[Call], str]) -> None:
        def write(file: Path) -> None:
            self._view.run(
                lambda call: write_text(file, text(call)), lambda _: self._view.status.show(f"Wrote {file}.")
            )

        dialogs.choose_file(self._view.component, "Export", write, name)

    def _export_program(self, name: str, kind: str) -> None:
        def wrote(result: dict[str, Any]) -> None:
            self._view.status.show(" ".join([f"Wrote {result['file']}.", *result.get("notes", ())]))

        def write(file: Path) -> None:
            self._view.run(lambda call: export(call, Format(kind), file), wrote)

        dialogs.choose_file(self._view.component, "Export", write, name)

    def _show_raw(self, chat: Chat) -> None:
        show = partial(dialogs.show_text, self._view.component, "Raw Chat")
        self._view.run(lambda call: _json(transcript.raw(call.workspace, chat.id)), show, refresh=False)


def _title(chat: Chat | None) -> str:
    return (chat and chat.title) or "New chat"


def _json(value: Any) -> str:
    return json.dumps(value, indent=2)
