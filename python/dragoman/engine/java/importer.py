"""Imports a binary into a project of its own. The project appears whole or not at all."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ghidra.framework.model import ProjectLocator
from ghidra.framework.store.local import LocalFileSystem
from ghidra.program.model.listing import Program
from ghidra.program.util import GhidraProgramUtilities
from ghidra.util.exception import VersionException
from java.lang import Exception as JavaException
from java.lang import IllegalArgumentException, Object

from dragoman import paths
from dragoman.engine import headers, projects
from dragoman.engine.java import analysis, application, marks
from dragoman.engine.projects import PROJECT_NAME, ImportOptions, ProgramLocation
from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.text import visible


def locator(project: Path) -> Any:
    """Ghidra 12 refuses a folder whose path has a dot-folder or an unusual character, but follows a link to it."""
    folder = project.parent
    if not all(map(_is_plain, folder.parts[1:])):
        link = _link_to(folder)
        with suppress(FileExistsError):
            if sys.platform == "win32":  # a symbolic link needs a privilege there
                import _winapi

                _winapi.CreateJunction(str(folder), str(link))
            else:
                link.symlink_to(folder)
        folder = link
    try:
        return ProjectLocator(str(folder), project.stem)
    except IllegalArgumentException as error:
        raise InputError(
            f"Ghidra {application.version()} refuses {project}: {error.getMessage()}. "
            "Rename its .gpr file and its .rep folder."
        ) from error


def _is_plain(name: str) -> bool:
    return not name.startswith(".") and all(letter.isalnum() or letter in " .-_=@()" for letter in name)


def _link_to(folder: Path) -> Path:
    return paths.links() / projects.short_hash(str(folder))


def import_binary(location: ProgramLocation, task: Task) -> None:
    """The caller holds the project's owner lock."""
    assert location.binary
    binary, folder = location.binary, location.project.parent
    staged = folder.with_name(folder.name + projects.STAGING_SUFFIX)
    shutil.rmtree(staged, ignore_errors=True)  # what a killed import left
    staged.mkdir()
    task.progress(f"Importing {binary.name}")
    try:
        manager = application.new_project_manager()
        project = manager.createProject(locator(staged / f"{PROJECT_NAME}.gpr"), None, False)
        try:
            with application.monitoring(task) as monitor:
                _load(binary, staged, location.options, project, monitor)
        finally:
            project.close()
        task.check()  # a cancelled loader may return half a program
        if not folder.name.startswith(projects.project_key(binary)):
            raise InputError(f"{binary} changed while it was being imported. Wait until it is complete, and try again.")
        (saved,) = projects.saved_programs(staged / f"{PROJECT_NAME}.gpr")
        projects.update_manifest(
            staged, file_id=saved.file_id, untouched=saved.stamp, ghidra=application.version(), binary=str(binary)
        )
        staged.rename(folder)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
        with suppress(OSError):
            _link_to(staged).unlink()


def _load(binary: Path, staged: Path, options: ImportOptions, project: Any, monitor: Any) -> None:
    from dragoman.engine.java import loading

    packed = headers.is_packed_program(binary)
    if packed and (options.language or options.base is not None):
        raise InputError(
            f"{binary} is a saved Ghidra program, with its own language and base. Leave those options out."
        )
    consumer, source = Object(), _readable_by_ghidra(binary, staged, packed)
    try:
        loaded = loading.load(source, options, project, consumer, monitor)
    except VersionException as error:
        raise InputError(
            f"{binary} was saved by a newer Ghidra than {application.version()}. Set GHIDRA_INSTALL_DIR to that one."
        ) from error
    except JavaException as error:
        monitor.checkCancelled()
        cause = headers.missing_bytes(binary) or f"{error.getMessage() or error}. It may be damaged or cut off."
        advice = "Export it again." if packed else "Copy it again, or load it raw with --language."
        raise InputError(f"{binary} could not be loaded: {cause} {advice}") from error
    if loaded is None:
        raise InputError(headers.why_unrecognised(binary))
    program = loaded.getDomainObject()
    try:
        _prepare(program, binary, options, packed, monitor)
        name = "".join(letter if _fits_a_name(letter) else "_" for letter in loaded.getName())
        project.getProjectData().getRootFolder().createFile(name[:60].strip(". ") or "_", program, monitor)
    finally:
        program.release(consumer)
        if source != binary:
            shutil.rmtree(source.parent, ignore_errors=True)


def _fits_a_name(letter: str) -> bool:
    return letter.isprintable() and ord(letter) < 0x10000 and LocalFileSystem.isValidNameCharacter(letter)


def _readable_by_ghidra(binary: Path, staged: Path, packed: bool) -> Path:
    """A copy, where Java cannot spell the path, or where a packed program lacks the ending that its loader wants."""
    misnamed = packed and binary.suffix.lower() != ".gzf"
    if not misnamed and str(binary).isprintable() and (os.sep == "\\" or "\\" not in str(binary)):
        return binary
    name = visible(binary.name).replace("\\", "_").replace("\n", "_")[:200] + ".gzf" * misnamed
    return Path(shutil.copyfile(binary, paths.private_folder(staged / "source") / name))


def _prepare(program: Any, binary: Path, options: ImportOptions, packed: bool, monitor: Any) -> None:
    from dragoman.engine.java import loading

    cut_off = headers.missing_bytes(binary)
    if not isinstance(program, Program) or program.getMemory().getAllInitializedAddressSet().isEmpty():
        cause = cut_off or "It may be damaged or cut off."
        raise InputError(f"{binary} holds no code or data that Ghidra can load. {cause} Copy it again.")
    with application.transaction(program, "Import"):
        if options.base is not None:
            loading.place(program, options.base, monitor)
        if not packed:
            program.setExecutablePath(visible(str(binary)))
            is_raw = program.getExecutableFormat() == loading.RAW_FORMAT
            marks.set_note(program, "format", headers.surprise(binary, str(program.getLanguageID()), is_raw))
            if loading.is_bare_image(program):
                marks.set_note(program, "file", loading.prepare_image(program, binary.stat().st_size))
            elif cut_off:
                marks.set_note(program, "file", f"{cut_off} Code and data may be missing.")
        if options.analysers:
            analysis.set_options(program, options.analysers)
        GhidraProgramUtilities.markProgramNotToAskToAnalyze(program)
