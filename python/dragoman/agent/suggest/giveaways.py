"""The names that a binary gives away: in its error reports, its registration tables and its trivial wrappers."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from dragoman.addresses import signed
from dragoman.facts.file import HAS_CODE, Facts
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.workspace.base import Workspace

_IDENTIFIER = re.compile(r"[A-Za-z_]\w{1,199}", re.A)
# As __PRETTY_FUNCTION__ and __FUNCSIG__ have it.
_PROTOTYPE = re.compile(r"(?:[\w:<>,]+[ *&]+)*((?:\w+::)*~?[A-Za-z_]\w*)\([^()]*\)(?: const)?", re.A)
_SOURCE_FILE = re.compile(r"\S+\.(c|cc|cpp|cxx|h|hpp|inc|m|mm)", re.I)
_NAMES_ITS_CALLER = re.compile(r"(?:\W{0,3}|[Ii]n )%s(?:\(\)|:|\])")
_OPENS_WITH_NAME = re.compile(r"([A-Za-z]\w{2,})\(\): |([a-z][a-z0-9]*(?:_[a-z0-9]+)+): ", re.A)
_REGISTERED = re.compile(r"[A-Za-z_][\w.-]{1,63}", re.A)
# Which argument of each C library's failed assertion is the function's name.
_ASSERTS = {"__assert_fail": 4, "__assert_rtn": 1, "__assert_func": 3, "__assert2": 3, "__assert13": 3}
_WIDEST_RECORD = 16  # in pointers
_FEWEST_RECORDS = 3
_LARGEST_WRAPPER = 64  # in bytes
# Declarations, one call with nothing but parameters, and a return.
_PASSES_ON = re.compile(
    r"\{\s*(?:[^;(){}=]+;\s*)*(?:\w+ = )?(?:\([^()]*\))?(\w+)"
    r"\((?:(?:\([\w *]+\))?param_\d+,?)*\);\s*return(?: (?:\([^()]*\))?\w+)?;\s*\}\s*$"
)


class Giveaway(NamedTuple):
    function: int
    name: str
    source: str  # report, table or wrapper
    evidence: str


def unnamed_functions(facts: Facts) -> set[int]:
    return set(facts.column(f"SELECT address FROM functions WHERE {HAS_CODE} AND source = 'default'"))


def find(workspace: Workspace, functions: Collection[int], task: Task) -> list[Giveaway]:
    """At most one for each of these functions, from the surest source that has one."""
    facts = workspace.facts
    texts = dict(facts.rows("SELECT address, text FROM globals WHERE text IS NOT NULL"))
    wanted = set(functions)
    found: dict[int, Giveaway] = {}
    for giveaway in (
        *_reported(workspace, texts, wanted, task),
        *_registered(facts),
        *_wrappers(workspace, wanted, task),
    ):
        if giveaway.function in wanted:
            found.setdefault(giveaway.function, giveaway)
    taken = set(facts.column("SELECT name FROM symbols"))
    named = []
    for giveaway in found.values():
        name = giveaway.name + "_handler" * (giveaway.source == "table" and giveaway.name in taken)
        if giveaway.source != "report" or name not in taken:  # or else it is inlined from the one of that name
            named.append(giveaway._replace(name=unused(name, taken)))
    return sorted(named)


def unused(name: str, taken: set[str]) -> str:
    """The name, numbered if it is taken; and it is taken afterwards."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    taken.add(free)
    return free


def _function_name(text: str) -> str:
    if _IDENTIFIER.fullmatch(text):
        return text
    prototype = (
        _PROTOTYPE.fullmatch(text) if len(text) < 500 and " " in text.partition("(")[0].replace("::", " ") else None
    )
    return prototype[1] if prototype else ""


def _reported(workspace: Workspace, texts: dict[int, str], wanted: set[int], task: Task) -> Iterator[Giveaway]:
    """A function that passes its own name to whatever reports its errors, as `assert` and `__func__` do."""
    facts, users = workspace.facts, defaultdict(set)
    for function, target in facts.rows("SELECT DISTINCT function, target FROM uses"):
        if target in texts:
            users[target].add(function)
    names = {address: name for address in users if (name := _function_name(texts[address]))}
    telling = {
        address
        for address in users
        if _SOURCE_FILE.fullmatch(texts[address]) or _NAMES_ITS_CALLER.match(texts[address])
    }
    suspects = set().union(*(users[at] for at in names)) & set().union(*(users[at] for at in telling)) & wanted
    workspace.fill_details([function for function in facts.without_details() if function in suspects], task)
    claims: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    for function, site, address in _names_passed(facts, texts, names):
        claims[function].setdefault(names[address], (site, address))
    for address, functions in users.items():
        if opening := _OPENS_WITH_NAME.match(texts[address]):
            for function in functions:
                claims[function].setdefault(opening[1] or opening[2], (function, address))
    # A name that several functions claim is of one that was inlined into them.
    claimed = Counter(name for own in claims.values() for name in own)
    for function, own in claims.items():
        if len(only := [name for name in own if claimed[name] == 1 == len(users.get(own[name][1], [0]))]) == 1:
            site, address = own[only[0]]
            text = f'"{one_line(texts[address], 80)}" ({facts.addresses.format(address)})'
            yield Giveaway(
                function, only[0], "report", f"It names itself {text} in a report at {facts.addresses.format(site)}."
            )


