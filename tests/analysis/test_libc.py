"""The models of the C library, against what C gives."""

import pytest
from dragoman.analysis import libc


class Machine:
    """A 32-bit process whose memory holds only its arguments."""

    word, language, is_windows = 4, "MIPS", False

    def __init__(self, byte_order, *arguments):
        self.byte_order, self.memory, self.arguments, self.output = byte_order, bytes(16), [], b""
        for argument in arguments:
            self.arguments.append(len(self.memory) if isinstance(argument, bytes) else argument % (1 << 32))
            self.memory += argument + b"\0" if isinstance(argument, bytes) else b""

    def argument(self, index):
        return self.arguments[index]

    def read(self, address, size):
        return self.memory[address : address + size].ljust(size, b"\0")

    def pack(self, number, size):
        return number.to_bytes(size, self.byte_order)

    def say(self, text):
        self.output += text


@pytest.mark.parametrize(
    ("byte_order", "arguments", "printed"),
    [
        ("little", (b"%s-%04d %c%%", b"abc", -42, 65), b"abc--042 A%"),
        ("little", (b"%llx %d", 0, 2, 1, 7), b"100000002 7"),
        ("big", (b"%llx %d", 0, 1, 2, 7), b"100000002 7"),
        ("big", (b"%hhu %zu", 0x1FF, -1), b"255 4294967295"),
        ("little", (b"%*s|%*s|", 3, b"a", -3, b"b"), b"  a|b  |"),
        ("little", (b"%.*s|%.*s", 2, b"abc", -1, b"abc"), b"ab|abc"),
    ],
)
def test_printf(byte_order, arguments, printed):
    machine = Machine(byte_order, *arguments)
    assert (libc.find("printf")(machine), machine.output) == (len(printed), printed)


def test_a_long_string_is_measured_whole():
    assert libc.find("strlen")(Machine("little", b"a" * 100_000)) == 100_000
