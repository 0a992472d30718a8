"""Compiles a predicate to a SQL condition on a row `x` of one type."""

import re
from collections.abc import Callable

from dragoman.addresses import signed
from dragoman.errors import InputError
from dragoman.query import names
from dragoman.query.scratch import Scratch
from dragoman.query.sets import Items
from dragoman.query.tree import (
    Attribute,
    Call,
    Choices,
    Combined,
    Comparison,
    Here,
    Literal,
    Logic,
    Move,
    Node,
    Path,
    QueryError,
    Value,
)
from dragoman.query.vocabulary import NUMERIC_ATTRIBUTES, NUMERIC_TYPES, TYPES
from dragoman.text import did_you_mean

VALUE_FUNCTIONS = ("count", "entropy", "length", "lower", "contains", "starts-with", "ends-with", "column")
STEP_FUNCTIONS = ("concept", "similar", "at", "sort", "limit", "show", "count")

_TEXT_TESTS = {
    "contains": "instr({0}, {1}) > 0",
    "starts-with": "substr({0}, 1, length({1})) = {1}",
    "ends-with": "substr({0}, length({0}) - length({1}) + 1) = {1}",
}
_OTHER_NAMES = {"order-by": "sort", "top": "limit", "take": "limit", "select": "show", "search": "concept"}
_FLIPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_BOOLEANS = {"true": 1, "false": 0}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
_NUMBER = re.compile(r"-?(0x[0-9a-f]{1,16}|\d{1,18})", re.I)


def is_set(node: Node) -> bool:
    if isinstance(node, Call):
        return node.name in STEP_FUNCTIONS and node.name != "count"
    return isinstance(node, Path | Combined) and bare_word(node) not in _BOOLEANS


def is_here(node: Node) -> bool:
    is_one_step = isinstance(node, Path) and len(node.steps) == 1 and not node.steps[0].predicates
    return is_one_step and isinstance(node, Path) and isinstance(node.steps[0].what, Here)


def bare_word(node: Node) -> str:
    """`desc` or `true`, which parse as a step."""
    if isinstance(node, Path) and not node.rooted and len(node.steps) == 1 and not node.steps[0].predicates:
        what = node.steps[0].what
        return what.type if isinstance(what, Move) and what.axis == "contains" else ""
    return ""


def has_path(node: Node) -> bool:
    if isinstance(node, Logic):
        return any(map(has_path, node.operands))
    if isinstance(node, Comparison):
        return has_path(node.left) or has_path(node.right)
    if isinstance(node, Call):
        return is_set(node) or node.name == "count" or any(has_path(a) for a in node.arguments if not is_here(a))
    return is_set(node)


def unknown_function(call: Call) -> QueryError:
    known = sorted({*VALUE_FUNCTIONS, *STEP_FUNCTIONS})
    hint = did_you_mean(_OTHER_NAMES.get(call.name, call.name), known) or f" The functions are {', '.join(known)}."
    return QueryError(f"There is no function {call.name}.{hint}", call.at)


def _is_column(node: Node) -> bool:
    return isinstance(node, Call) and node.name == "column"


def _either(tests: list[str], operator: str = "OR") -> str:
    """A balanced tree, since SQLite limits an expression's depth."""
    half = len(tests) // 2
    return f"({_either(tests[:half], operator)} {operator} {_either(tests[half:], operator)})" if half else tests[0]


