"""Raw p-code as plain data. A register is known by its offset in the register space."""

from typing import NamedTuple


class Machine(NamedTuple):
    memory: str  # the name of the default space
    word: int
    big_endian: bool
    registers: dict[str, tuple[int, int]]  # offset and size
    stack_pointer: int
    arguments: list[tuple[str, int]]  # "register" or "stack", and the offset there as the callee sees it
    result: int
    preserved: list[tuple[int, int]]
    stack_shift: int  # what a call instruction pushes
    operations: list[str]  # the names of those that the language leaves undefined, by number
    purges: dict[str, int]  # the bytes of arguments that an import pops


class Listing(NamedTuple):
    """A function's instructions, in columns."""

    addresses: list[int]
    lengths: list[int]  # with any delay slot
    pcode: list[str]  # as Ghidra prints it
    preset: dict[int, int]  # registers whose value at the entry is known, such as MIPS's gp


class Undefined(NamedTuple):
    """A function in bytes that Ghidra has not disassembled."""

    listing: Listing
    calls: list[tuple[int, int]]  # site and target, with tail calls


class Fault(Exception):
    """The emulated code cannot go on."""

    def __init__(self, address: int, reason: str) -> None:
        super().__init__(reason)
        self.address = address
