"""Compiles a predicate to a SQL condition on a row `x` of one type."""

from collections.abc import Callable, Collection

from dragoman.addresses import signed
from dragoman.errors import InputError
from dragoman.query.names import attribute_name
from dragoman.query.scratch import Scratch
from dragoman.query.tree import (
    Attribute,
    Call,
    Combined,
    Comparison,
    Here,
    Literal,
    Logic,
    Move,
    Node,
    Path,
    QueryError,
)
from dragoman.query.vocabulary import TYPES
from dragoman.text import did_you_mean

VALUE_FUNCTIONS = ("count", "entropy", "length", "lower", "contains", "starts-with", "ends-with")
STEP_FUNCTIONS = ("concept", "similar", "sort", "limit", "count")

_TEXT_TESTS = {
    "contains": "instr({0}, {1}) > 0",
    "starts-with": "substr({0}, 1, length({1})) = {1}",
    "ends-with": "({1} = '' OR substr({0}, -length({1})) = {1})",
}
_FLIPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_BOOLEANS = {"true": 1, "false": 0}


def is_set(node: Node) -> bool:
    if isinstance(node, Call):
        return node.name in STEP_FUNCTIONS and node.name != "count"
    return isinstance(node, Path | Combined) and bare_word(node) not in _BOOLEANS


def is_here(node: Node) -> bool:
    return isinstance(node, Path) and len(node.steps) == 1 and isinstance(node.steps[0].what, Here)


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


class Conditions:
    """`exists` and `count` turn a relative path into SQL. `types` are all those that the predicate is applied to."""

    def __init__(
        self,
        scratch: Scratch,
        type_name: str,
        types: Collection[str],
        exists: Callable[[Node], str] | None = None,
        count: Callable[[Node], str] | None = None,
    ) -> None:
        self._scratch = scratch
        self._item = TYPES[type_name]
        self._types = types
        self._exists = exists
        self._count = count
        self.needs: set[str] = set()

    def test(self, node: Node) -> str:
        """The result may be NULL, which counts as false."""
        if isinstance(node, Logic):
            operands = [self.test(operand) for operand in node.operands]
            if node.operator == "not":
                return f"NOT coalesce({operands[0]}, 0)"
            return "(" + f" {node.operator.upper()} ".join(operands) + ")"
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
            name = attribute_name(node, self._types)
            self.needs.add(self._item.costly.get(name, ""))
            return f"({self._item.attribute(name)})"
        if isinstance(node, Call) and not is_set(node):
            return self._call(node)
        if bare_word(node) in _BOOLEANS:
            return str(_BOOLEANS[bare_word(node)])
        if word := bare_word(node):
            raise QueryError(f"Write @{word} for an attribute, or '{word}' in quotes for text.", node.at)
        if isinstance(node, Logic | Comparison):
            return f"coalesce({self.test(node)}, 0)"
        raise QueryError("A path is not a value. Use count(path), or test inside it: path[@name == 'x'].", node.at)

    def _call(self, call: Call) -> str:
        if call.name not in VALUE_FUNCTIONS:
            known = sorted({*VALUE_FUNCTIONS, *STEP_FUNCTIONS})
            hint = did_you_mean(call.name, known) or f" The functions are {', '.join(known)}."
            raise QueryError(f"There is no function {call.name}.{hint}", call.at)
        arity = 2 if call.name in _TEXT_TESTS else 1
        if call.name == "entropy" and all(map(is_here, call.arguments)):
            return f"entropy({self._item.attribute('address')}, {self._item.attribute('size')})"
        if len(call.arguments) != arity or call.named or call.name == "entropy":
            example = {"count": "calls::*", "entropy": "."}.get(call.name, "@name" + ", 'text'" * (arity - 1))
            raise QueryError(f"Write it as {call.name}({example}).", call.at)
        if call.name == "count":
            if not is_set(call.arguments[0]) or not self._count:
                raise QueryError("count takes a path, as in count(calls::*).", call.at)
            return self._count(call.arguments[0])
        values = [self.value(argument) for argument in call.arguments]
        return _TEXT_TESTS.get(call.name, call.name + "({0})").format(*values)

    def _compare(self, node: Comparison) -> str:
        left, operator, right = node.left, node.operator, node.right
        if operator == "~=":
            if not (isinstance(right, Literal) and isinstance(right.value, str)):
                raise QueryError("~= takes a regular expression in quotes on its right.", right.at)
            try:
                matcher = self._scratch.matcher(right.value)
            except InputError as error:
                raise QueryError(str(error), right.at) from None
            return f"{matcher}(CAST({self.value(left)} AS BLOB))"
        if isinstance(left, Literal) and not isinstance(right, Literal):
            left, operator, right = right, _FLIPPED.get(operator, operator), left
        compared = self.value(left)
        if not isinstance(right, Literal):
            return f"{compared} {operator} {self.value(right)}"
        name = attribute_name(left, self._types) if isinstance(left, Attribute) else ""
        if name == "address":
            return f"{compared} {operator} {self._scratch.bind(self._address(right))}"
        if isinstance(right.value, str):
            text = right.value.replace("\\\\", "\\")
            return f"{compared} {operator} {self._scratch.bind(text.upper() if name == 'operation' else text)}"
        if (
            name == "value"
            and operator == "=="
            and -(1 << 31) <= right.value < 1 << 32
            and not 0 <= right.value < 1 << 31
        ):
            # A 32-bit value is shown as negative by some instructions and as large by others.
            return f"{compared} IN ({int(right.value) % (1 << 32)}, {int(right.value) % (1 << 32) - (1 << 32)})"
        guard = (
            "" if operator in ("==", "!=") else f" AND typeof({compared}) != 'text'"
        )  # SQLite ranks text above numbers
        return f"({compared} {operator} {self.value(right)}{guard})"

    def _address(self, literal: Literal) -> int:
        text = hex(literal.value) if isinstance(literal.value, int) else str(literal.value)
        key = self._scratch.facts.addresses.parse(text)
        if key is None:
            raise QueryError(f"{literal.value!r} is not an address. Write one like 0x401120.", literal.at)
        return key
