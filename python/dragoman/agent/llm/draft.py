"""A reply while it arrives: answer, thinking and calls are told apart, and listeners see only the first two."""

import json
import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dragoman.agent.llm.arguments import repaired
from dragoman.agent.llm.messages import Message, Reply, ToolCall, ToolSchema, estimate_text_tokens
from dragoman.agent.llm.text_calls import MARKERS, extract_calls

Listener = Callable[[str], object]

_THINKING = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
_BARE_CALL_OPENINGS = ("{", "[{", "```json", "```\n{", "```xml", "```tool")


@dataclass
class DraftCall:
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)  # replayed with the call


class Draft:
    def __init__(self, tools: Sequence[ToolSchema], on_text: Listener | None, on_reasoning: Listener | None) -> None:
        self.calls: list[DraftCall] = []
        self.replay: dict[str, Any] = {}
        self.prompt_tokens = 0
        self.completion_tokens = 0
        self.recognised = False  # anything in the API's own shape has arrived
        self.finished = False
        self.cut_short = False
        self._tools = tools
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self._untold: list[tuple[Listener, str]] = []
        self._shown: list[str] = []
        self._reasoning: list[str] = []
        self._undecided = ""  # might be the start of a tag
        self._thinking_until = ""
        self._withheld: list[str] = []  # from where a call may begin, to the end

    @property
    def has_output(self) -> bool:
        return bool(self._shown or self._reasoning or self._withheld or self._undecided or self.calls)

    def add_reasoning(self, text: str) -> None:
        if text:
            self._reasoning.append(text)
            if self._on_reasoning:
                self._untold.append((self._on_reasoning, text))

    def add_text(self, text: str) -> None:
        if self._withheld:
            self._withheld.append(text)
            return
        text, self._undecided = self._undecided + text, ""
        if not self._shown:
            text = self._after_thinking(text)
        if not text or not self._tools:
            self._show(text)
            return
        starts = [text.find(marker) for marker in MARKERS if marker in text]
        if not self._shown and text.startswith(_BARE_CALL_OPENINGS):
            starts.append(0)
        if starts:
            self._withheld.append(text[min(starts) :])
            self._show(text[: min(starts)])
        else:
            self._show(self._keep_back(text, MARKERS))

    def tell_listeners(self) -> None:
        """Apart from parsing, so that a listener's fault is not taken for the provider's."""
        untold, self._untold = self._untold, []
        for listener, text in untold:
            listener(text)

    def reply(self, history: Sequence[Message], origin: dict[str, str]) -> Reply:
        text = self._final_text()
        self.tell_listeners()
        taken = {call.id for message in history for call in message.calls}
        calls, extras = [], {}
        for made in self.calls if self._tools and self.finished else []:
            # Nine letters and digits suit the strictest chat templates.
            call_id = made.id if made.id and made.id not in taken else secrets.token_hex(5)[:9]
            taken.add(call_id)
            arguments = "".join(made.fragments)
            # Closing the brackets of a call that ran out of tokens would pass off a part as the whole.
            calls.append(
                ToolCall(call_id, made.name or "unnamed", arguments if self.cut_short else repaired(arguments))
            )
            if made.extra:
                extras[call_id] = made.extra
        replay = self.replay | ({"calls": extras} if extras else {})
        reasoning = "".join(self._reasoning).strip()
        if replay:
            size = estimate_text_tokens(reasoning) if calls else 0  # templates drop it from finished turns
            replay = {"tokens": size, **json.loads(json.dumps(replay)), **origin}
        message = Message("assistant", text, calls, replay=replay)
        return Reply(
            message, reasoning, self.prompt_tokens, self.completion_tokens, self.cut_short or not self.finished
        )

    def _final_text(self) -> str:
        if self._thinking_until:
            self.add_reasoning(self._undecided)
            self._undecided = ""
        shown = "".join(self._shown)
        text = shown + self._undecided + "".join(self._withheld)
        # Some templates write the opening tag themselves, so that only the closing one arrives.
        closing = re.search(r"(?m)^</think>|</think>$", text)
        if closing and not self._reasoning and not re.search("<think>|```", text[: closing.start()]):
            self.add_reasoning(text[: closing.start()])
            text = text[closing.end() :].lstrip()
        if self._tools and not self.calls and not self.cut_short:
            text, written = extract_calls(text, self._tools)
            self.calls = [DraftCall(name=call.name, fragments=[call.arguments]) for call in written]
        if text.startswith(shown):
            self._show(text[len(shown) :])
        return text

    def _after_thinking(self, text: str) -> str:
        """Only a block that opens the reply is thinking; a later tag may be quoted from the binary."""
        while True:
            if self._thinking_until:
                thought, closed, rest = text.partition(self._thinking_until)
                self.add_reasoning(thought if closed else self._keep_back(thought, [self._thinking_until]))
                if not closed:
                    return ""
                text, self._thinking_until = rest, ""
            text = text.lstrip()
            if opening := next(filter(text.startswith, _THINKING), None):
                text, self._thinking_until = text.removeprefix(opening), _THINKING[opening]
            elif any(tag.startswith(text) for tag in (*_THINKING, *_BARE_CALL_OPENINGS)):
                self._undecided = text
                return ""
            else:
                return text

    def _keep_back(self, text: str, tags: Iterable[str]) -> str:
        size = max((n for tag in tags for n in range(1, len(tag)) if text.endswith(tag[:n])), default=0)
        self._undecided = text[len(text) - size :]
        return text[: len(text) - size]

    def _show(self, text: str) -> None:
        if text:
            self._shown.append(text)
            if self._on_text:
                self._untold.append((self._on_text, text))
