"""What annotates code without changing it: comments, bookmarks, function tags and equates."""

from collections.abc import Iterator
from typing import Any

from ghidra.program.model.listing import BookmarkType
from ghidra.program.model.scalar import Scalar

from dragoman.addresses import signed
from dragoman.engine.edit_records import State, stretch
from dragoman.engine.java import marks
from dragoman.engine.java.compat import COMMENT_TYPES
from dragoman.engine.java.edits.base import Bench, Draft, Kind, check_name
from dragoman.errors import InputError
from dragoman.text import counted


def _read_comment(bench: Bench, slot: State) -> State:
    return {"text": bench.program.getListing().getComment(COMMENT_TYPES[slot["kind"]], bench.address(slot["at"])) or ""}


def _write_comment(bench: Bench, slot: State, state: State) -> None:
    bench.program.getListing().setComment(bench.address(slot["at"]), COMMENT_TYPES[slot["kind"]], state["text"] or None)


def _bookmark(bench: Bench, slot: State) -> Any:
    return bench.program.getBookmarkManager().getBookmark(
        bench.address(slot["at"]), BookmarkType.NOTE, slot["category"]
    )


def _read_bookmark(bench: Bench, slot: State) -> State:
    bookmark = _bookmark(bench, slot)
    return {"text": None if bookmark is None else bookmark.getComment()}


def _write_bookmark(bench: Bench, slot: State, state: State) -> None:
    manager = bench.program.getBookmarkManager()
    if state["text"] is None:
        manager.removeBookmark(_bookmark(bench, slot))
    else:
        manager.setBookmark(bench.address(slot["at"]), BookmarkType.NOTE, slot["category"], state["text"])


def _read_tag(bench: Bench, slot: State) -> State:
    return {"present": any(tag.getName() == slot["tag"] for tag in bench.function(slot["function"]).getTags())}


def _write_tag(bench: Bench, slot: State, state: State) -> None:
    function, name = bench.function(slot["function"]), slot["tag"]
    manager = bench.program.getFunctionManager().getFunctionTagManager()
    if manager.getFunctionTag(name) is None:
        marks.set_baseline(bench.program, f"tag {name}", True)
    (function.addTag if state["present"] else function.removeTag)(name)
    if marks.baseline(bench.program, f"tag {name}") and not manager.isTagAssigned(name):
        manager.getFunctionTag(name).delete()
        marks.set_baseline(bench.program, f"tag {name}", None)


def _equate(bench: Bench, slot: State) -> Any:
    return bench.program.getEquateTable().getEquate(bench.address(slot["at"]), slot["operand"], slot["value"])


def _read_equate(bench: Bench, slot: State) -> State:
    equate = _equate(bench, slot)
    return {"equate": None if equate is None else equate.getName()}


def _write_equate(bench: Bench, slot: State, state: State) -> None:
    table, address, name = bench.program.getEquateTable(), bench.address(slot["at"]), state["equate"]
    equate = name and table.getEquate(name)
    if equate and equate.getValue() != slot["value"]:
        raise InputError(f"{name} already stands for {equate.getValue():#x}. Choose another name.")
    if old := _equate(bench, slot):
        old.removeReference(address, slot["operand"])
        if not old.getReferenceCount():  # as Ghidra does
            table.removeEquate(old.getName())
    if name:
        (equate or table.createEquate(name, slot["value"])).addReference(address, slot["operand"])


COMMENT = Kind("comment", _read_comment, _write_comment)
BOOKMARK = Kind("bookmark", _read_bookmark, _write_bookmark)
TAG = Kind("tag", _read_tag, _write_tag)
EQUATE = Kind("equate", _read_equate, _write_equate)


def _unit_start(draft: Draft, stored: str) -> str:
    unit = draft.bench.program.getListing().getCodeUnitContaining(draft.location(stored))
    return draft.bench.stored(unit.getMinAddress())


def plan_comment(draft: Draft, request: State) -> None:
    at, text = _unit_start(draft, request["target"]), request["value"]
    # These are the two kinds that the decompiler shows by default.
    kind = request.get("kind") or ("plate" if draft.bench.flat.getFunctionAt(draft.bench.address(at)) else "pre")
    change = draft.change(COMMENT, {"at": at, "kind": kind}, {"text": text})
    if change.before["text"] not in text:
        change.guard = "This replaces a comment."
    draft.plan.address, draft.plan.settled = at, {"kind": kind}
    draft.describe(f"{'Set' if text else 'Clear'} {kind} comment", change.before["text"], text)


def plan_bookmark(draft: Draft, request: State) -> None:
    slot, text = {"at": _unit_start(draft, request["target"]), "category": request["category"]}, request["value"]
    change = draft.change(BOOKMARK, slot, {"text": None if request["remove"] else text})
    old = change.before["text"] or ""
    if request["remove"] or old not in text:
        change.guard = "This replaces a bookmark."
    draft.describe("Remove bookmark" if request["remove"] else "Bookmark", old, change.after["text"] or "")


def plan_tag(draft: Draft, request: State) -> None:
    draft.function(request["target"])
    name, tag = draft.bench.function(request["target"]).getName(), request["value"]
    change = draft.change(TAG, {"function": request["target"], "tag": tag}, {"present": not request["remove"]})
    if request["remove"]:
        change.guard = "This removes a tag."
        draft.describe(f"Untag {name}", tag, "")
    else:
        draft.describe(f"Tag {name}", "", tag)


def _scalars(instruction: Any) -> Iterator[tuple[int, Any]]:
    for operand in range(instruction.getNumOperands()):
        yield from ((operand, part) for part in instruction.getOpObjects(operand) if isinstance(part, Scalar))


def plan_equate(draft: Draft, request: State) -> None:
    """In the target's instruction if it has the number, and otherwise all through its function."""
    bench, address, name = draft.bench, draft.location(request["target"]), request["value"]
    check_name(name)
    instruction, function = bench.flat.getInstructionContaining(address), bench.flat.getFunctionContaining(address)
    own = [] if instruction is None else [(instruction, *found) for found in _scalars(instruction)]
    if request.get("number") is None and len(own) != 1:
        raise InputError(
            f"The instruction at {bench.shown(address)} has {counted(len(own), 'constant')}. Give `number`."
        )
    number = own[0][2].getValue() if request.get("number") is None else signed(request["number"])

    def holding(places: list[Any]) -> list[Any]:
        return [place for place in places if number in (place[2].getSignedValue(), place[2].getUnsignedValue())]

    places = holding(own)
    if (
        function is not None
        and request.get("number") is not None
        and (not places or address == function.getEntryPoint())
    ):
        body = bench.program.getListing().getInstructions(function.getBody(), True)
        places = holding([(each, *found) for each in body for found in _scalars(each)])
    if not places:
        raise InputError(f"No instruction there has the constant {number:#x}. See the function's disassembly.")
    old = f"{number:#x}"
    for each, operand, scalar in places:
        slot = {"at": bench.stored(each.getMinAddress()), "operand": operand, "value": int(scalar.getValue())}
        change = draft.change(EQUATE, slot, {"equate": name})
        draft.plan.uses.append(stretch("code", slot["at"]))
        if change.before["equate"]:
            change.guard, old = "This replaces a constant's name.", change.before["equate"]
    draft.describe(f"Name a constant in {counted(len(places), 'place')}", old, name)
