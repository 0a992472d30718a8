"""The Chat Completions wire format, with the liberties that compatible servers take."""

import json
from typing import Any

from dragoman.agent.llm.arguments import is_json_object
from dragoman.agent.llm.dialect import Dialect
from dragoman.agent.llm.draft import Draft, DraftCall
from dragoman.agent.llm.failures import Refusal
from dragoman.agent.llm.messages import Message, ToolSchema
from dragoman.agent.llm.transport import Json
from dragoman.endpoints import Endpoint

_STANDARD_FIELDS = {"role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio", "index"}
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
# Gemini's stand-in for the signature of a call that it did not make itself.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatApi:
    route = "chat/completions"

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._open_calls: dict[object, DraftCall] = {}

    @staticmethod
    def request(messages: list[Message], tools: list[ToolSchema], endpoint: Endpoint, dialect: Dialect) -> Json:
        """No token limit, temperature, tool_choice or response_format: some server refuses each of them."""
        body: Json = {"model": endpoint.model, "messages": [_message(message, dialect) for message in messages]}
        if tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in tools]
        if not dialect.blocking:
            body["stream"] = True
            if dialect.allows("stream_options", "include_usage"):
                body["stream_options"] = {"include_usage": True}
        effort = "none" if tools and dialect.effort_none else endpoint.options.reasoning_effort
        if effort and dialect.allows("reasoning_effort"):
            body["reasoning_effort"] = effort
        return body

    def read(self, event: Json) -> None:
        draft = self._draft
        if usage := event.get("usage"):
            counted = int(usage.get("prompt_tokens") or 0)
            cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            draft.prompt_tokens = counted + cached if cached > counted else counted  # some gateways count them apart
            draft.completion_tokens = int(usage.get("completion_tokens") or 0)
        for choice in (event.get("choices") or [])[:1]:
            finish = choice.get("finish_reason")
            if choice.get("error") or finish == "error":
                raise Refusal.within_reply(choice.get("error") or "the model failed while it wrote")
            draft.recognised = True
            self._read_message(choice.get("delta") or choice.get("message") or {}, is_whole=not choice.get("delta"))
            if finish == "content_filter" and not draft.has_output:
                raise Refusal(0, "its content filter withheld the reply")
            if finish:
                draft.finished = True
                draft.cut_short = finish in ("length", "max_tokens", "content_filter")

    def _read_message(self, part: Json, is_whole: bool) -> None:
        draft = self._draft
        thoughts = [part[name] for name in _REASONING_FIELDS if isinstance(part.get(name), str) and part[name]]
        draft.add_reasoning(thoughts[0] if thoughts else _joined(part.get("reasoning_details")))
        content = part.get("content") or part.get("refusal") or ""
        for block in content if isinstance(content, list) else [{"text": content}]:
            draft.add_reasoning(_joined(block.get("thinking")))
            draft.add_text(block.get("text") or "")
        legacy = [{"function": part["function_call"]}] if part.get("function_call") else []
        for piece in part.get("tool_calls") or legacy:
            self._read_call(piece, is_whole)
        for name, value in part.items():
            if name not in _STANDARD_FIELDS and value is not None:
                _merge(draft.replay.setdefault("fields", {}), name, value)

    def _read_call(self, piece: Json, is_whole: bool) -> None:
        function = piece.get("function") or {}
        name, call_id, index = function.get("name") or "", str(piece.get("id") or ""), piece.get("index") or 0
        call = self._open_calls.get(index)
        # Some servers number every call 0 or not at all; others repeat the name or change the id in each fragment.
        if call is None or is_whole or (name and call.name and _is_another(call, name, call_id, function)):
            call = self._open_calls[index] = DraftCall()
            self._draft.calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        if (arguments := function.get("arguments")) is not None:
            call.fragments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.extra |= {
            key: value for key, value in piece.items() if value and key not in ("id", "index", "type", "function")
        }


def _is_another(call: DraftCall, name: str, call_id: str, function: Json) -> bool:
    if name != call.name or (call_id and call.id and call_id != call.id):
        return True
    return bool(function.get("arguments")) and is_json_object("".join(call.fragments))


def _joined(blocks: Any) -> str:
    if isinstance(blocks, list):
        return "".join(block.get("text") or block.get("summary") or "" for block in blocks)
    return blocks if isinstance(blocks, str) else ""


def _merge(fields: Json, name: str, value: Any) -> None:
    if name in _REASONING_FIELDS and isinstance(value, str):
        fields[name] = fields.get(name, "") + value
    elif isinstance(value, list):
        for block in value:
            _append_block(fields.setdefault(name, []), block)
    elif isinstance(value, dict):
        fields.setdefault(name, {}).update(value)
    else:
        fields[name] = value


def _append_block(blocks: list[Any], block: Any) -> None:
    """OpenRouter streams a signed reasoning block in fragments, and the signature covers the whole."""
    key = (
        {"reasoning.text": "text", "reasoning.summary": "summary"}.get(block.get("type", ""))
        if isinstance(block, dict)
        else None
    )
    if key and blocks and all(blocks[-1].get(same) == block.get(same) for same in ("type", "index")):
        text = (blocks[-1].get(key) or "") + (block.get(key) or "")
        blocks[-1] |= {name: value for name, value in block.items() if value} | {key: text}
    else:
        blocks.append(block)


def _message(message: Message, dialect: Dialect) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    sent: Json = {"role": message.role, "content": message.text}
    if message.role == "assistant":
        sent |= {name: value for name, value in message.replay.get("fields", {}).items() if dialect.allows(name)}
        if dialect.needs_reasoning_field:
            sent.setdefault("reasoning_content", "")
    if message.calls:
        extras = {} if "items" in message.replay else message.replay.get("calls", {})
        sent["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | extras.get(call.id, {})
            for call in message.calls
        ]
        if dialect.needs_signature:
            sent["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
    return sent
