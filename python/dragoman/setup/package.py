"""This copy of Dragoman, in a form that pip can install elsewhere."""

import subprocess
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from dragoman import __version__, paths
from dragoman.errors import DragomanError

_INSTALLERS_NOTES = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json")


def checkout() -> Path | None:
    return paths.shipped() if (paths.shipped() / "pyproject.toml").exists() else None


def installable(folder: Path) -> Path:
    """The checkout, or else a wheel in `folder` that is packed again from the installed files."""
    if root := checkout():
        return root
    wheel = folder / f"dragoman-{__version__}-py3-none-any.whl"
    files = [file for file in metadata.files("dragoman") or () if file.parts[0] != ".." and file.suffix != ".pyc"]
    files = [file for file in files if file.name not in _INSTALLERS_NOTES]
    record = f"dragoman-{__version__}.dist-info/RECORD"
    lines = [f"{file},{f'{file.hash.mode}={file.hash.value}' if file.hash else ''},{file.size or ''}" for file in files]
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
        for file in files:
            packed.write(file.locate(), str(file))
        packed.writestr(record, "\n".join([*lines, f"{record},,\n"]))
    return wheel


def pip(python: Sequence[str], *arguments: str | Path) -> None:
    command = [*python, "-m", "pip", "--disable-pip-version-check", "--no-input", *map(str, arguments)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = "\n".join(done.stderr.strip().splitlines()[-6:])
        raise DragomanError(f"pip {arguments[0]} failed in {python[0]}. Check the network and pip's settings.\n{cause}")
