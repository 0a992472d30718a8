"""An MCP server around a profile: progress, errors and confirmation, in both eras of the protocol."""

import asyncio
import secrets
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from dragoman import __version__
from dragoman.errors import DragomanError
from dragoman.server.pool import Asker
from dragoman.task import Task
from dragoman.text import one_line, visible

Answer = Literal["accept", "decline", "cancel", "unasked"]
Context = ServerRequestContext[Any]

_SECONDS_BETWEEN_REPORTS = 0.25
_MOST_OPEN_QUESTIONS = 100
_LONGEST_QUESTION = 20_000  # nobody is asked to confirm more than can be shown


@dataclass
class Reply:
    text: str
    data: dict[str, Any] | None = None
    failed: bool = False


@dataclass
class Question:
    """For the client's user. `then` finishes the call."""

    message: str
    then: Callable[[Answer, Asker], Awaitable[Reply]]


class Profile(Protocol):
    instructions: str
    has_prompts: bool

    def tools(self) -> list[types.Tool]: ...

    async def call(self, name: str, arguments: dict[str, Any], asker: Asker) -> Reply | Question: ...


class _Reports:
    """MCP wants a figure that only rises, but each stage of an import counts from nothing. So this counts reports."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._count = 0
        self._last = ("", 0.0)
        self._sending: set[asyncio.Task[None]] = set()
        self.open = bool(context.meta and context.meta.get("progress_token") is not None)

    def progress(self, message: str, done: int, total: int) -> None:
        activity, now = message.partition(":")[0], self._loop.time()
        if self.open and (activity != self._last[0] or now - self._last[1] > _SECONDS_BETWEEN_REPORTS):
            self._last = activity, now
            self._count += 1
            text = one_line(message) + (f": {done:,} of {total:,}" if total else "")
            sending = self._loop.create_task(self._context.session.report_progress(self._count, None, text))
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)

    def close(self) -> None:
        self.open = False
        for sending in self._sending:
            sending.cancel()


def _can_ask(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def _author(context: Context) -> str:
    client = context.session.client_params
    return f"mcp:{one_line(client.client_info.name, 40)}" if client else "mcp"


def _tell(notice: str) -> None:
    print(visible(notice), file=sys.stderr, flush=True)


class _Calls:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._questions: dict[str, Question] = {}

    async def __call__(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        reports = _Reports(context)
        asker = Asker(_author(context), Task(reports.progress, _tell))
        try:
            if params.request_state is not None:
                reply = await self._resume(params, asker)
            else:
                reply = await self._profile.call(params.name, dict(params.arguments or {}), asker)
            if isinstance(reply, Question):
                if not _can_ask(context) or len(reply.message) > _LONGEST_QUESTION:
                    reply = await reply.then("unasked", asker)
                elif context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return self._ask_by_result(reply)
                else:
                    reply = await reply.then(await self._ask_by_request(context, reply), asker)
        except (DragomanError, OSError) as error:
            reply = Reply(visible(str(error)), failed=True)
        finally:
            reports.close()
        structured: Any = {} if reply.data is None else {"structured_content": reply.data}
        return types.CallToolResult(content=[types.TextContent(text=reply.text)], is_error=reply.failed, **structured)

    @staticmethod
    async def _ask_by_request(context: Context, question: Question) -> Answer:
        try:
            return (await context.session.elicit_form(question.message, _NO_FIELDS, context.request_id)).action
        except MCPError:
            return "unasked"

    def _ask_by_result(self, question: Question) -> types.InputRequiredResult:
        """From 2026-07-28 a server sends no requests: the client repeats its call, with the answer."""
        state = secrets.token_urlsafe(16)
        self._questions[state] = question
        if len(self._questions) > _MOST_OPEN_QUESTIONS:
            del self._questions[next(iter(self._questions))]
        form = types.ElicitRequestFormParams(message=question.message, requested_schema=_NO_FIELDS)
        return types.InputRequiredResult(
            input_requests={"confirm": types.ElicitRequest(params=form)}, request_state=state
        )

    async def _resume(self, params: types.CallToolRequestParams, asker: Asker) -> Reply | Question:
        question = self._questions.pop(params.request_state or "", None)
        if question is None:
            raise DragomanError("That confirmation has expired or was answered already. Make the call afresh.")
        response = (params.input_responses or {}).get("confirm")
        return await question.then(response.action if isinstance(response, types.ElicitResult) else "cancel", asker)


_NO_FIELDS: Any = {"type": "object", "properties": {}}


def build(profile: Profile) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=profile.tools())

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        from dragoman.server import prompts

        return types.ListPromptsResult(prompts=prompts.listed())

    async def get_prompt(_: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        from dragoman.server import prompts

        try:
            return prompts.filled(params.name, params.arguments or {})
        except DragomanError as error:
            raise MCPError(code=types.INVALID_PARAMS, message=str(error)) from None

    return Server(
        "dragoman",
        version=__version__,
        instructions=profile.instructions,
        on_list_tools=list_tools,
        on_call_tool=_Calls(profile),
        on_list_prompts=list_prompts if profile.has_prompts else None,
        on_get_prompt=get_prompt if profile.has_prompts else None,
    )
