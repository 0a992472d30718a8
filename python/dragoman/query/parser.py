"""Parses BNQL into a tree."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path as FilePath
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from dragoman import paths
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
    Step,
)

LONGEST_QUERY = 20_000
DEEPEST_NESTING = 24
MOST_STEPS = 200

_OPERATORS = {"=": "==", "=~": "~=", "|": "union", "-": "except"}
_TO_CALLERS = ("called-by", "may-be-called-by")
_QUOTED = re.compile(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*\"""", re.S)


def _at(token: Token) -> int:
    return token.start_pos or 0


def _word(text: str) -> str:
    return text.lower().replace("_", "-")


def _literal(token: Token) -> Literal:
    if token.type == "STRING":
        # Other backslashes stay, so that a regular expression needs no doubling.
        return Literal(_at(token), re.sub(r"""\\(['"])|(\\\\)""", lambda match: match[1] or match[2], token[1:-1]))
    if len(token) > 40:
        raise QueryError("This number is too long.", _at(token))
    number = float(token) if "." in token else int(token, 16 if "x" in token.lower() else 10)
    if not -(1 << 63) <= number < 1 << 64:
        raise QueryError("This number does not fit in 64 bits.", _at(token))
    return Literal(_at(token), number)


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def either(self, *operands: Node) -> Node:
        return Logic(operands[0].at, "or", list(operands))

    def both(self, *operands: Node) -> Node:
        return Logic(operands[0].at, "and", list(operands))

    def negated(self, operand: Node) -> Node:
        return Logic(operand.at, "not", [operand])

    def comparison(self, left: Node, operator: Token, right: Node) -> Node:
        if operator in ("!~", "!~="):
            return self.negated(self.comparison(left, operator.update(value="~="), right))
        if isinstance(left, Path) and isinstance(left.steps[-1].what, Attribute) and len(left.steps) > 1:
            *steps, last = left.steps  # calls::*/@name == 'x' asks whether any of them has that name
            test = self.comparison(last.what, operator, right)
            return Path(
                left.at, left.rooted, [*steps[:-1], replace(steps[-1], predicates=[*steps[-1].predicates, test])]
            )
        return Comparison(_at(operator), _OPERATORS.get(operator, str(operator)), left, right)

    def literals(self, *tokens: Token) -> list[Literal]:
        return list(map(_literal, tokens))

    def membership(self, left: Node, choices: list[Literal]) -> Node:
        return self.comparison(left, Token("COMPARE", "==", choices[0].at), Choices(choices[0].at, choices))

    def combined(self, left: Node, operator: Token, right: Node) -> Node:
        return Combined(_at(operator), _OPERATORS.get(operator, operator.lower()), left, right)

    def path(self, *parts: Any) -> Node:
        rooted, steps = isinstance(parts[0], Token), list[Step]()
        for before, part in zip((None, *parts), parts, strict=False):
            if isinstance(part, Step):
                move = part.what if isinstance(part.what, Move) else None
                if move and steps and before == "//" and move.axis == "contains":
                    part = replace(part, what=replace(move, depth=None))
                if move and steps and move.axis in _TO_CALLERS and isinstance(steps[-1].what, Move):
                    steps[-1] = replace(steps[-1], what=replace(steps[-1].what, is_callee=True))
                steps.append(part)
        if not rooted and len(steps) == 1 and not steps[0].predicates and not isinstance(steps[0].what, Move | Here):
            return steps[0].what
        return Path(steps[0].at, rooted, steps)

    def step(self, what: Node, *predicates: Node) -> Step:
        return Step(what.at, what, list(predicates))

    def move(self, *tokens: Token) -> Node:
        *axis, kind = tokens
        if not axis or axis[0] == "^":
            return Move(_at(tokens[0]), "contained-in" if axis else "contains", _word(kind), None if axis else 1)
        name, repeat, digits = re.findall(r"([\w-]+)([*+]?)\{?\s*(?:1?\s*,\s*)?(\d*)", axis[0])[0]
        depth = None if repeat else int(digits[:9] or 1)
        is_callee = _word(name) in ("calls", "may-call")
        if depth == 0:
            raise QueryError(
                f"A depth starts at 1, as in {name}{{2}}::*. For no limit, write {name}*::*.", _at(axis[0])
            )
        return Move(_at(axis[0]), _word(name), _word(kind), depth, _at(kind) - _at(axis[0]), is_callee)

    def here(self, token: Token) -> Node:
        return Here(_at(token))

    def group(self, inner: Node) -> Node:
        return inner

    def call(self, name: Token, *arguments: Any) -> Node:
        positional = [argument for argument in arguments if isinstance(argument, Node)]
        return Call(_at(name), _word(name), positional, dict(pair for pair in arguments if isinstance(pair, tuple)))

    def named(self, keyword: Token, value: Node) -> tuple[str, Node]:
        return keyword.rstrip("= \t\r\n").lower(), value

    def attribute(self, token: Token) -> Node:
        return Attribute(_at(token), token[1:].lower().replace("-", "_"))

    def literal(self, token: Token) -> Node:
        return _literal(token)


