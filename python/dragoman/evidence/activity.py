"""A log of the questions that were asked. It holds hashes, timings and counts, and never content."""

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from dragoman.store.base import StoreFile, now

_KEPT = 10_000
POLICY = f"The activity log keeps the last {_KEPT:,} questions as hashes, timings and counts."


class _Log(StoreFile):
    """A file of its own, so that a question never waits for an ingest."""

    durable = False


@lru_cache(maxsize=2)
def _log_at(path: Path) -> _Log:
    return _Log("activity", "log")


def _log() -> _Log:
    return _log_at(StoreFile.path_of("activity", "log"))


# An address is easy to guess from a plain hash. The key is never stored, so equal hashes mean one server's repeats.
_KEY = os.urandom(16)


def record(operation: str, arguments: dict[str, Any], seconds: float, rows: int | None) -> None:
    """`rows` is None for a question that failed."""
    digest = hashlib.blake2b(json.dumps(arguments, sort_keys=True).encode(), key=_KEY, digest_size=8).hexdigest()
    log = _log()
    with log.transaction():
        sql = "INSERT INTO activity (time, operation, arguments_hash, milliseconds, rows) VALUES (?, ?, ?, ?, ?)"
        number = log.execute(sql, (now(), operation, digest, round(seconds * 1000, 2), rows)).lastrowid
        log.execute("DELETE FROM activity WHERE id <= ? - ?", (number, _KEPT))


def latest() -> list[dict[str, Any]]:
    return _log().records("SELECT time, operation, arguments_hash, milliseconds, rows FROM activity ORDER BY id DESC")


def summary() -> list[dict[str, Any]]:
    return _log().records(
        """SELECT operation, count(*) AS calls, count(*) - count(rows) AS failed, coalesce(sum(rows), 0) AS rows,
           round(avg(milliseconds), 1) AS mean_milliseconds FROM activity GROUP BY 1 ORDER BY 2 DESC"""
    )
