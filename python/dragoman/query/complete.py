"""What can be typed next in a query that is still being written."""

import re
from contextlib import suppress

from dragoman.facts.file import Facts
from dragoman.query import names
from dragoman.query.axes import AXES
from dragoman.query.conditions import STEP_FUNCTIONS, VALUE_FUNCTIONS
from dragoman.query.tree import Move, QueryError
from dragoman.query.vocabulary import TYPE_GROUPS, TYPES

MOST_COMPLETIONS = 50

_TOKEN = re.compile(
    r"""(?P<text>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?P<open>['"].*)|(?P<axis>[\w-]+)(?:[*+]|\{[\d, ]*\})?\s*::"""
    r"|(?P<call>[\w-]+)\s*\(|(?P<word>[a-z][\w-]*|\*)|@[\w-]*|-?\d\w*|[=!<>~]+|\S",
    re.I | re.S,
)
_JOINERS = ("and", "or", "not", "union", "except", "intersect", "in")
_NAMED_IN = {
    "function": "functions WHERE library IS NULL",
    "import": "functions WHERE library IS NOT NULL",
    "call": "functions WHERE 1",
    "symbol": "symbols WHERE 1",
    "datavar": "symbols WHERE kind = 'label'",
    "section": "sections WHERE 1",
    "type": "types WHERE 1",
    "class": "classes WHERE 1",
}
_PROGRAM = frozenset([names.ROOT])


def word_start(text: str, caret: int) -> int:
    """Where the word begins that a completion replaces. It ends at the caret."""
    tokens = list(_TOKEN.finditer(text[:caret]))
    if tokens and tokens[-1]["open"]:
        return tokens[-1].start() + 1
    start = caret
    while start and (text[start - 1].isalnum() or text[start - 1] in "_-"):
        start -= 1
    return start - 1 if text[start - 1 : start] == "@" else start


def completions(facts: Facts, text: str, caret: int, indexes: tuple[str, ...] = ()) -> list[str]:
    """Whole words for the one at the caret: those that start like it, then those that hold it."""
    start = word_start(text, caret)
    before, word = text[:start], text[start:caret]
    current, subject, axis, last = _context(before)
    if last in ("'", '"'):
        is_name = re.search(r"@name\s*(==?|!=|in\s*[(\[][^)\]]*)\s*.$|\b(at|similar)\(\s*.$", before)
        return _names(facts, subject if is_name and is_name[1] else {"symbol"}, word, indexes) if is_name else []
    if word.startswith("@"):
        words = _attributes(current if last == "/" else subject)
    elif axis:
        words = _types(current, axis)
    elif last in ("", "/", "|", "[", "(", ",", "!", "&", *_JOINERS):
        axes = [f"{name}::" for name in AXES if name != "contains" and _types(current, name)]
        is_condition = last != "/" and subject != _PROGRAM
        functions = VALUE_FUNCTIONS if is_condition else STEP_FUNCTIONS[:3] if current == _PROGRAM else STEP_FUNCTIONS
        words = [*(_attributes(subject) if is_condition else ()), *_types(current, "contains"), *axes]
        words += [f"{name}(" for name in functions] + (["not ", "desc"] if is_condition else [])
    else:
        words = ["union ", "except ", "intersect "] if subject == _PROGRAM else ["and ", "or "]
    typed = word.lower()
    matching = [candidate for candidate in words if typed.lstrip("@") in candidate and candidate != typed]
    return sorted(matching, key=lambda candidate: not candidate.startswith(typed))[:MOST_COMPLETIONS]


def _context(text: str) -> tuple[frozenset[str], frozenset[str], str, str]:
    """The types that the path has reached, those that a condition is about, an unfinished axis, and the last token."""
    current, open_subjects, axis, last = _PROGRAM, [_PROGRAM], "", ""
    for token in _TOKEN.finditer(text):
        previous, last = last, "(" if token["call"] else token[0].lower()
        if token["axis"] or last == "^":
            axis = (token["axis"] or "^").lower()
            continue
        if last in ("[", "("):
            is_search = (token["call"] or "").lower() in ("concept", "similar", "at")
            current = frozenset(["function"]) if is_search else current
            open_subjects.append(current)
        elif last in ("]", ")") and len(open_subjects) > 1:
            opened = open_subjects.pop()
            current = current if opened == _PROGRAM else opened
        elif last in ("|", ",", "&", *_JOINERS):
            current = open_subjects[-1]
        elif last == "/" and previous in ("", "|", "[", "(", *_JOINERS):
            current = _PROGRAM
        elif token["word"]:
            with suppress(QueryError):
                current = names.route(_move(axis or "contains", last), current).types
        axis = ""
    return current, open_subjects[-1], axis, last


def _move(axis: str, type_name: str) -> Move:
    return Move(0, "contained-in", type_name, None) if axis == "^" else Move(0, axis, type_name)


def _types(sources: frozenset[str], axis: str) -> list[str]:
    found = []
    for type_name in (*TYPES, "callable"):
        with suppress(QueryError):
            if len(names.route(_move(axis, type_name), sources).types) >= len(TYPE_GROUPS.get(type_name, "1")):
                found.append(type_name)
    return found


def _attributes(types: frozenset[str]) -> list[str]:
    return sorted({f"@{name}" for type_name in types - _PROGRAM for name in TYPES[type_name].attributes})


def _names(facts: Facts, types: frozenset[str] | set[str], word: str, indexes: tuple[str, ...]) -> list[str]:
    found = {name for name in indexes if word.lower() in name.lower()} if "index" in types else set()
    for type_name in _NAMED_IN.keys() & types:
        sql = f"""SELECT DISTINCT name FROM {_NAMED_IN[type_name]} AND instr(lower(name), lower(:word))
                  ORDER BY instr(lower(name), lower(:word)) > 1, name GLOB 'FUN_*', name LIMIT {MOST_COMPLETIONS}"""
        found.update(facts.column(sql, {"word": word}))
    ranked = sorted(found, key=lambda name: (not name.lower().startswith(word.lower()), name.startswith("FUN_"), name))
    return [re.sub(r"""(['"\\])""", r"\\\1", name) for name in ranked[:MOST_COMPLETIONS]]
