"""BNQL's axes: each relates two types through a SELECT of their ids, `a` and `b`."""

from collections import defaultdict
from typing import NamedTuple

from dragoman.query.vocabulary import DETAILS, INFERRED, TYPES, holding


class Link(NamedTuple):
    a: str
    b: str
    tables: str

    @property
    def sql(self) -> str:
        return f"SELECT {self.a} AS a, {self.b} AS b FROM {self.tables}"

    def reversed(self) -> Link:
        return Link(self.b, self.a, self.tables)


class Edge(NamedTuple):
    source: str
    target: str
    link: Link  # which an index answers given `a`
    back: Link  # the same pairs, which an index answers given `b`
    needs: str = ""
    owners: Link | None = None  # from a source to the functions that its targets lie in

    def reversed(self, owners: Link | None = None) -> Edge:
        return Edge(self.target, self.source, self.back.reversed(), self.link.reversed(), self.needs, owners)

    @property
    def needs_source_only(self) -> bool:
        """Whether what it needs concerns only the function that the source lies in."""
        return self.link.a == "caller"

    @property
    def inward(self) -> bool:
        """Whether the target lies in the source's own function."""
        is_callee = self.link.a == "callee"
        return bool(TYPES[self.source].owner and TYPES[self.target].needs and not self.owners and not is_callee)


AXES: dict[str, list[Edge]] = defaultdict(list)
# Relations that no index can answer both ways. A query that needs one fills a temporary table of (a, b) first.
_LAST_SLOT = "t.address + (SELECT max(offset) FROM slots WHERE owner = t.address)"
PREPARED = {
    "table_users": f"""SELECT e.function, t.address FROM tables AS t CROSS JOIN uses AS e
        ON e.target BETWEEN coalesce({holding("globals", "t.address")}, t.address) AND {_LAST_SLOT}""",
    "table_pointers": f"""SELECT t.address, e.target FROM tables AS t CROSS JOIN pointers AS e
        ON e.address BETWEEN t.address AND {_LAST_SLOT}""",
    "class_types": """SELECT t.rowid, c.address FROM classes AS c CROSS JOIN types AS t
        ON t.name IN (c.name, substr(c.name, length(rtrim(c.name, replace(c.name, ':', ''))) + 1))""",
    "class_bases": "SELECT class, base FROM bases",
    "class_tables": "SELECT class, address FROM tables WHERE class IS NOT NULL",
    "variable_types": """SELECT e.rowid, t.rowid FROM variables AS e CROSS JOIN types AS t
        ON t.name = rtrim(substr(e.type, 1, instr(e.type || '[', '[') - 1), ' *')""",
    "global_types": "SELECT e.address, t.rowid FROM globals AS e CROSS JOIN types AS t ON t.path = e.base_type",
    "type_parts": """SELECT t.rowid, p.rowid FROM type_links AS e CROSS JOIN types AS t ON t.path = e.type
        CROSS JOIN types AS p ON p.path = e.part""",
    "passed_globals": f"""SELECT c.rowid, {holding("globals", "e.constant")} FROM arguments AS e
        CROSS JOIN call_sites AS c USING (site) WHERE e.constant > 0xff OR e.constant < 0""",
}

_CALLABLE, _GLOBALS, _CALLS = "function import", "string datavar", "call indirect-call"
_CALLING = "calls/called-by references/referenced-by uses/used-by"
_POINTING = "points-to/pointed-to-by references/referenced-by uses/used-by"
_CONTAINING = "contains/contained-in"


def _relate(
    axes: str,
    sources: str,
    targets: str,
    link: Link,
    back: Link | None = None,
    needs: str = "",
    owners: Link | None = None,
) -> None:
    """`axes` are pairs such as `calls/called-by`, of which either side may be empty. `owners` is for the way back."""
    for source in sources.split():
        for target in targets.split():
            edge = Edge(source, target, link, back or link, needs)
            for axis, inverse in (pair.split("/") for pair in axes.split()):
                if axis:
                    AXES[axis].append(edge)
                if inverse:
                    AXES[inverse].append(edge.reversed(owners))


def _prepared(name: str) -> Link:
    return Link("a", "b", f"temp.{name}")


