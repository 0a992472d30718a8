"""A program's store as plain records, and merging such records into another store without replacing anything."""

import json
from collections import Counter
from typing import Any, Literal

from pydantic import BaseModel, Json, ValidationInfo, field_validator

from dragoman.engine.edit_records import Plan
from dragoman.store.indexes import Entry
from dragoman.store.program import ProgramStore
from dragoman.store.scripts import PROGRAM, Script, Shelf
from dragoman.workspace.base import Workspace

_TABLES = ("chats", "messages", "edits", "indexes", "index_entries", "script_revisions")
_REVERTED = "It was reverted where the archive was made."


class _Chat(BaseModel):
    id: int
    title: str
    head: int | None
    created: str
    updated: str
    deleted: str | None
    parent: int | None


class _Message(BaseModel):
    id: int
    chat: int
    parent: int | None
    role: Literal["user", "note", "assistant", "tool", "conclusion"]
    text: str
    location: str | None
    created: str
    data: Json[dict[str, Any]]


class _Edit(BaseModel):
    id: int
    uid: str
    batch: int
    author: str
    created: str
    request: str
    plan: str
    decision: Literal["pending", "rejected", "stale", "failed"]
    reason: str
    mark: str = ""  # applied or reverted, in the program that it came from

    @field_validator("plan", "request")
    @classmethod
    def _readable(cls, text: str, field: ValidationInfo) -> str:
        try:
            Plan.from_json(json.loads(text)) if field.field_name == "plan" else json.loads(text)["op"]
        except (KeyError, TypeError) as error:
            raise ValueError(f"it is not an edit's {field.field_name}") from error
        return text


class _Index(BaseModel):
    id: int
    name: str
    query: str
    script: str
    author: str


class _IndexEntry(BaseModel):
    index_id: int
    type: str
    address: str
    key: str
    metadata: Json[dict[str, Any]]
    generated: bool


class _Revision(BaseModel):
    name: str
    revision: int
    description: str
    source: str
    flat_api: bool
    author: str
    created: str
    retired: bool


class Stored(BaseModel):
    """Consent to send code to a host, approvals of scripts and active tools are each user's own, and are not here."""

    chats: list[_Chat]
    messages: list[_Message]
    edits: list[_Edit]
    indexes: list[_Index]
    index_entries: list[_IndexEntry]
    script_revisions: list[_Revision]
    searches: list[tuple[str, str]]


def read(workspace: Workspace) -> dict[str, Any]:
    store, marks = workspace.store, workspace.facts.about["edit_marks"]
    with store.transaction(write=False):
        tables = {table: store.records(f"SELECT * FROM {table} ORDER BY rowid") for table in _TABLES}
    for edit in tables["edits"]:
        edit["mark"] = marks.get(edit["uid"], "").partition(" ")[0]
    return tables | {"searches": store.preference("searches", [])}


def is_empty(store: ProgramStore) -> bool:
    return not any(store.value(f"SELECT 1 FROM {table} LIMIT 1") for table in _TABLES)


def merge(workspace: Workspace, stored: Stored) -> tuple[dict[str, int], list[str]]:
    """Call it inside a transaction. Returns how many rows each table gained, and notes. A second time adds nothing."""
    merging = _Merge(workspace.store, stored)
    merging.chats(merging.edits(workspace.facts.about["edit_marks"]))
    merging.indexes()
    merging.scripts()
    merging.searches()
    return dict(+merging.added), merging.notes


