"""Stores what the engine has read inside functions."""

import re

from dragoman.addresses import signed
from dragoman.engine.records import FunctionDetails, FunctionFlow, Row
from dragoman.facts.file import DETAIL_TABLES, FLOW_TABLES, Facts

_OPERAND = re.compile(r"-?\b0x[0-9a-f]+\b")
_MEMORY_OPERAND = re.compile(r"\[.*?\]|-?0x[0-9a-f]+\(\w+\)")
_LARGE_IN_C = re.compile(r"\b0x[0-9a-f]{4,16}(?=[UL]*\b)")
_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"', re.S)


def store(facts: Facts, batch: list[FunctionDetails]) -> None:
    with facts.transaction():
        for table in DETAIL_TABLES:  # another thread or process may have been first
            facts.connection.executemany(f"DELETE FROM {table} WHERE function = ?", [(d.function,) for d in batch])
        for details in batch:
            function = details.function
            facts.insert("code", [(function, details.error, details.code)])
            facts.insert("variables", ((function, *variable) for variable in details.variables))
            facts.insert("constants", _constants(facts, details))
            facts.insert("arguments", ((function, *argument) for argument in details.arguments))
            facts.insert("indirect_calls", ((function, *call) for call in details.indirect_calls))
        store_instructions(facts, batch)
        facts.touch("details")


def store_instructions(facts: Facts, batch: list[FunctionDetails]) -> None:
    with facts.transaction():
        facts.insert("instructions", ((at, d.function, *rest) for d in batch for at, *rest in d.instructions))


def store_flows(facts: Facts, batch: list[FunctionFlow]) -> None:
    with facts.transaction():
        for table in FLOW_TABLES:
            facts.connection.executemany(f"DELETE FROM {table} WHERE function = ?", [(f.function,) for f in batch])
        for flow in batch:
            facts.insert("flows", [(flow.function,)])
            facts.insert("blocks", ((start, flow.function, end) for start, end in flow.blocks))
            facts.insert("block_edges", ((flow.function, *edge) for edge in flow.edges))
            facts.insert("pcode", ((flow.function, *operation) for operation in flow.pcode))


def _constants(facts: Facts, details: FunctionDetails) -> list[Row]:
    """Immediate operands, without branch targets and displacements; then what only the pseudo-C shows."""
    if not details.instructions:
        return []
    span = details.instructions[0][0], details.instructions[-1][0]
    branches = set(
        facts.column("SELECT source FROM refs WHERE source BETWEEN ? AND ? AND kind IN ('call', 'jump')", span)
    )
    rows = [
        (details.function, site, signed(int(number, 16)))
        for site, _, text in details.instructions
        if "0x" in text and site not in branches
        for number in _OPERAND.findall(_MEMORY_OPERAND.sub("", text))
    ]
    seen = {abs(row[2]) for row in rows} | {-row[2] & 0xFFFFFFFF for row in rows}
    in_code = {signed(int(number, 16)) for number in _LARGE_IN_C.findall(_COMMENT_OR_STRING.sub("", details.code))}
    return rows + [(details.function, details.function, value) for value in sorted(in_code - seen)]
