"""Listings that the facts do not hold, written as Ghidra writes them."""

import itertools
from typing import Any

from ghidra.program.model.listing import Program
from ghidra.program.model.symbol import Symbol

from dragoman.engine.java import analysis
from dragoman.engine.java.columns import Column
from dragoman.engine.java.session import Session
from dragoman.task import Task

Rows = list[dict[str, Any]]


class Listings:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._program = session.program

    def instructions(self, function: int | None, page: slice, task: Task) -> list[tuple[int, int, str]]:
        """Of one function, or of the whole program."""
        scope = self._program.getMemory() if function is None else self._session.function(function).getBody()
        found, rows = self._program.getListing().getInstructions(scope, True), []
        for position, instruction in enumerate(itertools.islice(found, page.stop)):
            task.check()
            if position >= page.start:
                key = self._session.spaces.memory_key(instruction.getMinAddress())
                rows.append((key, int(instruction.getLength()), instruction.toString()))
        return rows

    def data(self, starts: list[int]) -> Rows:
        items = (self._program.getListing().getDataAt(self._session.spaces.address(start)) for start in starts)
        return [
            {"address": item.getMinAddress().toString(), "type": item.getDataType().getDisplayName()}
            | {"length": int(item.getLength()), "value": item.getDefaultValueRepresentation()}
            for item in items
            if item is not None
        ]

    def symbol_names(self) -> list[tuple[str, int]]:
        """Each symbol's full name and id, including the labels that Ghidra only generates for display."""
        symbols = Column(self._program.getSymbolTable().getAllSymbols(True), Symbol)
        return [(symbols[index].getName(True), number) for index, number in enumerate(symbols.numbers("getID"))]

    def symbols(self, numbers: list[int]) -> Rows:
        return [
            {"name": symbol.getName(True), "address": symbol.getAddress().toString()}
            | {"type": symbol.getSymbolType().toString(), "source": symbol.getSource().toString()}
            | {"primary": bool(symbol.isPrimary()), "dynamic": bool(symbol.isDynamic())}
            for symbol in map(self._program.getSymbolTable().getSymbol, numbers)
            if symbol is not None
        ]

    def references(self, key: int, direction: str, page: slice) -> Rows:
        manager, address = self._program.getReferenceManager(), self._session.spaces.address(key)
        sides = {"to": manager.getReferencesTo, "from": manager.getReferencesFrom}
        found = ((side, one) for side, read in sides.items() if direction in (side, "both") for one in read(address))
        return [
            {"direction": side, "from": one.getFromAddress().toString(), "to": one.getToAddress().toString()}
            | {"type": one.getReferenceType().getName(), "operand": int(one.getOperandIndex())}
            | {"primary": bool(one.isPrimary())}
            for side, one in itertools.islice(found, page.start, page.stop)
        ]

    def analysis_options(self) -> dict[str, str]:
        options = self._program.getOptions(Program.ANALYSIS_PROPERTIES)
        return {name: options.getValueAsString(name) for name in options.getOptionNames()}

    def set_analysis_options(self, chosen: dict[str, str]) -> dict[str, str]:
        analysis.set_options(self._program, chosen)
        return self.analysis_options()
