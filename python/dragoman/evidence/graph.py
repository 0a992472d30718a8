"""One graph for a build, whether it is open in Ghidra, known from imported records, or both."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

from dragoman.addresses import AddressMap, Space, unsigned
from dragoman.errors import InputError
from dragoman.evidence.frames import place_in
from dragoman.evidence.nodes import Edge, ImportedNodes, Node, ProgramNodes
from dragoman.evidence.scope import Scope
from dragoman.facts.targets import Ambiguous, resolve
from dragoman.text import one_line

Row = dict[str, Any]

CODE = ("function", "method", "import")
CALLS = ("call", "calls", "tail_call")
_PLAIN = AddressMap([Space("ram")], 0)


class NotFound(InputError):
    """The build has no such thing."""


class Graph:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.program = ProgramNodes(scope.program) if scope.program else None
        self._sources = [source for source in (self.program, ImportedNodes(scope)) if source]

    def node(self, key: str) -> Node:
        """An edge may lead to a key that no record describes."""
        for source in self._sources:
            if found := source.node(key):
                return found
        return Node(key, "unknown", "", place_in(key))

    def find(self, typed: str, kinds: Collection[str] = ()) -> Node:
        """By key, address or name. Where several fit, `kinds` are preferred, and then code."""
        text = re.sub(r"^\[(.*)\]$", r"\1", typed.strip().strip("`'\""))
        if (node := self.node(self.scope.frame.key_inward(text))).kind != "unknown":
            return node
        text = re.sub(r"^(fn|function|str|string|data|addr|address|import):(?!:)", "", text, flags=re.I)
        found = [node for source in self._sources for node in source.named(text)]
        if not any(node.kind in kinds for node in found):
            found = self._addressed(text, has_others=bool(found)) + found
        for preferred in (kinds, CODE):
            found = [node for node in found if node.kind in preferred] or found
        found = [node for node in found if node.name == text] or found
        if not found:
            raise NotFound(f"{self.scope.name} has nothing called or at {one_line(text, 80)!r}. Try a search.")
        distinct = {node.place or node.key: node for node in reversed(found)}
        if len(distinct) > 1 and all(node.name.lower() == text.lower() for node in found):
            keys = ", ".join(self.scope.frame.key_outward(node.key) for node in list(distinct.values())[:12])
            raise InputError(f"{one_line(text, 80)} is ambiguous. Give one of these keys: {keys}.")
        return found[0]

    def _addressed(self, text: str, has_others: bool) -> list[Node]:
        program, place = self.scope.program, None
        if program:
            try:
                place = program.place(resolve(program.facts, text))
            except InputError as error:
                if isinstance(error, Ambiguous):
                    raise
        if place is None and not has_others:
            address = _PLAIN.parse(re.sub(r"^(FUN|DAT|sub)_", "", text))
            place = None if address is None else hex(unsigned(self.scope.frame.inward(address)))
        return [node for source in self._sources for node in source.at(place)] if place else []

    def matching(self, kinds: tuple[str, ...], text: str) -> Iterator[Node]:
        for source in self._sources:
            for node in source.matching(kinds, text):
                if source is self.program or not (self.program and self.program.node(node.key)):
                    yield node

    def keys(self, node: Node) -> list[str]:
        """A node's key, and those that other tools gave the same code."""
        if not node.place or node.kind not in CODE or len(self._sources) == 1:
            return [node.key]
        near = (other for source in self._sources for other in source.at(node.place))
        twins = (other.key for other in near if other.place == node.place and other.kind in CODE)
        return list(dict.fromkeys([node.key, *twins]))

    def edges(self, node: Node, outgoing: bool, kinds: Collection[str] = ()) -> Iterator[Edge]:
        """Each has the node's own key at its near end, and one that two tools found is given once."""
        seen, keys = set[Edge](), self.keys(node)
        for source in self._sources:
            for found in (edge for key in keys for edge in source.edges(key, outgoing)):
                edge = found._replace(source=node.key) if outgoing else found._replace(target=node.key)
                if edge not in seen and (not kinds or edge.kind in kinds):
                    seen.update((edge, edge._replace(site=None)))
                    yield edge

    def walk(self, start: Node, outgoing: bool, kinds: Collection[str], depth: int) -> Iterator[tuple[Node, Edge, int]]:
        """Each node within reach, the nearest first, with the edge that first led to it."""
        seen, waiting = set(self.keys(start)), deque([(start, 0)])
        while waiting:
            node, distance = waiting.popleft()
            for edge in self.edges(node, outgoing, kinds) if distance < depth else ():
                if (key := edge.target if outgoing else edge.source) not in seen:
                    reached = self.node(key)
                    seen.update(self.keys(reached))
                    waiting.append((reached, distance + 1))
                    yield reached, edge, distance + 1

    def row(self, node: Node) -> Row:
        has_address = node.place and not node.place.startswith("import:")
        row = {
            "kind": node.kind,
            "address": self.scope.frame.shown(node.place) if node.place and has_address else None,
            "name": node.name,
            "stable_key": self.scope.frame.key_outward(node.key),
        }
        optional = {name: getattr(node, name) for name in ("size", "namespace", "signature", "metadata")}
        return row | {name: value for name, value in optional.items() if value}

    def edge_row(self, edge: Edge, outgoing: bool) -> Row:
        """The node at the far end, and how it is joined."""
        far = self.row(self.node(edge.target if outgoing else edge.source))
        site = {"site": self.scope.frame.shown(edge.site)} if edge.site else {}
        return {"edge": edge.kind} | {name: far[name] for name in ("kind", "address", "name", "stable_key")} | site