@cache
def _parser() -> Lark:
    grammar = FilePath(__file__).with_name("grammar.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", transformer=_Builder(), cache=str(paths.downloads() / "bnql-parser.cache"))


def tidied(query: str) -> str:
    """Without the code fence or backticks that it was copied with."""
    fenced = re.fullmatch(r"```(?:bnql)?\s*(.*?)\s*```|`(.*)`", query.lstrip("\ufeff").strip(), re.S | re.I)
    return fenced[1] or fenced[2] or "" if fenced else query


def on_one_line(query: str) -> str:
    return " ".join(_QUOTED.sub(lambda quoted: quoted[0].replace("\n", r"\n"), tidied(query)).strip().split("\n"))


def parse(query: str) -> Node:
    _check_size(query)
    try:
        tree: Any = _parser().parse(query)
    except UnexpectedInput as error:
        raise _explain(query, error) from None
    return tree


def _check_size(query: str) -> None:
    if not query.strip():
        raise QueryError("The query is empty. Try /function[@name ~= 'main'].", 0)
    if len(query) > LONGEST_QUERY:
        raise QueryError(f"The query is over the limit of {LONGEST_QUERY:,} characters.", LONGEST_QUERY)
    bare = _QUOTED.sub(lambda quoted: " " * len(quoted[0]), query)
    depth = 0
    for mark in re.finditer(r"[(\[]|[)\]]|(?:\bnot\b\s*|!\s*){4}", bare, re.I):
        depth += {"(": 1, "[": 1, ")": -1, "]": -1}.get(mark[0], DEEPEST_NESTING + 1)
        if depth > DEEPEST_NESTING:
            raise QueryError(f"The query nests deeper than the limit of {DEEPEST_NESTING}. Split it.", mark.start())
    steps = list(re.finditer(r"/|(?<!\|)\|(?!\|)|[\s\])]-(?!\d)|\b(union|except|intersect)\b", bare, re.I))
    if len(steps) > MOST_STEPS:
        raise QueryError(f"The query has over {MOST_STEPS} steps. Split it.", steps[MOST_STEPS].start())


def _explain(query: str, error: UnexpectedInput) -> QueryError:
    at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    at = len(query.rstrip()) if at_end else error.pos_in_stream or 0
    if query[at : at + 1] in ("'", '"') and not _QUOTED.match(query, at):
        return QueryError("This quote is never closed.", at)
    bare = _QUOTED.sub("''", query[:at])
    found = (
        "The query ends too soon" if at_end else f"Unexpected {(re.findall(r'[^ ]+', query[at:]) or [''])[0][:20]!r}"
    )
    if re.fullmatch(r"[^\W\d][\w ,.?'-]* [\w ,.?'-]*", query.strip()):
        return QueryError(f"{found}. To search by meaning, write /concept({query.strip()[:200]!r}).", at)
    if re.search(r"[\w\]]\s*$", bare) and query[at : at + 1] == ":":
        return QueryError(f"{found}. An axis takes two colons, as in calls::function.", at)
    if re.search(r"@[\w-]+\s*$", bare) and (
        word := re.match(r"(?i)contains|starts.?with|ends.?with|like|match", query[at:])
    ):
        return QueryError(f"Unexpected {word[0]!r}. Write @name ~= 'pattern', or contains(@name, 'text').", at)
    if re.search(r"(?:[=<>~/(\[,|]|::|\band|\bor|\bnot)\s*$", bare) or not bare.strip():
        return QueryError(f"{found}. Expected a type such as function, an @attribute, a 'string' or a number.", at)
    for opener, closer in ("[]", "()"):
        if bare.count(opener) > bare.count(closer):
            return QueryError(f"{found}. Expected {closer}, a comparison (== != < > ~=), `and` or `or`.", at)
    return QueryError(
        f"{found}. Steps are joined by /, and conditions go in [], as in /function[@size > 9]/calls::*.", at
    )
