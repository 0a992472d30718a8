"""Reads the types and variables that a program has been given, leaving out what analysis guessed."""

from typing import Any

from ghidra.app.plugin.core.datamgr.util import DataTypeArchiveUtility
from ghidra.program.model.data import Undefined
from ghidra.program.model.symbol import SourceType

from dragoman.engine.ctext import render, short_name
from dragoman.engine.java.edits import datatypes
from dragoman.engine.java.session import Session
from dragoman.engine.markup_records import GivenFunction, GivenVariable, Markup
from dragoman.task import Task

_GUESSED = (SourceType.DEFAULT, SourceType.ANALYSIS)
# Loaders describe a file's headers in these, and the editor keeps its unnamed function types in the last.
_NOT_THE_PROGRAMS = ("/ELF/", "/PE/", "/DOS/", "/MachO/", "/dragoman/functions/")


class MarkupReader:
    def __init__(self, session: Session) -> None:
        self._program, self._spaces = session.program, session.spaces

    def read(self, data: list[int], task: Task) -> Markup:
        """`data` are the globals whose types are wanted."""
        functions = {}
        for function in self._program.getFunctionManager().getFunctions(True):
            task.check()
            if not function.isThunk() and any(given := self._function(function)):
                functions[self._spaces.memory_key(function.getEntryPoint())] = given
        items = ((at, self._program.getListing().getDefinedDataAt(self._spaces.address(at))) for at in data)
        return Markup(self._types(), functions, {at: _as_c(item.getDataType()) for at, item in items if item})

    def _types(self) -> dict[str, str]:
        types: dict[str, str] = {}
        shipped = {"BuiltInTypes", *DataTypeArchiveUtility.getArchiveList(self._program)}
        for data_type in self._program.getDataTypeManager().getAllDataTypes():
            archive, path = data_type.getSourceArchive(), data_type.getPathName()
            if (archive and archive.getName() in shipped) or path.startswith(_NOT_THE_PROGRAMS):
                continue
            if defined := datatypes.plain_definition(data_type):
                # Debug information often has a bare declaration of a type beside its definition.
                types[short_name(path)] = max(
                    types.get(short_name(path), ""), render.definition(path, defined), key=len
                )
        return types

    def _function(self, function: Any) -> GivenFunction:
        signature = convention = ""
        if function.getSignatureSource() not in _GUESSED:
            signature = render.declaration(datatypes.plain_function(function.getSignature(True)), function.getName())
            usual = ("unknown", "default", self._program.getCompilerSpec().getDefaultCallingConvention().getName())
            convention = "" if function.getCallingConventionName() in usual else function.getCallingConventionName()
        parameters = (
            [] if signature else [(variable, int(variable.getOrdinal())) for variable in function.getParameters()]
        )
        variables = []
        for variable, position in [*parameters, *((variable, None) for variable in function.getLocalVariables())]:
            is_named = variable.getSource() not in _GUESSED
            # The types of parameters with no given signature are the decompiler's, kept when one was renamed.
            given_type = _as_c(variable.getDataType()) if position is None else ""
            if is_named or given_type:
                variables.append(GivenVariable(variable.getName(), is_named, given_type, position))
        return GivenFunction(signature, convention, variables)


def _as_c(data_type: Any) -> str:
    return "" if Undefined.isUndefined(data_type) else render.declaration(datatypes.plain(data_type))
