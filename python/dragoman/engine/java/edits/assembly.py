"""Assembles instructions as people type them. Ghidra's assembler takes only its own spelling."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from ghidra.app.plugin.assembler import Assemblers, AssemblyException
from ghidra.program.model.symbol import SymbolType

from dragoman.engine.java.edits.base import Bench
from dragoman.errors import InputError
from dragoman.text import one_line

# Ghidra has one name for each x86 condition.
_X86_CONDITIONS = {
    "e": "z", "ne": "nz", "b": "c", "nae": "c", "ae": "nc", "nb": "nc", "na": "be", "nbe": "a",
    "nge": "l", "nl": "ge", "ng": "le", "nle": "g", "pe": "p", "po": "np",
}  # fmt: skip
_X86_SIZES = {"byte", "word", "dword", "qword", "tword", "xmmword", "ymmword"}
_X86_SIZE_PREFIXES = b"\x66\x67"
_ARM_REGISTERS = {"r13": "sp", "r14": "lr", "r15": "pc", "ip": "r12", "fp": "r11", "sl": "r10", "sb": "r9"}
_MIPS_REGISTERS = "zero at v0 v1 a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 k0 k1 gp sp s8 ra"
_WORD = re.compile(r"'[^']'|[A-Za-z_$.][\w.$]*|\d\w*")
_LABEL = re.compile(r"([A-Za-z_.][\w.]*):(?!:)\s*")
_MOST_PASSES = 6


def assemble(bench: Bench, address: Any, text: str) -> bytes:
    """Instructions are separated by line breaks or semicolons, and may have labels."""
    processor = str(bench.program.getLanguage().getProcessor())
    comment = "@" if processor == "ARM" else "#" if processor in ("x86", "MIPS") else "//"
    text = re.sub(rf"(//|(?<!'){comment}).*|^\s*```.*|[`\ufeff]", "", text, flags=re.M)
    lines = [line for line in map(str.strip, re.split(r"(?<!');|\n", text)) if line]
    assembler = _Assembler(bench, address, processor)
    assembler.labels = {label[1]: int(address.getOffset()) for line in lines if (label := _LABEL.match(line))}
    for _ in range(_MOST_PASSES):  # a jump's length depends on where its label falls
        code, labels = b"", {}
        for line in lines:
            if label := _LABEL.match(line):
                labels[label[1]] = int(address.getOffset()) + len(code)
            if instruction := line[label.end() if label else 0 :]:
                code += assembler.line(address.add(len(code)), instruction)
        if labels == assembler.labels:
            break
        assembler.labels = labels
    else:
        raise InputError("The labels do not settle. Give addresses in their place.")
    if not code:
        raise InputError("The assembly holds no instruction.")
    return code


def padding(bench: Bench, address: Any, length: int) -> bytes:
    is_x86 = str(bench.program.getLanguage().getProcessor()) == "x86"
    nop = b"\x90" if is_x86 else assemble(bench, address, "nop")  # x86's tables take many seconds to build
    if length % len(nop):
        raise InputError(f"NOPs of {len(nop)} bytes cannot fill the {length} that are left. Give whole instructions.")
    return nop * (length // len(nop))


class _Assembler:
    def __init__(self, bench: Bench, start: Any, processor: str) -> None:
        self.labels: dict[str, int] = {}
        self._bench = bench
        self._start = start
        self._processor = processor

    def line(self, address: Any, line: str) -> bytes:
        mnemonic, _, operands = " ".join(line.split()).partition(" ")
        mnemonic = mnemonic.lower()
        if self._processor == "x86" and mnemonic in ("rep", "repe", "repz", "repne", "repnz", "lock") and operands:
            return {"lock": b"\xf0", "repne": b"\xf2", "repnz": b"\xf2"}.get(mnemonic, b"\xf3") + self.line(
                address.add(1), operands
            )
        operands = re.sub(r" *, *", ",", _WORD.sub(lambda word: self._word(word[0], address), operands))
        if mnemonic in ("db", ".byte") and re.fullmatch(r"(0x[0-9a-f]{1,2},)+", f"{operands},"):
            return bytes(int(byte, 16) for byte in operands.split(","))
        if self._processor == "x86" and not operands and mnemonic in ("nop", "ret", "int3"):
            return {"nop": b"\x90", "ret": b"\xc3", "int3": b"\xcc"}[mnemonic]  # with no wait for the tables
        if relative := re.search(r"\[ *RIP *(?:([+-]) *(0x\w+))? *\]", operands):
            distance, code = int((relative[1] or "") + (relative[2] or "0"), 16), b""
            for _ in range(2):  # it counts from the instruction's end
                target = address.getOffset() + len(code) + distance
                code = self._first(address, line, mnemonic, operands.replace(relative[0], f"[{target:#x}]"))
            return code
        if self._processor == "MIPS" and (wide := re.fullmatch(r"(?:li|la) (\w+),(-?0x\w+)", f"{mnemonic} {operands}")):
            value = int(wide[2], 16)
            if not -0x8000 <= value < 0x8000:
                upper = self.line(address, f"lui {wide[1]},{value >> 16 & 0xFFFF}")
                return upper + self.line(address.add(len(upper)), f"ori {wide[1]},{wide[1]},{value & 0xFFFF}")
        return self._first(address, line, mnemonic, operands)

    def _first(self, address: Any, line: str, mnemonic: str, operands: str) -> bytes:
        program = self._bench.program
        self._bench.task.progress("Assembling, which is slow the first time")
        assembler = Assemblers.getAssembler(program)
        # The context says, for one, whether this is ARM or Thumb.
        context = assembler.getContextAt(self._start).fillMask()
        codes: list[bytes] = []
        for spelling in dict.fromkeys([*self._spellings(mnemonic, operands), line]):
            self._bench.task.check()
            try:
                found = [each for each in assembler.resolveLine(address, spelling, context) if not each.isError()]
            except AssemblyException:
                continue
            codes += [bytes(each.getInstruction().fillMask().getVals()) for each in found]
            if codes and "[0x" not in operands:  # x86 spells absolute and relative addresses differently
                break
        if codes:
            return min(codes, key=self._preference)
        example = self._bench.flat.getInstructionContaining(self._start)
        hint = f" Write it in the style of the listing, as in `{example}`, or give bytes." if example else ""
        hint = " Use Intel syntax, not AT&T." if "%" in line and self._processor == "x86" else hint
        raise InputError(
            f"`{one_line(line, 80)}` does not assemble for {program.getLanguageID()}.{hint} A comment starts with //."
        )

    def _preference(self, code: bytes) -> tuple[int, int, bytes]:
        """Ghidra's own choice, the shortest, is for x86 often a 16-bit call, jump or push, which crashes."""
        prefixes = len(code) - len(code.lstrip(_X86_SIZE_PREFIXES + b"\x64\x65")) if self._processor == "x86" else 0
        return prefixes, len(code), code

    def _spellings(self, mnemonic: str, operands: str) -> Iterator[str]:
        forms = [operands]
        if self._processor == "x86":
            mnemonic, forms = _x86(mnemonic, operands)
        elif self._processor in ("ARM", "AARCH64"):
            operands = re.sub(
                r"r(\d+) *- *r(\d+)",
                lambda span: ",".join(f"r{n}" for n in range(int(span[1]), min(15, int(span[2])) + 1)),
                operands,
            )
            forms = [
                operands,
                re.sub(r"(?<=,)(?=-?0x)", "#", operands),
                operands.replace("#", ""),
                operands.replace("]", ",#0x0]"),
            ]
        for name, form in itertools.product((mnemonic.upper(), mnemonic), forms):
            yield f"{name} {form}".strip()
        if self._processor == "ARM":
            yield from _arm(mnemonic, forms[1])
        elif self._processor == "MIPS":
            yield from _mips(mnemonic, operands)

    def _word(self, word: str, address: Any) -> str:
        """Numbers become hex, registers take Ghidra's letter case, and a name becomes its address."""
        if word[0] == "'":
            return hex(ord(word[1]))
        if re.fullmatch(r"\d{1,20}", word):
            return hex(int(word))
        if number := re.fullmatch(r"0x([0-9a-f]+)|(\d[0-9a-f]*)h", word, re.I):
            return hex(int(number[1] or number[2], 16))
        if word in self.labels or word in ("$", "."):
            return hex(self.labels.get(word, address.getOffset()))
        program, plain = self._bench.program, word.lower().lstrip("$")
        if self._processor == "ARM":
            plain = _ARM_REGISTERS.get(plain, plain)
        elif self._processor == "MIPS":
            plain = {str(number): name for number, name in enumerate(_MIPS_REGISTERS.split())}.get(
                plain, plain.replace("fp", "s8")
            )
        if register := program.getRegister(plain) or program.getRegister(plain.upper()):
            return register.getName()
        if self._processor == "x86" and plain in {*_X86_SIZES, "ptr", "short", "near"}:
            return plain
        found = self._addresses_named(word)
        return hex(found[0].getUnsignedOffset() % (1 << 64)) if len(found) == 1 else word

    def _addresses_named(self, name: str) -> list[Any]:
        """An import is reached through its thunk."""
        flat = self._bench.flat
        found: list[Any] = []
        for symbol in self._bench.program.getSymbolTable().getSymbols(name):
            is_import = symbol.isExternal() and symbol.getSymbolType() == SymbolType.FUNCTION
            found += symbol.getObject().getFunctionThunkAddresses(True) or () if is_import else [symbol.getAddress()]
        if not found and (generated := re.fullmatch(r"[A-Za-z]\w*_([0-9a-fA-F]{4,16})", name)):
            found = [self._start.getAddress(generated[1])]
        found = [each for each in dict.fromkeys(found) if each is not None and flat.getMemoryBlock(each)]
        return [each for each in found if flat.getInstructionAt(each)] or found


