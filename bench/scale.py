"""Measures one program in this process, and prints the figures as JSON: scale.py analyse|index BINARY.

`analyse` needs an empty DRAGOMAN_HOME. `index` starts no JVM, so all its memory is Python's.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from statistics import median

from dragoman.engine.projects import locate
from dragoman.search import meaning
from dragoman.search.run import search
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace

QUESTIONS = ("open a file", "parse a number from text", "compute a hash", "report an error", "allocate memory")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def analyse(binary: str, task: Task) -> dict[str, float]:
    started = time.perf_counter()
    workspace = HeadlessWorkspace(locate(binary), task)
    figures = {"analyse": time.perf_counter() - started, "functions": workspace.facts.pending()}
    figures["first_index"] = seconds(lambda: meaning.prepare(workspace, task))
    figures["all_code"] = seconds(lambda: workspace.need_all_details(task))
    meaning.prepare(workspace, task)
    figures["memory"] = peak_megabytes()
    figures["rename"] = median(_rename(workspace, number, task) for number in range(5))
    figures["snapshot_memory"] = _memory_of_reading(workspace, task)
    workspace.need_all_details(task)
    workspace.close()
    return figures


def _rename(workspace: HeadlessWorkspace, number: int, task: Task) -> float:
    """From a rename in Ghidra until a search by meaning finds the new name. Saving is not counted."""
    sql = "SELECT function FROM code ORDER BY function * 7919 % 1009 LIMIT 1 OFFSET ?"
    address, word = workspace.facts.value(sql, (number,)), ("walrus", "quince", "tundra", "zither", "marmot")[number]
    with workspace.editing(task) as engine:
        from dragoman.engine.java.application import transaction
        from ghidra.program.model.symbol import SourceType

        function = engine._session.function(address)
        with transaction(function.getProgram(), "Rename"):
            function.setName(f"feed_the_{word}", SourceType.USER_DEFINED)
        started = time.perf_counter()
        workspace._follow(engine, task)
        assert meaning.by_meaning(workspace, word, 10, task).hits[0].address == address
        return time.perf_counter() - started


def _memory_of_reading(workspace: HeadlessWorkspace, task: Task) -> float:
    """Python's share while the JVM runs peaks as the whole program is read into new facts."""
    import tracemalloc

    from dragoman.facts import update
    from dragoman.facts.file import Facts

    with workspace.engine(task) as engine:
        fresh = Facts(workspace.facts.path.with_name("fresh.sqlite"))
        tracemalloc.start()
        update.apply(fresh, engine.snapshot(None), None, "")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        fresh.delete()
    return peak / 1e6


def index(binary: str, task: Task) -> dict[str, float]:
    workspace = HeadlessWorkspace(locate(binary), task)
    workspace.facts.execute("DROP TABLE search_cache")

    def searching(mode: str, *texts: str) -> float:
        return median(seconds(lambda text=text: search(workspace, text, mode, [], 10, task)) for text in texts * 3)

    sql = "SELECT printf('0x%x', function) FROM code ORDER BY function * 7919 % 1009 LIMIT 5"
    return {
        "index": seconds(lambda: meaning.prepare(workspace, task)),
        "meaning": searching("meaning", *QUESTIONS),
        "literal": searching("literal", "memcpy", "0x7fffffff", "no such text"),
        "regex": searching("regex", r"mem(cpy|move)\(.*,0x[0-9a-f]+\)", r"\w+ << 0x18"),
        "bytes": searching("bytes", "48 8b ?? 05", "de ad ?? ef"),
        "similar": searching("similar", *workspace.facts.column(sql)),
        "python_memory": peak_megabytes(),
    }


if __name__ == "__main__":
    print(json.dumps({"analyse": analyse, "index": index}[sys.argv[1]](sys.argv[2], Task())), flush=True)
    os._exit(0)
