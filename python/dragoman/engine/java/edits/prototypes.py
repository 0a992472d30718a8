"""A function's signature, calling convention and no-return flag, and its parameters one at a time.

Most parameters exist only in the decompiler. To name one, all have to be stored; to type one, all have to be locked.
The function's *baseline* remembers that, so that both are undone with the last edit that needed them, in any order.
"""

from typing import Any

from ghidra.program.model.data import AbstractFloatDataType, Undefined
from ghidra.program.model.listing import Function, ParameterImpl, ReturnParameterImpl, VariableStorage
from java.util import ArrayList

from dragoman.engine.ctext import Type
from dragoman.engine.edit_records import Claim, State
from dragoman.engine.java import marks
from dragoman.engine.java.edits.base import ASSISTANT, Bench, Kind, Stale, source_type
from dragoman.engine.java.edits.datatypes import build, plain
from dragoman.engine.java.edits.frames import given_name, storage_text
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError

RETURN = -1
UNKNOWN = Function.UNKNOWN_CALLING_CONVENTION_STRING


def _describe(function: Any) -> State:
    """Without the parameters that the convention adds, such as `this`."""
    is_custom = bool(function.hasCustomVariableStorage())

    def one(variable: Any) -> State:
        storage = storage_text(variable.getVariableStorage()) if is_custom else None
        return {"type": plain(variable.getFormalDataType()), "storage": storage}

    parameters = [
        one(each) | {"name": given_name(each), "source": source_name(each.getSource()), "comment": each.getComment()}
        for each in function.getParameters()
        if not each.isAutoParameter()
    ]
    flags = {"custom": is_custom, "variadic": bool(function.hasVarArgs())}
    return {
        "returns": one(function.getReturn()),
        "parameters": parameters,
        "source": source_name(function.getSignatureSource()),
    } | flags


def _put(bench: Bench, function: Any, described: State) -> None:
    def parts(one: State) -> list[Any]:
        storage = [VariableStorage.deserialize(bench.program, one["storage"])] if described["custom"] else []
        return [build(bench, one["type"]), *storage, bench.program]

    parameters = ArrayList()
    for one in described["parameters"]:
        parameters.add(parameter := ParameterImpl(one["name"], *parts(one), source_type(one["source"])))
        parameter.setComment(one["comment"])
    updates, source = Function.FunctionUpdateType, source_type(described["source"])
    update = updates.CUSTOM_STORAGE if described["custom"] else updates.DYNAMIC_STORAGE_FORMAL_PARAMS
    # With force, Ghidra would delete a local whose storage a parameter takes.
    function.updateFunction(None, ReturnParameterImpl(*parts(described["returns"])), parameters, update, False, source)
    function.setVarArgs(described["variadic"])
    function.setSignatureSource(source)


def _baseline(bench: Bench, slot: State) -> State:
    return marks.baseline(bench.program, f"prototype {slot['function']}") or {}


def _keep(bench: Bench, slot: State, baseline: State) -> None:
    """The decompiler warns of stored parameters with no convention, so `model` stands in until one is chosen."""
    marks.set_baseline(bench.program, f"prototype {slot['function']}", baseline or None)
    function, key, model = bench.function(slot["function"]), f"convention {slot['function']}", baseline.get("model")
    if _read_convention(bench, slot)["convention"] == UNKNOWN and model != marks.baseline(bench.program, key):
        function.setCallingConvention(model or UNKNOWN)
        marks.set_baseline(bench.program, key, model)


def _read_convention(bench: Bench, slot: State) -> State:
    name = bench.function(slot["function"]).getCallingConventionName()
    return {"convention": UNKNOWN if name == marks.baseline(bench.program, f"convention {slot['function']}") else name}


def _write_convention(bench: Bench, slot: State, state: State) -> None:
    function = bench.function(slot["function"])
    function.setCallingConvention(state["convention"])
    marks.set_baseline(bench.program, f"convention {slot['function']}", None)
    _keep(bench, slot, _baseline(bench, slot))


