"""Runs an approved script in this process, with Ghidra's Flat API as its globals."""

import ast
import io
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import FrameType
from typing import Any

import jpype
from ghidra.program.flatapi import FlatProgramAPI
from ghidra.program.model.address import Address
from java.lang import Iterable
from java.util import Iterator as JavaIterator
from java.util import Map

from dragoman.engine.java.application import monitoring, transaction
from dragoman.engine.java.session import Session
from dragoman.errors import Cancelled, InputError
from dragoman.task import Task
from dragoman.text import one_line

_FILE = "<flat api script>"


class _Stop(BaseException):
    """Passes through a script's `except Exception`."""


class FlatScripts:
    def __init__(self, session: Session) -> None:
        self._session = session

    def run(
        self,
        source: str,
        entry: Callable[[dict[str, Any]], Any] | None,
        functions: dict[str, Callable[..., Any]],
        write: Callable[[str], None],
        task: Task,
        undo_name: str,
    ) -> Any:
        """The last expression, or what `entry` makes of the script's globals. With no `undo_name`, no transaction."""
        program, tree = self._session.program, ast.parse(source, _FILE)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        with monitoring(task) as monitor, transaction(program, undo_name) if undo_name else nullcontext():
            names = self._globals(monitor, write) | functions
            try:
                with _stoppable(task):
                    exec(compile(tree, _FILE, "exec"), names)
                    value = None
                    if isinstance(last, ast.Expr):
                        value = eval(compile(ast.Expression(last.value), _FILE, "eval"), names)
                    return self._plain(entry(names) if entry else value)
            except _Stop:
                raise Cancelled from None
            except (Exception, SystemExit) as error:
                task.check()
                raise InputError(_explained(error, source)) from None

    def _globals(self, monitor: Any, write: Callable[[str], None]) -> dict[str, Any]:
        def show(*values: Any, **options: Any) -> None:
            text = io.StringIO()
            options.setdefault("file", text)
            print(*values, **options)
            write(text.getvalue())

        api = FlatProgramAPI(self._session.program, monitor)
        methods = {str(method.getName()) for method in FlatProgramAPI.class_.getDeclaredMethods()}
        own = {"currentProgram": self._session.program, "monitor": monitor, "print": show, "println": show}
        return {name: getattr(api, name) for name in methods if hasattr(api, name)} | own | {"__name__": "__main__"}

    def _plain(self, value: Any) -> Any:
        """No Java object leaves the engine."""
        if isinstance(value, Address) and value.isMemoryAddress():
            return self._session.spaces.format(self._session.spaces.memory_key(value))
        if isinstance(value, jpype.JArray(jpype.JByte)):
            return bytes(value)
        if isinstance(value, dict | Map):
            return {str(self._plain(key)): self._plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | set | jpype.JArray | Iterable | JavaIterator):
            return [self._plain(item) for item in value]
        if isinstance(value, jpype.JBoolean | bool):
            return bool(value)
        kind = next((kind for kind in (int, float, bytes) if isinstance(value, kind)), str)
        return None if value is None else kind(value)


@contextmanager
def _stoppable(task: Task) -> Iterator[None]:
    """Each line of the script checks for Stop. Ghidra's own long calls watch the monitor."""

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename != _FILE:
            return None
        if task.cancelled:
            raise _Stop
        return on_line

    previous = sys.gettrace()
    sys.settrace(on_line)
    try:
        yield
    finally:
        sys.settrace(previous)


def _explained(error: BaseException, source: str) -> str:
    kind = type(error).__name__.rpartition(".")[2]
    message = f"{kind}: {one_line(str(error), 1500)}"
    if kind == "NoTransactionException":
        message = "It changes the program, which it may do only when the analyst runs it."
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE]
    if not lines or not lines[-1]:
        return message
    text = source.split("\n")[lines[-1] - 1]
    return f"Line {lines[-1]}: {message}\n    {one_line(text.strip(), 200)}"
