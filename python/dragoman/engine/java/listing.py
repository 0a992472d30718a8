"""Reads instructions without the decompiler."""

from ghidra.program.model.listing import Instruction

from dragoman.engine.java.columns import Column
from dragoman.engine.java.functions import instruction_rows
from dragoman.engine.java.session import Session
from dragoman.engine.records import FunctionDetails
from dragoman.task import Task


class Listing:
    def __init__(self, session: Session) -> None:
        self._session = session

    def instructions(self, entry: int, task: Task, seconds: int = 0) -> FunctionDetails:
        task.check()
        found = self._session.program.getListing().getInstructions(self._session.function(entry).getBody(), True)
        return FunctionDetails(entry, instructions=instruction_rows(Column(found, Instruction), self._session.spaces))
