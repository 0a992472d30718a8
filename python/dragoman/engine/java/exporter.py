"""Rebuilds the imported file with the program's patches."""

from typing import Any

import jpype

from dragoman.engine.edit_records import PatchedFile
from dragoman.engine.java.spaces import Spaces
from dragoman.errors import DragomanError


def _read(reader: Any, size: int) -> bytearray:
    buffer = jpype.JByte[size]
    reader(0, buffer)
    return bytearray(buffer)


def patched_file(program: Any, spaces: Spaces, patches: list[tuple[int, int]]) -> PatchedFile:
    """`patches` are the spans of Dragoman's own, so that those which cannot be written can be named."""
    memory = program.getMemory()
    files = memory.getAllFileBytes()
    if files.isEmpty():
        raise DragomanError("This program keeps no bytes of its file, so there is nothing to export. Import it again.")
    source = files.get(0)
    original, content = (
        _read(reader, source.getSize()) for reader in (source.getOriginalBytes, source.getModifiedBytes)
    )

    def file_offset(address: Any) -> int | None:
        found = memory.getAddressSourceInfo(address)
        in_file = found is not None and found.getMemoryBlockSourceInfo().getFileBytes().orElse(None) == source
        return int(found.getFileOffset()) if in_file else None

    # Ghidra writes relocations into the same bytes as patches, and the loader has to find the originals there.
    relocated: set[int] = set()
    for relocation in program.getRelocationTable().getRelocations():
        offset, length = file_offset(relocation.getAddress()), len(relocation.getBytes() or ())
        if offset is not None:
            content[offset : offset + length] = original[offset : offset + length]
            relocated.update(range(offset, offset + length))
    unwritten = []
    for start, end in patches:
        offsets = [file_offset(spaces.address(key)) for key in range(start, end + 1)]
        if None in offsets:
            unwritten.append(f"{spaces.format(start)} is not in the file")
        elif not relocated.isdisjoint(offsets):
            unwritten.append(f"{spaces.format(start)} overlaps a relocation, which the loader would overwrite")
    changed = (int.from_bytes(original) ^ int.from_bytes(content)).to_bytes(len(content))
    return PatchedFile(bytes(content), len(changed) - changed.count(0), unwritten)
