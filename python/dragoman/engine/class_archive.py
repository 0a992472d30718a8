"""Keeps Ghidra's classes parsed and verified in a class data archive, which shortens every later start.

The first start lists the classes that it loads. A helper process waits for its end and makes the archive.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from dragoman import paths
from dragoman.engine.installs import Jdk
from dragoman.engine.projects import short_hash

_KEPT_ARCHIVES = 6
_helpers: list[subprocess.Popen[bytes]] = []  # each waits for its stdin to close


def vm_arguments(jdk: Jdk, jars: list[Path], others: list[str]) -> list[str]:
    """For a JVM whose class path begins with `jars`. One that finds the archive unfit goes on without it."""
    module_options = [argument for argument in others if argument.startswith("--")]
    states = [(str(file), file.stat().st_mtime_ns) for file in (jdk.home / "release", *jars)]
    archive = paths.private_folder(paths.downloads() / "classes") / f"{short_hash(repr((states, module_options)))}.jsa"
    if archive.exists():
        return [f"-XX:SharedArchiveFile={archive}"] if archive.stat().st_size else []
    listing = archive.with_suffix(f".{os.getpid()}.list")
    dump = [str(jdk.home / "bin" / "java"), *module_options]
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, archive, listing, *dump],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=archive.parent,
        env=os.environ | {"CLASSPATH": os.pathsep.join(map(str, jars))},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    _helpers.append(helper)
    return [f"-XX:DumpLoadedClassList={listing}"]


def _make(archive: Path, listing: Path, java: list[str]) -> None:
    from filelock import FileLock

    with FileLock(archive.with_name("lock")):
        if archive.exists() or not listing.exists():
            return
        listing.write_bytes(listing.read_bytes().rpartition(b"\n")[0] + b"\n")  # the JVM may have ended mid-line
        staged = archive.with_suffix(".part")
        options = ["-Xshare:dump", f"-XX:SharedClassListFile={listing}", f"-XX:SharedArchiveFile={staged}"]
        if subprocess.call([*java, *options], creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)):
            archive.touch()  # empty, so that this JDK is not asked again
        else:
            staged.replace(archive)
        for old in sorted(archive.parent.glob("*.jsa"), key=lambda file: -file.stat().st_mtime)[_KEPT_ARCHIVES:]:
            with suppress(OSError):
                old.unlink()


if __name__ == "__main__":
    sys.stdin.read()
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        _make(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
    finally:
        Path(sys.argv[2]).unlink(missing_ok=True)