def _in_block(table: str, site: str, target: str, where: str = "1") -> tuple[Link, Link]:
    inside = f"blocks AS k CROSS JOIN {table} AS e ON e.{site} BETWEEN k.address AND k.end WHERE {where}"
    return Link("k.address", target, inside), Link(
        holding("blocks", f"e.{site}"), target, f"{table} AS e WHERE {where}"
    )


def _from_code(axes: str, targets: str, table: str, function: str, target: str, where: str = "1") -> None:
    """What a function, and each of its blocks and instructions, does to something."""
    rows = f"{table} AS e WHERE {where}"
    owners = Link(f"e.{target}", f"e.{function}", rows)
    _relate(axes, "function", targets, owners.reversed())
    _relate(axes, "instruction", targets, Link("e.site", f"e.{target}", rows), owners=owners)
    _relate(axes, "block", targets, *_in_block(table, "site", f"e.{target}", where), owners=owners)
    by_symbol = f"{table} AS e JOIN symbols AS y ON y.address = e.{target} WHERE {where}"
    _relate(axes, "function", "symbol", Link(f"e.{function}", "y.rowid", by_symbol))


def _calls() -> None:
    _from_code(_CALLING, _CALLABLE, "calls", "caller", "callee")
    _relate(_CALLING, _CALLS, _CALLABLE, Link("rowid", "callee", "call_sites"))
    _relate(
        _CALLING, "call", "symbol", Link("e.rowid", "y.rowid", "call_sites AS e JOIN symbols AS y ON address = callee")
    )
    # A thunk has the callers of what it stands for. It counts as one of them too, unless it is an import's stub.
    _relate(_CALLING, "function", "function", Link("address", "thunk", "functions"))
    for caller, column, table in (("function", "e.caller", "calls"), ("call", "e.rowid", "call_sites")):
        thunks = f"functions AS t JOIN {table} AS e ON e.callee = t.thunk"
        _relate("called-by/ referenced-by/ used-by/", "function", caller, Link("t.address", column, thunks))
        symbols = f"{thunks} JOIN symbols AS y ON y.address = t.address"
        _relate("called-by/ referenced-by/ used-by/", "symbol", caller, Link("y.rowid", column, symbols))
    inferred = Link("caller", "callee", "call_sites WHERE kind = 'inferred'")
    _relate("may-call/may-be-called-by", "function", _CALLABLE, inferred, needs=INFERRED)


def _uses() -> None:
    anything = f"{_GLOBALS} {_CALLABLE}"
    _from_code("uses/used-by references/referenced-by", anything, "uses", "function", "target")
    _from_code("points-to/pointed-to-by", anything, "uses", "function", "target", "e.kind = 'data'")
    _from_code("reads/read-by", _GLOBALS, "uses", "function", "target", "e.kind IN ('read', 'read-write')")
    _from_code("writes/written-by", _GLOBALS, "uses", "function", "target", "e.kind IN ('write', 'read-write')")
    _relate(_POINTING, "datavar", anything, Link("holder", "target", "pointers"))
    _relate(_POINTING, "vtable table", anything, _prepared("table_pointers"))
    _relate(_POINTING, "function", "vtable table", _prepared("table_users"))
    _relate("uses/used-by", "function", "constant", Link("function", "rowid", "constants"))
    _relate("uses/used-by", "instruction", "constant", Link("site", "rowid", "constants"))
    _relate("uses/used-by", "block", "constant", *_in_block("constants", "site", "e.rowid"))
    _relate("uses/used-by", "function", "variable", Link("function", "rowid", "variables"))
    _relate("uses/used-by", _CALLS, _GLOBALS, _prepared("passed_globals"), needs=DETAILS)


