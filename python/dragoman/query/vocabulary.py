"""BNQL's types: where each lives in the facts, and its attributes as SQL over a row `x`."""

from dataclasses import dataclass, field

DETAILS, FLOW, INFERRED = "details", "flow", "inferred"


@dataclass(frozen=True)
class ItemType:
    summary: str
    table: str
    id: str
    attributes: dict[str, str]
    shown: tuple[str, ...] = ()  # in result rows, after type, address and name
    where: str = "1"
    needs: str = ""
    key: str = "''"  # tells apart the items that share an address, and outlasts the facts
    owner: str = ""  # the function that it lies in
    costly: dict[str, str] = field(default_factory=dict)  # attributes, and what they need

    def attribute(self, name: str) -> str:
        return self.attributes.get(name, "NULL")


def function_name(address: str) -> str:
    return f"(SELECT name FROM functions WHERE address = {address})"


def holding(table: str, address: str, wanted: str = "address") -> str:
    """A value from the row of `ranges`, `globals` or `blocks` whose span holds an address."""
    nearest = f"SELECT max(address) FROM {table} WHERE address <= {address}"
    return f"(SELECT {wanted} FROM {table} WHERE address = ({nearest}) AND end >= {address})"


def _label(prefix: str) -> str:
    symbol = "SELECT name FROM symbols WHERE address = x.address AND is_primary"
    return f"coalesce(({symbol}), generated_name('{prefix}', x.address))"


def _string_at(address: str) -> str:
    """A linker lets one string serve as the tail of another."""
    tail = f"iif(end - address = length(text), substr(text, {address} - address + 1), text)"
    return holding("globals", address, f"iif({address} = 0, NULL, {tail})")


def _argument(position: int) -> str:
    value = f"coalesce({_string_at('a.constant')}, a.constant)"
    return f"(SELECT {value} FROM arguments AS a WHERE a.site = x.site AND a.position = {position})"


_SECTION = "(SELECT name FROM sections WHERE x.address BETWEEN address AND end)"
_SIZE = "x.end - x.address + 1"
_INSIDE = {"address": "x.address", "function": function_name("x.function")}
_CALLABLE = {
    "address": "x.address",
    "name": "x.name",
    "qualified": "iif(x.namespace = '', x.name, x.namespace || '::' || x.name)",
    "namespace": "x.namespace",
    "signature": "x.signature",
    "parameters": "x.parameters",
    "no_return": "x.no_return",
    "callers": "(SELECT count(DISTINCT caller) FROM calls WHERE callee = coalesce(x.thunk, x.address))",
}
_GLOBAL = {"address": "x.address", "size": _SIZE, "type": "x.type", "section": _SECTION}
_ARGUMENTS = {f"arg{position}": _argument(position) for position in range(1, 9)}
_SHOWN_ARGUMENT = f"""coalesce('"' || substr({_string_at("a.constant")}, 1, 60) || '"',
    iif(a.constant IS NULL, '?', printf('0x%x', a.constant)))"""
_CALL = _ARGUMENTS | {
    "address": "x.site",
    "name": function_name("x.callee"),
    "function": function_name("x.caller"),
    "kind": "x.kind",
    "inferred": "x.kind = 'inferred'",
    # As in `"%s", ?, 0x40`, where ? is computed.
    "arguments": f"""(SELECT group_concat(shown, ', ') FROM (
        SELECT {_SHOWN_ARGUMENT} AS shown FROM arguments AS a WHERE a.site = x.site ORDER BY position))""",
}
_CALL_COSTS = dict.fromkeys((*_ARGUMENTS, "arguments"), DETAILS)
# Beside an import's real stub, Ghidra makes up a thunk of one byte in its EXTERNAL block, which no file has.
_IN_PROGRAM = "x.library IS NULL AND (x.size > 1 OR x.thunk IS NULL)"
_TABLE = {"address": "x.address", "size": "(SELECT count(*) FROM slots WHERE owner = x.address)"}
_CLASS_NAME = "(SELECT name FROM classes WHERE address = x.class)"

