"""Opens a saved program without a window."""

import os
import shutil
from typing import Any

from ghidra.framework.store import LockException
from ghidra.util import SystemUtilities
from ghidra.util.exception import VersionException
from java.io import IOException
from java.lang import Exception as JavaException
from java.lang import Object, System, Thread

from dragoman.engine.installs import version_numbers
from dragoman.engine.java import analysis, application, compat
from dragoman.engine.java.importer import import_binary, locator
from dragoman.engine.projects import WINDOW_MARKER, ProgramLocation, owner_of, sibling_for, update_manifest
from dragoman.errors import DragomanError, InputError
from dragoman.files import replacing
from dragoman.task import Task

_IN_A_WINDOW = "The project is open in a Ghidra window. Do this there, or close the project and try again."


def prepare_project(location: ProgramLocation, task: Task) -> None:
    """Import the binary, or make a project of ours fit this Ghidra. The caller holds the owner lock."""
    if not location.managed:
        return
    folder = location.project.parent
    if not folder.exists():
        import_binary(location, task)
    running = application.version()
    made_by = location.manifest().get("ghidra", running)
    if version_numbers(made_by)[:2] > version_numbers(running)[:2]:
        raise DragomanError(
            f"This program's project was saved by Ghidra {made_by}, and Ghidra {running} cannot open it. "
            f"Set GHIDRA_INSTALL_DIR to Ghidra {made_by} or newer."
        )
    if version_numbers(made_by)[:2] < version_numbers(running)[:2]:
        _upgrade(location, made_by, running, task)
    if not SystemUtilities.isInHeadlessMode():
        (folder / WINDOW_MARKER).touch()


def _upgrade(location: ProgramLocation, made_by: str, running: str, task: Task) -> None:
    folder = location.project.parent
    kept = sibling_for(folder, made_by)
    with OpenProgram(location, task) as opened:  # which changes nothing on disk, and shows that nobody else has it
        if opened.read_only:
            raise DragomanError(f"The project needs an upgrade to Ghidra {running}. {opened.read_only}")
        if not kept.exists():
            with replacing(kept) as staged:
                shutil.copytree(folder, staged, ignore=shutil.ignore_patterns("*.lock", "*.lock~"))
        task.notice(f"Upgrading the project to Ghidra {running}. The one for Ghidra {made_by} stays in {kept}.")
        update_manifest(folder, ghidra=running)  # first, so that after a kill the older Ghidra takes its own copy
        opened.save(task, is_work=False)


def wait_for_cleanup() -> None:
    """Opening a project starts a sweep for old files. If it runs late, it takes the one that the next save needs."""
    for thread in Thread.getAllStackTraces().keySet():
        if thread.getName() == "Database-Item-Cleanup":
            thread.join()


class OpenProgram:
    """A program and its project, open for writing where nobody else has the project."""

    def __init__(self, location: ProgramLocation, task: Task) -> None:
        self.read_only = ""  # the reason
        self._consumer = Object()
        self._location = location
        self._data = self._take(location) or self._view(location)
        try:
            wait_for_cleanup()
            self.program = self._open(location, task)
        except BaseException:
            self._data.close()
            raise
        self._awaits_analysis = analysis.is_needed(self.program)

    def _take(self, location: ProgramLocation) -> Any:
        """The project for writing, or None. The owner is checked here, since 10.3 crashes when it refuses one."""
        project, owner = location.project, owner_of(location.project)
        is_anothers = owner not in ("", SystemUtilities.getUserName(), System.getProperty("user.name").replace(" ", ""))
        if not all(os.access(folder, os.W_OK) for folder in (project.parent, project.with_suffix(".rep"))):
            cause = "its folder is read-only"
        elif is_anothers and not location.managed:  # one of ours follows a home that is restored under another name
            cause = f"it is owned by {owner}"
        elif not SystemUtilities.isInHeadlessMode() and locator(project).getProjectLockFile().exists():
            self.read_only = _IN_A_WINDOW  # asking Ghidra would raise its Project Locked dialog
            return None
        else:
            try:
                return compat.ProjectData(locator(project), True, is_anothers)
            except LockException:
                self.read_only = _IN_A_WINDOW
                return None
            except JavaException as error:
                cause = error.getMessage()
        self.read_only = f"The project cannot be written: {cause}. Work on a copy that you own."
        return None

    @staticmethod
    def _view(location: ProgramLocation) -> Any:
        try:
            return compat.ProjectData(locator(location.project), False, False)
        except JavaException as error:
            raise DragomanError(f"{location.project} did not open: {error.getMessage()}. Try it in Ghidra.") from error

    def _open(self, location: ProgramLocation, task: Task) -> Any:
        saved = location.saved()
        assert saved
        file = self._data.getFile(saved.path)
        if file is None:
            raise DragomanError(f"Ghidra does not find {saved.path} in {location.project}. Open the project in Ghidra.")
        task.progress(f"Opening {file.getName()}")
        if not self.read_only and (file.isReadOnly() or (file.isVersioned() and not file.isCheckedOut())):
            self.read_only = "The program is read-only. Check it out, or clear its read-only flag, in Ghidra."
        with application.monitoring(task) as monitor:
            try:
                if not self.read_only:
                    try:
                        return file.getDomainObject(
                            self._consumer, location.managed or location.upgrade, False, monitor
                        )
                    except VersionException:
                        self.read_only = (
                            "The program was saved by an older Ghidra, which could not open it after a save here. "
                            "Pass --upgrade to allow that."
                        )
                return file.getReadOnlyDomainObject(self._consumer, -1, monitor)
            except VersionException as error:
                raise InputError(
                    f"{saved.path} was saved by a newer Ghidra than {application.version()}. "
                    "Set GHIDRA_INSTALL_DIR to that one."
                ) from error
            except IOException as error:
                afresh = f", or move {location.project.parent} aside to import afresh" * location.managed
                raise DragomanError(
                    f"{saved.path} did not open: {error.getMessage()}. Try it in Ghidra{afresh}."
                ) from error

    def save(self, task: Task, *, is_work: bool = True) -> None:
        """A project with work in it is never pruned. Its first analysis and an upgrade can be done again."""
        if self.read_only:
            raise DragomanError(self.read_only)
        if not self.program.isChanged():
            return
        task.progress("Saving")
        location, was_analysis = self._location, self._awaits_analysis and not analysis.is_needed(self.program)
        stays_untouched = location.managed and (was_analysis or not is_work) and location.is_untouched()
        try:
            with application.monitoring(Task()) as monitor:  # a save is never left half done
                self.program.save("Dragoman", monitor)
        except IOException as error:
            raise DragomanError(f"The program was not saved: {error.getMessage()}. Check free disk space.") from error
        self._awaits_analysis &= not was_analysis
        if stays_untouched and (saved := location.saved()):
            update_manifest(location.project.parent, untouched=saved.stamp)

    def close(self) -> None:
        self.program.release(self._consumer)
        self._data.close()

    def __enter__(self) -> OpenProgram:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
