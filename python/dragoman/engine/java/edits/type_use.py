"""Finds what uses a type, and takes out again the types that edits brought in with them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ghidra.program.model import data
from ghidra.program.model.listing import Data
from ghidra.util.task import TaskMonitor

from dragoman.engine.ctext import short_name
from dragoman.engine.java import compat, marks
from dragoman.engine.java.columns import Column
from dragoman.engine.java.edits.base import Bench
from dragoman.engine.java.edits.datatypes import DECLARED
from dragoman.engine.java.types import describe, used_type

_BROUGHT = "types brought in"
_OVERRIDE_TYPES = "/auto_proto/dt_"


def _direct_users(bench: Bench) -> dict[str, str]:
    """For each type that a function, data item or call override has, one such user."""
    users: dict[str | None, str] = {}
    functions = bench.program.getFunctionManager()
    for function in [*functions.getFunctions(True), *functions.getExternalFunctions()]:
        for variable in [function.getReturn(), *function.getAllVariables()]:
            if (path := used_type(variable.getDataType())) and path not in users:
                users[path] = function.getName()
    items = Column(bench.program.getListing().getDefinedData(True), Data)
    types = items.get("getDataType", data.DataType)
    for index in {path: index for index, path in enumerate(types.texts("getPathName"))}.values():
        users.setdefault(used_type(types[index]), f"the data at {items[index].getMinAddress()}")
    for symbol in bench.program.getSymbolTable().getSymbolIterator("prt_*", True):
        users[_OVERRIDE_TYPES + symbol.getName().rpartition("_")[2]] = f"the call at {symbol.getAddress()}"
    return {path: user for path, user in users.items() if path}


def _holders(data_type: data.DataType) -> Iterator[str]:
    """The declared types that are made of this one, seen through pointers and arrays."""
    for parent in data_type.getParents():
        yield from [parent.getPathName()] if isinstance(parent, DECLARED) else _holders(parent)


def _users(bench: Bench, paths: list[str], apart_from: Iterable[str]) -> dict[str, str]:
    """Those of `paths` that something outside them needs."""
    manager, direct = bench.program.getDataTypeManager(), _direct_users(bench)
    inside, used = {*paths, *apart_from}, {}
    for path in paths:
        holder = next((short_name(other) for other in _holders(manager.getDataType(path)) if other not in inside), "")
        if user := direct.get(path, holder):
            used[path] = user
    waiting, candidates = list(used), set(paths)
    while waiting:
        holder = waiting.pop()
        described = describe(manager.getDataType(holder))
        for part in map(used_type, described[2] if described else ()):
            if part and part in candidates and part not in used:
                used[part] = used[holder]
                waiting.append(part)
    return used


def first_user(bench: Bench, paths: list[str], apart_from: list[str]) -> str:
    """A sentence on what would lose its type if these went, or nothing."""
    if bench.is_copy:
        return ""
    brought = _brought(bench)
    leaving = [*paths, *(path for path in brought if path not in paths)]
    used = _users(bench, leaving, apart_from) if paths else {}
    return next((f"{short_name(path)} is in use by {used[path]}." for path in paths if path in used), "")


def remove(bench: Bench, paths: Iterable[str]) -> None:
    manager = bench.program.getDataTypeManager()
    for path in paths:
        if (data_type := manager.getDataType(path)) is not None:  # a typedef goes with what it names
            category = manager.getCategory(data_type.getCategoryPath())
            compat.remove_type(manager, data_type)
            while not (category.isRoot() or len(category.getDataTypes()) or len(category.getCategories())):
                name, category = category.getName(), category.getParent()
                category.removeEmptyCategory(name, TaskMonitor.DUMMY)


def _brought(bench: Bench) -> list[str]:
    manager = bench.program.getDataTypeManager()
    return [path for path in marks.baseline(bench.program, _BROUGHT) or () if manager.getDataType(path) is not None]


def _paths(bench: Bench) -> set[str]:
    return set(Column(bench.program.getDataTypeManager().getAllDataTypes(), data.DataType).texts("getPathName"))


@contextmanager
def noting_new_types(bench: Bench, declared: set[str]) -> Iterator[None]:
    """Such as `uint32_t`, `FILE` or the type of a function pointer. `declared` are those that edits stand for."""
    manager, before = bench.program.getDataTypeManager(), _paths(bench)
    try:
        yield
    finally:
        new = [path for path in _paths(bench) - before - declared if isinstance(manager.getDataType(path), DECLARED)]
        if new:
            marks.set_baseline(bench.program, _BROUGHT, sorted({*_brought(bench), *new}))


def sweep(bench: Bench) -> None:
    if marks.baseline(bench.program, _BROUGHT):
        brought = _brought(bench)
        used = _users(bench, brought, ())
        remove(bench, [path for path in brought if path not in used])
        marks.set_baseline(bench.program, _BROUGHT, sorted(used) or None)
