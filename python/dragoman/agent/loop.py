"""One answer: model and tools take turns until the model stops calling, or its steps run out."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from dragoman.agent import context
from dragoman.agent.calls import run_call
from dragoman.agent.grounding import Shown
from dragoman.agent.llm.client import ModelClient
from dragoman.agent.llm.messages import ContextOverflow, Reply, ToolCall, ToolSchema, estimate_tokens
from dragoman.agent.prompting import prompt
from dragoman.agent.turns import Turn, turns_of
from dragoman.analysis.overview import limits
from dragoman.edits import log
from dragoman.endpoints import Endpoint
from dragoman.errors import Cancelled, DragomanError
from dragoman.evidence.context import notebook_context
from dragoman.facts.summary import summary
from dragoman.inputs import parse_json
from dragoman.scripts.active import active_tools
from dragoman.scripts.library import usual_name
from dragoman.store.chats import StoredMessage
from dragoman.task import Task
from dragoman.workspace.base import Workspace

_MOST_CALLS_AT_ONCE = 64
_MOST_OVERFLOWS = 4
_MOST_DECISIONS = 12
# In a small context, the rest would leave no room for what these return.
_ESSENTIAL_TOOLS = ("search_binary", "get_function", "get_data_dump", "edit_binary", "search_extended_tool_output")
_LIBRARY_TOOLS = ("register_tool", "search_tool_library")
_NO_PARTIAL_ANSWER = "The step budget ran out before there was an answer. Continue to go on from here."


class Listener:
    """Hears of an answer as it is made, on the thread that makes it."""

    def streaming(self, text: str) -> None:
        """The whole of the reply so far."""

    def thinking(self, text: str) -> None:
        """More of the model's reasoning."""

    def calling(self, call: ToolCall) -> None: ...

    def stored(self, message: StoredMessage) -> None:
        """It is on disk, and replaces whatever was streamed."""

    def rewound(self) -> None:
        """An edit or a retry has taken messages off the branch."""


@dataclass
class _Usage:
    prompt: int = 0
    completion: int = 0
    estimated: bool = False


def _registered_in(turn: Turn) -> set[str]:
    return {
        usual_name(parse_json(result.data["arguments"])["name"])
        for result in turn.results
        if result.data["name"] in ("register_tool", "create_scripted_tool") and not result.data.get("failed")
    }


