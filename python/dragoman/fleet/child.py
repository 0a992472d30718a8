"""The process in which files are examined, one after another. It keeps its Ghidra, which is slow to start."""

import json
import os
import queue
import threading
from functools import partial
from typing import Any

from dragoman.engine.projects import locate
from dragoman.errors import InputError
from dragoman.facts.summary import summary
from dragoman.server import wire
from dragoman.task import Task
from dragoman.workspace.base import Workspace
from dragoman.workspace.headless import HeadlessWorkspace

_IDLE_SECONDS = 60  # a cluster's worker outlives the scan, and this must not
MOST_ROWS = 10_000


def _triage(workspace: Workspace, limit: int) -> dict[str, Any]:
    from dragoman.analysis.triage import triage

    found = triage(workspace, Task(), limit)
    return {key: found[key] for key in ("ranking", "bands", "overview", "notes")}


def _query(workspace: Workspace, query: str) -> dict[str, Any]:
    from dragoman.query.run import run_query

    try:
        found = run_query(workspace, query, Task(), MOST_ROWS)
    except InputError as error:
        return {"bad_query": str(error)}
    more = [f"These are the first {MOST_ROWS:,} of {found.total:,} rows."] * (found.total > MOST_ROWS)
    return {"rows": found.rows, "total": found.total, "notes": found.notes + more}


def examine(path: str, query: str, limit: int) -> dict[str, Any]:
    workspace = HeadlessWorkspace(locate(path), Task(), analysis_ahead=True)
    try:
        result = _query(workspace, query) if query else _triage(workspace, limit)
        about = summary(workspace.facts)
        notes = list(dict.fromkeys([*workspace.notes(), *result.get("notes", ())]))
        return result | {key: about[key] for key in ("format", "language", "functions")} | {"notes": notes}
    finally:
        workspace.close()


def main() -> None:
    requests, output = wire.private_pipes()
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            waiting.put(line)
        os._exit(0)  # the scan is over, or was killed

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            request = json.loads(waiting.get(timeout=_IDLE_SECONDS))
        except queue.Empty:
            os._exit(0)
        output.write(wire.answer(partial(examine, **request)))
        output.flush()


if __name__ == "__main__":
    main()
