"""Times warm queries, a warm command as a whole process, and how soon a rename shows in the facts.

Usage: python bench/query_speed.py PROGRAM

The renames are never saved.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from dragoman.engine.projects import locate
from dragoman.query.run import run_query
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace


def report(name: str, work: Callable[[Any], object], cases: Sequence[Any]) -> None:
    seconds = []
    for case in cases:
        start = time.perf_counter()
        work(case)
        seconds.append(time.perf_counter() - start)
    print(f"{statistics.median(seconds) * 1000:8.2f} ms median {max(seconds) * 1000:8.2f} ms most  {name}", flush=True)


def main(program: str) -> None:
    task, chance = Task(), random.Random(1)
    workspace = HeadlessWorkspace(locate(program), task)
    facts = workspace.facts
    workspace.need_all_details(task)
    functions = chance.sample(facts.column("SELECT DISTINCT caller FROM calls"), 60)
    constants = chance.sample(facts.column("SELECT DISTINCT value FROM constants WHERE value > 255"), 60)

    def query(template: str) -> Callable[[Any], object]:
        return lambda value: run_query(workspace, template.format(value), task, 40)

    query("/function[@name ~= '^.{}']")("x")
    report("references to a function", query("/function[@address == {}]/referenced-by::*"), functions)
    report("uses of a constant", query("/constant[@value == {}]/used-by::function"), constants)
    report("strings with a word", query("/string[@value ~= '{}']"), ["error", "table", "invalid", "file", "memory"])

    def command(arguments: list[str]) -> None:
        subprocess.run([sys.executable, "-m", "dragoman", *arguments], check=True, capture_output=True)

    shown = list(map(facts.addresses.format, functions[:7]))
    report("dragoman query", command, [["query", program, f"/at('{at}')/called-by::*"] for at in shown])
    report("dragoman tool", command, [["tool", program, "get_function", json.dumps({"target": at})] for at in shown])
    time_renames(workspace, functions[:20], task)
    os._exit(0)  # which drops the renames


def time_renames(workspace: HeadlessWorkspace, functions: list[int], task: Task) -> None:
    """On a copy of the facts, as the window does."""
    import tempfile
    from pathlib import Path

    from dragoman.facts.file import Facts

    with workspace.engine(task) as engine, tempfile.TemporaryDirectory() as folder:
        from dragoman.engine.java.application import transaction
        from ghidra.program.model.symbol import SourceType

        workspace.facts.copy_to(copy := Facts(Path(folder, "facts")))
        workspace.facts = copy

        def rename(address: int) -> None:
            with transaction(engine._program, "Rename"):
                engine._session.function(address).setName(f"renamed_{address}", SourceType.USER_DEFINED)
            workspace._follow(engine, task)
            assert run_query(workspace, f"/function[@name == 'renamed_{address}']", task).total

        def undo(_: int) -> None:
            engine._program.undo()
            workspace._follow(engine, task)

        report("a rename, until a query shows it", rename, functions)
        report("an undo", undo, range(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
