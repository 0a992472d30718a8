"""How a command finds the windows whose endpoint is on: each has a file that only its user can read."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from dragoman import paths

HEARTBEAT_SECONDS = 1


class Endpoint(NamedTuple):
    port: int
    token: str


def folder() -> Path:
    return paths.home() / "live"


@contextmanager
def announced(port: int, token: str) -> Iterator[None]:
    """The window holds a lock meanwhile. Once it has died, its port may be anybody's, and the lock says so."""
    from filelock import FileLock

    from dragoman.files import replacing

    file = paths.private_folder(folder()) / f"{os.getpid()}-{port}.json"
    try:
        with FileLock(file.with_suffix(".lock"), thread_local=False):
            with replacing(file) as staged:
                staged.touch(mode=0o600)
                staged.write_text(json.dumps({"port": port, "token": token}), "ascii")
            yield
    finally:
        _remove(file)


def _remove(file: Path) -> None:
    for leftover in (file, file.with_suffix(".lock")):
        with suppress(OSError):
            leftover.unlink()


def endpoints() -> list[Endpoint]:
    found = []
    for file in sorted(folder().glob("*.json")):
        from filelock import FileLock, Timeout

        try:
            with FileLock(file.with_suffix(".lock"), timeout=0):
                _remove(file)
        except Timeout:
            with suppress(OSError):  # it has just been switched off
                found.append(Endpoint(**json.loads(file.read_text("ascii"))))
    return found
