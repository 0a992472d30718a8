"""Common C library calls, carried out on an emulated memory. None of them touches the host."""

import re
from collections.abc import Callable
from functools import cache
from typing import Literal, Protocol

from dragoman.analysis import formats
from dragoman.analysis.flow.arithmetic import to_signed
from dragoman.knowledge.apis import usual_name

LONGEST = 1 << 24  # bytes in one call
_FIRST_READ = 64  # of a string
_WIDEST = 1 << 16  # of one field that is printed


class Stop(Exception):
    """The emulated code cannot go on. The message says why."""


class Exit(Stop):
    """It has ended the process."""


class Process(Protocol):
    word: int
    byte_order: Literal["big", "little"]
    language: str
    is_windows: bool

    def argument(self, index: int) -> int: ...
    def read(self, address: int, size: int) -> bytes: ...
    def write(self, address: int, data: bytes) -> None: ...
    def allocate(self, size: int) -> int: ...
    def say(self, text: bytes) -> None: ...
    def pack(self, number: int, size: int) -> bytes: ...


Library = Callable[[Process], int]


def text_at(process: Process, address: int, most: int = LONGEST) -> bytes:
    found = bytearray()
    while len(found) < most:
        size = min(max(len(found), _FIRST_READ), most - len(found))
        part, ended, _ = process.read(address + len(found), size).partition(b"\0")
        found += part
        if ended:
            break
    return bytes(found)


def _text(process: Process, index: int, most: int = LONGEST) -> bytes:
    return text_at(process, process.argument(index), most)


def _size(process: Process, index: int) -> int:
    return _checked(process.argument(index))


def _checked(size: int) -> int:
    if size > LONGEST:
        raise Stop(f"a library call was given a size of {size:#x}")
    return size


def _put(process: Process, data: bytes, skip: int = 0) -> int:
    process.write(process.argument(0) + skip, data)
    return process.argument(0)


def _order(first: bytes, second: bytes) -> int:
    return next((a - b for a, b in zip(first + b"\0", second + b"\0", strict=False) if a != b), 0)


def _found(process: Process, index: int) -> int:
    return process.argument(0) + index if index >= 0 else 0


def _character(process: Process, index: int = 0) -> bytes:
    return bytes([process.argument(index) & 0xFF])


def _new(process: Process, data: bytes, size: int = 0) -> int:
    address = process.allocate(max(size, len(data)))
    process.write(address, data)
    return address


def _span(process: Process, inside: bool) -> int:
    text, among = _text(process, 0), _text(process, 1)
    return next((index for index, byte in enumerate(text) if (byte in among) != inside), len(text))


def _number(process: Process, has_base: bool) -> int:
    text, base = _text(process, 0), process.argument(2) & 0xFF if has_base else 10
    match = re.match(rb"\s*([-+]?)(0[xX](?=[0-9a-fA-F]))?" if base in (0, 16) else rb"\s*([-+]?)()", text)
    assert match
    base = base or (16 if match[2] else 8 if text[match.end() :].startswith(b"0") else 10)
    allowed = b"0123456789abcdefghijklmnopqrstuvwxyz"[: base if 2 <= base <= 36 else 0]
    rest = text[match.end() :].lower()[:128]
    digits = rest[: len(rest) - len(rest.lstrip(allowed))]
    if has_base and process.argument(1):
        end = process.argument(0) + (match.end() + len(digits) if digits else 0)
        process.write(process.argument(1), process.pack(end, process.word))
    return int(match[1] + digits, base) if digits else 0


def formatted(process: Process, at: int, argument: Callable[[int], int]) -> bytes:
    """What printf makes of the format in argument `at`."""
    position, text = at + 1, bytearray()
    for conversion in formats.conversions(_text(process, at)):
        text += conversion.before
        if not conversion.letter:
            continue
        if conversion.width == "*":
            width, position = _as_int(argument(position)), position + 1
            conversion = conversion._replace(flags=conversion.flags + "-" * (width < 0), width=str(abs(width)))
        if conversion.precision == "*":
            precision, position = _as_int(argument(position)), position + 1
            conversion = conversion._replace(precision=None if precision < 0 else str(precision))
        index, position = formats.next_position(
            position, conversion, process.word, process.language, process.is_windows
        )
        words = b"".join(process.pack(argument(n), process.word) for n in range(index, position))
        text += _printed(process, conversion, int.from_bytes(words, process.byte_order))
        _checked(len(text))
    return bytes(text)


def _as_int(word: int) -> int:
    return to_signed(word & 0xFFFFFFFF, 4)


