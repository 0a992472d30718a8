"""After an `alloca` the decompiler shows each call's push of its return address, which can be half of the text."""

import ast
import re

_WHOLE = re.compile(r"^ +(?:\w+Stack_\w+(?:\[\d+\])?|\*\(undefined[48] \*\)\(.*\)) = (0x[0-9a-f]+);\n", re.M)
_BYTE = r"-?(?:0x[0-9a-f]+|[1-9]\d*|0)|'(?:\\x[0-9a-f]{2}|\\[0abfnrtv\\'\"]|[ -&(-\[\]-~])'"
# Ghidra 12.2 writes it a byte at a time, where the array is one of bytes.
_BY_BYTES = re.compile(
    rf"^(?P<pointer> +(?P<name>\w+) = .*Stack_.*;\n(?= +(?P=name)\[))?"
    rf"(?P<bytes> +(?P<array>\w+)\[0\] = (?:{_BYTE});\n(?: +(?P=array)\[[1-7]\] = (?:{_BYTE});\n){{3,7}})",
    re.M,
)


def without_pushes(code: str, returns: set[int]) -> str:
    def by_bytes(push: re.Match[str]) -> str:
        values = map(ast.literal_eval, re.findall(r" = (.+);\n", push["bytes"]))
        pushed = bytes((ord(value) if isinstance(value, str) else value) & 0xFF for value in values)
        if int.from_bytes(pushed, "little") not in returns:
            return push[0]
        is_used_later = push["pointer"] and re.search(rf"\b{push['name']}\b", push.string[push.end() :])
        return push["pointer"] if is_used_later else ""

    code = _WHOLE.sub(lambda push: "" if int(push[1], 16) in returns else push[0], code)
    return _BY_BYTES.sub(by_bytes, code)
