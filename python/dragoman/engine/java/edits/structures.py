"""Recovers a structure from how a pointer is used, in its function and in those that it is passed to."""

from collections import deque
from typing import Any, NamedTuple

from ghidra.program.model import data
from ghidra.program.model.pcode import PcodeOp

from dragoman.engine.ctext import Definition, render, short_name
from dragoman.engine.edit_records import Claim, State
from dragoman.engine.java.edits import datatypes, declarations, variable_plans, variables
from dragoman.engine.java.edits.base import Bench, Draft, check_name
from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.text import counted

_MOST_FUNCTIONS = 40
_DEEPEST = 3
_LARGEST = 0x10000
_SAME_VALUE = (PcodeOp.COPY, PcodeOp.CAST, PcodeOp.MULTIEQUAL, PcodeOp.INDIRECT)


class _Visit(NamedTuple):
    function: Any
    symbol: Any
    offset: int  # of the pointer into the structure
    depth: int


def _constant(varnode: Any) -> int | None:
    if not varnode.isConstant():
        return None
    half = 1 << (8 * varnode.getSize() - 1)
    return (int(varnode.getOffset()) + half) % (2 * half) - half


def _moved_by(operation: Any, pointer: Any) -> int | None:
    """How far an operation moves the pointer, if its result is one."""
    code, inputs = operation.getOpcode(), operation.getInputs()
    if code in _SAME_VALUE:
        return 0
    if code not in (PcodeOp.INT_ADD, PcodeOp.PTRSUB, PcodeOp.PTRADD) or operation.getSlot(pointer) != 0:
        return None
    step = _constant(inputs[1])
    return None if step is None else step * (int(inputs[2].getOffset()) if code == PcodeOp.PTRADD else 1)


def _value_type(varnode: Any) -> Any:
    """The most telling type that a loaded or stored value has on either side of a cast."""
    near = [varnode]
    if (source := varnode.getDef()) is not None and source.getOpcode() == PcodeOp.CAST:
        near.insert(0, source.getInput(0))
    near += [use.getOutput() for use in varnode.getDescendants() if use.getOpcode() == PcodeOp.CAST]
    types = [each.getHigh().getDataType() for each in near if each.getHigh() is not None]
    plain_types = (data.BuiltInDataType, data.Pointer, data.TypeDef, data.Enum)
    types = [each for each in types if isinstance(each, plain_types) and each.getLength() == varnode.getSize()]
    return max(types, key=_rank, default=data.Undefined.getUndefinedDataType(varnode.getSize()))


def _rank(data_type: Any) -> int:
    if isinstance(data_type, data.Pointer):
        return 2 + (data_type.getDataType() is not None and not data.Undefined.isUndefined(data_type.getDataType()))
    return int(not data.Undefined.isUndefined(data_type))


