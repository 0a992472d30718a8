"""The names of functions, labels and globals, and the namespaces and classes that hold them."""

import re
from typing import Any

from ghidra.program.model.symbol import SourceType, SymbolType, SymbolUtilities

from dragoman.engine.edit_records import Claim, State
from dragoman.engine.java import marks
from dragoman.engine.java.edits.base import (
    ASSISTANT,
    SUPPLIED_BY,
    Bench,
    Draft,
    Kind,
    Missing,
    check_name,
    guard_if_supplied,
    source_type,
)
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError


def split_path(qualified: str) -> list[str]:
    """At each `::` that is not within a template's arguments."""
    parts = [""]
    for piece in qualified.split("::"):
        if parts[-1].count("<") > parts[-1].count(">") and not parts[-1].startswith("operator"):
            parts[-1] += f"::{piece}"
        else:
            parts.append(piece)
    return parts[1:]


def _primary(bench: Bench, slot: State) -> Any:
    return bench.program.getSymbolTable().getPrimarySymbol(bench.address(slot["at"]))


def _path(namespace: Any) -> list[str]:
    return [] if namespace.isGlobal() else [*_path(namespace.getParentNamespace()), namespace.getName()]


def _find_namespace(bench: Bench, path: list[str]) -> Any:
    namespace = bench.program.getGlobalNamespace()
    for name in path:
        found = bench.program.getSymbolTable().getSymbols(name, namespace)
        # A constructor or another function of the same name holds only its own labels.
        spaces = [symbol for symbol in found if symbol.getSymbolType().isNamespace()]
        if not spaces:
            return None
        namespace = min(spaces, key=lambda symbol: symbol.getSymbolType() == SymbolType.FUNCTION).getObject()
    return namespace


def _namespace(bench: Bench, path: list[str]) -> Any:
    """One that is made here is removed again when its last member leaves."""
    namespace = _find_namespace(bench, path)
    if namespace is None or (path and namespace.getSymbol().getSymbolType() == SymbolType.FUNCTION):
        parent = _namespace(bench, path[:-1])
        namespace = bench.program.getSymbolTable().createNameSpace(parent, path[-1], source_type(ASSISTANT))
        marks.set_baseline(bench.program, f"namespace {path}", True)
    return namespace


def _is_empty(bench: Bench, namespace: Any) -> bool:
    return not bench.program.getSymbolTable().getSymbols(namespace).hasNext()


def _tidy(bench: Bench, namespace: Any) -> None:
    while marks.baseline(bench.program, key := f"namespace {_path(namespace)}") and _is_empty(bench, namespace):
        symbol, namespace = namespace.getSymbol(), namespace.getParentNamespace()
        if symbol.getSymbolType() == SymbolType.CLASS:
            return
        symbol.delete()
        marks.set_baseline(bench.program, key, None)


def _read_name(bench: Bench, slot: State) -> State:
    symbol = _primary(bench, slot)
    if symbol is None or symbol.isDynamic():
        return {"name": None, "namespace": []}
    source = source_name(symbol.getSource())
    state = {"name": None if source == "default" else symbol.getName(), "_source": source}
    is_thunk = source == "default" and symbol.getSymbolType() == SymbolType.FUNCTION and symbol.getObject().isThunk()
    return state | {"namespace": [] if is_thunk else _path(symbol.getParentNamespace())}


def _write_name(bench: Bench, slot: State, state: State) -> None:
    symbol, old = _primary(bench, slot), _read_name(bench, slot)
    name = state.get("name", old["name"])
    source = source_type((state if "name" in state else old)["_source"]) if name else SourceType.DEFAULT
    is_stored = symbol is not None and not symbol.isDynamic()
    left = symbol.getParentNamespace() if is_stored and old["namespace"] else bench.program.getGlobalNamespace()
    namespace = _namespace(bench, state["namespace"]) if "namespace" in state else left
    if not is_stored:
        if name:
            bench.program.getSymbolTable().createLabel(bench.address(slot["at"]), name, namespace, source)
    elif name or symbol.getSymbolType() == SymbolType.FUNCTION:
        symbol.setNameAndNamespace(name, namespace, source)
    else:
        symbol.delete()
    if old["namespace"]:
        _tidy(bench, left)


def _read_namespace(bench: Bench, slot: State) -> State:
    """One that was made only to hold its members counts as absent."""
    namespace = _find_namespace(bench, slot["path"])
    kind = None if namespace is None else namespace.getSymbol().getSymbolType()
    if kind == SymbolType.CLASS:
        return {"kind": "class", "_source": source_name(namespace.getSymbol().getSource())}
    if kind != SymbolType.NAMESPACE or marks.baseline(bench.program, f"namespace {slot['path']}"):
        return {"kind": None, "_source": ASSISTANT}
    return {"kind": "namespace", "_source": source_name(namespace.getSymbol().getSource())}


