"""Recognises what code does from its operators, small constants and shape. The rules are in data/idioms.tsv."""

import ast
import re
from functools import cache, lru_cache
from typing import NamedTuple

from dragoman.knowledge import files

_NUMBER = r"-?(?:0x[0-9a-f]+|\d+(?![\d.]))|L?'(?:\\x[0-9a-f]+|\\.|[^\\'])'"
_OPERAND = re.compile(rf" (<<|>>|[=!<>]=|[-+*/%&|^<>=]|case) ({_NUMBER})")
_LOWER_BOUND = re.compile(rf"\(({_NUMBER})U?L? <=? ")
_IN_RULE = re.compile(rf"(<<|>>|==|[-+*/%&|^<=])({_NUMBER})")
_COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|"(?<!'")(?:\\.|[^"\\\n])*\"""", re.S)
_ROTATION = re.compile(r"(?:<< \w+ [|^] \w+ >>|>> \w+ [|^] \w+ <<) ")
_END_OF_LABELS = re.compile(r":\n(?! *case )")
_OPERATORS = {"!=": "==", "<=": "<", ">": "<", ">=": "<"}
_SIGNS = {
    "xor": (" ^ ",), "lock": ("LOCK()",),
    "bytes": ("char *", "byte *"), "carry": ("CARRY",), "wide": ("SUB168", "ZEXT816"), "modulo": (" % ",),
    "cpuid": ("cpuid",), "rdtsc": ("rdtsc",), "rdrand": ("rdrand", "rdseed"), "syscall": ("syscall()", "swi("),
    "aesni": ("aesenc", "aesdec", "aeskeygen"), "clmul": ("pclmul",), "sqrt": ("SQRT(",), "nan": ("NAN(",),
    "popcount": ("POPCOUNT(",), "lzcount": ("LZCOUNT(",), "ports": (" in(", " out("), "crc32": ("crc32(",),
}  # fmt: skip


class Idiom(NamedTuple):
    description: str
    conditions: tuple[tuple[int, frozenset[str]], ...]  # at least so many of these marks; 0 means none of them


@lru_cache(maxsize=1 << 16)
def _value(literal: str) -> int:
    if not literal.endswith("'"):
        return int(literal, 16 if "x" in literal else 10)
    inner = literal.removeprefix("L")[1:-1]
    if inner.startswith("\\x") and len(inner) > 2:
        return int(inner[2:], 16)
    return ord(ast.literal_eval(f"'{inner}'")) if inner[1:] in tuple("0abfnrtv") else ord(inner[-1])


@lru_cache(maxsize=1 << 16)
def _mark(operator: str, literal: str) -> str:
    value = _value(literal)
    if operator == "+" and value < 0:
        return f"-{-value}"
    return f"{_OPERATORS.get(operator, operator)}{value & 0xFF if -0x80 <= value < -1 else value}"


def marks(code: str) -> set[str]:
    """Each operator with its constant operand, as in `&127` or `==47`, and words for the code's shape."""
    strings = code.count('"') // 2
    code = _COMMENT_OR_STRING.sub("", code)
    operands = set(_OPERAND.findall(code))
    labels = {_value(literal) for operator, literal in operands if operator == "case"}
    found = {_mark(operator, literal) for operator, literal in operands if operator != "case"}
    found.update(_mark("<", literal) for literal in _LOWER_BOUND.findall(code))
    if len(labels & {1, 2, 3, 4, 5, 6}) < 4:  # otherwise they number something, and are not characters
        found.update(f"=={label}" for label in labels)
    found.update(shape for shape, signs in _SIGNS.items() if any(sign in code for sign in signs))
    rotations = len(_ROTATION.findall(code)) if " >> " in code else 0
    mixing = {"rotate": rotations > 0, "many-rotates": rotations >= 6, "many-xors": code.count(" ^ ") >= 12}
    found.update(mark for mark, holds in mixing.items() if holds)
    arms = len(_END_OF_LABELS.findall(code)) - code.count("\nLAB_") if labels else 0
    return found | shapes(code.count("\n"), arms, code.count("while"), strings)


def shapes(lines: int, switch_arms: int, loops: int, strings: int) -> set[str]:
    holding = {
        "tiny": lines < 25, "small": lines < 80, "large": lines > 400, "switch": switch_arms >= 8,
        "big-switch": switch_arms >= 30, "loop": loops > 0, "nested-loops": loops > 1, "many-strings": strings >= 6,
    }  # fmt: skip
    return {shape for shape, holds in holding.items() if holds}


def _condition(text: str) -> tuple[int, frozenset[str]]:
    count, _, choices = text.partition(" of ") if " of " in text else ("1", "", text)
    spelled = (_IN_RULE.fullmatch(choice) or choice for choice in choices.split())
    return int(count), frozenset(choice if isinstance(choice, str) else _mark(*choice.groups()) for choice in spelled)


@cache
def _by_first_condition() -> dict[str, list[Idiom]]:
    found: dict[str, list[Idiom]] = {}
    for _, description, *conditions in files.rows("idioms.tsv"):
        idiom = Idiom(description, tuple(map(_condition, conditions)))
        for mark in idiom.conditions[0][1]:
            found.setdefault(mark, []).append(idiom)
    return found


def recognise(present: set[str]) -> list[str]:
    """`present` is a function's marks, with `leaf`, `recursive` and `name()` for each library function it calls."""
    rules = _by_first_condition()
    candidates = {idiom for mark in present & rules.keys() for idiom in rules[mark]}
    return sorted({
        idiom.description for idiom in candidates
        if all(len(among & present) >= least if least else not among & present for least, among in idiom.conditions)
    })  # fmt: skip
