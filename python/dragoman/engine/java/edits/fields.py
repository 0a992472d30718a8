"""The name and type of one field of a struct or union."""

from typing import Any

from ghidra.program.model import data

from dragoman.engine.ctext import render, short_name
from dragoman.engine.edit_records import Claim, State
from dragoman.engine.java.edits import datatypes
from dragoman.engine.java.edits.base import Bench, Draft, Kind, Missing, Stale, check_name
from dragoman.engine.java.edits.datatypes import build, length_of, plain
from dragoman.errors import InputError
from dragoman.text import did_you_mean


def _is_placed(composite: Any) -> bool:
    return isinstance(composite, data.Structure) and not composite.isPackingEnabled()


def _field(bench: Bench, slot: State) -> tuple[Any, Any]:
    """`position` is an offset where fields are placed by hand, and otherwise an index."""
    composite, position = bench.program.getDataTypeManager().getDataType(slot["path"]), slot["position"]
    if not isinstance(composite, data.Composite):
        raise Stale(f"There is no longer a struct or union {short_name(slot['path'])}.")
    if not _is_placed(composite):
        if position >= composite.getNumComponents():
            raise Stale(f"{composite.getName()} no longer has this field.")
        return composite, composite.getComponent(position)
    found = composite.getDefinedComponentAtOrAfterOffset(position)
    return composite, found if found is not None and found.getOffset() == position else None


def _read_field(bench: Bench, slot: State) -> State:
    _, component = _field(bench, slot)
    if component is None:
        return {"name": None, "type": None}
    return {
        "name": component.getFieldName(),
        "type": plain(component.getDataType()),
        "_length": int(component.getLength()),
    }


def _write_field(bench: Bench, slot: State, state: State) -> None:
    composite, component = _field(bench, slot)
    position, name = slot["position"], state.get("name", component and component.getFieldName())
    if "type" not in state:
        if component is None:
            raise Stale(f"{composite.getName()} has no field at +{position:#x}. Give it a type as well.")
        component.setFieldName(name)
        return
    if state["type"] is None:
        composite.clearComponent(component.getOrdinal())
        return
    own, comment = build(bench, state["type"]), component and component.getComment()
    length = own.getLength() if own.getLength() > 0 else state.get("_length", -1)
    if not _is_placed(composite):
        composite.delete(position)
        composite.insert(position, own, length, name, comment)
        return
    for other in composite.getDefinedComponents():
        if other.getOffset() != position and other.getOffset() < position + length and position <= other.getEndOffset():
            covered = other.getFieldName() or other.getDefaultFieldName()
            raise InputError(f"It would overlap the field {covered}. Declare the whole struct again instead.")
    if position + length > length_of(composite):
        raise InputError(f"{composite.getName()} has {length_of(composite):#x} bytes. Declare it again to grow it.")
    composite.replaceAtOffset(position, own, length, name, comment)


FIELD = Kind("field", _read_field, _write_field)


def _position(composite: Any, given: str) -> int:
    named = {part.getFieldName() or part.getDefaultFieldName(): part for part in composite.getDefinedComponents()}
    component = named.get(given)
    if component is None:
        try:
            offset = int(given.rpartition("_")[2].lstrip("+"), 0)
        except ValueError:
            raise InputError(f"{composite.getName()} has no field {given}.{did_you_mean(given, named)}") from None
        component = next((part for part in named.values() if part.getOffset() == offset), None)
        if component is None and _is_placed(composite) and 0 <= offset < length_of(composite):
            return offset
        if component is None:
            raise InputError(f"No field of {composite.getName()} starts at +{offset:#x}. Declare it again to add one.")
    if component.isBitFieldComponent():
        raise InputError(f"{given} is a bit-field. Declare {composite.getName()} again to change it.")
    return int(component.getOffset() if _is_placed(composite) else component.getOrdinal())


def plan_field(draft: Draft, request: State) -> None:
    bench, composite = draft.bench, datatypes.typed(draft, request["struct"])
    while isinstance(composite, (data.TypeDef, data.Pointer)):
        composite = composite.getDataType()
    if not isinstance(composite, data.Composite) or not datatypes.is_in_program(composite, bench):
        raise InputError(f"{request['struct']} is not a struct or union of this program.")
    path, position = composite.getPathName(), _position(composite, request["field"])
    slot, after = {"path": path, "position": position}, State()
    if name := request.get("value"):
        check_name(name)
        if any(part.getFieldName() == name for part in composite.getDefinedComponents()):
            if _read_field(bench, slot)["name"] != name:
                raise InputError(f"{composite.getName()} already has a field {name}.")
        else:
            after["name"] = name
    if request.get("type"):
        after["type"] = plain(datatypes.sized(datatypes.typed(draft, request["type"])))
    old, size, exists = _read_field(bench, slot), composite.getLength(), Claim(f"field {path} {position}")
    if old["type"] is None and "type" not in after:
        raise Missing(f"{composite.getName()} has no field at +{position:#x} yet. Give its `type` too.", exists)
    (draft.plan.uses if old["type"] else draft.plan.provides).append(exists)
    change = draft.change(FIELD, slot, after)
    for index, key in enumerate(("name", "type")):
        draft.plan.claims += [Claim(f"fields {path}", 2 * position + index, 2 * position + index)] * (key in after)
    datatypes.note_uses(draft, path)
    if "name" in after and old["name"] and not old["name"].startswith("field"):
        change.guard = "This replaces a field's name."
    if composite.getLength() != size:
        draft.plan.warnings.append(
            f"The size changes from {size:#x} to {composite.getLength():#x}, and later fields move."
        )
    shown = [render.declaration(one["type"], one["name"]) if one["type"] else "" for one in (old, old | after)]
    draft.describe(f"Change a field of {composite.getName()}", *shown)
