"""Compiles the Java shim for whichever engine runs it, and installs it as an extension of Ghidra 12."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from dragoman import paths
from dragoman.engine import installs
from dragoman.engine.installs import Install, Jdk
from dragoman.engine.projects import short_hash
from dragoman.errors import DragomanError
from dragoman.files import replacing

NAME = "Dragoman"
PYTHON_FILE = "python.path"  # tells the headless script which Python has Dragoman
_PARTS = ("ghidra_ext", "ghidra_scripts")


def _files(folder: Path, *parts: str) -> list[Path]:
    found = (file for part in parts for file in sorted((folder / part).rglob("*")))
    return [file for file in found if file.is_file() and "__pycache__" not in file.parts]


def _fingerprint(folder: Path, *parts: str) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in _files(folder, *parts))).hexdigest()


def compiled(install: Install, jdk: Jdk) -> Path:
    """A jar of the shim's classes and resources."""
    root = paths.shipped()
    key = short_hash(f"{_fingerprint(root, 'ghidra_ext')} {install}")
    jar = paths.private_folder(paths.downloads() / "shims") / f"{key}.jar"
    if jar.exists():
        return jar
    files = _files(root, "ghidra_ext")
    with tempfile.TemporaryDirectory() as classes, replacing(jar) as staged:
        options = ["--release", str(install.oldest_java), "-proc:none", "-encoding", "UTF-8", "-d", classes]
        done = subprocess.run(
            [jdk.home / "bin" / "javac", *options, *(file for file in files if file.suffix == ".java")],
            env=os.environ | {"CLASSPATH": os.pathsep.join(map(str, install.jars()))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise DragomanError(
                f"The Java shim did not compile for Ghidra {install.version}. Upgrade Dragoman.\n{done.stderr}"
            )
        with zipfile.ZipFile(staged, "w", strict_timestamps=False) as packed:
            for file in _files(Path(classes), ""):
                packed.write(file, file.relative_to(classes))
            for file in files:
                if file.suffix != ".java":
                    packed.write(file, file.relative_to(root / "ghidra_ext"))
    return jar


def folder_in(install: Install) -> Path:
    """The user's own copy, unless an administrator has unpacked one into Ghidra itself."""
    shared = install.path / "Ghidra" / "Extensions" / NAME
    return shared if shared.is_dir() else install.settings_folder() / "Extensions" / NAME


def is_installed(install: Install) -> bool:
    return (folder_in(install) / "Module.manifest").exists()


def is_current(install: Install) -> bool:
    """Also true of an extension zip that was built from the same sources."""
    folder = folder_in(install)
    return is_installed(install) and _fingerprint(folder, *_PARTS) == _fingerprint(paths.shipped(), *_PARTS)


def install_into(install: Install, jdk: Jdk) -> None:
    from filelock import FileLock

    folder, root = folder_in(install), paths.shipped()
    try:
        with FileLock(paths.downloads() / "extension.lock"):
            if not is_current(install):
                _write(compiled(install, jdk), root, folder, install.version)
            if os.access(folder, os.W_OK):
                (folder / PYTHON_FILE).write_text(sys.executable, "utf-8")
    except OSError as error:
        raise DragomanError(
            f"The extension in {folder} could not be written: {error.strerror}. Close Ghidra and check the rights."
        ) from error


def _write(jar: Path, root: Path, folder: Path, ghidra_version: str) -> None:
    """The sources come last, because they are what shows that the rest is current."""
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    with replacing(folder / "lib" / f"{NAME}.jar") as staged:
        shutil.copyfile(jar, staged)
    for marker in folder.glob("*.uninstalled"):
        marker.unlink()
    properties = (root / "extension.properties").read_text("utf-8").replace("@extversion@", ghidra_version)
    (folder / "extension.properties").write_text(properties, "utf-8")
    (folder / "Module.manifest").touch()
    for part in _PARTS:
        shutil.rmtree(folder / part, ignore_errors=True)
        shutil.copytree(root / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))


def keep_in_step(launcher: Any) -> None:
    """PyGhidra calls this before each start, so that an upgrade of the Python side also upgrades the shim."""
    install = installs.read_install(Path(launcher.install_dir).resolve())
    if not (install and is_installed(install)):
        return
    if _brings_another_python_side(folder_in(install)):
        launcher.add_vmargs("-Ddragoman.python.stale=true")  # the window then offers to install it
    elif jdk := installs.find_jdk(install.oldest_java, None, install):
        install_into(install, jdk)


def _brings_another_python_side(folder: Path) -> bool:
    """Whether it is a zip that has just been installed, and that differs from the Dragoman in this Python."""
    if (folder / PYTHON_FILE).exists():
        return False
    packed, running = folder / "python" / "dragoman", Path(__file__).parent.parent
    pairs = ((file, running / file.relative_to(packed)) for file in _files(packed, ""))
    return any(not own.is_file() or own.read_bytes() != file.read_bytes() for file, own in pairs)
