"""The log of proposed edits."""

import json
import os
from dataclasses import asdict, dataclass
from typing import Any

from dragoman.database import Database
from dragoman.engine.edit_records import Plan, State
from dragoman.store.base import now


@dataclass
class LoggedEdit:
    id: int
    uid: str
    batch: int  # the id of the first edit that was proposed with it
    author: str
    created: str
    request: State
    plan: Plan
    decision: str
    reason: str


def _edit(record: dict[str, Any]) -> LoggedEdit:
    return LoggedEdit(**record | {"request": json.loads(record["request"]), "plan": Plan(**json.loads(record["plan"]))})


class EditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, author: str, proposals: list[tuple[State, Plan]]) -> list[int]:
        ids: list[int] = []
        with self._database.transaction():
            batch = self._database.value("SELECT coalesce(max(id), 0) + 1 FROM edits")
            for request, plan in proposals:
                values = os.urandom(8).hex(), batch, author, now(), json.dumps(request), json.dumps(asdict(plan))
                sql = "INSERT INTO edits (uid, batch, author, created, request, plan) VALUES (?, ?, ?, ?, ?, ?)"
                ids.append(self._database.execute(sql, values).lastrowid or 0)
        return ids

    def all(self) -> list[LoggedEdit]:
        return [_edit(record) for record in self._database.records("SELECT * FROM edits ORDER BY id")]

    def get(self, ids: list[int]) -> list[LoggedEdit]:
        sql = "SELECT * FROM edits WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        return [_edit(record) for record in self._database.records(sql, (json.dumps(ids),))]

    def decide(self, ids: list[int], decision: str, reason: str = "") -> None:
        sql = "UPDATE edits SET decision = ?, reason = ? WHERE id IN (SELECT value FROM json_each(?))"
        self._database.execute(sql, (decision, reason, json.dumps(ids)))

    def update_plans(self, edits: list[LoggedEdit]) -> None:
        with self._database.transaction():
            for edit in edits:
                values = json.dumps(edit.request), json.dumps(asdict(edit.plan)), edit.id
                self._database.execute("UPDATE edits SET request = ?, plan = ? WHERE id = ?", values)
