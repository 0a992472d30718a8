"""Reading the text files that people save, and writing files so that a kill leaves the old one or the new one."""

import codecs
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.errors import InputError


def read_text(file: Path, most_bytes: int = 1 << 20) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path and its rights.") from None
    if len(data) > most_bytes:
        raise InputError(f"{file} is over the limit of {most_bytes:,} bytes. Check that it is the right file.")
    return decoded(data, str(file))


def decoded(data: bytes, source: str, encoding: str = "utf-8") -> str:
    """A byte order mark outranks `encoding`: PowerShell's > writes UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif data.startswith(codecs.BOM_UTF8):
        encoding = "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{source} is not {encoding.upper()} text. Save it as {encoding.upper()}.") from None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to fill, as a file or a folder, which becomes `target` when the block ends well."""
    with tempfile.TemporaryDirectory(prefix="staging-", dir=target.parent) as folder:
        staged = Path(folder, target.name)
        yield staged
        if staged.is_file():
            with staged.open("rb+") as written:
                os.fsync(written.fileno())
        staged.replace(target)


def writable(target: Path) -> Path:
    """The full path of a file that the user named, if one can be there."""
    target = target.expanduser().absolute()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"{target} is a folder, or in one that does not exist. Name a file to write.")
    return target


def write_text(target: Path, text: str) -> Path:
    """Write a file that the user named. A link stays a link, and a pipe or /dev/stdout stays what it is."""
    target = writable(target)
    if target.exists() and not target.is_file():
        target.write_text(text, "utf-8", "replace")
    else:
        with replacing(target.resolve()) as staged:
            staged.write_text(text, "utf-8", "replace")
    return target
