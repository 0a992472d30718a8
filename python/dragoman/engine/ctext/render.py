"""Writes types and definitions as C that `parse` reads back to the same layout."""

import re

from dragoman.engine.ctext import Definition, Type, short_name


def _quoted(name: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d][\w$]*(::[^\W\d][\w$]*)*", name) and name not in ("class", "register", "inline")
    return name if is_plain or not name else f"`{name.replace('`', '')}`"


def declaration(declared: Type, name: str | None = "") -> str:
    return _around(declared, _quoted(name or ""))


def _around(declared: Type, inner: str) -> str:
    if isinstance(declared, str):
        return f"{_quoted(short_name(declared))}{'' if inner.startswith('[') else ' '}{inner}".strip()
    if "pointer" in declared:
        return _around(declared["pointer"], f"*{inner}")
    inner = f"({inner})" if inner.startswith("*") else inner
    if "array" in declared:
        return _around(declared["array"], f"{inner}[{declared['count']}]")
    parameters = [declaration(part, name) for name, part in declared["parameters"]] + ["..."] * declared["variadic"]
    return _around(declared["returns"], f"{inner}({', '.join(parameters) or 'void'})")


def definition(path: str, defined: Definition) -> str:
    name, kind = short_name(path), defined["kind"]
    if kind in ("typedef", "function"):
        return f"typedef {declaration(defined['type'], name)};"
    if kind == "enum":
        members = "".join(f"  {_quoted(member)} = {value:#x},\n" for member, value in defined["members"].items())
        return f"enum {_quoted(name)} : uint{8 * defined['size']}_t {{\n{members}}};"
    if not defined["fields"]:
        return f"{kind} {_quoted(name)};"
    lines = [
        f"  {declaration(field['type'], field['name'])}"
        + (f" : {field['bits']};" if "bits" in field else ";")
        + (f" // +{field['offset']:#x}" if "offset" in field else "")
        for field in defined["fields"]
    ]
    if tail := defined.get("tail"):
        lines.append(f"  undefined[{tail}]; // +{defined['size'] - tail:#x}")
    size = f" // size {defined['size']:#x}" if defined.get("size") else ""
    text = "\n".join([f"{kind} {_quoted(name)} {{{size}", *lines, "};"])
    return f"#pragma pack(push, {defined['pack']})\n{text}\n#pragma pack(pop)" if defined.get("pack") else text


def definitions(defined: dict[str, Definition | None]) -> str:
    return "\n".join(definition(path, one) for path, one in defined.items() if one)
