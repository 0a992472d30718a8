"""Reads a file's first bytes, to say what is wrong with it. Ghidra loads a cut-off file without a word."""

import struct
from pathlib import Path

_HEADER_BYTES = 1 << 16
_PACKED_PROGRAM = bytes.fromhex("2e30212634e92c20")
_EXECUTABLES = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
_UNIVERSAL = (b"\xca\xfe\xba\xbe\0\0\0", b"\xca\xfe\xba\xbf")
_TAKE_ONE = "Take out the one that you want, as with `lipo -thin arm64`."
_ARCHIVES = (
    b"PK\3\4", b"\x1f\x8b", b"\xfd7zXZ\0", b"7z\xbc\xaf", b"BZh", b"\x28\xb5\x2f\xfd", b"Rar!", b"!<arch>\n", b"hsqs",
    b"MSCF",
)  # fmt: skip


def _head(binary: Path) -> bytes:
    with binary.open("rb") as file:
        return file.read(_HEADER_BYTES)


def is_packed_program(binary: Path) -> bool:
    """Whether it is what Ghidra exports as a .gzf file."""
    return _head(binary)[6:14] == _PACKED_PROGRAM


def why_unrecognised(binary: Path) -> str:
    head = _head(binary)
    if cut_off := missing_bytes(binary):
        return f"{binary} could not be loaded: {cut_off} Copy it again, or load it raw with --language."
    if head.startswith(_ARCHIVES) or head[257:262] == b"ustar":
        return f"{binary} is an archive. Unpack it and name a binary in it, or run `dragoman scan` on the folder."
    if head.startswith(b"#!"):
        return f"{binary} is a script, not a compiled program. Read it as text, or name the binary that it starts."
    if head.startswith(_UNIVERSAL):
        return f"{binary} holds programs for several processors. {_TAKE_ONE}"
    if binary.suffix.lower() == ".gzf":
        return f"{binary} is not what Ghidra writes as a .gzf file. Export it again."
    if head.startswith(_EXECUTABLES):
        return f"{binary} is damaged, or for a processor that Ghidra does not know. Name one with --language."
    return (
        f"Ghidra does not recognise the format of {binary}. If it is raw firmware, name its processor and address, "
        "as in --language ARM:LE:32:Cortex --base 0x8000000."
    )


def surprise(binary: Path, language: str, is_raw: bool) -> str:
    """A sentence if the file was loaded otherwise than its user would assume, or else nothing."""
    head = _head(binary)
    if is_raw and head.startswith(_EXECUTABLES):
        return f"Ghidra's loaders do not read this file as {language}, so it is raw bytes. Try it without --language."
    if not is_raw and head.startswith(_UNIVERSAL) and 1 < int.from_bytes(head[4:8], "big") < 45:  # or a Java class
        return f"The file holds programs for several processors, and this is the one for {language}. {_TAKE_ONE}"
    return ""


def missing_bytes(binary: Path) -> str:
    """A sentence if an ELF, PE or Mach-O file is cut off, or else nothing."""
    size = binary.stat().st_size
    try:
        needed = max(_extents(_head(binary)), default=0)
    except struct.error, OverflowError:
        return f"The file is cut off inside its headers, after {size:,} bytes." if size < _HEADER_BYTES else ""
    return f"The file is cut off: it has {size:,} bytes, and its headers describe {needed:,}." if needed > size else ""


def _extents(head: bytes) -> list[int]:
    """Where each loaded part ends in the file."""
    if head.startswith(b"\x7fELF"):
        wide, order = head[4:5] == b"\2", ">" if head[5:6] == b"\2" else "<"
        table, entry_size, count = struct.unpack_from(order + ("32xQ14xHH" if wide else "28xI10xHH"), head)
        entry = order + ("8xQ16xQ" if wide else "4xI8xI")
        if not count:  # an object file has sections only
            table, entry_size, count = struct.unpack_from(order + ("40xQ10xHH" if wide else "32xI10xHH"), head)
            return [table + entry_size * count]
        segments = [struct.unpack_from(entry, head, table + index * entry_size) for index in range(count)]
        return [offset + length for offset, length in segments if length]
    if head.startswith(b"MZ") and len(head) >= 64:
        relocations, header = struct.unpack_from("<24xH34xI", head)
        if relocations == 0x40 and len(head) < header + 4 <= _HEADER_BYTES:  # not DOS, and the real header is gone
            return [header + 4]
        if head[header : header + 4] != b"PE\0\0":
            return []
        count, optional_size = struct.unpack_from("<6xH12xH", head, header)
        sections = [struct.unpack_from("<16xII", head, header + 24 + optional_size + 40 * n) for n in range(count)]
        return [offset + length for length, offset in sections if length and offset]
    if head.startswith(b"\xcf\xfa\xed\xfe"):
        (count,), position, ends = struct.unpack_from("<16xI", head), 32, []
        for _ in range(min(count, _HEADER_BYTES // 8)):
            command, length = struct.unpack_from("<II", head, position)
            if command == 0x19:  # LC_SEGMENT_64
                ends.append(sum(struct.unpack_from("<40xQQ", head, position)))
            position += length
        return ends
    return []
