"""The name of a function, label or global."""

from typing import Any

from ghidra.program.model.symbol import SourceType, SymbolType, SymbolUtilities

from dragoman.engine.edit_records import Plan, State
from dragoman.engine.java.edits.base import ASSISTANT, Bench, check_name, flag_if_supplied, source_type
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError


def _primary(bench: Bench, slot: State) -> Any:
    return bench.program.getSymbolTable().getPrimarySymbol(bench.address(slot["at"]))


def plan(bench: Bench, request: State) -> Plan:
    slot, name = {"at": request["target"]}, request["value"]
    address, symbol = bench.address(slot["at"]), _primary(bench, slot)
    if address.isExternalAddress():
        raise InputError(f"{symbol.getName()} is an import, and its name is how it is linked. Comment on it instead.")
    check_name(name)
    if SymbolUtilities.isReservedDynamicLabelName(name, bench.program.getAddressFactory()):
        raise InputError(f"{name} looks like a name that Ghidra generates. Choose one that says what the thing is.")
    if symbol is not None and symbol.getName() == name:
        raise InputError(f"{bench.shown(address)} is already named {name}.")
    is_function = symbol is not None and symbol.getSymbolType() == SymbolType.FUNCTION
    noun = "function" if is_function else "label" if bench.flat.getInstructionAt(address) else "global"
    old = "" if symbol is None else symbol.getName()
    after = {"name": name, "_source": ASSISTANT}
    planned = Plan("name", slot, read(bench, slot), after, slot["at"], f"Rename {noun}", old, name)
    for other in list(bench.program.getSymbolTable().getGlobalSymbols(name))[:1]:
        planned.warnings.append(f"{bench.shown(other.getAddress())} has this name too.")
    return flag_if_supplied(planned)


def read(bench: Bench, slot: State) -> State:
    symbol = _primary(bench, slot)
    if symbol is None or symbol.getSource() == SourceType.DEFAULT:
        return {"name": None}
    return {"name": symbol.getName(), "_source": source_name(symbol.getSource())}


def write(bench: Bench, slot: State, state: State) -> None:
    symbol = _primary(bench, slot)
    if state["name"] is None:
        if symbol.getSymbolType() == SymbolType.FUNCTION:
            symbol.setName(None, SourceType.DEFAULT)
        else:
            symbol.delete()
    elif symbol is None or symbol.isDynamic():
        bench.flat.createLabel(bench.address(slot["at"]), state["name"], True, source_type(state["_source"]))
    else:
        symbol.setName(state["name"], source_type(state["_source"]))
