"""Runs Ghidra's auto-analysis, within a time limit."""

import threading
from time import monotonic
from typing import Any

from ghidra.app.plugin.core.analysis import AutoAnalysisManager
from ghidra.framework.options import OptionType
from ghidra.program.model.listing import Program
from ghidra.program.util import GhidraProgramUtilities
from java.io import File

from dragoman.engine.java import golang, marks, no_return, rust, unwinding
from dragoman.engine.java.application import monitoring, script_support, transaction
from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.text import did_you_mean

_CUT_SHORT = "analysis"
_WATCH_SECONDS = 0.25
_BOOLEANS = dict.fromkeys(("true", "on", "yes", "1"), True) | dict.fromkeys(("false", "off", "no", "0"), False)


def is_running(program: Any) -> bool:
    has_manager = AutoAnalysisManager.hasAutoAnalysisManager(program)
    return has_manager and AutoAnalysisManager.getAnalysisManager(program).isAnalyzing()


def is_needed(program: Any) -> bool:
    return not GhidraProgramUtilities.isAnalyzed(program)


def set_options(program: Any, chosen: dict[str, str]) -> None:
    with transaction(program, "Analysis Options"):
        AutoAnalysisManager.getAnalysisManager(program).initializeOptions()
        options = program.getOptions(Program.ANALYSIS_PROPERTIES)
        names = {name.lower(): name for name in options.getOptionNames()}
        for typed, value in chosen.items():
            name = names.get(typed.strip().lower())
            if not name:
                hint = did_you_mean(typed, names.values()) or " The names are those in Ghidra's Analysis Options."
                raise InputError(f"This program has no analyser option {typed!r}.{hint}")
            _set_option(options, name, value.strip())


def _set_option(options: Any, name: str, value: str) -> None:
    kind = options.getType(name)
    try:
        if kind == OptionType.BOOLEAN_TYPE:
            options.setBoolean(name, _BOOLEANS[value.lower()])
        elif kind in (OptionType.INT_TYPE, OptionType.LONG_TYPE):
            (options.setInt if kind == OptionType.INT_TYPE else options.setLong)(name, int(value, 0))
        elif kind == OptionType.ENUM_TYPE:
            constants = options.getEnum(name, None).getDeclaringClass().getEnumConstants()
            by_text = {text.lower(): constant for constant in constants for text in (constant.name(), str(constant))}
            options.setEnum(name, by_text[value.lower()])
        elif kind == OptionType.FILE_TYPE:
            options.setFile(name, File(value))
        else:
            options.putObject(name, value if kind == OptionType.STRING_TYPE else float(value))
    except (KeyError, ValueError, OverflowError) as error:
        current = options.getValueAsString(name)
        raise InputError(f"{value!r} does not fit the analyser option {name!r}, which is now {current}.") from error


def analyse(program: Any, seconds: int, task: Task) -> None:
    with monitoring(task) as monitor:
        analyse_with(program, seconds, monitor, task)
    task.check()


def analyse_with(program: Any, seconds: int, monitor: Any, task: Task) -> None:
    """Analyse everything. When `seconds` run out or the monitor is cancelled, the program gets a note of that."""
    manager = AutoAnalysisManager.getAnalysisManager(program)
    finished, started = threading.Event(), monotonic()

    def watch() -> None:
        while not finished.wait(_WATCH_SECONDS):
            task.progress(f"Analysing: {program.getFunctionManager().getFunctionCount():,} functions so far")
            if seconds and monotonic() - started > seconds:
                monitor.cancel()

    task.progress("Analysing")
    threading.Thread(target=watch, name="analysis-watch", daemon=True).start()
    with script_support(), transaction(program, "Auto Analysis"):
        try:
            manager.initializeOptions()
            with rust.completing(program, manager, monitor):
                manager.reAnalyzeAll(None)
                manager.startAnalysis(monitor)
                for complete in (golang.name_functions, unwinding.create_functions):
                    complete(program, monitor)
                    manager.startAnalysis(monitor)
            no_return.mark(program, monitor)
            manager.startAnalysis(monitor)
        finally:
            finished.set()
        note = (
            f"Analysis was cut short after {monotonic() - started:.0f} s, so functions and references may be "
            "missing. Finish it with `dragoman analyze --finish`."
        )
        marks.set_note(program, _CUT_SHORT, note if monitor.isCancelled() else "")
        GhidraProgramUtilities.markProgramAnalyzed(program)
