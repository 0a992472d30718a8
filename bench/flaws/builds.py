"""Builds the corpus, stripped, and finds where each function of the source went."""

import hashlib
import json
import re
import struct
import subprocess
import sys
from pathlib import Path

from dragoman import paths

HERE = Path(__file__).parent
TARGETS = {
    "x86-64": "x86_64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
    "mips": "mips-linux-gnueabihf",
    "pe": "x86_64-windows-gnu",
    "gcc": None,  # the host's compiler, position independent and with a stack protector
}


def build(source: Path, target: str, level: str) -> tuple[Path, dict[str, int]]:
    """The binary, and each function's distance from the image base."""
    key = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    folder = paths.private_folder(paths.downloads() / "flaws" / f"{source.stem}-{target}-{level}-{key}")
    binary, truth = folder / (source.stem + ".exe" * (target == "pe")), folder / "truth.json"
    if not truth.exists():
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", TARGETS[target]]
        compiler = zig if TARGETS[target] else ["gcc", "-fstack-protector-strong"]
        unit, named = folder / "unit.o", folder / "named"
        flags = ["-std=gnu23", f"-{level}", "-w", "-g0", "-fno-sanitize=all", "-fno-function-sections"]
        subprocess.run([*compiler, *flags, "-c", source, "-o", unit], check=True)
        subprocess.run([*compiler, "-O2", "-s", unit, "-o", binary], check=True)
        if target == "pe":
            start = _text_in_pe(unit.read_bytes(), binary.read_bytes())
        else:
            subprocess.run([*compiler, "-O2", unit, "-o", named], check=True)
            start = -_elf_base(binary.read_bytes())
        listed = subprocess.run(["nm", unit if target == "pe" else named], capture_output=True, text=True).stdout
        functions = re.findall(r"^(\w+) [tT] (\w+)(?!\S*cold)\S*$", listed, re.M)
        truth.write_text(json.dumps({name: int(at, 16) + start for at, name in functions}))
    return binary, json.loads(truth.read_text())


def _elf_base(image: bytes) -> int:
    import io

    from elftools.elf.elffile import ELFFile

    return min(segment["p_vaddr"] for segment in ELFFile(io.BytesIO(image)).iter_segments("PT_LOAD"))


def _text_in_pe(unit: bytes, image: bytes) -> int:
    """The linker leaves no symbols in a PE, so look for the object's code, apart from its relocations."""
    import pefile

    size, start, relocations, count = struct.unpack_from("<16xIII4xH", unit, 20)
    pattern = [re.escape(bytes([byte])) for byte in unit[start : start + size]]
    for number in range(count):
        (at,) = struct.unpack_from("<I", unit, relocations + 10 * number)
        pattern[at : at + 4] = [b"."] * 4
    return pefile.PE(data=image, fast_load=True).get_rva_from_offset(re.search(b"".join(pattern), image, re.S).start())
