"""Runs Python in Monty: a separate process whose interpreter has no files, network or Java."""

import contextlib
import os
import signal
from collections.abc import Callable
from typing import Any

import pydantic_monty as monty

from dragoman.errors import DragomanError, InputError
from dragoman.scripts.source import ENTRY
from dragoman.task import Task
from dragoman.text import did_you_mean, one_line

MEMORY_MB = 512
_MOST_CALLS = 1_000_000
_MOST_FRAMES_SHOWN = 4
_MODULES = "re, json, math, collections, itertools, functools, base64, binascii, hashlib and bisect"


def evaluate(
    source: str,
    arguments: dict[str, Any] | None,
    functions: dict[str, Callable[..., Any]],
    known: list[str],
    write: Callable[[str], None],
    task: Task,
    seconds: float,
) -> Any:
    """The last expression, or with `arguments` what `main` returns. `known` is what a misspelt name may have meant."""
    # The caller's clock normally comes first. This one ends a worker whose host has been killed.
    limits: monty.ResourceLimits = {
        "max_feed_duration_secs": seconds + 1,
        "max_memory": MEMORY_MB << 20,
        "max_suspensions": _MOST_CALLS,
    }
    try:
        with (
            monty.Monty(min_processes=0, max_processes=1) as pool,
            pool.checkout(limits=limits, os_policy={"sleep": "zero"}) as session,
            task.interrupting(_ender(session.worker_pid)),
        ):
            return session.feed_run(
                source if arguments is None else f"{source}\n{ENTRY}(**__arguments)",
                inputs={"__arguments": arguments},
                external_lookup=functions,
                print_callback=lambda _, text: write(text),
            )
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        task.check()
        raise InputError(_explained(error, source.split("\n"), known)) from None
    except monty.MontyError as error:
        task.check()
        raise DragomanError(f"The sandbox stopped: {error}. It allows {MEMORY_MB} MB; work on less at once.") from None


def _ender(worker: int | None) -> Callable[[], None]:
    def end() -> None:
        if worker:
            with contextlib.suppress(OSError):
                os.kill(worker, signal.SIGTERM)

    return end


def _explained(error: monty.MontyRuntimeError | monty.MontySyntaxError, lines: list[str], known: list[str]) -> str:
    frames = [frame.line for frame in error.traceback() if frame.filename != "<string>" and frame.line <= len(lines)]
    places = list(dict.fromkeys(reversed(frames)))[:_MOST_FRAMES_SHOWN]
    message = one_line(error.display("type-msg"), 1500) + _advice(error.exception(), known)
    if not places:
        return message
    callers = [f"Called from line {line}: {one_line(lines[line - 1].strip(), 200)}" for line in places[1:]]
    return "\n".join([f"Line {places[0]}: {message}", f"    {one_line(lines[places[0] - 1].strip(), 200)}", *callers])


def _advice(cause: BaseException, known: list[str]) -> str:
    if isinstance(cause, MemoryError):
        return f". A script has {MEMORY_MB} MB; work on less at once."
    if "'struct'" in str(cause) or "from_bytes" in str(cause):
        return ". Read a little-endian number with int(data[::-1].hex(), 16)."
    if isinstance(cause, ImportError):
        return f". The sandbox has {_MODULES}, and no files, network or Java. Tools need no import."
    if isinstance(cause, OSError) and not isinstance(cause, TimeoutError):
        return ". The sandbox has no files or network. Read the program with read_bytes(address, length)."
    if isinstance(cause, NameError) and "'" in str(cause):
        return "." + (did_you_mean(str(cause).split("'")[1], known) or f" The functions are {', '.join(known)}.")
    return ""