def _arm(mnemonic: str, operands: str) -> Iterator[str]:
    if stack := re.fullmatch(r"(push|pop)(\w*)(\.w)?", mnemonic):
        yield f"{'stmdb' if stack[1] == 'push' else 'ldmia'}{stack[2]} sp!,{operands}"
        yield f"{stack[1]} {operands.replace('{', '{ ').replace('}', ' }')}"
    yield f"{mnemonic.replace('mov', 'cpy')} {operands}"
    yield f"{mnemonic.removesuffix('.w') if mnemonic.endswith('.w') else mnemonic + '.w'} {operands}"
    yield f"{mnemonic.replace('hs', 'cs').replace('lo', 'cc').removesuffix('.n')} {operands}"
    first, _, rest = operands.partition(",")
    yield f"{mnemonic} {first},{first},{rest}"  # `add r0, #1` is short for `add r0, r0, #1`
    if rest.startswith(f"{first},"):
        yield f"{mnemonic} {rest}"


def _mips(mnemonic: str, operands: str) -> Iterator[str]:
    first, _, rest = operands.partition(",")
    yield {
        "move": f"or {operands},zero",
        "beqz": f"beq {first},zero,{rest}",
        "bnez": f"bne {first},zero,{rest}",
        "li": f"addiu {first},zero,{rest}",
        "la": f"addiu {first},zero,{rest}",
        "not": f"nor {operands},zero",
        "negu": f"subu {first},zero,{rest}",
    }.get(mnemonic, f"{mnemonic} {operands.replace(',(', ',0x0(')}")


