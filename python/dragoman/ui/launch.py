"""Starts Ghidra's windows for `dragoman [gui] PROGRAM`, once the engine is running."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jpype
from docking.framework import SplashScreen
from ghidra.app.services import CodeViewerService, ProgramManager
from ghidra.framework.main import AppInfo, FrontEndTool
from ghidra.framework.model import WorkspaceChangeListener
from ghidra.framework.preferences import Preferences
from ghidra.framework.store import LockException
from ghidra.util import NotOwnerException
from java.awt import Frame
from java.io import IOException
from java.util import List
from javax.swing import SwingUtilities

from dragoman import paths
from dragoman.engine.java import analysis, application, compat, opening
from dragoman.engine.java.importer import locator
from dragoman.engine.projects import ProgramLocation
from dragoman.errors import DragomanError
from dragoman.settings import load_settings
from dragoman.task import Task
from dragoman.ui import hook
from dragoman.ui.swing import guarded, later, listener
from dragoman.ui.window import CHAT, windows
from dragoman.workspace.ownership import OwnerLock

_CODE_BROWSER = "CodeBrowser"
_FOCUS_TRIES = 30
_kept: list[Any] = []  # listeners that Ghidra holds weakly


def on_swing_thread[T](action: Callable[[], T]) -> T:
    """Unlike Ghidra's own, this waits as long as a dialog may stay open."""
    results: list[Any] = []

    def run() -> None:
        try:
            results.append(action())
        except Exception as error:
            results.append(error)

    SwingUtilities.invokeAndWait(run)
    if isinstance(results[0], Exception):
        raise results[0]
    return results[0]


def start(location: ProgramLocation | None, task: Task) -> Any:
    """Returns the CodeBrowser as soon as it shows."""
    hook.register()
    jpype.JClass("ghidra.base.help.GhidraHelpService").install()
    compat.initialize_extensions()
    Preferences.setProperty("GhidraShowWhatsNew", "false")  # its help window would cover the program
    if location is None:
        return on_swing_thread(lambda: _code_browser(_open_project(None)))
    owner = OwnerLock(location.project)
    owner.acquire(task)
    try:
        opening.prepare_project(location, task)
        project = on_swing_thread(lambda: _open_project(location.project))
    finally:
        owner.release()  # Ghidra's own lock holds the project from here on
    opening.wait_for_cleanup()
    task.progress("Opening the window")
    tool = on_swing_thread(lambda: _open_program(project, location))
    _focus_question(tool)
    return tool


def _focus_question(tool: Any) -> None:
    """Ghidra gives the focus to each of its windows as they appear, so this asks until it has it."""

    def has_focus() -> bool:
        window = next((window for window in windows if window.tool == tool and window.program), None)
        if window is None or window.view(CHAT).composer.box.hasFocus():
            return True
        window.show(CHAT).focus()
        return False

    steady = 0
    for _ in range(_FOCUS_TRIES):
        time.sleep(0.1)
        if (steady := steady + 1 if on_swing_thread(has_focus) else 0) == _FOCUS_TRIES // 6:
            return


def _open_project(file: Path | None) -> Any:
    """With no `file`, the one that Ghidra had open last, or else an empty one to import into."""
    manager = application.new_project_manager()
    front_end = FrontEndTool(manager)
    wanted = locator(file) if file else manager.getLastOpenedProject()
    try:
        if wanted is None:
            wanted = locator(paths.private_folder(paths.home() / "workbench") / "Workbench.gpr")
        project = (
            manager.openProject(wanted, True, False) if wanted.exists() else manager.createProject(wanted, None, True)
        )
    except (LockException, NotOwnerException, IOException) as error:
        cause = "it is open in another Ghidra window" if isinstance(error, LockException) else error.getMessage()
        raise DragomanError(f"{file or wanted} did not open: {cause}. Use that window, or close it.") from error
    _add_plugin_to_new_tools(project)
    front_end.setActiveProject(project)
    front_end.setVisible(True)
    SplashScreen.disposeSplashScreen()
    return project


def _add_plugin_to_new_tools(project: Any) -> None:
    """The embedded engine does not look for plugins outside its jar."""
    if not compat.EMBEDDED:
        return

    def added(_workspace: Any, tool: Any) -> None:
        if tool.getToolName() == _CODE_BROWSER:
            hook.open_window(tool)
            later(lambda: tool.setConfigChanged(False))  # or closing a second one would ask to save it

    _kept.append(jpype.JObject(listener(WorkspaceChangeListener, toolAdded=added), WorkspaceChangeListener))
    project.getToolManager().addWorkspaceChangeListener(_kept[-1])


def _code_browser(project: Any) -> Any:
    running = [tool for tool in project.getToolManager().getRunningTools() if tool.getToolName() == _CODE_BROWSER]
    tool = running[0] if running else project.getToolServices().launchTool(_CODE_BROWSER, List.of())
    if tool is None:
        raise DragomanError("Ghidra has no CodeBrowser tool. Restore it with Tools > Import Default Tools.")
    hook.open_window(tool)
    _fit_on_screen(tool.getToolFrame())
    return tool


def _fit_on_screen(frame: Any) -> None:
    """Ghidra's default size is wider than many screens, and the chat is the part that would fall off."""
    screen = frame.getGraphicsConfiguration().getBounds()
    if frame.getWidth() > screen.getWidth() or frame.getHeight() > screen.getHeight():
        frame.setBounds(screen)
        frame.setExtendedState(Frame.MAXIMIZED_BOTH)
    elif not screen.contains(frame.getBounds()):
        frame.setLocationRelativeTo(None)


def _open_program(project: Any, location: ProgramLocation) -> Any:
    saved, tool = location.saved(), _code_browser(project)
    assert saved
    program = tool.getService(ProgramManager).openProgram(project.getProjectData().getFile(saved.path))
    if program is not None and location.managed and analysis.is_needed(program):
        seconds = load_settings().analysis_seconds if location.analysis_seconds is None else location.analysis_seconds
        analyse = guarded(partial(_analyse, tool, program, seconds), with_arguments=True)
        tool.executeBackgroundCommand(jpype.JClass("dragoman.ext.Background")("Auto Analysis", analyse), program)
    tool.toFront()
    return tool


def _analyse(tool: Any, program: Any, seconds: int, monitor: Any) -> None:
    def show_function() -> None:
        """The cursor was placed before there was a function there, and the decompiler still says so."""
        listing, decompiler = tool.getService(CodeViewerService), tool.getComponentProvider("Decompiler")
        location = listing and listing.getCurrentLocation()
        if (
            location
            and decompiler
            and location.getProgram() == program
            and decompiler.getController().getFunction() is None
        ):
            decompiler.goTo(program, location)

    analysis.analyse_with(program, seconds, monitor, Task())
    later(show_function)


def wait_for_exit() -> None:
    """Ghidra ends the process itself."""
    if sys.platform == "darwin":  # its windows need an event loop on the main thread
        from pyghidra.launcher import _run_mac_app

        _run_mac_app()
    while True:
        try:
            time.sleep(3600)
        except KeyboardInterrupt:
            later(AppInfo.exitGhidra)  # which asks about unsaved work
