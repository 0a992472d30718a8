"""Finds the executables in a tree, each distinct one once."""

import hashlib
import os
import stat
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from dragoman.errors import InputError
from dragoman.task import Task

MOST_FILES = 2_000_000
_MACH_O = (b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf", b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe")
_FAT_MACH_O = b"\xca\xfe\xba\xbe"
_OLDEST_CLASS_VERSION = 45  # a Java class has the same magic, and its version where the count of slices would be
_ELF_CORE = 4


@dataclass
class Executable:
    sha256: str
    size: int
    paths: list[str]  # within the tree; the first is the one that is read


@dataclass
class Found:
    executables: list[Executable] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    others: int = 0


def is_executable(file: BinaryIO) -> bool:
    """By content: unpacked firmware has seldom kept its permissions, and its names say little."""
    head = file.read(64)
    if head.startswith(b"\x7fELF"):
        return int.from_bytes(head[16:18], "big" if head[5:6] == b"\2" else "little") != _ELF_CORE
    if head.startswith(b"MZ") and len(head) == 64:
        file.seek(struct.unpack_from("<I", head, 0x3C)[0])
        return file.read(4) == b"PE\0\0"
    if head.startswith(_FAT_MACH_O):
        return 0 < int.from_bytes(head[4:8]) < _OLDEST_CLASS_VERSION
    return head.startswith(_MACH_O)


def _files(root: Path, found: Found, task: Task) -> Iterator[Path]:
    """Links are not followed: in an unpacked root file system they lead out of it, to this machine's own files."""
    folders, seen = [root], 0
    while folders:
        folder = folders.pop()
        try:
            entries = [(Path(entry), entry.stat(follow_symlinks=False).st_mode) for entry in os.scandir(folder)]
        except OSError as error:
            found.unreadable[folder.relative_to(root).as_posix()] = f"The folder cannot be read: {error.strerror}."
            continue
        if (seen := seen + len(entries)) > MOST_FILES:
            raise InputError(f"{root} holds over {MOST_FILES:,} files. Scan a part of it at a time.")
        task.progress(f"Looking for executables: {seen:,} files")
        folders += [path for path, mode in entries if stat.S_ISDIR(mode)]
        yield from (path for path, mode in entries if stat.S_ISREG(mode))


def find(root: Path, task: Task) -> Found:
    found = Found()
    by_hash: dict[str, Executable] = {}
    for path in _files(root, found, task):
        task.check()
        name = path.relative_to(root).as_posix()
        try:
            with path.open("rb") as file:
                if not is_executable(file):
                    found.others += 1
                    continue
                file.seek(0)
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                by_hash.setdefault(sha256, Executable(sha256, file.tell(), [])).paths.append(name)
        except OSError as error:
            found.unreadable[name] = f"The file cannot be read: {error.strerror}."
    for executable in by_hash.values():
        executable.paths.sort()
    # The largest first, so that no process is left alone with a long one at the end.
    found.executables = sorted(by_hash.values(), key=lambda executable: (-executable.size, executable.paths))
    return found