def _types_and_classes() -> None:
    typed = "has-type/ uses/used-by"
    declared = "function_types AS e JOIN types AS t ON t.path = e.type"
    _relate(typed, _CALLABLE, "type", Link("e.function", "t.rowid", declared))
    _relate(typed, "datavar", "type", _prepared("global_types"))
    _relate(typed, "variable", "type", _prepared("variable_types"), needs=DETAILS)
    _relate("references/referenced-by", "type", "type", _prepared("type_parts"))
    _relate("has-symbol/has-symbol", f"{_CALLABLE} {_GLOBALS}", "symbol", Link("address", "rowid", "symbols"))
    methods = "temp.class_tables AS t JOIN slots AS e ON e.owner = t.b"
    _relate("inherits/inherited-by", "class", "class", _prepared("class_bases"))
    _relate("implements/implemented-by", "class", _CALLABLE, Link("t.a", "e.function", methods))
    # A struct stands for the class of its name.
    bases = "temp.class_types AS c JOIN temp.class_bases AS e ON e.a = c.b JOIN temp.class_types AS p ON p.b = e.b"
    _relate("inherits/inherited-by", "type", "type", Link("c.a", "p.a", bases))
    of_type = f"{methods} JOIN temp.class_types AS c ON c.b = t.a"
    _relate("implements/", "type", _CALLABLE, Link("c.a", "e.function", of_type))


def _containment() -> None:
    for name, item in TYPES.items():
        address, rows = item.attribute("address"), f"{item.table} AS x"
        if item.owner and name != "function":
            _relate(f"{_CONTAINING} /defined-in", "function", name, Link(item.owner, item.id, rows))
        if name in ("instruction", "call", "indirect-call", "constant"):
            column = address.removeprefix("x.")
            _relate(_CONTAINING, "block", name, *_in_block(item.table, column, item.id.replace("x.", "e.")))
        if name in ("function", "string", "datavar", "symbol", "comment", "class", "vtable", "table", "instruction"):
            within = f"sections AS k JOIN {rows} ON {address} BETWEEN k.address AND k.end"
            _relate(_CONTAINING, "section", name, Link("k.address", item.id, within))
        if name != "index":
            same = f"e.type = '{name}' AND e.address IS {address} AND e.key = {item.key}"
            entries = "temp.index_entries AS e"
            link, back = (f"{first} CROSS JOIN {then} ON {same}" for first, then in ((entries, rows), (rows, entries)))
            _relate(_CONTAINING, "index", name, Link("e.index_id", item.id, link), Link("e.index_id", item.id, back))
    comments = "ranges AS r CROSS JOIN comments AS e ON e.address BETWEEN r.address AND r.end"
    commented = Link(holding("ranges", "e.address", "function"), "e.rowid", "comments AS e")
    _relate(_CONTAINING, "function", "comment", Link("r.function", "e.rowid", comments), commented)
    passed = "call_sites AS c JOIN arguments AS e USING (site)"
    _relate(_CONTAINING, _CALLS, "argument", Link("c.rowid", "e.rowid", passed))
    _relate(_CONTAINING, "class", "vtable", _prepared("class_tables"))
    _relate(_CONTAINING, "vtable table", _CALLABLE, Link("owner", "function", "slots"))
    for target, table, column in (("import", "functions", "e.address"), ("symbol", "symbols", "e.rowid")):
        imported = f"temp.libraries AS k JOIN {table} AS e ON e.library = k.name"
        _relate(_CONTAINING, "external-library", target, Link("k.rowid", column, imported))
    members = "temp.components AS k JOIN symbols AS e ON e.namespace = k.name AND e.namespace != ''"
    nested = "temp.components AS k JOIN temp.components AS e ON e.parent = k.name"
    _relate(f"{_CONTAINING} /defined-in", "component", f"{_CALLABLE} {_GLOBALS}", Link("k.rowid", "e.address", members))
    _relate(f"{_CONTAINING} /defined-in", "component", "component", Link("k.rowid", "e.rowid", nested))


def _flow() -> None:
    _relate("next/prev", "block", "block", Link("source", "target", "block_edges"))
    _relate("pcode/", "function", "pcode", Link("function", "rowid", "pcode"))
    in_block = "blocks AS k JOIN pcode AS e ON e.function = k.function AND e.address BETWEEN k.address AND k.end"
    holder = Link(holding("blocks", "e.address"), "e.rowid", "pcode AS e")
    _relate(f"{_CONTAINING} pcode/", "block", "pcode", Link("k.address", "e.rowid", in_block), holder)
    at_address = "instructions AS i JOIN pcode AS e USING (function, address)"
    _relate(f"{_CONTAINING} pcode/", "instruction", "pcode", Link("i.address", "e.rowid", at_address))


for _define in (_calls, _uses, _types_and_classes, _containment, _flow):
    _define()
