"""Chooses the engine and starts it, once for the process."""

import gc
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dragoman import paths
from dragoman.engine import download, installs
from dragoman.engine.installs import Install, Jdk
from dragoman.errors import DragomanError
from dragoman.task import Task

if TYPE_CHECKING:
    from dragoman.settings import Settings

UPGRADE_ADVICE = "For Ghidra 12, install JDK 25 and run `dragoman setup --download-ghidra`, or set GHIDRA_INSTALL_DIR."

_starting = threading.Lock()


class Runtime(NamedTuple):
    install: Install
    jdk: Jdk


def fallback_marker() -> Path:
    """Exists once the release has been unreachable, so that later commands do not wait for it again."""
    return paths.downloads() / "release-unreachable"


def installed_ghidra(settings: Settings) -> Install | None:
    """The install that the user named, or else the newest that a JDK here can run. Downloads nothing."""
    if named := installs.named_install(settings.ghidra_dir):
        return named
    found = installs.discover_installs()
    return next((one for one in found if installs.find_jdk(one.oldest_java, settings.java_home, one)), None)


def choose(settings: Settings, task: Task, *, window: bool = False) -> Runtime:
    install = None if installs.embedded_is_forced() else installed_ghidra(settings) or _download(settings, task)
    jdk = jdk_for(install or download.embedded_install(), settings, window=window)
    if install and "caches" in str(install.path).lower():
        raise DragomanError(f"Ghidra cannot run from {install.path}, as the path has `caches` in it. Move it.")
    return Runtime(install or download.fetch_embedded(task), jdk)


def jdk_for(install: Install, settings: Settings, *, window: bool = False) -> Jdk:
    if jdk := installs.find_jdk(install.oldest_java, settings.java_home, install, window):
        return jdk
    if headless := installs.find_jdk(install.oldest_java, settings.java_home, install):
        raise DragomanError(
            f"The JDK in {headless.home} cannot draw windows. Install the package without `-headless` in its name."
        )
    raise DragomanError(
        f"Ghidra {install.version} needs a JDK {install.oldest_java} or newer, and none was found. "
        "Install one, or set JAVA_HOME."
    )


def _download(settings: Settings, task: Task) -> Install | None:
    if not installs.find_jdk(download.RELEASE.oldest_java, settings.java_home):
        reason = f"Ghidra {download.RELEASE.version} needs a JDK {download.RELEASE.oldest_java}, and none was found."
        jdk_for(download.embedded_install(), settings)  # with no JDK at all, that is the only thing to say
    elif fallback_marker().exists():
        reason = "No Ghidra 12 is installed."
    else:
        try:
            return download.fetch_release(task)
        except download.Unreachable as error:
            fallback_marker().touch()
            reason = str(error)
    task.notice(f"{reason} Using the embedded engine, Ghidra {installs.EMBEDDED_VERSION}. {UPGRADE_ADVICE}")
    return None


def part_collectors() -> None:
    """JPype answers some of Python's collections with a full one in Java, which stops both for up to a second."""
    gc.callbacks[:] = [callback for callback in gc.callbacks if getattr(callback, "__module__", "") != "_jpype"]


def start(task: Task, *, window: bool = False, brief: bool = False) -> None:
    """Start the JVM and initialise Ghidra, unless this process is Ghidra already.

    `brief` promises that no analysis is planned, which allows a quicker start.
    """
    import jpype

    with _starting:
        if jpype.isJVMStarted():
            return
        from dragoman.engine import launch
        from dragoman.settings import load_settings

        install, jdk = choose(load_settings(), task, window=window)
        task.progress(f"Starting Ghidra {install.version}")
        try:
            layout = launch.start(install, jdk, window=window, brief=brief)
            part_collectors()
            from dragoman.engine.java import application

            application.initialize(layout, window)
        except (jpype.JException, ImportError, OSError, RuntimeError, ValueError) as error:
            raise DragomanError(
                f"Ghidra {install.version} in {install.path} did not start on the JDK in {jdk.home}: {error}. "
                "Check that the install is whole, or name another with GHIDRA_INSTALL_DIR or JAVA_HOME."
            ) from error
