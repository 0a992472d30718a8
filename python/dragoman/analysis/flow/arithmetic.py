"""P-code's integer operations on plain numbers."""

from collections.abc import Callable


def to_signed(value: int, size: int) -> int:
    return value - (value >> (8 * size - 1) << 8 * size)


def _overflows(exact: int, size: int) -> bool:
    return not -(1 << 8 * size - 1) <= exact < 1 << 8 * size - 1


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


# Each takes two operands and the first one's size. The caller cuts the result to its own size.
OPERATIONS: dict[str, Callable[[int, int, int], int]] = {
    "COPY": lambda a, b, n: a,
    "ZEXT": lambda a, b, n: a,
    "SEXT": lambda a, b, n: to_signed(a, n),
    "ADD": lambda a, b, n: a + b,
    "SUB": lambda a, b, n: a - b,
    "MULT": lambda a, b, n: a * b,
    "DIV": lambda a, b, n: a // b if b else 0,
    "REM": lambda a, b, n: a % b if b else 0,
    "SDIV": lambda a, b, n: _quotient(to_signed(a, n), to_signed(b, n)),
    "SREM": lambda a, b, n: to_signed(a, n) - _quotient(to_signed(a, n), to_signed(b, n)) * to_signed(b, n),
    "AND": lambda a, b, n: a & b,
    "OR": lambda a, b, n: a | b,
    "XOR": lambda a, b, n: a ^ b,
    "NEGATE": lambda a, b, n: ~a,
    "2COMP": lambda a, b, n: -a,
    "LEFT": lambda a, b, n: a << min(b, 8 * n),
    "RIGHT": lambda a, b, n: a >> min(b, 8 * n),
    "SRIGHT": lambda a, b, n: to_signed(a, n) >> min(b, 8 * n),
    "SUBPIECE": lambda a, b, n: a >> 8 * b,
    "EQUAL": lambda a, b, n: a == b,
    "NOTEQUAL": lambda a, b, n: a != b,
    "LESS": lambda a, b, n: a < b,
    "LESSEQUAL": lambda a, b, n: a <= b,
    "SLESS": lambda a, b, n: to_signed(a, n) < to_signed(b, n),
    "SLESSEQUAL": lambda a, b, n: to_signed(a, n) <= to_signed(b, n),
    "CARRY": lambda a, b, n: (a + b) >> 8 * n,
    "SCARRY": lambda a, b, n: _overflows(to_signed(a, n) + to_signed(b, n), n),
    "SBORROW": lambda a, b, n: _overflows(to_signed(a, n) - to_signed(b, n), n),
    "BOOL_NEGATE": lambda a, b, n: not a,
    "BOOL_AND": lambda a, b, n: a & b,
    "BOOL_OR": lambda a, b, n: a | b,
    "BOOL_XOR": lambda a, b, n: a ^ b,
    "POPCOUNT": lambda a, b, n: a.bit_count(),
    "LZCOUNT": lambda a, b, n: 8 * n - a.bit_length(),
}
