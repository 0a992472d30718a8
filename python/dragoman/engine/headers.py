"""Notices a file that is shorter than its own headers say. Ghidra loads what is there without a word."""

import struct
from pathlib import Path

_HEADER_BYTES = 1 << 16


def missing_bytes(binary: Path) -> str:
    """A sentence if an ELF, PE or Mach-O file is cut off, or else nothing."""
    size = binary.stat().st_size
    with binary.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    try:
        needed = max(_extents(head), default=0)
    except struct.error:
        return f"The file is cut off inside its headers, after {size:,} bytes." if size < _HEADER_BYTES else ""
    return f"The file is cut off: it has {size:,} bytes, and its headers describe {needed:,}." if needed > size else ""


def _extents(head: bytes) -> list[int]:
    """Where each loaded part ends in the file."""
    if head.startswith(b"\x7fELF"):
        wide, order = head[4:5] == b"\2", ">" if head[5:6] == b"\2" else "<"
        table, entry_size, count = struct.unpack_from(order + ("32xQ14xHH" if wide else "28xI10xHH"), head)
        entry = order + ("8xQ16xQ" if wide else "4xI8xI")
        return [sum(struct.unpack_from(entry, head, table + index * entry_size)) for index in range(count)]
    if head.startswith(b"MZ"):
        (header,) = struct.unpack_from("<60xI", head)
        if head[header : header + 4] != b"PE\0\0":
            return []
        count, optional_size = struct.unpack_from("<6xH12xH", head, header)
        return [sum(struct.unpack_from("<16xII", head, header + 24 + optional_size + 40 * n)) for n in range(count)]
    if head.startswith(b"\xcf\xfa\xed\xfe"):
        (count,), position, ends = struct.unpack_from("<16xI", head), 32, []
        for _ in range(min(count, _HEADER_BYTES // 8)):
            command, length = struct.unpack_from("<II", head, position)
            if command == 0x19:  # LC_SEGMENT_64
                ends.append(sum(struct.unpack_from("<40xQQ", head, position)))
            position += length
        return ends
    return []
