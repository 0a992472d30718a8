"""Starts the JVM for a chosen engine, and returns Ghidra's application layout."""

import locale
import logging
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from dragoman import paths
from dragoman.engine import class_archive, extension
from dragoman.engine.installs import Install, Jdk, module_jars

# The embedded engine has no launch.properties to take these from.
_EMBEDDED_VM_ARGUMENTS = (
    "-Dfile.encoding=UTF8", "-Duser.country=US", "-Duser.language=en", "-Dsun.java2d.opengl=false",
    "-Dawt.useSystemAAFontSettings=on", "-Dlog4j.skipJansi=true", "--enable-native-access=ALL-UNNAMED",
    "--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.desktop/sun.awt.image=ALL-UNNAMED",
)  # fmt: skip
_HEADLESS_VM_ARGUMENTS = (
    "-Djava.awt.headless=true",
    "-Dlog4j2.disable.jmx=true",
)


def start(install: Install, jdk: Jdk, *, window: bool, brief: bool) -> Any:
    _use_unicode_file_names()
    os.environ["JAVA_HOME"] = str(jdk.home)
    own = list(_EMBEDDED_VM_ARGUMENTS) if install.embedded else install.vm_arguments()
    users = shlex.split(os.environ.get("GHIDRA_JAVA_OPTIONS", ""), posix=os.name != "nt")
    chosen = " ".join([*own, *users, os.environ.get("JAVA_TOOL_OPTIONS", ""), os.environ.get("_JAVA_OPTIONS", "")])
    added = [*_tuning(jdk, window, brief, chosen), *users]
    if install.embedded:
        return _start_embedded(install, jdk, own + added, window)
    if window:
        extension.install_into(install, jdk)
    if window or _needs_ghidras_class_loader(install, chosen):
        return _start_pyghidra(install, jdk, added)
    own = [argument for argument in own if not argument.startswith("-Djava.system.class.loader")]
    extensions = module_jars(sorted(install.settings_folder().glob("Extensions/*/Module.manifest")))
    _start_plain(jdk, own + added, install.jars(), extensions)
    from ghidra import GhidraApplicationLayout

    return GhidraApplicationLayout()


def _tuning(jdk: Jdk, window: bool, brief: bool, chosen: str) -> list[str]:
    arguments = ["-Xshare:auto", "-Xlog:disable", "-XX:+DisplayVMOutputToStderr"]  # the JVM's notes go to stdout
    arguments.append("-Xrs")  # leaves Ctrl+C and other signals to Python
    arguments.append("-Xss8m")  # Java cuts the main thread's stack to this, while Python counts on all of it
    if jdk.version >= 23:
        arguments.append("--sun-misc-unsafe-memory-access=allow")
    if window:
        return arguments
    if not re.search(r"-XX:\+Use\w+GC\b", chosen):  # a second collector would be fatal
        # Nobody is watching a pause, and this one gets more done. Unchecked, it fills a third of the heap with garbage.
        arguments += ["-XX:+UseParallelGC", "-XX:NewRatio=12"]
    if brief:
        arguments.append("-XX:TieredStopAtLevel=1")  # the optimising compiler repays its cost only in analysis
    return [*arguments, *_HEADLESS_VM_ARGUMENTS]


def _use_unicode_file_names() -> None:
    """Under the C locale, or one that is not installed, Java cannot open a file with a non-ASCII name."""
    if sys.platform != "linux":
        return
    try:
        locale.setlocale(locale.LC_ALL, "")  # as the JVM is about to
        usable = locale.nl_langinfo(locale.CODESET) != "ANSI_X3.4-1968"
    except locale.Error:
        usable = False
    if not usable:
        os.environ["LC_ALL"] = "C.UTF-8"


def _start_plain(jdk: Jdk, vm_arguments: list[str], archived: list[Path], others: list[Path]) -> None:
    import jpype
    import jpype.imports

    sharing = class_archive.vm_arguments(jdk, archived, vm_arguments)
    options = {"convertStrings": True, "interrupt": False, "ignoreUnrecognized": True}
    jpype.startJVM(*vm_arguments, *sharing, classpath=[*archived, *others], **options)
    jpype.imports.registerDomain("ghidra")


def _start_embedded(install: Install, jdk: Jdk, vm_arguments: list[str], window: bool) -> Any:
    _start_plain(jdk, vm_arguments, install.jars(), [extension.compiled(install, jdk)] if window else [])
    from dragoman.engine.java import compat

    return compat.embedded_layout(paths.private_folder(paths.home() / "embedded-engine"))


def _start_pyghidra(install: Install, jdk: Jdk, vm_arguments: list[str]) -> Any:
    from pyghidra.launcher import DeferredPyGhidraLauncher

    launcher = DeferredPyGhidraLauncher(install_dir=install.path)
    launcher.java_home = jdk.home
    launcher.add_vmargs(*vm_arguments)
    launcher.start(interrupt=False)
    return launcher._layout


def drop_false_alarms(launcher: Any) -> None:
    """With JPype 1.8, PyGhidra logs a traceback for each of the JDK's classes that was loaded before its own."""
    logging.getLogger("pyghidra.properties").addFilter(
        lambda record: not (record.exc_info and "Java slot is null" in str(record.exc_info[1]))
    )


def _needs_ghidras_class_loader(install: Install, options: str) -> bool:
    """The JVM keeps no class archive for that loader, so it serves only installs whose class path was customised."""
    preferences = install.settings_folder() / "preferences"
    has_plugin_path = preferences.exists() and re.search(rb"(?m)^UserPluginPath=\S", preferences.read_bytes())
    is_patched = any(file.name != "README.txt" for file in install.path.glob("Ghidra/patch/*"))
    return bool(has_plugin_path or is_patched or re.search(r"-Dghidra\.(extensions|external)\.", options))
