"""Reads what is known exactly about a program from other files, and words it as requests for edits."""

import mmap
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import jpype
from ghidra.app.plugin.core.analysis import AutoAnalysisManager
from ghidra.app.util.cparser.C import CParserUtils
from ghidra.program.model import data
from ghidra.program.model.symbol import SourceType, SymbolType
from java.io import File

from dragoman.engine.ctext import Definition, names_in, render, short_name
from dragoman.engine.edit_records import State
from dragoman.engine.java.application import monitoring, transaction
from dragoman.engine.java.edits import datatypes
from dragoman.engine.java.edits.base import Bench
from dragoman.engine.java.edits.scratch import scratch
from dragoman.engine.java.session import Session
from dragoman.errors import InputError
from dragoman.task import Task
from dragoman.text import one_line

_CHOSEN = (SourceType.USER_DEFINED, SourceType.IMPORTED)


class Knowledge:
    """`names` are functions by the names that they have or are about to get. The program is left as it is."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._program = session.program

    def _bench(self, task: Task) -> Bench:
        return Bench(self._program, self._session.decompilers, task)

    def from_header(self, file: Path, names: dict[str, int], task: Task) -> list[State]:
        manager = self._program.getDataTypeManager()
        known = data.DataTypeManager[:]([manager, *datatypes.platform_archives(self._program)])
        with ExitStack() as held:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="dragoman-")))
            (copy := folder / "header.h").write_text(file.read_text("utf-8-sig", "replace") + "\n", "utf-8")
            parsed = data.FileDataTypeManager.createFileArchive(File(str(folder / "header.gdt")))
            held.callback(parsed.close)
            try:
                with transaction(parsed, "Parse"), monitoring(task) as monitor:
                    result = CParserUtils.parseHeaderFiles(known, [str(copy)], [str(file.parent)], [], parsed, monitor)
                problem = "" if result.successful() else result.cParseMessages() or "it is not C"
            except jpype.JException as error:
                problem = error.getMessage() or str(error)
            if problem:
                cause = one_line(" ".join(problem.replace(str(copy), file.name).split()), 300)
                raise InputError(
                    f"Ghidra's C parser stopped in {file.name}: {cause}. Preprocess it with `cc -E` first."
                )
            # The parser files each macro as an enum, and each prototype as a type.
            own = [
                each.getPathName()
                for each in parsed.getAllDataTypes()
                if isinstance(each, (data.Composite, data.Enum, data.TypeDef))
                and not each.getCategoryPath().getPath().endswith("/defines")
            ]
            return self._typed(parsed, own, dict(self._prototypes(parsed, names)), file.name, task)

    def from_archive(self, file: Path, names: dict[str, int], task: Task) -> list[State]:
        """An archive has thousands of types, so only those come that the program's functions take."""
        try:
            archive = data.FileDataTypeManager.openFileArchive(File(str(file)), False)
        except jpype.JException as error:
            raise InputError(f"{file.name} did not open as a type archive: {error.getMessage()}.") from error
        with closing(archive):
            return self._typed(archive, [], dict(self._prototypes(archive, names)), file.name, task)

    def from_pdb(self, file: Path, task: Task) -> list[State]:
        analyser = jpype.JClass("ghidra.app.plugin.core.analysis.PdbUniversalAnalyzer")
        with scratch(self._session, task) as copy, copy.trial():
            copy.program.getOptions(copy.program.PROGRAM_INFO).setBoolean("PDB Loaded", False)
            analyser.setPdbFileOption(copy.program, File(str(file)))
            _check_pdb_matches(copy.program, file)
            _analyse(analyser(), copy, task)
            if not copy.program.getOptions(copy.program.PROGRAM_INFO).getBoolean("PDB Loaded", False):
                raise InputError(f"Ghidra could not read {file.name}. Check that it is a whole PDB file.")
            prototypes = {
                copy.spaces.memory_key(function.getEntryPoint()): function.getSignature(True)
                for function in copy.program.getFunctionManager().getFunctions(True)
                if function.getSignatureSource() == SourceType.IMPORTED and not function.isThunk()
            }
            typed = self._typed(copy.program.getDataTypeManager(), [], prototypes, file.name, task)
            return [*self._new_names(copy, f"From {file.name}."), *typed]

    def from_function_id(self, files: list[Path], task: Task) -> list[State]:
        """With the databases that Ghidra has attached, and these too."""
        databases = jpype.JClass("ghidra.feature.fid.db.FidFileManager").getInstance()
        analyser = jpype.JClass("ghidra.feature.fid.analyzer.FidAnalyzer")()
        attached, added = set(databases.getUserAddedFiles()), []
        try:
            for file in files:
                added.append(databases.addUserFidFile(File(str(file))))
                if added[-1] is None:
                    raise InputError(f"{file.name} did not open as a Function ID database.")
            if not analyser.canAnalyze(self._program):
                return []
            with scratch(self._session, task) as copy, copy.trial():
                _analyse(analyser, copy, task)
                found = self._new_names(copy, "Function ID matches its code.")
                return [request for request in found if not request["value"].startswith("FID_conflict")]
        finally:
            for database in set(added) - attached - {None}:
                databases.removeUserFile(database)

    def _new_names(self, copy: Bench, reason: str) -> Iterator[State]:
        for symbol in copy.program.getSymbolTable().getPrimarySymbolIterator(True):
            address, is_function = symbol.getAddress(), symbol.getSymbolType() == SymbolType.FUNCTION
            if symbol.getSource() == SourceType.DEFAULT or not address.isMemoryAddress():
                continue
            own_address = self._session.spaces.address(copy.spaces.memory_key(address))
            own = self._program.getSymbolTable().getPrimarySymbol(own_address)
            if own is None or own.getSource() == SourceType.DEFAULT:
                is_missed = is_function and (own is None or own.getSymbolType() != SymbolType.FUNCTION)
                how = {"op": "create_function"} if is_missed else {"op": "rename", "kind": "label"}
                yield how | {"target": copy.shown(address), "value": symbol.getName(True), "reason": reason}

    @staticmethod
    def _prototypes(manager: Any, names: dict[str, int]) -> Iterator[tuple[int, Any]]:
        for definition in manager.getAllFunctionDefinitions():
            name = definition.getName()
            if (entry := names.get(name, names.get(f"_{name}"))) is not None:
                yield entry, definition

    def _typed(
        self, manager: Any, paths: list[str], prototypes: dict[int, Any], origin: str, task: Task
    ) -> list[State]:
        """One request for the types that the program lacks, and one for each signature that nobody has chosen."""
        bench, signatures = self._bench(task), []
        for entry, prototype in prototypes.items():
            function = bench.flat.getFunctionAt(bench.spaces.address(entry))
            if function is None or function.getSignatureSource() not in _CHOSEN:
                described = datatypes.plain_function(prototype)
                paths += names_in(described)
                convention = prototype.getCallingConventionName()
                is_usable = convention.startswith("__") and self._program.getCompilerSpec().getCallingConvention(
                    convention
                )
                text = f"{convention} " * bool(is_usable) + render.declaration(described, "function")
                signatures.append(
                    {"op": "signature", "target": bench.spaces.format(entry), "value": text, "keep_name": True}
                )
        missing: dict[str, Definition | None] = {}
        while paths:
            name = short_name(path := paths.pop())
            if name not in missing:
                definition = (
                    None if datatypes.find(bench, name) else datatypes.plain_definition(manager.getDataType(path))
                )
                missing[name] = definition and _as_text_can_say(definition)
                paths += names_in(definition) if definition else ()
        types = [{"op": "declare", "value": render.definitions(missing)}] if any(missing.values()) else []
        return [request | {"reason": f"From {origin}."} for request in types + signatures]


