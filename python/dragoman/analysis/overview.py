"""What a program is and what it is made of, before anybody reads its code."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dragoman.analysis import rules
from dragoman.analysis.flow.parts import name_of
from dragoman.analysis.indicators import indicators
from dragoman.analysis.mitigations import CLR_HEADER, mitigations, pe_directory
from dragoman.facts.file import Facts
from dragoman.facts.memory import entropy
from dragoman.facts.summary import summary
from dragoman.knowledge import apis, constants
from dragoman.patterns import compile_pattern

Row = dict[str, Any]

_OVERLAP = 256  # between chunks of memory, so that nothing is missed on a boundary
_RANDOM_BITS = 7.2  # compressed or encrypted bytes have more entropy than this, and machine code has less
_FEW_IMPORTS = 8
_CRYPTOGRAPHIC = ("cipher", "hash", "checksum", "random")
_COMMONPLACE = ("console", "error", "math", "memory", "signal", "string", "system", "thread", "time")


def overview(facts: Facts, constants_by_function: dict[int, frozenset[int]]) -> Row:
    made_of = _made_of(facts)
    return summary(facts) | {
        "kind": made_of["kind"],
        "mitigations": mitigations(facts),
        **made_of,
        "crypto": _crypto(facts, constants_by_function),
        "indicators": indicators(facts),
        "capabilities": _capabilities(facts),
    }


def limits(facts: Facts) -> list[str]:
    """What will not work on a program of this kind, such as a packed one."""
    return [f"{kind['kind']}: {kind['limits']}" for kind in _made_of(facts)["kind"]]


def _made_of(facts: Facts) -> Row:
    return facts.cached("made-of", ("derived",), lambda: _examine(facts))


def _examine(facts: Facts) -> Row:
    sections = _sections(facts)
    kinds = list(_kinds(facts))
    packing = list(_packing(facts, sections, kinds))
    if packing and not any(kind["packed"] for kind in kinds):
        advice = "If so, only the unpacking stub can be analysed. Dump the unpacked image in a sandbox and open that."
        kinds.append({"kind": "Probably packed", "evidence": packing[0], "limits": advice, "packed": True})
    return {"kind": kinds, "packing": packing, "sections": sections}


def _chunks(facts: Facts) -> Iterator[tuple[int, bytes]]:
    sql = """SELECT address, end, bytes FROM memory AS m WHERE EXISTS (
                 SELECT 1 FROM sections WHERE m.address BETWEEN address AND end AND loaded)"""
    for address, end, data in facts.rows(sql):
        yield address, data + facts.read(end + 1, _OVERLAP)


def _sections(facts: Facts) -> list[Row]:
    rows = []
    for start, end, name, permissions in facts.rows(
        "SELECT address, end, name, permissions FROM sections WHERE loaded"
    ):
        data = b"".join(facts.column("SELECT bytes FROM memory WHERE address BETWEEN ? AND ?", (start, end)))
        rows.append(
            {
                "name": name,
                "address": facts.addresses.format(start),
                "size": end - start + 1,
                "permissions": permissions,
                "entropy": round(entropy(data), 2) if data else None,
            }
        )
    return rows


def _kinds(facts: Facts) -> Iterator[Row]:
    names = facts.column("SELECT name FROM sections")
    chunks = list(_chunks(facts))
    for kind, rule in rules.load("overview")["kinds"].items():
        evidence = "it has a CLR header" if kind == ".NET" and pe_directory(facts, CLR_HEADER) else ""
        if not evidence and "sections" in rule:
            named = filter(compile_pattern(rule["sections"]).search, names)
            evidence = next((f"it has the section {name}" for name in named), "")
        if not evidence and "bytes" in rule:
            search = compile_pattern(rule["bytes"].encode(), latin1=True).search
            marks = (address + match.start() for address, data in chunks if (match := search(data)))
            evidence = next((f"its mark is at {facts.addresses.format(address)}" for address in marks), "")
        if evidence:
            yield {"kind": kind, "evidence": evidence, "limits": rule["limits"], "packed": rule.get("packed", False)}


def _packing(facts: Facts, sections: list[Row], kinds: list[Row]) -> Iterator[str]:
    yield from (f"{kind['kind']}: {kind['evidence']}" for kind in kinds if kind["packed"])
    total = sum(section["size"] for section in sections if section["entropy"] is not None)
    imports = facts.value("SELECT count(*) FROM functions WHERE library IS NOT NULL")
    is_raw = "Raw" in facts.about["format"]
    for section in sections:
        name, size, bits, runs = section["name"], section["size"], section["entropy"], "x" in section["permissions"]
        if bits is not None and bits > _RANDOM_BITS and size >= 1024:
            if runs:
                yield f"the code section {name} has an entropy of {bits} bits a byte"
            elif size > total / 2 and imports <= _FEW_IMPORTS:
                yield f"{name} is most of the program and has an entropy of {bits} bits a byte, with few imports"
        elif runs and "w" in section["permissions"] and not bits and size > total and not is_raw:
            yield f"the code section {name} is writable, large and empty in the file"


def _crypto(facts: Facts, constants_by_function: dict[int, frozenset[int]]) -> list[Row]:
    found: dict[tuple[str, str, int], int | None] = {}
    for start, data in _chunks(facts):
        for offset, table in constants.find_tables(data):
            span = start + offset, start + offset + table.size - 1
            user = facts.value("SELECT min(function) FROM uses WHERE target BETWEEN ? AND ?", span)
            found[table.group, table.description, span[0]] = user
    for function, values in constants_by_function.items():
        found |= {(known.group, known.description, function): function for known, _ in constants.recognise(values)}
    return [
        {
            "algorithm": description.partition(";")[0],
            "kind": group,
            "address": facts.addresses.format(address),
            "function": "" if function is None else name_of(facts, function),
        }
        for (group, description, address), function in sorted(found.items())
        if group in _CRYPTOGRAPHIC
    ]


def _capabilities(facts: Facts) -> list[Row]:
    grouped = defaultdict(list)
    for name in facts.column("SELECT DISTINCT name FROM functions WHERE library IS NOT NULL ORDER BY 1"):
        grouped[apis.groups().get(apis.usual_name(name) or "", "other")].append(name)
    order = sorted(grouped, key=lambda group: (group == "other", group in _COMMONPLACE, group))
    return [{"capability": group, "imports": grouped[group]} for group in order]
