"""Times edits on a large program. Everything is reverted afterwards, but the log keeps them: use a spare home.

DRAGOMAN_HOME=/tmp/spare python bench/edits.py PROGRAM
"""

import sys
import time
from collections.abc import Callable
from typing import Any

from dragoman.agent.suggest.giveaways import unnamed_functions
from dragoman.edits import review
from dragoman.edits.preview import preview
from dragoman.edits.propose import propose
from dragoman.engine.projects import locate
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace


def timed(what: str, work: Callable[..., Any], *arguments: Any) -> Any:
    started = time.perf_counter()
    result = work(*arguments)
    print(f"{what}: {time.perf_counter() - started:.2f} s")
    return result


def main() -> None:
    task = Task()
    workspace = HeadlessWorkspace(locate(sys.argv[1]), task)
    functions = list(map(workspace.facts.addresses.format, sorted(unnamed_functions(workspace.facts))))
    middle = functions[len(functions) // 2]
    batches = {
        "a comment, with the JVM cold": [{"op": "comment", "target": middle, "value": "Timed"}],
        "a signature": [{"op": "signature", "target": middle, "value": "int (char *text, long length)"}],
        "1,000 renames": [
            {"op": "rename", "target": at, "value": f"named{n}"} for n, at in enumerate(functions[:1000])
        ],
    }
    for name, edits in batches.items():
        ids = [row["id"] for row in timed(f"Propose {name}", propose, workspace, edits, "bench", task).rows]
        timed("  preview", preview, workspace, ids, task)
        timed("  apply, save and update the facts", review.apply, workspace, ids, task)
        timed("  revert, likewise", review.revert, workspace, ids, task)
    workspace.close()


if __name__ == "__main__":
    main()
