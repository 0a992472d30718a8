"""Reads each instruction's own p-code, and the calling convention that gives it meaning."""

from collections.abc import Container
from typing import Any

from ghidra.app.util import PseudoDisassembler, PseudoDisassemblerContext
from ghidra.program.model.data import PointerDataType
from ghidra.program.model.lang import RegisterValue
from ghidra.program.model.listing import Function, Instruction
from java.lang import Exception as JavaException
from java.math import BigInteger
from java.util import ArrayList, Arrays

from dragoman.engine.java.columns import Column
from dragoman.engine.java.session import Session
from dragoman.engine.pcode_records import Listing, Machine, Undefined

_ARGUMENTS = 16
_LONGEST_UNDEFINED = 5000


class RawPcode:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._program = session.program
        self._mode_switch = self._program.getRegister("LowBitCodeMode")
        context = self._program.getProgramContext()
        self._preset = [
            register
            for register in context.getRegistersWithValues()
            if register.isBaseRegister() and not register.isProcessorContext()
        ]

    def machine(self) -> Machine:
        program, specification = self._program, self._program.getCompilerSpec()
        model, language = specification.getDefaultCallingConvention(), program.getLanguage()
        pointer = PointerDataType(program.getDataTypeManager())
        arguments = [model.getArgLocation(index, None, pointer, program) for index in range(_ARGUMENTS)]
        result, stack = model.getReturnLocation(pointer, program), specification.getStackPointer()
        registers = [register for register in language.getRegisters() if register.getAddress().isRegisterAddress()]
        purges = {
            function.getName(): int(function.getStackPurgeSize())
            for function in program.getFunctionManager().getExternalFunctions()
            if 0 < function.getStackPurgeSize() < Function.INVALID_STACK_DEPTH_CHANGE
        }
        return Machine(
            memory=language.getDefaultSpace().getName(),
            word=int(stack.getMinimumByteSize() if stack else program.getDefaultPointerSize()),
            big_endian=bool(language.isBigEndian()),
            registers={r.getName(): (int(r.getOffset()), int(r.getMinimumByteSize())) for r in registers},
            stack_pointer=int(stack.getOffset()) if stack else -1,
            arguments=[_location(storage) for storage in arguments if storage.getVarnodeCount()],
            result=_location(result)[1] if result.isRegisterStorage() else -1,
            preserved=[(int(v.getOffset()), int(v.getSize())) for v in model.getUnaffectedList() if v.isRegister()],
            stack_shift=int(model.getStackshift()),
            operations=[language.getUserDefinedOpName(n) for n in range(language.getNumberOfUserDefinedOpNames())],
            purges=purges,
        )

    def listing(self, entry: int) -> Listing:
        function = self._session.function(entry)
        return self._listed(
            self._program.getListing().getInstructions(function.getBody(), True), function.getEntryPoint()
        )

    def _listed(self, found: Any, entry: Any) -> Listing:
        instructions = Column(found, Instruction)
        # One call turns the whole function into text, which is far cheaper than a call for each operand.
        text = str(Arrays.deepToString(instructions.get("getPcode").items.toArray()))
        context, preset = self._program.getProgramContext(), {}
        for register in self._preset:
            if (value := context.getValue(register, entry, False)) is not None:
                preset[int(register.getOffset())] = int(value.toString())
        return Listing(
            self._session.spaces.keys(instructions, "getMinAddress"),
            instructions.numbers("getDefaultFallThroughOffset"),
            text[2:-2].split("], [") if len(instructions) else [],
            preset,
        )

    def undefined(self, pointer: int, entries: Container[int], stops: Container[int]) -> Undefined | None:
        """Follow code that is in no function, without changing the program. `stops` do not return."""
        spaces = self._session.spaces
        mode = pointer & 1 if self._mode_switch else 0
        found, calls, pending = {}, [], [pointer - mode]
        while pending:
            at = pending.pop()
            if at in found or self._is_taken(at):
                continue
            instruction = found[at] = self._instruction(spaces.address(at), mode)
            if instruction is None or len(found) > _LONGEST_UNDEFINED:
                return None
            is_call = instruction.getFlowType().isCall()
            targets = [key for target in instruction.getFlows() if (key := spaces.key_of(target)) is not None]
            for target in targets:
                leaves = is_call or (target != pointer - mode and (target in entries or self._is_taken(target)))
                calls += [(at, target)] * leaves
                pending += [target] * (not leaves)
            if instruction.hasFallthrough() and not (is_call and any(target in stops for target in targets)):
                pending.append(at + instruction.getDefaultFallThroughOffset())
        ordered = ArrayList([found[at] for at in sorted(found)])
        return Undefined(self._listed(ordered, spaces.address(pointer - mode)), calls) if found else None

    def _is_taken(self, key: int) -> bool:
        """By data, or by a function that has instructions."""
        address, listing = self._session.spaces.address(key), self._program.getListing()
        function = listing.getFunctionContaining(address)
        has_body = function is not None and function.getBody().getNumAddresses() > 1
        has_body = has_body and listing.getInstructionAt(function.getEntryPoint()) is not None
        return has_body or listing.getDefinedDataContaining(address) is not None

    def _instruction(self, address: Any, mode: int) -> Any:
        if (known := self._program.getListing().getInstructionAt(address)) is not None:
            return known
        context = PseudoDisassemblerContext(self._program.getProgramContext())
        if self._mode_switch:
            context.setFutureRegisterValue(address, RegisterValue(self._mode_switch, BigInteger.valueOf(mode)))
        try:
            instruction = PseudoDisassembler(self._program).disassemble(address, context, False)
            return instruction if instruction is not None and instruction.getPcode() is not None else None
        except JavaException:
            return None


def _location(storage: Any) -> tuple[str, int]:
    node = storage.getFirstVarnode()
    return "stack" if node.getAddress().isStackAddress() else "register", int(node.getOffset())
