"""Reads the function table that a Go program carries for its stack traces, in the layout of Go 1.18 and later."""

import struct

MAGICS = (0xFFFFFFF0, 0xFFFFFFF1)


def functions(table: bytes, text: int, big_endian: bool) -> dict[int, str]:
    """Each entry's name, or nothing if it is no such table. `text` counts where the table leaves its start out."""
    order = ">" if big_endian else "<"
    try:
        magic, word = struct.unpack_from(f"{order}I3xB", table)
        if magic not in MAGICS or word not in (4, 8):
            return {}
        count, _, start, names, _, _, _, rows = struct.unpack_from(f"{order}8{'Q' if word == 8 else 'I'}", table, 8)
        found = {}
        for entry, record in struct.iter_unpack(f"{order}II", table[rows : rows + 8 * count]):
            name = names + struct.unpack_from(f"{order}I", table, rows + record + 4)[0]
            found[(start or text) + entry] = table[name : table.index(0, name, name + 4096)].decode()
        return found
    except struct.error, ValueError, OverflowError:
        return {}
