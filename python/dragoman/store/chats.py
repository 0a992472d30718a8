"""Chats and their messages."""

import json
from dataclasses import dataclass, field
from typing import Any

from dragoman.database import Database
from dragoman.errors import InputError
from dragoman.store.base import now


@dataclass
class Chat:
    id: int
    title: str
    head: int | None
    created: str
    updated: str
    deleted: str | None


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


def _message(record: dict[str, Any]) -> StoredMessage:
    return StoredMessage(**record | {"data": json.loads(record["data"])})


class Chats:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, title: str = "") -> int:
        sql = "INSERT INTO chats (title, created, updated) VALUES (?, ?, ?)"
        return self._database.execute(sql, (title, now(), now())).lastrowid or 0

    def all(self, *, deleted: bool = False) -> list[Chat]:
        """The most recently used first."""
        sql = "SELECT * FROM chats WHERE (deleted IS NOT NULL) = ? ORDER BY updated DESC, head DESC"
        return [Chat(**record) for record in self._database.records(sql, (deleted,))]

    def get(self, chat: int) -> Chat:
        records = self._database.records("SELECT * FROM chats WHERE id = ?", (chat,))
        if not records:
            raise InputError(f"This program has no chat {chat}. `dragoman chats list` shows its chats.")
        return Chat(**records[0])

    def rename(self, chat: int, title: str) -> None:
        self._database.execute("UPDATE chats SET title = ? WHERE id = ?", (title, self.get(chat).id))

    def set_deleted(self, chat: int, deleted: bool) -> None:
        self._database.execute(
            "UPDATE chats SET deleted = ? WHERE id = ?", (now() if deleted else None, self.get(chat).id)
        )

    def append(self, chat: int, role: str, text: str, location: str | None = None, **data: Any) -> StoredMessage:
        text = text.encode("utf-8", "replace").decode()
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

    def annotate(self, message: int, **data: Any) -> None:
        with self._database.transaction():
            merged = json.dumps(self.message(message).data | data)
            self._database.execute("UPDATE messages SET data = ? WHERE id = ?", (merged, message))

    def message(self, message: int) -> StoredMessage:
        records = self._database.records("SELECT * FROM messages WHERE id = ?", (message,))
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
