import contextlib
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Option

from dragoman.agent import commands
from dragoman.agent.conversation import Conversation, outcome, parse_steps
from dragoman.agent.place import Place
from dragoman.cli.answers import At, Printer, Steps, place_at, step_budget
from dragoman.cli.commands.edits import parse_ids
from dragoman.cli.output import emit, reporting, tell
from dragoman.cli.program import with_location
from dragoman.edits import log, review
from dragoman.engine.projects import ProgramLocation
from dragoman.errors import DragomanError, InputError
from dragoman.server.window import open_workspace
from dragoman.store.chats import StoredMessage
from dragoman.text import one_line
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.workspace.base import Workspace

_OWN_COMMANDS = {
    "at": "Move the cursor to a name or address",
    "edits": "List the pending edits",
    "apply": "Apply edits by id, or all",
    "reject": "Reject edits by id, or all",
    "revert": "Revert edits by id",
    "quit": "Leave",
}


@with_location
def command(
    location: ProgramLocation,
    at: At = "",
    steps: Steps = None,
    chat: Annotated[int | None, Option(min=1, max=1 << 40, help="Go on with this chat.")] = None,
) -> None:
    """Chat in the terminal. /help lists the commands; Ctrl+C stops an answer, and Ctrl+D leaves."""
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - gives `input` editing and history
    with reporting() as task:
        workspace = open_workspace(location, task)
    with contextlib.closing(workspace):
        terminal = _Terminal(
            workspace, chat and workspace.store.chats.get(chat).id, place_at(workspace, at), step_budget(steps)
        )
        tell(f"Ask about {one_line(workspace.facts.about['name'])}. /help lists the commands.")
        while (line := _read("> ")) is not None and commands.split(line)[0] not in ("quit", "exit"):
            try:
                if line.strip():
                    terminal.handle(line)
            except DragomanError as error:
                tell(str(error))


def _read(prompt: str) -> str | None:
    try:
        return input(prompt if sys.stdin.isatty() else "").removeprefix("\ufeff")
    except EOFError, KeyboardInterrupt:
        return None


class _Terminal:
    def __init__(self, workspace: Workspace, chat: int | None, place: Place, steps: int | None) -> None:
        self._workspace = workspace
        self._chat = chat
        self._place = place
        self._steps = steps

    def handle(self, line: str) -> None:
        name, rest = commands.split(line)
        chats = self._workspace.store.chats
        match name:
            case "help":
                tell(
                    "\n".join(f"/{word:26} {text}" for word, text in (commands.descriptions() | _OWN_COMMANDS).items())
                )
            case "new":
                self._chat = None
            case "at":
                self._place = place_at(self._workspace, rest)
            case "steps":
                self._steps = parse_steps(rest)
            case "edits":
                self._show(log.rows(self._workspace, log.with_status(self._workspace, "pending")))
            case "apply" | "reject" | "revert":
                self._decide(name, rest)
            case "query":
                with reporting() as task:
                    emit(registry.find("search_binary")(Call(self._workspace, task), {"query": rest}), False)
            case "note":
                self._converse(lambda conversation: conversation.note(rest, self._place))
            case "continue":
                self._converse(Conversation.resume)
            case "retry":
                self._converse(Conversation.retry)
            case "investigate":
                self._converse(lambda conversation: conversation.investigate(rest, self._place))
            case "conclude":
                self._converse(Conversation.conclude)
                tell(f"Back in: {chats.get(self._chat or 0).title}")
            case _:
                self._converse(lambda conversation: conversation.ask(line, self._place))

    def _converse(self, act: Callable[[Conversation], StoredMessage]) -> None:
        printer = Printer(self._workspace)
        with reporting() as task:
            message = act(Conversation(self._workspace, self._chat, task, printer, self._steps))
        self._chat = message.chat
        if message.role == "conclusion":
            emit(message.text, False)
        if message.role != "assistant":
            return
        printer.finish(message)
        result = outcome(self._workspace, message)
        if "error" in result:
            raise DragomanError(result["error"])
        if result["proposals"]:
            tell("Confirm with /apply ID or /apply all; turn down with /reject.")

    def _decide(self, verb: str, chosen: str) -> None:
        workspace = self._workspace
        if chosen.lower().lstrip("-") == "all" and verb != "revert":
            plain, protected = review.apply_all_ids(workspace)
            ids = plain if verb == "apply" else plain + protected
        elif not (ids := parse_ids(chosen)):
            raise InputError(f"Give the ids of the edits, as in /{verb} 1 2. /edits lists them.")
        with reporting() as task:
            decide = {"apply": review.apply, "revert": review.revert}.get(verb)
            self._show(decide(workspace, ids, task) if decide else review.reject(workspace, ids, "", task))

    @staticmethod
    def _show(rows: list[log.EditRow]) -> None:
        emit(
            [{key: row.get(key) for key in ("id", "status", "title", "before", "after")} for row in rows]
            or "No edits.",
            False,
        )
