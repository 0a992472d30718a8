"""Writing files so that a kill leaves the old one or the new one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.errors import InputError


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


def write_text(target: Path, text: str) -> Path:
    """Write a file that the user named."""
    target = target.expanduser().absolute()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"{target} is a folder, or in one that does not exist. Name a file to write.")
    with replacing(target) as staged:
        staged.write_text(text, "utf-8", "replace")
    return target
