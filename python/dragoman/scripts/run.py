"""Runs a script with the tools as its functions, against the clock."""

import builtins
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.facts.targets import resolve
from dragoman.inputs import Input, Number, Target, validated
from dragoman.scripts.library import HELPERS, Library
from dragoman.scripts.source import ENTRY, outline
from dragoman.scripts.values import plain
from dragoman.store.scripts import Script
from dragoman.task import Task
from dragoman.text import counted
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, Tool

_MOST_PRINTED = 1_000_000
_MOST_NOTES = 10
_MOST_BYTES = 16 << 20
_DEEPEST = 4
_ALL_ROWS = 1_000_000
_NOT_FOR_SCRIPTS = ("create_scripted_tool", "register_tool", "run_script", "search_tool_library")

_depth: ContextVar[int] = ContextVar("script depth", default=0)


def as_tool(script: Script) -> Tool:
    def function(call: Call, given: Input) -> Result:
        return run(call, script, given.model_dump(by_alias=True, exclude_unset=True))

    try:
        takes = outline(script.source).input
    except InputError:  # an archive may bring any text; running it says what is wrong
        takes = Input
    # It can do no more than propose, and which tools it reaches is known only once it runs.
    return Tool(script.name, script.description, takes, Effect.PROPOSES, False, False, function)


def checked_arguments(script: Script, arguments: Any) -> dict[str, Any]:
    shape = outline(script.source)
    if arguments and not shape.signature:
        raise InputError("The script takes no arguments. Declare them with `def main(...)`.")
    given = validated(shape.input, arguments or {}, f"The script takes ({shape.signature}).")
    return given.model_dump(by_alias=True, exclude_unset=True)


def run(call: Call, script: Script, arguments: Any, *, may_propose: bool = True, may_change: bool = False) -> Result:
    """`may_change` gives a Flat API script a transaction. It is for a run that the analyst starts."""
    from dragoman.settings import load_settings

    values = checked_arguments(script, arguments)
    if not Library(call.workspace).may_run(script):
        raise InputError(
            f"{script.name} needs Ghidra's full API, so it waits until the analyst has read and approved its source, "
            f"in the Scripts view or with `dragoman scripts approve PROGRAM {script.name}`."
        )
    seconds, known_proposals = load_settings().script_timeout, len(call.proposals)
    running = _Run(replace(call, task=Task(call.task.progress, call.task.notice)), may_propose)
    try:
        with _limited(call.task, running.call.task, seconds):
            value = plain(
                running.evaluate(script, values if outline(script.source).has_entry else None, seconds, may_change)
            )
    except Cancelled:
        raise
    except DragomanError as error:
        raise type(error)(f"{error}{running.left_behind(call.proposals[known_proposals:])}") from None
    extras = {"printed": running.printed, "proposals": call.proposals[known_proposals:], "notes": list(running.notes)}
    return {"result": value} | {name: extra for name, extra in extras.items() if extra}


@contextmanager
def _limited(outer: Task, inner: Task, seconds: float) -> Iterator[None]:
    """`inner` is cancelled with `outer`, or when the time is up."""
    if _depth.get() >= _DEEPEST:
        raise InputError(f"Scripts may call each other only {_DEEPEST} deep. Use a function for recursion.")
    timer = threading.Timer(seconds, inner.cancel)
    timer.daemon = True
    outer_depth = _depth.set(_depth.get() + 1)
    try:
        with outer.interrupting(inner.cancel):
            timer.start()
            yield
    except Cancelled:
        outer.check()
        raise DragomanError(
            f"The script was stopped at its time limit of {seconds:g} s. Let one query do the work of a loop, "
            "or raise the script_timeout setting."
        ) from None
    finally:
        timer.cancel()
        _depth.reset(outer_depth)


class _ReadBytes(Input):
    address: Target
    length: Number


