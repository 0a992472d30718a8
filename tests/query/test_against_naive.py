"""The compiled SQL gives what a naive evaluator does, whichever direction it walks."""

import operator
import re
from collections import defaultdict
from typing import NamedTuple

import pytest
from dragoman.query import evaluate
from hypothesis import given, settings
from hypothesis import strategies as st


class Item(NamedTuple):
    address: int
    type: str
    key: int = 0


class Model:
    """The facts as dicts, and the axes as docs/bnql.md words them."""

    def __init__(self, facts):
        self.attributes, self.axes = {}, defaultdict(lambda: defaultdict(set))
        self.format = facts.addresses.format
        at = {}
        made_up = "SELECT f.address FROM functions AS f JOIN sections AS s ON f.address BETWEEN s.address AND s.end"
        real = f"address NOT IN ({made_up} WHERE s.name = 'EXTERNAL')"
        for row in facts.records(f"SELECT * FROM functions WHERE {real}"):
            kind, size = ("import", None) if row["library"] else ("function", row["size"])
            at[row["address"]] = self.add(Item(row["address"], kind), name=row["name"], size=size)
        for row in facts.records("SELECT * FROM globals"):
            item = Item(row["address"], "datavar" if row["text"] is None else "string")
            name = facts.name_at(item.address) or f"{'DAT' if row['text'] is None else 's'}_{item.address:08x}"
            at[item.address] = self.add(item, name=name, size=row["end"] - item.address + 1)
        for start, end, name in facts.rows("SELECT address, end, name FROM sections"):
            section = self.add(Item(start, "section"), name=name, size=end - start + 1)
            for item in at.values():
                if start <= item.address <= end:
                    self.link("contains contained-in", section, item)
        thunks = facts.rows(f"SELECT address, thunk FROM functions WHERE thunk IS NOT NULL AND {real}")
        for key, site, caller, callee in facts.rows(
            "SELECT rowid, site, caller, callee FROM call_sites WHERE kind NOT IN ('inferred', 'unresolved')"
        ):
            call = self.add(Item(site, "call", key), name=self.attributes[at[callee]]["name"])
            self.link("contains contained-in", at[caller], call)
            for source in (at[caller], call):
                self.link("calls called-by", source, at[callee])
                for thunk in (at[address] for address, target in thunks if target == callee):
                    self.axes["called-by"][thunk].add(source)
        for thunk, target in thunks:
            if at[target].type == "function":
                self.link("calls called-by", at[thunk], at[target])
        for function, target, kind in facts.rows("SELECT function, target, kind FROM uses"):
            for word, axes in (
                ("read", "reads read-by"),
                ("write", "writes written-by"),
                ("data", "points-to pointed-to-by"),
            ):
                if word in kind and target in at:
                    self.link(axes, at[function], at[target])
        for holder, target in facts.rows("SELECT holder, target FROM pointers"):
            if holder in at and target in at and at[holder].type == "datavar":
                self.link("points-to pointed-to-by", at[holder], at[target])

    def add(self, item, **attributes):
        self.attributes[item] = attributes
        return item

    def link(self, axes, source, target):
        there, back = axes.split()
        self.axes[there][source].add(target)
        self.axes[back][target].add(source)

    def follow(self, items, axis, depth):
        reached, frontier = set(), set(items)
        while frontier and depth:
            frontier = {target for item in frontier for target in self.axes[axis][item]} - reached
            reached |= frontier
            depth -= 1
        return reached


# From each type: an axis, the word for its targets, the types that this stands for, and whether it may repeat.
STEPS = {
    "function": [
        ("calls", "callable", "function import", True),
        ("calls", "import", "import", True),
        ("called-by", "function", "function", True),
        ("called-by", "call", "call", False),
        ("contains", "call", "call", False),
        ("reads", "datavar", "datavar", False),
        ("writes", "datavar", "datavar", False),
        ("points-to", "string", "string", True),
        ("points-to", "datavar", "datavar", True),
        ("contained-in", "section", "section", False),
    ],
    "import": [("called-by", "function", "function", True), ("called-by", "call", "call", False)],
    "call": [("calls", "callable", "function import", False), ("contained-in", "function", "function", False)],
    "string": [("pointed-to-by", "function", "function", True), ("contained-in", "section", "section", False)],
    "datavar": [
        ("read-by", "function", "function", False),
        ("written-by", "function", "function", False),
        ("points-to", "callable", "function import", True),
    ],
    "section": [("contains", name, name, False) for name in ("function", "string", "datavar")],
}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
NAMES = st.sampled_from(["recv", "login", "printf", "hash_name", ".text", "logins", "main"])


