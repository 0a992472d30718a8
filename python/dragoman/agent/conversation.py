"""What an analyst can do in one chat. The window and the command line both come here."""

import re
from typing import Any

from dragoman.agent import no_model, workflows
from dragoman.agent.embedding import lend_to_search
from dragoman.agent.llm.messages import ProviderError
from dragoman.agent.loop import Listener, Loop
from dragoman.agent.place import Place, describe, describe_mentions
from dragoman.agent.prompting import prompt
from dragoman.agent.turns import turns_of
from dragoman.analysis import injection
from dragoman.edits import log, review
from dragoman.endpoints import current_endpoint
from dragoman.errors import InputError
from dragoman.store.chats import StoredMessage
from dragoman.task import Task
from dragoman.workspace.base import Workspace

MOST_STEPS = 100  # what "no limit" means, so that a model in a loop stops
LONGEST_MESSAGE = 200_000


class Conversation:
    """Its methods block until the answer is stored, and return that message; `data["status"]` says how it ended."""

    def __init__(
        self,
        workspace: Workspace,
        chat: int | None,
        task: Task,
        listener: Listener | None = None,
        steps: int | None = None,
    ) -> None:
        """With no `chat`, the first message makes one. `steps` is by default the workflow's budget, or the setting."""
        self.workspace = workspace
        self.chat = chat or 0
        self.task = task
        self.listener = listener or Listener()
        self.steps = steps
        self.endpoint = current_endpoint()

    def ask(self, text: str, place: Place | None = None) -> StoredMessage:
        """`/name` at the start runs the workflow of that name."""
        self._add_question(text, place or Place())
        return self._answer()

    def note(self, text: str, place: Place | None = None) -> StoredMessage:
        return self._add("note", _checked(text), (place or Place()).address)

    def resume(self) -> StoredMessage:
        """Continue, with the results so far."""
        turns = turns_of(self._branch())
        if not turns or turns[-1].question.role != "user":
            raise InputError("There is nothing to continue in this chat. Ask a question.")
        if turns[-1].steps:
            self._add("user", "Continue", None, continues=True)
        return self._answer()

    def retry(self, message: int | None = None) -> StoredMessage:
        """Answer again the question that `message` belongs to, or the last. The old answer stays as another branch."""
        earlier = [shown for shown in self._branch() if message is None or shown.id <= message]
        if not (turns := turns_of(earlier)) or turns[-1].question.role != "user":
            raise InputError("There is no question to retry in this chat. Ask one.")
        self._rewind(turns[-1].question.id)
        return self._answer()

    def edit(self, message: int, text: str) -> StoredMessage:
        """Change a question and answer from there. A note just changes, since no answer depends on it."""
        chats, facts = self.workspace.store.chats, self.workspace.facts
        old = chats.message(message)
        if old.role == "note":
            chats.rewrite(message, _checked(text))
            return chats.message(message)
        if old.role != "user" or old.chat != self.chat:
            raise InputError(f"Message {message} is not a question or note of this chat, so it cannot be edited.")
        place = Place(facts.addresses.find_stored(old.location or ""))
        data = self._question_data(text, place) | {"place": old.data.get("place", "")}
        self._rewind(old.parent)
        self._add("user", text.strip(), place.address, **data)
        return self._answer()

    def investigate(self, briefing: str, place: Place | None = None) -> StoredMessage:
        """Start a sub-investigation, with a history of its own. This conversation moves to it."""
        chats, title, place = self.workspace.store.chats, _checked(briefing), place or Place()
        data = self._question_data(briefing, place)  # first, so that a bad briefing leaves no empty chat
        self.chat = chats.create(title, self.chat or chats.create(f"Main: {title}"))
        self._add("user", title, place.address, **data)
        return self._answer()

    def conclude(self) -> StoredMessage:
        """Sum up a sub-investigation as one card in its parent. The parent never gets the transcript."""
        chats = self.workspace.store.chats
        chat = chats.get(self.chat) if self.chat else None
        if chat is None or chat.parent is None:
            raise InputError("This chat is not a sub-investigation, so it has no parent to return to.")
        if not turns_of(self._branch()) or self.endpoint is None:
            raise InputError("There is nothing to conclude yet. It needs a model, and at least one question.")
        loop = Loop(self.workspace, self.chat, self.endpoint, self.task, Listener())
        text = loop.request(prompt("conclude")).message.text
        if not text.strip():
            raise ProviderError(f"{self.endpoint.label} sent an empty conclusion. Try again.")
        citations = loop.shown.check(text)
        verified = any(citation["verified"] for citation in citations)
        data = {"citations": citations, "verified": verified, "source": self.chat, "title": chat.title}
        return chats.append(chat.parent, "conclusion", text, None, **data)

    def _branch(self) -> list[StoredMessage]:
        return self.workspace.store.chats.branch(self.chat) if self.chat else []

    def _add(self, role: str, text: str, address: int | None, **data: Any) -> StoredMessage:
        location = None if address is None else self.workspace.facts.addresses.to_stored(address)
        self.chat = self.chat or self.workspace.store.chats.create()
        message = self.workspace.store.chats.append(self.chat, role, text, location, **data)
        self.listener.stored(message)
        return message

    def _question_data(self, text: str, place: Place) -> dict[str, Any]:
        self.workspace.refresh(self.task)
        data = {"place": describe(self.workspace.facts, place), "mentions": describe_mentions(self.workspace, text)}
        return data | workflows.prepare(self.workspace.facts, _checked(text), place)

    def _add_question(self, text: str, place: Place) -> None:
        data, chats = self._question_data(text, place), self.workspace.store.chats
        self.chat = self.chat or chats.create()
        if not chats.get(self.chat).title:
            chats.rename(self.chat, data.get("title") or self._title(text, place))
        self._add("user", text.strip(), place.address, **data)

    def _title(self, question: str, place: Place) -> str:
        function = None if place.address is None else self.workspace.facts.function_containing(place.address)
        title = question.strip().partition("\n")[0]
        if function:
            title = re.sub(r"\b(this|the current) function\b", lambda _: function.name, title, count=1, flags=re.I)
        return title[:1].upper() + title[1:]

    def _rewind(self, head: int | None) -> None:
        proposed = [(message.id, edit) for message in self._branch() for edit in message.data.get("proposals", ())]
        replaced = {edit for _, edit in proposed} - {edit for message, edit in proposed if message <= (head or 0)}
        rows = log.rows(self.workspace, self.workspace.store.edits.get(sorted(replaced)))
        review.withdraw(self.workspace, [row["id"] for row in rows if row["status"] == "pending"])
        self.workspace.store.chats.set_head(self.chat, head)
        self.listener.rewound()

    def _answer(self) -> StoredMessage:
        turn = turns_of(self._branch())[-1]
        if self.endpoint is None:
            text, citations = no_model.search_results(self.workspace, turn.question.text, self.task)
            return self._add("assistant", text, None, status="no_model", citations=citations)
        injection.point_out(self.workspace)
        lend_to_search(self.workspace, self.endpoint)
        steps = self.steps or turn.question.data.get("steps") or self.endpoint.options.max_tool_turns
        opening = [] if turn.steps else turn.question.data.get("opening", [])
        loop = Loop(self.workspace, self.chat, self.endpoint, self.task, self.listener)
        return loop.answer(min(steps, MOST_STEPS), opening)


