"""C declarations as plain data. Ghidra's own parsers each refuse part of what people write.

A *type* is a name, a path in the program (it starts with "/"), or one of
    {"pointer": type, "size"?}    {"array": type, "count"}
    {"returns": type, "parameters": [[name, type]], "variadic"}

A *definition* has a "kind", and
    struct, union   "fields": [{"name", "type", "offset"?, "bits"?}], and "pack" (0 is natural) or else "size"
    enum            "members": {name: value}, "size"
    typedef         "type"
    function        "type", which is a function type
"""

from collections.abc import Iterator
from typing import Any

Type = Any
Definition = dict[str, Any]


def names_in(node: Any, *, by_value: bool = False) -> Iterator[str]:
    """The names and paths that a type or definition mentions; with `by_value`, those that give it its size."""
    if isinstance(node, str):
        yield node
    elif "pointer" in node:
        yield from () if by_value else names_in(node["pointer"])
    else:
        parts = [node[key] for key in ("array", "type", "returns") if key in node]
        for part in [*parts, *node.get("fields", ()), *(part for _, part in node.get("parameters", ()))]:
            yield from names_in(part, by_value=by_value)


def short_name(path: str) -> str:
    return path.rpartition("/")[2]
