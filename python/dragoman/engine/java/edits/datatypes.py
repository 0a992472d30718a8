"""Converts between Ghidra's data types and the plain ones of `engine.ctext`."""

import hashlib
import json
import re
from functools import cache
from typing import Any

from ghidra.app.plugin.core.datamgr.util import DataTypeArchiveUtility
from ghidra.program.model import data
from java.util import ArrayList

from dragoman.engine.ctext import Definition, Type, names_in, short_name
from dragoman.engine.ctext.parse import parse_type
from dragoman.engine.edit_records import Claim
from dragoman.engine.java.columns import Column
from dragoman.engine.java.edits.base import Bench, Draft, Missing
from dragoman.errors import InputError
from dragoman.text import did_you_mean

DECLARED = (data.Composite, data.Enum, data.TypeDef, data.FunctionDefinition)
_ANONYMOUS = "/dragoman/functions"
_SIZED = re.compile(r"(?P<sign>u?)int(?P<bits>8|16|32|64|128)_t|(?P<short>[usi])(?P<size>8|16|32|64)")
_POINTER_SIZED = {"size_t": False, "uintptr_t": False, "ssize_t": True, "intptr_t": True, "ptrdiff_t": True}
_OTHER_NAMES = {"_BYTE": "byte", "_WORD": "word", "_DWORD": "dword", "_QWORD": "qword"}


def plain(data_type: Any) -> Type:
    if isinstance(data_type, data.Pointer) and data_type.getDataType() is not None:
        size = {} if data_type.hasLanguageDependantLength() else {"size": int(data_type.getLength())}
        return {"pointer": plain(data_type.getDataType())} | size
    if isinstance(data_type, data.Array):
        return {"array": plain(data_type.getDataType()), "count": int(data_type.getNumElements())}
    if data_type.getCategoryPath().getPath() == _ANONYMOUS:
        return plain_function(data_type)
    return data_type.getPathName()


def plain_function(signature: Any) -> Type:
    parameters = [[argument.getName() or "", plain(argument.getDataType())] for argument in signature.getArguments()]
    variadic = bool(signature.hasVarArgs())
    return {"returns": plain(signature.getReturnType()), "parameters": parameters, "variadic": variadic}


def plain_field(component: Any, placed: bool) -> Definition:
    own = component.getDataType()
    field = {
        "name": component.getFieldName(),
        "type": plain(own.getBaseDataType() if component.isBitFieldComponent() else own),
    }
    if component.isBitFieldComponent():
        field["bits"] = int(own.getDeclaredBitSize())
        field |= {"bit_offset": int(own.getBitOffset()), "length": int(component.getLength())} if placed else {}
    elif own.getLength() <= 0:
        field["length"] = int(component.getLength())
    field |= {"offset": int(component.getOffset())} if placed else {}
    return field | ({"comment": component.getComment()} if component.getComment() else {})


def plain_definition(data_type: Any) -> Definition | None:
    if isinstance(data_type, data.Composite):
        is_struct, is_packed = isinstance(data_type, data.Structure), data_type.isPackingEnabled()
        components = list(data_type.getDefinedComponents())
        found: Definition = {"kind": "struct" if is_struct else "union"}
        found["fields"] = [plain_field(component, is_struct and not is_packed) for component in components]
        if is_packed:
            found["pack"] = int(data_type.getExplicitPackingValue()) if data_type.hasExplicitPackingValue() else 0
        elif is_struct:
            found["size"] = length_of(data_type)
            found["tail"] = found["size"] - max((int(part.getEndOffset()) + 1 for part in components), default=0)
        if data_type.hasExplicitMinimumAlignment():
            found["align"] = int(data_type.getExplicitMinimumAlignment())
        return found | ({"comment": data_type.getDescription()} if data_type.getDescription() else {})
    if isinstance(data_type, data.Enum):
        members = sorted((int(data_type.getValue(name)), name) for name in data_type.getNames())
        return {"kind": "enum", "members": {name: value for value, name in members}, "size": int(data_type.getLength())}
    if isinstance(data_type, data.TypeDef):
        return {"kind": "typedef", "type": plain(data_type.getDataType())}
    if isinstance(data_type, data.FunctionDefinition):
        return {"kind": "function", "type": plain_function(data_type)}
    return None


def laid_out(data_type: Any) -> Definition | None:
    """To be shown: with the offsets and the size that natural alignment gave it, so that they can be checked."""
    found = plain_definition(data_type)
    if found is None or "pack" not in found:
        return found
    if found["kind"] == "struct":
        for field, component in zip(found["fields"], data_type.getDefinedComponents(), strict=True):
            field["offset"] = int(component.getOffset())
    return found | {"size": length_of(data_type)}


def length_of(composite: Any) -> int:
    return 0 if composite.isZeroLength() else int(composite.getLength())


def is_in_program(data_type: Any, bench: Bench) -> bool:
    return isinstance(data_type, DECLARED) and bench.program.getDataTypeManager().contains(data_type)


