"""Rebuilds the imported file with the program's patches."""

from typing import Any

import jpype
from ghidra.program.model.address import AddressSet

from dragoman.engine.edit_records import PatchedFile
from dragoman.engine.java.spaces import Spaces
from dragoman.errors import DragomanError

_LONGEST_RELOCATION = 16


def _read(reader: Any, size: int) -> bytearray:
    buffer = jpype.JByte[size]
    reader(0, buffer)
    return bytearray(buffer)


def _file_offset(program: Any, address: Any) -> int | None:
    files, found = program.getMemory().getAllFileBytes(), program.getMemory().getAddressSourceInfo(address)
    if files.isEmpty() or found is None or found.getMemoryBlockSourceInfo().getFileBytes().orElse(None) != files.get(0):
        return None
    return int(found.getFileOffset())


def why_unwritable(program: Any, start: Any, length: int) -> str:
    """Why a patch cannot go into the file, or nothing."""
    end = start.add(length - 1)
    offsets = _file_offset(program, start), _file_offset(program, end)
    if offsets[0] is None or offsets[1] != offsets[0] + length - 1:
        return "lies outside the file"
    lead = min(_LONGEST_RELOCATION, int(start.subtract(program.getMemory().getBlock(start).getStart())))
    for relocation in program.getRelocationTable().getRelocations(AddressSet(start.subtract(lead), end)):
        if relocation.getAddress().subtract(start) + len(relocation.getBytes() or ()) > 0:
            return "overlaps a relocation, which the loader would overwrite"
    return ""


def patched_file(program: Any, spaces: Spaces, patches: list[tuple[int, int]]) -> PatchedFile:
    """`patches` are the spans of Dragoman's own, so that those which cannot be written can be named."""
    files = program.getMemory().getAllFileBytes()
    if files.isEmpty():
        raise DragomanError("This program keeps no bytes of its file, so there is nothing to export. Import it again.")
    source = files.get(0)
    original, content = (
        _read(reader, source.getSize()) for reader in (source.getOriginalBytes, source.getModifiedBytes)
    )
    # Ghidra writes relocations into the same bytes as patches, and the loader has to find the originals there.
    for relocation in program.getRelocationTable().getRelocations():
        offset, length = _file_offset(program, relocation.getAddress()), len(relocation.getBytes() or ())
        if offset is not None:
            content[offset : offset + length] = original[offset : offset + length]
    unwritten = []
    for start, end in patches:
        if cause := why_unwritable(program, spaces.address(start), end - start + 1):
            unwritten.append(f"{spaces.format(start)} {cause}")
            if (offset := _file_offset(program, spaces.address(start))) is not None:  # half a patch is worse than none
                content[offset : offset + end - start + 1] = original[offset : offset + end - start + 1]
    changed = (int.from_bytes(original) ^ int.from_bytes(content)).to_bytes(len(content))
    return PatchedFile(bytes(content), len(changed) - changed.count(0), unwritten)
