"""Recover the program's modules: group functions by the source file names in their assert and log messages."""

import re


def main():
    rows = []
    for string in query(r"/string[@value ~= '^[^ %]*\w\.(c|cc|cpp|cxx|h|hpp|m|mm|rs|go|swift|zig)$']"):
        functions = query(f"/string[@address == {string['address']!r}]/used-by::function")
        if functions:
            rows.append(
                {
                    "address": string["address"],
                    "file": re.sub(r"^.*\.\.[/\\]|^\.[/\\]", "", string["value"]),
                    "functions": len(functions),
                    "first": functions[0]["address"],
                    "last": functions[-1]["address"],
                }
            )
    return sorted(rows, key=lambda row: row["file"])
