"""Reads x86-64 jump tables. A `match` has no bounds check, so the decompiler takes far too many entries."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from ghidra.app.cmd.function import CreateFunctionCmd
from ghidra.program.flatapi import FlatProgramAPI
from ghidra.program.model.symbol import RefType, SourceType
from java.util import ArrayList

from dragoman.engine.java import compat
from dragoman.engine.java.functions import instructions_of

_LEA = re.compile(rb"(?=[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....))", re.S)  # from the instruction pointer
_DISPATCH = re.compile(r"MOVSXD (\w+),dword ptr \[(\w+) \+ \w+\*0x4\];ADD \1,\2;JMP \1")
_MOST_CASES = 4096


def bound_tables(program: Any, monitor: Any) -> None:
    if not str(program.getLanguageID()).startswith("x86:LE:64"):
        return
    flat = FlatProgramAPI(program, monitor)
    starts = sorted(set(_addresses_taken(flat)))
    for function in list(program.getFunctionManager().getFunctions(True)):
        # A case may hold another match, which is not disassembled until the first is known.
        while not monitor.isCancelled() and sum(_follow(flat, function, *found, starts) for found in _jumps(function)):
            CreateFunctionCmd.fixupFunctionBody(program, function, monitor)


def _addresses_taken(flat: Any) -> Iterator[int]:
    """From the bytes, since much of the code is not disassembled yet. A table ends where the next thing starts."""
    for block in flat.getMemoryBlocks():
        if block.isExecute() and block.isInitialized():
            start, code = block.getStart().getOffset(), bytes(flat.getBytes(block.getStart(), int(block.getSize())))
            for lea in _LEA.finditer(code):
                yield start + lea.end(1) + int.from_bytes(lea[1], "little", signed=True)


def _jumps(function: Any) -> list[tuple[Any, int]]:
    """Each unresolved jump through a table, with the table's address."""
    code = instructions_of(function)
    texts, found = code.texts(), []
    for index, text in enumerate(texts):
        dispatch = text.startswith("JMP R") and _DISPATCH.fullmatch(";".join(texts[index - 2 : index + 1]))
        if dispatch and not code[index].getFlows():
            loads = (re.fullmatch(rf"LEA {dispatch[2]},\[(0x\w+)\]", earlier) for earlier in reversed(texts[:index]))
            if load := next(filter(None, loads), None):
                found.append((code[index], int(load[1], 16)))
    return found


def _follow(flat: Any, function: Any, jump: Any, table: int, starts: list[int]) -> bool:
    following = flat.getFunctionAfter(function)
    block, after = flat.getMemoryBlock(flat.toAddr(table)), bisect_right(starts, table)
    if block is None or not block.isInitialized():
        return False
    end = min(*starts[after : after + 1], block.getEnd().getOffset() + 1, table + 4 * _MOST_CASES)
    last = following.getEntryPoint() if following else flat.getMemoryBlock(jump.getAddress()).getEnd()
    cases = ArrayList()
    for (distance,) in struct.iter_unpack("<i", bytes(flat.getBytes(flat.toAddr(table), (end - table) & -4))):
        if not function.getEntryPoint().getOffset() < table + distance < last.getOffset():
            break
        cases.add(flat.toAddr(table + distance))
    if cases.size() < 2:
        return False
    for case in cases:
        jump.addMnemonicReference(case, RefType.COMPUTED_JUMP, SourceType.ANALYSIS)
        flat.disassemble(case)
    compat.jump_table(jump.getAddress(), cases).writeOverride(function)
    return True
