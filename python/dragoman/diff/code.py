"""A diff of pseudo-C in which moved addresses, renumbered variables and the analyst's names are no difference."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from typing import NamedTuple

from dragoman.text import visible

_LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'"""
_COMMENT = re.compile(rf"({_LITERAL})|/\*.*?\*/|//[^\n]*", re.S)
_TOKEN = re.compile(rf"{_LITERAL}|\w+(?:::~?\w+)*|\S")
_DECLARATION = re.compile(r" +(?!return|goto|break|continue)\w[\w:<>, ]*[ *]+\w+( \[\d+\])*;")
_TEMPORARY = re.compile(r"Var\d+\b")
_LOOKAHEAD = 50
CONTEXT_LINES = 3

# What a token stands for, the same in both builds; or None for a name that only has to be used consistently.
Meaning = Callable[[str], Hashable | None]


class Line(NamedTuple):
    text: str
    key: tuple[Hashable | None, ...]
    names: tuple[str, ...]  # the tokens that `key` leaves open


class DiffLine(NamedTuple):
    mark: str  # a space, - or +
    text: str


def lines_of(code: str, meaning: Meaning) -> list[Line]:
    """One line for each statement, however it was wrapped, with the declarations in a fixed order."""
    statements, rest = [], ""
    for text in _COMMENT.sub(lambda found: found[1] or "", code).split("\n"):
        rest = f"{rest} {text.strip()}".rstrip() if rest else text.rstrip()
        if rest.endswith((";", "{", "}", ":")):
            statements.append(rest)
            rest = ""
    lines = []
    for text in [*statements, *filter(None, [rest])]:
        tokens = _TOKEN.findall(text)
        key = ("the end",) if text == "}" else tuple(map(meaning, tokens))
        lines.append(Line(text, key, tuple(token for token, meant in zip(tokens, key, strict=True) if meant is None)))
    end = next((at for at in range(1, len(lines)) if not _DECLARATION.fullmatch(lines[at].text)), len(lines))
    lines[1:end] = sorted((line._replace(names=()) for line in lines[1:end]), key=lambda line: repr(line.key))
    return lines


def paired(old: list[Line], new: list[Line], *, reuse: bool = False) -> tuple[list[tuple[int, int]], dict[str, str]]:
    """The lines that are the same in both, and the name that each open name has in the new code."""
    matcher = SequenceMatcher(None, [line.key for line in old], [line.key for line in new], autojunk=len(new) > 2000)
    alike = [(one + step, other + step) for one, other, size in matcher.get_matching_blocks() for step in range(size)]
    votes = Counter(pair for one, other in alike for pair in zip(old[one].names, new[other].names, strict=True))
    names = one_to_one(votes)
    agreed, same = set(names.items()), []
    old_aligned, new_aligned = {one for one, _ in alike}, {other for _, other in alike}
    for one, other in alike:
        pairs = list(zip(old[one].names, new[other].names, strict=True))
        # The decompiler reuses a temporary as it likes. Two that are assigned together correspond from there on, if
        # they are used together too, or next in lines that are shown as changed anyway.
        assigns = reuse and pairs and old[one].key[:2] == (None, "=") and _TEMPORARY.search(" ".join(pairs[0]))
        if assigns and (
            votes[pairs[0]] > 1
            or (_is_next_in_a_change(old, one, old_aligned) and _is_next_in_a_change(new, other, new_aligned))
        ):
            agreed.add(pairs[0])
        if agreed.issuperset(pairs):
            same.append((one, other))
    return same, names


def _is_next_in_a_change(lines: list[Line], assignment: int, aligned: set[int]) -> bool:
    name = lines[assignment].names[0]
    uses = (at for at in range(assignment + 1, min(assignment + _LOOKAHEAD, len(lines))) if name in lines[at].names)
    return next(uses, assignment) not in aligned


def one_to_one[T](votes: Counter[tuple[T, T]]) -> dict[T, T]:
    chosen: dict[T, T] = {}
    taken = set()
    for (old, new), _ in votes.most_common():
        if old not in chosen and new not in taken:
            chosen[old] = new
            taken.add(new)
    return chosen


def are_same(old: list[Line], new: list[Line]) -> bool:
    if [line.key for line in old] != [line.key for line in new]:
        return False
    pairs = {pair for one, other in zip(old, new, strict=True) for pair in zip(one.names, other.names, strict=True)}
    return len(pairs) == len({one for one, _ in pairs}) == len({other for _, other in pairs})


def difference(old: list[Line], new: list[Line]) -> list[DiffLine]:
    """Every line. One that has not changed is shown as the new build has it."""
    same = paired(old, new, reuse=True)[0]
    if len(same) == len(old) == len(new):
        same = paired(old, new)[0]  # then the variables are all that differs
    lines, old_at, new_at = [], 0, 0
    for one, other in [*same, (len(old), len(new))]:
        lines += [DiffLine("-", line.text) for line in old[old_at:one]]
        lines += [DiffLine("+", line.text) for line in new[new_at:other]]
        lines += [DiffLine(" ", line.text) for line in new[other : other + 1]]
        old_at, new_at = one + 1, other + 1
    return lines


def as_text(lines: list[DiffLine]) -> str:
    """Only the changes and the lines around them."""
    changed = [at for at, line in enumerate(lines) if line.mark != " "]
    near = {at + step for at in changed for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    shown = []
    for at, line in enumerate(lines):
        if at in near:
            if at > 0 and at - 1 not in near:
                shown.append("@@")
            shown.append(line.mark + visible(line.text))
    return "\n".join(shown)
