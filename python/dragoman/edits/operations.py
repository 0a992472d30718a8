"""The ops, by their own names and the others that people and models reach for."""

import inspect
import json
import re
from typing import Any

from dragoman.edits import listing_requests, requests, type_requests
from dragoman.edits.requests import Request
from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.inputs import validated
from dragoman.text import did_you_mean, one_line

OPERATIONS: dict[str, type[Request]] = {
    "rename": requests.Rename,
    "comment": requests.Comment,
    "patch": requests.Patch,
    "retype": type_requests.Retype,
    "signature": type_requests.Signature,
    "declare": type_requests.Declare,
    "field": type_requests.StructField,
    "recover_struct": type_requests.RecoverStruct,
    "data": type_requests.Data,
    "convention": type_requests.Convention,
    "no_return": type_requests.NoReturn,
    "equate": listing_requests.Equate,
    "namespace": listing_requests.Namespace,
    "class": listing_requests.Namespace,
    "bookmark": listing_requests.Bookmark,
    "tag": listing_requests.Tag,
    "create_function": listing_requests.CreateFunction,
    "disassemble": listing_requests.Disassemble,
    "jump_table": listing_requests.JumpTable,
    "override_call": listing_requests.OverrideCall,
    "memory_block": listing_requests.MemoryBlock,
}

_VERBS = ("set", "add", "create", "make", "define", "change", "mark", "fix", "apply", "new", "edit", "update")
_OTHER_NAMES = {
    "rename": "name function_name variable_name rename_function rename_variable rename_parameter "
    "rename_local rename_global rename_data rename_symbol",
    "patch": "bytes patch_bytes assemble assembly patch_assembly write_bytes",
    "retype": "type variable_type parameter_type local_type retype_variable retype_parameter retype_global",
    "signature": "prototype function_signature function_prototype",
    "declare": "struct structure union enum typedef types declare_type declare_types parse_c",
    "field": "struct_field rename_field field_name",
    "recover_struct": "recover_structure auto_struct infer_struct fill_struct",
    "data": "data_type global_type",
    "convention": "calling_convention",
    "no_return": "noreturn",
    "tag": "function_tag",
    "create_function": "function",
    "disassemble": "code",
    "jump_table": "jumptable switch",
    "override_call": "call_override override_signature call_signature override_call_signature",
    "memory_block": "block memory",
}
# Each other name, with the op and the arguments that it stands for.
_MEANINGS: dict[str, tuple[str, State]] = {
    **{name: (op, {}) for op, names in _OTHER_NAMES.items() for name in names.split()},
    **{op: (op, {}) for op in OPERATIONS},
    **{name: ("rename", {"kind": "label"}) for name in ("label", "rename_label")},
    **{f"{kind}_comment": ("comment", {"kind": kind}) for kind in ("eol", "pre", "post", "plate", "repeatable")},
    "return_type": ("retype", {"variable": "return"}),
    "remove_tag": ("tag", {"remove": True}),
    "remove_bookmark": ("bookmark", {"remove": True}),
}
_OTHER_KEYS = {
    "address": "target",
    "function": "target",
    "name": "value",
    "new_name": "value",
    "text": "value",
    "var": "variable",
    "parameter": "variable",
}


def _snake(text: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text.strip())).lower()


def _meaning(typed: Any) -> tuple[str, State]:
    name = _snake(str(typed or ""))
    verb, _, rest = name.partition("_")
    if name in ("define_type", "create_type", "add_type", "new_type"):
        return "declare", {}
    if found := _MEANINGS.get(name) or (verb in _VERBS and _MEANINGS.get(rest)):
        return found
    hint = did_you_mean(name, OPERATIONS)
    raise InputError(f"There is no op {one_line(name, 40)!r}.{hint} The ops are {', '.join(OPERATIONS)}.")


def _example(op: str) -> str:
    return json.dumps({"op": op} | OPERATIONS[op].example)


def parse_request(edit: Any) -> Request:
    if not isinstance(edit, dict):
        raise InputError(f"An edit is a JSON object, such as {_example('rename')}.")
    given = {_snake(str(key)): value for key, value in edit.items()}
    if _snake(str(given.get("op"))) in ("retype_field", "field_type", "set_field_type"):  # whose value is no name
        given |= {"op": "field", "type": given.get("type") or given.pop("value", None)}
    op, values = _meaning(given.get("op"))
    model, values = OPERATIONS[op], dict(values)
    for key, value in given.items():
        usual = key if key in model.model_fields else model.other_keys.get(key) or _OTHER_KEYS.get(key, key)
        is_known = usual in model.model_fields and (usual == key or given.get(usual) in (None, ""))
        # Models fill in every argument of the schema, whatever the op.
        if value not in (None, "") or (is_known and usual == "value" and op == "comment"):
            values[usual if is_known else key] = value
    return validated(model, values | {"op": op}, f"Example: {_example(op)}")


def as_typed(request: State, facts: Facts) -> State:
    """A logged request as a caller would write it now."""

    def shown(stored: Any) -> str:
        return facts.addresses.format(facts.addresses.from_stored(str(stored)))

    typed = {key: value for key, value in request.items() if key != "source"}
    typed |= {"target": shown(request["target"])} if request.get("target") else {}
    typed |= {"targets": list(map(shown, request["targets"]))} if request.get("targets") else {}
    is_label = request.get("op") == "rename" and not request.get("variable")
    return typed | ({"kind": "label"} if is_label else {})  # its address is settled


def described(op: str = "") -> list[dict[str, str]]:
    """Every op, or the one that is asked about."""
    ops = [_meaning(op)[0]] if op else list(OPERATIONS)
    return [{"does": " ".join((inspect.getdoc(OPERATIONS[op]) or "").split()), "example": _example(op)} for op in ops]
