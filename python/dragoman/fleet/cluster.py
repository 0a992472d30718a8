"""Runs a scan's files on a dask.distributed cluster. Each travels with its task, so no disk need be shared."""

import logging
import queue
import tempfile
import threading
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

from dragoman import __version__
from dragoman.errors import DragomanError, InputError
from dragoman.fleet.examiner import Examiner, Job, Outcome, check_engine
from dragoman.fleet.finding import Executable
from dragoman.task import Task
from dragoman.text import one_line

LARGEST_FILE = 1 << 30
_MOST_BYTES_IN_FLIGHT = 1 << 30  # the scheduler holds them in memory
_CONNECT_SECONDS = 15
_this_thread = threading.local()


def examine_content(name: str, content: bytes, job: Job, version: str) -> Outcome:
    """Runs on a worker."""
    if version != __version__:
        raise DragomanError(f"A worker has Dragoman {__version__}, and the scan {version}. Install the same on both.")
    if not hasattr(_this_thread, "examiner"):
        check_engine(Task())
        _this_thread.examiner = Examiner()
    with tempfile.TemporaryDirectory(prefix="dragoman-scan-") as folder:
        # The name was good on another system, perhaps not on this one.
        file = Path(folder, "".join(letter if letter.isalnum() or letter in ".-+" else "_" for letter in name[:60]))
        file.write_bytes(content)
        outcome: Outcome = _this_thread.examiner.examine(file, job, Task())
    return outcome | ({"error": outcome["error"].replace(str(file), name)} if "error" in outcome else {})


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs dask.distributed. Install it: pip install 'dragoman[cluster]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures come back as results
    warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would be lost with its worker
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"{address} is not a scheduler's address ({error}). Write it as tcp://host:8786.") from None
    except OSError:
        raise DragomanError(f"No scheduler answered at {address}. Start one with `dask scheduler`.") from None


def _outcome(future: Any) -> Outcome:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return {"error": "Several workers died while they had it. Give the workers more memory, or lower --memory."}
    except DragomanError:
        raise
    except Exception as error:  # whatever a worker or the network raised
        cause = one_line(f"{type(error).__name__}: {error}", 300)
        raise DragomanError(
            f"The cluster failed ({cause}). Check that it is up and that each worker has Dragoman, then run the "
            "scan again: it resumes."
        ) from None


def outcomes(
    root: Path, executables: list[Executable], job: Job, address: str, task: Task
) -> Generator[tuple[Executable, Outcome]]:
    if not executables:
        return
    waiting = executables[::-1]
    sent: dict[Any, Executable] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with _connect(address) as client:
        while waiting or sent:
            task.check()
            threads = _threads(client, address)
            if not threads:
                task.progress("Waiting for the cluster to have a worker")
            while waiting and _has_room(list(sent.values()), waiting[-1], threads):
                executable = waiting.pop()
                path = root / executable.paths[0]
                try:
                    if executable.size > LARGEST_FILE:
                        raise OSError(0, f"it is over {LARGEST_FILE >> 30} GiB, so scan it without --scheduler")
                    content = path.read_bytes()
                except OSError as error:
                    yield executable, {"error": f"It was not sent: {error.strerror}."}
                    continue
                future = client.submit(examine_content, path.name, content, job, __version__, pure=False)
                sent[future] = executable
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=0.5 if sent else 0)
            except queue.Empty:
                continue
            yield sent.pop(future), _outcome(future)


def _threads(client: Any, address: str) -> int:
    try:
        return sum(client.nthreads().values())
    except Exception:  # dask has many names for a lost connection
        raise DragomanError(f"The scheduler at {address} has gone. Run the scan again: it resumes.") from None


def _has_room(sent: list[Executable], following: Executable, threads: int) -> bool:
    size = following.size + sum(executable.size for executable in sent)
    return not sent or (len(sent) < 2 * threads and size <= _MOST_BYTES_IN_FLIGHT)
