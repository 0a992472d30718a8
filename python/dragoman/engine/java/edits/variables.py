"""The name and type of a local variable, and the plans for both locals and parameters.

A local is identified by its storage and first use, since naming one `uVar2` renumbers the rest. Most exist only in
the decompiler until they are edited, and are taken out of the database again with the last edit that needed them.
"""

import json
from typing import Any

from ghidra.program.model.data import Undefined
from ghidra.program.model.listing import LocalVariableImpl, VariableStorage
from ghidra.program.model.pcode import DynamicEntry
from ghidra.program.model.symbol import SourceType, SymbolUtilities

from dragoman.engine.ctext import render
from dragoman.engine.edit_records import Change, Claim, State
from dragoman.engine.java import marks
from dragoman.engine.java.edits import datatypes, names, prototypes, units
from dragoman.engine.java.edits.base import (
    SUPPLIED_BY,
    Bench,
    Draft,
    Kind,
    Stale,
    check_name,
    guard_if_supplied,
    source_type,
)
from dragoman.engine.java.edits.datatypes import build, plain
from dragoman.engine.java.edits.prototypes import given_name, storage_text
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError
from dragoman.text import did_you_mean


def _storage(symbol: Any) -> tuple[Any, int]:
    """The storage and first use that the variable has, or would have, in the database."""
    storage, first_use, high = symbol.getStorage(), symbol.getPCAddress(), symbol.getHighVariable()
    if not storage.isHashStorage() and high is not None and high.requiresDynamicStorage():
        entry = DynamicEntry.build(high.getRepresentative())
        storage, first_use = entry.getStorage(), entry.getPCAdress()
    entry_point = symbol.getHighFunction().getFunction().getEntryPoint()
    return storage, 0 if first_use is None or storage.isStackStorage() else int(first_use.subtract(entry_point))


def _place(storage: Any, first_use: int) -> State:
    return {"storage": storage.getMinAddress().toString(True), "first_use": int(first_use)}  # its size may change


def place_of(symbol: Any) -> State:
    return {"parameter": int(symbol.getCategoryIndex())} if symbol.isParameter() else _place(*_storage(symbol))


def _symbols(bench: Bench, function: Any) -> dict[str, Any]:
    return {symbol.getName(): symbol for symbol in bench.high_function(function).getLocalSymbolMap().getSymbols()}


def symbol_at(bench: Bench, function: Any, place: State) -> Any:
    symbols = _symbols(bench, function)
    if "places" not in bench.decompiled:
        bench.decompiled["places"] = [(place_of(symbol), symbol) for symbol in symbols.values()]
    for known, symbol in bench.decompiled["places"]:
        if known.items() <= place.items():
            return symbol
    raise Stale(f"{function.getName()} no longer has this variable.")


def _stored(function: Any, slot: State) -> Any:
    for variable in function.getLocalVariables():
        if (
            variable.isValid()
            and _place(variable.getVariableStorage(), variable.getFirstUseOffset()).items() <= slot.items()
        ):
            return variable
    return None


def _describe(variable: Any) -> State:
    return {
        "name": given_name(variable),
        "source": source_name(variable.getSource()),
        "type": plain(variable.getDataType()),
        "storage": storage_text(variable.getVariableStorage()),
        "first_use": int(variable.getFirstUseOffset()),
        "comment": variable.getComment(),
    }


def _overlapping(function: Any, storage: Any, first_use: int) -> list[Any]:
    return [
        variable
        for variable in function.getLocalVariables()
        if variable.getFirstUseOffset() == first_use and variable.getVariableStorage().intersects(storage)
    ]


def _put_back(bench: Bench, function: Any, displaced: list[State]) -> None:
    for old in displaced:
        storage = VariableStorage.deserialize(bench.program, old["storage"])
        if not _overlapping(function, storage, old["first_use"]):
            variable = LocalVariableImpl(
                old["name"], old["first_use"], build(bench, old["type"]), storage, bench.program
            )
            function.addLocalVariable(variable, source_type(old["source"])).setComment(old["comment"])


def _key(slot: State) -> str:
    return f"local {json.dumps(slot, sort_keys=True)}"


def _read(bench: Bench, slot: State) -> State:
    function = bench.function(slot["function"])
    stored = _stored(function, slot)
    if stored is None:
        return {
            "name": None,
            "type": None,
            "_frame": list(map(_describe, function.getLocalVariables())) if _on_stack(slot) else [],
        }
    own, baseline = _describe(stored), marks.baseline(bench.program, _key(slot)) or {}
    is_automatic = own["source"] == "analysis" and own["name"] == baseline.get("automatic")
    return {
        "name": None if is_automatic else own["name"],
        "type": None if Undefined.isUndefined(stored.getDataType()) and not baseline.get("typed") else own["type"],
        "_source": own["source"],
        "_own": own,
        "_frame": list(map(_describe, function.getLocalVariables())) if _on_stack(slot) else [],
    }


