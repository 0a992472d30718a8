"""A comparison as results for the command line, a tool or the window."""

from typing import Any

from dragoman.diff import code
from dragoman.diff.build import Build
from dragoman.diff.compare import Comparison
from dragoman.errors import InputError
from dragoman.facts.targets import resolve_function
from dragoman.task import Task

Row = dict[str, Any]

_FEW_FUNCTIONS = 8
_SMALL_DIFFS = 5000  # characters


def match_row(comparison: Comparison, function: int) -> Row:
    old, new = comparison.profiles(function)
    return {
        "old": comparison.old.facts.addresses.format(old.address),
        "new": comparison.new.facts.addresses.format(new.address),
        "confidence": round(comparison.confidence[function], 2),
        "changed": function in comparison.changed,
        "old_name": old.name,
        "new_name": new.name,
        "growth": new.size - old.size,
    }


def function_rows(build: Build, functions: list[int]) -> list[Row]:
    return [
        {
            "address": build.facts.addresses.format(profile.address),
            "name": profile.name,
            "size": profile.size,
            "strings": list(dict.fromkeys(profile.texts))[:3],
        }
        for profile in (build.functions[at] for at in functions)
    ]


def differences(comparison: Comparison) -> Row:
    """The imports and strings that only one build has."""
    builds = comparison.old, comparison.new
    imports = [set(build.imports.values()) for build in builds]
    strings = [{text for profile in build.ordered for text in profile.texts} for build in builds]
    found: Row = {}
    for kind, (before, after) in (("imports", imports), ("strings", strings)):
        found |= {f"{kind}_added": sorted(after - before), f"{kind}_removed": sorted(before - after)}
    return found


def notes(comparison: Comparison) -> list[str]:
    old, new = (workspace.facts.about for workspace in comparison.workspaces)
    found = [note for workspace in comparison.workspaces for note in workspace.notes()]
    if old["language"] != new["language"]:
        found.append("The builds are for different processors, so few functions match, and those count as changed.")
    return list(dict.fromkeys(found))


def everything(comparison: Comparison) -> Row:
    """Each function is in `matches`, `added` or `removed`. `possible` pairs off some of the last two."""
    matches = [match_row(comparison, function) for function in comparison.matches]
    added = [*comparison.added, *(comparison.pairs[function] for function in comparison.possible)]
    return {
        "matches": matches,
        "added": list(map(comparison.new.facts.addresses.format, sorted(added))),
        "removed": list(map(comparison.old.facts.addresses.format, sorted(comparison.removed + comparison.possible))),
        "possible": [match_row(comparison, function) for function in comparison.possible],
        "changed": [row["new"] for row in matches if row["changed"]],
        **differences(comparison),
    }


def overview(comparison: Comparison, limit: int | None = None) -> Row:
    """For reading. The functions that grew or shrank most come first."""
    changed = [match_row(comparison, function) for function in comparison.matches if function in comparison.changed]
    tables = {
        "changed": [
            {name: value for name, value in row.items() if name != "changed"}
            for row in sorted(changed, key=lambda row: -abs(row["growth"]))
        ],
        "possible": [match_row(comparison, function) for function in comparison.possible],
        "added": function_rows(comparison.new, comparison.added),
        "removed": function_rows(comparison.old, comparison.removed),
    }
    counts = [
        f"{len(comparison.matches) - len(changed):,} unchanged",
        *(f"{len(rows):,} {name}" for name, rows in tables.items()),
    ]
    lists = tables | {name: items for name, items in differences(comparison).items() if name.startswith("imports")}
    return {"functions": ", ".join(counts).replace("possible", "possibly matched")} | {
        name: rows[:limit] for name, rows in lists.items() if rows
    }


def small_diffs(comparison: Comparison, task: Task) -> Row:
    """A small patch is best read whole, without a request for each function."""
    if len(comparison.changed) + len(comparison.added) > _FEW_FUNCTIONS:
        return {}
    new, parts = comparison.workspaces[1], []
    for function in sorted(comparison.changed):
        row = function_diff(comparison, function, task)
        parts.append(f"== {row['new_name']} at {row['new']}\n{row.get('diff') or ' '.join(row['notes'])}")
    parts += [f"== Added at {new.facts.addresses.format(at)}\n{new.code(at, task).code}" for at in comparison.added]
    text = "\n".join(parts)
    return {"diffs": text} if 0 < len(text) <= _SMALL_DIFFS else {}


def find_function(comparison: Comparison, typed: str, *, prefer_old: bool = False) -> int:
    """The old address of a matched function. What one build has no function for is looked for in the other."""
    first, second = (comparison.old, comparison.new) if prefer_old else (comparison.new, comparison.old)
    try:
        build, found = first, resolve_function(first.facts, typed)
    except InputError:
        build, found = second, resolve_function(second.facts, typed)
    for old, new in comparison.pairs.items():
        if found.address == (old if build is comparison.old else new):
            return old
    other = "new" if build is comparison.old else "old"
    raise InputError(f"{found.qualified} has no match in the {other} build, so there is nothing to compare.")


def function_diff(comparison: Comparison, function: int, task: Task) -> Row:
    row, text = match_row(comparison, function), code.as_text(comparison.difference(function, task))
    if row["changed"] and not text:
        return row | {"notes": ["The pseudo-C does not show the change. Compare the instructions and their data."]}
    return row | {"diff": text}
