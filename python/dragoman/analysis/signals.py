"""The signals that need no data flow."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.analysis.indicators import Strings
from dragoman.analysis.rules import Rules
from dragoman.facts.file import HAS_CODE, Facts
from dragoman.knowledge.apis import usual_name
from dragoman.patterns import compile_pattern
from dragoman.text import one_line

MITIGATION = "mitigation"
CATEGORIES = (
    "attack_surface", "memory_safety", "format_string", "command_execution", "filesystem_loading",
    "integer_allocation", "auth_privilege", "crypto_verification", "indirect_call", "coverage_uncertainty",
    "native_interop", "android_input", "device_integrity", "anti_analysis", MITIGATION,
)  # fmt: skip


class Signal(NamedTuple):
    function: int
    id: str
    category: str
    weight: float  # negative for a mitigation
    confidence: float
    detail: str
    site: int
    lessened_by: tuple[Signal, ...] = ()
    finding: int | None = None  # its place among the findings of the data flow

    @property
    def net(self) -> float:
        return self.weight + sum(mitigation.weight for mitigation in self.lessened_by)


def structural(rules: Rules, name: str, function: int, site: int, more: str = "") -> Signal:
    rule = rules["structure"][name]
    return Signal(function, name, rule["category"], rule["weight"], 0.9, rule["text"] + more, site)


def plain_signals(facts: Facts, rules: Rules) -> Iterator[Signal]:
    sql = """SELECT name, caller, min(site) FROM calls JOIN functions ON address = callee
             WHERE library IS NOT NULL OR source != 'default' GROUP BY name, caller"""
    callers: dict[str, dict[int, int]] = defaultdict(dict)
    for name, caller, site in facts.rows(sql):
        callers[name][caller] = site
    usual = {name: usual_name(name) or name for name in callers}
    strings = Strings(facts)
    named = facts.rows(f"SELECT address, name FROM functions WHERE {HAS_CODE} AND source != 'default'")

    def calling(pattern: str) -> dict[int, tuple[int, str]]:
        """By a name that matches whole, with or without its decorations."""
        matches = compile_pattern(pattern).fullmatch
        names = [name for name in callers if matches(name.lstrip("_")) or matches(usual[name])]
        return {caller: (site, name) for name in names for caller, site in callers[name].items()}

    for name, rule in rules["signals"].items():
        found = calling(rule["calls"]) if "calls" in rule else {}
        for key, wanted in (("also", True), ("unless", False)):
            if key in rule:
                others = calling(rule[key])
                found = {function: found[function] for function in found if (function in others) == wanted}
        for address, text, _ in strings.matches(rule["strings"]) if "strings" in rule else ():
            for function, site in facts.rows("SELECT function, site FROM uses WHERE target = ?", (address,)):
                found.setdefault(function, (site, f'"{one_line(text, 60)}"'))
        if "names" in rule:
            matches = compile_pattern(rule["names"]).fullmatch
            found |= {address: (address, "by its name") for address, own in named if matches(own)}
        for function, (site, evidence) in found.items():
            yield Signal(function, name, rule["category"], rule["weight"], 0.5, f"{rule['text']} ({evidence})", site)
    yield from (structural(rules, "exported", function, function) for function in exported_functions(facts))


def exported_functions(facts: Facts) -> list[int]:
    """Ghidra marks start-up code as entry points too, but no outsider calls that."""
    sql = """SELECT DISTINCT address FROM symbols AS s JOIN functions AS f USING (address)
             WHERE exported AND f.library IS NULL AND thunk IS NULL AND f.source != 'default'
             AND f.name NOT IN ('entry', 'main') AND f.name NOT GLOB '_[_A-Z]*' AND f.name NOT GLOB 'tls_callback_*'
             AND f.name NOT IN ('_start', '_init', '_fini')"""
    return facts.column(sql)