def _on_stack(slot: State) -> bool:
    return slot["storage"].startswith("Stack")


def _store(bench: Bench, function: Any, slot: State) -> tuple[Any, State]:
    symbol = symbol_at(bench, function, slot)
    storage, first_use = _storage(symbol)
    displaced = _overlapping(function, storage, first_use)
    baseline = {"displaced": list(map(_describe, displaced))}
    for variable in displaced:
        function.removeVariable(variable)
    untyped = Undefined.getUndefinedDataType(storage.size())
    stored = function.addLocalVariable(
        LocalVariableImpl(None, first_use, untyped, storage, bench.program), SourceType.DEFAULT
    )
    # Ghidra would call it local_EAX_12 while it has only a type.
    automatic = None if storage.isStackStorage() else symbol.getName()
    return stored, baseline | {"own": _describe(stored), "automatic": automatic}


def _write(bench: Bench, slot: State, state: State) -> None:
    function, baseline = bench.function(slot["function"]), marks.baseline(bench.program, _key(slot)) or {}
    stored, name = _stored(function, slot), state.get("name", _read(bench, slot)["name"])
    if stored is None:
        stored, baseline = _store(bench, function, slot)
        marks.set_baseline(bench.program, _key(slot), baseline)  # for unwinding, should the rest fail
    if "type" in state:
        _set_type(bench, stored, state, baseline)
    is_bare = Undefined.isUndefined(stored.getDataType()) and not baseline.get("typed")
    if "name" in state and name:
        merged = [other for other in function.getLocalVariables() if other.getName().startswith(stored.getName() + "$")]
        for other in [*merged, stored]:  # Ghidra merges `x`, `x$1` and so on
            other.setName(name + other.getName().removeprefix(stored.getName()), source_type(state["_source"]))
    elif not name:
        taken = {other.getName() for other in function.getAllVariables() if other != stored}
        automatic = None if is_bare or baseline.get("automatic") in taken else baseline.get("automatic")
        stored.setName(automatic, SourceType.ANALYSIS if automatic else SourceType.DEFAULT)
    if "own" in baseline and is_bare and not name and not stored.getComment():
        function.removeVariable(stored)
        _put_back(bench, function, baseline["displaced"])
        baseline = {}
    marks.set_baseline(
        bench.program,
        _key(slot),
        {key: value for key, value in baseline.items() if value or key == "displaced"} or None,
    )


def _set_type(bench: Bench, stored: Any, state: State, baseline: State) -> None:
    function, old_storage = stored.getFunction(), stored.getVariableStorage()
    if state["type"] is None:
        untyped = state.get("_own") or baseline["own"]
        data_type, storage = (
            build(bench, untyped["type"]),
            VariableStorage.deserialize(bench.program, untyped["storage"]),
        )
    else:
        data_type, storage = build(bench, state["type"]), old_storage
        if storage.isStackStorage():
            storage = VariableStorage(bench.program, int(storage.getStackOffset()), int(data_type.getLength()))
        elif storage.size() != data_type.getLength():
            raise InputError(
                f"The variable has {storage.size()} bytes, and {data_type.getName()} has {data_type.getLength()}. "
                "Only one on the stack can change its size."
            )
    for other in _overlapping(function, storage, stored.getFirstUseOffset()):
        if other != stored:
            function.removeVariable(other)
    stored.setDataType(data_type, storage, True, stored.getSource())
    baseline["typed"] = state["type"] is not None and bool(Undefined.isUndefined(data_type))
    covered = [
        old
        for old in state.get("_frame", ())
        if VariableStorage.deserialize(bench.program, old["storage"]).intersects(old_storage)
    ]
    _put_back(bench, function, covered)


def _confirm(bench: Bench, slot: State, state: State) -> None:
    function = bench.function(slot["function"])
    if state.get("name") or state.get("type"):
        stored = _stored(function, slot)
        symbol = stored and _symbols(bench, function).get(stored.getName())
        if symbol is None or not (_on_stack(slot) or symbol.getHighVariable()):
            raise InputError("The decompiler does not keep this change to the variable. Comment on its use instead.")


LOCAL = Kind("local", _read, _write, _confirm)


