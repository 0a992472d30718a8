"""Examines one file in a child process, within limits of time and memory."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from dragoman.server import wire
from dragoman.task import Task
from dragoman.text import one_line

Outcome = dict[str, Any]  # a `result`; or an `error`, with the `limit` that was passed if one was

_POLL_SECONDS = 0.2
_HEAP_SHARE = 0.6  # the rest is for Python, the JVM itself and the decompilers
_JVM_OUT_OF_MEMORY = 3


@dataclass(frozen=True)
class Job:
    query: str  # or nothing, for triage
    limit: int  # of the ranking
    seconds: float
    memory: int  # bytes


def _pass_on(lines: IO[bytes], answers: queue.SimpleQueue[bytes]) -> None:
    with lines:
        for line in lines:
            answers.put(line)
    answers.put(b"")


class _Child:
    def __init__(self, memory: int) -> None:
        self.memory = memory
        # Ghidra's analysis survives running out of memory, and would save a part of the program as if it were all.
        limits = f"-Xmx{max(int(memory * _HEAP_SHARE) >> 20, 16)}m -XX:+ExitOnOutOfMemoryError"
        options = f"{os.environ.get('GHIDRA_JAVA_OPTIONS', '')} {limits}".strip()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - `end` closes it
        self.process = psutil.Popen(
            [sys.executable, "-P", "-m", "dragoman.fleet.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | {"GHIDRA_JAVA_OPTIONS": options},
            start_new_session=True,  # Ctrl+C is for the scan, which then ends this
        )
        self.answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_pass_on, args=(self.process.stdout, self.answers), daemon=True).start()

    def _family(self) -> list[psutil.Process]:
        try:
            return [self.process, *self.process.children(recursive=True)]
        except psutil.Error:
            return []

    def memory_in_use(self) -> int:
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                # For a moment after it forks, a helper process appears to have all of its parent's memory.
                if process is self.process or process.exe() != self.process.exe():
                    total += process.memory_info().rss
        return total

    def last_words(self) -> str:
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - 4000))
        lines = self.log.read().decode(errors="replace").splitlines()
        return one_line(next((line for line in lines[::-1] if line.strip("# ") and "_OPTIONS" not in line), ""), 200)

    def end(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
        self.log.close()


class Examiner:
    """For one thread. Its child goes on to the next file unless a file has ended it."""

    def __init__(self) -> None:
        self._child: _Child | None = None

    def examine(self, path: Path, job: Job, task: Task) -> Outcome:
        if self._child and self._child.memory != job.memory:
            self.close()
        inherited = self._child is not None
        outcome = self._try(path, job, task)
        if inherited and not self._child and outcome.get("limit") != "seconds":
            outcome = self._try(path, job, task)  # what earlier files left behind may have been the cause
        return outcome

    def _try(self, path: Path, job: Job, task: Task) -> Outcome:
        child = self._child = self._child or _Child(job.memory)
        started, failure = time.monotonic(), None
        with suppress(OSError):  # it has ended, which the wait finds out
            child.process.stdin.write(wire.encoded({"path": str(path), "query": job.query, "limit": job.limit}))
            child.process.stdin.flush()
        while failure is None:
            task.check()
            try:
                line = child.answers.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() - started > job.seconds:
                    failure = {"error": f"It took over {job.seconds:g} s. Raise --timeout.", "limit": "seconds"}
                elif child.memory_in_use() > job.memory:
                    failure = _out_of_memory(job)
                continue
            if line.endswith(b"\n"):
                return json.loads(line) | {"seconds": round(time.monotonic() - started, 1)}
            status = child.process.wait()
            crash = {"error": f"Ghidra's process ended with status {status}. {child.last_words()}".strip()}
            failure = _out_of_memory(job) if status == _JVM_OUT_OF_MEMORY else crash
        self.close()
        return failure

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()


def _out_of_memory(job: Job) -> Outcome:
    return {"error": f"It needed over {job.memory >> 20:,} MiB of memory. Raise --memory.", "limit": "memory"}


def check_engine(task: Task) -> None:
    """A missing JDK is no file's fault, and a first download must not count against one's time."""
    from dragoman.engine import runtime
    from dragoman.settings import load_settings

    runtime.choose(load_settings(), task)
