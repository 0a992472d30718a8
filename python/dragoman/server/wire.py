"""Jobs and their answers as lines of JSON, between a server and the process that has the program.

A job is answered by any number of `progress` and `notice` messages, and then one `result` or `error`.
"""

import json
import os
import sqlite3
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.task import Task
from dragoman.text import one_line

Message = dict[str, Any]

LONGEST_LINE = 64 << 20
_ERRORS = {kind.__name__: kind for kind in (InputError, Cancelled, DragomanError)}


def private_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Takes stdin and stdout for the caller alone: whatever Ghidra or a library reads or prints will miss them."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def encoded(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":"), default=str).encode() + b"\n"


def reporting_to(send: Callable[[Message], None]) -> Task:
    return Task(lambda *progress: send({"progress": progress}), lambda notice: send({"notice": notice}))


def answer(work: Callable[[], Any], **address: Any) -> bytes:
    """The last line of a job's answer, however the work ends."""
    try:
        # Half a surrogate pair, as in a file name that is not UTF-8, would stop the SDK's writer.
        text = json.dumps(address | {"result": work()}, separators=(",", ":"), default=str, ensure_ascii=False)
        line = text.encode(errors="replace") + b"\n"
        if len(line) > LONGEST_LINE:
            raise InputError(f"The result is over the limit of {LONGEST_LINE >> 20} MiB. Ask for less at a time.")
        return line
    except DragomanError as error:
        kind, text = next(name for name, kind in _ERRORS.items() if isinstance(error, kind)), str(error)
    except (OSError, sqlite3.Error) as error:
        kind, text = "DragomanError", f"{error}. Check free disk space and permissions, or run `dragoman doctor`."
    except Exception as error:  # one failed job must not leave its caller waiting
        traceback.print_exc()
        cause = one_line(f"{type(error).__name__}: {error}", 500)
        kind, text = "DragomanError", f"Dragoman failed ({cause}). Please report this; the details are on its stderr."
    return encoded(address | {"error": text, "kind": kind})


def relay(message: Message, task: Task) -> bool:
    """Pass on a report. Returns false for the message that ends the job."""
    if "progress" in message:
        task.progress(*message["progress"])
    elif "notice" in message:
        task.notice(message["notice"])
    else:
        return False
    return True


def outcome(message: Message) -> Any:
    if "error" in message:
        raise _ERRORS[message["kind"]](message["error"])
    return message["result"]