def _printed(process: Process, conversion: formats.Conversion, value: int) -> bytes:
    letter, shape = conversion.letter, "%" + conversion.flags.replace("'", "")
    if conversion.width:
        shape += str(min(int(conversion.width), _WIDEST))
    if conversion.precision is not None:
        shape += f".{min(int(conversion.precision), LONGEST if letter == 's' else _WIDEST)}"
    if letter == "s":
        return f"{shape}s".encode() % (text_at(process, value) if value else b"(null)")
    if letter == "c":
        return f"{shape}c".encode() % (value & 0xFF)
    if letter not in "diuxXo":
        return b"%#x" % value if letter == "p" else b"?"
    sizes = {"hh": 1, "h": 2, "l": 4 if process.is_windows else process.word, "z": process.word, "t": process.word}
    size = 8 if conversion.is_long_long else sizes.get(conversion.length, 4)
    value %= 256**size
    return f"{shape}{letter}".encode() % (to_signed(value, size) if letter in "di" else value)


def _printer(at: int, listed: bool = False, to: int | None = None, limit: int | None = None) -> Library:
    """`listed` is for Windows, whose va_list, two arguments after the format, is a plain pointer."""

    def call(process: Process) -> int:
        def from_list(index: int) -> int:
            address = process.argument(at + 2) + (index - at - 1) * process.word
            return int.from_bytes(process.read(address, process.word), "little")

        text = formatted(process, at, from_list if listed else process.argument)
        if to is None:
            process.say(text)
        elif room := len(text) + 1 if limit is None else process.argument(limit):
            process.write(process.argument(to), text[: room - 1] + b"\0")
        return len(text)

    return call


def _said(process: Process, text: bytes, result: int) -> int:
    process.say(text)
    return result


def _ends(kind: type[Stop], reason: str) -> Library:
    def call(process: Process) -> int:
        raise kind(reason)

    return call


def _table(entry: Callable[[bytes], int], size: int) -> Library:
    """glibc's <ctype.h> indexes tables from -128 to 255."""

    def call(process: Process) -> int:
        entries = b"".join(process.pack(entry(bytes([code & 0xFF])), size) for code in range(-128, 256))
        return _new(process, process.pack(_new(process, entries) + 128 * size, process.word))

    return call


_CLASSES: dict[str, Callable[[bytes], bool]] = {
    "upper": bytes.isupper, "lower": bytes.islower, "alpha": bytes.isalpha, "digit": bytes.isdigit,
    "xdigit": lambda c: c in b"0123456789abcdefABCDEF", "space": bytes.isspace, "print": lambda c: b" " <= c <= b"~",
    "graph": lambda c: b"!" <= c <= b"~", "blank": lambda c: c in b" \t", "cntrl": lambda c: c < b" " or c == b"\x7f",
    "punct": lambda c: b"!" <= c <= b"~" and not c.isalnum(), "alnum": bytes.isalnum,
}  # fmt: skip


def _class_table(process: Process) -> int:
    def entry(character: bytes) -> int:  # the bits are in network order on every machine
        bits = sum(holds(character) << bit for bit, holds in enumerate(_CLASSES.values()))
        return int.from_bytes(process.pack(bits, 2))

    return _table(entry, 2)(process)


def _tests(holds: Callable[[bytes], bool]) -> Library:
    return lambda p: holds(_character(p))


