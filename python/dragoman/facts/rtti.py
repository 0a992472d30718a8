"""Reads C++ run-time type information, Itanium's and MSVC's, which stripping leaves in place."""

import re

from dragoman.addresses import signed
from dragoman.facts.file import Facts

_ITANIUM_NAME = re.compile(rb"\*?((?:\d+[A-Za-z_]|N[\dS]|St\d|Z)[\w$.]*)\0")
_MSVC_NAME = re.compile(rb"\.\?A[UV]([!-~]+)@@\0")
_BUILT_IN = {
    "v": "void", "b": "bool", "c": "char", "h": "unsigned char", "w": "wchar_t", "s": "short", "t": "unsigned short",
    "i": "int", "j": "unsigned int", "l": "long", "m": "unsigned long", "f": "float", "d": "double",
}  # fmt: skip
_LONGEST_NAME = 1024
_MOST_BASES = 256
_DEEPEST_HIERARCHY = 64


class ClassReader:
    """Collects classes, by the address of their type information, as it is shown candidate vtables."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._size = facts.about["pointer_size"]
        self._big_endian = facts.about["big_endian"]
        self.names: dict[int, str] = {}
        self.bases: set[tuple[int, int]] = set()

    def _number(self, address: int, size: int = 0) -> int:
        data = self._facts.read(signed(address), size or self._size)
        return signed(int.from_bytes(data, "big" if self._big_endian else "little"))

    def _name(self, pattern: re.Pattern[bytes], address: int) -> str | None:
        match = pattern.match(self._facts.read(signed(address), _LONGEST_NAME))
        return match[1].decode() if match else None

    def class_of(self, vtable: int) -> int | None:
        """Both kinds keep a pointer just before the first method."""
        before = self._number(vtable - self._size)
        return (self._itanium(before, 0) or self._msvc(before)) if before else None

    def _itanium(self, info: int, depth: int) -> int | None:
        if info in self.names:
            return info
        mangled = self._name(_ITANIUM_NAME, self._number(info + self._size)) if info else None
        if mangled is None or depth > _DEEPEST_HIERARCHY:
            return self._from_a_library(info) if depth else None
        self.names[info] = itanium_name(mangled)
        after_name = info + 2 * self._size
        flags, count = self._number(after_name, 4), self._number(after_name + 4, 4)
        several = flags < 4 and 0 < count <= _MOST_BASES
        for field in [after_name + 8 + 2 * self._size * n for n in range(count)] if several else [after_name]:
            if base := self._itanium(self._number(field), depth + 1):
                self.bases.add((info, base))
        return info

    def _from_a_library(self, info: int) -> int | None:
        """A base such as std::exception has only a symbol here."""
        sql = "SELECT namespace FROM symbols WHERE address = ? AND name = 'typeinfo' AND namespace != ''"
        if name := self._facts.value(sql, (info,)):
            self.names[info] = name
        return info if name else None

    def _msvc_pointer(self, field: int) -> int:
        return self._number(field, 4) + (self._facts.about["image_base"] if self._size == 8 else 0)

    def _msvc_class(self, field: int) -> int | None:
        descriptor = self._msvc_pointer(field)
        mangled = self._name(_MSVC_NAME, descriptor + 2 * self._size)
        if mangled is None:
            return None
        self.names[descriptor] = mangled if "?$" in mangled else "::".join(reversed(mangled.split("@")))
        return descriptor

    def _msvc(self, locator: int) -> int | None:
        found = self._msvc_class(locator + 12) if self._number(locator, 4) in (0, 1) else None
        if found:
            hierarchy = self._msvc_pointer(locator + 16)
            array, open_classes = self._msvc_pointer(hierarchy + 12), [(0, 0)]
            # The array lists the hierarchy depth first; each entry counts the entries below it.
            for index in range(min(self._number(hierarchy + 8, 4), _MOST_BASES)):
                entry = self._msvc_pointer(array + 4 * index)
                open_classes = [(derived, last) for derived, last in open_classes if derived and last >= index]
                if current := self._msvc_class(entry):
                    self.bases.update((derived, current) for derived, _ in open_classes[-1:])
                    open_classes.append((current, index + self._number(entry + 4, 4)))
        return found


def itanium_name(mangled: str) -> str:
    """Plain and nested names. Template arguments stay mangled, unless they are all built-in types."""
    rest = mangled[1:-1] if mangled.startswith("N") else mangled
    parts = ["std"] if rest.startswith("St") else []
    rest = rest.removeprefix("St")
    while length := re.match(r"\d{1,4}", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end].replace("_GLOBAL__N_1", "(anonymous namespace)"))
        rest = rest[end:]
    if rest.startswith("I") and rest.endswith("E") and set(rest[1:-1]) <= _BUILT_IN.keys():
        rest = ", ".join(_BUILT_IN[code] for code in rest[1:-1])
    return "::".join(parts) + (f"<{rest}>" if rest else "") if parts else mangled