def platform_archives(program: Any) -> list[Any]:
    return list(filter(None, map(_archive, DataTypeArchiveUtility.getArchiveList(program))))


@cache
def _archive(name: str) -> Any:
    file = DataTypeArchiveUtility.findArchiveFile(name)
    return None if file is None else data.FileDataTypeManager.openFileArchive(file, False)


def _standard(bench: Bench, name: str) -> Any:
    """The sized integers, which the C library's archive does not have for every processor."""
    sized, manager = _SIZED.fullmatch(name), bench.program.getDataTypeManager()
    if sized:
        size, is_signed = int(sized["bits"] or sized["size"]) // 8, "u" not in (sized["sign"], sized["short"])
    elif name in _POINTER_SIZED:
        size, is_signed = bench.program.getDefaultPointerSize(), _POINTER_SIZED[name]
    else:
        return None
    integers = data.AbstractIntegerDataType
    base = (integers.getSignedDataType if is_signed else integers.getUnsignedDataType)(size, manager)
    return data.TypedefDataType(data.CategoryPath("/stdint.h"), name, base, manager)


def find_in(manager: Any, name: str) -> Any:
    """By path, or else by name; `stat` is the structure rather than the function."""
    if name.startswith("/"):
        return manager.getDataType(name)
    found = ArrayList()
    manager.findDataTypes(name, found)
    if found.isEmpty() and "::" in name:
        manager.findDataTypes(name.rpartition("::")[2], found)
        found = [each for each in found if each.getPathName().endswith("/" + name.replace("::", "/"))]
    ranked = sorted(
        found, key=lambda each: (isinstance(each, data.FunctionDefinition), len(each.getPathName()), each.getPathName())
    )
    return next(iter(ranked), None)


def builtin(name: str) -> Any:
    if short_name(name) == "undefined":
        return data.DataType.DEFAULT
    return find_in(data.BuiltInDataTypeManager.getDataTypeManager(), _OTHER_NAMES.get(name, name))


def find(bench: Bench, name: str) -> Any:
    """In the program, among Ghidra's own types, or in the archives for the program's platform."""
    manager = bench.program.getDataTypeManager()
    found = find_in(manager, name) or builtin(name) or _standard(bench, name.removeprefix("/stdint.h/"))
    for archive in () if found else platform_archives(bench.program):
        found = found or find_in(archive, name)
    return found and found.clone(manager)


def build(bench: Bench, wanted: Type) -> Any:
    manager = bench.program.getDataTypeManager()
    if wanted == "code" and find_in(manager, wanted) is None:  # the decompiler's word for any function
        wanted = {"returns": "void", "parameters": [], "variadic": False}
    if isinstance(wanted, str):
        if found := find(bench, wanted):
            return found
        name = short_name(wanted)
        hint = did_you_mean(name, Column(manager.getAllDataTypes(), data.DataType).texts("getName"))
        raise Missing(f"There is no type {name}.{hint} The op declare defines one.", Claim(f"type {name}"))
    if "pointer" in wanted:
        return data.PointerDataType(build(bench, wanted["pointer"]), wanted.get("size", -1), manager)
    if "array" in wanted:
        element = sized(build(bench, wanted["array"]))
        if element.getLength() * wanted["count"] >= 1 << 31:
            raise InputError("The array is larger than 2 GB, which Ghidra cannot hold.")
        return data.ArrayDataType(element, wanted["count"], element.getLength(), manager)
    function = build_function(bench, wanted, _ANONYMOUS, "unnamed")
    function.setName("function_" + hashlib.sha256(json.dumps(plain_function(function)).encode()).hexdigest()[:8])
    return function


def build_function(bench: Bench, wanted: Type, category: str, name: str) -> Any:
    function = data.FunctionDefinitionDataType(data.CategoryPath(category), name, bench.program.getDataTypeManager())
    function.setReturnType(build(bench, wanted["returns"]))
    parts = [
        data.ParameterDefinitionImpl(own or None, sized(build(bench, part)), None) for own, part in wanted["parameters"]
    ]
    function.setArguments(data.ParameterDefinition[len(parts)] if not parts else data.ParameterDefinition[:](parts))
    function.setVarArgs(wanted["variadic"])
    return function


def sized(data_type: Any) -> Any:
    is_empty = isinstance(data_type, data.Composite) and data_type.isNotYetDefined()
    if is_empty or data_type.getLength() < 0 or data_type.getName() == "void":
        raise InputError(f"{data_type.getName()} has no size. Use a pointer to it, or a type such as char[16].")
    return data_type


def note_uses(draft: Draft, node: Type) -> None:
    draft.plan.uses += [Claim(f"type {short_name(path)}") for path in dict.fromkeys(names_in(node))]


def typed(draft: Draft, text: str) -> Any:
    """The type that `text` names."""
    exact = None if re.search(r"[*\[]", text) else find_in(draft.bench.program.getDataTypeManager(), text)
    data_type = exact or build(draft.bench, parse_type(text))
    note_uses(draft, plain(data_type))
    return data_type
