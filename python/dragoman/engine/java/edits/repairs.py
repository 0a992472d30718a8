"""Code and functions that analysis missed."""

from itertools import islice
from typing import Any

from ghidra.app.cmd.function import CreateFunctionCmd
from ghidra.program.model.address import AddressSet
from ghidra.program.model.symbol import SourceType
from ghidra.util.task import TaskMonitor

from dragoman.engine.edit_records import State, stretch
from dragoman.engine.java.edits import names, units
from dragoman.engine.java.edits.base import Bench, Draft, Kind, Missing
from dragoman.errors import InputError
from dragoman.text import counted

_SHOWN_INSTRUCTIONS = 12


def _read_body(bench: Bench, slot: State) -> State:
    function = bench.flat.getFunctionAt(bench.address(slot["function"]))
    if function is None:
        return {"body": None}
    stack = [each for each in units.read_references(bench, function.getBody()) if isinstance(each[1], int)]
    return {"body": bench.stored_spans(function.getBody()), "_references": stack}


def _write_body(bench: Bench, slot: State, state: State) -> None:
    manager, entry = bench.program.getFunctionManager(), bench.address(slot["function"])
    function = manager.getFunctionAt(entry)
    if state["body"] is None:
        sources = [function.getSignatureSource(), *(each.getSource() for each in function.getAllVariables())]
        if SourceType.USER_DEFINED in sources:
            raise InputError(f"An analyst has since worked on {function.getName()}. Delete it in Ghidra instead.")
        manager.removeFunction(entry)
    elif function is None:
        manager.createFunction(None, entry, bench.address_set(state["body"]), SourceType.DEFAULT)
    else:
        function.setBody(bench.address_set(state["body"]))
    units.put_references(bench, state.get("_references", []))


BODY = Kind("body", _read_body, _write_body)


def set_body(draft: Draft, entry: Any) -> Any:
    """As far as the flow goes, short of other functions; but one that runs over `entry` gives way."""
    bench, manager = draft.bench, draft.bench.program.getFunctionManager()
    body = AddressSet(CreateFunctionCmd.getFunctionBody(bench.program, entry, TaskMonitor.DUMMY))
    host = manager.getFunctionContaining(entry)
    if host is not None and host.getEntryPoint() == entry:
        body.add(host.getBody())
    for other in list(manager.getFunctionsOverlapping(body)):
        if other != host:
            body.delete(other.getBody())
        elif other.getEntryPoint() != entry:
            if body.contains(other.getEntryPoint()):
                raise InputError(f"This code runs back to the start of {other.getName()}, so it is part of that.")
            rest = bench.stored_spans(other.getBody().subtract(body))
            draft.change(BODY, {"function": bench.stored(other.getEntryPoint())}, {"body": rest})
            draft.plan.warnings.append(f"This takes code away from {other.getName()}.")
    draft.change(BODY, {"function": bench.stored(entry)}, {"body": bench.stored_spans(body)})
    draft.plan.uses += units.claim(draft, body, "code")
    return body


def _listing(bench: Bench, addresses: Any, start: Any) -> str:
    later = addresses.intersectRange(start, addresses.getMaxAddress())
    instructions = bench.program.getListing().getInstructions(later, True)
    lines = [f"{bench.shown(each.getMinAddress())}  {each}" for each in islice(instructions, _SHOWN_INSTRUCTIONS + 1)]
    return "\n".join(lines[:_SHOWN_INSTRUCTIONS] + ["…"] * (len(lines) > _SHOWN_INSTRUCTIONS))


def _code_start(draft: Draft, request: State) -> tuple[Any, bool | None]:
    """A pointer to Thumb code is odd."""
    start, thumb = draft.location(request["target"]), request.get("thumb")
    if start.getOffset() % 2 and draft.bench.program.getRegister("TMode") is not None:
        start, thumb = start.subtract(1), True
    draft.plan.address = draft.bench.stored(start)
    return start, thumb


def plan_disassembly(draft: Draft, request: State) -> None:
    start, thumb = _code_start(draft, request)
    made = units.disassemble(draft, [start], thumb)
    shown = "code" if made.isEmpty() else _listing(draft.bench, made, start)
    draft.describe(f"Disassemble {counted(int(made.getNumAddresses()), 'byte')}", "", shown)


def plan_function(draft: Draft, request: State) -> None:
    bench, (entry, thumb) = draft.bench, _code_start(draft, request)
    if existing := bench.flat.getFunctionAt(entry):
        raise InputError(f"{existing.getName()} already starts at {bench.shown(entry)}.")
    if bench.flat.getInstructionAt(entry) is None and draft.is_coming(code := stretch("code", draft.plan.address)):
        raise Missing(f"There is no code at {bench.shown(entry)}.", code)
    units.disassemble(draft, [entry], thumb)
    body = set_body(draft, entry)
    if request.get("value"):
        names.rename(draft, draft.plan.address, request["value"])
    draft.plan.provides.append(stretch("function", draft.plan.address))
    heading = f"{bench.flat.getFunctionAt(entry).getName()}, {counted(int(body.getNumAddresses()), 'byte')}"
    draft.describe("Create function", "", f"{heading}\n{_listing(bench, body, entry)}")
