"""Makes the functions that an ELF file's unwinding table lists.

Since 12.2 Ghidra only disassembles them, so that a stripped program loses `main` and whatever else no call reaches.
"""

from typing import Any

from ghidra.app.cmd.function import CreateFunctionCmd
from ghidra.app.plugin.core.analysis import AutoAnalysisManager
from ghidra.program.model.address import AddressSet
from ghidra.program.model.symbol import RefType, SourceType


def create_functions(program: Any, monitor: Any) -> None:
    table, references = program.getMemory().getBlock(".eh_frame"), program.getReferenceManager()
    if table is None:
        return
    created = AddressSet()
    for source in list(references.getReferenceSourceIterator(AddressSet(table.getStart(), table.getEnd()), True)):
        for reference in references.getReferencesFrom(source):
            if not monitor.isCancelled() and _is_lost_function(program, start := reference.getToAddress()):
                command = CreateFunctionCmd(start)
                if command.applyTo(program, monitor) and command.getFunction():
                    created.add(command.getFunction().getBody())
    # MIPS and others find their data from a register that is set on entry, so the code must be read again.
    if str(program.getLanguage().getProcessor()) != "x86":
        AutoAnalysisManager.getAnalysisManager(program).codeDefined(created)


def _is_lost_function(program: Any, start: Any) -> bool:
    """The table also lists the cold parts of functions, which have a label or are reached by a branch."""
    if program.getFunctionManager().getFunctionAt(start) or program.getListing().getInstructionAt(start) is None:
        return False
    kinds = [reference.getReferenceType() for reference in program.getReferenceManager().getReferencesTo(start)]
    is_branched_to = any(kind.isJump() and kind != RefType.UNCONDITIONAL_JUMP for kind in kinds)
    return not is_branched_to and program.getSymbolTable().getPrimarySymbol(start).getSource() != SourceType.IMPORTED
