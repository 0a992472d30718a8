"""Reads the inside of one function: pseudo-C, variables, instructions, call arguments and flow."""

from typing import Any

from ghidra.program.model.block import BasicBlockModel
from ghidra.program.model.listing import Instruction
from ghidra.program.model.pcode import PcodeOp, SequenceNumber
from ghidra.program.model.symbol import FlowType
from ghidra.util.task import TaskMonitor

from dragoman.addresses import signed
from dragoman.engine.java.columns import Column
from dragoman.engine.java.spaces import Spaces
from dragoman.engine.records import Argument, FunctionDetails, FunctionFlow, Variable

_CALL, _CALLIND, _LOAD, _PTRADD = PcodeOp.CALL, PcodeOp.CALLIND, PcodeOp.LOAD, PcodeOp.PTRADD
_COPIES = {PcodeOp.COPY, PcodeOp.CAST, PcodeOp.INT_ZEXT}
_SUMS = {PcodeOp.INT_ADD, PcodeOp.PTRSUB}
_DEEPEST_TRACE = 8


def instructions_of(function: Any) -> Column:
    return Column(function.getProgram().getListing().getInstructions(function.getBody(), True), Instruction)


def instruction_rows(instructions: Column, spaces: Spaces) -> list[tuple[int, int, str]]:
    columns = spaces.keys(instructions, "getMinAddress"), instructions.numbers("getLength"), instructions.texts()
    return list(zip(*columns, strict=True))


def details(function: Any, results: Any, spaces: Spaces) -> FunctionDetails:
    """`results` is the function's decompilation, which may have failed."""
    found = FunctionDetails(spaces.memory_key(function.getEntryPoint()))
    instructions = instructions_of(function)
    found.instructions = instruction_rows(instructions, spaces)
    high = results.getHighFunction()
    if not results.decompileCompleted() or high is None:
        # Ghidra kills the process before it notes the timeout, so it often reports only the death.
        message = results.getErrorMessage().strip()
        stopped = results.isTimedOut() or message.endswith(("process died", "timeout"))
        found.error = "it ran out of time" if stopped else message or "it failed"
        return found
    code = results.getDecompiledFunction().getC().replace("\r\n", "\n").strip()
    found.code = code.encode("utf-8", "replace").decode()
    found.variables = [variable(symbol, spaces) for symbol in high.getLocalSymbolMap().getSymbols()]
    for index, flow in enumerate(instructions.get("getFlowType", FlowType).texts("getName")):
        if "CALL" in flow or flow in ("COMPUTED_JUMP", "CONDITIONAL_COMPUTED_JUMP"):
            _read_call(found, high, found.instructions[index][0], spaces)
    return found


def variable(symbol: Any, spaces: Spaces) -> Variable:
    position = int(symbol.getCategoryIndex()) if symbol.isParameter() else None
    shape = symbol.getDataType().getDisplayName(), int(symbol.getSize()), symbol.getStorage().toString()
    return Variable(symbol.getName(), *shape, spaces.key_of(symbol.getPCAddress()), position)


def _read_call(found: FunctionDetails, high: Any, site: int, spaces: Spaces) -> None:
    for operation in high.getPcodeOps(spaces.address(site)):
        opcode = operation.getOpcode()
        if opcode not in (_CALL, _CALLIND):
            continue
        target, *inputs = operation.getInputs()
        for position, argument in enumerate(inputs, 1):
            constant, exact = _constant_part(argument)
            found.arguments.append(Argument(site, position, signed(constant) if exact else None))
        if opcode == _CALLIND:
            found.indirect_calls.append((site, *_target_slot(target, spaces)))


def _constant_part(node: Any, depth: int = 0) -> tuple[int, bool]:
    """The constant terms of a sum, and whether they are all of it."""
    if node.isConstant():
        return node.getOffset(), True
    definition = node.getDef()
    if definition is None or depth == _DEEPEST_TRACE:
        return 0, False
    opcode = definition.getOpcode()
    if opcode in _COPIES:
        return _constant_part(definition.getInput(0), depth + 1)
    if opcode not in _SUMS and opcode != _PTRADD:
        return 0, False
    (left, left_exact), (right, right_exact) = (_constant_part(definition.getInput(side), depth + 1) for side in (0, 1))
    scale = definition.getInput(2).getOffset() if opcode == _PTRADD else 1
    return left + right * scale, left_exact and right_exact


def _target_slot(node: Any, spaces: Spaces) -> tuple[int | None, int | None]:
    """Where an indirect call's target is loaded from: a fixed address, or an offset from an unknown pointer."""
    for _ in range(_DEEPEST_TRACE):
        if node.isAddress():
            return spaces.key_of(node.getAddress()), None
        definition = node.getDef()
        if definition is None:
            break
        if definition.getOpcode() == _LOAD:
            return None, signed(_constant_part(definition.getInput(1))[0])
        if definition.getOpcode() not in _COPIES:
            break
        node = definition.getInput(0)
    return None, None


def flow(function: Any, high: Any, spaces: Spaces) -> FunctionFlow:
    found = FunctionFlow(spaces.memory_key(function.getEntryPoint()))
    body = function.getBody()
    for block in BasicBlockModel(function.getProgram()).getCodeBlocksContaining(body, TaskMonitor.DUMMY):
        start = spaces.memory_key(block.getMinAddress())
        found.blocks.append((start, spaces.memory_key(block.getMaxAddress())))
        destinations = block.getDestinations(TaskMonitor.DUMMY)
        while destinations.hasNext():
            edge = destinations.next()
            if not edge.getFlowType().isCall() and body.contains(edge.getDestinationAddress()):
                found.edges.append((start, spaces.memory_key(edge.getDestinationAddress())))
    for block in high.getBasicBlocks() if high is not None else ():
        operations = Column(block.getIterator(), PcodeOp)
        sites = spaces.keys(operations.get("getSeqnum", SequenceNumber), "getTarget")
        found.pcode += zip(sites, operations.texts("getMnemonic"), map(str.strip, operations.texts()), strict=True)
    return found
