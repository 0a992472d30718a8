"""One model behind any OpenAI-compatible endpoint."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from dragoman.agent.llm import capacity, history
from dragoman.agent.llm.chat_api import ChatApi
from dragoman.agent.llm.dialect import Dialect
from dragoman.agent.llm.draft import Draft, Listener
from dragoman.agent.llm.failures import MORE_CONTEXT, Refusal, printable
from dragoman.agent.llm.messages import ContextOverflow, Message, ProviderError, Reply, ToolSchema, estimate_tokens
from dragoman.agent.llm.responses_api import ResponsesApi
from dragoman.agent.llm.transport import DONE, Dropped, exchange, fetch
from dragoman.endpoints import Endpoint
from dragoman.errors import InputError
from dragoman.task import Task

_DEFAULT_LOCAL_CONTEXT = 32_768
_DEFAULT_REMOTE_CONTEXT = 128_000
_MAX_ATTEMPTS = 8
_EMBEDDING_BATCH = 64


@dataclass
class _Learnt:
    """Each field is replaced whole, so threads need no lock: a lost update is only learnt again."""

    dialect: Dialect = field(default_factory=Dialect)
    stated: capacity.Capacity | None = None
    limit: int = 0
    largest_prompt: int = 0


_learnt: dict[tuple[str, str], _Learnt] = {}


class ModelClient:
    """Cheap to make and safe to share. What it learns about a model lasts for the process."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._learnt = _learnt.setdefault((endpoint.base_url, endpoint.model), _Learnt())

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema],
        task: Task,
        on_text: Listener | None = None,
        on_reasoning: Listener | None = None,
    ) -> Reply:
        """Listeners run on this thread. The reply's text is final, and may omit some of what they were shown."""
        options = self.endpoint.options
        first = dialect = self._dialect(task)
        tried = {dialect}
        while True:
            draft = Draft(tools, on_text, on_reasoning)
            try:
                self._receive(draft, messages, tools, dialect, task)
                break
            except Refusal as refusal:
                adapted = None if draft.has_output else dialect.adapted(refusal, options, messages, bool(tools))
                if adapted is None or adapted in tried or len(tried) == _MAX_ATTEMPTS:
                    raise self._failure(refusal, messages, tools) from None
                tried.add(dialect := adapted)
        self._remember(first, dialect)
        self._check_nothing_dropped(draft.prompt_tokens, messages, tools, task)
        reply = draft.reply(messages, history.origin(self.endpoint))
        task.check()
        if not (draft.finished or reply.message.text):
            raise ProviderError(f"{self.endpoint.label} stopped before its reply was complete. Try again.")
        return reply

    def context_tokens(self, task: Task | None = None) -> int:
        """How many tokens a prompt and its reply may take together. It can change after any request."""
        default = _DEFAULT_LOCAL_CONTEXT if self.endpoint.is_local else _DEFAULT_REMOTE_CONTEXT
        known = self.endpoint.options.context_tokens or self._learnt.limit
        return known or self._stated(task or Task()).tokens or default

    def list_models(self, task: Task) -> list[str]:
        with self._explaining():
            listed = fetch(self.endpoint, "models", None, task, min(30, self.endpoint.options.llm_timeout))["data"]
            return sorted({printable(entry["id"], replace(self.endpoint, key="")) for entry in listed or []})

    def test_connection(self, task: Task) -> str:
        """Make one small request, with a tool on offer, and say how the model will be used."""
        self._learnt.stated, self._learnt.limit = None, 0  # the user may just have reconfigured the server
        self.complete([Message("user", "Reply with only the word OK.")], [ToolSchema("wait", "Do nothing.", {})], task)
        dialect = self._dialect(task)
        is_known = self.endpoint.options.context_tokens or self._stated(task).tokens
        return (
            f"{self.endpoint.label} answers: {'whole' if dialect.blocking else 'streamed'} replies, "
            f"{'tools as text' if dialect.text_tools else 'native tools'}, "
            f"a context of {self.context_tokens(task):,} tokens{'' if is_known else ' (assumed)'}."
        )

    def embed(self, texts: Sequence[str], task: Task) -> list[list[float]]:
        if not (model := self.endpoint.options.embedding_model):
            raise InputError("No embedding model is set. Set embedding_model to one that the endpoint serves.")
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _EMBEDDING_BATCH):
            batch = [text or " " for text in texts[start : start + _EMBEDDING_BATCH]]  # OpenAI refuses empty input
            with self._explaining(replace(self.endpoint, model=model)):
                rows = fetch(self.endpoint, "embeddings", {"model": model, "input": batch}, task)["data"]
                rows.sort(key=lambda row: row.get("index") or 0)
                vectors += [list(map(float, row["embedding"])) for row, _ in zip(rows, batch, strict=True)]
        return vectors

    def _dialect(self, task: Task) -> Dialect:
        options, dialect = self.endpoint.options, self._learnt.dialect
        if options.tool_protocol == "auto" and not self._stated(task).has_tools:
            dialect = replace(dialect, text_tools=True)
        return dialect.under(options)

    def _receive(
        self, draft: Draft, messages: Sequence[Message], tools: Sequence[ToolSchema], dialect: Dialect, task: Task
    ) -> None:
        api = ResponsesApi(draft) if dialect.responses else ChatApi(draft)
        body = api.request(*history.sendable(messages, tools, self.endpoint, dialect), self.endpoint, dialect)
        try:
            with closing(exchange(self.endpoint, api.route, body, task)) as events:
                for event in events:
                    if event is not DONE:
                        with self._expecting_api_shape():
                            api.read(event)
                        draft.tell_listeners()
                    elif draft.recognised:
                        draft.finished = True
                    else:
                        raise self._not_compatible("no reply in it")
        except Dropped:
            if not draft.has_output:
                raise

    def _remember(self, first: Dialect, worked: Dialect) -> None:
        """Only what this request changed, so that one client's settings do not become another's."""
        changes = {name: value for name, value in vars(worked).items() if value != getattr(first, name)}
        self._learnt.dialect = replace(self._learnt.dialect, **changes)
        if self._learnt.stated and self._learnt.stated.provisional:
            self._learnt.stated = None

    def _stated(self, task: Task) -> capacity.Capacity:
        stated = self._learnt.stated = self._learnt.stated or capacity.ask_server(self.endpoint, task)
        return stated

    def _check_nothing_dropped(
        self, reported: int, messages: Sequence[Message], tools: Sequence[ToolSchema], task: Task
    ) -> None:
        learnt = self._learnt
        learnt.largest_prompt = max(learnt.largest_prompt, reported)
        if not capacity.looks_truncated(reported, messages, tools):
            return
        stated = self._stated(task)
        if stated.running and stated.tokens >= estimate_tokens(messages, tools):
            return  # it fitted, so the count leaves out what was cached
        # Whole messages are dropped, so the count is somewhat below the window, which is usually a power of two.
        guess = max(capacity.SMALLEST_CONTEXT, 1 << (learnt.largest_prompt - 1).bit_length())
        learnt.limit = stated.tokens if stated.running else guess
        raise ContextOverflow(
            f"{self.endpoint.label} silently dropped part of the conversation and read only {reported:,} tokens. "
            f"{MORE_CONTEXT} For Ollama, set OLLAMA_CONTEXT_LENGTH.",
            learnt.limit,
        )

    def _failure(self, refusal: Refusal, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> ProviderError:
        error = refusal.explained(self.endpoint)
        if isinstance(error, ContextOverflow):
            guess = max(capacity.SMALLEST_CONTEXT, estimate_tokens(messages, tools) * 3 // 4)
            self._learnt.limit = error.limit or guess
        return error

    @contextmanager
    def _explaining(self, endpoint: Endpoint | None = None) -> Iterator[None]:
        try:
            with self._expecting_api_shape():
                yield
        except Refusal as refusal:
            raise refusal.explained(endpoint or self.endpoint) from None

    @contextmanager
    def _expecting_api_shape(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self._not_compatible(repr(error)) from error

    def _not_compatible(self, fault: str) -> ProviderError:
        return ProviderError(
            f"{self.endpoint.label} sent JSON of an unexpected shape ({printable(fault, self.endpoint)}). "
            f"Check that {self.endpoint.base_url} is the address of an OpenAI-compatible API."
        )
