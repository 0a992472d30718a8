"""The name and type of a local variable.

A local is identified by its storage and first use, since naming one `uVar2` renumbers the rest. Most exist only in
the decompiler until they are edited, and are taken out of the database again with the last edit that needed them.
"""

import json
from typing import Any

from ghidra.program.model.data import Undefined
from ghidra.program.model.listing import LocalVariableImpl, Parameter, VariableStorage
from ghidra.program.model.pcode import DynamicEntry
from ghidra.program.model.symbol import SourceType

from dragoman.engine.edit_records import State
from dragoman.engine.java import marks
from dragoman.engine.java.edits.base import Bench, Kind, Stale, source_type
from dragoman.engine.java.edits.datatypes import build
from dragoman.engine.java.edits.frames import describe_local, overlapping, put_back
from dragoman.errors import InputError


def storage_of(symbol: Any) -> tuple[Any, int]:
    """The storage and first use that the variable has, or would have, in the database."""
    storage, first_use, high = symbol.getStorage(), symbol.getPCAddress(), symbol.getHighVariable()
    # From Ghidra 12.2 the decompiler leaves a hash as 0, to be worked out when the variable is stored.
    lacks_hash = storage.isHashStorage() and storage.getMinAddress().getOffset() == 0
    if high is not None and (lacks_hash or (not storage.isHashStorage() and high.requiresDynamicStorage())):
        entry = DynamicEntry.build(high.getRepresentative())
        storage, first_use = entry.getStorage(), entry.getPCAdress()
    entry_point = symbol.getHighFunction().getFunction().getEntryPoint()
    return storage, 0 if first_use is None or storage.isStackStorage() else int(first_use.subtract(entry_point))


def _place(storage: Any, first_use: int) -> State:
    return {"storage": storage.getMinAddress().toString(True), "first_use": int(first_use)}  # its size may change


def place_of(symbol: Any) -> State:
    return {"parameter": int(symbol.getCategoryIndex())} if symbol.isParameter() else _place(*storage_of(symbol))


def symbols_of(bench: Bench, function: Any) -> dict[str, Any]:
    return {symbol.getName(): symbol for symbol in bench.high_function(function).getLocalSymbolMap().getSymbols()}


def symbol_at(bench: Bench, function: Any, place: State) -> Any:
    symbols = symbols_of(bench, function)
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


def _key(slot: State) -> str:
    return f"local {json.dumps(slot, sort_keys=True)}"


def _read(bench: Bench, slot: State) -> State:
    function = bench.function(slot["function"])
    stored = _stored(function, slot)
    frame = list(map(describe_local, function.getLocalVariables())) if _on_stack(slot) else []
    if stored is None:
        return {"name": None, "type": None, "_frame": frame}
    own, baseline = describe_local(stored), marks.baseline(bench.program, _key(slot)) or {}
    is_automatic = own["source"] == "analysis" and own["name"] == baseline.get("automatic")
    return {
        "name": None if is_automatic else own["name"],
        "type": None if Undefined.isUndefined(stored.getDataType()) and not baseline.get("typed") else own["type"],
        "_source": own["source"],
        "_own": own,
        "_frame": frame,
    }


def _on_stack(slot: State) -> bool:
    return slot["storage"].startswith("Stack")


def _in_the_way(function: Any, storage: Any, first_use: int) -> list[Any]:
    found = overlapping(function, storage, first_use)
    if parameter := next((other for other in found if isinstance(other, Parameter)), None):
        raise InputError(
            f"It would share its storage with the parameter {parameter.getName()}. Set the signature first."
        )
    return found


def _store(bench: Bench, function: Any, slot: State) -> tuple[Any, State]:
    symbol = symbol_at(bench, function, slot)
    storage, first_use = storage_of(symbol)
    displaced = _in_the_way(function, storage, first_use)
    baseline = {"displaced": list(map(describe_local, displaced))}
    for variable in displaced:
        function.removeVariable(variable)
    untyped = Undefined.getUndefinedDataType(storage.size())
    stored = function.addLocalVariable(
        LocalVariableImpl(None, first_use, untyped, storage, bench.program), SourceType.DEFAULT
    )
    # Ghidra would call it local_EAX_12 while it has only a type.
    automatic = None if storage.isStackStorage() else symbol.getName()
    return stored, baseline | {"own": describe_local(stored), "automatic": automatic}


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
        put_back(bench, function, baseline["displaced"])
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
    for other in _in_the_way(function, storage, stored.getFirstUseOffset()):
        if other != stored:
            function.removeVariable(other)
    stored.setDataType(data_type, storage, True, stored.getSource())
    baseline["typed"] = state["type"] is not None and bool(Undefined.isUndefined(data_type))
    covered = [
        old
        for old in state.get("_frame", ())
        if VariableStorage.deserialize(bench.program, old["storage"]).intersects(old_storage)
    ]
    put_back(bench, function, covered)


def _confirm(bench: Bench, slot: State, state: State) -> None:
    function = bench.function(slot["function"])
    if state.get("name") or state.get("type"):
        stored = _stored(function, slot)
        symbol = stored and symbols_of(bench, function).get(stored.getName())
        if symbol is None or not (_on_stack(slot) or symbol.getHighVariable()):
            raise InputError("The decompiler does not keep this change to the variable. Comment on its use instead.")


LOCAL = Kind("local", _read, _write, _confirm)
