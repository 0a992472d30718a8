"""Every kind of slot, and the planner for each kind of request."""

from collections.abc import Callable

from dragoman.engine.edit_records import State
from dragoman.engine.java.edits import (
    blocks,
    declarations,
    fields,
    names,
    overrides,
    patches,
    prototypes,
    remarks,
    repairs,
    signatures,
    structures,
    units,
    variable_plans,
    variables,
)
from dragoman.engine.java.edits.base import Draft, Kind

_UNTYPED = [names.NAME, remarks.COMMENT, remarks.BOOKMARK, remarks.TAG, remarks.EQUATE, patches.BYTES]
_TYPED = [
    names.NAMESPACE, variables.LOCAL, prototypes.PARAMETER, prototypes.SIGNATURE, prototypes.CONVENTION,
    prototypes.NO_RETURN, declarations.TYPES, fields.FIELD, units.UNITS, repairs.BODY, overrides.CALL,
    overrides.JUMP_TABLE, blocks.BLOCK,
]  # fmt: skip
KINDS: dict[str, Kind] = {kind.name: kind for kind in _UNTYPED + _TYPED}
# These can bring types into the program.
TYPED = {kind.name for kind in _TYPED}

Planner = Callable[[Draft, State], None]
# These only read while they plan, so they need no copy of the program and do not wait for analysis.
DIRECT: dict[str, Planner] = {
    "name": names.plan_name,
    "variable_name": variable_plans.plan_rename,
    "comment": remarks.plan_comment,
    "bookmark": remarks.plan_bookmark,
    "tag": remarks.plan_tag,
    "no_return": signatures.plan_no_return,
    "patch": patches.plan_patch,
}
PLANNERS: dict[str, Planner] = DIRECT | {
    "variable_type": variable_plans.plan_retype,
    "signature": signatures.plan_signature,
    "convention": signatures.plan_convention,
    "declare": declarations.plan_declarations,
    "field": fields.plan_field,
    "recover_struct": structures.plan_recovery,
    "data": units.plan_data,
    "equate": remarks.plan_equate,
    "namespace": names.plan_namespace,
    "class": names.plan_namespace,
    "create_function": repairs.plan_function,
    "disassemble": repairs.plan_disassembly,
    "jump_table": overrides.plan_jump_table,
    "override_call": overrides.plan_call,
    "memory_block": blocks.plan_block,
}
