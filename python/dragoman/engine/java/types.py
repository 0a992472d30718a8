"""Describes Ghidra's data types as C."""

from typing import Any

from ghidra.program.model.data import Array, Composite, Enum, FunctionDefinition, Pointer, Structure, TypeDef

from dragoman.engine.records import Row


def used_type(data_type: Any) -> str | None:
    """The path of the declared type behind any pointers and arrays; None for a built-in one."""
    while isinstance(data_type, (Pointer, Array)):
        data_type = data_type.getDataType()
    return data_type.getPathName() if isinstance(data_type, (Composite, Enum, TypeDef, FunctionDefinition)) else None


def type_rows(program: Any) -> dict[str, list[Row]]:
    rows, links = [], set()
    for data_type in program.getDataTypeManager().getAllDataTypes():
        if described := describe(data_type):
            kind, definition, parts = described
            path = data_type.getPathName()
            rows.append((path, data_type.getName(), kind, max(data_type.getLength(), 0), definition))
            links |= {(path, used) for used in map(used_type, parts) if used}
    return {"types": rows, "type_links": list(links)}


def describe(data_type: Any) -> tuple[str, str, list[Any]] | None:
    """A declared type's kind, its definition, and the types it is made of."""
    name = data_type.getName()
    if isinstance(data_type, Composite):
        kind = "struct" if isinstance(data_type, Structure) else "union"
        fields = list(data_type.getDefinedComponents())
        lines = [
            f"  {field.getDataType().getDisplayName()} {field.getFieldName() or field.getDefaultFieldName()};"
            f" // +{field.getOffset():#x}\n"
            for field in fields
        ]
        return kind, f"{kind} {name} {{\n{''.join(lines)}}};", [field.getDataType() for field in fields]
    if isinstance(data_type, Enum):
        members = "".join(f"  {member} = {data_type.getValue(member):#x},\n" for member in data_type.getNames())
        return "enum", f"enum {name} {{\n{members}}};", []
    if isinstance(data_type, TypeDef):
        return "typedef", f"typedef {data_type.getDataType().getDisplayName()} {name};", [data_type.getDataType()]
    if isinstance(data_type, FunctionDefinition):
        parts = [data_type.getReturnType(), *(argument.getDataType() for argument in data_type.getArguments())]
        return "function", f"{data_type.getPrototypeString()};", parts
    return None
