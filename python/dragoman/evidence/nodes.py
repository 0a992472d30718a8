"""Entities and edges, and where they come from: a Ghidra program's facts, or what other tools exported."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dragoman.addresses import signed, unsigned
from dragoman.evidence.places import ProgramFrame
from dragoman.evidence.scope import Scope
from dragoman.facts.file import Function, Global

_FIELD = re.compile(r"^  (.+) (\S+); // \+(0x[0-9a-f]+)$", re.M)  # as the facts write a member
_USES = {"read": ("reads",), "write": ("writes",), "read-write": ("reads", "writes")}


class Node(NamedTuple):
    key: str  # with its address as stored, like `place`
    kind: str
    name: str
    place: str | None = None
    size: int | None = None
    namespace: str | None = None
    signature: str | None = None
    metadata: dict[str, Any] | None = None


class Edge(NamedTuple):
    source: str
    kind: str
    target: str
    site: str | None = None  # the place that it leaves from


def place_of(stored: int | None) -> str | None:
    return None if stored is None else hex(unsigned(stored))


def stored_address(place: str | None) -> int | None:
    """None for a place outside the default address space, which is the only one that other tools know."""
    return signed(int(place, 16)) if place and re.fullmatch("0x[0-9a-f]+", place) else None


class ImportedNodes:
    def __init__(self, scope: Scope) -> None:
        self._store, self._build = scope.store, scope.id

    def _select(self, where: str, *parameters: Any) -> Iterator[Node]:
        sql = f"""SELECT stable_key, kind, coalesce(name, ''), address, size, namespace, signature,
                  json_extract(details, '$.metadata') FROM entities WHERE build = ? AND {where}"""
        for key, kind, name, address, size, namespace, signature, metadata in self._store.execute(
            sql, (self._build, *parameters)
        ):
            yield Node(key, kind, name, place_of(address), size, namespace, signature, json.loads(metadata or "null"))

    def node(self, key: str) -> Node | None:
        return next(self._select("stable_key = ?", key), None)

    def at(self, place: str) -> list[Node]:
        """What starts there, or else the function that covers it."""
        address = stored_address(place)
        if address is None:
            return []
        before = self._select("address <= ? AND kind IN ('function', 'method') ORDER BY address DESC LIMIT 1", address)
        covering = [node for node in before if address - (stored_address(node.place) or 0) < (node.size or 0)]
        return [*self._select("address = ? AND kind != 'basic_block'", address), *covering] or [
            *self._select("address = ?", address)
        ]

    def named(self, name: str) -> list[Node]:
        namespace, _, last = name.rpartition("::")
        qualified = self._select("name = ? COLLATE NOCASE AND namespace = ? LIMIT 50", last, namespace)
        return [*self._select("name = ? COLLATE NOCASE LIMIT 50", name), *qualified]

    def matching(self, kinds: tuple[str, ...], text: str) -> Iterator[Node]:
        searched = " || ' ' || ".join(
            f"coalesce({name}, '')" for name in ("name", "stable_key", "signature", "details")
        )
        fold = "lower" if text.isascii() else "folded"  # SQLite's own is far quicker, but knows only ASCII
        of_kind = f"kind IN ({','.join('?' * len(kinds))})" if kinds else "1"
        return self._select(f"{of_kind} AND instr({fold}({searched}), ?)", *kinds, text.casefold())

    def edges(self, key: str, outgoing: bool) -> Iterator[Edge]:
        table = "edges WHERE source" if outgoing else "edges INDEXED BY edges_by_target WHERE target"
        sql = f"SELECT source, kind, target, source_address FROM {table} = ? AND build = ?"
        for source, kind, target, site in self._store.execute(sql, (key, self._build)):
            yield Edge(source, kind, target, place_of(site))


class ProgramNodes:
    """The keys are those that exporters for other tools write, so that the two sources meet."""

    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._facts = frame, frame.facts
        self._offset = frame.facts.addresses.offset
        self._keys: dict[int, str | None] = {}

    def _node_at(self, address: int) -> Node | None:
        if function := self._facts.function_at(address):
            return self._function(function)
        item = self._facts.global_containing(address)
        return self._global(item, self._facts.name_at(item.address)) if item else None

    def _function(self, function: Function) -> Node:
        place = self._frame.place(function.address)
        if function.library is not None:
            return Node(
                place, "import", function.name, place, None, None, function.signature, {"library": function.library}
            )
        described = function.size, function.namespace or None, function.signature
        return Node(f"fn:{place}", "function", function.name, place, *described)

    def _global(self, item: Global, name: str) -> Node:
        place, size = self._frame.place(item.address), item.end - item.address + 1
        if item.text is not None:
            return Node(f"str:{place}", "string", item.text, place, size, metadata={"data_type": item.type})
        return Node(
            f"data:{place}", "global", name or f"DAT_{self._offset(item.address):08x}", place, size, None, item.type
        )

    def _table(self, address: int) -> Node | None:
        sql = """SELECT name, (SELECT count(*) FROM slots WHERE owner = t.address)
                 FROM tables AS t LEFT JOIN classes AS c ON c.address = class WHERE t.address = ?"""
        for owner, slots in self._facts.rows(sql, (address,)):
            name, place = f"{owner}::vtable" if owner else self._facts.name_at(address), self._frame.place(address)
            return Node(f"vtable:{place}", "vtable", name, place, metadata={"slots": slots})
        return None

    def _classes(self, where: str, *parameters: Any) -> list[Node]:
        rows = self._facts.rows(f"SELECT address, name FROM classes WHERE {where}", parameters)
        return [Node(f"class:{name}", "class", name, self._frame.place(address)) for address, name in rows]

    def _types(self, where: str, *parameters: Any) -> Iterator[Node]:
        sql = f"SELECT path, name, kind, size FROM types WHERE {where}"
        for path, name, kind, size in self._facts.rows(sql, parameters):
            yield Node(f"type:{path}", "enum" if kind == "enum" else "type", name, None, size, None, f"{kind} {name}")

    def _fields(self, path: str) -> list[Node]:
        definition = self._facts.value("SELECT definition FROM types WHERE path = ?", (path,)) or ""
        return [
            Node(f"type:{path}:field:{int(at, 16)}:{name}", "field", name, signature=declared,
                 metadata={"offset": int(at, 16), "owner": f"type:{path}"})
            for declared, name, at in _FIELD.findall(definition)
        ]  # fmt: skip

    def _address(self, key: str) -> int | None:
        prefix, _, rest = key.partition(":")
        place = key if prefix == "import" else rest if prefix in ("fn", "str", "data", "vtable") else None
        return self._frame.address(place) if place else None

    def node(self, key: str) -> Node | None:
        prefix, _, rest = key.partition(":")
        if prefix == "type":
            found = [*self._types("path = ?", rest), *self._fields(rest.partition(":field:")[0])]
        elif prefix == "class":
            found = self._classes("name = ?", rest)
        else:
            address = self._address(key)
            node = None if address is None else (self._table if prefix == "vtable" else self._node_at)(address)
            found = [node] if node else []
        return next((node for node in found if node.key == key), None)

    def at(self, place: str) -> list[Node]:
        address = self._frame.address(place)
        if address is None:
            return []
        function = self._facts.function_containing(address)
        return list(filter(None, [self._node_at(function.address if function else address), self._table(address)]))

    def named(self, name: str) -> list[Node]:
        """Classes and types. The facts resolve every other name."""
        return [*self._classes("name = ? COLLATE NOCASE", name), *self._types("name = ?", name)]

    def matching(self, kinds: tuple[str, ...], text: str) -> Iterator[Node]:
        text, wanted = text.casefold(), set(kinds or ("function", "import", "string", "global"))
        sql = f"SELECT {', '.join(Function._fields)} FROM functions WHERE ?"
        for function in map(Function._make, self._facts.rows(sql, (bool(wanted & {"function", "import"}),))):
            kind = "function" if function.library is None else "import"
            if kind in wanted and text in f"{function.qualified} {function.signature}".casefold():
                yield self._function(function)
        sql = """SELECT g.address, end, type, text, coalesce(name, '') FROM globals AS g
                 LEFT JOIN symbols AS s ON s.address = g.address AND is_primary
                 WHERE iif(text IS NULL, ?, ?) AND (? OR coalesce(text, name) IS NOT NULL)"""
        for *item, name in self._facts.rows(sql, ("global" in wanted, "string" in wanted, not text)):
            if text in (item[3] or name).casefold():
                yield self._global(Global(*item), name)
        others: list[Any] = [self._classes("1"), self._types("1")]
        if not kinds or "vtable" in kinds:
            others.append(filter(None, map(self._table, self._facts.column("SELECT address FROM tables"))))
        if not kinds or "field" in kinds:
            others += map(self._fields, self._facts.column("SELECT path FROM types WHERE kind IN ('struct', 'union')"))
        for nodes in others:
            yield from (node for node in nodes if (not kinds or node.kind in kinds) and text in node.name.casefold())

    def edges(self, key: str, outgoing: bool) -> Iterator[Edge]:
        prefix, _, rest = key.partition(":")
        if prefix == "class":
            found = self._class_edges(rest, outgoing)
        elif prefix == "type":
            found = self._type_edges(rest, outgoing)
        else:
            address = self._address(key)
            found = iter(()) if address is None else self._address_edges(prefix, address, outgoing)
        for kind, other, site in found:
            if other is not None:
                at = None if site is None else self._frame.place(site)
                yield Edge(key, kind, other, at) if outgoing else Edge(other, kind, key, at)

    def _key(self, address: int) -> str | None:
        if address not in self._keys:
            node = self._node_at(address)
            self._keys[address] = node.key if node else None
        return self._keys[address]

    def _address_edges(self, prefix: str, address: int, outgoing: bool) -> Iterator[tuple[str, str | None, int | None]]:
        def linked(table: str, source: str, target: str, more: str) -> list[Any]:
            near, far = (source, target) if outgoing else (target, source)
            return self._facts.rows(f"SELECT {far}, {more} FROM {table} WHERE {near} = ? ORDER BY 2", (address,))

        if (prefix == "vtable") == outgoing:
            for other, site in linked("slots", "owner", "function", "owner + offset"):
                yield "vtable_slot", self._key(other) if outgoing else f"vtable:{self._frame.place(other)}", site
        if prefix == "vtable":
            owners = (
                [] if outgoing else self._classes("address = (SELECT class FROM tables WHERE address = ?)", address)
            )
            yield from (("contains", owner.key, None) for owner in owners)
            return
        has_code = prefix == "fn" or not outgoing
        for other, site in linked("calls", "caller", "callee", "site") if has_code else ():
            yield "call", self._key(other), site
        for other, site, how in linked("uses", "function", "target", "site, kind") if has_code else ():
            is_code = self._facts.function_at(other) if outgoing else prefix in ("fn", "import")
            for kind in _USES.get(how) or ("code_reference" if is_code else "references",):
                yield kind, self._key(other), site
        for other, site in linked("pointers", "holder", "target", "address"):
            yield "points_to", self._key(other), site

    def _class_edges(self, name: str, outgoing: bool) -> Iterator[tuple[str, str | None, int | None]]:
        near, far = ("class", "base") if outgoing else ("base", "class")
        named = "(SELECT address FROM classes WHERE name = ?)"
        for node in self._classes(f"address IN (SELECT {far} FROM bases WHERE {near} IN {named})", name):
            yield "inherits", node.key, None
        if outgoing:
            for table in self._facts.column(f"SELECT address FROM tables WHERE class IN {named}", (name,)):
                yield "contains", f"vtable:{self._frame.place(table)}", None

    def _type_edges(self, path: str, outgoing: bool) -> Iterator[tuple[str, str | None, int | None]]:
        owner, is_field, _ = path.partition(":field:")
        if is_field and not outgoing:
            yield "field", f"type:{owner}", None
        if outgoing:
            yield from (("field", field.key, None) for field in self._fields(path))
        near, far = ("type", "part") if outgoing else ("part", "type")
        for other in self._facts.column(f"SELECT {far} FROM type_links WHERE {near} = ?", (path,)):
            yield "uses_type", f"type:{other}", None