def find_variable(draft: Draft, request: State) -> tuple[Any, Any]:
    """The function, and its symbol for the request's variable; which may be a global that it shows."""
    bench, function, name = draft.bench, draft.function(request["target"]), request["variable"]
    if function.isExternal():
        raise InputError(f"{function.getName()} is an import. Set its signature instead.")
    if request.get("place"):
        return function, symbol_at(bench, function, request["place"])
    symbols = _symbols(bench, function)
    shared = {symbol.getName(): symbol for symbol in bench.high_function(function).getGlobalSymbolMap().getSymbols()}
    if name not in symbols and name not in shared:
        known = ", ".join(list(symbols)[:40]) or "none"
        raise InputError(f"{function.getName()} has no variable {name}.{did_you_mean(name, symbols)} It has: {known}.")
    return function, symbols.get(name) or shared[name]


def change_variable(draft: Draft, function: Any, place: State, after: State) -> Change:
    slot = {"function": draft.bench.stored(function.getEntryPoint()), **place}
    key = "name" if "name" in after else "type"
    if "parameter" in place:
        draft.plan.claims.append(prototypes.parameter_claim(slot, key))
        change = draft.change(prototypes.PARAMETER, slot, after)
        if change.before.get("type") and (origin := SUPPLIED_BY.get(change.before["_typed_by"])):
            change.guard = f"The present signature {origin}."
        return change
    change = draft.change(LOCAL, slot, after)
    if change.before.get("type") and change.before["_source"] in SUPPLIED_BY:
        guard_if_supplied(change, "variable")
    return change


def _claim_frame(draft: Draft, change: Change, storage: Any, length: int = 0) -> None:
    """A type that grows over other variables has to be reverted before any edit of theirs."""
    if storage.isStackStorage() and "parameter" not in change.slot:
        start, frame = int(storage.getStackOffset()), f"frame {change.slot['function']}"
        draft.plan.claims.append(Claim(frame, 2 * start + bool(length), 2 * (start + length) - bool(length)))
        for old in change.before["_frame"] if length else ():
            offset = VariableStorage.deserialize(draft.bench.program, old["storage"])
            if old["name"] and offset.isStackStorage() and start < offset.getStackOffset() < start + length:
                change.guard = f"This covers the variable {old['name']}."


def plan_rename(draft: Draft, request: State) -> None:
    bench, name = draft.bench, request["value"]
    function, symbol = find_variable(draft, request)
    if symbol.isGlobal():
        draft.plan.address = bench.stored(symbol.getStorage().getMinAddress())
        return draft.describe("Rename global", *names.rename(draft, draft.plan.address, name))
    check_name(name)
    if SymbolUtilities.isPossibleDefaultLocalOrParamName(name) and name[-1:].isdigit():
        raise InputError(f"{name} looks like a name that Ghidra generates. Choose one that says what the thing is.")
    if name in _symbols(bench, function) or any(known.getName() == name for known in function.getAllVariables()):
        raise InputError(f"{function.getName()} already has a variable {name}. Choose another name.")
    draft.plan.settled = {"place": place_of(symbol)}
    change = change_variable(draft, function, place_of(symbol), {"name": name, "_source": draft.source})
    guard_if_supplied(change)
    _claim_frame(draft, change, _storage(symbol)[0])
    noun = "parameter" if symbol.isParameter() else "variable"
    return draft.describe(f"Rename {noun} in {function.getName()}", symbol.getName(), name)


def retype(draft: Draft, function: Any, symbol: Any, data_type: Any) -> None:
    storage = _storage(symbol)[0]
    change = change_variable(draft, function, place_of(symbol), {"type": plain(datatypes.sized(data_type))})
    _claim_frame(draft, change, storage, int(data_type.getLength()))


def plan_retype(draft: Draft, request: State) -> None:
    bench, data_type = draft.bench, datatypes.typed(draft, request["value"])
    if request["variable"] == "return":
        function = draft.function(request["target"])
        old = (
            function.getReturnType()
            if function.isExternal()
            else bench.high_function(function).getFunctionPrototype().getReturnType()
        )
        change_variable(draft, function, {"parameter": prototypes.RETURN}, {"type": plain(data_type)})
        shown = [render.declaration(plain(each)) for each in (old, data_type)]
        return draft.describe(f"Set the return type of {function.getName()}", *shown)
    function, symbol = find_variable(draft, request)
    if symbol.isGlobal():
        draft.plan.address = bench.stored(symbol.getStorage().getMinAddress())
        return units.plan_data(draft, request | {"target": draft.plan.address})
    draft.plan.settled = {"place": place_of(symbol)}
    retype(draft, function, symbol, data_type)
    shown = [render.declaration(plain(each), symbol.getName()) for each in (symbol.getDataType(), data_type)]
    return draft.describe(
        f"Retype {'parameter' if symbol.isParameter() else 'variable'} in {function.getName()}", *shown
    )