@st.composite
def conditions(draw, types, budget):
    """Its text, and a function of the model and an item."""
    kinds = ["name", "pattern"] + ["size"] * bool(types - {"import", "call"})
    kind = draw(st.sampled_from(kinds + ["not", "and", "or", "path", "path", "path", "count"] * (budget > 0)))
    symbol = draw(st.sampled_from(sorted(COMPARISONS)))
    if kind in ("name", "size"):
        value = draw(NAMES if kind == "name" else st.sampled_from([1, 4, 6, 8, 50, 100]))
        return (
            f"@{kind} {symbol} {value!r}",
            lambda model, item: (
                model.attributes[item].get(kind) is not None
                and COMPARISONS[symbol](model.attributes[item][kind], value)
            ),
        )
    if kind == "pattern":
        pattern = draw(st.sampled_from(["^p", "e.*a", "_", "[0-9]$", "in"]))
        return f"@name ~= '{pattern}'", lambda model, item: re.search(pattern, model.attributes[item]["name"])
    if kind in ("path", "count"):
        text, walk = draw(expressions(types, budget - 1))
        if kind == "path":
            return text, lambda model, item: walk(model, [item])
        number = draw(st.integers(0, 3))
        return f"count({text}) {symbol} {number}", lambda m, item: COMPARISONS[symbol](len(walk(m, [item])), number)
    (left, first), (right, second) = (draw(conditions(types, budget - 1)) for _ in range(2))
    if kind == "not":
        return f"not ({left})", lambda model, item: not first(model, item)
    join = all if kind == "and" else any
    return f"({left} {kind} {right})", lambda model, item: join((first(model, item), second(model, item)))


@st.composite
def steps(draw, types, budget):
    """Its text, the types that it gives, and a function from a list of items to another."""
    if types:
        axis, word, gives, repeats = draw(st.sampled_from(STEPS[draw(st.sampled_from(sorted(types)))]))
        mark, depth = draw(st.sampled_from([("", 1), ("", 1), ("{2}", 2), ("*", -1)] if repeats else [("", 1)]))
        text, gives = f"{axis}{mark}::{word}", set(gives.split())
    else:
        gives = {draw(st.sampled_from(sorted(STEPS)))}
        text = f"/{min(gives)}"
    tests = draw(st.lists(conditions(gives, budget) | st.integers(-2, 2).map(lambda n: (n, None)), max_size=2))
    limit = draw(st.sampled_from([None] * 6 + [3]))

    def walk(model, items):
        reached = model.follow(items, axis, depth) if types else model.attributes
        found = sorted(item for item in reached if item.type in gives)
        for position, test in tests:
            if test:
                found = [item for item in found if test(model, item)]
            else:
                found = [found[position]] if -len(found) <= position < len(found) else []
        return sorted(found, key=lambda item: model.attributes[item]["name"])[:limit] if limit else found

    text += "".join(f"[{condition}]" for condition, _ in tests)
    return text + (f"/sort(@name)/limit({limit})" if limit else ""), gives, walk


@st.composite
def paths(draw, types, budget):
    texts, walks = [], []
    for _ in range(draw(st.integers(1, 3 if budget > 1 else 2))):
        text, types, walk = draw(steps(types, budget))
        if texts and "called-by" in text.partition("::")[0] and texts[-1].startswith("/function"):
            break  # there `function` takes in imports, which has a test of its own
        texts.append(text)
        walks.append(walk)

    def walk_all(model, items):
        for walk in walks:
            items = walk(model, items)
        return items

    return "/".join(texts), walk_all


@st.composite
def expressions(draw, types, budget):
    left, first = draw(paths(types, budget))
    symbol = draw(st.sampled_from([None] * 6 + ["|", "-", "intersect"]))
    if symbol is None:
        return left, first
    right, second = draw(paths(draw(st.sampled_from([types, set()])), 0))

    def combined(model, items):
        one, other = first(model, items), second(model, items)
        if symbol == "|":
            return sorted({*one, *other})
        return [item for item in one if (item in other) == (symbol == "intersect")]

    return f"({left}) {symbol} ({right})", combined


@pytest.fixture(scope="module")
def naive(courier):
    courier.query("count(/constant)")
    return Model(courier.facts)


@settings(max_examples=300)
@given(expressions(set(), 2))
def test_sql_agrees_with_the_naive_evaluator(courier, naive, expression):
    query, walk = expression
    expected = [(item.type, naive.format(item.address)) for item in walk(naive, [])]
    for many in (0, 1 << 30):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(evaluate, "MANY_ITEMS", many)
            assert [(row["type"], row["address"]) for row in courier.query(query)] == expected, query
