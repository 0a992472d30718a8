"""How to talk to one model, as learnt from what its server says when it refuses a request."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dragoman.agent.llm.failures import Refusal
from dragoman.agent.llm.messages import Message
from dragoman.settings import Settings

_UNSUPPORTED = r"(not|n't) (\w+ )?(support|allow|permit|enabl)|unsupported|unrecognized|unknown|unexpected|forbidden"
_STALE = r"(invalid|corrupt|not valid|could not be).{0,40}(signature|decrypt)|signature.{0,20}(invalid|not valid)"
_NO_TOOLS = r"enable-auto-tool-choice|--jinja|no endpoints found that support tool|failed to (parse|build) grammar"


@dataclass(frozen=True)
class Dialect:
    blocking: bool = False
    responses: bool = False
    text_tools: bool = False
    text_history: bool = False  # past calls are refused when no tools are offered
    no_system_role: bool = False
    effort_none: bool = False  # tools are refused unless reasoning is switched off
    needs_reasoning_field: bool = False
    needs_signature: bool = False
    omitted: frozenset[str] = frozenset()  # parameters and replayed fields
    stale: frozenset[str] = frozenset()  # digests of replay data that the provider no longer accepts

    def under(self, options: Settings) -> Dialect:
        """What the user has set outranks what was learnt."""
        return replace(
            self,
            blocking={"true": False, "false": True}.get(options.llm_stream, self.blocking),
            responses={"chat": False, "responses": True}.get(options.llm_api, self.responses),
            text_tools={"native": False, "text": True}.get(options.tool_protocol, self.text_tools),
        )

    def adapted(
        self, refusal: Refusal, options: Settings, messages: Sequence[Message], has_tools: bool
    ) -> Dialect | None:
        """The next dialect to try, or None if the refusal is not about how we asked."""
        for change in self._remedies(refusal, options, messages, has_tools):
            if (candidate := change.under(options)) != self:
                return candidate
        return None

    def _remedies(
        self, refusal: Refusal, options: Settings, messages: Sequence[Message], has_tools: bool
    ) -> list[Dialect]:
        def says(pattern: str) -> bool:
            return bool(re.search(pattern, refusal.details, re.IGNORECASE))

        if not refusal.is_incompatibility:  # llama.cpp alone reports a want of tools as a server error
            return [replace(self, text_tools=True)] if refusal.status == 500 and says(_NO_TOOLS) else []
        remedies = []
        if self.responses and refusal.status in (404, 405) and options.llm_api == "auto":
            remedies.append(replace(self, responses=False, effort_none=True))
        if says("/responses|responses api") and not self.responses and not self.effort_none:
            remedies += [replace(self, responses=True), replace(self, effort_none=True)]
        if says(f"{_STALE}|invalid_encrypted_content"):
            stale = self.stale | {replay_digest(message) for message in messages if message.replay}
            remedies.append(replace(self, stale=stale, needs_signature=says("thought") and not self.responses))
        elif says("thought.signature"):
            remedies.append(replace(self, needs_signature=True))
        if says("reasoning_content") and says("missing|must be passed|required"):
            remedies.append(replace(self, needs_reasoning_field=True))
        replayed = {name for message in messages for name in message.replay.get("fields", ())}
        optional = ["include", "encrypted_content"] if self.responses else ["stream_options", "include_usage"]
        optional += ["reasoning_effort", "reasoning.effort"] if options.reasoning_effort else []
        if named := {name for name in (*optional, *replayed) if says(rf"\b{re.escape(name)}\b")}:
            remedies.append(replace(self, omitted=self.omitted | named))
        if says(_UNSUPPORTED) and options.reasoning_effort and says("thinking|reasoning"):
            remedies.append(replace(self, omitted=self.omitted | {"reasoning_effort"}))
        if says(r"\bstream(ing|ed)?\b"):
            return [*remedies, replace(self, blocking=True)]
        if says(_UNSUPPORTED) and says("system (role|message|prompt)|'system'|developer instruction"):
            remedies.append(replace(self, no_system_role=True))
        if has_tools and (
            says(_NO_TOOLS) or (says(_UNSUPPORTED) and says(r"\b(tools?|function.calling)\b(?![\[.]\d)"))
        ):
            remedies.append(replace(self, text_tools=True))
        if not has_tools and says("tool") and any(message.calls for message in messages):
            remedies.append(replace(self, text_history=True))
        return [*remedies, replace(self, blocking=True)]

    def allows(self, *names: str) -> bool:
        return self.omitted.isdisjoint(names)


def replay_digest(message: Message) -> str:
    return hashlib.sha256(json.dumps(message.replay, sort_keys=True).encode()).hexdigest()
