"""Runs a scan's files in processes on this machine."""

import os
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import psutil

from dragoman.fleet.examiner import Examiner, Job, Outcome, check_engine
from dragoman.fleet.finding import Executable
from dragoman.task import Task


def usual_processes(memory: int) -> int:
    """Ghidra keeps about two cores busy on one program."""
    cores = os.process_cpu_count() or 1
    return max(1, min(cores // 2, psutil.virtual_memory().available // memory))


def outcomes(
    root: Path, executables: list[Executable], job: Job, processes: int, task: Task
) -> Generator[tuple[Executable, Outcome]]:
    if not executables:
        return
    check_engine(task)
    examiners: dict[int, Examiner] = {}
    stop = Task()

    def examine(executable: Executable) -> tuple[Executable, Outcome]:
        stop.check()
        examiner = examiners.setdefault(threading.get_ident(), Examiner())
        return executable, examiner.examine(root / executable.paths[0], job, stop)

    pool = ThreadPoolExecutor(processes or usual_processes(job.memory), "scan")
    try:
        with task.interrupting(stop.cancel):
            for future in as_completed([pool.submit(examine, executable) for executable in executables]):
                yield future.result()
    finally:
        stop.cancel()
        pool.shutdown(cancel_futures=True)
        for examiner in examiners.values():
            examiner.close()
