"""Every kind of slot, and the planner for each kind of request."""

from collections.abc import Callable

from dragoman.engine.edit_records import State
from dragoman.engine.java.edits import (
    declarations,
    names,
    patches,
    prototypes,
    remarks,
    repairs,
    structures,
    units,
    variables,
)
from dragoman.engine.java.edits.base import Draft, Kind

_UNTYPED = [names.NAME, remarks.COMMENT, remarks.BOOKMARK, remarks.TAG, remarks.EQUATE, patches.BYTES]
_TYPED = [
    names.NAMESPACE, variables.LOCAL, prototypes.PARAMETER, prototypes.SIGNATURE, prototypes.CONVENTION,
    prototypes.NO_RETURN, declarations.TYPES, declarations.FIELD, units.UNITS, repairs.BODY, repairs.CALL,
    repairs.JUMP_TABLE, repairs.BLOCK,
]  # fmt: skip
KINDS: dict[str, Kind] = {kind.name: kind for kind in _UNTYPED + _TYPED}
# These can bring types into the program.
TYPED = {kind.name for kind in _TYPED}

Planner = Callable[[Draft, State], None]
# These only read while they plan, so they need no copy of the program and do not wait for analysis.
DIRECT: dict[str, Planner] = {
    "name": names.plan_name,
    "variable_name": variables.plan_rename,
    "comment": remarks.plan_comment,
    "bookmark": remarks.plan_bookmark,
    "tag": remarks.plan_tag,
    "no_return": prototypes.plan_no_return,
    "patch": patches.plan_patch,
}
PLANNERS: dict[str, Planner] = DIRECT | {
    "variable_type": variables.plan_retype,
    "signature": prototypes.plan_signature,
    "convention": prototypes.plan_convention,
    "declare": declarations.plan_declarations,
    "field": declarations.plan_field,
    "recover_struct": structures.plan_recovery,
    "data": units.plan_data,
    "equate": remarks.plan_equate,
    "namespace": names.plan_namespace,
    "class": names.plan_namespace,
    "create_function": repairs.plan_function,
    "disassemble": repairs.plan_disassembly,
    "jump_table": repairs.plan_jump_table,
    "override_call": repairs.plan_call,
    "memory_block": repairs.plan_block,
}
