"""Packs all that a machine with no network needs to install Dragoman."""

import hashlib
import json
import shutil
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from dragoman import __version__, paths
from dragoman.engine import download, runtime
from dragoman.errors import InputError
from dragoman.files import replacing
from dragoman.settings import load_settings, save_settings
from dragoman.setup import package
from dragoman.task import Task

_PACKED_ALREADY = (".whl", ".jar", ".zip", ".gdt", ".fidb", ".sla")


def target() -> str:
    """Wheels fit one kind of Python. install.py works this out in the same way."""
    return "python{}.{}-{}-{}".format(*sys.version_info[:2], sys.platform, sysconfig.get_platform().split("-")[-1])


def make(output: Path, with_engine: bool, task: Task) -> dict[str, object]:
    """The embedding model is in the wordllama wheel, and the extension's sources are in Dragoman's."""
    if output.suffix.lower() != ".zip" or output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output} is not a .zip file in a folder that exists. Name one.")
    engine = runtime.choose(load_settings(), task).install if with_engine else None
    with tempfile.TemporaryDirectory() as folder:
        wheels = Path(folder, "wheels")
        task.progress("Collecting the wheels")
        package.pip([sys.executable], "wheel", "--wheel-dir", wheels, package.installable(Path(folder)), "pip")
        files = {f"wheels/{wheel.name}": wheel for wheel in sorted(wheels.iterdir())}
        count = len(files)
        for file in [engine.path, *engine.path.rglob("*")] if engine else []:
            if engine and file.is_file():
                files[f"engine/{file.relative_to(engine.path.parent).as_posix()}"] = file
        _pack(files | {"install.py": Path(__file__).with_name("bundle_install.py")}, output, task)
    return {
        "bundle": str(output),
        "megabytes": round(output.stat().st_size / 1e6),
        "for": target(),
        "wheels": count,
        "engine": engine and f"Ghidra {engine.version}",
        "next": f"Unzip it on the other machine, and run: python3 dragoman-{__version__}/install.py",
    }


def _pack(files: dict[str, Path], output: Path, task: Task) -> None:
    top, digests = f"dragoman-{__version__}", {}
    with replacing(output) as staged, zipfile.ZipFile(staged, "w", strict_timestamps=False) as packed:
        for done, (name, file) in enumerate(files.items()):
            task.check()
            task.progress("Packing", done, len(files))
            with file.open("rb") as content:
                digests[name] = hashlib.file_digest(content, "sha256").hexdigest()
            method = zipfile.ZIP_STORED if file.suffix in _PACKED_ALREADY else zipfile.ZIP_DEFLATED
            packed.write(file, f"{top}/{name}", method)
        programs = [name for name, file in files.items() if file.stat().st_mode & 0o100]
        packed.writestr(f"{top}/bundle.json", json.dumps({"for": target(), "sha256": digests, "programs": programs}))


def adopt(folder: Path) -> None:
    """On the machine with no network: take the bundle's engine, and never wait for a download."""
    runtime.fallback_marker().touch()
    for engine in folder.glob("engine/*"):
        if engine.is_dir():
            save_settings(ghidra_dir=engine)
        elif not download.embedded_install().path.exists():
            with replacing(paths.downloads() / engine.name) as staged:
                shutil.copyfile(engine, staged)
