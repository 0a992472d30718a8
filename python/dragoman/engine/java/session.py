"""An open program with what its readers share."""

from typing import Any

from dragoman.engine.java.decompiler import Decompilers
from dragoman.engine.java.spaces import Spaces
from dragoman.errors import DragomanError


class Session:
    def __init__(self, program: Any, tool: Any = None) -> None:
        self.program = program
        self.spaces = Spaces(program)
        self.decompilers = Decompilers(program, tool)

    def function(self, entry: int) -> Any:
        function = self.program.getFunctionManager().getFunctionAt(self.spaces.address(entry))
        if function is None:
            raise DragomanError(f"There is no longer a function at {self.spaces.format(entry)}.")
        return function