def parse_steps(typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", typed.strip()):
        raise InputError(f"Give a number of steps, as in /steps 20. 0 is no limit, which stops at {MOST_STEPS}.")
    return min(int(typed), MOST_STEPS) or MOST_STEPS


def _checked(text: str) -> str:
    if not text.strip():
        raise InputError("The message is empty. Write a question, such as: what does main do?")
    if len(text) > LONGEST_MESSAGE:
        raise InputError(f"The message is over the limit of {LONGEST_MESSAGE:,} characters. Shorten it.")
    return text.strip()


def outcome(workspace: Workspace, answer: StoredMessage) -> dict[str, Any]:
    """An answer as `dragoman ask --json` prints it."""
    turn = turns_of(workspace.store.chats.branch(answer.chat))[-1]
    proposals = [edit for result in turn.results for edit in result.data.get("proposals", ())]
    warnings = list(dict.fromkeys(result.data["warning"] for result in turn.results if result.data.get("warning")))
    return {
        "answer": answer.text,
        "status": answer.data["status"],
        "citations": answer.data.get("citations", []),
        "proposals": list(dict.fromkeys(proposals)),
        "chat": answer.chat,
        **{key: answer.data[key] for key in ("tokens", "error") if key in answer.data},
        **({"warnings": warnings} if warnings else {}),
    }
