import json
import re
from typing import Annotated, Any, Literal

from pydantic import Field

from dragoman.analysis.pushes import without_pushes
from dragoman.engine.records import FunctionDetails
from dragoman.facts.dispatch import inferred_calls
from dragoman.facts.file import Facts, Function
from dragoman.facts.memory import Memory
from dragoman.facts.strays import stray_notes
from dragoman.facts.targets import resolve_function
from dragoman.inputs import Input, Target, spellings
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MOST_NEIGHBOURS = 40
_MOST_SITES = 6
_VIEWS = dict.fromkeys(("pseudo-c", "pseudo_c", "pseudocode", "decompiled", "decompile", "code"), "c")
_VIEWS |= dict.fromkeys(("asm", "assembly", "listing", "disasm"), "disassembly")


class GetFunction(Input):
    target: Target = Field(description="Name or address")
    view: Annotated[Literal["c", "disassembly"], spellings(_VIEWS)] = "c"


@tool(Effect.READS, always_active=True)
def get_function(call: Call, given: GetFunction) -> Result:
    """A function's pseudo-C or disassembly, with its callers, callees and strings."""
    facts = call.workspace.facts
    function = resolve_function(facts, given.target)
    result: Result = {"address": facts.addresses.format(function.address), "name": function.qualified}
    result["signature"] = function.signature
    if function.library is not None:
        result["imported_from"] = function.library
    if function.thunk is not None:
        result["thunk_of"] = f"{facts.name_at(function.thunk)} at {facts.addresses.format(function.thunk)}"
    real = function.address if function.thunk is None else function.thunk
    notes = stray_notes(facts, [real])
    for name, sql in _NEIGHBOURS.items():
        rows = facts.records(sql, {"function": real if name == "callers" else function.address})
        result[name] = [_formatted(facts, row) for row in rows[:_MOST_NEIGHBOURS]]
        if len(rows) > _MOST_NEIGHBOURS:
            notes.append(f"These are {_MOST_NEIGHBOURS} of {len(rows)} {name}; search_binary lists them all.")
    if not result["pointed_to_from"]:
        del result["pointed_to_from"]
    if function.library is None:
        details = call.workspace.code(function.address, call.task)
        if details.error:
            notes.append(f"It did not decompile ({one_line(details.error, 200)}), so this is its disassembly.")
        elif given.view == "c":
            del result["signature"]  # the code has a better one
        if inferred := _inferred_callees(facts, function):
            result["may_call_inferred"] = inferred[:_MOST_NEIGHBOURS]
        if given.view != "c" or details.error:
            result["code"] = _disassembly(facts, function, details)
        else:
            result["code"] = details.code if call.chat is None else _without_return_addresses(facts, details)
    return result | {"notes": notes}


_NEIGHBOURS = {
    "callers": """SELECT address, name, json_group_array(site) AS sites FROM calls JOIN functions ON address = caller
                  WHERE callee = :function GROUP BY caller""",
    "pointed_to_from": """SELECT address, '(data)' AS name FROM pointers WHERE target = :function UNION
                          SELECT site, name FROM uses JOIN functions ON address = function WHERE target = :function""",
    "callees": """SELECT iif(library IS NULL, address, NULL) AS address, name FROM calls
                  JOIN functions ON address = callee WHERE caller = :function GROUP BY callee ORDER BY min(site)""",
    # A linker shares the tails of strings, and Go and Rust do not end theirs, so each is shown from where it is used.
    "strings": """SELECT coalesce(r.target, g.address) AS address,
                         substr(text, coalesce(r.target - g.address, 0) + 1, 200) AS value
                  FROM uses AS u JOIN globals AS g ON g.address = u.target LEFT JOIN refs AS r ON source = site
                  AND r.kind = 'data' AND r.target BETWEEN g.address AND end - 1 AND length(text) = end - g.address
                  WHERE function = :function AND text IS NOT NULL GROUP BY 1 ORDER BY min(site)""",
}


def _inferred_callees(facts: Facts, function: Function) -> list[dict[str, Any]]:
    shown = facts.addresses.format
    sites = {callee: site for site, _, callee, _ in inferred_calls(facts, function.address) if callee is not None}
    return [{"address": shown(at), "name": facts.name_at(at), "site": shown(site)} for at, site in sites.items()]


def _formatted(facts: Facts, row: dict[str, Any]) -> dict[str, Any]:
    format_address = facts.addresses.format
    row["address"] = "import" if row["address"] is None else format_address(row["address"])
    if "sites" in row:
        sites = sorted(json.loads(row["sites"]))
        more = [f"{len(sites) - _MOST_SITES} more"] * (len(sites) > _MOST_SITES)
        row["sites"] = [*map(format_address, sites[:_MOST_SITES]), *more]
    return row


def _without_return_addresses(facts: Facts, details: FunctionDetails) -> str:
    calls = set(facts.column("SELECT site FROM call_sites WHERE caller = ?", (details.function,)))
    returns = {facts.addresses.offset(at + length) for at, length, _ in details.instructions if at in calls}
    return without_pushes(details.code, returns)


def _disassembly(facts: Facts, function: Function, details: FunctionDetails) -> str:
    """Each instruction with its bytes, which a patch needs, and with the names of what it refers to."""
    remarks: dict[int, list[str]] = {}
    sql = """SELECT site, name FROM calls JOIN functions ON address = callee WHERE caller = :function
             UNION SELECT site, coalesce(
                 (SELECT '"' || substr(text, 1, 60) || '"' FROM globals WHERE address = target),
                 (SELECT name FROM symbols WHERE address = target AND is_primary)) FROM uses WHERE function = :function
             UNION SELECT c.address, text FROM ranges AS r JOIN comments AS c ON c.address BETWEEN r.address AND r.end
             WHERE function = :function AND kind != 'plate'"""
    for site, remark in facts.rows(sql, {"function": function.address}):
        if remark:
            remarks.setdefault(site, []).append(one_line(remark, 200))
    format_address, memory, lines = facts.addresses.format, Memory(facts), []
    for address, length, text in details.instructions:
        remark = f"  ; {', '.join(remarks[address])}" if address in remarks else ""
        unpadded = re.sub("0x0+(?=[0-9a-f])", "0x", text)
        lines.append(f"{format_address(address)} {memory.read(address, length).hex()}  {unpadded}{remark}")
    return "\n".join(lines)
