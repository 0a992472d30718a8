"""Assembles instructions as people type them. Ghidra's assembler takes only its own spelling."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from ghidra.app.plugin.assembler import Assemblers, AssemblyException

from dragoman.engine.java.edits.base import Bench
from dragoman.errors import InputError

# Ghidra has one name for each x86 condition.
_X86_CONDITIONS = {
    "e": "z", "ne": "nz", "b": "c", "nae": "c", "ae": "nc", "nb": "nc", "na": "be", "nbe": "a",
    "nge": "l", "nl": "ge", "ng": "le", "nle": "g", "pe": "p", "po": "np",
}  # fmt: skip
_X86_SIZES = {"byte", "word", "dword", "qword", "tword", "xmmword", "ymmword"}
_ARM_REGISTERS = {"r13": "sp", "r14": "lr", "r15": "pc", "ip": "r12", "fp": "r11"}
_WORD = re.compile(r"[A-Za-z_$][\w.$]*|\d\w*")


def assemble(bench: Bench, address: Any, text: str) -> bytes:
    """Instructions are separated by line breaks or semicolons."""
    assembler = Assemblers.getAssembler(bench.program)
    # The context says, for one, whether this is ARM or Thumb.
    context = assembler.getContextAt(address).fillMask()
    code = b""
    for line in filter(None, map(str.strip, re.split(r"[;\n]", re.sub(r"//.*", "", text)))):
        for spelling in dict.fromkeys(_spellings(bench, line)):
            try:
                code += bytes(assembler.assembleLine(address.add(len(code)), spelling, context))
                break
            except AssemblyException:
                bench.task.check()
        else:
            example = bench.flat.getInstructionContaining(address)
            hint = f" Write it in the style of the listing, as in `{example}`, or give bytes." if example else ""
            raise InputError(f"`{line}` does not assemble for {bench.program.getLanguageID()}.{hint}")
    if not code:
        raise InputError("The assembly holds no instruction.")
    return code


def _spellings(bench: Bench, line: str) -> Iterator[str]:
    processor = str(bench.program.getLanguage().getProcessor())
    mnemonic, _, operands = " ".join(line.split()).partition(" ")
    mnemonic = mnemonic.lower()
    operands = _WORD.sub(lambda word: _operand_word(bench, processor, word[0]), operands).replace(", ", ",")
    forms = [operands]
    if processor == "x86":
        mnemonic, forms = _x86(mnemonic, operands)
    elif processor in ("ARM", "AARCH64"):
        forms.append(re.sub(r"(?<=,)(?=-?0x)", "#", operands))
    elif processor == "MIPS" and mnemonic == "move":
        yield f"or {operands},zero"
    for name, form in itertools.product((mnemonic.upper(), mnemonic), forms):
        yield f"{name} {form}".strip()
    yield line


def _operand_word(bench: Bench, processor: str, word: str) -> str:
    """Numbers become hex, registers take Ghidra's letter case, and a name becomes its address."""
    if re.fullmatch(r"\d+", word):
        return hex(int(word))
    if number := re.fullmatch(r"0x([0-9a-f]+)|(\d[0-9a-f]*)h", word, re.I):
        return hex(int(number[1] or number[2], 16))
    plain = word.lower().lstrip("$")
    plain = _ARM_REGISTERS.get(plain, plain) if processor == "ARM" else plain
    if register := bench.program.getRegister(plain) or bench.program.getRegister(plain.upper()):
        return register.getName()
    if processor == "x86" and plain in {*_X86_SIZES, "ptr", "short", "near"}:
        return plain
    symbols = [
        symbol for symbol in bench.program.getSymbolTable().getSymbols(word) if symbol.getAddress().isMemoryAddress()
    ]
    in_code = [symbol for symbol in symbols if bench.flat.getInstructionAt(symbol.getAddress())]
    choices = in_code or symbols
    return hex(choices[0].getAddress().getUnsignedOffset() % (1 << 64)) if len(choices) == 1 else word


def _x86(mnemonic: str, operands: str) -> tuple[str, list[str]]:
    if conditional := re.fullmatch(r"(j|set|cmov)(\w+)", mnemonic):
        mnemonic = conditional[1] + _X86_CONDITIONS.get(conditional[2], conditional[2])
    mnemonic = {"retn": "ret", "retq": "ret", "sal": "shl", "movabs": "mov"}.get(mnemonic, mnemonic)
    operands = re.sub(r"^(short|near) ", "", operands)
    operands = re.sub(r"(?<=[\w\]]) *([+-]) *", lambda sign: " + " + sign[1].strip("+"), operands)
    operands = re.sub(r"(word|byte) *\[", r"\1 ptr [", operands)
    forms = [operands]
    # With a register on the other side, only one size assembles. With none, the size has to be given.
    if "[" in operands and "ptr" not in operands and re.search(r"\],[A-Z]|^[A-Z]\w*,", operands):
        forms += [operands.replace("[", f"{size} ptr [") for size in sorted(_X86_SIZES)]
    if negative := re.search(r",-(0x[0-9a-f]+)$", operands):
        values = [-int(negative[1], 16) % (1 << bits) for bits in (64, 32, 16, 8)]
        forms += [f"{form[: form.rindex(',')]},{value:#x}" for form in list(forms) for value in values]
    return mnemonic, forms
