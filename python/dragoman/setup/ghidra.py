"""Puts Dragoman into an installed Ghidra, so that Ghidra's own pyghidraRun opens it."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from dragoman.engine import download, extension, installs, runtime
from dragoman.engine.installs import Install, Jdk
from dragoman.errors import DragomanError, InputError
from dragoman.settings import load_settings, save_settings
from dragoman.setup import package
from dragoman.setup.steps import Step, write_file
from dragoman.task import Task

_OLDEST_PYTHON = (3, 15)
_PROBE = """
import importlib.util, json, sys
found = importlib.util.find_spec("dragoman")
print(json.dumps([sys.version_info[:2], sys.prefix != sys.base_prefix, found and found.origin or ""]))
"""


class Python(NamedTuple):
    command: list[str]
    version: tuple[int, ...]
    is_virtual: bool
    dragoman: str  # the file that it imports as Dragoman, if any


def choose_folders(ghidra_dir: str, java_home: str, dry_run: bool) -> list[Step]:
    chosen: dict[str, Path] = {}
    if ghidra_dir:
        chosen["ghidra_dir"] = installs.install_at(ghidra_dir, "--ghidra-dir").path
    if java_home:
        if not (jdk := installs.jdk_at(java_home)):
            raise InputError(f"{java_home} is not a JDK for this machine. Name the folder that has bin/javac.")
        chosen["java_home"] = jdk.home
    if chosen and not dry_run:
        save_settings(**chosen)
    return [Step(name, "planned" if dry_run else "done", str(folder)) for name, folder in chosen.items()]


def download_ghidra(task: Task, dry_run: bool) -> Step:
    oldest = download.RELEASE.oldest_java
    if not installs.find_jdk(oldest, load_settings().java_home):
        raise DragomanError(
            f"Ghidra {download.RELEASE.version} needs a JDK {oldest} or newer. Install one, or pass --java-home."
        )
    if dry_run:
        return Step("Ghidra", "planned", f"download {download.RELEASE.url}")
    try:
        install = download.fetch_release(task)
    except download.Unreachable as error:
        raise DragomanError(
            f"{error} Try again, or fetch {download.RELEASE.url} yourself, unzip it and name it with --ghidra-dir."
        ) from error
    runtime.fallback_marker().unlink(missing_ok=True)
    return Step("Ghidra", "done", f"{install.version} in {install.path}")


def current_install() -> Install | None:
    return None if installs.embedded_is_forced() else runtime.installed_ghidra(load_settings())


def add_to(install: Install, task: Task, dry_run: bool) -> list[Step]:
    jdk = runtime.jdk_for(install, load_settings())
    return [_add_extension(install, jdk, task, dry_run), _add_python(install, task, dry_run)]


def _add_extension(install: Install, jdk: Jdk, task: Task, dry_run: bool) -> Step:
    was_current, folder = extension.is_current(install), str(extension.folder_in(install))
    if not dry_run:
        task.progress(f"Installing the extension into Ghidra {install.version}")
        extension.install_into(install, jdk)
        remembered = install.settings_folder() / "java_home.save"
        if not remembered.exists():  # pyghidraRun cannot ask for one, and ends without a word
            remembered.parent.mkdir(parents=True, exist_ok=True)
            remembered.write_text(f"{jdk.home}\n", "utf-8")
    return Step("Extension", "unchanged" if was_current else "planned" if dry_run else "done", folder)


def _saved_command(install: Install) -> Path:
    return install.settings_folder(as_pyghidra_run=True) / "python_command.save"


def _own_environment(install: Install) -> Path:
    return _saved_command(install).with_name("venv")


def python_of(install: Install) -> Python | None:
    """The Python that pyghidraRun takes when no virtual environment is active, if it has one that runs."""
    environment, saved = _own_environment(install), _saved_command(install)
    if environment.is_dir():
        command = [str(environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python3"))]
    else:
        command = saved.read_text("utf-8", "replace").splitlines() if saved.exists() else []
    try:
        done = command and subprocess.run([*command, "-I", "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True)
        version, is_virtual, dragoman = json.loads(done.stdout if done else "")
    except OSError, ValueError:
        return None
    return Python(command, tuple(version), is_virtual, dragoman)


def _add_python(install: Install, task: Task, dry_run: bool) -> Step:
    """An environment that the analyst made for Ghidra gets Dragoman added. A system Python is never changed."""
    name, python, environment = "pyghidraRun", python_of(install), _own_environment(install)
    if python and python.dragoman and _is_this_copy(python):
        return Step(name, "unchanged", f"uses {python.command[0]}")
    if python and python.is_virtual and python.version >= _OLDEST_PYTHON:
        if not dry_run:
            task.progress(f"Installing Dragoman into {python.command[0]}")
            _install_into(python)
        return Step(name, "planned" if dry_run else "done", f"Dragoman added to {python.command[0]}")
    if environment.is_dir():
        raise DragomanError(
            f"pyghidraRun uses {environment}, whose Python is older than 3.15 or does not run. "
            "Move that folder aside, and run `dragoman setup` again."
        )
    supported = install.value("application.python.supported")
    if "{}.{}".format(*sys.version_info) not in supported.replace(",", " ").split():
        if not dry_run:
            _lend_packages(environment)
        detail = f"uses {environment}. To get that far it needs one of Python {supported} on the PATH"
        return Step(name, "planned" if dry_run else "done", detail)
    replaced = f", in place of {' '.join(python.command)}" if python else ""
    content = f"{sys.executable}\n".encode()
    return write_file(name, _saved_command(install), content, dry_run, f"uses {sys.executable}{replaced}")


def _lend_packages(environment: Path) -> None:
    """pyghidraRun refuses a saved Python that is newer than it knows, but takes its own environment as it is."""
    venv.create(environment, symlinks=os.name != "nt", with_pip=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
    ours = dict.fromkeys([str(Path(__file__).resolve().parents[2]), str(distribution("pyghidra").locate_file(""))])
    (packages / "dragoman.pth").write_text("\n".join(ours), "utf-8")


def _is_this_copy(python: Python) -> bool:
    return Path(python.dragoman).resolve().parent == Path(__file__).resolve().parent.parent


def _install_into(python: Python) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = package.installable(Path(folder))
        if source.is_dir():
            package.pip(python.command, "install", "--editable", source)
            return
        offline = Path(sys.prefix).with_name("wheels")  # where an offline bundle keeps them
        package.pip(python.command, "install", "--force-reinstall", "--no-deps", source)
        from_bundle = ["--no-index", f"--find-links={offline}"] if offline.is_dir() else []
        package.pip(python.command, "install", *from_bundle, source)
