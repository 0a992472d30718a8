"""Initialises Ghidra in a JVM that Dragoman started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ghidra.framework import Application
from ghidra.util.exception import CancelledException
from ghidra.util.task import TaskMonitorAdapter
from java.io import OutputStream, PrintStream
from java.lang import System

from dragoman.errors import Cancelled
from dragoman.task import Task


def initialize(layout: Any, window: bool) -> None:
    """Ghidra's other classes are imported after this, since some read its settings or start its log as they load."""
    if not os.environ.get("DRAGOMAN_DEBUG"):
        System.setErr(PrintStream(OutputStream.nullOutputStream()))
    System.setOut(System.err)  # stdout is for results
    if window:
        from ghidra.framework import GhidraApplicationConfiguration

        Application.initializeApplication(layout, GhidraApplicationConfiguration())
        from dragoman.engine.java import compat

        compat.disable_execute_annotation()
    else:
        from ghidra.framework import HeadlessGhidraApplicationConfiguration

        configuration = HeadlessGhidraApplicationConfiguration()
        configuration.setInitializeLogging(False)
        Application.initializeApplication(layout, configuration)


def version() -> str:
    return Application.getApplicationVersion()


def new_project_manager() -> Any:
    from ghidra.framework.project import DefaultProjectManager

    constructor = DefaultProjectManager.class_.getDeclaredConstructor()  # protected, and JPype cannot subclass
    constructor.setAccessible(True)
    return constructor.newInstance()


@contextmanager
def monitoring(task: Task) -> Iterator[Any]:
    """A monitor that is cancelled with the task. It is Ghidra's own class, since analysers poll it constantly."""
    monitor = TaskMonitorAdapter(True)
    with task.interrupting(monitor.cancel):
        try:
            yield monitor
        except CancelledException as error:
            raise Cancelled from error


@contextmanager
def script_support() -> Iterator[None]:
    """Some analysers look for scripts, and fail without this."""
    from ghidra.app.script import GhidraScriptUtil

    GhidraScriptUtil.acquireBundleHostReference()
    try:
        yield
    finally:
        GhidraScriptUtil.releaseBundleHostReference()


@contextmanager
def transaction(program: Any, name: str) -> Iterator[None]:
    """Always commits: an abort would also discard the work of everybody else who has a transaction open."""
    entry = program.startTransaction(name)
    try:
        yield
    finally:
        program.endTransaction(entry, True)
