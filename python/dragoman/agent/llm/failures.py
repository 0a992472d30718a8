"""A provider's failure, turned into its cause and the user's next step."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from dragoman.agent.llm.messages import ContextOverflow, ProviderError, RateLimited
from dragoman.endpoints import Endpoint, key_advice

_MAX_CAUSE = 600
_MAX_BODY = 20_000
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context|maximum (context|prompt|model) length|(prompt|input) (is )?too long"
    r"|(exceed|overflow|greater than|longer than|larger than).{0,60}context|context.{0,40}(exceed|overflow)"
    r"|input token count.{0,40}exceeds|too large for model",
    re.IGNORECASE,
)
_LIMIT = re.compile(
    r"(?:n_ctx\W{1,3}|context (?:length|size|window|limit)(?: is| of)?(?: only)?\W{1,3}|tokens > |limit of "
    r"|(?:model|prompt) length (?:of|is) |tokens allowed \(|model with )(\d[\d,]{2,10})",
    re.IGNORECASE,
)
MORE_CONTEXT = "Start a new chat, or give the model a larger context in its server."


class Refusal(Exception):
    """An error status, or an error inside a reply. The status is 0 where the provider gave none."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        self.status = status
        self.headers = headers or {}
        self.cause = _cause(body)
        self.details = f"{self.cause} {json.dumps(body)[:_MAX_BODY]}"  # with codes and parameter names

    @classmethod
    def within_reply(cls, error: Any) -> Refusal:
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return cls(int(code) if re.fullmatch(r"[45]\d\d", code) else 429 if "rate_limit" in code else 0, error)

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.status not in (401, 403, 429) and bool(_OVERFLOW.search(self.details)))

    @property
    def is_incompatibility(self) -> bool:
        return self.status in (400, 404, 405, 422) and not self.is_overflow

    def explained(self, endpoint: Endpoint) -> ProviderError:
        status = f"HTTP {self.status}" if self.status else "an error"
        opening = f"{endpoint.label} answered with {status}: {printable(self.cause, endpoint) or 'no reason given'}."
        if self.is_overflow:
            limit = _LIMIT.search(self.details)
            return ContextOverflow(f"{opening} {MORE_CONTEXT}", int(limit[1].replace(",", "")) if limit else None)
        if self.status == 429 and "insufficient_quota" not in self.details:
            wait = self._retry_after()
            when = "shortly" if wait is None else f"in {max(wait, 1):.0f} s"
            return RateLimited(f"{opening} Try again {when}.", wait)
        return ProviderError(f"{opening} {self._next_step(endpoint)}")

    def _next_step(self, endpoint: Endpoint) -> str:
        if 300 <= self.status < 400:
            target = printable(self.headers.get("location", "elsewhere").partition("?")[0], endpoint)
            return f"It redirects to {target}. Redirects are not followed; if you trust it, set that as the endpoint."
        if self.status in (401, 403) or re.search(r"(?i)api.key", self.cause):
            return key_advice(endpoint)
        if self.status in (402, 429):
            return "Check the account's credit with the provider."
        if self.status in (404, 405):
            return f"Check the model's name and the address {endpoint.base_url}; `dragoman setup` lists the models."
        if 400 <= self.status < 500:
            return "Check the model's settings with `dragoman setup`, or choose another model."
        return "Try again; if it persists, see the server's log or status page."

    def _retry_after(self) -> float | None:
        with suppress(KeyError, ValueError):
            return max(0.0, float(self.headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0.0, float(self.headers["retry-after"]))
        with suppress(KeyError, ValueError):
            return max(0.0, parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time())
        found = re.search(r"(?i)(?:again|retry) in (\d+(?:\.\d+)?) ?(ms|s)", self.cause)
        return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else None


def printable(text: str, endpoint: Endpoint) -> str:
    """One short line with no secret and no control character: servers echo what they are sent."""
    headers = [value.get_secret_value() for value in endpoint.options.extra_headers.values()]
    for secret in (endpoint.key, *headers, *(value.rpartition(" ")[2] for value in headers)):
        if secret:  # a placeholder key such as "x" is hidden only as a whole word
            text = re.sub(re.escape(secret) if len(secret) > 7 else rf"\b{re.escape(secret)}\b", "***", text)
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:_MAX_BODY]).split()).rstrip(".")
    return line if len(line) <= _MAX_CAUSE else line[:_MAX_CAUSE] + "…"


def _cause(body: Any, depth: int = 0) -> str:
    if body is None or depth > 8:
        return ""
    if isinstance(body, list):
        return "; ".join(_cause(item, depth + 1) for item in body[:3])
    if isinstance(body, dict):
        said = body.get("message") or body.get("error") or body.get("detail")
        metadata = body.get("metadata")
        upstream = metadata.get("raw") if isinstance(metadata, dict) else None  # where OpenRouter puts the real one
        return ": ".join(_cause(part, depth + 1) for part in (said, upstream) if part) or json.dumps(body)[:_MAX_BODY]
    text = str(body)[:_MAX_BODY].strip()
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return _cause(json.loads(text), depth + 1)
    return re.sub(r"<[^<>]*>", " ", text) if text.startswith("<") else text