class _Merge:
    def __init__(self, store: ProgramStore, stored: Stored) -> None:
        self._store, self._stored = store, stored
        self.added: Counter[str] = Counter()
        self.notes: list[str] = []

    def searches(self) -> None:
        searches = [*map(tuple, self._store.preference("searches", [])), *self._stored.searches]
        self._store.set_preference("searches", list(dict.fromkeys(searches)))

    def _insert(self, table: str, values: dict[str, Any]) -> int:
        self.added[table] += 1
        return self._store.add_row(table, values)

    def edits(self, marks: dict[str, str]) -> dict[int, int]:
        """Returns each edit's id here, by its id there."""
        known, ids, waiting = dict(self._store.rows("SELECT uid, id FROM edits")), dict[int, int](), 0
        for edit in self._stored.edits:
            if edit.uid not in known:
                values = edit.model_dump(exclude={"id", "mark"})
                if edit.mark == "reverted" and edit.uid not in marks:
                    values |= {"decision": "rejected", "reason": _REVERTED}
                waiting += edit.mark == "applied" and edit.uid not in marks
                known[edit.uid] = self._insert("edits", values)
                batch = ids.get(edit.batch, known[edit.uid])
                self._store.execute("UPDATE edits SET batch = ? WHERE id = ?", (batch, known[edit.uid]))
            ids[edit.id] = known[edit.uid]
        if waiting:
            self.notes.append(f"Of the edits that were applied there, {waiting:,} are pending here, for you to review.")
        return ids

    def chats(self, edit_ids: dict[int, int]) -> None:
        """A chat is known by when and how it began, and a message by its place and content."""
        store, firsts = self._store, {message.chat: message.text for message in reversed(self._stored.messages)}
        beginning = "SELECT text FROM messages WHERE chat = chats.id ORDER BY id LIMIT 1"
        known: dict[tuple[str, str | None], list[int]] = {}
        for number, created, text in store.rows(f"SELECT id, created, ({beginning}) FROM chats ORDER BY id"):
            known.setdefault((created, text), []).append(number)
        chat_ids: dict[int | None, int] = {}
        for chat in self._stored.chats:
            same = known.get((chat.created, firsts.get(chat.id)))
            values = chat.model_dump(exclude={"id", "head"}) | {"parent": chat_ids.get(chat.parent)}
            chat_ids[chat.id] = same.pop(0) if same else self._insert("chats", values)
        present: dict[tuple[Any, ...], list[int]] = {}
        for number, *identity in store.rows("SELECT id, chat, parent, role, text, created FROM messages ORDER BY id"):
            present.setdefault(tuple(identity), []).append(number)
        message_ids: dict[int | None, int] = {}
        for message in self._stored.messages:
            place, data = {"chat": chat_ids[message.chat], "parent": message_ids.get(message.parent)}, message.data
            data |= {"proposals": [edit_ids[edit] for edit in data["proposals"]]} if "proposals" in data else {}
            data |= {"source": chat_ids[data["source"]]} if message.role == "conclusion" else {}
            values = message.model_dump(exclude={"id", "data"}) | place | {"data": json.dumps(data)}
            same = present.get((*place.values(), message.role, message.text, message.created))
            message_ids[message.id] = same.pop(0) if same else self._insert("messages", values)
        parents = dict(store.rows("SELECT id, parent FROM messages"))
        for chat in self._stored.chats:
            # A chat moves on to the archive's head only if that continues what is on show.
            shown, at = store.chats.get(chat_ids[chat.id]).head, message_ids.get(chat.head)
            while at is not None and at != shown:
                at = parents[at]
            if at == shown:
                store.execute("UPDATE chats SET head = ? WHERE id = ?", (message_ids.get(chat.head), chat_ids[chat.id]))

    def indexes(self) -> None:
        indexes = self._store.indexes
        for theirs in self._stored.indexes:
            if not indexes.find(theirs.name):
                indexes.set_source(indexes.ensure(theirs.name, theirs.author), theirs.query, theirs.script)
                self.added["indexes"] += 1
            index = indexes.get(theirs.name)
            ours = {entry[:3]: entry.metadata for entry in indexes.entries(index).values()}
            has_same_source = (index.query, index.script) == (theirs.query, theirs.script)
            for row in (row for row in self._stored.index_entries if row.index_id == theirs.id):
                identity = row.type, row.address, row.key
                columns = {name: value for name, value in row.metadata.items() if name not in ours.get(identity, ())}
                if columns or identity not in ours:
                    indexes.add(index, [Entry(*identity, columns)], generated=row.generated and has_same_source)
                    self.added["index_entries"] += identity not in ours

    def scripts(self) -> None:
        shelf, by_name = Shelf(self._store, PROGRAM), dict[str, list[_Revision]]()
        for revision in self._stored.script_revisions:
            by_name.setdefault(revision.name, []).append(revision)
        for name, revisions in by_name.items():
            latest, free, number = max(revisions, key=lambda revision: revision.revision), name, 1
            while (ours := shelf.revisions(free)) and latest.source not in {script.source for script in ours}:
                free, number = f"{name}_{number + 1}", number + 1
            if ours or (free != name and latest.retired):
                continue
            if free == name:
                for revision in revisions:
                    self._insert("script_revisions", revision.model_dump())
            else:
                shelf.save(Script(free, latest.description, latest.source, latest.flat_api, latest.author))
                self.added["script_revisions"] += 1
                self.notes.append(f"You have another script named {name}, so the archive's is {free}.")
