"""What a program's headers and imports say about its hardening. The headers are read from the loaded image."""

import struct
from typing import Any

from dragoman.facts.file import Facts

Mitigation = dict[str, str]

_PT_DYNAMIC, _PT_INTERP, _PT_GNU_STACK, _PT_GNU_RELRO, _PT_GNU_PROPERTY = 2, 3, 0x6474E551, 0x6474E552, 0x6474E553
_DT_BIND_NOW, _DT_FLAGS, _DT_FLAGS_1 = 24, 30, 0x6FFFFFFB
_X86_FEATURES, _AARCH64_FEATURES = 0xC0000002, 0xC0000000
_LOAD_CONFIG, CLR_HEADER = 10, 14
_CANARY_NAMES = (
    "stack_chk_fail",
    "stack_chk_guard",
    "stack_chk_fail_local",
    "security_check_cookie",
    "security_cookie",
)


def mitigations(facts: Facts) -> list[Mitigation]:
    base = facts.addresses.key(0, facts.about["image_base"])
    names = {name.strip("_@4") for name in facts.column("SELECT name FROM symbols WHERE name GLOB '[_@]*'")}
    reader = {b"\x7fE": _elf, b"MZ": _pe, b"\xcf\xfa": _macho, b"\xce\xfa": _macho}.get(facts.read(base, 2))
    try:
        found = reader(facts, base, names) if reader else None
    except struct.error:
        found = None
    unread = "no ELF, PE or Mach-O header can be read in the loaded image"
    return found or [_row(name, None, unread) for name in ("NX", "PIE", "RELRO", "Canary", "CFG")]


def _row(name: str, state: Any, detail: str) -> Mitigation:
    shown = state if isinstance(state, str) else "unknown" if state is None else "yes" if state else "no"
    return {"name": name, "state": shown, "detail": detail}


def _unpack(facts: Facts, layout: str, address: int) -> tuple[Any, ...]:
    layout = (">" if facts.about["big_endian"] else "<") + layout
    return struct.unpack(layout, facts.read(address, struct.calcsize(layout)))


def _by_symbols(facts: Facts, names: set[str]) -> list[Mitigation]:
    """With no imports, as in a stripped static program, a missing name proves nothing."""
    absent = False if facts.value("SELECT 1 FROM symbols WHERE kind = 'import'") else None
    canary = next((name for name in _CANARY_NAMES if name in names), None)
    fortified = sorted(name.removesuffix("_chk") for name in names if name.endswith("_chk"))
    return [
        _row("Canary", bool(canary) or absent, f"uses __{canary}" if canary else "no stack-check symbol"),
        _row("Fortify", bool(fortified) or absent, ", ".join(fortified[:8]) or "no checked library calls"),
    ]