class Conditions:
    """`items` is what the predicate is applied to. `exists` and `count` turn a relative path into SQL."""

    def __init__(
        self,
        scratch: Scratch,
        type_name: str,
        items: Items,
        exists: Callable[[Node], str] | None = None,
        count: Callable[[Node], str] | None = None,
    ) -> None:
        self._scratch = scratch
        self._type = type_name
        self._item = TYPES[type_name]
        self._items = items
        self._exists = exists
        self._count = count
        self.needs: set[str] = set()

    def test(self, node: Node) -> str:
        """The result may be NULL, which counts as false."""
        if isinstance(node, Logic):
            operands = [self.test(operand) for operand in node.operands]
            is_negation = node.operator == "not"
            return f"({operands[0]}) IS NOT TRUE" if is_negation else _either(operands, node.operator.upper())
        if isinstance(node, Comparison):
            return self._compare(node)
        if is_set(node):
            assert self._exists
            return self._exists(node)
        if isinstance(node, Literal):
            raise QueryError(f"A value is not a condition. Compare it, as in @name == {node.value!r}.", node.at)
        return f"({self.value(node)}) NOT IN (0, '')"

    def value(self, node: Node) -> str:
        if isinstance(node, Literal):
            return self._scratch.bind(signed(node.value) if isinstance(node.value, int) else node.value)
        if isinstance(node, Attribute):
            if not (name := self._name(node)):
                return self._column(node)
            self.needs.update([self._item.costly[name]] if name in self._item.costly else [])
            return f"({self._item.attribute(name)})"
        if isinstance(node, Call) and not is_set(node):
            return self._call(node)
        if bare_word(node) in _BOOLEANS:
            return str(_BOOLEANS[bare_word(node)])
        if word := bare_word(node):
            raise QueryError(f"Write @{word} for an attribute, or '{word}' in quotes for text.", node.at)
        if isinstance(node, Logic | Comparison):
            return f"(({self.test(node)}) IS TRUE)"
        raise QueryError("A path is not a value. Use count(path), or test inside it: path[@name == 'x'].", node.at)

    def _name(self, node: Node) -> str:
        return names.find_attribute(node.name, self._items.types) or "" if isinstance(node, Attribute) else ""

    def _text(self, node: Node) -> str:
        return f"address_text({self.value(node)})" if self._name(node) == "address" else self.value(node)

    def _column(self, node: Attribute) -> str:
        """A metadata column of the indexes that the item came from, or else of any that holds it."""
        by_index = self._scratch.index_columns
        indexes = self._items.indexes or tuple(by_index)
        columns = [name for index in indexes for name in by_index.get(index, ())]
        name = next(
            (name for name in columns if name.lower().replace("-", "_") == node.name or name == node.name), None
        )
        if name is None:
            raise names.no_attribute(node, self._items.types, columns)
        same = f"e.address IS {self._item.attribute('address')} AND e.key = CAST({self._item.key} AS TEXT)"
        return f"""(SELECT j.value FROM temp.index_entries AS e, json_each(e.metadata) AS j WHERE {same}
            AND e.type = '{self._type}' AND +e.index_id IN ({", ".join(map(str, indexes))})
            AND j.key = {self._scratch.bind(name)})"""

    def _call(self, call: Call) -> str:
        if call.name not in VALUE_FUNCTIONS:
            raise unknown_function(call)
        arity = 2 if call.name in _TEXT_TESTS else 1
        if call.name == "entropy" and all(map(is_here, call.arguments)):
            return f"entropy_at({self._item.attribute('address')}, {self._item.attribute('size')})"
        first = call.arguments[0] if call.arguments else call
        is_misused = (_is_column(call) and not isinstance(first, Literal)) or (
            call.name == "count" and not is_set(first)
        )
        if len(call.arguments) != arity or call.named or is_misused:
            examples = {"count": "calls::*", "entropy": ".", "column": "'risk'"}
            example = examples.get(call.name, "@name" + ", 'text'" * (arity - 1))
            raise QueryError(f"Write it as {call.name}({example}).", call.at)
        if call.name == "count":
            assert self._count
            return self._count(first)
        if call.name == "column" and isinstance(first, Literal):
            return self._column(Attribute(first.at, str(first.value)))
        text, last = self._text(first), call.arguments[-1]
        if call.name in _TEXT_TESTS:
            is_text = isinstance(last, Literal) and isinstance(last.value, str)
            parts = map(self._scratch.bind, self._spellings(first, last)) if is_text else [self._text(last)]
            return _either([f"({_TEXT_TESTS[call.name].format(text, part)})" for part in parts])
        formats = {"entropy": "entropy_of(CAST({} AS BLOB))", "lower": "lowercase({})", "length": "length({})"}
        return formats[call.name].format(text)

    def _compare(self, node: Comparison) -> str:
        left, operator, right = node.left, node.operator, node.right
        if operator == "~=":
            return self._match(left, right)
        if isinstance(left, Literal) and not isinstance(right, Literal | Choices):
            left, operator, right = right, _FLIPPED.get(operator, operator), left
        compared = self.value(left)
        if not isinstance(right, Literal | Choices):
            return f"({compared} {operator} {self.value(right)})"
        literals = right.literals if isinstance(right, Choices) else [right]
        values = [value for literal in literals for value in self._spellings(left, literal)]
        if operator in (">", ">=") and compared.startswith("entropy_at(") and not isinstance(values[0], str):
            # It takes 2^n bytes to have n bits of entropy, so most items need not be read.
            large_enough = f"coalesce({self._item.attribute('size')}, 0) >= {int(2 ** min(values[0], 9) - 1e-3)}"
            return f"CASE WHEN {large_enough} THEN {compared} {operator} {self._scratch.bind(values[0])} END"
        if operator not in ("==", "!="):
            # SQLite ranks any text above any number.
            kind = "=" if isinstance(values[0], str) else "!="
            guard = f" AND typeof({compared}) {kind} 'text'" if isinstance(left, Attribute) or _is_column(left) else ""
            return f"({compared} {operator} {self._scratch.bind(values[0])}{guard})"
        name, listed = self._name(left), ", ".join(map(self._scratch.bind, values))
        if name in ("name", "address") and operator == "==":
            self._scratch.sought.append((self._type, values[0]))
        test = f"{compared} IN ({listed})"
        if operator == "==" and (lookup := self._lookup(name, values)):
            test = f"{lookup[0]} IN (SELECT address FROM {lookup[1]} AND name IN ({listed}))"
        if name == "name" and "qualified" in self._item.attributes and any("::" in str(value) for value in values):
            test += f" OR {self._item.attribute('qualified')} IN ({listed})"
        return f"({test})" if operator == "==" else f"(NOT ({test}))"

    def _lookup(self, name: str, values: list[Value]) -> tuple[str, str] | None:
        """For a name that is kept in another table: the column that points there, and that table's rows."""
        if name == "function" and self._item.owner:
            return self._item.owner, "functions WHERE 1"
        if name == "name" and self._item.table == "call_sites":
            return "x.callee", "functions WHERE 1"
        if name == "name" and self._type == "datavar" and not any(str(value).startswith("DAT_") for value in values):
            return "x.address", "symbols WHERE is_primary"
        return None

    def _match(self, left: Node, right: Node) -> str:
        if not (isinstance(right, Literal) and isinstance(right.value, str)):
            raise QueryError("~= takes a regular expression in quotes on its right.", right.at)
        pattern = right.value
        if self._may_have_underscore(left):
            pattern = re.sub(r"(^|[(|)])\^", r"\1^_?", pattern)
        try:
            return self._scratch.matches(pattern, self._text(left))
        except InputError as error:
            raise QueryError(str(error), right.at) from None

    def _may_have_underscore(self, node: Node) -> bool:
        is_c_name = self._type in ("function", "import", "symbol", "datavar", "call", "indirect-call")
        name = self._name(node)
        return ((name == "name" and is_c_name) or name == "function") and self._scratch.facts.has_underscores

    def _spellings(self, left: Node, literal: Node) -> list[Value]:
        """What a literal may stand for beside this attribute, the likeliest first."""
        assert isinstance(literal, Literal)
        name, value = self._name(left), literal.value
        if name == "address":
            return [self._address(literal)]
        is_number = name in NUMERIC_ATTRIBUTES or (name == "value" and self._type in NUMERIC_TYPES)
        if isinstance(value, str) and is_number and _NUMBER.fullmatch(value):
            value = int(value, 16 if "x" in value.lower() else 10)
        if isinstance(value, str):
            unescaped = re.sub(r"\\([nrt\\])", lambda escape: _ESCAPES[escape[1]], value)
            texts = [value.upper()] if name == "operation" else [unescaped, value]
            return list(dict.fromkeys(texts + ([f"_{value}"] if self._may_have_underscore(left) else [])))
        if isinstance(value, int) and (name == "value" or name.startswith("arg")) and abs(value) < 1 << 32:
            # A 32-bit value is shown as negative by some instructions and as large by others.
            if value >= 1 << 31:
                return [value, value - (1 << 32)]
            return [value, value + (1 << 32)] if -(1 << 31) <= value < 0 else [value]
        return [signed(value) if isinstance(value, int) else value]

    def _address(self, literal: Literal) -> int:
        text = hex(literal.value) if isinstance(literal.value, int) else str(literal.value)
        key = self._scratch.addresses.parse(text)
        if key is None:
            raise QueryError(f"{literal.value!r} is not an address. Write one like 0x401120.", literal.at)
        return key
