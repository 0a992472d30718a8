"""Plans for the names and types of parameters and locals."""

from typing import Any

from ghidra.program.model.listing import VariableStorage
from ghidra.program.model.symbol import SymbolUtilities

from dragoman.engine.ctext import render
from dragoman.engine.edit_records import Change, Claim, State
from dragoman.engine.java.edits import datatypes, names, prototypes, units
from dragoman.engine.java.edits.base import SUPPLIED_BY, Draft, check_name, guard_if_supplied
from dragoman.engine.java.edits.datatypes import plain
from dragoman.engine.java.edits.variables import LOCAL, place_of, storage_of, symbol_at, symbols_of
from dragoman.errors import InputError
from dragoman.text import did_you_mean


def find_variable(draft: Draft, request: State) -> tuple[Any, Any]:
    """The function, and its symbol for the request's variable; which may be a global that it shows."""
    bench, function, name = draft.bench, draft.function(request["target"]), request["variable"]
    if function.isExternal():
        raise InputError(f"{function.getName()} is an import. Set its signature instead.")
    if request.get("place"):
        return function, symbol_at(bench, function, request["place"])
    symbols = symbols_of(bench, function)
    shared = {symbol.getName(): symbol for symbol in bench.high_function(function).getGlobalSymbolMap().getSymbols()}
    # The decompiler writes _DAT_00404010 where it reads more bytes than that global has.
    symbol = symbols.get(name) or shared.get(name) or shared.get(name.removeprefix("_"))
    if symbol is None:
        known = ", ".join(list(symbols)[:40]) or "none"
        raise InputError(f"{function.getName()} has no variable {name}.{did_you_mean(name, symbols)} It has: {known}.")
    return function, symbol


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
    if name in symbols_of(bench, function) or any(known.getName() == name for known in function.getAllVariables()):
        raise InputError(f"{function.getName()} already has a variable {name}. Choose another name.")
    draft.plan.settled = {"place": place_of(symbol)}
    change = change_variable(draft, function, place_of(symbol), {"name": name, "_source": draft.source})
    guard_if_supplied(change)
    _claim_frame(draft, change, storage_of(symbol)[0])
    noun = "parameter" if symbol.isParameter() else "variable"
    return draft.describe(f"Rename {noun} in {function.getName()}", symbol.getName(), name)


def retype(draft: Draft, function: Any, symbol: Any, data_type: Any) -> None:
    storage = storage_of(symbol)[0]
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