def _x86(mnemonic: str, operands: str) -> tuple[str, list[str]]:
    if conditional := re.fullmatch(r"(j|set|cmov)(\w+)", mnemonic):
        mnemonic = conditional[1] + _X86_CONDITIONS.get(conditional[2], conditional[2])
    mnemonic = {"retn": "ret", "retq": "ret", "sal": "shl", "movabs": "mov"}.get(mnemonic, mnemonic)
    operands = re.sub(r"^(short|near) ", "", operands)
    operands = re.sub(r"(?<=[\w\]]) *([+-]) *", lambda sign: " + " + sign[1].strip("+"), operands)
    operands = re.sub(r"(word|byte) *\[", r"\1 ptr [", operands)
    operands = re.sub(r" *\* *", "*", operands)
    if moved := re.fullmatch(r"(0x\w+) \+ (-?0x\w+)", operands):
        operands = hex(int(moved[1], 16) + int(moved[2], 16))
    forms = [operands, re.sub(r"(\[\w+ \+ [A-Z]\w*)(?=[ \]])", r"\1*0x1", operands)]
    # With a register on the other side, only one size assembles. With none, the size has to be given.
    sized_by_register = re.search(r"\],[A-Z]|^[A-Z]\w*,", operands) and mnemonic not in ("movzx", "movsx")
    if "[" in operands and "ptr" not in operands and sized_by_register:
        forms += [re.sub(r"(\w+:)?\[", rf"{size} ptr \g<0>", form) for size in sorted(_X86_SIZES) for form in forms[:2]]
    if negative := re.search(r"(^|,)-(0x[0-9a-f]+)$", operands):
        values = [
            -int(negative[2], 16) % (1 << bits) for bits in (64, 32, 16, 8) if int(negative[2], 16) <= 1 << bits - 1
        ]
        forms += [f"{form[: form.rindex('-')]}{value:#x}" for form in list(forms) for value in values]
    return mnemonic, forms
