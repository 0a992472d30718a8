"""Memory blocks that the file does not describe."""

from typing import Any

from ghidra.program.model.symbol import SymbolType
from ghidra.util.task import TaskMonitor

from dragoman.engine.edit_records import State, stretch
from dragoman.engine.java.edits.base import Bench, Draft, Kind, source_type
from dragoman.engine.java.snapshot import source_name
from dragoman.errors import InputError


def _labels(bench: Bench, addresses: Any) -> list[list[str]]:
    symbols = bench.program.getSymbolTable().getSymbols(addresses, SymbolType.LABEL, True)
    return [
        [bench.stored(each.getAddress()), each.getName(), source_name(each.getSource())]
        for each in symbols
        if not each.isDynamic()
    ]


def _read_block(bench: Bench, slot: State) -> State:
    addresses = bench.address_set([slot["span"]])
    there = [block for block in bench.flat.getMemoryBlocks() if addresses.intersects(block.getStart(), block.getEnd())]
    blocks = [[block.getName(), bench.stored(block.getStart()), bench.stored(block.getEnd())] for block in there]
    return {"blocks": blocks, "_labels": _labels(bench, addresses)}


def _write_block(bench: Bench, slot: State, state: State) -> None:
    memory, addresses = bench.program.getMemory(), bench.address_set([slot["span"]])
    if state["blocks"]:
        block = memory.createUninitializedBlock(
            state["blocks"][0][0], addresses.getMinAddress(), addresses.getNumAddresses(), False
        )
        block.setPermissions(*(letter in state["_permissions"] for letter in "rwx"))
        block.setVolatile("v" in state["_permissions"])
    else:
        is_annotated = bench.program.getListing().getCommentAddressIterator(addresses, True).hasNext()
        if is_annotated or _labels(bench, addresses) != state["_labels"]:
            raise InputError("The block now holds names or comments, which would be lost. Remove those first.")
        memory.removeBlock(memory.getBlock(addresses.getMinAddress()), TaskMonitor.DUMMY)
        for at, name, source in state["_labels"]:
            bench.program.getSymbolTable().createLabel(bench.address(at), name, source_type(source))
    bench.decompilers.reset()


BLOCK = Kind("block", _read_block, _write_block)


def plan_block(draft: Draft, request: State) -> None:
    bench, start, size = draft.bench, draft.bench.address(request["target"]), request["size"]
    if size - 1 > (start.getAddressSpace().getMaxAddress().getOffset() - start.getOffset()) % (1 << 64):
        raise InputError(f"{size:#x} bytes at {bench.shown(start)} run past the end of the address space.")
    slot = {"span": [request["target"], bench.stored(start.add(size - 1))]}
    if taken := _read_block(bench, slot)["blocks"]:
        raise InputError(f"That overlaps the block {taken[0][0]}. Choose other addresses.")
    draft.change(BLOCK, slot, {"blocks": [[request["value"], *slot["span"]]], "_permissions": request["permissions"]})
    draft.plan.provides.append(stretch("memory", request["target"], size))
    draft.plan.claims.append(stretch("block", request["target"], size))
    span = f"{bench.shown(start)} to {bench.shown(start.add(size - 1))}"
    draft.describe("Add memory block", "", f"{request['value']}: {span}, {request['permissions']}")
