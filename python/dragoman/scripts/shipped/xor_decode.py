"""Decode bytes with a repeating XOR key in hex. With no key, try every one-byte key and give the most text-like."""

import re

COMMON = set(b"etaoinshrdlucmpfgwybv /.:\x00")


def decoded(data, key):
    return bytes([byte ^ key[position % len(key)] for position, byte in enumerate(data)])


def likeness(data):
    return sum([3 if byte in COMMON else 1 if 32 <= byte < 127 else -5 for byte in data])


def main(address: str, length: int = 64, key: str = ""):
    data = read_bytes(address, length)
    keys = [bytes.fromhex(re.sub(r"0[xX]|[\s,]", "", key))] if key else [bytes([byte]) for byte in range(1, 256)]
    best = sorted(keys, key=lambda tried: -likeness(decoded(data[:1024], tried)))[:3]
    rows = []
    for tried in best:
        plain = decoded(data, tried)
        text = "".join([chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}" for byte in plain])
        rows.append({"key": tried, "text": text})
    return rows
