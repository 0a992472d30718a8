"""Shows an answer in a terminal as it is made."""

import sys
from typing import Annotated

from typer import Option

from dragoman.agent.conversation import MOST_STEPS, outcome
from dragoman.agent.llm.messages import ToolCall
from dragoman.agent.loop import Listener
from dragoman.agent.place import Place
from dragoman.agent.transcript import STATUS_WORDS, call_summary, with_verdicts
from dragoman.cli.output import clear_progress, tell
from dragoman.edits import log
from dragoman.facts.targets import resolve
from dragoman.store.chats import StoredMessage
from dragoman.text import one_line, visible
from dragoman.workspace.base import Workspace

At = Annotated[str, Option(help='Where the cursor is, for "this function": a name or address.')]
Steps = Annotated[int | None, Option(min=0, help=f"Rounds of tool calls. 0 is no limit, which stops at {MOST_STEPS}.")]


def place_at(workspace: Workspace, at: str) -> Place:
    return Place(resolve(workspace.facts, at) if at else None)


def step_budget(steps: int | None) -> int | None:
    return MOST_STEPS if steps == 0 else steps


class Printer(Listener):
    """Streams to a terminal. A pipe gets the final answer alone, with its citations marked."""

    def __init__(self, workspace: Workspace, *, quiet: bool = False) -> None:
        self._workspace = workspace
        self._streams = sys.stdout.isatty() and not quiet
        self._printed = ""

    def streaming(self, text: str) -> None:
        if self._streams:
            clear_progress()
            print(visible(text.removeprefix(self._printed)), end="", flush=True)
            self._printed = text

    def calling(self, call: ToolCall) -> None:
        clear_progress()
        tell(f"  > {call_summary(call.name, call.arguments)}")

    def stored(self, message: StoredMessage) -> None:
        if self._printed:
            print(flush=True)
        elif self._streams and message.role == "assistant" and message.text:
            print(visible(message.text), flush=True)
        self._printed = ""
        if message.data.get("warning"):
            tell(f"    The program holds text aimed at an AI: {one_line(message.data['warning'])}")
        if message.data.get("failed"):
            tell(f"    {one_line(message.text, 200)}")

    def finish(self, answer: StoredMessage) -> None:
        clear_progress()
        result = outcome(self._workspace, answer)
        if not self._streams and answer.text:
            print(visible(with_verdicts(answer)), flush=True)
        elif unverified := [citation["ref"] for citation in result["citations"] if not citation["verified"]]:
            tell(f"Unverified, as the model was not shown them: {', '.join(unverified)}")
        for row in log.rows(self._workspace, self._workspace.store.edits.get(result["proposals"])):
            change = f"{one_line(row['before'], 60) or '(none)'} -> {one_line(row['after'], 60) or '(none)'}"
            tell(f"Edit {row['id']} is {row['status']}: {one_line(row['title'], 100)}: {change}")
        if words := STATUS_WORDS.get(result["status"]):
            tell(words)
