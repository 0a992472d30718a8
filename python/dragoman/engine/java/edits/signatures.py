"""Plans for a function's signature, calling convention and no-return flag."""

from typing import Any

from ghidra.program.model.symbol import SourceType, SymbolUtilities

from dragoman.engine.ctext import render
from dragoman.engine.ctext.parse import parse_signature
from dragoman.engine.edit_records import Claim, State
from dragoman.engine.java.edits import datatypes, names
from dragoman.engine.java.edits.base import EVERY, Bench, Draft, guard_if_supplied
from dragoman.engine.java.edits.datatypes import plain
from dragoman.engine.java.edits.prototypes import CONVENTION, NO_RETURN, SIGNATURE, UNKNOWN, default_model
from dragoman.errors import InputError


def _slot(draft: Draft, request: State) -> tuple[Any, State]:
    function = draft.function(request["target"])
    return function, {"function": draft.bench.stored(function.getEntryPoint())}


def _convention_named(bench: Bench, typed: str) -> str:
    known = [
        *(model.getName() for model in bench.program.getCompilerSpec().getCallingConventions()),
        "default",
        UNKNOWN,
    ]
    found = [name for name in known if name.strip("_").lower() == typed.strip("_").lower()]
    return found[0] if found else ""


def plan_signature(draft: Draft, request: State) -> None:
    bench, (function, slot) = draft.bench, _slot(draft, request)
    name, wanted, convention = parse_signature(request["value"])
    wanted = datatypes.plain_function(datatypes.build_function(bench, wanted, "/", "signature"))
    datatypes.note_uses(draft, wanted)
    old = function.getPrototypeString(False, True)
    if not function.isExternal() and function.getSignatureSource() == SourceType.DEFAULT:
        symbols = bench.high_function(function).getLocalSymbolMap()
        found = [symbols.getParamSymbol(index) for index in range(symbols.getNumParams())]
        returns = plain(symbols.getHighFunction().getFunctionPrototype().getReturnType())
        guess = {"returns": returns, "parameters": [[each.getName(), plain(each.getDataType())] for each in found]}
        old = render.declaration(guess | {"variadic": False}, function.getName())
    if convention and (known := _convention_named(bench, convention)):
        draft.change(CONVENTION, slot, {"convention": known})
    elif convention:
        draft.plan.warnings.append(f"This program has no convention {convention}, so that is left as it is.")
    parameters = []
    for given, own in wanted["parameters"]:
        given = "" if SymbolUtilities.isDefaultParameterName(given) else given
        source = draft.source if given else "default"
        parameters.append({"name": given or None, "type": own, "source": source, "comment": None})
    described = {"returns": {"type": wanted["returns"]}, "parameters": parameters, "source": draft.source}
    described |= {"custom": False, "variadic": wanted["variadic"]}
    with draft.recording(SIGNATURE, slot, "signature", "locked") as change:
        SIGNATURE.write(bench, slot, {"_described": described, "_baseline": {"model": default_model(bench)}})
    guard_if_supplied(change, "signature")
    if any(one["source"] == "user_defined" for one in change.before["_described"]["parameters"]):
        change.guard = change.guard or "An analyst has named the present parameters."
    draft.plan.claims.append(Claim(f"parameters {slot['function']}", 0, EVERY))
    is_own_name = f"::{function.getName(True)}".endswith(f"::{name}")
    is_new_name = name and not (is_own_name or name.startswith("FUN_") or request.get("keep_name"))
    if is_new_name and function.getSymbol().getSource() == SourceType.DEFAULT:
        names.rename(draft, slot["function"], name)
    elif is_new_name:
        draft.plan.warnings.append(f"It keeps the name {function.getName()}. The op rename changes that.")
    new = function.getPrototypeString(False, bool(convention))
    qualified = function.getName(not function.isExternal())
    draft.describe("Set signature", old, new.replace(f" {function.getName()}(", f" {qualified}(", 1))


def plan_convention(draft: Draft, request: State) -> None:
    function, slot = _slot(draft, request)
    name = _convention_named(draft.bench, request["value"])
    if not name:
        known = ", ".join(model.getName() for model in draft.bench.program.getCompilerSpec().getCallingConventions())
        raise InputError(f"This program has no convention {request['value']}. It has {known}.")
    change = draft.change(CONVENTION, slot, {"convention": name})
    draft.describe(f"Set the convention of {function.getName()}", change.before["convention"], name)


def plan_no_return(draft: Draft, request: State) -> None:
    function, slot = _slot(draft, request)
    draft.change(NO_RETURN, slot, {"no_return": request["value"]})
    shown = ["returns", "does not return"]
    draft.describe(f"Mark {function.getName()}", *(shown if request["value"] else shown[::-1]))
