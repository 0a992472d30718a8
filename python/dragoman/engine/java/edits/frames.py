"""A function's stored variables as plain data, so that those which an edit pushes out can be put back."""

from typing import Any

from ghidra.program.model.listing import LocalVariableImpl, VariableStorage
from ghidra.program.model.symbol import SourceType

from dragoman.engine.edit_records import State
from dragoman.engine.java.edits.base import Bench, source_type
from dragoman.engine.java.edits.datatypes import build, plain
from dragoman.engine.java.snapshot import source_name


def storage_text(storage: Any) -> str:
    if len(varnodes := storage.getVarnodes()):
        return VariableStorage.getSerializationString(varnodes)
    return "<VOID>" if storage.isVoidStorage() else "<UNASSIGNED>"


def given_name(variable: Any) -> str | None:
    return None if variable.getSource() == SourceType.DEFAULT else variable.getName()


def describe_local(variable: Any) -> State:
    return {
        "name": given_name(variable),
        "source": source_name(variable.getSource()),
        "type": plain(variable.getDataType()),
        "storage": storage_text(variable.getVariableStorage()),
        "first_use": int(variable.getFirstUseOffset()),
        "comment": variable.getComment(),
    }


def overlapping(function: Any, storage: Any, first_use: int) -> list[Any]:
    return [
        variable
        for variable in function.getAllVariables()
        if variable.getFirstUseOffset() == first_use and variable.getVariableStorage().intersects(storage)
    ]


def put_back(bench: Bench, function: Any, displaced: list[State]) -> None:
    """Those whose storage is free."""
    for old in displaced:
        storage = VariableStorage.deserialize(bench.program, old["storage"])
        if not overlapping(function, storage, old["first_use"]):
            variable = LocalVariableImpl(
                old["name"], old["first_use"], build(bench, old["type"]), storage, bench.program
            )
            function.addLocalVariable(variable, source_type(old["source"])).setComment(old["comment"])