def _write_namespace(bench: Bench, slot: State, state: State) -> None:
    table, path, source = bench.program.getSymbolTable(), slot["path"], source_type(state["_source"])
    namespace = _namespace(bench, path)
    if (namespace.getSymbol().getSymbolType() == SymbolType.CLASS) != (state["kind"] == "class"):
        old, parent = namespace.getSymbol(), namespace.getParentNamespace()
        old.setName(f"{path[-1]}.{old.getID()}", source)
        namespace = (table.createClass if state["kind"] == "class" else table.createNameSpace)(parent, path[-1], source)
        for member in list(table.getChildren(old)):
            member.setNamespace(namespace)
        old.delete()
    marks.set_baseline(bench.program, f"namespace {path}", None if state["kind"] else True)
    _tidy(bench, namespace)


NAME = Kind("name", _read_name, _write_name)
NAMESPACE = Kind("namespace", _read_namespace, _write_namespace)


def _guard(bench: Bench, symbol: Any) -> str:
    """Why the symbol's present name is somebody's work, or nothing."""
    if symbol is None:
        return ""
    if origin := SUPPLIED_BY.get(source_name(symbol.getSource())):
        return f"The present name {origin}."
    is_function = symbol.getSymbolType() == SymbolType.FUNCTION
    if symbol.getSource() == SourceType.ANALYSIS:
        others = bench.program.getSymbolTable().getSymbols(symbol.getAddress())
        if any(other.getSource() == SourceType.IMPORTED for other in others):
            return f"The present name {SUPPLIED_BY['imported']}."
        if is_function:
            return "The present name comes from Function ID or another of Ghidra's analysers."
    elif is_function and (reached := symbol.getObject().getThunkedFunction(True)) and reached.isExternal():
        return "The present name is that of the import which this thunk reaches."
    return ""


def rename(draft: Draft, stored: str, qualified: str) -> tuple[str, str]:
    """A bare name stays in its namespace, and one that starts with `::` is global. Returns the old and new names."""
    bench, slot = draft.bench, {"at": stored}
    symbol = _primary(bench, slot)
    if bench.address(stored).isExternalAddress():
        raise InputError(f"{symbol.getName()} is an import, and its name is how it is linked. Comment on it instead.")
    address = draft.location(stored)
    *path, name = split_path(qualified)
    for part in [*path[path[:1] == [""] :], name]:
        check_name(part)
    generated = SymbolUtilities.isReservedDynamicLabelName(name, bench.program.getAddressFactory())
    if generated or re.fullmatch(r"FUN_[0-9a-fA-F]{4,}", name):
        raise InputError(f"{name} looks like a name that Ghidra generates. Choose one that says what the thing is.")
    now = _read_name(bench, slot)
    old = "" if symbol is None else "::".join([*now["namespace"], symbol.getName()])
    after: State = {"name": name, "_source": draft.source}
    if path:
        after["namespace"] = list(filter(None, path))
    within = after["namespace"] if path else now["namespace"]
    namespace = _find_namespace(bench, within)
    same = () if namespace is None else bench.program.getSymbolTable().getSymbols(name, namespace)
    if elsewhere := [at for other in same if (at := other.getAddress()) != address and at.isMemoryAddress()]:
        draft.plan.warnings.append(f"{bench.shown(elsewhere[0])} has this name too.")
    if any(other.getAddress() == address and other != symbol for other in same):
        raise InputError(f"{bench.shown(address)} has {name} as a second label already. Make that primary in Ghidra.")
    guard = _guard(bench, symbol)  # first, since a trial makes the change at once
    draft.change(NAME, slot, after).guard = guard
    return old, "::".join([*within, name])


def plan_name(draft: Draft, request: State) -> None:
    bench, address = draft.bench, draft.bench.address(request["target"])
    names = rename(draft, request["target"], request["value"])
    is_code = bench.flat.getInstructionContaining(address) is not None
    noun = "function" if bench.flat.getFunctionAt(address) else "label" if is_code else "global"
    draft.describe(f"Rename {noun}", *names)


def plan_namespace(draft: Draft, request: State) -> None:
    bench, path, kind = draft.bench, split_path(request["value"].removeprefix("::")), request["op"]
    for part in path:
        check_name(part)
    slot, qualified = {"path": path}, "::".join(path)
    exists = _read_namespace(bench, slot)["kind"] in (kind, "class")
    if not request.get("target"):
        if not exists:
            draft.change(NAMESPACE, slot, {"kind": kind, "_source": draft.source})
            draft.plan.provides.append(Claim(f"{kind} {qualified}"))
        return draft.describe(f"Create {kind}", "", qualified)
    draft.location(request["target"])
    symbol, member = _primary(bench, {"at": request["target"]}), {"at": request["target"]}
    if symbol is None or symbol.isDynamic():
        raise InputError(f"Nothing there has a name yet. Rename it to {qualified}::NAME instead.")
    if kind == "class" and not exists:
        if draft.is_coming(wanted := Claim(f"class {qualified}")):
            raise Missing(f"There is no class {qualified}.", wanted)
        draft.change(NAMESPACE, slot, {"kind": kind, "_source": draft.source})
        draft.plan.provides.append(wanted)
    old = symbol.getName(True)
    guard_if_supplied(draft.change(NAME, member, {"namespace": path}))
    return draft.describe(f"Move into {kind}", old, symbol.getName(True))
