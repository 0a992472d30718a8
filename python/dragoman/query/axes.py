"""BNQL's axes: each relates two types through a SELECT of their ids, `a` and `b`."""

from collections import defaultdict
from typing import NamedTuple

from dragoman.query.vocabulary import DETAILS, INFERRED, TYPES, function_holding, global_holding


class Edge(NamedTuple):
    source: str
    target: str
    sql: str
    needs: str = ""
    inward: bool = False  # the target lies in the source's own function

    def reversed(self) -> "Edge":
        return Edge(self.target, self.source, f"SELECT b AS a, a AS b FROM ({self.sql})", self.needs)


AXES: dict[str, list[Edge]] = defaultdict(list)
SUMMARIES = {
    "contains": "What lies inside. The default axis",
    "contained-in": "What it lies inside. `^type` goes up any number of levels",
    "calls": "What it calls, tail calls included, through any thunks",
    "called-by": "What calls it",
    "may-call": "The inferred targets of its indirect calls",
    "may-be-called-by": "The functions whose indirect calls may reach it",
    "uses": "The strings, globals, constants, types and function addresses that it uses",
    "used-by": "What uses it",
    "reads": "The globals that it reads",
    "read-by": "What reads it",
    "writes": "The globals that it writes",
    "written-by": "What writes it",
    "references": "What it calls, uses or points to; for a type, the types it is made of",
    "referenced-by": "What references it",
    "has-type": "Its declared types",
    "has-symbol": "Its symbols, or a symbol's item",
    "defined-in": "The function or namespace that it belongs to",
    "next": "The blocks that can follow",
    "prev": "The blocks that can precede",
    "inherits": "Its base classes",
    "inherited-by": "Its derived classes",
    "implements": "Its virtual methods",
    "implemented-by": "The classes that have it as a virtual method",
    "pcode": "Its p-code operations",
}


def _relate(axis: str, inverse: str, sources: str, targets: str, a: str, b: str, tables: str, needs: str = "") -> None:
    for source in sources.split():
        for target in targets.split():
            edge = Edge(source, target, f"SELECT {a} AS a, {b} AS b FROM {tables}", needs)
            edge = edge._replace(inward=bool(TYPES[source].owner and TYPES[target].needs))
            AXES[axis].append(edge)
            if inverse:
                AXES[inverse].append(edge.reversed())


_CALLABLE, _GLOBALS = "function import", "string datavar"
_IN_BLOCK = "blocks AS k JOIN {} AS e ON e.function = k.function AND e.{} BETWEEN k.address AND k.end"
_THUNK_CALLS = "functions AS t JOIN calls AS e ON e.callee = t.thunk"
_SYMBOL_CALLS = (
    "symbols AS s JOIN functions AS t USING (address) JOIN calls AS e ON e.callee = coalesce(t.thunk, t.address)"
)

for _axis, _inverse in (("calls", "called-by"), ("references", "referenced-by")):
    _relate(_axis, _inverse, "function", _CALLABLE, "caller", "callee", "calls")
    _relate(_axis, _inverse, "instruction", _CALLABLE, "site", "callee", "calls")
    _relate(
        _axis,
        _inverse,
        "block",
        _CALLABLE,
        "k.address",
        "e.callee",
        _IN_BLOCK.replace("e.function", "e.caller").format("calls", "site"),
    )
    _relate(_axis, _inverse, "call", _CALLABLE, "rowid", "callee", "call_sites")
    _relate(
        _axis,
        _inverse,
        "function",
        "symbol",
        "e.caller",
        "s.rowid",
        "calls AS e JOIN symbols AS s ON s.address = e.callee",
    )
    # A thunk has the callers of the function that it stands for.
    _relate(_inverse, "", "function", "function", "t.address", "e.caller", _THUNK_CALLS)
    _relate(_inverse, "", "function", "call", "t.address", "e.rowid", _THUNK_CALLS.replace("calls", "call_sites"))
    _relate(_inverse, "", "symbol", "function", "s.rowid", "e.caller", _SYMBOL_CALLS)
    _relate(_inverse, "", "symbol", "call", "s.rowid", "e.rowid", _SYMBOL_CALLS.replace("calls", "call_sites"))
_relate(
    "may-call",
    "may-be-called-by",
    "function",
    _CALLABLE,
    "caller",
    "callee",
    "call_sites WHERE kind = 'inferred'",
    INFERRED,
)

for _axis, _inverse, _targets, _kinds in (
    ("uses", "used-by", f"{_GLOBALS} {_CALLABLE}", "1"),
    ("references", "referenced-by", f"{_GLOBALS} {_CALLABLE}", "1"),
    ("reads", "read-by", _GLOBALS, "e.kind IN ('read', 'read-write')"),
    ("writes", "written-by", _GLOBALS, "e.kind IN ('write', 'read-write')"),
):
    _relate(_axis, _inverse, "function", _targets, "function", "target", f"uses AS e WHERE {_kinds}")
    _relate(_axis, _inverse, "instruction", _targets, "site", "target", f"uses AS e WHERE {_kinds}")
    _relate(
        _axis,
        _inverse,
        "block",
        _targets,
        "k.address",
        "e.target",
        f"{_IN_BLOCK.format('uses', 'site')} WHERE {_kinds}",
    )
    if _kinds == "1":
        _relate(_axis, _inverse, "datavar", _targets, "holder", "target", "pointers")
        _relate(
            _axis,
            _inverse,
            "function",
            "symbol",
            "e.function",
            "s.rowid",
            "uses AS e JOIN symbols AS s ON s.address = e.target",
        )
        _relate(_axis, _inverse, "function", "vtable table", "e.function", "e.target", "uses AS e")

