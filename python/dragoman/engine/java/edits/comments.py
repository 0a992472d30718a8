"""One of the five comments at an address."""

from dragoman.engine.edit_records import Plan, State
from dragoman.engine.java.compat import COMMENT_TYPES
from dragoman.engine.java.edits.base import Bench
from dragoman.errors import InputError


def plan(bench: Bench, request: State) -> Plan:
    address = bench.address(request["target"])
    unit = bench.program.getListing().getCodeUnitContaining(address)
    if unit is None or address.isExternalAddress():
        raise InputError(f"{bench.shown(address)} is not in the program's memory. Comment on a call to it instead.")
    # These are the two kinds that the decompiler shows by default.
    kind = request.get("kind") or ("plate" if bench.flat.getFunctionAt(address) else "pre")
    slot = {"at": bench.stored(unit.getMinAddress()), "kind": kind}
    before, after = read(bench, slot), {"text": request["value"]}
    if before == after:
        raise InputError(f"The {kind} comment at {bench.shown(address)} is already that.")
    title = f"{'Set' if after['text'] else 'Clear'} {kind} comment"
    planned = Plan("comment", slot, before, after, slot["at"], title, before["text"], after["text"])
    if before["text"] and before["text"] not in after["text"]:
        planned.protected = True
        planned.warnings.append("This replaces a comment.")
    return planned


def read(bench: Bench, slot: State) -> State:
    return {"text": bench.program.getListing().getComment(COMMENT_TYPES[slot["kind"]], bench.address(slot["at"])) or ""}


def write(bench: Bench, slot: State, state: State) -> None:
    bench.program.getListing().setComment(bench.address(slot["at"]), COMMENT_TYPES[slot["kind"]], state["text"] or None)
