"""Ghidra's p-code emulator, in plain numbers and bytes. It works on a copy of memory and has no way out to the host."""

from collections.abc import Callable, Container, Iterable
from typing import Any

from ghidra.pcode.emu import PcodeEmulator, PcodeMachine
from ghidra.pcode.exec import InterruptPcodeExecutionException, PcodeExecutorStatePiece
from ghidra.program.model.address import AddressRangeImpl
from ghidra.program.model.lang import RegisterValue
from ghidra.program.model.pcode import PcodeOp
from java.lang import AssertionError as JavaAssertion
from java.lang import Exception as JavaException
from java.math import BigInteger
from jpype import JByte

from dragoman.addresses import signed, unsigned
from dragoman.engine.java.session import Session
from dragoman.engine.pcode_records import Fault

# Gives the result of an operation that the language leaves undefined, from its name, operands and size; or None.
Extra = Callable[[str, list[tuple[int, int]], int], int | None]

_INSPECT = PcodeExecutorStatePiece.Reason.INSPECT


class Emulator:
    def __init__(self, session: Session) -> None:
        self._program = session.program
        self._language = session.program.getLanguage()
        self._space, self._registers = (
            self._language.getDefaultSpace(),
            self._program.getAddressFactory().getRegisterSpace(),
        )
        self._order: Any = "big" if self._language.isBigEndian() else "little"
        self._machine = PcodeEmulator(self._language)
        self._thread = self._machine.newThread()
        self._state = self._thread.getState()
        self._mode = self._language.getRegister("LowBitCodeMode")
        self.steps = 0
        self.counter = 0  # the next instruction's address

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._state.getVar(self._address(address), size, False, _INSPECT)) if size else b""

    def write(self, address: int, data: bytes) -> None:
        if data:
            self._state.setVar(self._address(address), len(data), False, JByte[:](data))

    def read_register(self, offset: int, size: int) -> bytes:
        return bytes(self._state.getVar(self._registers.getAddress(offset), size, False, _INSPECT))

    def write_register(self, offset: int, data: bytes) -> None:
        self._state.setVar(self._registers.getAddress(offset), len(data), False, JByte[:](data))

    def _address(self, offset: int) -> Any:
        return self._space.getAddressInThisSpaceOnly(signed(offset))

    def forbid(self, spans: Iterable[tuple[int, int]]) -> None:
        """Make a load or store in one of these spans a fault."""
        for span in spans:
            forbidden = AddressRangeImpl(*map(self._address, span))
            self._machine.addAccessBreakpoint(forbidden, PcodeMachine.AccessKind.RW)

    def jump(self, target: int) -> None:
        """Go on from an address, in the instruction set that its lowest bit or the program's listing has there."""
        low_bit = target & 1 if self._mode else 0
        address = self._address(target - low_bit)
        self._thread.dropInstruction()
        self._thread.overrideCounter(address)
        self.counter = unsigned(address.getOffset())
        context = self._program.getProgramContext().getDisassemblyContext(address)
        if context is not None and context.getRegister().getBitLength():
            if self._mode and (low_bit or not context.getRegisterValue(self._mode).hasValue()):
                context = context.combineValues(RegisterValue(self._mode, BigInteger.valueOf(low_bit)))
            self._thread.overrideContext(RegisterValue(context.getRegister(), context.getUnsignedValueIgnoreMask()))

    def run(self, stops: Container[int], most: int, extra: Extra) -> tuple[int, int]:
        """Run at least one instruction, and on to one of `stops`. Returns the last one's address, and the next."""
        step, counter, last = self._thread.stepInstruction, self._thread.getCounter, self.counter
        for _ in range(most):
            self.steps += 1
            try:
                step()
            except (JavaException, JavaAssertion) as error:
                self._recover(error, self.counter, extra)
            last, self.counter = self.counter, unsigned(counter().getOffset())
            if self.counter in stops:
                break
        return last, self.counter

    def _recover(self, error: Any, at: int, extra: Extra) -> None:
        while True:
            frame = self._thread.getFrame()
            operation = frame.getCode().get(frame.index() - 1) if frame is not None and frame.index() > 0 else None
            if isinstance(error, InterruptPcodeExecutionException):
                raise Fault(at, "it used an address where there is no memory")
            if operation is None or operation.getOpcode() != PcodeOp.CALLOTHER:
                reason = (
                    "it divided by zero"
                    if "zero" in str(error.getMessage()).lower()
                    else "no instruction can be run here"
                )
                raise Fault(at, reason)
            number, *inputs = operation.getInputs()
            name, output = str(self._language.getUserDefinedOpName(int(number.getOffset()))), operation.getOutput()
            operands = [
                (int.from_bytes(self._state.getVar(node, _INSPECT), self._order), node.getSize()) for node in inputs
            ]
            result = extra(name, operands, output.getSize() if output else 0)
            if result is None:
                raise Fault(at, f"the emulator has no model of the operation {name}")
            if output:
                self._state.setVar(output, JByte[:](result.to_bytes(output.getSize(), self._order)))
            try:
                self._thread.finishInstruction()
                return
            except JavaException as further:
                error = further
