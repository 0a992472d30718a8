"""Clues from what things are called: library functions, and the names and comments that symbols or analysts give."""

import re
from collections.abc import Iterator
from functools import lru_cache

from dragoman.facts.file import Facts
from dragoman.knowledge import apis
from dragoman.search.clues import LONGEST_TEXT, Clue, Kind, Link, gist, quoted
from dragoman.text import one_line

_GENERATED = re.compile(r"(?:PTR_|switch[Dd]|caseD_|default$|DAT_|LAB_|FUN_|[su]_.*_[0-9a-f]{6,}$|_(?:INIT|FINI)_\d)")
_VARIABLE = re.compile(r" (?!param_\d|local_|this@)([A-Za-z_]\w+)@")
_PLAIN_VARIABLE = re.compile(r"[a-z]+Var\d+|[a-z]*Stack\w+|__\w+")


@lru_cache(maxsize=1 << 17)
def _usual_name(name: str) -> str | None:
    return apis.usual_name(name)


def library_functions(facts: Facts) -> dict[int, tuple[str, str | None]]:
    """Imports, and functions that bear a library function's name, as in a static link. Each has its usual name."""
    rows = facts.rows(
        "SELECT address, namespace, name, library FROM functions WHERE thunk IS NULL AND source != 'default'"
    )
    return {
        address: (f"{namespace}::{name}" if namespace else name, usual)
        for address, namespace, name, library in rows
        if (usual := None if namespace else _usual_name(name)) or library is not None
    }


def gather(facts: Facts) -> Iterator[Link]:
    yield from _library_calls(facts)
    yield from _own_names(facts)
    yield from _used_names(facts)
    yield from _comments(facts)


def _library_calls(facts: Facts) -> Iterator[Link]:
    sql = "SELECT caller FROM calls WHERE callee = ?1 UNION SELECT function FROM uses WHERE target = ?1"
    for address, (name, usual) in library_functions(facts).items():
        does = apis.descriptions()[usual] if usual else ""
        if usual and not does:
            continue
        why = f"calls {one_line(name, 60)}" + (f" ({gist(does)})" if does else "")
        clue = Clue(Kind.API, f"{usual or name} {does}", why)
        yield from ((caller, clue, 1) for caller in facts.column(sql, (address,)))
        if does:
            yield address, Clue(Kind.NAME, does, f"is {one_line(name, 60)} ({gist(does)})"), 1


def _own_names(facts: Facts) -> Iterator[Link]:
    sql = """SELECT address, namespace, name, source, tags, decompiler_inputs FROM functions
             WHERE library IS NULL AND thunk IS NULL"""
    for address, namespace, name, source, tags, inputs in facts.rows(sql):
        if source != "default" and not _GENERATED.match(name):
            yield address, Clue(Kind.NAME, f"{namespace} {name}", "has a matching name"), 1
        if tags:
            yield address, Clue(Kind.COMMENT, tags, f"is tagged {quoted(tags)}"), 1
        for variable in _VARIABLE.findall(inputs):
            if not _PLAIN_VARIABLE.fullmatch(variable):
                yield address, Clue(Kind.SYMBOL, variable, f"has the variable {one_line(variable, 60)}"), 1


def _used_names(facts: Facts) -> Iterator[Link]:
    used = """SELECT DISTINCT function, name FROM symbols AS s CROSS JOIN uses ON target = address
              WHERE s.kind != 'function' AND address NOT IN (SELECT address FROM functions)"""
    methods = """SELECT DISTINCT function, name FROM classes AS c CROSS JOIN tables AS t ON t.class = c.address
                 CROSS JOIN slots ON owner = t.address"""
    types = "SELECT function, type FROM function_types"
    for sql, verb in ((used, "uses"), (methods, "is a virtual method of"), (types, "works on the type")):
        for function, path in facts.rows(sql):
            if not _GENERATED.match(name := path.rpartition("/")[2]):
                yield function, Clue(Kind.SYMBOL, name, f"{verb} {one_line(name, 60)}"), 1


def _comments(facts: Facts) -> Iterator[Link]:
    inside = f"""SELECT function, substr(text, 1, {4 * LONGEST_TEXT}), c.address = function FROM ranges AS r
                 CROSS JOIN comments AS c ON c.address BETWEEN r.address AND r.end"""
    for function, text, is_at_entry in facts.rows(inside):
        if not text.startswith(("try {", "catch(", "catch ", "WARNING: ")):  # the analysers' own
            yield function, Clue(Kind.COMMENT, text, f"has the comment {quoted(text)}"), 1 if is_at_entry else 0.8
    on_data = f"""SELECT DISTINCT function, substr(text, 1, {LONGEST_TEXT}) FROM comments
                  CROSS JOIN uses ON target = address WHERE address NOT IN (SELECT address FROM functions)"""
    for function, text in facts.rows(on_data):
        yield function, Clue(Kind.SYMBOL, text, f"uses data with the comment {quoted(text)}"), 1
