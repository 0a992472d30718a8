"""Two things that Ghidra's analysis misses in a Rust program: panics that never return, and where a `match` ends.

Without them the decompiler runs on through unrelated code. Its pseudo-C is then wrong and takes minutes, in switch
analysis too, so that waits until both are known.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ghidra.program.model.listing import Program

from dragoman.engine.java import no_return
from dragoman.engine.java.rust import matches

_SWITCHES = "Decompiler Switch Analysis"
_SWITCH_LIMIT = f"{_SWITCHES}.Analysis Decompiler Timeout (sec)"
_SWITCH_SECONDS = 5


@contextmanager
def completing(program: Any, manager: Any, monitor: Any) -> Iterator[None]:
    """For analysis to run in. It does nothing to any other kind of program."""
    options = program.getOptions(Program.ANALYSIS_PROPERTIES)
    if program.getCompiler() != "rustc" or not all(
        options.getBoolean(name, False) for name in (no_return.ANALYSER, _SWITCHES)
    ):
        yield
        return

    def run(analyser: str) -> None:
        if not monitor.isCancelled():
            manager.scheduleOneTimeAnalysis(manager.getAnalyzer(analyser), program.getMemory().getExecuteSet())
            manager.startAnalysis(monitor)

    if options.isDefaultValue(_SWITCH_LIMIT):
        options.setInt(_SWITCH_LIMIT, _SWITCH_SECONDS)
    options.setBoolean(_SWITCHES, False)
    manager.initializeOptions()
    try:
        yield
        matches.bound_tables(program, monitor)
        manager.startAnalysis(monitor)
        run(no_return.ANALYSER)  # its first run came before calls through pointers were resolved
        no_return.mark(program, monitor)
    finally:
        options.setBoolean(_SWITCHES, True)
        manager.initializeOptions()
    run(_SWITCHES)