def _names_passed(facts: Facts, texts: dict[int, str], names: dict[int, str]) -> Iterator[tuple[int, int, int]]:
    """The function, call and string of each name that is passed after "%s:", or beside a source file's name."""
    sql = """SELECT function, site, position, constant FROM arguments JOIN globals ON address = constant
             WHERE text IS NOT NULL ORDER BY site, position"""
    callees = dict(facts.rows("SELECT site, callee FROM calls"))
    beside_file = defaultdict(list)
    for (function, site), rows in groupby(facts.rows(sql), lambda row: row[:2]):
        passed = {position: address for _, _, position, address in rows}
        for position, address in passed.items():
            if address in names and position - 1 in passed and _NAMES_ITS_CALLER.match(texts[passed[position - 1]]):
                yield function, site, address
        others = [position for position, address in passed.items() if not _SOURCE_FILE.fullmatch(texts[address])]
        if site in callees and len(others) < len(passed):
            callee = facts.name_at(callees[site])
            if callee in _ASSERTS and (address := passed.get(_ASSERTS[callee], 0)) in names:
                yield function, site, address
            for position in others if "assert" not in callee.lower() else ():
                beside_file[callees[site], position].append((function, site, passed[position]))
    for calls in beside_file.values():
        # An argument that holds conditions or messages has other text too.
        strings, callers = {call[2] for call in calls}, {call[0] for call in calls}
        if len(callers) >= _FEWEST_RECORDS and len(strings & names.keys()) >= 0.9 * len(strings):
            yield from (call for call in calls if call[2] in names)


def _label(facts: Facts, at: int) -> str:
    """The name that a word of data points to. It may be the end of a longer string, which linkers share."""
    word = facts.read(at, facts.about["pointer_size"])
    target = signed(int.from_bytes(word, "big" if facts.about["big_endian"] else "little"))
    text = "" if facts.function_containing(target) else facts.read(target, 65).partition(b"\0")[0].decode("latin-1")
    return text if target and _REGISTERED.fullmatch(text) else ""


def _registered(facts: Facts) -> Iterator[Giveaway]:
    """Records in a row, each with one name and one function."""
    size = facts.about["pointer_size"]
    slots = dict(facts.rows("SELECT slot.address, target FROM pointers slot JOIN functions f ON f.address = target"))
    # What several records share, or what is too small to do anything, is not named by one of them.
    shared = {function for function, count in Counter(slots.values()).items() if count > 1}
    shared.update(facts.column("SELECT address FROM functions WHERE size <= 16 EXCEPT SELECT caller FROM call_sites"))
    for stride, pairs in groupby(pairwise(sorted(slots)), lambda pair: pair[1] - pair[0]):
        run = sorted({slot for pair in pairs for slot in pair})
        if len(run) < _FEWEST_RECORDS or not size < stride <= _WIDEST_RECORD * size:
            continue
        # The nearest column that names every record; of two as near, the one before, as most tables have it.
        for distance in sorted(range(size - stride, stride, size), key=lambda step: (abs(step), step))[1:]:
            labels = list(takewhile(bool, (_label(facts, slot + distance) for slot in run)))
            if len(labels) == len(run):
                times = Counter(labels)
                for slot, text in zip(run, labels, strict=True):
                    if slots[slot] not in shared and times[text] == 1:
                        evidence = f'A table pairs it with the name "{text}", at {facts.addresses.format(slot)}.'
                        yield Giveaway(slots[slot], re.sub(r"\W", "_", text), "table", evidence)
                break


def _wrappers(workspace: Workspace, wanted: set[int], task: Task) -> Iterator[Giveaway]:
    """A function that only hands its arguments to an import."""
    facts = workspace.facts
    sql = f"""SELECT caller, callee.name, site FROM calls JOIN functions AS own ON own.address = caller
              JOIN functions AS callee ON callee.address = calls.callee WHERE own.size <= {_LARGEST_WRAPPER}
              GROUP BY caller HAVING count(*) = 1 AND callee.library IS NOT NULL"""
    for function, name, site in facts.rows(sql):
        body = function in wanted and _PASSES_ON.search(
            re.sub(r"/\*.*?\*/", "", workspace.code(function, task).code, flags=re.S)
        )
        if body and body[1] == name:
            evidence = f"It only passes its arguments to {name}, at {facts.addresses.format(site)}."
            yield Giveaway(function, f"{name.strip('_')}_wrapper", "wrapper", evidence)
