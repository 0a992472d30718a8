"""A conversation, put in the form that the strictest server accepts."""

from collections.abc import Sequence
from dataclasses import replace

from dragoman.agent.llm.arguments import is_json_object
from dragoman.agent.llm.dialect import Dialect, replay_digest
from dragoman.agent.llm.messages import Message, ToolSchema
from dragoman.agent.llm.text_calls import as_text, result_as_text
from dragoman.endpoints import Endpoint


def origin(endpoint: Endpoint) -> dict[str, str]:
    return {"endpoint": endpoint.base_url, "model": endpoint.model}


def sendable(
    messages: Sequence[Message], tools: Sequence[ToolSchema], endpoint: Endpoint, dialect: Dialect
) -> tuple[list[Message], list[ToolSchema]]:
    history = _paired([_replayable(message, endpoint, dialect) for message in messages])
    if dialect.text_tools or (dialect.text_history and not tools):
        history, tools = as_text(history, tools), []
    # LM Studio and others refuse a schema that lacks these two.
    schemas = [replace(tool, parameters={"type": "object", "properties": {}, **tool.parameters}) for tool in tools]
    return _alternating(history, dialect), schemas


def _replayable(message: Message, endpoint: Endpoint, dialect: Dialect) -> Message:
    is_ours = origin(endpoint).items() <= message.replay.items() and replay_digest(message) not in dialect.stale
    # One malformed call in the history makes llama.cpp fail every later request.
    calls = [call if is_json_object(call.arguments) else replace(call, arguments="{}") for call in message.calls]
    return replace(message, calls=calls, replay=message.replay if is_ours else {})


def _paired(messages: list[Message]) -> list[Message]:
    """Every call is followed by its result, though Stop or trimming may have removed either."""
    paired: list[Message] = []
    waiting: list[str] = []
    for message in [*messages, None]:
        if message and message.role == "tool" and message.call_id in waiting:
            waiting.remove(message.call_id)
            paired.append(message)
            continue
        paired += [Message("tool", "No result: this call was not run.", call_id=call_id) for call_id in waiting]
        if message:
            waiting = [call.id for call in message.calls]
            paired.append(result_as_text(message) if message.role == "tool" else message)
    return paired


def _alternating(messages: list[Message], dialect: Dialect) -> list[Message]:
    """Many chat templates take one system message, at the front, and no two turns in a row from the user."""
    merged: list[Message] = []
    for message in messages:
        if message.role == "assistant" and not (message.text or message.calls):
            continue
        if message.role == "system" and (dialect.no_system_role or (merged and merged[-1].role != "system")):
            message = replace(message, role="user")
        if merged and merged[-1].role == message.role and message.role in ("system", "user"):
            merged[-1] = replace(message, text=f"{merged[-1].text}\n\n{message.text}")
        else:
            merged.append(message)
    return merged
