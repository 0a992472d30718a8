"""Initialises Ghidra in a JVM that Dragoman started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ghidra.app.script import GhidraScriptUtil
from ghidra.framework import Application, GhidraApplicationConfiguration, HeadlessGhidraApplicationConfiguration
from ghidra.framework.project import DefaultProjectManager
from ghidra.util.exception import CancelledException
from ghidra.util.task import TaskMonitorAdapter
from java.io import OutputStream, PrintStream
from java.lang import System

from dragoman.engine.java import compat
from dragoman.errors import Cancelled
from dragoman.task import Task


def initialize(layout: Any, window: bool) -> None:
    if not os.environ.get("DRAGOMAN_DEBUG"):  # stdout is for results, and Ghidra has a log file
        silence = PrintStream(OutputStream.nullOutputStream())
        System.setOut(silence)
        System.setErr(silence)
    configuration = GhidraApplicationConfiguration() if window else HeadlessGhidraApplicationConfiguration()
    Application.initializeApplication(layout, configuration)
    compat.disable_execute_annotation()


def version() -> str:
    return Application.getApplicationVersion()


def new_project_manager() -> Any:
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
