"""Remembers what the database held before an edit made it store the decompiler's variables.

A baseline lives in the program, so it follows undo and outlasts a restart. It is put back when the last edit that
needed it is reverted, in whatever order that happens.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ghidra.program.model.data import Undefined
from ghidra.program.model.listing import Function, LocalVariableImpl, ParameterImpl, VariableStorage
from ghidra.program.model.symbol import SourceType
from java.util import ArrayList

from dragoman.engine.edit_records import State
from dragoman.engine.java import marks
from dragoman.engine.java.edits.base import Bench, source_type
from dragoman.engine.java.snapshot import source_name


def _describe(variable: Any) -> State:
    is_default = variable.getSource() == SourceType.DEFAULT
    return {
        "name": None if is_default else variable.getName(),
        "source": source_name(variable.getSource()),
        "type": int(variable.getProgram().getDataTypeManager().getResolvedID(variable.getDataType())),
        "storage": VariableStorage.getSerializationString(variable.getVariableStorage().getVarnodes()),
        "first_use": int(variable.getFirstUseOffset()),
        "comment": variable.getComment(),
    }


def _parts(bench: Bench, described: State) -> tuple[Any, Any]:
    data_type = bench.program.getDataTypeManager().getDataType(described["type"])
    return data_type, VariableStorage.deserialize(bench.program, described["storage"])


def keep_locals(bench: Bench, slot: State, function: Any, storage: Any, first_use: Any) -> None:
    """Storing a variable removes those that overlap it."""
    if marks.baseline(bench.program, json.dumps(slot)) is None:
        overlapping = [
            _describe(variable)
            for variable in function.getLocalVariables()
            if variable.getVariableStorage().intersects(storage)
            and (first_use is None or variable.getFirstUseOffset() == slot["first_use"])
        ]
        marks.set_baseline(bench.program, json.dumps(slot), overlapping)


def restore_locals(bench: Bench, slot: State, variable: Any) -> None:
    """Call when `variable` has its default name again. It stays if somebody has since typed or annotated it."""
    kept = marks.baseline(bench.program, json.dumps(slot))
    if kept is None or variable.getComment() or not Undefined.isUndefined(variable.getDataType()):
        return
    function = variable.getFunction()
    function.removeVariable(variable)
    for old in kept:
        restored = LocalVariableImpl(old["name"], old["first_use"], *_parts(bench, old), bench.program)
        function.addLocalVariable(restored, source_type(old["source"])).setComment(old["comment"])
    marks.set_baseline(bench.program, json.dumps(slot), None)


def _prototype(function: Any) -> State:
    return {
        "convention": function.getCallingConventionName(),
        "custom": bool(function.hasCustomVariableStorage()),
        "variadic": bool(function.hasVarArgs()),
        "source": source_name(function.getSignatureSource()),
        "parameters": [_describe(parameter) for parameter in function.getParameters()],
    }


@contextmanager
def committing_parameters(bench: Bench, function: Any) -> Iterator[None]:
    original = _prototype(function)
    yield
    baseline = {"original": original, "committed": _prototype(function)["parameters"]}
    marks.set_baseline(bench.program, bench.stored(function.getEntryPoint()), baseline)


@contextmanager
def editing_parameters(bench: Bench, function: Any) -> Iterator[None]:
    yield
    key = bench.stored(function.getEntryPoint())
    baseline = marks.baseline(bench.program, key)
    if baseline is None or baseline["committed"] != _prototype(function)["parameters"]:
        return
    original, parameters = baseline["original"], ArrayList()
    for old in original["parameters"]:
        parameters.add(ParameterImpl(old["name"], *_parts(bench, old), bench.program, source_type(old["source"])))
    updates = Function.FunctionUpdateType
    update = updates.CUSTOM_STORAGE if original["custom"] else updates.DYNAMIC_STORAGE_ALL_PARAMS
    function.updateFunction(original["convention"], None, parameters, update, True, SourceType.DEFAULT)
    function.setVarArgs(original["variadic"])
    function.setSignatureSource(source_type(original["source"]))
    marks.set_baseline(bench.program, key, None)
