"""Chooses the engine and starts it, once for the process."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dragoman import paths
from dragoman.engine import download, installs, shim
from dragoman.engine.installs import Install, Jdk
from dragoman.errors import Cancelled, DragomanError
from dragoman.task import Task

if TYPE_CHECKING:
    from dragoman.settings import Settings

UPGRADE_ADVICE = (
    "For Ghidra 12, install a JDK 21 and run `dragoman setup --download-ghidra`, or set GHIDRA_INSTALL_DIR."
)
# The embedded engine has no launch.properties to take these from.
_EMBEDDED_VM_ARGUMENTS = (
    "-Dfile.encoding=UTF8", "-Duser.country=US", "-Duser.language=en", "-Dsun.java2d.opengl=false",
    "-Dawt.useSystemAAFontSettings=on", "-Dlog4j.skipJansi=true",
    "--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.desktop/sun.awt.image=ALL-UNNAMED",
)  # fmt: skip

_starting = threading.Lock()


class Runtime(NamedTuple):
    install: Install
    jdk: Jdk


def fallback_marker() -> Path:
    """Exists once the release has been unreachable, so that later commands do not wait for it again."""
    return paths.downloads() / "release-unreachable"


def installed_ghidra(settings: "Settings") -> Install | None:
    return installs.named_install(settings.ghidra_dir) or next(iter(installs.discover_installs()), None)


def choose(settings: "Settings", task: Task) -> Runtime:
    install = None if installs.embedded_is_forced() else installed_ghidra(settings) or _download(settings, task)
    oldest_java = install.oldest_java if install else download.EMBEDDED_OLDEST_JAVA
    jdk = installs.find_jdk(oldest_java, settings.java_home)
    if not jdk:
        version = install.version if install else installs.EMBEDDED_VERSION
        raise DragomanError(
            f"Ghidra {version} needs a JDK {oldest_java} or newer, and none was found. Install one, or set JAVA_HOME."
        )
    return Runtime(install or download.fetch_embedded(task), jdk)


def _download(settings: "Settings", task: Task) -> Install | None:
    if not installs.find_jdk(download.RELEASE.oldest_java, settings.java_home):
        reason = f"Ghidra 12 needs a JDK {download.RELEASE.oldest_java}, and none was found."
    elif fallback_marker().exists():
        reason = "No Ghidra 12 is installed."
    else:
        try:
            return download.fetch_release(task, download.RELEASE)
        except Cancelled:
            raise
        except DragomanError as error:
            fallback_marker().touch()
            reason = str(error)
    task.notice(f"{reason} Using the embedded engine, Ghidra {installs.EMBEDDED_VERSION}. {UPGRADE_ADVICE}")
    return None


def start(task: Task, *, window: bool = False, install_extension: bool = False) -> None:
    """Start the JVM and initialise Ghidra, unless this process is Ghidra already."""
    import jpype

    with _starting:
        if jpype.isJVMStarted():
            return
        from dragoman.settings import load_settings

        runtime = choose(load_settings(), task)
        task.progress(f"Starting Ghidra {runtime.install.version}")
        vm_arguments = [] if window else ["-Djava.awt.headless=true", "-Xrs"]  # -Xrs leaves Ctrl+C to Python
        if runtime.install.embedded:
            layout = _start_embedded(runtime, vm_arguments, window)
        else:
            layout = _start_installed(runtime, vm_arguments, window or install_extension)
        from dragoman.engine.java import application

        application.initialize(layout, window)


def _start_embedded(runtime: Runtime, vm_arguments: list[str], with_shim: bool) -> Any:
    import jpype
    import jpype.imports

    class_path = [runtime.install.path, *([shim.compiled(runtime.install.path, runtime.jdk)] if with_shim else [])]
    os.environ["JAVA_HOME"] = str(runtime.jdk.home)
    jpype.startJVM(*_EMBEDDED_VM_ARGUMENTS, *vm_arguments, classpath=class_path, convertStrings=True, interrupt=False)
    jpype.imports.registerDomain("ghidra")
    from dragoman.engine.java import compat

    return compat.embedded_layout(paths.private_folder(paths.home() / "embedded-engine"))


def _start_installed(runtime: Runtime, vm_arguments: list[str], with_shim: bool) -> Any:
    from pyghidra.launcher import DeferredPyGhidraLauncher

    launcher = DeferredPyGhidraLauncher(install_dir=runtime.install.path)
    launcher.java_home = runtime.jdk.home
    launcher.add_vmargs(*vm_arguments)
    if with_shim:
        shim.queue_install(launcher)
    launcher.start(interrupt=False)
    if with_shim:
        shim.finish_install(launcher)
    return launcher._layout
