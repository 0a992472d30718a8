"""What the agent and a model exchange. Importing this does not import the openai SDK."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from dragoman.errors import DragomanError

Role = Literal["system", "user", "assistant", "tool"]


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: str  # a JSON object, unless the model's text was beyond repair


@dataclass
class Message:
    role: Role
    text: str
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str = ""  # the call that a tool message answers
    replay: dict[str, Any] = field(default_factory=dict)  # JSON that only the model which wrote it gets back


@dataclass
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class Reply:
    message: Message
    reasoning: str = ""
    prompt_tokens: int = 0  # 0 where the server does not say
    completion_tokens: int = 0
    cut_short: bool = False


class ProviderError(DragomanError):
    """The endpoint failed. The message gives its own cause and the next step, never the key."""


class RateLimited(ProviderError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ContextOverflow(ProviderError):
    """The prompt did not fit: the server refused it, or silently dropped part of it."""

    def __init__(self, message: str, limit: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit


# Local models' tokenisers spend a token on each digit and most signs, and split names at changes of case.
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}| {2,8}| (?=\d|[0-9a-fA-F]{2}\b)|[^ ]")
_HEX_RUN = re.compile(r"[0-9a-fA-F]{8,}")
_MESSAGE_TOKENS = 6
_CALL_TOKENS = 16
_TOOL_PREAMBLE_TOKENS = 100


def estimate_text_tokens(text: str) -> int:
    """Meant to err high, also for pseudo-C, hex dumps and CJK."""
    rest = _HEX_RUN.sub("", text)
    extra_bytes = len(text.encode(errors="replace")) - len(text)
    return len(text) - len(rest) + _TOKEN.subn("", rest)[1] + (extra_bytes + 1) // 2


def estimate_tokens(messages: Sequence[Message], tools: Sequence[ToolSchema] = ()) -> int:
    total = _TOOL_PREAMBLE_TOKENS if tools else 0
    for tool in tools:
        total += _CALL_TOKENS + estimate_text_tokens(f"{tool.name} {tool.description}")
        total += estimate_text_tokens(json.dumps(tool.parameters, separators=(",", ":"))) * 3 // 4  # `":"` is one
    for message in messages:
        total += _MESSAGE_TOKENS + estimate_text_tokens(message.text) + int(message.replay.get("tokens", 0))
        total += sum(_CALL_TOKENS + estimate_text_tokens(call.name + call.arguments) for call in message.calls)
    return total