class _Survey:
    def __init__(self, bench: Bench, function: Any, symbol: Any) -> None:
        self.fields: dict[int, Any] = {}
        self.users: list[_Visit] = []  # the callees that read the structure from its start
        self._bench = bench
        self._seen = {(int(function.getID()), int(symbol.getCategoryIndex()) if symbol.isParameter() else -1)}
        self._waiting = deque([_Visit(function, symbol, 0, 0)])
        while self._waiting:
            self._follow(self._waiting.popleft())

    def _follow(self, visit: _Visit) -> None:
        high = visit.symbol.getHighVariable()
        waiting = deque((each, visit.offset) for each in (high.getInstances() if high is not None else ()))
        seen, touched = {each.getUniqueId() for each, _ in waiting}, set()
        while waiting:
            pointer, offset = waiting.popleft()
            for operation in pointer.getDescendants():
                code, output, slot = operation.getOpcode(), operation.getOutput(), operation.getSlot(pointer)
                if code in (PcodeOp.LOAD, PcodeOp.STORE) and slot == 1:
                    self._note(offset, _value_type(output if code == PcodeOp.LOAD else operation.getInput(2)))
                    touched.add(offset)
                elif code == PcodeOp.CALL and visit.depth < _DEEPEST:
                    self._enter(operation, slot - 1, offset, visit.depth + 1)
                elif (step := _moved_by(operation, pointer)) is not None and output.getUniqueId() not in seen:
                    seen.add(output.getUniqueId())
                    waiting += [(output, offset + step)] if 0 <= offset + step < _LARGEST else []
        if visit.depth and not visit.offset and touched - {0}:
            self.users.append(visit)

    def _note(self, offset: int, data_type: Any) -> None:
        # Of two widths the narrower is the field, since compilers clear and copy neighbours together.
        known = self.fields.setdefault(offset, data_type)
        self.fields[offset] = max(known, data_type, key=lambda each: (-each.getLength(), _rank(each)))

    def _enter(self, call: Any, index: int, offset: int, depth: int) -> None:
        callee = self._bench.flat.getFunctionAt(call.getInput(0).getAddress())
        callee = callee and (callee.getThunkedFunction(True) or callee)
        if callee is None or callee.isExternal() or len(self._seen) >= _MOST_FUNCTIONS:
            return
        if (key := (int(callee.getID()), index)) in self._seen:
            return
        self._seen.add(key)
        try:
            symbols = self._bench.high_function(callee).getLocalSymbolMap()
        except Cancelled:
            raise
        except DragomanError:
            return
        if 0 <= index < symbols.getNumParams():
            self._waiting.append(_Visit(callee, symbols.getParamSymbol(index), offset, depth))

    def definition(self) -> Definition:
        fields, offsets = [], sorted(self.fields)
        for offset, following in zip(offsets, [*offsets[1:], 2 * _LARGEST], strict=True):
            own = self.fields[offset]
            if offset + own.getLength() > following:
                own = data.Undefined.getUndefinedDataType(following - offset)
            fields.append({"name": f"field_{offset:#x}", "type": datatypes.plain(own), "offset": offset})
        return {"kind": "struct", "fields": fields}


def _unused_name(draft: Draft, stem: str) -> str:
    names = (stem + f"_{number}" * (number > 1) for number in range(1, 1 << 30))
    return next(
        name for name in names if not datatypes.find(draft.bench, name) and not draft.is_coming(Claim(f"type {name}"))
    )


def plan_recovery(draft: Draft, request: State) -> None:
    """`value` names the structure; or it is the whole definition, once the analyst has corrected it."""
    bench, text = draft.bench, request.get("value", "")
    function, symbol = variable_plans.find_variable(draft, request)
    if symbol.isGlobal() or symbol.getSize() != bench.program.getDefaultPointerSize():
        raise InputError(f"{symbol.getName()} is not a local pointer. Give a parameter or variable that is one.")
    survey = _Survey(bench, function, symbol)
    if "{" not in text:
        if not set(survey.fields) - {0}:
            raise InputError(f"No field is reached through {symbol.getName()}. Try another variable, or a caller's.")
        name = text.removeprefix("struct ").strip(" *") or _unused_name(draft, f"struct_{function.getName()}")
        check_name(name)
        if datatypes.find(bench, name):
            raise InputError(f"There is already a type {name}. Choose another name, or use the op retype.")
        text = render.definition(name, survey.definition())
    _, defined = declarations.declare(draft, text)
    path = next((path for path in reversed(defined) if defined[path]["kind"] == "struct"), "")
    if not path:
        raise InputError("The text defines no new struct.")
    pointer = datatypes.build(bench, {"pointer": path})
    old = render.declaration(datatypes.plain(symbol.getDataType()), symbol.getName())
    draft.plan.settled = {"place": variables.place_of(symbol), "value": text}
    variable_plans.retype(draft, function, symbol, pointer)
    retyped = [f"{short_name(path)} *{symbol.getName()} in {function.getName()}"]
    for visit in survey.users:
        if visit.function.getSignatureSource().name() == "DEFAULT" and visit.symbol.getSize() == symbol.getSize():
            variable_plans.retype(draft, visit.function, visit.symbol, pointer)
            retyped.append(f"{short_name(path)} *{visit.symbol.getName()} in {visit.function.getName()}")
    title = f"Recover struct {short_name(path)}, used in {counted(len(retyped), 'function')}"
    draft.describe(title, old, "\n".join([render.definitions(defined), *retyped]))
