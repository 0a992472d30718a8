import os
import sys
from functools import partial

from dragoman.cli.output import reporting, tell
from dragoman.cli.program import with_location
from dragoman.engine.projects import ProgramLocation
from dragoman.errors import DragomanError


@partial(with_location, required=False)
def command(location: ProgramLocation | None) -> None:
    """Open CodeBrowser with the assistant docked. `dragoman PROGRAM` does the same."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise DragomanError("There is no display for a window (DISPLAY is not set). Use `dragoman chat PROGRAM`.")
    from dragoman.engine import runtime

    with reporting() as task:
        runtime.start(task, window=True)
        from dragoman.ui import launch

        launch.start(location, task)
    tell("Ready. Close Ghidra to leave.")
    launch.wait_for_exit()
