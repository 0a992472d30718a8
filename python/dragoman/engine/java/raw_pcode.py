"""Reads each instruction's own p-code, and the calling convention that gives it meaning."""

from typing import Any

from ghidra.program.model.data import PointerDataType
from ghidra.program.model.listing import Function, Instruction
from java.lang import String
from java.util import Arrays

from dragoman.engine.java.columns import Column
from dragoman.engine.java.session import Session
from dragoman.engine.pcode_records import Listing, Machine

_ARGUMENTS = 16


class RawPcode:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._program = session.program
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
            purges=purges,
        )

    def listing(self, entry: int) -> Listing:
        function, spaces = self._session.function(entry), self._session.spaces
        instructions = Column(self._program.getListing().getInstructions(function.getBody(), True), Instruction)
        # One call turns the whole function into text, which is far cheaper than a call for each operand.
        text = str(String.valueOf(Arrays.deepToString(instructions.get("getPcode").items.toArray())))
        context, preset = self._program.getProgramContext(), {}
        for register in self._preset:
            if (value := context.getValue(register, function.getEntryPoint(), False)) is not None:
                preset[int(register.getOffset())] = int(value.toString())
        return Listing(
            spaces.keys(instructions, "getMinAddress"),
            instructions.numbers("getDefaultFallThroughOffset"),
            text[2:-2].split("], [") if len(instructions) else [],
            preset,
        )


def _location(storage: Any) -> tuple[str, int]:
    node = storage.getFirstVarnode()
    return "stack" if node.getAddress().isStackAddress() else "register", int(node.getOffset())
