"""The types, signatures and variables that a new build lacks."""

import re
from collections.abc import Iterator
from typing import Any

from dragoman.diff import code
from dragoman.diff.compare import Comparison
from dragoman.diff.items import HAS_ITS_OWN, NO_COUNTERPART, Item, edit_item
from dragoman.engine.markup_records import GivenFunction, Markup
from dragoman.facts.file import Facts
from dragoman.task import Task
from dragoman.workspace.base import Workspace

_WORD = re.compile(r"[\w$]++(?:::[\w$]++)*+(?!\()")  # other than the name of a function
_INCIDENTAL = re.compile(r"(struct|union) [^{]*;|typedef [^(]*\((?!\*).*")
_NOTHING_GIVEN = GivenFunction("", "", [])
_TYPED_GLOBALS = """SELECT address FROM globals WHERE text IS NULL AND type NOT GLOB 'undefined*' AND type != 'pointer'
                    AND (address IN (SELECT target FROM uses)
                         OR address IN (SELECT address FROM symbols WHERE source IN ('user_defined', 'ai')))"""


def items(comparison: Comparison, task: Task) -> list[Item]:
    old, new = (_read(workspace, task) for workspace in comparison.workspaces)
    with_variables = [at for at, given in old.functions.items() if given.variables and at in comparison.matches]
    comparison.decompile_pairs(with_variables, task)
    uses = [*_data(comparison, old, new)]
    for function, given in old.functions.items():
        theirs = new.functions.get(comparison.matches.get(function, -1), _NOTHING_GIVEN)
        if function not in comparison.old.imports:
            uses += [
                *_signature(comparison, function, given, theirs),
                *_variables(comparison, function, given, theirs, task),
            ]
    return [*_types(comparison.new.facts, old, new, uses), *uses]


def _read(workspace: Workspace, task: Task) -> Markup:
    with workspace.engine(task) as engine:
        from dragoman.engine.java.markup import MarkupReader

        return engine.part(MarkupReader).read(workspace.facts.column(_TYPED_GLOBALS), task)


def _types(facts: Facts, old: Markup, new: Markup, uses: list[Item]) -> Iterator[Item]:
    """Empty and function types come only where they are needed: Ghidra makes one for every class and function."""
    present = {*new.types, *facts.column("SELECT name FROM types")} - {
        name for name, text in new.types.items() if "{" not in text and "{" in old.types.get(name, "")
    }
    filled = {name for name, text in old.types.items() if not _INCIDENTAL.fullmatch(text)}
    wanted = [*filled, *_WORD.findall(" ".join(item.text for item in uses if item.arrives))]
    missing: dict[str, str] = {}
    while wanted:
        if (name := wanted.pop()) in old.types and name not in present and name not in missing:
            missing[name] = old.types[name]
            wanted += _WORD.findall(old.types[name])
    for group in _connected(dict(sorted(missing.items()))):
        text = "\n".join(missing[name] for name in sorted(group))
        yield Item("type", None, text, payload={"op": "declare", "value": text, "reason": "From the old build."})
    for name in sorted(filled & new.types.keys() & present):
        if _layout(new.types[name]) != _layout(old.types[name]):
            yield Item("type", None, old.types[name], HAS_ITS_OWN)


def _connected(definitions: dict[str, str]) -> list[set[str]]:
    """Types that mention each other are declared together, as two that point to each other must be."""
    groups = {name: {name} for name in definitions}
    for name, text in definitions.items():
        for other in groups.keys() & _WORD.findall(text):
            smaller, larger = sorted((groups[name], groups[other]), key=len)
            if smaller is not larger:
                larger |= smaller
                groups.update(dict.fromkeys(smaller, larger))
    return list({id(group): group for group in groups.values()}.values())


def _layout(definition: str) -> str:
    return re.sub(r"//.*|#pragma.*|\s", "", definition)


def _data(comparison: Comparison, old: Markup, new: Markup) -> Iterator[Item]:
    known = set(new.data.values())
    for address, given in old.data.items():
        item = edit_item(comparison, "type", address, given, op="data", value=given)
        if given and item.arrives and not new.data.get(item.address or 0):
            yield item
        elif given and given not in known and comparison.old.names.get(address):
            yield Item("type", address, given, HAS_ITS_OWN if item.arrives else item.remark)


def _signature(comparison: Comparison, function: int, given: GivenFunction, theirs: GivenFunction) -> Iterator[Item]:
    if not given.signature:
        return
    if theirs.signature or any(variable.position is not None for variable in theirs.variables):
        if theirs.signature.partition("(")[2] != given.signature.partition("(")[2]:
            yield Item("signature", function, given.signature, HAS_ITS_OWN)
        return
    yield edit_item(
        comparison, "signature", function, given.signature, op="signature", value=given.signature, keep_name=True
    )
    if given.convention:
        yield edit_item(comparison, "signature", function, given.convention, op="convention", value=given.convention)


def _variables(
    comparison: Comparison, function: int, given: GivenFunction, theirs: GivenFunction, task: Task
) -> Iterator[Item]:
    names = _variable_names(comparison, function, task) if given.variables and function in comparison.matches else {}
    their_own = {variable.name: variable for variable in theirs.variables}
    for variable in given.variables:
        name, text = names.get(variable.name), f"{variable.type} {variable.name}".strip()
        own = their_own.get(name or variable.name)
        has_the_name = own and (own.name == variable.name or not variable.is_named)
        if own and has_the_name and variable.type in ("", own.type):
            continue
        if name is None or own or (variable.position is not None and theirs.signature):
            yield Item("variable", function, text, NO_COUNTERPART if name is None else HAS_ITS_OWN)
            continue
        if variable.type:
            yield edit_item(comparison, "type", function, text, op="retype", variable=name, value=variable.type)
        if variable.is_named and name != variable.name:
            yield edit_item(
                comparison,
                "variable",
                function,
                f"{name} → {variable.name}",
                op="rename",
                variable=name,
                value=variable.name,
            )


def _variable_names(comparison: Comparison, function: int, task: Task) -> dict[str, str]:
    """Parameters correspond by position. Locals do by storage in the same code, and otherwise by how they are used."""
    old, new = comparison.profiles(function)
    sites = comparison.alignment(function) if old.shapes == new.shapes else None

    def places(facts: Facts, address: int, moved: Any) -> dict[Any, str]:
        sql = "SELECT name, storage, first_use, parameter FROM variables WHERE function = ?"
        found: dict[Any, str] = {}
        for name, storage, first_use, position in facts.rows(sql, (address,)):
            if position is not None:
                found[position] = name
            elif sites is not None and storage.startswith("Stack"):
                found[storage.rpartition(":")[0]] = name
            elif sites is not None and not storage.startswith(("unique", "HASH")):
                found[storage, moved(first_use)] = name
        return found

    before = places(comparison.old.facts, old.address, lambda site: (sites or {}).get(site, old.address))
    after = places(comparison.new.facts, new.address, lambda site: site)
    placed = {name: after[place] for place, name in before.items() if place in after}
    locals_there = set(comparison.new.facts.column("SELECT name FROM variables WHERE function = ?", (new.address,)))
    locals_there -= set(placed.values())
    by_use = code.paired(*comparison.lines(function, task))[1]
    return {name: other for name, other in by_use.items() if other in locals_there} | placed
