"""Structs, unions, enums and typedefs."""

from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ghidra.program.model import data

from dragoman.addresses import signed
from dragoman.engine.ctext import Definition, Type, names_in, render, short_name
from dragoman.engine.ctext.parse import parse_declarations
from dragoman.engine.edit_records import Claim, State
from dragoman.engine.java.edits import datatypes, type_use
from dragoman.engine.java.edits.base import EVERY, Bench, Draft, Kind, Missing
from dragoman.engine.java.edits.datatypes import build, length_of, plain_definition
from dragoman.errors import InputError
from dragoman.text import counted

_COMPOSITES = {"struct": data.StructureDataType, "union": data.UnionDataType}


def _read_types(bench: Bench, slot: State) -> State:
    manager = bench.program.getDataTypeManager()
    return {"definitions": {path: plain_definition(manager.getDataType(path)) for path in slot["paths"]}}


def _write_types(bench: Bench, slot: State, state: State) -> None:
    manager, present = bench.program.getDataTypeManager(), _read_types(bench, slot)["definitions"]
    wanted = {path: one for path, one in state["definitions"].items() if one and one != present[path]}
    unwanted = [path for path, one in state["definitions"].items() if not one and present[path]]
    if user := type_use.first_user(bench, unwanted, apart_from=slot["paths"]):
        raise InputError(f"{user} Change that first.")
    for path, definition in wanted.items():  # empty at first, so that they can point to each other
        if definition["kind"] in _COMPOSITES and definition["kind"] != (present[path] or {}).get("kind"):
            manager.addDataType(_empty(bench, path, definition), data.DataTypeConflictHandler.REPLACE_HANDLER)
    for path in _in_order(wanted):
        made = _made(bench, path, wanted[path])
        if wanted[path]["kind"] in _COMPOSITES:
            manager.getDataType(path).replaceWith(made)
            manager.getDataType(path).setDescription(wanted[path].get("comment", ""))
        else:
            manager.addDataType(made, data.DataTypeConflictHandler.REPLACE_HANDLER)
    type_use.remove(bench, unwanted)


def _in_order(definitions: dict[str, Definition]) -> Iterator[str]:
    paths = {name: path for path in definitions for name in (short_name(path), path)}
    graph: dict[str, set[str]] = {}
    for path, definition in definitions.items():
        mentioned = {paths[name] for name in names_in(definition) if name in paths}
        graph[path] = {other for other in mentioned if definitions[other]["kind"] not in _COMPOSITES}
        graph[path] |= {paths[name] for name in names_in(definition, by_value=True) if name in paths}
    for path, definition in definitions.items():
        if definition["kind"] in ("typedef", "function"):  # these only name a struct, which may still be empty
            sized = isinstance(definition["type"], dict) and "array" in definition["type"]
            graph[path] = {other for other in graph[path] if sized or definitions[other]["kind"] not in _COMPOSITES}
        for name in names_in(definition, by_value=True) if definition["kind"] in _COMPOSITES else ():
            seen = set()
            while name in paths and name not in seen and definitions[paths[name]]["kind"] == "typedef":
                seen.add(name)
                name = next(names_in(definitions[paths[name]], by_value=True), "")
            graph[path] |= {paths[name]} if name in paths else set()
    try:
        yield from TopologicalSorter(graph).static_order()
    except CycleError as error:
        raise InputError(f"{short_name(error.args[1][0])} contains itself. Use a pointer.") from None


def _place(path: str) -> tuple[Any, str]:
    category, _, name = path.rpartition("/")
    return data.CategoryPath(category or "/"), name


def _empty(bench: Bench, path: str, definition: Definition) -> Any:
    size = [0] if definition["kind"] == "struct" else []
    return _COMPOSITES[definition["kind"]](*_place(path), *size, bench.program.getDataTypeManager())


def _made(bench: Bench, path: str, definition: Definition) -> Any:
    manager, (category, name) = bench.program.getDataTypeManager(), _place(path)
    if definition["kind"] == "typedef":
        return data.TypedefDataType(category, name, build(bench, definition["type"]), manager)
    if definition["kind"] == "function":
        return datatypes.build_function(bench, definition["type"], category.getPath(), name)
    if definition["kind"] == "enum":
        members = definition["members"]
        usual = "int" if all(-(1 << 31) <= value < 1 << 32 for value in members.values()) else "int64_t"
        size = definition.get("size") or build(bench, definition.get("type", usual)).getLength()
        made = data.EnumDataType(category, name, size, manager)
        for member, value in members.items():
            made.add(member, signed(value))
        return made
    made = _empty(bench, path, definition)
    if "pack" in definition:
        made.pack(definition["pack"]) if definition["pack"] else made.setToDefaultPacking()
    if "align" in definition:
        made.align(definition["align"])
    is_placed = "size" in definition
    for field in sorted(definition["fields"], key=lambda field: field["offset"]) if is_placed else definition["fields"]:
        _add_field(bench, made, field, is_placed)
    if (missing := definition.get("size", 0) - length_of(made)) > 0:
        made.growStructure(missing)
    return made


