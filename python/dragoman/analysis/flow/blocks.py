"""A function's control flow, down to the branches inside an instruction."""

from typing import TYPE_CHECKING

from dragoman.analysis.flow.pcode import MEMORY, Op, Piece
from dragoman.analysis.flow.values import Node, Value
from dragoman.engine.pcode_records import Listing

if TYPE_CHECKING:
    from dragoman.analysis.flow.program import Program

Point = tuple[int, int]  # an instruction's address, and one of its pieces
_TAIL_CALL = -1
_RETURN = Op("RETURN", None, ())


class Block:
    """Blocks are numbered in reverse postorder. Sets of them are masks."""

    def __init__(self) -> None:
        self.code: list[tuple[int, Piece]] = []
        self.before: list[Block] = []
        self.after: list[Block] = []  # after a condition: where it leads when true, then when false
        self.condition: Value | None = None
        self.index = self.bit = self.dominators = self.reaches = 0
        self.loop = 0  # the blocks of the loop that this one heads
        self.dominator: Block | None = None

    @property
    def entries(self) -> list[Block]:
        return [block for block in self.before if block.index < self.index]


def dominates(first: Node, second: Node) -> bool:
    return first.order < second.order and bool(second.block.dominators & first.block.bit)


def reaches(first: Node, second: Node) -> bool:
    return bool(first.block.reaches & second.block.bit) or (first.block is second.block and first.order < second.order)


def build_blocks(program: Program, entry: int, listing: Listing) -> list[Block]:
    pieces, edges = _edges(program, entry, listing)
    _thread_conditions(pieces, edges)
    arrivals = {(entry, 0): 2}
    pending = [(entry, 0)] if (entry, 0) in pieces else []
    while pending:
        for target in edges[pending.pop()]:
            arrivals[target] = arrivals.get(target, 0) + 1
            pending += [target] * (arrivals[target] == 1)
    start, blocks = Block(), dict[Point, Block]()
    links = [(start, (entry, 0))] if (entry, 0) in pieces else []
    while links:
        source, point = links.pop()
        if point not in blocks:
            block, last = blocks.setdefault(point, Block()), point
            block.code.append((last[0], pieces[last]))
            while len(edges[last]) == 1 and arrivals[edges[last][0]] == 1:
                last = edges[last][0]
                block.code.append((last[0], pieces[last]))
            links += [(block, target) for target in reversed(edges[last])]
        source.after.append(blocks[point])
        blocks[point].before.append(source)
    return _numbered(start)


def _edges(program: Program, entry: int, listing: Listing) -> tuple[dict[Point, Piece], dict[Point, list[Point]]]:
    inside, space = set(listing.addresses), entry - program.addresses.offset(entry)
    pieces: dict[Point, Piece] = {}
    edges: dict[Point, list[Point]] = {}

    def tail_call(site: int, call: Op) -> list[Point]:
        pieces[site, _TAIL_CALL], edges[site, _TAIL_CALL] = Piece([call, _RETURN], "RETURN"), []
        return [(site, _TAIL_CALL)]

    for site, length, text in zip(listing.addresses, listing.lengths, listing.pcode, strict=True):
        own = program.decoder.pieces(text)
        following = [(site + length, 0)] if site + length in inside else []
        for index, piece in enumerate(own):
            targets = [(site, index + 1)] if index + 1 < len(own) else following
            if piece.calls and site in program.dead_ends:
                targets = []
            elif piece.branch == "BRANCHIND":
                targets = [(target, 0) for target in program.jumps.get(site, ()) if target in inside]
                if not targets:
                    piece = Piece([*piece.ops[:-1], piece.ops[-1]._replace(name="CALLIND"), _RETURN], "RETURN")
            elif piece.branch == "RETURN":
                targets = []
            elif piece.branch:
                if piece.to_piece is not None:
                    taken = [(site, piece.to_piece)] if piece.to_piece < len(own) else following
                elif (target := space + (piece.to_address or 0)) in inside:
                    taken = [(target, 0)]
                else:
                    taken = tail_call(site, Op("CALL", None, ((MEMORY, piece.to_address, 1, 0),)))
                targets = taken if piece.branch == "BRANCH" or taken == targets else taken + targets
            pieces[site, index], edges[site, index] = piece, targets
    return pieces, edges


def _thread_conditions(pieces: dict[Point, Piece], edges: dict[Point, list[Point]]) -> None:
    """Consecutive instructions under one condition, as ARM has, all run or all do not."""
    guards = [
        point for point, piece in pieces.items() if piece.branch == "CBRANCH" and not point[1] and not piece.writes
    ]
    for point in reversed(guards):
        body = point[0], 1
        if len(edges[point]) == 2 and edges[point][1] == body:
            guard, following = pieces[point], edges[point][0]
            if pieces[following].ops == guard.ops and len(edges[following]) == 2:
                skipped, run = edges[following]
                edges[point] = [skipped, body]
                if edges[body] == [following] and not pieces[body].writes & guard.reads and not pieces[body].calls:
                    edges[body] = [run]


def _numbered(start: Block) -> list[Block]:
    order: list[Block] = []
    stack, seen = [(start, iter(start.after))], {start}
    while stack:
        block = next((block for block in stack[-1][1] if block not in seen), None)
        if block is None:
            order.append(stack.pop()[0])
        else:
            seen.add(block)
            stack.append((block, iter(block.after)))
    order.reverse()
    for index, block in enumerate(order):
        block.index, block.bit = index, 1 << index
    for block in order:
        common = -1 if block.index else 0
        for earlier in block.entries:
            common &= earlier.dominators
        block.dominators, block.dominator = common | block.bit, order[common.bit_length() - 1] if common else None
        pending = [latch for latch in block.before if latch.index >= block.index]
        block.loop = block.bit if pending else 0
        while pending:
            member = pending.pop()
            if member.index > block.index and not block.loop & member.bit:
                block.loop |= member.bit
                pending += member.before
    changed = True
    while changed:
        changed = False
        for block in reversed(order):
            reached = block.reaches
            for later in block.after:
                reached |= later.reaches | later.bit
            changed |= reached != block.reaches
            block.reaches = reached
    return order