_MODELS: dict[str, Library] = {
    "memcpy memmove aeabi_memcpy aeabi_memcpy4 aeabi_memcpy8 aeabi_memmove":
        lambda p: _put(p, p.read(p.argument(1), _size(p, 2))),
    "memset": lambda p: _put(p, _character(p, 1) * _size(p, 2)),
    "aeabi_memset aeabi_memset4 aeabi_memset8": lambda p: _put(p, _character(p, 2) * _size(p, 1)),
    "bzero explicit_bzero aeabi_memclr aeabi_memclr4 aeabi_memclr8": lambda p: _put(p, bytes(_size(p, 1))),
    "strcpy lstrcpy": lambda p: _put(p, _text(p, 1) + b"\0"),
    "stpcpy": lambda p: len(text := _text(p, 1)) + _put(p, text + b"\0"),
    "strncpy": lambda p: _put(p, _text(p, 1, _size(p, 2)).ljust(_size(p, 2), b"\0")),
    "strcat lstrcat": lambda p: _put(p, _text(p, 1) + b"\0", len(_text(p, 0))),
    "strncat": lambda p: _put(p, _text(p, 1, _size(p, 2)) + b"\0", len(_text(p, 0))),
    "strlen lstrlen": lambda p: len(_text(p, 0)),
    "strnlen": lambda p: len(_text(p, 0, min(p.argument(1), LONGEST))),
    "strcmp lstrcmp": lambda p: _order(_text(p, 0), _text(p, 1)),
    "strncmp": lambda p: _order(_text(p, 0)[: p.argument(2)], _text(p, 1)[: p.argument(2)]),
    "strcasecmp stricmp": lambda p: _order(_text(p, 0).lower(), _text(p, 1).lower()),
    "strncasecmp strnicmp":
        lambda p: _order(_text(p, 0).lower()[: p.argument(2)], _text(p, 1).lower()[: p.argument(2)]),
    "memcmp bcmp": lambda p: _order(p.read(p.argument(0), _size(p, 2)), p.read(p.argument(1), _size(p, 2))),
    "strchr index": lambda p: _found(p, (_text(p, 0) + b"\0").find(_character(p, 1))),
    "strrchr rindex": lambda p: _found(p, (_text(p, 0) + b"\0").rfind(_character(p, 1))),
    "memchr": lambda p: _found(p, p.read(p.argument(0), _size(p, 2)).find(_character(p, 1))),
    "strstr": lambda p: _found(p, _text(p, 0).find(_text(p, 1))),
    "strspn": lambda p: _span(p, True),
    "strcspn": lambda p: _span(p, False),
    "strpbrk": lambda p: _found(p, at if (at := _span(p, False)) < len(_text(p, 0)) else -1),
    "strdup": lambda p: _new(p, _text(p, 0) + b"\0"),
    "strndup": lambda p: _new(p, _text(p, 0)[: p.argument(1)] + b"\0"),
    "malloc Znwm Znwj Znam Znaj operator.new operator.new[]": lambda p: p.allocate(_size(p, 0)),
    "calloc": lambda p: p.allocate(_checked(p.argument(0) * p.argument(1))),
    "realloc": lambda p: _new(p, p.read(p.argument(0), _size(p, 1)) if p.argument(0) else b"", _size(p, 1)),
    "LocalAlloc GlobalAlloc VirtualAlloc mmap": lambda p: p.allocate(_size(p, 1)),
    "HeapAlloc": lambda p: p.allocate(_size(p, 2)),
    "free HeapFree LocalFree operator.delete operator.delete[] fflush acrt_iob_func GetProcessHeap": lambda p: 0,
    "errno_location errno": lambda p: p.allocate(8),
    "atoi atol atoll": lambda p: _number(p, False),
    "strtol strtoul strtoll strtoull": lambda p: _number(p, True),
    "abs": lambda p: abs(_as_int(p.argument(0))),
    "toupper": lambda p: _character(p).upper()[0],
    "tolower": lambda p: _character(p).lower()[0],
    "ctype_b_loc": _class_table,
    "ctype_toupper_loc": _table(lambda character: character.upper()[0], 4),
    "ctype_tolower_loc": _table(lambda character: character.lower()[0], 4),
    **{f"is{name}": _tests(holds) for name, holds in _CLASSES.items()},
    "htonl ntohl": lambda p: int.from_bytes(p.pack(p.argument(0), 4)),
    "htons ntohs": lambda p: int.from_bytes(p.pack(p.argument(0), 2)),
    "puts": lambda p: _said(p, _text(p, 0) + b"\n", 1),
    "fputs": lambda p: _said(p, _text(p, 0), 1),
    "putchar putc fputc": lambda p: _said(p, _character(p), p.argument(0) & 0xFF),
    "fwrite": lambda p: _said(p, p.read(p.argument(0), _checked(p.argument(1) * p.argument(2))), p.argument(2)),
    "write": lambda p: _said(p, p.read(p.argument(1), _size(p, 2)), p.argument(2)),
    "printf": _printer(0),
    "fprintf printf_chk": _printer(1),
    "fprintf_chk": _printer(2),
    "sprintf wsprintf": _printer(1, to=0),
    "sprintf_chk": _printer(3, to=0),
    "snprintf": _printer(2, to=0, limit=1),
    "snprintf_chk": _printer(4, to=0, limit=1),
    "stdio_common_vfprintf": _printer(2, listed=True),
    "stdio_common_vsprintf": _printer(3, listed=True, to=1, limit=2),
    "exit Exit ExitProcess quick_exit": _ends(Exit, "it called exit"),
    "abort assert_fail": _ends(Exit, "it called abort"),
    "stack_chk_fail": _ends(Stop, "it overwrote its stack canary"),
}  # fmt: skip
MODELS = {name: model for names, model in _MODELS.items() for name in names.split()}


@cache
def find(name: str) -> Library | None:
    """Wide-character and "secure" variants differ from the calls that they are named after."""
    plain = name.strip("_").partition("@")[0]
    usual = None if re.search(r"(^w|W$|_s$)", plain) else usual_name(name)
    return next((MODELS[form] for form in (plain, re.sub("_chk$|A$", "", plain), usual) if form in MODELS), None)