def _as_text_can_say(definition: Definition) -> Definition:
    """Bit-fields that are placed by hand, and fields with no size of their own, stay undefined bytes."""
    if "size" not in definition or "fields" not in definition:
        return definition
    return definition | {"fields": [field for field in definition["fields"] if "length" not in field]}


def _analyse(analyser: Any, copy: Bench, task: Task) -> None:
    """That one alone: the copy sends no events, so no other analyser follows."""
    task.progress(f"Running {analyser.getName()} on a copy")
    manager = AutoAnalysisManager.getAnalysisManager(copy.program)
    try:
        with monitoring(task) as monitor:
            manager.scheduleOneTimeAnalysis(analyser, copy.program.getMemory())
            manager.startAnalysis(monitor)
    finally:
        manager.dispose()
    task.check()


def _check_pdb_matches(program: Any, file: Path) -> None:
    """Ghidra applies whichever file it is given, and another build's would put every name in the wrong place."""
    guid = program.getOptions(program.PROGRAM_INFO).getString("PDB GUID", "")
    if not guid:
        raise InputError(f"This program names no PDB, so {file.name} cannot be checked against it.")
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(uuid.UUID(guid).bytes_le) < 0:
            raise InputError(f"{file.name} is not this build's PDB, whose GUID is {guid}.")