_relate("uses", "used-by", "function", "constant", "function", "rowid", "constants")
_relate("uses", "used-by", "instruction", "constant", "site", "rowid", "constants")
_relate("uses", "used-by", "function", "variable", "function", "rowid", "variables")
_relate(
    "uses",
    "used-by",
    "call",
    _GLOBALS,
    "c.rowid",
    global_holding("e.constant"),
    "call_sites AS c JOIN arguments AS e USING (site)",
    DETAILS,
)

_FUNCTION_TYPES = "function_types AS e JOIN types AS t ON t.path = e.type"
for _axis, _inverse in (("has-type", ""), ("uses", "used-by")):
    _relate(_axis, _inverse, _CALLABLE, "type", "e.function", "t.rowid", _FUNCTION_TYPES)
    _relate(
        _axis,
        _inverse,
        "datavar",
        "type",
        "e.address",
        "t.rowid",
        "globals AS e JOIN types AS t ON t.path = e.base_type",
    )
    _relate(_axis, _inverse, "variable", "type", "e.rowid", "t.rowid",
            "variables AS e JOIN types AS t ON t.name = rtrim(substr(e.type, 1, instr(e.type || '[', '[') - 1), ' *')")  # fmt: skip
_relate("references", "referenced-by", "type", "type", "t.rowid", "p.rowid",
        "type_links AS e JOIN types AS t ON t.path = e.type JOIN types AS p ON p.path = e.part")  # fmt: skip
_relate("has-symbol", "has-symbol", f"{_CALLABLE} {_GLOBALS}", "symbol", "address", "rowid", "symbols")
_relate("next", "prev", "block", "block", "source", "target", "block_edges")
_relate("inherits", "inherited-by", "class", "class", "class", "base", "bases")
_relate(
    "implements",
    "implemented-by",
    "class",
    _CALLABLE,
    "t.class",
    "e.function",
    "tables AS t JOIN slots AS e ON e.owner = t.address",
)


def _contains(source: str, targets: str, a: str, b: str, tables: str) -> None:
    _relate("contains", "contained-in", source, targets, a, b, tables)


for _name, _item in TYPES.items():
    _address = _item.attribute("address")
    if _item.owner and _name != "function":
        _contains("function", _name, _item.owner, _item.id, f"{_item.table} AS x")
        _relate("defined-in", "", _name, "function", _item.id, _item.owner, f"{_item.table} AS x")
    if _name in ("instruction", "call", "constant", "pcode"):
        _within = f"{_item.owner} = k.function AND {_address} BETWEEN k.address AND k.end"
        _contains("block", _name, "k.address", _item.id, f"blocks AS k JOIN {_item.table} AS x ON {_within}")
    if _name in ("function", "string", "datavar", "symbol", "comment", "class", "vtable", "table", "instruction"):
        _within = f"{_address} BETWEEN k.address AND k.end"
        _contains("section", _name, "k.address", _item.id, f"sections AS k JOIN {_item.table} AS x ON {_within}")
    if _name != "index":
        _same = f"e.type = '{_name}' AND e.address IS {_address} AND e.key = CAST({_item.key} AS TEXT)"
        _contains(
            "index", _name, "e.index_id", _item.id, f"temp.index_entries AS e CROSS JOIN {_item.table} AS x ON {_same}"
        )

_contains("function", "comment", function_holding("x.address"), "x.rowid", "comments AS x")
_contains("call", "argument", "c.rowid", "e.rowid", "call_sites AS c JOIN arguments AS e USING (site)")
_contains("class", "vtable", "class", "address", "tables")
_contains("vtable table", _CALLABLE, "owner", "function", "slots")
_contains(
    "external-library",
    "import",
    "k.rowid",
    "x.address",
    "temp.libraries AS k JOIN functions AS x ON x.library = k.name",
)
_contains(
    "external-library", "symbol", "k.rowid", "x.rowid", "temp.libraries AS k JOIN symbols AS x ON x.library = k.name"
)
for _axis, _inverse in (("contains", "contained-in"), ("", "defined-in")):
    _relate(
        _axis,
        _inverse,
        "component",
        f"{_CALLABLE} {_GLOBALS}",
        "k.rowid",
        "x.address",
        "temp.components AS k JOIN symbols AS x ON x.namespace = k.name",
    )
    _relate(
        _axis,
        _inverse,
        "component",
        "component",
        "k.rowid",
        "x.rowid",
        "temp.components AS k JOIN temp.components AS x ON x.parent = k.name",
    )
del AXES[""]
_relate("pcode", "", "function", "pcode", "function", "rowid", "pcode")
_relate(
    "pcode",
    "",
    "instruction",
    "pcode",
    "i.address",
    "p.rowid",
    "instructions AS i JOIN pcode AS p USING (function, address)",
)
