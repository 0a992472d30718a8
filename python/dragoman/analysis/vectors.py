"""Vector instructions that compilers use in simple loops, and that Ghidra's p-code leaves undefined."""

from collections.abc import Callable

from dragoman.analysis.flow.arithmetic import to_signed

# Takes the operands, and the sizes of the first of them and of the result.
Operation = Callable[[list[int], int, int], int]


def _lanes(value: int, size: int, width: int, signed: bool = False) -> list[int]:
    lanes = [value >> 8 * at & (1 << 8 * width) - 1 for at in range(0, size, width)]
    return [to_signed(lane, width) for lane in lanes] if signed else lanes


def _joined(lanes: list[int], width: int) -> int:
    return sum((lane & (1 << 8 * width) - 1) << 8 * width * index for index, lane in enumerate(lanes))


def _paired(combine: Callable[[int, int], int], width: int = 0, signed: bool = False) -> Operation:
    """With no `width`, the third operand gives it, as on ARM."""

    def run(x: list[int], size: int, out: int) -> int:
        own = width or x[2]
        return _joined(
            list(map(combine, _lanes(x[0], size, own, signed), _lanes(x[1], size, own, signed), strict=False)), own
        )

    return run


def _shuffled_words(first: int) -> Operation:
    def run(x: list[int], size: int, out: int) -> int:
        words = _lanes(x[1], 16, 2)
        words[first : first + 4] = [words[first + (x[2] >> shift & 3)] for shift in (0, 2, 4, 6)]
        return _joined(words, 2)

    return run


def _widened(narrow: int, wide: int, signed: bool) -> Operation:
    return lambda x, size, out: _joined(_lanes(x[1], out * narrow // wide, narrow, signed), wide)


def _packed(width: int, low: int, high: int) -> Operation:
    def run(x: list[int], size: int, out: int) -> int:
        lanes = [*_lanes(x[0], size, width, True), *_lanes(x[1], size, width, True)]
        return _joined([min(max(lane, low), high) for lane in lanes], width // 2)

    return run


def _shuffled_bytes(x: list[int], size: int, out: int) -> int:
    table = _lanes(x[0], size, 1)
    return _joined([0 if index & 0x80 else table[index % size] for index in _lanes(x[1], size, 1)], 1)


_WIDTHS = {"b": 1, "w": 2, "d": 4, "q": 8}
OPERATIONS: dict[str, Operation] = {
    "pshuflw": _shuffled_words(0),
    "pshufhw": _shuffled_words(4),
    "pshufb": _shuffled_bytes,
    "psllw": lambda x, size, out: _joined([lane << min(x[1], 16) for lane in _lanes(x[0], size, 2)], 2),
    "psraw": lambda x, size, out: _joined([lane >> min(x[1], 16) for lane in _lanes(x[0], size, 2, True)], 2),
    "pmulld": _paired(int.__mul__, 4),
    "pmulhuw": _paired(lambda a, b: a * b >> 16, 2),
    "pmulhw": _paired(lambda a, b: a * b >> 16, 2, True),
    "paddusb": _paired(lambda a, b: min(a + b, 255), 1),
    "psubusb": _paired(lambda a, b: max(a - b, 0), 1),
    "packuswb": _packed(2, 0, 255),
    "packsswb": _packed(2, -128, 127),
    "packssdw": _packed(4, -32768, 32767),
    "packusdw": _packed(4, 0, 65535),
    **{
        f"pmov{kind}x{a}{b}": _widened(_WIDTHS[a], _WIDTHS[b], kind == "s")
        for kind in "sz"
        for a in "bwd"
        for b in "wdq"
    },
    "VectorAdd": _paired(int.__add__),
    "VectorSub": _paired(int.__sub__),
    "VectorMultiply": _paired(int.__mul__),
    "VectorCompareEqual": _paired(lambda a, b: -(a == b)),
    "VectorBitwiseSelect": lambda x, size, out: x[0] & x[1] | ~x[0] & x[2],
    "VectorCopyNarrow": lambda x, size, out: _joined(_lanes(x[0], size, x[1]), x[1] // 2),
    "VectorCopyLong": lambda x, size, out: _joined(_lanes(x[0], size, x[1], not x[2]), 2 * x[1]),
}


def compute(name: str, operands: list[tuple[int, int]], size: int) -> int | None:
    """Each operand is a value and its size. None for an operation, or a form of one, that is not known."""
    is_widening = name in ("VectorAdd", "VectorSub", "VectorMultiply") and {operands[0][1], operands[1][1]} != {size}
    if name not in OPERATIONS or is_widening:
        return None
    return OPERATIONS[name]([value for value, _ in operands], operands[0][1], size) & (1 << 8 * size) - 1
