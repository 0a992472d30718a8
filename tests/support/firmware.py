"""A Cortex-M image of a few instructions, which Ghidra analyses in a moment."""

import struct

BASE = 0x8000000
OPTIONS = ("--language", "ARM:LE:32:Cortex", "--base", hex(BASE))
RESET, HELPER, TICK = 0x40, 0x48, 0x4C


def firmware(path, base=BASE):
    vectors = [0x20005000, base + RESET + 1, *[0] * 13, base + TICK + 1]
    reset = "00b5 00f001f8 00bd"  # push {lr}; bl helper; pop {pc}
    helper, tick = "2a20 7047", "0720 7047"  # movs r0, #n; bx lr
    path.write_bytes(struct.pack("<16I", *vectors) + bytes.fromhex(reset + helper + tick))
    return path
