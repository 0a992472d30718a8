"""The chat view: it joins the header, transcript and composer to a conversation."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dragoman.agent import commands
from dragoman.agent.conversation import Conversation, parse_steps
from dragoman.agent.place import Place
from dragoman.errors import DragomanError, InputError
from dragoman.store.chats import StoredMessage
from dragoman.tools.call import Call
from dragoman.ui import dialogs, settings_dialog
from dragoman.ui import widgets as w
from dragoman.ui.chat import entries, welcome
from dragoman.ui.chat.answering import Answering
from dragoman.ui.chat.composer import Composer
from dragoman.ui.chat.header import Header
from dragoman.ui.chat.page import Page, Range, read_page, where
from dragoman.ui.chat.tail import Tail
from dragoman.ui.chat.transcript import Transcript
from dragoman.ui.consent import with_consent
from dragoman.ui.status import StatusLine
from dragoman.ui.swing import COMMAND, Throttle, later
from dragoman.ui.view import View

_MOST_HITS = 40


class ChatView(View):
    def build(self) -> Any:
        self.chat: int | None = None  # None until the most recent is known, and 0 for a new one
        self.steps: int | None = None
        self._range = Range()
        self._attached: Place | None = None
        self.header, self.composer = Header(self), Composer(self)
        self.transcript = Transcript(partial(entries.build, self), self._load)
        self.tail = Tail(self, self.transcript.tail)
        self._hits = w.column(padding=10)
        self._hits_scroller = w.scrolling(self._hits)
        self._middle = w.frame(self.transcript.component)
        self._indexing = StatusLine()
        self._show_indexing_soon = Throttle(300, self._show_indexing)
        self.program.follower.listeners.append(self._show_indexing_soon)
        self._show_indexing_soon()
        whole = w.frame(
            self._middle,
            top=self.header.component,
            bottom=w.column(self._indexing.component, self.composer.component, gap=0),
        )
        w.on_key(whole, "ESCAPE", self.stop, inside=True)
        for component, inside in ((whole, True), (self.composer.box, False)):
            w.on_key(component, f"{COMMAND} N", partial(self.open_chat, 0), inside=inside)
            w.on_key(component, f"{COMMAND} F", self.header.toggle_search, inside=inside)
        return whole

    def dispose(self) -> None:
        super().dispose()
        self.program.follower.listeners.remove(self._show_indexing_soon)
        self.tail.watch(None)

    def succeed(self, old: View) -> None:
        assert isinstance(old, ChatView)
        self.chat = old.chat
        self.set_steps(old.steps)
        self.composer.set_text(old.composer.text)

    @property
    def answering(self) -> Answering | None:
        return next((answer for answer in self.program.answers if answer.chat == self.chat), None)

    def focus(self) -> None:
        later(self.composer.box.requestFocusInWindow)

    # Showing

    def reload(self) -> None:
        self._load(self._range)

    def _load(self, wanted: Range) -> None:
        chat, self._range = self.chat, wanted
        self.run(
            lambda call: read_page(call.workspace, chat, wanted), partial(self._show, wanted), key="page", refresh=False
        )

    def _show(self, wanted: Range, page: Page) -> None:
        self.chat, self._range = page.chat.id if page.chat else 0, page.range
        self.header.show_page(page)
        self.composer.show_page(page)
        self.composer.show_answering(self.answering is not None)
        self.tail.show_page(page)
        self.transcript.show(page.entries, page.range, wanted.around)

    def moved(self) -> None:
        place = self._attached or self.window.place()

        def show(found: tuple[str, str]) -> None:
            selection = " · with the selection" * bool(place.selection or place.selected_text)
            self.composer.show_place(f"At {' · '.join(filter(None, found[::-1]))}{selection}")

        if (address := place.address) is not None:
            self.run(lambda call: where(call.workspace.facts, address), show, key="place", refresh=False)

    def _show_indexing(self) -> None:
        follower = self.program.follower
        message, done, total = follower.progress
        toggle = ("Resume" if follower.paused else "Pause", lambda: follower.pause(not follower.paused))
        self._indexing.progress(message, done, total, toggle if total else None)

    def open_chat(self, chat: int | None) -> None:
        self.chat = chat
        self.transcript.follow()
        self._load(Range())
        self.focus()

    def show_message(self, message: int) -> None:
        """In whichever chat and branch it is."""

        def find(call: Call) -> int:
            chats = call.workspace.store.chats
            chat = chats.message(message).chat
            if all(answer.chat != chat for answer in self.program.answers):  # or the answer would land on this branch
                chats.show_branch_of(message)
            return chat

        def show(chat: int) -> None:
            if self.header.search.isVisible():
                self.header.toggle_search()
                self.search_chats()
            self.chat = chat
            self._load(Range(around=message))

        self.run(find, show, refresh=False)

    def search_chats(self) -> None:
        text = self.header.search.getText().strip()
        w.refill(self._middle, self._hits_scroller if text else self.transcript.component)
        self._middle.validate()  # at once, since a hit is scrolled to next

        def find(call: Call) -> tuple[list[StoredMessage], dict[int, str]]:
            chats = call.workspace.store.chats
            return chats.search(text, _MOST_HITS), {chat.id: chat.title for chat in chats.all()}

        if text:
            self.run(
                find,
                lambda found: self._hits.replaceFrom(0, *welcome.hits(self, text, *found)),
                key="hits",
                refresh=False,
            )

    # Acting

    def change(self, work: Callable[[Call], object]) -> None:
        """Do something to the program or the store, and show how things then stand."""

        def failed(error: DragomanError) -> None:
            self.show_error(error)
            self.window.changed()

        self.status.show("")
        self.focus()  # the button that was pressed is about to go
        self.run(work, lambda _: self.window.changed(), failed=failed)

    def open_settings(self) -> None:
        settings_dialog.show(self)

    def set_steps(self, steps: int | None) -> None:
        self.steps = steps
        self.composer.show_steps(steps)

    def compose_about(self, place: Place) -> None:
        """The next question is about this place, wherever the cursor goes meanwhile."""
        self._attached = place
        self.moved()
        self.focus()

    def send(self, text: str, place: Place | None = None) -> None:
        name, rest = commands.split(text)
        at = place or self._attached or self.window.place()
        built_in: dict[str, Callable[[], object]] = {
            "new": partial(self.open_chat, 0),
            "continue": self.resume,
            "retry": partial(self.retry, None),
            "conclude": self.conclude,
            "steps": lambda: self.set_steps(parse_steps(rest)),
            "query": lambda: self.window.show("search").show_query(rest),
            "help": self._show_help,
        }
        try:
            if name == "note":
                self.record_note(rest)
            elif name == "investigate":
                self.investigate(rest)
            elif name in built_in:
                built_in[name]()
                self.composer.set_text("")
            else:
                self._converse(lambda conversation: conversation.ask(text, at))
        except InputError as error:
            self.show_error(error)

    def record_note(self, text: str) -> None:
        at = self.window.place()
        self._converse(lambda conversation: conversation.note(text, at), uses_model=False)

    def investigate(self, briefing: str) -> None:
        at = self.window.place()
        self._converse(lambda conversation: conversation.investigate(briefing, at))

    def resume(self) -> None:
        self._converse(Conversation.resume)

    def retry(self, message: int | None) -> None:
        self._converse(lambda conversation: conversation.retry(message))

    def edit(self, message: int, text: str, *, is_note: bool) -> None:
        self._converse(lambda conversation: conversation.edit(message, text), uses_model=not is_note)

    def conclude(self) -> None:
        self._converse(Conversation.conclude)

    def stop(self) -> None:
        if self.answering:
            self.answering.task.cancel()

    def _show_help(self) -> None:
        dialogs.show_text(
            self.component,
            "Commands",
            "\n".join(f"/{name:26} {text}" for name, text in commands.descriptions().items()),
        )

    def _converse(self, act: Callable[[Conversation], StoredMessage], *, uses_model: bool = True) -> None:
        self.status.show("")
        if uses_model:
            with_consent(self, lambda host: self._start(act, host))
        else:
            self._start(act, None)

    def _start(self, act: Callable[[Conversation], StoredMessage], allowed_host: str | None) -> None:
        if self.answering:
            self.status.show("Wait for this answer, stop it, or start a new chat.")
            return
        chat, steps = self.chat or 0, self.steps
        self.chat = chat

        def follow(message: StoredMessage) -> None:
            """The draft is cleared only now that it is stored."""
            if self.composer.text.strip().endswith(message.text):
                self.composer.set_text("")
                self._attached = None
            if self.chat == chat != message.chat:
                self.open_chat(message.chat)

        answering = Answering(self.program, chat, lambda message: later(partial(follow, message)))

        def work(call: Call) -> StoredMessage:
            with call.task.interrupting(answering.task.cancel):
                conversation = Conversation(call.workspace, chat, answering.task, answering, steps)
                if allowed_host is not None and conversation.endpoint and conversation.endpoint.host != allowed_host:
                    raise DragomanError("The model's settings have just changed. Send it again.")
                return act(conversation)

        def ended(outcome: StoredMessage | DragomanError) -> None:
            self.program.answers.remove(answering)
            self.program.changed()
            if isinstance(outcome, DragomanError):
                self.show_error(outcome)
            elif outcome.role == "conclusion":
                follow(outcome)

        self.program.answers.append(answering)
        self.run(work, ended, failed=ended, refresh=False)
        self.open_chat(chat)
