"""Recover text that functions build on the stack from constants, which the list of strings misses."""

import re

STORE = re.compile(
    r"^\s*[A-Za-z]*(local|Stack)_([0-9a-f]+)(?:\[(\d+|0x[0-9a-f]+)\]|\._(\d+)_\d+_)? = (0x[0-9a-f]+|[1-9]\d*|'[ -~]');$"
)
COPY = re.compile(r'builtin_(?:strncpy|memcpy|wcsncpy)\([^,]+,L?"((?:[^"\\]|\\.)*)"')


def stored_bytes(code, little_endian):
    """Each constant byte that the code stores, by its place on the stack."""
    stack = {}
    for line in code.split("\n"):
        store = STORE.match(line)
        if store:
            value = store.group(5)
            digits = hex(ord(value[1]) if value[0] == "'" else int(value, 0))[2:]
            data = bytes.fromhex("0" * (len(digits) % 2) + digits)
            start = int(store.group(3) or store.group(4) or "0", 0) - int(store.group(2), 16)
            for position, byte in enumerate(data[::-1] if little_endian else data):
                stack[start + position] = byte
    return stack


def main(shortest: int = 6):
    little_endian = ":BE:" not in get_program_summary()["language"]
    rows = []
    candidates = r"builtin_(strncpy|memcpy|wcsncpy)|(local|Stack)_\S+ = (0x([2-7][0-9a-f])+|\x27.\x27);"
    for function in query(f"/function[@code ~= '{candidates}']"):
        code = get_function(function["address"])["code"]
        stack = stored_bytes(code, little_endian)
        joined = ""
        for place in sorted(stack):
            joined += "" if place - 1 in stack else "\n"
            joined += chr(stack[place]) if 32 <= stack[place] < 127 else "\n"
        texts = [text for text in joined.split("\n") + COPY.findall(code) if len(text) >= shortest]
        if texts:
            rows.append({"address": function["address"], "name": function["name"], "texts": texts})
    return rows
