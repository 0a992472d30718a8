"""Checks each link from Python to the model. It downloads nothing, and contacts only the endpoint that is set."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from dragoman import __version__, endpoints, paths
from dragoman.engine import download, extension, installs, runtime
from dragoman.engine.installs import Install
from dragoman.errors import Cancelled, DragomanError
from dragoman.settings import Settings, load_settings, settings_file
from dragoman.setup import clients, ghidra, model
from dragoman.task import Task

_LOW_DISK = 1 << 30
_ENGINE_SECONDS = 300
_PRUNE = "Run `dragoman cache prune`, or set DRAGOMAN_HOME to a larger disk."


class Check(NamedTuple):
    name: str
    status: Literal["ok", "warning", "failed"]  # with a warning, one feature is missing and the rest works
    detail: str
    fix: str = ""


def examine(task: Task) -> Iterator[Check]:
    yield from _guarded("Python", _python)
    yield from _guarded("Storage", _storage)
    try:
        settings = load_settings()
    except (DragomanError, OSError) as error:
        yield _failure("Settings", error)
        return
    yield Check("Settings", "ok", str(settings_file()) if settings_file().exists() else "defaults")
    yield from _guarded("Ghidra", lambda: _engine(settings, task))
    yield from _guarded("Search", _search)
    yield from _guarded("Model", lambda: _model(settings, task))
    yield from _guarded("Agents", _agents)


def _failure(name: str, error: Exception) -> Check:
    """An error's first sentence is the cause, and the rest is the next step."""
    cause, _, advice = re.sub(r"\. (?=[A-Z])", ".\0", str(error), count=1).partition("\0")
    return Check(name, "failed", cause, advice or "Correct that, and run `dragoman doctor` again.")


