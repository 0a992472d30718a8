"""The ways through a function, for steering the emulator."""

import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from dragoman.analysis.flow.blocks import build_blocks
from dragoman.analysis.flow.lift import UNFOLLOWABLE, Body
from dragoman.analysis.flow.memory import Leaf, Memory
from dragoman.analysis.flow.program import Program
from dragoman.analysis.flow.records import Region, Summary
from dragoman.analysis.flow.values import Node, Value
from dragoman.engine.pcode_records import Listing

_MOST_HELPERS = 8


class Route:
    """Which instruction of a function can follow which."""

    def __init__(self, program: Program, entry: int, listing: Listing) -> None:
        self._program, self._listing = program, listing
        self.entry, self.preset, self.sites = entry, listing.preset, set(listing.addresses)
        self.following: dict[int, list[int]] = defaultdict(list)
        self.leaves: set[int] = set()
        self.calls: set[int] = set()
        self._earlier: dict[int, set[int]] = defaultdict(set)
        for block in build_blocks(program, entry, listing):
            sites = [site for site, _ in block.code]
            self.calls.update(site for site, piece in block.code if piece.calls)
            self.leaves.update(site for site, piece in block.code if piece.branch == "RETURN")
            onward = [(site, later.code[0][0]) for site in sites[-1:] for later in block.after]
            for site, later in [*itertools.pairwise(sites), *onward]:
                if later != site and later not in self.following[site]:
                    self.following[site].append(later)
                    self._earlier[later].add(site)

    def distances(self, goals: set[int]) -> dict[int, int]:
        """For each instruction that leads to a goal, how far the nearest is."""
        found, pending = dict.fromkeys(goals, 0), deque(goals)
        while pending:
            site = pending.popleft()
            fresh = [earlier for earlier in self._earlier[site] if earlier not in found]
            found.update(dict.fromkeys(fresh, found[site] + 1))
            pending += fresh
        return found

    @cached_property
    def distances_to_return(self) -> dict[int, int]:
        return self.distances(self.leaves)

    @cached_property
    def loop_tests(self) -> dict[int, set[int]]:
        """For each instruction in a loop, the branches that end the loop and test nothing that a walk makes up."""
        found: dict[int, set[int]] = {}
        # Compiled code reads a register after a call only if the callee leaves it alone, so no callee need be analysed.
        only_result = frozenset({self._program.result})
        program = self._program.knowing(lambda callee: Summary(clobbers=only_result), eager=False)
        with suppress(*UNFOLLOWABLE):
            memory = Memory(Body(program, self.entry, self._listing))
            for header in (block for block in memory.body.blocks if block.loop):  # so that the innermost comes last
                members = [block for block in memory.body.blocks if block.bit & header.loop]
                real = {test for test in memory.exit_conditions(header) if not _is_made_up(memory, test)}
                tests = {block.code[-1][0] for block in members if block.condition in real}
                found |= {site: tests for block in members for site, _ in block.code}
        return found


def _is_made_up(memory: Memory, start: Node) -> bool:
    seen, pending = {start}, [start]
    while pending:
        node = pending.pop()
        if _comes_from_outside(memory.program, node):
            return True
        fresh = set(_sources(memory, node)) - seen
        seen |= fresh
        pending += fresh
    return False


def _sources(memory: Memory, node: Node) -> Sequence[Node]:
    """A counter does not depend on every test that ends its loop, and a load does on a pointer that is not known."""
    if isinstance(node, Value) and (node.op == "PHI" or (node.op == "LOAD" and not memory.places(node.args[0]))):
        return node.args
    return memory.sources(node)


def _comes_from_outside(program: Program, node: Node) -> bool:
    """A parameter, input, or the result of a call that is not run."""
    if isinstance(node, Leaf):
        return not (isinstance(node.origin, Region) and node.origin.root.kind == "global")
    if isinstance(node, Value) and node.op == "RESULT":
        return node.detail.callee is None or not is_small(program, node.detail.callee)
    return False


def is_small(program: Program, function: int) -> bool:
    """Whether it is a function with few others below it."""
    below = [function]
    for member in below:
        below += [
            callee for callee in program.needs.get(member, ()) if callee not in below and callee not in program.imports
        ]
        if len(below) > _MOST_HELPERS:
            return False
    return function in program.final
