"""Names the functions of a Go program that is newer than Ghidra's own Go analyser knows."""

from typing import Any

from ghidra.program.flatapi import FlatProgramAPI
from ghidra.program.model.symbol import SourceType, SymbolUtilities

from dragoman.engine import go_names

_LONGEST_NAME = 500


def name_functions(program: Any, monitor: Any) -> None:
    flat = FlatProgramAPI(program, monitor)
    blocks = {block.getName().lstrip("._"): block for block in flat.getMemoryBlocks() if block.isInitialized()}
    if not {"gopclntab", "text"} <= set(blocks):
        return
    table, text = blocks["gopclntab"], blocks["text"]
    data = bytes(flat.getBytes(table.getStart(), int(table.getSize())))
    for entry, name in go_names.functions(
        data, text.getStart().getOffset(), program.getLanguage().isBigEndian()
    ).items():
        if monitor.isCancelled() or not name or not text.getStart().getOffset() <= entry <= text.getEnd().getOffset():
            continue
        address = flat.toAddr(entry)
        function = flat.getFunctionAt(address) or (flat.disassemble(address) and flat.createFunction(address, None))
        if function and function.getSymbol().getSource() == SourceType.DEFAULT:
            function.setName(SymbolUtilities.replaceInvalidChars(name[:_LONGEST_NAME], True), SourceType.IMPORTED)
