"""Builds the Java shim for whichever engine runs it."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import Any

from filelock import FileLock

from dragoman import paths
from dragoman.engine.installs import Jdk
from dragoman.errors import DragomanError
from dragoman.files import replacing

EXTENSION_NAME = "Dragoman"


def extension_folder() -> Path:
    """The folder with ghidra_ext and ghidra_scripts: inside a wheel's package, or the root of a checkout."""
    package = Path(__file__).parent.parent
    return package / "extension" if (package / "extension").is_dir() else package.parent.parent


def _sources() -> list[Path]:
    return sorted((extension_folder() / "ghidra_ext").rglob("*.java"))


def _fingerprint() -> str:
    return hashlib.sha256(b"".join(source.read_bytes() for source in _sources())).hexdigest()[:16]


def compiled(engine_jar: Path, jdk: Jdk) -> Path:
    """A folder of classes for the embedded engine's class path."""
    classes = paths.downloads() / f"shim-{_fingerprint()}"
    with FileLock(paths.downloads() / "shim.lock"):
        if not classes.exists():
            with replacing(classes) as staged:
                options = ["--release", "17", "-proc:none", "-encoding", "UTF-8", "-cp", engine_jar, "-d", staged]
                command = [str(part) for part in (jdk.home / "bin" / "javac", *options, *_sources())]
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode:
                    raise DragomanError(f"The Java shim did not compile with {jdk.home}:\n{done.stderr}")
    return classes


def queue_install(launcher: Any) -> None:
    from pyghidra.version import ExtensionDetails

    details = ExtensionDetails(EXTENSION_NAME, "An AI assistant", "Dragoman", plugin_version=_fingerprint())
    launcher.install_plugin(extension_folder() / "ghidra_ext", details)


def finish_install(launcher: Any) -> None:
    installed = Path(launcher.get_install_path(EXTENSION_NAME))
    if not installed.exists():  # pyghidra only logs a compile error
        raise DragomanError(f"The Java shim did not compile for Ghidra {launcher.app_info.version}. Upgrade Dragoman.")
    shutil.copytree(extension_folder() / "ghidra_scripts", installed / "ghidra_scripts", dirs_exist_ok=True)
