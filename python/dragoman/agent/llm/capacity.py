"""What a model can take: its server's own account, and signs that a prompt was silently cut."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dragoman.agent.llm.failures import Refusal
from dragoman.agent.llm.messages import Message, ProviderError, ToolSchema
from dragoman.agent.llm.transport import Json, Unreachable, fetch
from dragoman.endpoints import Endpoint
from dragoman.task import Task

SMALLEST_CONTEXT = 2048
_OLLAMA_SMALLEST_DEFAULT = 4096
_LEAST_CREDIBLE_COUNT = 512  # below this a server is reporting a placeholder, or only what was not cached
_METADATA_SECONDS = 4
_LISTED_SIZES = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]+")


@dataclass(frozen=True)
class Capacity:
    tokens: int = 0
    running: bool = False  # the size that the model is loaded with, not one from a catalogue
    provisional: bool = False  # ask again after a reply, when the model is loaded
    has_tools: bool = True


def ask_server(endpoint: Endpoint, task: Task) -> Capacity:
    """Asks only the endpoint's own host and port."""
    sources: list[tuple[str, Callable[[Json, str], Capacity | None]]] = [("models", _listed)]
    if endpoint.base_url.endswith("/v1"):
        sources += [("../props", _llama_cpp), ("../api/ps", _ollama), ("../api/v0/models", _lm_studio)]
    for route, read in sources:
        try:
            if found := read(fetch(endpoint, route, None, task, _METADATA_SECONDS), endpoint.model):
                return found
        except Unreachable:
            return Capacity(provisional=True)
        except Refusal, ProviderError, LookupError, TypeError, ValueError, AttributeError:
            continue  # it is some other kind of server
    return Capacity()


def looks_truncated(reported: int, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> bool:
    """Whether the server counted fewer tokens than even a thrifty tokeniser needs for this prompt."""
    if reported < _LEAST_CREDIBLE_COUNT:
        return False
    texts = [tool.description for tool in tools]
    for message in messages:
        texts += [message.text, *(call.arguments for call in message.calls)]
    text = " ".join(texts)
    fewest = min(_PIECE.subn("", text)[1] * 3 // 4, len(text) // 5)
    return fewest > max(reported, SMALLEST_CONTEXT)


def _entry(entries: list[Json], model: str) -> Json:
    names = (model.lower(), f"{model.lower()}:latest")
    return next((entry for entry in entries if str(entry.get("id") or entry.get("name")).lower() in names), {})


def _size(value: Any) -> int:
    return max(0, int(value or 0))


def _listed(listing: Json, model: str) -> Capacity | None:
    entry = _entry(listing["data"], model)
    size = next((_size(entry[name]) for name in _LISTED_SIZES if entry.get(name)), 0)
    return Capacity(size) if size else None


def _llama_cpp(props: Json, model: str) -> Capacity:
    # With a template that has no place for tools, it leaves them out of the prompt and reports no error.
    has_tools = props.get("chat_template_caps", {}).get("supports_tools", True)
    return Capacity(_size(props["default_generation_settings"]["n_ctx"]), running=True, has_tools=has_tools)


def _ollama(loaded: Json, model: str) -> Capacity:
    size = _size(_entry(loaded["models"], model).get("context_length"))
    return Capacity(size or _OLLAMA_SMALLEST_DEFAULT, running=bool(size), provisional=not size)


def _lm_studio(listing: Json, model: str) -> Capacity | None:
    entry = _entry(listing["data"], model)
    size = _size(entry.get("loaded_context_length"))
    return Capacity(size, running=bool(size), provisional=not size) if "state" in entry else None
