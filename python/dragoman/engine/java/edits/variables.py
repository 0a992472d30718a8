"""The name of a parameter or local variable.

A variable is identified by its storage and first use, since naming one `uVar2` renumbers the rest. Most exist only
in the decompiler until they are edited; `baselines` takes them out of the database again when the edit is reverted.
"""

from typing import Any

from ghidra.program.model.pcode import DynamicEntry, HighFunctionDBUtil
from ghidra.program.model.symbol import SourceType

from dragoman.engine.edit_records import Plan, State
from dragoman.engine.java import compat
from dragoman.engine.java.edits import baselines
from dragoman.engine.java.edits.base import ASSISTANT, Bench, check_name, flag_if_supplied, source_type
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError
from dragoman.text import did_you_mean


def _symbols(bench: Bench, function: Any) -> list[Any]:
    return list(bench.high_function(function).getLocalSymbolMap().getSymbols())


def _place(symbol: Any) -> tuple[Any, Any]:
    """The storage and first use that the variable has, or would have, in the database."""
    storage, first_use = symbol.getStorage(), symbol.getPCAddress()
    if storage.isUniqueStorage() and symbol.getHighVariable() is not None:
        entry = DynamicEntry.build(symbol.getHighVariable().getRepresentative())
        storage, first_use = entry.getStorage(), entry.getPCAdress()
    return storage, None if symbol.isParameter() or storage.isStackStorage() else first_use


def _slot(bench: Bench, function: Any, symbol: Any) -> State:
    storage, first_use = _place(symbol)
    return {
        "function": bench.stored(function.getEntryPoint()),
        "storage": str(storage.getMinAddress()),  # its size changes with its type
        "first_use": None if first_use is None else int(first_use.subtract(function.getEntryPoint())),
    }


def _find(bench: Bench, slot: State) -> tuple[Any, Any]:
    function = bench.function(slot["function"])
    for symbol in _symbols(bench, function):
        if _slot(bench, function, symbol) == slot:
            return function, symbol
    raise InputError(f"{function.getName()} no longer has this variable.")


def _stored(symbol: Any) -> Any:
    function = symbol.getHighFunction().getFunction()
    if symbol.isParameter():
        return function.getParameter(symbol.getCategoryIndex())
    return next((known for known in function.getLocalVariables() if known.getName() == symbol.getName()), None)


def plan(bench: Bench, request: State) -> Plan:
    function, old, name = bench.function(request["target"]), request["variable"], request["value"]
    symbols = {symbol.getName(): symbol for symbol in _symbols(bench, function)}
    if old not in symbols:
        known = ", ".join(list(symbols)[:40]) or "none"
        raise InputError(f"{function.getName()} has no variable {old}.{did_you_mean(old, symbols)} It has: {known}.")
    check_name(name)
    if name in symbols or any(variable.getName() == name for variable in function.getAllVariables()):
        raise InputError(f"{function.getName()} already has a variable {name}. Choose another name.")
    slot = _slot(bench, function, symbols[old])
    title = f"Rename {'parameter' if symbols[old].isParameter() else 'variable'} in {function.getName()}"
    after = {"name": name, "_source": ASSISTANT}
    return flag_if_supplied(Plan("variable", slot, read(bench, slot), after, slot["function"], title, old, name))


def read(bench: Bench, slot: State) -> State:
    _, symbol = _find(bench, slot)
    stored = _stored(symbol)
    if stored is None or stored.getSource() == SourceType.DEFAULT or stored.getName() != symbol.getName():
        return {"name": None}
    return {"name": stored.getName(), "_source": source_name(stored.getSource())}


def write(bench: Bench, slot: State, state: State) -> None:
    function, symbol = _find(bench, slot)
    source = SourceType.DEFAULT if state["name"] is None else source_type(state["_source"])
    stored = _stored(symbol)
    if symbol.isParameter():
        if _parameters_differ(function, symbol.getHighFunction()):
            with baselines.committing_parameters(bench, function):
                compat.commit_parameters(symbol.getHighFunction(), function.getSignatureSource())
        with baselines.editing_parameters(bench, function):
            function.getParameter(symbol.getCategoryIndex()).setName(state["name"], source)
    elif state["name"] is None:
        stored.setName(None, source)
        baselines.restore_locals(bench, slot, stored)
    else:
        baselines.keep_locals(bench, slot, function, *_place(symbol))
        HighFunctionDBUtil.updateDBVariable(symbol, state["name"], None, source)
    bench.forget_decompilation()


def _parameters_differ(function: Any, high: Any) -> bool:
    found, stored = high.getLocalSymbolMap(), function.getParameters()
    return found.getNumParams() != len(stored) or any(
        found.getParamSymbol(index).getStorage().compareTo(parameter.getVariableStorage())
        for index, parameter in enumerate(stored)
    )