def default_model(bench: Bench) -> str:
    return bench.program.getCompilerSpec().getDefaultCallingConvention().getName()


def _store_found(bench: Bench, slot: State, baseline: State, *, with_types: bool) -> None:
    """Store the parameters that the decompiler finds."""
    function = bench.function(slot["function"])
    high = bench.high_function(function)
    symbols, model = high.getLocalSymbolMap(), high.getFunctionPrototype().getModelName()
    found = [symbols.getParamSymbol(index) for index in range(symbols.getNumParams())]

    def is_stored() -> bool:
        stored = [storage_text(parameter.getVariableStorage()) for parameter in function.getParameters()]
        return stored == [storage_text(symbol.getStorage()) for symbol in found]

    if is_stored() and not with_types:
        return
    old = _describe(function)
    by_storage = {storage_text(each.getVariableStorage()): each for each in function.getParameters()}
    parameters = []
    for symbol in found:
        own, storage = symbol.getDataType(), storage_text(symbol.getStorage())
        if not (with_types or isinstance(own, AbstractFloatDataType)):
            own = Undefined.getUndefinedDataType(symbol.getSize())
        known = by_storage.get(storage)
        name = known and not known.isAutoParameter() and given_name(known)
        source = source_name(known.getSource()) if known and name else "default"
        parameters.append(
            {
                "type": plain(own),
                "storage": storage,
                "name": name or None,
                "source": source,
                "comment": known and known.getComment(),
            }
        )
    known_model = bench.program.getCompilerSpec().getCallingConvention(model) if model else None
    model = model if known_model is not None else default_model(bench)
    if with_types or model != default_model(bench):
        baseline["model"] = model
        _keep(bench, slot, baseline)
    new = old | {"parameters": parameters[function.getAutoParameterCount() :], "custom": False}
    _put(bench, function, new)
    if not is_stored():
        returns = old["returns"] | {"storage": storage_text(function.getReturn().getVariableStorage())}
        _put(bench, function, new | {"parameters": parameters, "custom": True, "returns": returns})


def _layout(described: State) -> Any:
    """All but the names."""
    return [described["returns"]["type"], *(one["type"] for one in described["parameters"])]


def _entry(function: Any, described: State, index: int) -> State | None:
    if index == RETURN:
        return described["returns"]
    if index < function.getAutoParameterCount():
        raise InputError("The calling convention fixes this parameter. For `this`, move the function into a class.")
    return next(iter(described["parameters"][index - function.getAutoParameterCount() :]), None)


def _read_parameter(bench: Bench, slot: State) -> State:
    """A type is None while it is the decompiler's guess."""
    function, index = bench.function(slot["function"]), slot["parameter"]
    described, lock = _describe(function), _baseline(bench, slot).get("lock")
    entry = _entry(function, described, index)
    if entry is None:
        return {"name": None, "type": None}
    is_guess = described["source"] == "default" or (
        lock and index not in lock["chosen"] and lock["guessed"].get(str(index)) == entry["type"]
    )
    sources = {"_source": entry.get("source", "default"), "_typed_by": described["source"]}
    return {"name": entry.get("name"), "type": None if is_guess else entry["type"]} | sources


def _write_parameter(bench: Bench, slot: State, state: State) -> None:
    function, index, baseline = bench.function(slot["function"]), slot["parameter"], _baseline(bench, slot)
    before = _describe(function)
    if before["source"] == "default" and state.get("type"):
        model = baseline.get("model")
        _store_found(bench, slot, baseline, with_types=True)
        _put(bench, function, locked := _describe(function) | {"source": ASSISTANT})
        indexes = [RETURN, *range(function.getAutoParameterCount(), function.getParameterCount())]
        guessed = dict(zip(map(str, indexes), _layout(locked), strict=True))
        baseline["lock"] = {"guessed": guessed, "chosen": [], "before": before, "model": model}
    elif before["source"] == "default" and state.get("name"):
        _store_found(bench, slot, baseline, with_types=False)
        if _describe(function) != before:
            baseline |= {"original": baseline.get("original", before), "stored": _layout(_describe(function))}
    described, lock = _describe(function), baseline.get("lock")
    entry = _entry(function, described, index)
    if entry is None:
        _put(bench, function, before)
        _keep(bench, slot, _without_lock(baseline) if before["source"] == "default" else baseline)
        raise Stale(f"{function.getName()} no longer has this parameter.")
    if "name" in state:
        entry |= {"name": state["name"], "source": state["_source"] if state["name"] else "default"}
    if "type" in state:
        entry["type"] = state["type"] or (lock["guessed"][str(index)] if lock else entry["type"])
        if lock:
            lock["chosen"] = [other for other in lock["chosen"] if other != index] + [index] * bool(state["type"])
    described, baseline = _released(described, baseline)
    _put(bench, function, described)
    _keep(bench, slot, baseline)