def _add_field(bench: Bench, composite: Any, field: Definition, is_placed: bool) -> None:
    own, remarks = build(bench, field["type"]), (field["name"], field.get("comment"))
    own = own if "length" in field else datatypes.sized(own)
    if "bits" in field and is_placed:
        composite.insertBitFieldAt(field["offset"], field["length"], field["bit_offset"], own, field["bits"], *remarks)
    elif "bits" in field:
        composite.addBitField(own, field["bits"], *remarks)
    elif not is_placed:
        added = composite.add(own, field.get("length", -1), *remarks)
        if field.get("offset", added.getOffset()) != added.getOffset():
            raise InputError(
                f"{field['name']} falls at +{added.getOffset():#x}, not +{field['offset']:#x}. "
                "Give every field its offset, or add padding."
            )
    elif field["offset"] < length_of(composite):
        raise InputError(f"The field {field['name']} at +{field['offset']:#x} overlaps the one before it.")
    elif field["name"] is None and list(names_in(field["type"])) == ["undefined"]:
        composite.growStructure(field["offset"] + own.getLength() - length_of(composite))
    else:
        composite.insertAtOffset(field["offset"], own, field.get("length", -1), *remarks)


TYPES = Kind("types", _read_types, _write_types)


def declare(draft: Draft, text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the definitions that change, before and after, as they are shown."""
    bench, manager = draft.bench, draft.bench.program.getDataTypeManager()
    definitions, tags = parse_declarations(text)
    for name, kind in tags.items():
        if name not in definitions and not datatypes.find(bench, name):
            if draft.is_coming(wanted := Claim(f"type {name}")):
                raise Missing(f"There is no type {name}.", wanted)
            definitions[name] = {"kind": kind, "fields": []}
    by_path, built_in = {}, {}
    for name, definition in definitions.items():
        known = datatypes.find_in(manager, name)
        if isinstance(known or datatypes.builtin(name), (data.BuiltInDataType, data.DefaultDataType)):
            if definition["kind"] == "typedef":  # `typedef unsigned char byte;` opens many a header
                built_in[name] = definition["type"]
                continue
            raise InputError(f"{name} is one of Ghidra's own types. Choose another name.")
        is_other_thing = isinstance(known, data.FunctionDefinition) != (definition["kind"] == "function")
        path = known.getPathName() if known and not is_other_thing else "/" + name.replace("/", "_")
        if not (known and _is_same_alias(bench, known, definition)):
            by_path[path] = definition
    slot: State = {"paths": list(by_path)}
    shown_before = {path: datatypes.laid_out(manager.getDataType(path)) for path in by_path}
    with draft.recording(TYPES, slot, "definitions") as change:
        _write_types(bench, slot, {"definitions": by_path})
    old, new = change.before["definitions"], change.after["definitions"]
    slot["paths"] = [path for path in by_path if old[path] != new[path]]
    for state in (change.before, change.after):
        state["definitions"] = {path: state["definitions"][path] for path in slot["paths"]}
    for path in slot["paths"]:
        draft.plan.claims.append(Claim(f"fields {path}", 0, EVERY))
        draft.plan.provides += [] if old[path] else [Claim(f"type {short_name(path)}")]
        datatypes.note_uses(draft, new[path])
        if old[path] and old[path].get("fields") != []:
            change.guard = f"This replaces the definition of {short_name(path)}."
    for name, aliased in built_in.items():
        _warn_if_resized(draft, name, aliased)
    return (
        {path: shown_before[path] for path in slot["paths"]},
        {path: datatypes.laid_out(manager.getDataType(path)) for path in slot["paths"]},
    )


def _warn_if_resized(draft: Draft, name: str, aliased: Type) -> None:
    """After `typedef int bool;` a field of that type would be smaller than its author means."""
    with suppress(Missing):
        meant = build(draft.bench, aliased).getLength()
        if datatypes.find(draft.bench, name).getLength() != meant:
            draft.plan.warnings.append(
                f"{name} stays Ghidra's own type, which does not have the typedef's {counted(meant, 'byte')}. "
                "Give the typedef another name."
            )


def _is_same_alias(bench: Bench, known: Any, definition: Definition) -> bool:
    """Such as `typedef unsigned int uint32_t`, where the program reaches the same type by other typedefs."""
    aliased = definition["kind"] == "typedef" and isinstance(known, data.TypeDef) and definition["type"]
    found = isinstance(aliased, str) and datatypes.find(bench, aliased)
    return bool(found) and known.getBaseDataType().isEquivalent(found)


def plan_declarations(draft: Draft, request: State) -> None:
    old, new = declare(draft, request["value"])
    if not new and draft.plan.warnings:
        raise InputError(draft.plan.warnings[0])
    what = counted(len(new), "type")
    if len(new) == 1:
        what = next(f"{definition['kind']} {short_name(path)}" for path, definition in new.items())
    draft.describe(f"{'Redefine' if any(old.values()) else 'Declare'} {what}", *map(render.definitions, (old, new)))