class _Run:
    def __init__(self, call: Call, may_propose: bool) -> None:
        self.call = call
        self.notes: dict[str, None] = {}
        self._may_propose = may_propose
        self._output: list[str] = []
        self._output_size = 0

    def evaluate(self, script: Script, arguments: dict[str, Any] | None, seconds: float, may_change: bool) -> Any:
        workspace, task = self.call.workspace, self.call.task
        functions = self._functions(outline(script.source).names - set(dir(builtins)))
        if script.flat_api:
            entry = None if arguments is None else lambda names: names[ENTRY](**arguments)
            with (workspace.editing if may_change else workspace.engine)(task) as engine:
                from dragoman.engine.java.flat_script import FlatScripts

                undo_name = f"Script {script.name}" if may_change else ""
                return engine.part(FlatScripts).run(script.source, entry, functions, self._write, task, undo_name)
        from dragoman.scripts import sandbox

        known = [*HELPERS, *(name for name in registry.names() if name not in _NOT_FOR_SCRIPTS)]
        return sandbox.evaluate(script.source, arguments, functions, known, self._write, task, seconds)

    def _functions(self, names: frozenset[str]) -> dict[str, Callable[..., Any]]:
        """Only the tools that the source names are imported."""
        functions: dict[str, Callable[..., Any]] = {"query": self._query, "read_bytes": self._read_bytes}
        for name in names.intersection(registry.names()).difference(_NOT_FOR_SCRIPTS):
            functions[name] = self._tool_function(registry.find(name))
        for script in Library(self.call.workspace).all():
            if script.name in names:
                functions[script.name] = self._script_function(script)
        return {name: _raising_plainly(function) for name, function in functions.items()}

    def _tool_function(self, tool: Tool) -> Callable[..., Any]:
        def function(*positional: Any, **named: Any) -> Any:
            if tool.effect is Effect.PROPOSES and not self._may_propose:
                raise InputError(f"A script that fills an index may not propose edits, as {tool.name} does.")
            if tool.needs_chat and self.call.chat is None:
                raise InputError(f"{tool.name} works only in a chat.")
            self.call.task.check()
            # A first page would make a script's counts wrong without a sign.
            defaults = {"limit": _ALL_ROWS} if tool.name == "search_binary" else {}
            return self._noted(tool(self.call, defaults | _by_name(tool, positional, named)))

        return function

    def _script_function(self, script: Script) -> Callable[..., Any]:
        def function(*positional: Any, **named: Any) -> Any:
            if script.flat_api:
                raise InputError(f"{script.name} runs outside the sandbox, so no script can call it.")
            arguments = _by_name(as_tool(script), positional, named)
            result = self._noted(run(self.call, script, arguments, may_propose=self._may_propose))
            self._write(result.get("printed", ""))
            return result["result"]

        return function

    def _query(self, query: str) -> Any:
        return self._tool_function(registry.find("search_binary"))(query)["rows"]

    def _read_bytes(self, address: Any, length: Any) -> bytes:
        given, facts = validated(_ReadBytes, plain({"address": address, "length": length})), self.call.workspace.facts
        if not 0 <= given.length <= _MOST_BYTES:
            raise InputError(f"read_bytes reads 0 to {_MOST_BYTES:,} bytes at once.")
        return facts.read(resolve(facts, given.address), given.length)

    def _noted(self, result: Result) -> Result:
        """What a tool says about gaps in its answer holds for the script's answer too."""
        for note in result.get("notes", ()):
            if len(self.notes) < _MOST_NOTES:
                self.notes[note] = None
        return result

    def _write(self, text: str) -> None:
        if self._output_size < _MOST_PRINTED:
            self._output.append(text[: _MOST_PRINTED - self._output_size])
        self._output_size += len(text)
        if self._output_size > _MOST_PRINTED:
            self.notes[f"Only the first {_MOST_PRINTED:,} printed characters are kept."] = None

    @property
    def printed(self) -> str:
        return "".join(self._output)

    def left_behind(self, proposals: list[int]) -> str:
        printed = f"\nIt had printed:\n{self.printed[-1000:].rstrip()}" if self.printed else ""
        return printed + (f"\nIt had proposed {counted(len(proposals), 'edit')}, still pending." if proposals else "")


def _by_name(tool: Tool, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    names = [field.alias or name for name, field in tool.input.model_fields.items()]
    if len(positional) == 1 and not named and isinstance(positional[0], dict) and set(positional[0]) <= set(names):
        return plain(positional[0])  # written as a tool call
    if len(positional) > len(names) or set(names[: len(positional)]) & named.keys():
        raise InputError(f"Too many arguments. Call it as {tool.name}({', '.join(names)}).")
    return plain(dict(zip(names, positional, strict=False)) | named)


def _raising_plainly(function: Callable[..., Any]) -> Callable[..., Any]:
    """A script can catch ValueError, and knows nothing of our own errors."""

    def guarded(*positional: Any, **named: Any) -> Any:
        try:
            return function(*positional, **named)
        except Cancelled:
            raise
        except DragomanError as error:
            raise ValueError(str(error)) from None

    return guarded
