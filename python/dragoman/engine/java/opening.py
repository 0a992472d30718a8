"""Opens a saved program without a window."""

import json
import shutil
from typing import Any

from ghidra.framework.store import LockException
from ghidra.util import NotOwnerException
from ghidra.util.exception import VersionException
from java.io import IOException
from java.lang import Object

from dragoman.engine.installs import version_numbers
from dragoman.engine.java import application, compat
from dragoman.engine.java.importer import import_binary, locator
from dragoman.engine.projects import MANIFEST, ProgramLocation, sibling_for
from dragoman.errors import DragomanError, InputError
from dragoman.files import replacing
from dragoman.task import Task


def prepare_project(location: ProgramLocation, task: Task) -> None:
    """Import the binary, or make a project of ours fit this Ghidra. The caller holds the owner lock."""
    if not location.managed:
        return
    folder = location.project.parent
    if not folder.exists():
        import_binary(location, task)
    manifest = location.manifest()
    made_by, running = manifest["ghidra"], application.version()
    if version_numbers(made_by)[:2] > version_numbers(running)[:2]:
        raise DragomanError(
            f"This program's project was saved by Ghidra {made_by}, and Ghidra {running} cannot open it. "
            f"Set GHIDRA_INSTALL_DIR to Ghidra {made_by} or newer."
        )
    if version_numbers(made_by)[:2] < version_numbers(running)[:2]:
        kept = sibling_for(folder, made_by)
        if not kept.exists():
            with replacing(kept) as staged:
                shutil.copytree(folder, staged, ignore=shutil.ignore_patterns("*.lock", "*.lock~"))
        task.notice(f"Upgrading the project to Ghidra {running}. The one for Ghidra {made_by} stays in {kept}.")
        with OpenProgram(location, task) as opened:
            opened.save(task)
        with replacing(folder / MANIFEST) as staged:
            staged.write_text(json.dumps(manifest | {"ghidra": running}), "utf-8")


class OpenProgram:
    """A program and its project, open for writing where nobody else has the project."""

    def __init__(self, location: ProgramLocation, task: Task) -> None:
        self.read_only = ""  # the reason
        self._consumer = Object()
        try:
            self._data = compat.ProjectData(locator(location.project), True, False)
        except (LockException, NotOwnerException, IOException) as error:
            self.read_only = (
                "The project is open in a Ghidra window. Do this there, or close the project and try again."
                if isinstance(error, LockException)
                else f"The project cannot be written ({error.getMessage()}). Work on a copy that you own."
            )
            self._data = self._view(location)
        try:
            self.program = self._open(location, task)
        except BaseException:
            self._data.close()
            raise

    @staticmethod
    def _view(location: ProgramLocation) -> Any:
        try:
            return compat.ProjectData(locator(location.project), False, False)
        except (NotOwnerException, IOException) as error:
            raise DragomanError(f"{location.project} did not open: {error.getMessage()}. Try it in Ghidra.") from error

    def _open(self, location: ProgramLocation, task: Task) -> Any:
        saved = location.saved()
        assert saved
        file = self._data.getFile(saved.path)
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
                raise DragomanError(f"{saved.path} did not open: {error.getMessage()}. Try it in Ghidra.") from error

    def save(self, task: Task) -> None:
        if self.read_only:
            raise DragomanError(self.read_only)
        if self.program.isChanged():
            task.progress("Saving")
            try:
                with application.monitoring(Task()) as monitor:  # a save is never left half done
                    self.program.save("Dragoman", monitor)
            except IOException as error:
                raise DragomanError(f"The program was not saved: {error.getMessage()}. Check the disk.") from error

    def close(self) -> None:
        self.program.release(self._consumer)
        self._data.close()

    def __enter__(self) -> "OpenProgram":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
