"""A chat's stored messages, grouped as the loop and the context see them."""

from dataclasses import dataclass, field

from dragoman.store.chats import StoredMessage


@dataclass
class Step:
    """One reply of the model and the results of its calls. A workflow's opening calls have no reply."""

    reply: StoredMessage | None = None
    results: list[StoredMessage] = field(default_factory=list)
    nudge: StoredMessage | None = None  # the Continue that followed it


@dataclass
class Turn:
    """A question, or a conclusion that a sub-investigation returned, and all the work on it."""

    question: StoredMessage
    steps: list[Step] = field(default_factory=list)

    @property
    def answer(self) -> StoredMessage | None:
        last = self.steps[-1].reply if self.steps else None
        return last if last and not last.data.get("calls") else None

    @property
    def results(self) -> list[StoredMessage]:
        return [result for step in self.steps for result in step.results]

    @property
    def verified(self) -> list[str]:
        """The references that were cited and held."""
        authors = [self.question, *(step.reply for step in self.steps if step.reply)]
        cited = (citation for message in authors for citation in message.data.get("citations", ()))
        return list(dict.fromkeys(citation["ref"] for citation in cited if citation["verified"]))


def turns_of(messages: list[StoredMessage]) -> list[Turn]:
    """Notes are the analyst's own, and belong to no turn."""
    turns: list[Turn] = []
    for message in messages:
        if message.role == "note":
            continue
        if message.role == "conclusion" or (message.role == "user" and not message.data.get("continues")):
            turns.append(Turn(message))
            continue
        steps = turns[-1].steps
        if message.role == "assistant" or not steps:
            steps.append(Step())
        if message.role == "assistant":
            steps[-1].reply = message
        elif message.role == "tool":
            steps[-1].results.append(message)
        else:
            steps[-1].nudge = message
    return turns