def _guarded(name: str, checks: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    try:
        yield from checks()
    except Cancelled:
        raise
    except (DragomanError, OSError, sqlite3.Error) as error:
        yield _failure(name, error)


def _python() -> Iterator[Check]:
    from packaging.requirements import Requirement

    faults = []
    for needed in map(Requirement, metadata.requires("dragoman") or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            found = next((one.version for one in metadata.distributions(name=needed.name)), None)
            if not (found and needed.specifier.contains(found, prereleases=True)):
                faults.append((f"{needed.name} is {found or 'missing'}", f'"{needed}"'))
    if faults:
        causes, wanted = zip(*faults, strict=True)
        yield Check("Python", "failed", ", ".join(causes), f"{sys.executable} -m pip install {' '.join(wanted)}")
    else:
        yield Check("Python", "ok", f"{sys.version.split()[0]} in {sys.prefix}, with Dragoman {__version__}")


def _storage() -> Iterator[Check]:
    try:
        home = paths.home()
        with tempfile.TemporaryDirectory(dir=home) as folder, closing(sqlite3.connect(Path(folder, "trial"))) as trial:
            trial.executescript("PRAGMA journal_mode = WAL; CREATE TABLE trial (value)")
    except (OSError, sqlite3.Error) as error:
        yield Check("Storage", "failed", str(error), "Set DRAGOMAN_HOME to a folder of yours on a local disk.")
        return
    free = shutil.disk_usage(home).free
    detail = f"{home}, {free / 1e9:,.1f} GB free"
    yield Check("Storage", "ok", detail) if free > _LOW_DISK else Check("Storage", "warning", detail, _PRUNE)


def _engine(settings: Settings, task: Task) -> Iterator[Check]:
    install = ghidra.current_install() or download.embedded_install()
    if not install.embedded:
        yield Check("Ghidra", "ok", f"{install.version} in {install.path}")
    elif installs.embedded_is_forced():
        yield Check("Ghidra", "ok", f"the embedded engine, {install.version}, as DRAGOMAN_ENGINE asks")
    else:
        state = f"the embedded engine, {install.version}" if install.path.exists() else "one is fetched on first use"
        yield Check("Ghidra", "warning", f"No usable Ghidra 12 was found: {state}.", runtime.UPGRADE_ADVICE)
    try:
        jdk = runtime.jdk_for(install, settings)
    except DragomanError as error:
        yield _failure("JDK", error)
        return
    named = os.environ.get("JAVA_HOME") or settings.java_home
    passed_over = f" ({named} does not fit)" if named and installs.jdk_at(named) != jdk else ""
    yield Check("JDK", "ok", f"{jdk.version} in {jdk.home}{passed_over}")
    if install.path.exists():
        yield _trial(install, task)
    yield _window(install, settings)
    if not install.embedded:
        yield _pyghidra_run(install)


def _trial(install: Install, task: Task) -> Check:
    if not install.has_decompiler():
        build = f"Run `./gradlew buildNatives` in {install.path / 'support' / 'gradle'}."
        fix = runtime.UPGRADE_ADVICE if install.embedded else build
        return Check("Decompiler", "failed", "This Ghidra has none for this system and processor.", fix)
    task.progress("Trying Ghidra on a small program")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial").write_bytes(bytes.fromhex("b82a000000c3"))  # mov eax, 42; ret
        chosen = {"DRAGOMAN_ENGINE": "embedded"} if install.embedded else {"GHIDRA_INSTALL_DIR": str(install.path)}
        jdk = runtime.jdk_for(install, load_settings())
        environment = os.environ | chosen | {"JAVA_HOME": str(jdk.home), "DRAGOMAN_HOME": str(Path(folder, "home"))}
        arguments = ["tool", "trial", "get_function", '{"target": "0x1000"}', "--language", "x86:LE:32", "--base=1000"]
        try:
            done = subprocess.run(  # in a child, so that a crash of the JVM is a result too
                [sys.executable, "-P", "-m", "dragoman", *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_ENGINE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            done = subprocess.CompletedProcess([], 1, "", f"Ghidra did not answer in {_ENGINE_SECONDS} s.")
    task.check()
    if "0x2a" in done.stdout:
        return Check("Decompiler", "ok", "imported, analysed and decompiled a small program")
    cause = ((done.stderr if done.returncode else done.stdout).strip().splitlines() or ["It crashed."])[-1]
    return Check("Decompiler", "failed", cause, "Run a command with DRAGOMAN_DEBUG=1 to see Ghidra's own messages.")


def _window(install: Install, settings: Settings) -> Check:
    try:
        runtime.jdk_for(install, settings, window=True)
    except DragomanError as error:
        return _failure("Window", error)._replace(status="warning")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        return Check("Window", "warning", "There is no display.", "Use a desktop or `ssh -X`. Commands need none.")
    return Check("Window", "ok", "can be shown")


def _pyghidra_run(install: Install) -> Check:
    python = ghidra.python_of(install)
    if not extension.is_installed(install):
        fault = "The extension is not in this Ghidra."
    elif not (python and python.dragoman):
        fault = f"Its Python{f', {python.command[0]},' if python else ''} does not have Dragoman."
    else:
        return Check("pyghidraRun", "ok", f"has the extension, and uses {python.command[0]}")
    return Check("pyghidraRun", "warning", fault, "Run `dragoman setup --extension`. `dragoman PROGRAM` works without.")


def _search() -> Iterator[Check]:
    from importlib.util import find_spec

    try:
        sqlite3.connect(":memory:").execute("CREATE VIRTUAL TABLE trial USING fts5(text, tokenize=trigram)")
    except sqlite3.Error:
        yield Check("Search", "failed", f"SQLite {sqlite3.sqlite_version} has no FTS5 trigrams.", "Use a newer Python.")
        return
    vectors = find_spec("wordllama")
    if vectors and vectors.origin and any(Path(vectors.origin).parent.glob("weights/*.safetensors")):
        yield Check("Search", "ok", f"SQLite {sqlite3.sqlite_version}, and the embedding model is installed")
    else:
        yield Check("Search", "failed", "The embedding model is missing.", "Install Dragoman again.")


def _model(settings: Settings, task: Task) -> Iterator[Check]:
    endpoint = endpoints.current_endpoint(settings)
    if not endpoint:
        lacking = "An address is set, but no model name." if settings.api_base else "No endpoint is set."
        yield Check("Model", "warning", lacking, "Run `dragoman setup`. Search, queries and triage need no model.")
        return
    place = "on this machine" if endpoint.is_local else "which receives the code that you ask about"
    key = f"key from {endpoint.key_source}" if endpoint.key else "no key"
    if endpoint.base_url.startswith("http:") and not endpoint.is_local:
        yield Check("Endpoint", "warning", f"{endpoint.base_url} is not encrypted; {key}.", "Use https, or a tunnel.")
    else:
        yield Check("Endpoint", "ok", f"{endpoint.base_url}, {place}; {key}")
    yield Check("Model", "ok", model.check(endpoint, task))


def _agents() -> Iterator[Check]:
    for name, client in clients.known().items():
        try:
            entry = clients.registered(client)
        except ValueError, OSError:
            continue  # that is for its own client to report
        if entry and shutil.which(str(entry.get("command"))):
            yield Check(client.title, "ok", f"registered in {client.file}")
        elif entry and "command" in entry:
            fix = f"Run `dragoman setup --client {name}`."
            yield Check(client.title, "warning", f"It starts {entry['command']}, which is gone.", fix)
