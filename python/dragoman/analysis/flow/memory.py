"""Where pointers point, which writes each read may see, and so where every value comes from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from dragoman.analysis.flow.blocks import Block, dominates, reaches
from dragoman.analysis.flow.frame import Frame
from dragoman.analysis.flow.lift import Body, Call, Store
from dragoman.analysis.flow.models import VARIADIC
from dragoman.analysis.flow.origins import blurred, merged
from dragoman.analysis.flow.records import DEEPEST, FRAME, GLOBALS, OPEN, Origin, Parameter, Region, Root, Written
from dragoman.analysis.flow.values import Node, Value, bare

_MOST_PLACES = 4
_MOST_WRITES = 16
_MOST_FIELDS = 12  # that are told apart behind one parameter; half as many for each further pointer
_DEEPEST_EXPRESSION = 40
_VARIADIC_STRINGS = 4
_BUCKET = 5  # bits of an offset


_may_be = lru_cache(maxsize=1 << 16)(Root.may_be)


class Place(NamedTuple):
    root: Root
    offset: int
    exact: bool  # otherwise, somewhere from the offset on


class Leaf(Node):
    __slots__ = ("origin",)
    origin: Origin


class Write(Node):
    __slots__ = ("by", "exact", "region", "written")
    region: Region
    exact: bool
    by: Store | Call
    written: Written | None


class Read(Node):
    """One object for each region and set of writes, so two reads that are the same object see the same bytes."""

    __slots__ = ("region", "writes")
    region: Region
    writes: tuple[Write, ...]


def shifted(place: Place, start: int, end: int) -> Region:
    return Region(place.root, place.offset + start, place.offset + end if place.exact and end < OPEN // 2 else OPEN)


def is_lookup(address: Value) -> bool:
    """Whether a byte picks an entry from a table."""
    while address.op == "ADD" and address.args[1].const is not None and address.args[0].op == "ADD":
        address = address.args[0]
    return address.op == "ADD" and any(_is_byte(part.args[0] if part.op == "MULT" else part) for part in address.args)


def _is_byte(value: Value, depth: int = 0) -> bool:
    if value.size == 1 or value.op not in ("ZEXT", "SEXT", "SUBPIECE", "PHI") or depth > 4:
        return value.size == 1
    return _is_byte(value.args[0], depth + 1)


class Memory:
    def __init__(self, body: Body) -> None:
        self.body, self.program, self.frame = body, body.program, Frame(body)
        self.origins: list[Origin] = []  # by bit
        self.writes: list[Write] = []
        self._leaves: dict[Origin, Leaf] = {}
        self._places: dict[Value, tuple[Place, ...]] = {}
        self._pointers: dict[Root, list[tuple[Place, Store]]] = defaultdict(list)
        self._roots: dict[tuple[str, int, int], dict[Root, dict[int | None, list[Write]]]] = defaultdict(dict)
        self._overlapping: dict[Region, list[Write]] = {}
        self._covers: dict[Region, list[Write]] = {}
        self._reads: dict[tuple[Region, tuple[Write, ...], bool], Read] = {}
        self._passed: dict[tuple[Call, Origin], list[Node]] = {}
        self._resolved: dict[tuple[Call, Root], tuple[Place, ...]] = {}
        self._fields: Counter[Region] = Counter()
        self._merged: dict[int, tuple[Origin, ...]] = {}
        self._loops = [block.loop for block in body.blocks if block.loop]
        self._numbers = _numbers(body)
        self._exits: dict[Block, list[Node]] = {}
        for effect in body.effects:
            if isinstance(effect, Store):
                self._note_store(effect)
            elif isinstance(effect, Call):
                for written in effect.summary.writes:
                    for place in self.resolve(effect, written.region.root):
                        self._note(shifted(place, *written.region[1:]), place.exact, effect, written)

    def _note_store(self, store: Store) -> None:
        value = store.value
        if value.op == "INPUT" and value.detail in self.program.preserved:
            return
        places = self.places(store.address)
        for place in places:
            self._note(shifted(place, 0, value.size), place.exact and len(places) == 1, store, None)
            if value.size == self.program.machine.word and self.places(value):
                self._pointers[place.root].append((place, store))

    def _note(self, region: Region, exact: bool, by: Store | Call, written: Written | None) -> None:
        write = Write()
        write.region, write.exact, write.by, write.written = self._bounded(region), exact, by, written
        write.site, write.block, write.order, write.mask = by.site, by.block, by.order, None
        self.writes.append(write)
        root, start, end = write.region
        buckets = self._roots[root.kind, root.id, len(root.path)].setdefault(root, {})
        buckets.setdefault(start >> _BUCKET if end - start <= 1 << _BUCKET else None, []).append(write)

    def _bounded(self, region: Region) -> Region:
        if region.end < OPEN or region.root not in (FRAME, GLOBALS):
            return region
        if region.root == FRAME:
            return Region(FRAME, region.start, self.frame.end(region.start))
        ends = self.program.global_ends(region.start)
        return Region(GLOBALS, region.start, ends[0] if ends else region.start + 1)

    def places(self, value: Value, depth: int = 0) -> tuple[Place, ...]:
        if (known := self._places.get(value)) is None:
            self._places[value] = ()  # for loops
            found = self._find_places(value, depth + 1) if depth < _DEEPEST_EXPRESSION else ()
            known = self._places[value] = tuple(dict.fromkeys(found))[:_MOST_PLACES]
        return known

    def _find_places(self, value: Value, depth: int) -> Iterable[Place]:
        op, args = value.op, value.args
        if value.size != self.program.machine.word:
            return ()
        if value.const is not None:
            return [Place(GLOBALS, value.const, True)] * self.program.is_data(value.const)
        if op == "INPUT":
            if value is self.body.values.frame:
                return [Place(FRAME, 0, True)]
            return [Place(Root("parameter", value.detail), 0, True)] * self.program.may_pass(value.detail)
        if op == "LOAD":
            return [target for place in self.places(args[0], depth) for target in self.follow(place, value, depth)]
        if op == "RESULT":
            call = value.detail
            return [
                Place(place.root, place.offset + offset, place.exact and exact)
                for root, offset, exact in call.summary.result_into
                for place in self.resolve(call, root)
            ]
        if op == "PHI":
            found = [place for arg in args[: len(value.block.entries)] for place in self.places(arg, depth)]
            return [place._replace(exact=False) for place in found] if value.block.loop else found
        if op == "ADD" and args[1].const is not None:
            inner = self.places(args[0], depth)
            is_table = self.places(args[1]) or (args[0].op == "MULT" and self.program.is_near_data(args[1].const))
            if not is_table or any(place.root in (FRAME, GLOBALS) for place in inner):
                return [Place(root, offset + args[1].signed, exact) for root, offset, exact in inner]
            return [Place(GLOBALS, args[1].const, False)]
        if op in ("ADD", "SUB") or (op == "AND" and args[1].const is not None and -4096 <= args[1].signed < 0):
            found = [
                p for arg in args[: 1 + (op == "ADD")] if arg not in self._numbers for p in self.places(arg, depth)
            ]
            sure = [place for place in found if place.root.kind != "parameter" and not place.root.path]
            return [place._replace(exact=False) for place in sure or found]
        return ()

    def follow(self, place: Place, at: Node | None, depth: int = 0) -> list[Place]:
        """Where the pointer that is stored at a place points."""
        root, offset, exact = place
        found = [
            target
            for where, store in self._pointers.get(root, ())
            if (where.offset == offset or not (exact and where.exact)) and (at is None or reaches(store, at))
            if root != FRAME or abs(where.offset - offset) < max(self.frame.end(offset) - offset, 1)
            for target in self.places(store.value, depth)
        ]
        path = (*root.path, offset if exact or root in (FRAME, GLOBALS) else None)
        deeper = Place(Root(root.kind, root.id, path), 0, True) if len(path) <= DEEPEST else Place(root, 0, False)
        return [*found[-_MOST_PLACES + 1 :], deeper]

    def resolve(self, call: Call, root: Root) -> tuple[Place, ...]:
        """A callee's root, as the caller knows it."""
        if root.kind == "global":
            return (Place(root, 0, True),)
        if root.kind == "result":
            return (Place(Root("heap", call.site, root.path), 0, True),)
        if not root.path:
            return self.places(call.arguments[root.id])
        if (known := self._resolved.get((call, root))) is None:
            offset = root.path[-1]
            found = [
                target
                for place in self.resolve(call, Root(root.kind, root.id, root.path[:-1]))
                for target in self.follow(
                    Place(place.root, place.offset + (offset or 0), place.exact and offset is not None), call
                )
            ]
            known = self._resolved[call, root] = tuple(dict.fromkeys(found))[:_MOST_PLACES]
        return known

    def overlapping(self, region: Region) -> list[Write]:
        if (known := self._overlapping.get(region)) is None:
            root, start, end = region
            known = self._overlapping[region] = []
            for other, buckets in self._roots.get((root.kind, root.id, len(root.path)), {}).items():
                if other == root or _may_be(other, root) or (root.kind == "stack" and self._same_array(root, other)):
                    near = (
                        [None, *range((start >> _BUCKET) - 1, (end >> _BUCKET) + 1)] if end - start < 512 else buckets
                    )
                    known += [
                        w for key in near for w in buckets.get(key, ()) if w.region.start < end and start < w.region.end
                    ]
            known.sort(key=lambda write: write.order)
        return known

    def _same_array(self, root: Root, other: Root) -> bool:
        return bool(root.path) and self.frame.end(root.path[0] or 0) == self.frame.end(other.path[0] or 0)

    def read(self, region: Region, at: Node | None) -> Read:
        """With no `at`, it sees every write."""
        region = self._bounded(region)
        last = None if at is None else next((w for w in self._covering(region) if dominates(w, at)), None)
        from_before = last is None and region.root.kind in ("parameter", "global")
        key = region, tuple(islice(self._latest_writes(region, at, last), _MOST_WRITES))[::-1], from_before
        if (read := self._reads.get(key)) is None:
            read = self._reads[key] = Read()
            read.region, read.writes, read.mask, read.sources = region, key[1], None, list(key[1])
            if from_before and not (region.root == GLOBALS and self.program.is_fixed(region.start)):
                read.sources.append(self.leaf(region))
        return read

    def _covering(self, region: Region) -> list[Write]:
        """The writes that replace all of a region, the latest first."""
        if region not in self._covers:
            self._covers[region] = [write for write in reversed(self.overlapping(region)) if _covers(write, region)]
        return self._covers[region]

    def _latest_writes(self, region: Region, at: Node | None, last: Write | None) -> Iterator[Write]:
        """Those that a read may see, back to the `last` that surely replaces the region."""
        writes: Iterator[Write] = reversed(self.overlapping(region))
        if at is None:
            return writes
        if last:
            # A later write counts only if a loop brings it round without passing that one.
            again = next((loop for loop in self._loops if loop & at.block.bit and not loop & last.block.bit), 0)
            since = takewhile(lambda write: write.order >= last.order, writes)
            writes = (write for write in since if write.order < at.order or write.block.bit & again)
        return (write for write in writes if reaches(write, at))

    def reads(self, load: Value) -> list[Read]:
        return [self.read(shifted(place, 0, load.size), load) for place in self.places(load.args[0])]

    def behind(self, pointer: Value, at: Node | None) -> list[Node]:
        return [self.read(shifted(place, 0, OPEN), at) for place in self.places(pointer)]

    def passed(self, call: Call, origin: Origin) -> list[Node]:
        """What a callee's origin is at a call."""
        if (known := self._passed.get((call, origin))) is None:
            if isinstance(origin, Parameter):
                known = [call.arguments[origin.location]]
            elif not isinstance(origin, Region) or origin.root.kind == "global":
                known = [self.leaf(origin)]
            elif origin.root.kind == VARIADIC:
                arguments = self.program.arguments
                later = arguments[arguments.index(origin.root.id) + 1 :] if origin.root.id in arguments else []
                known = [self.leaf(Region(Root("parameter", location))) for location in later[:_VARIADIC_STRINGS]]
            else:
                known = [self.read(shifted(place, *origin[1:]), call) for place in self.resolve(call, origin.root)]
            self._passed[call, origin] = known
        return known

    def all_passed(self, call: Call, origins: Iterable[Origin]) -> list[Node]:
        return [node for origin in origins for node in self.passed(call, origin)]

    def leaf(self, origin: Origin) -> Leaf:
        if (leaf := self._leaves.get(origin)) is None:
            if isinstance(origin, Region) and origin.root != GLOBALS:
                whole = Region(blurred(origin.root))
                self._fields[whole] += 1
                if self._fields[whole] > _MOST_FIELDS >> len(whole.root.path) and whole != origin:
                    return self._leaves.setdefault(origin, self.leaf(whole))
            leaf = self._leaves[origin] = Leaf()
            leaf.origin, leaf.sources, leaf.mask = origin, [], 1 << len(self.origins)
            self.origins.append(origin)
        return leaf

    def exit_conditions(self, header: Block) -> list[Node]:
        if header not in self._exits:
            members = self.body.blocks[header.index : header.loop.bit_length()]
            self._exits[header] = [
                block.condition
                for block in members
                if block.condition and block.bit & header.loop and not all(b.bit & header.loop for b in block.after)
            ]
        return self._exits[header]

    def sources(self, node: Node) -> list[Node]:
        """What flows straight into a node."""
        if not hasattr(node, "sources"):
            node.sources = self._find_sources(node)
        return node.sources

    def _find_sources(self, node: Node) -> list[Node]:
        if isinstance(node, Write):
            by, written = node.by, node.written
            return [by.value] if isinstance(by, Store) else self.all_passed(by, written.origins if written else ())
        assert isinstance(node, Value)
        if node.op == "LOAD":
            is_pointer = node.size == self.program.machine.word and GLOBALS in (
                p.root for p in self.places(node.args[0])
            )
            return [*self.reads(node), *node.args * (node.size <= 4 and not is_pointer and is_lookup(node.args[0]))]
        if node.op == "RESULT":
            return self.all_passed(node.detail, node.detail.summary.result_origins)
        if node.op == "INPUT":
            return [self.leaf(Parameter(node.detail))] if self.program.may_pass(node.detail) else []
        if node.op == "PHI" and node.block.loop and bare(node.args[-1]).op in ("ADD", "PHI"):
            return [*node.args, *self.exit_conditions(node.block)]  # a counter depends on what ends its loop
        return list(node.args)

    def mask(self, nodes: Iterable[Node]) -> int:
        total = 0
        for node in nodes:
            if node.mask is None:
                self._spread(node)
            total |= node.mask or 0
        return total

    def _spread(self, start: Node) -> None:
        order: list[Node] = []
        start.mask = 0
        stack = [(start, iter(self.sources(start)))]
        while stack:
            for source in stack[-1][1]:
                if source.mask is None:
                    source.mask = 0
                    stack.append((source, iter(self.sources(source))))
                    break
            else:
                order.append(stack.pop()[0])
        looped = True
        while looped:
            looped = False
            for node in order:
                mask = node.mask or 0
                for source in node.sources:
                    mask |= source.mask or 0
                if mask != node.mask:
                    node.mask, looped = mask, len(order) > 1

    def origins_of(self, nodes: Iterable[Node]) -> tuple[Origin, ...]:
        mask = self.mask(nodes)
        if mask not in self._merged:
            self._merged[mask] = merged(self.decode(mask))
        return self._merged[mask]

    def decode(self, mask: int) -> Iterator[Origin]:
        while mask:
            lowest = mask & -mask
            yield self.origins[lowest.bit_length() - 1]
            mask ^= lowest


def _numbers(body: Body) -> set[Value]:
    """Values that are used as no pointer is, which tells the two sides of a sum apart."""
    found: set[Value] = set()
    for value in body.values.all:
        is_numeric = value.op in ("MULT", "RIGHT", "SRIGHT") or "LESS" in value.op
        if is_numeric and any(arg.const is not None for arg in value.args):
            found.update(bare(arg) for arg in value.args if arg.const is None)
    for call in body.effects:
        if isinstance(call, Call):
            sizes = (term for duty in call.summary.duties for end in duty.ends for term in end.terms)
            found.update(call.arguments[term.location] for term in sizes if term.string_at is None)
    return {value for value in found if value.op in ("INPUT", "LOAD", "RESULT")}


def _covers(write: Write, region: Region) -> bool:
    root, start, end = write.region
    if not write.exact or root != region.root or None in root.path:
        return False
    if write.written is None:
        return start <= region.start and region.end <= end
    return write.written.text == "replaces" and start == region.start
