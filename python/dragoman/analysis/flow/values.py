"""Values in static single assignment form. Equal expressions are one object, and flags are folded into comparisons."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dragoman.analysis.flow.arithmetic import OPERATIONS, to_signed

if TYPE_CHECKING:
    from dragoman.analysis.flow.blocks import Block

# The comparison that holds when one does not, with the operands swapped.
OPPOSITES = {"EQUAL": "NOTEQUAL", "NOTEQUAL": "EQUAL", "LESS": "LESSEQUAL", "LESSEQUAL": "LESS",
             "SLESS": "SLESSEQUAL", "SLESSEQUAL": "SLESS"}  # fmt: skip
_TRUTHS = frozenset({*OPPOSITES, "BOOL_NEGATE", "BOOL_AND", "BOOL_OR", "BOOL_XOR", "CARRY", "SCARRY", "SBORROW"})
_COMMUTATIVE = frozenset({"ADD", "MULT", "AND", "OR", "XOR", "EQUAL", "NOTEQUAL", "BOOL_AND", "BOOL_OR", "BOOL_XOR"})
EXTENSIONS = ("ZEXT", "SEXT")
_BYTE_MASKS = {0xFF: 1, 0xFFFF: 2, 0xFFFFFFFF: 4}


class Node:
    """Anything that data flows through. `mask` has a bit for each origin that reaches it, once that is worked out."""

    __slots__ = ("block", "mask", "order", "site", "sources")
    block: Block
    order: int
    site: int
    sources: list[Node]
    mask: int | None


class Value(Node):
    """`op` is a p-code name, or CONST, INPUT, PHI, LOAD, RESULT, IMPORT or UNKNOWN."""

    __slots__ = ("args", "const", "detail", "is_truth", "op", "size")

    def __init__(self, op: str, size: int, args: tuple[Value, ...] = (), detail: Any = None) -> None:
        self.op, self.size, self.args, self.detail = op, size, args, detail
        self.const: int | None = None
        self.is_truth = op in _TRUTHS
        self.mask = None

    @property
    def signed(self) -> int:
        return to_signed(self.const or 0, self.size)

    def __repr__(self) -> str:
        inside = "" if self.op in ("PHI", "RESULT") else ", ".join(map(repr, self.args)) or self.detail
        return f"{self.signed:#x}" if self.const is not None else f"{self.op}{self.size}({inside})"


def bare(value: Value) -> Value:
    """Without changes of width."""
    while value.op in EXTENSIONS or (value.op == "SUBPIECE" and not value.args[1].const):
        value = value.args[0]
    return value


class Values:
    """Makes the values of one function. `site` and `block` say where the instruction at hand is."""

    block: Block

    def __init__(self) -> None:
        self.site = 0
        self.all: list[Value] = []
        self.frame: Value | None = None  # the stack pointer at the entry
        self._known: dict[tuple[Any, ...], Value] = {}
        self._depth = 0

    def fresh(self, op: str, size: int, args: tuple[Value, ...] = (), detail: Any = None) -> Value:
        value = Value(op, size, args, detail)
        value.site, value.block, value.order = self.site, self.block, len(self.all)
        self.all.append(value)
        return value

    def const(self, number: int, size: int) -> Value:
        if (value := self._known.get((number, size))) is None:
            cut = number & (1 << 8 * size) - 1
            if (value := self._known.get((cut, size))) is None:
                value = self._known[cut, size] = self.fresh("CONST", size)
                value.const, value.mask = cut, 0
            self._known[number, size] = value
        return value

    def stack_offset(self, value: Value) -> int | None:
        if value.op == "ADD" and value.args[0] is self.frame and value.args[1].const is not None:
            return value.args[1].signed
        return 0 if value is self.frame else None

    def make(self, op: str, size: int, a: Value, b: Value | None = None) -> Value:
        key = op, size, a, b
        if (value := self._known.get(key)) is None:
            value = self._known[key] = self._simplest(op, size, a, b)
        return value

    def plus(self, value: Value, number: int) -> Value:
        return self.make("ADD", value.size, value, self.const(number, value.size))

    def part(self, value: Value, size: int, skip: int = 0) -> Value:
        """`size` bytes from above the `skip` lowest. What the value lacks is zero."""
        if skip >= value.size:
            return self.const(0, size)
        if skip or size < value.size:
            value = self.make("SUBPIECE", min(size, value.size - skip), value, self.const(skip, 4))
        return value if value.size == size else self.make("ZEXT", size, value)

    def negated(self, truth: Value) -> Value:
        return self.make("BOOL_NEGATE", 1, truth)

    def _simplest(self, op: str, size: int, a: Value, b: Value | None) -> Value:
        if a.const is not None and (b is None or b.const is not None):
            if op == "PIECE" and b is not None:
                return self.const(a.const << 8 * b.size | (b.const or 0), size)
            if op in OPERATIONS:
                return self.const(int(OPERATIONS[op](a.const, (b and b.const) or 0, a.size)), size)
        if b is not None and op in _COMMUTATIVE and b.const is None and (a.const is not None or b.order < a.order):
            return self.make(op, size, b, a)
        rule = _RULES.get(op)
        if rule and self._depth < 40:
            self._depth += 1
            simpler = rule(self, op, size, a, b or a)
            self._depth -= 1
            if simpler is not None:
                return simpler
        value = self.fresh(op, size, (a,) if b is None else (a, b))
        value.is_truth |= op == "ZEXT" and a.is_truth
        return value


def _add(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if b.const is not None and a.op == "ADD" and a.args[1].const is not None:
        return values.plus(a.args[0], b.const + a.args[1].const)
    return a if b.const == 0 else values.make("MULT", size, a, values.const(2, size)) if a is b else None


def _subtract(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    return values.const(0, size) if a is b else None if b.const is None else values.plus(a, -b.const)


def _multiply(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    return a if b.const == 1 else b if b.const == 0 else None


def _shift(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if not b.const:
        return a if b.const == 0 else None
    if op == "LEFT":
        return values.make("MULT", size, a, values.const(1 << min(b.const, 8 * size), size))
    kept = size - b.const // 8
    if b.const % 8 == 0 and kept in (1, 2, 4) and a.op == "MULT" and a.args[1].const == 1 << b.const:
        return values.make("ZEXT" if op == "RIGHT" else "SEXT", size, values.part(a.args[0], kept))
    return None


def _bitwise(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if a is b:
        return values.const(0, size) if op == "XOR" else a
    if b.const == 0:
        return b if op == "AND" else a
    if a.is_truth and (b.is_truth or b.const == 1):
        return values.part(values.make(f"BOOL_{op}", 1, values.part(a, 1), values.part(b, 1)), size)
    if b.const is None:
        return None
    if (offset := values.stack_offset(a)) is not None and values.frame:  # the frame is taken to be aligned
        if op == "AND" and -4096 <= b.signed < 0:
            return values.plus(values.frame, offset & b.signed)
        return values.plus(a, b.const) if op == "OR" and b.const < 64 else None
    if op == "AND" and b.signed == -1:
        return a
    return values.part(values.part(a, _BYTE_MASKS[b.const]), size) if op == "AND" and b.const in _BYTE_MASKS else None


def _extend(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if a.size >= size:
        return values.part(a, size)
    if a.op in (op, "ZEXT"):
        return values.make(a.op, size, a.args[0])
    return values.make("ZEXT", size, a) if op == "SEXT" and a.is_truth else None


def _subpiece(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    skip = b.const or 0
    if not skip and size >= a.size:
        return values.part(a, size)
    if a.op == "SUBPIECE":
        return values.part(a.args[0], size, skip + (a.args[1].const or 0))
    if a.op in EXTENSIONS and (a.op == "ZEXT" or skip + size <= a.args[0].size):
        return values.part(a.args[0], size, skip)
    if a.op == "SEXT" and not skip:
        return values.make("SEXT", size, a.args[0])
    if a.op == "PIECE":
        high, low = a.args
        if skip >= low.size:
            return values.part(high, size, skip - low.size)
        return values.part(low, size, skip) if skip + size <= low.size else None
    if not skip and size >= 4 and a.op in ("ADD", "SUB", "MULT"):
        return values.make(a.op, size, values.part(a.args[0], size), values.part(a.args[1], size))
    return None


def _piece(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if a.op == b.op == "SUBPIECE" and a.args[0] is b.args[0] and a.args[1].const == (b.args[1].const or 0) + b.size:
        return values.part(a.args[0], size, b.args[1].const or 0)
    return values.part(b, size) if a.const == 0 else None


def _equality(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    equal = op == "EQUAL"
    if a is b:
        return values.const(equal, 1)
    if b.const is None:
        sign, overflow = (a, b) if b.op == "SBORROW" else (b, a)
        if overflow.op == "SBORROW" and sign.op == "SLESS" and sign.args[1].const == 0:
            less = values.make("SLESS", 1, *overflow.args)
            return values.negated(less) if equal else less
        return None
    if a.is_truth and b.const < 2:
        return values.part(a, 1) if equal == bool(b.const) else values.negated(values.part(a, 1))
    if a.op in ("ADD", "XOR") and a.args[1].const is not None:
        return values.make(op, 1, a.args[0], values.make("SUB" if a.op == "ADD" else "XOR", a.size, b, a.args[1]))
    return values.make(op, 1, *a.args) if a.op in ("SUB", "XOR") and b.const == 0 else None


def _order(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    """Tests of a truth value, and for zero, as a machine with no flags writes them."""
    truth, number = (a, b) if a.is_truth else (b, a)
    if truth.is_truth and number.const is not None:
        pairs = ((bit, number.const) if truth is a else (number.const, bit) for bit in (0, 1))
        if_false, if_true = (OPERATIONS[op](*pair, a.size) for pair in pairs)
        holds = values.part(truth, 1)
        return values.const(if_true, 1) if if_false == if_true else holds if if_true else values.negated(holds)
    if op == "LESS" and (b.const == 1 or a.const == 0):
        return values.make("EQUAL", 1, a, values.const(0, a.size)) if b.const == 1 else values.make("NOTEQUAL", 1, b, a)
    return None


def _carry(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if not b.const:
        return values.const(0, 1) if b.const == 0 else None
    minus = values.const(-b.const, b.size)
    if op == "CARRY":
        return values.make("LESSEQUAL", 1, minus, a)
    return values.make("SBORROW", 1, a, minus) if op == "SCARRY" else None


def _negate(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if a.op in OPPOSITES:
        return values.make(OPPOSITES[a.op], 1, a.args[1], a.args[0])
    if a.op in ("BOOL_AND", "BOOL_OR"):
        return values.make("BOOL_OR" if a.op == "BOOL_AND" else "BOOL_AND", 1, *map(values.negated, a.args))
    return a.args[0] if a.op == "BOOL_NEGATE" else None


def _logic(values: Values, op: str, size: int, a: Value, b: Value) -> Value | None:
    if op == "BOOL_XOR":
        return _equality(values, "NOTEQUAL", 1, a, b)
    either = op == "BOOL_OR"
    if b.const is not None or a is b:
        return b if bool(b.const) == either else a
    for order, same in ((a, b), (b, a)):
        is_order = order.op.endswith("LESS" if either else "LESSEQUAL")
        if is_order and same is values.make("EQUAL" if either else "NOTEQUAL", 1, *order.args):
            return values.make(f"{order.op}EQUAL" if either else order.op.removesuffix("EQUAL"), 1, *order.args)
    return None


_RULES: dict[str, Callable[[Values, str, int, Value, Value], Value | None]] = {
    "ADD": _add, "SUB": _subtract, "MULT": _multiply, "SUBPIECE": _subpiece, "PIECE": _piece,
    "BOOL_NEGATE": _negate,
    **dict.fromkeys(("LEFT", "RIGHT", "SRIGHT"), _shift),
    **dict.fromkeys(("AND", "OR", "XOR"), _bitwise),
    **dict.fromkeys(("LESS", "LESSEQUAL", "SLESS", "SLESSEQUAL"), _order),
    **dict.fromkeys(EXTENSIONS, _extend),
    **dict.fromkeys(("EQUAL", "NOTEQUAL"), _equality),
    **dict.fromkeys(("CARRY", "SCARRY", "SBORROW"), _carry),
    **dict.fromkeys(("BOOL_AND", "BOOL_OR", "BOOL_XOR"), _logic),
}  # fmt: skip