def _elf(facts: Facts, base: int, names: set[str]) -> list[Mitigation]:
    wide = facts.read(base + 4, 1) == b"\2"
    kind, table, size, count = _unpack(facts, "16xH14xQ14xHH" if wide else "16xH10xI10xHH", base)
    segments, loads = {}, []
    for index in range(count):
        fields = _unpack(facts, "II8xQ8xQ" if wide else "I4xI4xI4xI", base + table + index * size)
        segment, flags, address, length = fields if wide else (fields[0], fields[3], *fields[1:3])
        segments[segment] = flags, address, length
        loads += [address] * (segment == 1)

    def content(segment: int, layout: str) -> list[tuple[int, ...]]:
        _, address, length = segments.get(segment, (0, 0, 0))
        data = facts.read(base - min(loads, default=0) + address, min(length, 1 << 16))
        layout = (">" if facts.about["big_endian"] else "<") + layout
        return list(struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)]))

    dynamic = {entry[0]: entry[1] for entry in content(_PT_DYNAMIC, "QQ" if wide else "II")}
    now = _DT_BIND_NOW in dynamic or dynamic.get(_DT_FLAGS, 0) & 8 or dynamic.get(_DT_FLAGS_1, 0) & 1
    relro = _PT_GNU_RELRO in segments and (bool(now or not dynamic) or "partial")
    words = [word for (word,) in content(_PT_GNU_PROPERTY, "I")]
    marker = _X86_FEATURES if facts.about["language"].startswith("x86") else _AARCH64_FEATURES
    guarded = any(word == marker and features & 1 for word, features in zip(words, words[2:], strict=False))
    stack = segments.get(_PT_GNU_STACK)
    program = _PT_INTERP in segments or dynamic.get(_DT_FLAGS_1, 0) & 0x8000000
    return [
        _row(
            "NX",
            bool(stack and not stack[0] & 1),
            "no PT_GNU_STACK" if not stack else f"the stack is {'' if stack[0] & 1 else 'not '}executable",
        ),
        _row(
            "PIE", kind == 3, "fixed address" if kind != 3 else "position independent" if program else "shared library"
        ),
        _row(
            "RELRO",
            relro,
            {
                True: "relocations are read-only",
                "partial": "lazy binding leaves the GOT writable",
                False: "no PT_GNU_RELRO",
            }[relro],
        ),
        *_by_symbols(facts, names),
        _row(
            "CFG",
            guarded or "cfi_check" in names,
            "indirect branches are checked" if guarded or "cfi_check" in names else "no IBT, BTI or CFI mark",
        ),
    ]


def pe_directory(facts: Facts, index: int) -> int | None:
    """The address of one of a PE's data directories, if it has that."""
    base = facts.addresses.key(0, facts.about["image_base"])
    try:
        magic, header = _unpack(facts, "2s58xI", base)
        if magic != b"MZ" or facts.read(base + header, 4) != b"PE\0\0":
            return None
        table = base + header + 24 + (112 if _unpack(facts, "H", base + header + 24) == (0x20B,) else 96)
        (count,), (offset,) = _unpack(facts, "I", table - 4), _unpack(facts, "I", table + 8 * index)
    except struct.error:
        return None
    return base + offset if offset and index < count else None


def _pe(facts: Facts, base: int, names: set[str]) -> list[Mitigation] | None:
    (header,) = _unpack(facts, "60xI", base)
    signature, file_flags, magic, flags = _unpack(facts, "4s18xHH68xH", base + header)
    if signature != b"PE\0\0":
        return None
    canary, fortify = _by_symbols(facts, names)
    config = pe_directory(facts, _LOAD_CONFIG)
    layout = "I84xQ" if magic == 0x20B else "I56xI"
    size, cookie = _unpack(facts, layout, config) if config and len(facts.read(config, 96)) == 96 else (0, 0)
    if cookie and size >= struct.calcsize("<" + layout):
        canary = _row("Canary", True, "the load configuration has a security cookie")
    elif canary["state"] == "no":  # MinGW links its check statically
        message = facts.value("SELECT 1 FROM globals WHERE text LIKE '%stack smashing detected%'")
        canary = _row("Canary", bool(message), "has the stack-check message" if message else "no security cookie")
    movable = flags & 0x40 and not file_flags & 1
    return [
        _row("NX", bool(flags & 0x100), f"NX_COMPAT is {'set' if flags & 0x100 else 'not set'}"),
        _row("PIE", bool(movable), "fixed address" if not movable else "ASLR" + ", high entropy" * bool(flags & 0x20)),
        canary,
        *([fortify] if fortify["state"] == "yes" else []),
        _row("CFG", bool(flags & 0x4000), f"GUARD_CF is {'set' if flags & 0x4000 else 'not set'}"),
    ]


def _macho(facts: Facts, base: int, names: set[str]) -> list[Mitigation]:
    kind, flags = _unpack(facts, "12xI8xI", base)
    movable = bool(flags & 0x200000) or kind != 2
    return [
        _row("NX", not flags & 0x20000, f"the stack is {'' if flags & 0x20000 else 'not '}executable"),
        _row("PIE", movable, "position independent" if movable else "fixed address"),
        *_by_symbols(facts, names),
    ]
