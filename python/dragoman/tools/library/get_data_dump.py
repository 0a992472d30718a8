from pydantic import Field

from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve
from dragoman.inputs import Input, Number, Target
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MOST_ROWS = 40
_MOST_REFERENCES = 6
_REFERENCES = f"""SELECT source, kind, count(*) OVER () FROM (
    SELECT source, kind FROM refs WHERE target = :start
    UNION SELECT address, 'data' FROM pointers WHERE target = :start
    UNION SELECT site, kind FROM uses WHERE target = :start
) ORDER BY kind NOT IN ('write', 'read-write'), source LIMIT {_MOST_REFERENCES}"""
_LINE = 16
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class GetDataDump(Input):
    address: Target
    window_size: Number = Field(128, ge=1, le=1 << 20, description="Bytes")


@tool(Effect.READS, always_active=True)
def get_data_dump(call: Call, given: GetDataDump) -> Result:
    """The bytes at an address or name, the data and pointers there, and what refers to it."""
    facts = call.workspace.facts
    start = resolve(facts, given.address)
    data, section, shown = facts.read(start, given.window_size), facts.section_containing(start), facts.addresses.format
    span = {"start": start, "end": min(start + given.window_size - 1, (1 << 63) - 1), "most": _MOST_ROWS + 1}
    holder = facts.global_containing(start)
    items = facts.rows(
        "SELECT address, type, substr(text, 1, 200) FROM globals WHERE address BETWEEN :start AND :end LIMIT :most",
        span | {"start": holder.address if holder else start},
    )
    pointers = facts.rows(
        "SELECT address, target FROM pointers WHERE address BETWEEN :start AND :end LIMIT :most", span
    )
    references = facts.rows(_REFERENCES, span)
    lists = {
        "data": [
            {"address": shown(at), "name": facts.name_at(at), "type": kind, "value": text} for at, kind, text in items
        ],
        "pointers": [{"address": shown(at), "target": shown(to), "is": _describe(facts, to)} for at, to in pointers],
        "referenced_from": [
            {"address": shown(at), "kind": kind, "in": _describe(facts, at)} for at, kind, _ in references
        ],
    }
    notes = [
        f"Only the first {_MOST_ROWS} rows of {name} are listed."
        for name, rows in lists.items()
        if len(rows) > _MOST_ROWS
    ]
    if references and (total := references[0][2]) > len(references):
        notes.append(f"These are {len(references)} of {total:,} references, writes first. BNQL's used-by has more.")
    if len(data) < given.window_size:
        notes.append(f"The file has no bytes from {shown(start + len(data))}: they are unmapped, or set at run time.")
    lines = [
        f"{shown(start + at)}  {line.hex(' '):{3 * _LINE}} {line.translate(_PRINTABLE).decode()}"
        for at in range(0, len(data), _LINE)
        for line in [data[at : at + _LINE]]
    ]
    head = {"address": shown(start), "section": section and section["name"], "length": len(data)}
    return (
        head
        | {name: rows[:_MOST_ROWS] for name, rows in lists.items() if rows}
        | {"dump": "\n".join(lines), "notes": notes}
    )


def _describe(facts: Facts, address: int) -> str:
    if function := facts.function_at(address) or facts.function_containing(address):
        return function.qualified
    item = facts.global_containing(address)
    return f'"{item.text[:80]}"' if item and item.text is not None else facts.name_at(address)
