"""The log of proposed edits."""

import json
import os
from dataclasses import dataclass
from typing import Any

from dragoman.database import Database
from dragoman.engine.edit_records import Plan, State
from dragoman.store.base import now

_AMONG = "IN (SELECT value FROM json_each(?))"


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


def new_uid() -> str:
    return os.urandom(8).hex()


def _edit(record: dict[str, Any]) -> LoggedEdit:
    parsed = {"request": json.loads(record["request"]), "plan": Plan.from_json(json.loads(record["plan"]))}
    return LoggedEdit(**record | parsed)


def _json(plan: Plan) -> str:
    return json.dumps(plan, default=vars)


class EditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, author: str, proposals: list[tuple[str, State, Plan]], batch: int | None = None) -> list[int]:
        """Each is a uid, a request and its plan."""
        ids: list[int] = []
        with self._database.transaction():
            batch = batch or self._database.value("SELECT coalesce(max(id), 0) + 1 FROM edits")
            for uid, request, plan in proposals:
                values = uid, batch, author, now(), json.dumps(request), _json(plan)
                sql = "INSERT INTO edits (uid, batch, author, created, request, plan) VALUES (?, ?, ?, ?, ?, ?)"
                ids.append(self._database.execute(sql, values).lastrowid or 0)
        return ids

    def _select(self, where: str, *values: Any) -> list[LoggedEdit]:
        return list(map(_edit, self._database.records(f"SELECT * FROM edits WHERE {where} ORDER BY id", values)))

    def all(self) -> list[LoggedEdit]:
        return self._select("true")

    def get(self, ids: list[int]) -> list[LoggedEdit]:
        return self._select(f"id {_AMONG}", json.dumps(ids))

    def by_uid(self, uids: list[str]) -> list[LoggedEdit]:
        return self._select(f"uid {_AMONG}", json.dumps(uids))

    def in_batch(self, batch: int) -> list[LoggedEdit]:
        return self._select("batch = ?", batch)

    def decided(self, decision: str, apart_from: list[str]) -> list[LoggedEdit]:
        return self._select(f"decision = ? AND uid NOT {_AMONG}", decision, json.dumps(apart_from))

    def count(self, decision: str, apart_from: list[str]) -> int:
        sql = f"SELECT count(*) FROM edits WHERE decision = ? AND uid NOT {_AMONG}"
        return self._database.value(sql, (decision, json.dumps(apart_from)))

    def last_ids(self, *, pending: bool, apart_from: list[str], limit: int, author_prefix: str = "") -> list[int]:
        """Newest first."""
        sql = f"""SELECT id FROM edits WHERE (decision = 'pending') = ? AND uid NOT {_AMONG} AND instr(author, ?) = 1
                  ORDER BY id DESC LIMIT ?"""
        return self._database.column(sql, (pending, json.dumps(apart_from), author_prefix, limit))

    def ids_of(self, uids: list[str]) -> dict[str, int]:
        return dict(self._database.rows(f"SELECT uid, id FROM edits WHERE uid {_AMONG}", (json.dumps(uids),)))

    def decide(self, ids: list[int], decision: str, reason: str = "") -> None:
        sql = f"UPDATE edits SET decision = ?, reason = ? WHERE id {_AMONG}"
        self._database.execute(sql, (decision, reason, json.dumps(ids)))

    def update_plans(self, edits: list[LoggedEdit]) -> None:
        with self._database.transaction():
            for edit in edits:
                values = json.dumps(edit.request), _json(edit.plan), edit.id
                self._database.execute("UPDATE edits SET request = ?, plan = ? WHERE id = ?", values)

    def suggested(self) -> tuple[set[str], int | None]:
        """The functions that an unfinished run of suggestions has covered, and its batch."""
        rows = self._database.rows("SELECT function, batch FROM suggested")
        return {function for function, _ in rows}, max((batch for _, batch in rows if batch), default=None)

    def note_suggested(self, functions: list[str], batch: int | None) -> None:
        with self._database.transaction():
            self._database.insert("suggested", [(function, batch) for function in functions])

    def forget_suggested(self) -> None:
        self._database.execute("DELETE FROM suggested")
