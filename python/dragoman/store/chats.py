"""Chats and their messages."""

import json
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from dragoman.database import Database
from dragoman.errors import InputError
from dragoman.store.base import now, row_id
from dragoman.text import one_line

_LONGEST_TITLE = 80


@dataclass
class Chat:
    id: int
    title: str
    head: int | None
    created: str
    updated: str
    deleted: str | None
    parent: int | None = None


@dataclass
class StoredMessage:
    id: int
    chat: int
    parent: int | None
    role: str
    text: str
    location: str | None
    created: str
    data: dict[str, Any] = field(default_factory=dict)


def _title(text: str) -> str:
    return one_line(" ".join(text.split()), _LONGEST_TITLE)


def _storable(text: str) -> str:
    """Without halves of surrogate pairs, which a model's JSON can hold and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()


def _message(record: dict[str, Any]) -> StoredMessage:
    return StoredMessage(**record | {"data": json.loads(record["data"])})


class Chats:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, title: str = "", parent: int | None = None) -> int:
        sql = "INSERT INTO chats (title, created, updated, parent) VALUES (?, ?, ?, ?)"
        return self._database.execute(sql, (_title(title), now(), now(), parent)).lastrowid or 0

    def all(self, *, deleted: bool = False) -> list[Chat]:
        """The most recently used first."""
        sql = "SELECT * FROM chats WHERE (deleted IS NOT NULL) = ? ORDER BY updated DESC, head DESC"
        return [Chat(**record) for record in self._database.records(sql, (deleted,))]

    def get(self, chat: int) -> Chat:
        records = self._database.records("SELECT * FROM chats WHERE id = ?", (row_id(chat),))
        if not records:
            raise InputError(f"This program has no chat {chat}. `dragoman chats list` shows its chats.")
        return Chat(**records[0])

    def rename(self, chat: int, title: str) -> None:
        self._database.execute("UPDATE chats SET title = ? WHERE id = ?", (_title(title), self.get(chat).id))

    def set_deleted(self, chat: int, deleted: bool) -> None:
        self._database.execute(
            "UPDATE chats SET deleted = ? WHERE id = ?", (now() if deleted else None, self.get(chat).id)
        )

    def append(self, chat: int, role: str, text: str, location: str | None = None, **data: Any) -> StoredMessage:
        text = _storable(text)
        with self._database.transaction():
            message = StoredMessage(0, chat, self.get(chat).head, role, text, location, now(), data)
            sql = (
                "INSERT INTO messages (chat, parent, role, text, location, created, data) VALUES (?, ?, ?, ?, ?, ?, ?)"
            )
            values = chat, message.parent, role, text, location, message.created, json.dumps(data)
            message.id = self._database.execute(sql, values).lastrowid or 0
            self.set_head(chat, message.id)
        return message

    def set_head(self, chat: int, message: int | None) -> None:
        self._database.execute("UPDATE chats SET head = ?, updated = ? WHERE id = ?", (message, now(), chat))

    def rewrite(self, message: int, text: str) -> None:
        self._database.execute("UPDATE messages SET text = ? WHERE id = ?", (_storable(text), message))

    def annotate(self, message: int, **data: Any) -> None:
        with self._database.transaction():
            merged = json.dumps(self.message(message).data | data)
            self._database.execute("UPDATE messages SET data = ? WHERE id = ?", (merged, message))

    def message(self, message: int) -> StoredMessage:
        records = self._database.records("SELECT * FROM messages WHERE id = ?", (row_id(message),))
        if not records:
            raise InputError(f"This program has no message {message}.")
        return _message(records[0])

    def tree(self, chat: int) -> list[StoredMessage]:
        """Every message of every branch, oldest first."""
        return [
            _message(row)
            for row in self._database.records("SELECT * FROM messages WHERE chat = ? ORDER BY id", (chat,))
        ]

    def branch(self, chat: int) -> list[StoredMessage]:
        """The messages on show, oldest first."""
        with self._database.transaction(write=False):
            by_id, current = {message.id: message for message in self.tree(chat)}, self.get(chat).head
        messages = []
        while current is not None:
            messages.append(by_id[current])
            current = by_id[current].parent
        return messages[::-1]

    def alternatives(self, chat: int) -> dict[int, list[int]]:
        """For each message that was edited or retried: all its versions, oldest first."""
        sql = "SELECT json_group_array(id) FROM messages WHERE chat = ? GROUP BY parent HAVING count(*) > 1"
        groups = [sorted(json.loads(group)) for group in self._database.column(sql, (chat,))]
        return {message: group for group in groups for message in group}

    def show_branch_of(self, message: int) -> None:
        """Put on show the newest branch that holds this message, unless the one on show does."""
        with self._database.transaction():
            chat = self.message(message).chat
            if all(shown.id != message for shown in self.branch(chat)):
                below = {message}
                for child, parent in self._database.rows("SELECT id, parent FROM messages WHERE chat = ?", (chat,)):
                    if parent in below:
                        below.add(child)
                self.set_head(chat, max(below))

    def search(self, text: str, limit: int = 200) -> list[StoredMessage]:
        """What people and the model wrote, in any chat and branch, that has every word. The newest first."""
        words = text.casefold().split()
        sql = """SELECT m.id, m.text FROM messages AS m JOIN chats ON chats.id = chat
                 WHERE role != 'tool' AND deleted IS NULL ORDER BY m.id DESC"""
        found = (key for key, body in self._database.rows(sql) if all(word in body.casefold() for word in words))
        return [self.message(key) for key in islice(found, limit if words else 0)]

    def last_long_result(self, chat: int | None) -> int | None:
        sql = """SELECT id FROM messages WHERE role = 'tool' AND chat = coalesce(?, chat)
                 AND json_extract(data, '$.name') != 'search_extended_tool_output'
                 ORDER BY length(text) > 1000 DESC, id DESC LIMIT 1"""
        return self._database.value(sql, (chat,))

    def with_feedback(self) -> list[StoredMessage]:
        sql = "SELECT * FROM messages WHERE json_extract(data, '$.feedback') IS NOT NULL ORDER BY id"
        return [_message(record) for record in self._database.records(sql)]