TYPES = {
    "function": ItemType(
        "A function in the program, thunks included", "functions", "x.address",
        _CALLABLE | {
            "size": "x.size", "source": "x.source", "named": "x.source != 'default'", "thunk": "x.thunk IS NOT NULL",
            "convention": "x.convention", "tags": "x.tags", "section": _SECTION,
            "exported": "EXISTS (SELECT 1 FROM symbols WHERE address = x.address AND exported)",
            "callees": "(SELECT count(DISTINCT callee) FROM calls WHERE caller = x.address)",
            "code": "(SELECT text FROM code WHERE function = x.address)",
        },
        ("namespace", "size", "thunk"), _IN_PROGRAM, owner="x.address", costly={"code": DETAILS},
    ),
    "import": ItemType(
        "An imported function", "functions", "x.address", _CALLABLE | {"library": "x.library"}, ("library", "callers"),
        "x.library IS NOT NULL",
    ),
    "string": ItemType(
        "A string in any encoding", "globals", "x.address",
        _GLOBAL | {"name": _label("s"), "value": "x.text", "length": "length(x.text)"}, ("value",),
        "x.text IS NOT NULL",
    ),
    "datavar": ItemType(
        "A global that is not a string", "globals", "x.address",
        _GLOBAL | {"name": _label("DAT"), "value": "number_at(x.address, x.end)"}, ("size", "type"), "x.text IS NULL",
    ),
    "symbol": ItemType(
        "A name: of a function, a label or an import", "symbols", "x.rowid",
        {name: f"x.{name}" for name in ("address", "name", "namespace", "kind", "source", "exported", "library")},
        ("kind", "library"), key="x.name",
    ),
    "comment": ItemType(
        "A comment", "comments", "x.rowid",
        {"address": "x.address", "name": "x.kind", "kind": "x.kind", "value": "x.text",
         "function": function_name(holding("ranges", "x.address", "function"))},
        ("value",), key="x.kind",
    ),
    "call": ItemType(
        "A call site with a known target, named after its callee", "call_sites", "x.rowid", _CALL,
        ("function", "kind", "arguments"), "x.kind NOT IN ('inferred', 'unresolved')", owner="x.caller",
        costly=_CALL_COSTS,
    ),
    "indirect-call": ItemType(
        "A call through a pointer, once for each likely target", "call_sites", "x.rowid", _CALL,
        ("function", "kind", "inferred", "arguments"), "x.kind IN ('indirect', 'inferred', 'unresolved')", INFERRED,
        key="coalesce(x.callee - x.site, '')", owner="x.caller",
    ),
    "argument": ItemType(
        "An argument at a call site", "arguments", "x.rowid",
        {"address": "x.site", "name": "'arg' || x.position", "function": function_name("x.function"),
         "position": "x.position", "constant": "x.constant IS NOT NULL", "value": "x.constant",
         "string": _string_at("x.constant")},
        ("function", "value", "string"), needs=DETAILS, key="x.position", owner="x.function",
    ),
    "constant": ItemType(
        "A number that an instruction uses", "constants", "x.rowid",
        {"address": "x.site", "name": "printf('0x%x', x.value)", "function": function_name("x.function"),
         "value": "x.value"},
        ("function",), needs=DETAILS, key="x.value", owner="x.function",
    ),
    "variable": ItemType(
        "A parameter or local variable, as the decompiler shows it", "variables", "x.rowid",
        {"address": "x.function", "function": function_name("x.function"), "parameter": "x.parameter IS NOT NULL"}
        | {name: f"x.{name}" for name in ("name", "type", "size", "storage")},
        ("function", "size", "type"), needs=DETAILS, key="x.storage || coalesce(x.first_use - x.function, '')",
        owner="x.function",
    ),
    "instruction": ItemType(
        "A machine instruction in a function", "instructions", "x.address",
        _INSIDE | {"name": "x.text", "value": "x.text", "size": "x.length",
                   "operation": "upper(substr(x.text, 1, instr(x.text || ' ', ' ') - 1))"},
        ("function",), needs=DETAILS, owner="x.function",
    ),
    "block": ItemType(
        "A basic block", "blocks", "x.address", _INSIDE | {"name": _label("LAB"), "size": _SIZE},
        ("function", "size"), needs=FLOW, owner="x.function",
    ),
    "pcode": ItemType(
        "An operation of the decompiler's p-code", "pcode", "x.rowid",
        _INSIDE | {"name": "x.operation", "operation": "x.operation", "value": "x.text"},
        ("function", "value"), needs=FLOW, key="x.text", owner="x.function",
    ),
    "type": ItemType(
        "A struct, union, enum, typedef or function type", "types", "x.rowid",
        {name: f"x.{name}" for name in ("name", "path", "kind", "size")} | {"value": "x.definition"},
        ("kind", "size"), key="x.path",
    ),
    "class": ItemType(
        "A C++ class, from run-time type information", "classes", "x.address",
        {"address": "x.address", "name": "x.name"},
    ),
    "vtable": ItemType(
        "A class's table of virtual methods", "tables", "x.address",
        _TABLE | {"name": f"{_CLASS_NAME} || '::vtable'", "class": _CLASS_NAME}, ("size",), "x.class IS NOT NULL",
    ),
    "table": ItemType(
        "Any other table of function pointers", "tables", "x.address", _TABLE | {"name": _label("PTR")}, ("size",),
        "x.class IS NULL",
    ),
    "section": ItemType(
        "A memory block", "sections", "x.address",
        {"address": "x.address", "name": "x.name", "size": _SIZE, "permissions": "x.permissions",
         "readable": "instr(x.permissions, 'r') > 0", "writable": "instr(x.permissions, 'w') > 0",
         "executable": "instr(x.permissions, 'x') > 0", "initialized": "x.initialized", "loaded": "x.loaded"},
        ("size", "permissions"),
    ),
    "external-library": ItemType(
        "A library that the program imports from", "temp.libraries", "x.rowid", {"name": "x.name"}, key="x.name",
    ),
    "component": ItemType("A namespace", "temp.components", "x.rowid", {"name": "x.name"}, key="x.name"),
    "index": ItemType(
        "One of your indexes", "temp.indexes", "x.id", {"name": "x.name", "size": "x.size"}, ("size",), key="x.name",
    ),
}  # fmt: skip

# Other spellings, and names for several types at once.
TYPE_GROUPS = {
    "callable": ("function", "import"),
    "data": ("datavar",),
    "global": ("datavar",),
    "segment": ("section",),
    "external-location": ("import",),
    "library": ("external-library",),
    "namespace": ("component",),
}
ATTRIBUTE_ALIASES = {
    "text": "value",
    "mnemonic": "operation",
    "start": "address",
    "callee": "name",
    "caller": "function",
    "addr": "address",
    "entry": "address",
    "length": "size",
    "data_type": "type",
    "pseudocode": "code",
}
BOOLEAN_ATTRIBUTES = {
    "named", "thunk", "exported", "no_return", "inferred", "constant", "parameter", "readable", "writable",
    "executable", "initialized", "loaded",
}  # fmt: skip
NUMERIC_ATTRIBUTES = {"size", "length", "parameters", "callers", "callees", "position"}
NUMERIC_TYPES = {"constant", "argument", "datavar"}  # whose @value is a number
# What `*` leaves out when it would otherwise cost a decompilation. Name these types to get them.
FINE_GRAINED = {name for name, item in TYPES.items() if item.needs or name == "call"}
