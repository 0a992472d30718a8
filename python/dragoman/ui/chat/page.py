"""Everything that the chat shows, as plain data. It is read and rendered off the Swing thread."""

from dataclasses import dataclass, field

from dragoman.edits import log
from dragoman.endpoints import current_endpoint
from dragoman.errors import InputError
from dragoman.evidence.context import briefing
from dragoman.facts.file import Facts
from dragoman.store.chats import Chat, StoredMessage
from dragoman.ui import chart
from dragoman.ui.markdown import Block, blocks
from dragoman.workspace.base import Workspace

PAGE = 12
_MOST_OUTSIDE = 1000


@dataclass
class Entry:
    """One component of the transcript. It is built again only when this differs."""

    kind: str  # user, note, assistant, conclusion, tool or edits
    message: StoredMessage
    blocks: list[Block] = field(default_factory=list)
    where: tuple[str, str] | None = None  # the address that it was written at, and its name
    versions: list[int] = field(default_factory=list)
    edits: list[log.EditRow] = field(default_factory=list)
    can_continue: bool = False

    @property
    def key(self) -> tuple[int, str]:
        return self.message.id, self.kind


@dataclass(frozen=True)
class Range:
    """Which of a chat's messages are loaded, by position; by default the last page."""

    start: int | None = None
    end: int | None = None
    around: int | None = None  # a message's id


@dataclass
class Page:
    chat: Chat | None
    chats: list[Chat]
    entries: list[Entry]
    range: Range
    interrupted: bool  # the last answer never ended, as after a kill
    pending: int
    outside: list[log.EditRow]  # pending, from an agent that is in no chat
    local_only: bool
    model: str
    is_remote: bool
    welcome: list[Block]


def read_page(workspace: Workspace, chat: int | None, wanted: Range) -> Page:
    """A `chat` of None is the most recent, and 0 is a new one."""
    store, facts = workspace.store.chats, workspace.facts
    chats = store.all()
    current = next((found for found in chats if chat in (None, found.id)), None)
    branch = store.branch(current.id) if current else []
    versions = store.alternatives(current.id) if current else {}
    shown = [message for message in branch if _has_content(message) or message.id in versions]
    loaded = _loaded(shown, wanted)
    work = [message for message in branch if message.role != "note"]
    entries = []
    for message in shown[loaded.start : loaded.end]:
        entries += _entries(workspace, message, versions.get(message.id, []), bool(work) and message is work[-1])
    interrupted = bool(work) and work[-1].role != "conclusion" and "status" not in work[-1].data
    welcome = [] if shown else blocks(briefing(workspace), facts)
    pending = log.count_pending(workspace)
    outside = log.rows(workspace, log.pending_from(workspace, "mcp", _MOST_OUTSIDE))
    return Page(
        current, chats, entries, loaded, interrupted, pending, outside, workspace.local_only, *_model(), welcome
    )


def _model() -> tuple[str, bool]:
    try:
        endpoint = current_endpoint()
    except InputError:
        return "The model's settings are wrong", True
    return (endpoint.label, not endpoint.is_local) if endpoint else ("", False)


def _has_content(message: StoredMessage) -> bool:
    return bool(message.text or message.role == "tool" or message.data.keys() & {"status", "reasoning"})


def _loaded(messages: list[StoredMessage], wanted: Range) -> Range:
    start, end = wanted.start, wanted.end
    if wanted.around is not None:
        at = next((at for at, message in enumerate(messages) if message.id >= wanted.around), len(messages))
        start, end = at - 2, at + PAGE
    last_page = len(messages) - PAGE
    return Range(
        max(0, last_page if start is None else min(start, last_page)), end if end and end < len(messages) else None
    )


def _entries(workspace: Workspace, message: StoredMessage, versions: list[int], is_last: bool) -> list[Entry]:
    if message.role == "tool":
        edits = log.rows(workspace, workspace.store.edits.get(message.data.get("proposals", [])))
        return [Entry("tool", message, versions=versions), *[Entry("edits", message, edits=edits)] * bool(edits)]
    facts = workspace.facts
    unverified = [citation["ref"] for citation in message.data.get("citations", ()) if not citation["verified"]]
    rendered = facts.cached("chat blocks", ("structure",), dict[tuple[int, str], list[Block]])
    if (key := (message.id, message.text)) not in rendered:
        rendered[key] = [
            block._replace(chart=chart.prepare(block.text, facts)) if block.language == "mermaid" else block
            for block in blocks(message.text, facts, unverified)
        ]
    can_continue = is_last and message.data.get("status") in ("max_turns", "stopped", "cut_short", "error")
    return [Entry(message.role, message, rendered[key], _where(facts, message.location), versions, [], can_continue)]


def _where(facts: Facts, location: str | None) -> tuple[str, str] | None:
    try:
        return where(facts, facts.addresses.from_stored(location)) if location else None
    except InputError:  # its address space is gone
        return None


def where(facts: Facts, address: int) -> tuple[str, str]:
    function = facts.function_containing(address)
    return facts.addresses.format(address), function.name if function else facts.name_at(address)
