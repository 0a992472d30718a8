"""Writing files so that a kill leaves the old one or the new one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