def _without_lock(baseline: State) -> State:
    rest = {key: value for key, value in baseline.items() if key not in ("lock", "model")}
    model = baseline["lock"]["model"] if "lock" in baseline else baseline.get("model")
    return rest | ({"model": model} if model else {})


def _released(described: State, baseline: State) -> tuple[State, State]:
    """Unlock the parameters once none has a chosen type, and take them out once none has a name either."""
    lock = baseline.get("lock")
    if lock and not lock["chosen"] and _layout(described) == list(lock["guessed"].values()):
        baseline, before = _without_lock(baseline), lock["before"]
        if len(before["parameters"]) == len(described["parameters"]):
            pairs = zip(before["parameters"], described["parameters"], strict=True)
            kept = [old | {key: now[key] for key in ("name", "source", "comment")} for old, now in pairs]
            described = before | {"parameters": kept}
        else:
            described = described | {
                "source": "default",
                "returns": described["returns"] | {"type": before["returns"]["type"]},
            }
            baseline |= {"original": baseline.get("original", before), "stored": _layout(described)}
    if "original" in baseline and described["source"] == "default" and _layout(described) == baseline["stored"]:
        remarks = [
            [one[key] for one in side["parameters"] for key in ("name", "comment") if one[key]]
            for side in (described, baseline["original"])
        ]
        if remarks[0] == remarks[1]:
            return baseline["original"], {}
    return described, baseline


def _function_type(described: State) -> Type:
    parameters = [[one["name"] or "", one["type"]] for one in described["parameters"]]
    return {"returns": described["returns"]["type"], "parameters": parameters, "variadic": described["variadic"]}


def _read_signature(bench: Bench, slot: State) -> State:
    described = _describe(bench.function(slot["function"]))
    state = {"signature": _function_type(described), "locked": described["source"] != "default"}
    return state | {"_source": described["source"], "_described": described, "_baseline": _baseline(bench, slot)}


def _write_signature(bench: Bench, slot: State, state: State) -> None:
    _put(bench, bench.function(slot["function"]), state["_described"])
    _keep(bench, slot, state["_baseline"])


def _read_no_return(bench: Bench, slot: State) -> State:
    return {"no_return": bool(bench.function(slot["function"]).hasNoReturn())}


def _write_no_return(bench: Bench, slot: State, state: State) -> None:
    bench.function(slot["function"]).setNoReturn(state["no_return"])


def _confirm_parameter(bench: Bench, slot: State, state: State) -> None:
    if name := state.get("name"):
        symbols = bench.high_function(bench.function(slot["function"])).getLocalSymbolMap().getSymbols()
        if not any(symbol.getName() == name for symbol in symbols):
            raise InputError(f"The decompiler does not show the name {name}. Set the function's signature instead.")


PARAMETER = Kind("parameter", _read_parameter, _write_parameter, _confirm_parameter)
SIGNATURE = Kind("signature", _read_signature, _write_signature)
CONVENTION = Kind("convention", _read_convention, _write_convention)
NO_RETURN = Kind("no_return", _read_no_return, _write_no_return)


def parameter_claim(slot: State, key: str) -> Claim:
    position = 2 * (slot["parameter"] + 1) + (key == "type")
    return Claim(f"parameters {slot['function']}", position, position)
