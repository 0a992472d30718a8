"""Imports a binary into a project of its own. The project appears whole or not at all."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ghidra.app.util.importer import AutoImporter, MessageLog
from ghidra.app.util.opinion import LoadException
from ghidra.framework.model import ProjectLocator
from ghidra.framework.store.local import LocalFileSystem
from ghidra.program.model.listing import Program
from ghidra.program.util import DefaultLanguageService, GhidraProgramUtilities
from ghidra.util.task import TaskMonitor
from java.io import File
from java.lang import Exception as JavaException
from java.lang import Object

from dragoman import paths
from dragoman.addresses import signed
from dragoman.engine.headers import missing_bytes
from dragoman.engine.java import analysis, application, marks
from dragoman.engine.projects import MANIFEST, PROJECT_NAME, ImportOptions, ProgramLocation, short_hash
from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.text import did_you_mean


def locator(project: Path) -> Any:
    """Ghidra 12 refuses a folder whose path has a dot-folder or an unusual character, but follows a link to it."""
    folder = project.parent
    if any(part.startswith(".") or re.search(r"[^\w .@=+-]", part, re.A) for part in folder.parts[1:]):
        link = paths.links() / short_hash(str(folder))
        if not link.is_symlink():
            link.symlink_to(folder, target_is_directory=True)
        folder = link
    return ProjectLocator(str(folder), project.stem)


def import_binary(location: ProgramLocation, task: Task) -> None:
    """The caller holds the project's owner lock."""
    assert location.binary
    folder = location.project.parent
    staged = folder.with_name(folder.name + "-importing")
    shutil.rmtree(staged, ignore_errors=True)  # what a killed import left
    staged.mkdir()
    task.progress(f"Importing {location.binary.name}")
    try:
        manager = application.new_project_manager()
        project = manager.createProject(locator(staged / f"{PROJECT_NAME}.gpr"), None, False)
        try:
            with application.monitoring(task) as monitor:
                file_id = _load(location.binary, location.options, project, monitor).getFileID()
        finally:
            project.close()
        manifest = {"file_id": file_id, "ghidra": application.version(), "binary": str(location.binary)}
        (staged / MANIFEST).write_text(json.dumps(manifest), "utf-8")
        staged.rename(folder)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _load(binary: Path, options: ImportOptions, project: Any, monitor: Any) -> Any:
    consumer, log = Object(), MessageLog()
    try:
        loaded = _run_loader(File(str(binary)), options, project, consumer, log, monitor)
    except JavaException as error:
        monitor.checkCancelled()
        if isinstance(error, LoadException) and "load spec" in str(error).lower() and not missing_bytes(binary):
            raise InputError(
                f"Ghidra does not recognise the format of {binary}. If it is raw firmware, name its processor and "
                "address, as in --language ARM:LE:32:Cortex --base 0x8000000. If it is an archive, unpack it first."
            ) from error
        cause = missing_bytes(binary) or f"{error.getMessage() or error}. It may be damaged or cut off."
        raise InputError(
            f"{binary} could not be loaded: {cause} Copy it again, or load it raw with --language."
        ) from error
    program = loaded.getDomainObject()
    try:
        _prepare(program, binary, options)
        name = "".join(letter if LocalFileSystem.isValidNameCharacter(letter) else "_" for letter in loaded.getName())
        return project.getProjectData().getRootFolder().createFile(name[:60].lstrip(". ") or "_", program, monitor)
    finally:
        program.release(consumer)


def _run_loader(file: Any, options: ImportOptions, project: Any, *rest: Any) -> Any:
    if not options.language:
        return AutoImporter.importByUsingBestGuess(file, project, "/", *rest).getPrimary()
    language = _language(options.language)
    specs = {str(spec.getCompilerSpecID()).lower(): spec for spec in language.getCompatibleCompilerSpecDescriptions()}
    if options.compiler and options.compiler.lower() not in specs:
        raise InputError(f"{language.getLanguageID()} has no compiler {options.compiler}. Use: {', '.join(specs)}.")
    chosen = specs.get(options.compiler.lower())
    compiler = language.getCompilerSpecByID(chosen.getCompilerSpecID()) if chosen else language.getDefaultCompilerSpec()
    try:
        return AutoImporter.importByLookingForLcs(file, project, "/", language, compiler, *rest).getPrimary()
    except JavaException:
        return AutoImporter.importAsBinary(file, project, "/", language, compiler, *rest)


def _language(typed: str) -> Any:
    service = DefaultLanguageService.getLanguageService()
    known = {str(found.getLanguageID()): found.getLanguageID() for found in service.getLanguageDescriptions(False)}
    wanted = typed.strip().lower()
    for name, identifier in known.items():
        if name.lower() in (wanted, f"{wanted}:default"):
            return service.getLanguage(identifier)
    family = sorted(name for name in known if name.lower().startswith(wanted.split(":")[0]))
    hint = f" Choose from: {', '.join(family)}" if family else did_you_mean(typed, known)
    raise InputError(f"Ghidra has no language {typed!r}.{hint or ' An id looks like x86:LE:64:default.'}")


def _prepare(program: Any, binary: Path, options: ImportOptions) -> None:
    if not isinstance(program, Program) or program.getMemory().isEmpty():
        cause = missing_bytes(binary) or "It may be damaged or cut off."
        raise InputError(f"{binary} holds no code or data that Ghidra can load. {cause} Copy it again.")
    with application.transaction(program, "Import"):
        if options.base is not None:
            _rebase(program, options.base)
        if program.getExecutableFormat() == "Raw Binary":
            _mark_raw_start(program)
        elif cut_off := missing_bytes(binary):
            marks.set_note(program, "file", f"{cut_off} Code and data may be missing.")
        analysis.set_options(program, options.analysers)
        GhidraProgramUtilities.markProgramNotToAskToAnalyze(program)


def _rebase(program: Any, base: int) -> None:
    try:
        space = program.getAddressFactory().getDefaultAddressSpace()
        address = space.getAddress(signed(base), True)
        if program.getExecutableFormat() == "Raw Binary":
            # Only the file moves: the processor's own blocks and vectors stay where its definition puts them.
            memory = program.getMemory()
            block = next(block for block in memory.getBlocks() if block.getSourceInfos()[0].getFileBytesOffset() >= 0)
            if block.getStart() != address:
                memory.moveBlock(block, address, TaskMonitor.DUMMY)
        else:
            program.setImageBase(address, True)
    except JavaException as error:
        raise InputError(
            f"The program does not fit at {base:#x}: {error.getMessage()}. Choose another base."
        ) from error


def _mark_raw_start(program: Any) -> None:
    """With no entry point inside the image, analysis would have nowhere to start."""
    memory, symbols = program.getMemory(), program.getSymbolTable()
    loaded = memory.getLoadedAndInitializedAddressSet()
    if not any(loaded.contains(entry) for entry in symbols.getExternalEntryPointIterator()):
        symbols.addExternalEntryPoint(loaded.getMinAddress())