class Loop:
    def __init__(self, workspace: Workspace, chat: int, endpoint: Endpoint, task: Task, listener: Listener) -> None:
        self._workspace = workspace
        self._chat = chat
        self._client = ModelClient(endpoint)
        self._task = task
        self._listener = listener
        self._usage = _Usage()
        self._streamed = ""
        self.shown = Shown(workspace.facts)

    def answer(self, steps: int, opening: list[tuple[str, dict[str, Any]]]) -> StoredMessage:
        """Whatever happens, the chat ends in a stored message that says so."""
        try:
            self._run([ToolCall(f"opening_{n}", name, json.dumps(given)) for n, (name, given) in enumerate(opening)])
            for _ in range(steps):
                reply = self.request()
                if not reply.message.calls:
                    return self._finish(reply)
                calls = reply.message.calls[:_MOST_CALLS_AT_ONCE]
                self._store(reply.message.text, calls=list(map(asdict, calls)), **self._kept(reply))
                self._run(calls)
            reply = self.request(prompt("wrap_up"))
            return self._end(reply.message.text or _NO_PARTIAL_ANSWER, "max_turns")
        except Cancelled:
            return self._end(self._streamed, "stopped")
        except DragomanError as error:
            return self._end(self._streamed, "error", error=str(error))

    def request(self, closing: str = "") -> Reply:
        """With `closing`, an instruction to sum up, the model gets no tools."""
        endpoint = self._client.endpoint
        self._workspace.check_allowed(endpoint.host, endpoint.is_local)
        turns = self._turns()
        system = prompt("system", program=summary(self._workspace.facts), limits=limits(self._workspace.facts))
        self._task.progress(f"Asking {endpoint.label}")
        size = self._client.context_tokens(self._task)
        for attempt in range(_MOST_OVERFLOWS):
            tools = [] if closing else self._tools(turns[-1], size)
            sent = context.fit(system, turns, self._extras(turns[-1], size), closing, tools, size)
            self._streamed = ""
            try:
                reply = self._client.complete(sent.messages, tools, self._task, self._stream, self._listener.thinking)
                break
            except ContextOverflow:
                if attempt == _MOST_OVERFLOWS - 1:
                    raise
                known = self._client.context_tokens(self._task)
                size = known if known < size else size * 4 // 5  # its tokeniser is less thrifty than the estimate
        self.shown.add(sent.evidence)
        self._usage.estimated |= not reply.prompt_tokens
        self._usage.prompt += reply.prompt_tokens or estimate_tokens(sent.messages, tools)
        self._usage.completion += reply.completion_tokens or estimate_tokens([reply.message])
        return reply

    def _turns(self) -> list[Turn]:
        return turns_of(self._workspace.store.chats.branch(self._chat))

    def _tools(self, turn: Turn, size: int) -> list[ToolSchema]:
        """Where not all fit, those registered for this question go last, and before them the way to more."""
        active = active_tools(self._workspace, self._chat)
        tools = {tool.name: ToolSchema(tool.name, tool.description, tool.parameters) for tool in active}
        registered = _registered_in(turn)
        spare = [name for name in tools if name not in _ESSENTIAL_TOOLS]
        spare.sort(key=lambda name: (name not in registered, name not in _LIBRARY_TOOLS))
        while spare and estimate_tokens([], list(tools.values())) > context.prompt_room(size) // 2:
            del tools[spare.pop()]
        return sorted(tools.values(), key=lambda tool: tool.name not in _ESSENTIAL_TOOLS)

    def _extras(self, turn: Turn, size: int) -> str:
        """What is true now, and so is not kept with the question."""
        workspace, question = self._workspace, turn.question
        at = workspace.facts.addresses.find_stored(question.location or "")
        function = None if at is None else workspace.facts.function_containing(at)
        notebook = notebook_context(workspace, question.text, function and function.address, min(600, size // 20))
        decisions = log.rows(workspace, log.last_decided(workspace, min(_MOST_DECISIONS, max(1, size // 1000))))
        place, mentions = question.data.get("place"), question.data.get("mentions", [])
        return prompt("question", place=place, mentions=mentions, notebook=notebook, decisions=decisions)

    def _stream(self, more: str) -> None:
        self._streamed += more
        self._listener.streaming(self._streamed)

    def _run(self, calls: list[ToolCall]) -> None:
        results = self._turns()[-1].results if calls else []
        for call in calls:
            self._task.check()
            self._listener.calling(call)
            results.append(run_call(self._workspace, self._chat, call, results, self._task))
            self._listener.stored(results[-1])

    @staticmethod
    def _kept(reply: Reply) -> dict[str, Any]:
        return {"replay": reply.message.replay, "reasoning": reply.reasoning}

    def _finish(self, reply: Reply) -> StoredMessage:
        if not reply.message.text.strip():
            cause = "ran out of tokens before it answered" if reply.cut_short else "sent an empty answer"
            return self._end("", "error", error=f"{self._client.endpoint.label} {cause}. Retry, or ask in other words.")
        return self._end(reply.message.text, "cut_short" if reply.cut_short else "complete", **self._kept(reply))

    def _end(self, text: str, status: str, **data: Any) -> StoredMessage:
        return self._store(text, status=status, tokens=asdict(self._usage), model=self._client.endpoint.label, **data)

    def _store(self, text: str, **data: Any) -> StoredMessage:
        self._streamed = ""
        data = {key: value for key, value in (data | {"citations": self.shown.check(text)}).items() if value}
        message = self._workspace.store.chats.append(
            self._chat, "assistant", text, self._turns()[-1].question.location, **data
        )
        self._listener.stored(message)
        return message
