"""A pool of decompiler processes that use the analyst's own options."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from ghidra.app.decompiler import DecompInterface
from ghidra.framework import ToolUtils
from ghidra.framework.options import ToolOptions
from ghidra.util.xml import XmlUtilities
from java.io import File

from dragoman.engine.java import compat
from dragoman.engine.java.application import monitoring
from dragoman.errors import DragomanError
from dragoman.task import Task

_CATEGORIES = ("Decompiler", "Listing Fields")
_MOST_IDLE = 8


def _saved_options() -> list[Any]:
    """The options that the analyst's CodeBrowser last saved."""
    options = {name: ToolOptions(name) for name in _CATEGORIES}
    tool = File(ToolUtils.getApplicationToolDirPath(), "_code_browser.tcd")
    if tool.exists():
        saved = XmlUtilities.readDocFromFile(tool).getRootElement().getChild("TOOL").getChild("OPTIONS")
        for category in saved.getChildren() if saved is not None else ():
            if category.getAttributeValue("NAME") in options:
                options[category.getAttributeValue("NAME")] = ToolOptions(category)
    return list(options.values())


def _has_died(results: Any) -> bool:
    """As when the system is short of memory and kills it, which says nothing about the function."""
    return not results.decompileCompleted() and results.getErrorMessage().startswith("Exception while decompiling")


class Decompilers:
    def __init__(self, program: Any, tool: Any = None) -> None:
        self._program = program
        self._tool = tool
        self._tool_options = _saved_options() if tool is None else [tool.getOptions(name) for name in _CATEGORIES]
        self._lock = threading.Lock()
        self._idle: list[Any] = []
        self._generation = 0
        self._options = self._read_options()

    def _read_options(self) -> Any:
        return compat.decompile_options(self._program, *self._tool_options, register=self._tool is None)

    def options_fingerprint(self) -> str:
        """Differs when the analyst has changed an option that shapes the text. Colours and fonts do not."""
        options = self._tool_options[0]
        names = [name for name in options.getOptionNames() if name.startswith(("Analysis.", "Display."))]
        values = {name: options.getObject(name, None) for name in sorted(names) if not options.isDefaultValue(name)}
        shaping = [f"{name}={value}" for name, value in values.items() if "Color" not in name and "Font" not in name]
        return hashlib.sha256("\n".join(shaping).encode()).hexdigest()[:16]

    def reset(self) -> None:
        """Needed after undo, a change to memory blocks or a change of options: each process caches them."""
        with self._lock:
            idle, self._idle = self._idle, []
            self._generation += 1
            if not self._program.isClosed():
                self._options = self._read_options()
        for interface in idle:
            interface.dispose()

    def close(self) -> None:
        self.reset()
        self._options = None

    def for_copy(self, program: Any) -> Decompilers:
        return Decompilers(program, self._tool)

    def decompile(self, function: Any, task: Task, seconds: int = 0) -> Any:
        """With no `seconds`, it runs until it is done or cancelled."""
        with self._borrowed() as interface, monitoring(task) as monitor:
            started = monotonic()
            results = interface.decompileFunction(function, seconds, monitor)
            if _has_died(results) and not 0 < seconds <= monotonic() - started:
                results = interface.decompileFunction(function, seconds, monitor)  # in a new process
        task.check()
        return results

    def high_function(self, function: Any, task: Task) -> Any:
        results = self.decompile(function, task)
        if results.getHighFunction() is None:
            raise DragomanError(f"{function.getName()} did not decompile: {results.getErrorMessage().strip()}")
        return results.getHighFunction()

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        with self._lock:
            interface, generation = self._idle.pop() if self._idle else None, self._generation
        interface = interface or self._open()
        try:
            yield interface
        finally:
            with self._lock:
                keep = generation == self._generation and self._options is not None and len(self._idle) < _MOST_IDLE
                if keep:
                    self._idle.append(interface)
            if not keep:
                interface.dispose()

    def _open(self) -> Any:
        interface = DecompInterface()
        interface.setOptions(self._options)
        if not any(interface.openProgram(self._program) for _ in range(2)):  # it may be killed as it starts
            raise DragomanError(f"The decompiler did not start: {interface.getLastMessage()}. Run `dragoman doctor`.")
        return interface
