"""Marks the functions that have no way out. Ghidra's analyser wants three suspicious calls to each."""

from typing import Any

from ghidra.app.cmd.function import CreateFunctionCmd
from ghidra.program.model.listing import FlowOverride, Instruction
from ghidra.program.model.symbol import FlowType

from dragoman.engine.java.columns import Column


def mark(program: Any, monitor: Any) -> None:
    pending = set(program.getFunctionManager().getFunctions(True))
    while pending and not monitor.isCancelled():
        function = pending.pop()
        if not function.hasNoReturn() and not function.isThunk() and _has_no_way_out(program, function):
            function.setNoReturn(True)
            pending |= _end_calls_to(program, function, monitor)


def _has_no_way_out(program: Any, function: Any) -> bool:
    body, functions = function.getBody(), program.getFunctionManager()
    instructions = Column(program.getListing().getInstructions(body, True), Instruction)
    kinds = instructions.get("getFlowType", FlowType).texts("getName")
    if not kinds or "TERMINATOR" in kinds or "CONDITIONAL_TERMINATOR" in kinds:
        return False
    for instruction in instructions.items:
        kind, following = instruction.getFlowType(), instruction.getFallThrough()
        if kind.isJump() or (kind.isCall() and kind.isTerminal()):
            outside = [
                functions.getFunctionAt(target) for target in instruction.getFlows() if not body.contains(target)
            ]
            if not instruction.getFlows() or not all(target and target.hasNoReturn() for target in outside):
                return False
        if following is not None and not body.contains(following) and not kind.isCall():
            return False
    return True


def _end_calls_to(program: Any, function: Any, monitor: Any) -> set[Any]:
    """Returns the callers, which may now have no way out either."""
    callers = set()
    for reference in list(program.getReferenceManager().getReferencesTo(function.getEntryPoint())):
        call = program.getListing().getInstructionAt(reference.getFromAddress())
        if call and reference.getReferenceType().isFlow():
            if call.getFlowType().isCall() and call.hasFallthrough() and len(call.getFlows()) == 1:
                call.setFlowOverride(FlowOverride.CALL_RETURN)
            callers.add(program.getFunctionManager().getFunctionContaining(call.getAddress()))
    for caller in callers - {None}:
        CreateFunctionCmd.fixupFunctionBody(program, caller, monitor)
    return callers - {None}
