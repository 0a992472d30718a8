"""An answer that is being made. It belongs to the program, so it goes on while the window shows something else."""

from collections.abc import Callable

from dragoman.agent.llm.messages import ToolCall
from dragoman.agent.loop import Listener
from dragoman.agent.transcript import call_summary
from dragoman.store.chats import StoredMessage
from dragoman.task import Task
from dragoman.ui.programs import OpenProgram

_REASONING_SHOWN = 240


class Answering(Listener):
    def __init__(self, program: OpenProgram, chat: int, on_question: Callable[[StoredMessage], object]) -> None:
        self.chat = chat
        self.task = Task(self._progress)
        self.text = ""  # streamed, and not yet stored
        self.activity = "Working"
        self.reasoning = ""
        self.steps = 0
        self.is_in_tool = False
        self.watchers: set[Callable[[], None]] = set()  # called on the answering thread
        self._program = program
        self._on_question = on_question

    def streaming(self, text: str) -> None:
        self.text, self.activity, self.reasoning = text, "Writing", ""
        self._tell()

    def thinking(self, text: str) -> None:
        self.activity, self.reasoning = "Thinking", (self.reasoning + text)[-_REASONING_SHOWN:]
        self._tell()

    def calling(self, call: ToolCall) -> None:
        self.is_in_tool = True
        self.activity = f"Running {call_summary(call.name, call.arguments)}"
        self._tell()

    def stored(self, message: StoredMessage) -> None:
        self.chat, self.text, self.reasoning = message.chat, "", ""
        self.is_in_tool = False
        self.steps += bool(message.data.get("calls"))
        if message.role in ("user", "note"):
            self._on_question(message)
        self._program.changed()

    def rewound(self) -> None:
        self._program.changed()

    def _progress(self, message: str, done: int, total: int) -> None:
        self.activity = f"{message}: {done:,} of {total:,}" if total else message
        self._tell()

    def _tell(self) -> None:
        for watcher in list(self.watchers):
            watcher()
