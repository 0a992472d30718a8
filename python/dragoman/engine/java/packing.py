"""Writes a program as a .gzf file."""

from pathlib import Path

from java.io import File, IOException

from dragoman.engine.java.application import monitoring
from dragoman.engine.java.session import Session
from dragoman.errors import DragomanError
from dragoman.task import Task


class Packer:
    def __init__(self, session: Session) -> None:
        self._program = session.program

    def pack(self, target: Path, task: Task) -> None:
        """As it was last saved. Packing the open program itself would cost the analyst their redo history."""
        with monitoring(task) as monitor:
            try:
                self._program.getDomainFile().packFile(File(str(target)), monitor)
            except IOException as error:
                raise DragomanError(
                    f"The program was not packed: {error.getMessage()}. Check free disk space."
                ) from error
