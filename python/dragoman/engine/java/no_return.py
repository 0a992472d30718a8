"""Marks the functions that have no way out. Ghidra's analyser wants three suspicious calls to each.

After a call to one that it has missed, pseudo-C runs on through whatever code comes next.
"""

from typing import Any

from ghidra.app.cmd.function import CreateFunctionCmd
from ghidra.program.model.listing import FlowOverride, Program
from ghidra.program.model.symbol import FlowType

from dragoman.engine.java.functions import instructions_of

ANALYSER = "Non-Returning Functions - Discovered"


def mark(program: Any, monitor: Any) -> None:
    if not program.getOptions(Program.ANALYSIS_PROPERTIES).getBoolean(ANALYSER, False):
        return
    pending = set(program.getFunctionManager().getFunctions(True))
    while pending and not monitor.isCancelled():
        function = pending.pop()
        if not function.hasNoReturn() and not function.isThunk() and _has_no_way_out(program, function):
            function.setNoReturn(True)
            pending |= _end_calls_to(program, function, monitor)


def _has_no_way_out(program: Any, function: Any) -> bool:
    body, instructions = function.getBody(), instructions_of(function)
    kinds = instructions.get("getFlowType", FlowType).texts("getName")
    if not kinds or "TERMINATOR" in kinds or "CONDITIONAL_TERMINATOR" in kinds:
        return False
    is_rust = program.getCompiler() == "rustc"
    for instruction in instructions.items:
        kind, following = instruction.getFlowType(), instruction.getFallThrough()
        if kind.isJump() or (kind.isCall() and kind.isTerminal()):
            outside = [target for target in instruction.getFlows() if not body.contains(target)]
            # A pointer may hold another function by then, unless it is an import's or one of Rust's own.
            is_fixed = is_rust or not kind.isComputed() or all(target.isExternalAddress() for target in outside)
            if not (instruction.getFlows() and is_fixed and all(_never_returns(program, at) for at in outside)):
                return False
        # Assembly language may go on into the next function after a call. Rust never does.
        if following is not None and not body.contains(following) and not (is_rust and kind.isCall()):
            return False
    return True


def _never_returns(program: Any, entry: Any) -> bool:
    function = program.getFunctionManager().getFunctionAt(entry)
    return bool(function and function.hasNoReturn())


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
