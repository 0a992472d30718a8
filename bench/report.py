"""Prints the figures side by side, each with its ratio and its target."""

from typing import NamedTuple

from trial import Figures


class Row(NamedTuple):
    key: str
    work: str
    against: str = ""  # floor or peer; or a time in seconds, for a peer that is not run here
    faster: float = 0  # the target; below 1 it allows being slower


SPEED = (
    Row("analyse", "Start, import and analyse", "floor", 1 / 1.1),
    Row("first_meaning", "From then until search by meaning answers", "peer", 20),
    Row("all_code", "From then until all pseudo-C is searchable", "floor", 1 / 1.3),
    Row("decompile", "Decompile a function, first time", "peer", 2),
    Row("decompile_again", "The same function again", "peer", 5),
    Row("references", "References to a function", "peer", 10 / 3.1),  # ReVa took 3.1 ms where that peer took 10
    Row("strings", "Search strings", "peer", 2),
    Row("names", "Search names", "peer", 10),
    Row("literal", "Literal in all pseudo-C", "peer", 2),
    Row("regex", "Regex over all pseudo-C", "44", 400),
    Row("constant", "Uses of a constant", "1.4", 200),
    Row("meaning", "Search by meaning", "peer", 10),
    Row("shell_read", "One read from the shell, as a whole process", "floor", 10),
    Row("shell_search", "One search by meaning from the shell", "floor", 10),
    Row("mcp_start", "MCP start to first answer, program cached", "floor", 2),
)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def table(header: list[str], rows: list[list[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print()


def _ratio(faster: float, as_slower: bool) -> str:
    return f"{1 / faster:.2f}x the time" if as_slower else f"{faster:,.{1 if faster < 100 else 0}f}x faster"


def comparison(figures: dict[str, Figures], questions: int) -> None:
    floor, peer, ours = (figures.get(name, {}) for name in ("floor", "peer", "ours"))
    rows: list[list[object]] = []
    for key, work, against, wanted in SPEED:
        name = {"floor": "floor", "peer": "pyghidra-mcp"}.get(against) or f"ReVa's {duration(float(against))}"
        base = figures.get(against, {}).get(key) if against.isalpha() else float(against)
        verdict = ["", ""]
        if base and key in ours:
            verdict = [_ratio(base / ours[key], wanted <= 1), "yes" if base / ours[key] >= wanted else "NO"]
        times = [duration(side.get(key)) for side in (floor, peer, ours)]
        rows.append([work, *times, f"{_ratio(wanted, wanted <= 1)} ({name})", *verdict])
    table(["Work", "Floor", "pyghidra-mcp", "Dragoman", "Target", "Reached", "Met"], rows)
    if "adding_functions" in floor:
        print(f"Of the floor's analysis, {duration(floor['adding_functions'])} makes the uncalled functions.\n")
    others = {
        "hits": f"Right function in the top ten, of {questions} questions",
        "schemas": "Tool schemas, bytes",
        "memory": "Memory of all its processes, MB",
    }
    rows = [[work, *(round(side[key]) if key in side else "" for side in (peer, ours))] for key, work in others.items()]
    table(["", "pyghidra-mcp", "Dragoman"], rows)


GROWTH = {
    "analyse": "Start, import and analyse",
    "first_index": "Index before any pseudo-C",
    "all_code": "Decompile everything",
    "index": "Index from nothing, with pseudo-C",
    "meaning": "Search by meaning",
    "literal": "Literal search",
    "regex": "Regex search",
    "bytes": "Byte search",
    "similar": "Functions like this one",
    "rename": "From a rename to a current answer",
    "memory": "Peak memory with the JVM",
    "snapshot_memory": "Python's peak allocation while reading the program",
    "python_memory": "Peak memory with no JVM, indexing and searching",
}


def growth(names: list[str], figures: list[Figures]) -> None:
    first, last = figures[0], figures[-1]
    rows: list[list[object]] = [["Functions", *(f"{side['functions']:,}" for side in figures), ""]]
    for key, work in GROWTH.items():
        cells = [f"{side[key]:.0f} MB" if "memory" in key else duration(side[key]) for side in figures]
        rows.append([work, *cells, f"{last[key] / last['functions'] / (first[key] / first['functions']):.2f}x"])
    table(["", *names, "Growth per function"], rows)
