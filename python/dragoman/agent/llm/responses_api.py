"""The Responses wire format. The provider stores nothing, so reasoning comes back encrypted and is replayed."""

from dragoman.agent.llm.dialect import Dialect
from dragoman.agent.llm.draft import Draft, DraftCall
from dragoman.agent.llm.failures import Refusal
from dragoman.agent.llm.messages import Message, ToolSchema
from dragoman.agent.llm.transport import Json
from dragoman.endpoints import Endpoint


class ResponsesApi:
    route = "responses"

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._items: list[Json] = []
        self._streamed_text = False
        self._streamed_reasoning = False

    @staticmethod
    def request(messages: list[Message], tools: list[ToolSchema], endpoint: Endpoint, dialect: Dialect) -> Json:
        items = [item for message in messages for item in _items(message)]
        body: Json = {"model": endpoint.model, "input": items, "store": False}
        if tools:  # strict is the default here, and would make every optional argument required
            body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in tools]
        if not dialect.blocking:
            body["stream"] = True
        if dialect.allows("include", "encrypted_content"):
            body["include"] = ["reasoning.encrypted_content"]
        if endpoint.options.reasoning_effort and dialect.allows("reasoning_effort", "reasoning.effort"):
            body["reasoning"] = {"effort": endpoint.options.reasoning_effort}
        return body

    def read(self, event: Json) -> None:
        self._draft.recognised |= "type" in event or "output" in event
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._streamed_text = True
                self._draft.add_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._streamed_reasoning = True
                self._draft.add_reasoning(event["delta"])
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._finish(event["response"])
            case None if "output" in event:
                self._finish(event)

    def _finish(self, response: Json) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise Refusal.within_reply(response.get("error"))
        draft, usage = self._draft, response.get("usage") or {}
        draft.finished, draft.cut_short = True, response.get("status") == "incomplete"
        draft.prompt_tokens = int(usage.get("input_tokens") or 0)
        draft.completion_tokens = int(usage.get("output_tokens") or 0)
        draft.replay["items"] = []
        for item in response.get("output") or self._items:
            self._read_item(item)
        if draft.calls and (hidden := (usage.get("output_tokens_details") or {}).get("reasoning_tokens")):
            draft.replay["tokens"] = int(hidden)

    def _read_item(self, item: Json) -> None:
        draft = self._draft
        parts = [*(item.get("summary") or []), *(item.get("content") or [])]
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        if item["type"] == "reasoning":
            draft.add_reasoning("" if self._streamed_reasoning else text)
            if item.get("encrypted_content") or item.get("content"):  # a bare id refers to nothing stored
                draft.replay["items"].append({key: value for key, value in item.items() if key != "status"})
        elif item["type"] == "message":
            draft.add_text("" if self._streamed_text else text)
            draft.replay["message"] = {key: item[key] for key in ("id", "phase") if item.get(key)}
        elif item["type"] == "function_call":
            extra = {"id": item["id"]} if item.get("id") else {}
            draft.calls.append(DraftCall(item.get("call_id") or "", item["name"], [item.get("arguments") or ""], extra))


def _items(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    if message.role != "assistant":
        return [{"role": message.role, "content": message.text}]
    items = list(message.replay.get("items", []))
    # An item's id ties it to the reasoning before it, and is refused without that.
    call_ids = message.replay.get("calls", {}) if items else {}
    labels = {key: value for key, value in message.replay.get("message", {}).items() if items or key != "id"}
    if message.text:
        content = [{"type": "output_text", "text": message.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "status": "completed", "content": content, **labels})
    for call in message.calls:
        sent = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        items.append(sent | call_ids.get(call.id, {}))
    return items
