"""Reads types, signatures and declarations as people and models write them."""

import operator
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedInput

from dragoman.engine.ctext import Definition, Type
from dragoman.errors import InputError
from dragoman.text import one_line

_LARGEST = (1 << 31) - 1
_OPERATORS = {
    "|": operator.or_, "^": operator.xor, "&": operator.and_, "<<": operator.lshift, ">>": operator.rshift,
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv,
}  # fmt: skip
_OFFSET_COMMENT = re.compile(r";[ \t]*(?://[ \t]*\+(0x[0-9a-f]+)\b.*|/\*[ \t]*\+(0x[0-9a-f]+)\b.*?\*/)", re.I)
_SIZE_COMMENT = re.compile(r"\{[ \t]*//[ \t]*size (0x[0-9a-f]+)\b.*", re.I)
_NOISE = re.compile(r"/\*(?s:.*?)\*/|//.*|^\s*```.*|\ufeff", re.M)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|__declspec\s*\((?:[^()]|\([^()]*\))*\)")
_CONVENTION = re.compile(r"\b(__(?:\w+call|cdecl)|WINAPI|CALLBACK|NTAPI)\b")
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+\(?(-?\d\w*)\)?[ \t\r]*$", re.M)


class Signature(NamedTuple):
    name: str
    type: Type
    convention: str


class Declarations(NamedTuple):
    definitions: dict[str, Definition]
    tags: dict[str, str]  # every struct and union that is mentioned, with its kind


def parse_type(text: str) -> Type:
    with _reading(text, "parameter", "a type, such as `char *` or `struct header[4]`") as (reader, tree):
        return reader.parameter(tree, alone=True)[1]


def parse_signature(text: str) -> Signature:
    advice = "a signature, such as `int parse(char *text, size_t length)`"
    with _reading(text, "parameter", advice) as (reader, tree):
        name, function = reader.parameter(tree, alone=True)
    function = function if name or isinstance(function, str) else function.get("pointer", function)
    if isinstance(function, str) or "returns" not in function:
        raise InputError(f"`{one_line(text, 80)}` is not {advice}.")
    found = _CONVENTION.search(text.partition("(")[0])
    return Signature(name, function, "" if not found else found[1] if found[1][0] == "_" else "__stdcall")


def parse_declarations(text: str) -> Declarations:
    advice = "C declarations, such as `struct header { uint32_t magic; char name[16]; };`"
    with _reading(text, "declarations", advice) as (reader, tree):
        reader.declarations(tree)
    return Declarations(reader.definitions, reader.tags)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=["declarations", "parameter"], propagate_positions=True)


@contextmanager
def _reading(text: str, start: str, advice: str) -> Iterator[tuple[_Reader, Any]]:
    clean = _OFFSET_COMMENT.sub(lambda found: f" @{found[1] or found[2]};", text.replace("\xa0", " "))
    clean = _SIZE_COMMENT.sub(r"{ @\1 ", clean)
    clean = _NOISE.sub(lambda found: " " + "\n" * found[0].count("\n"), clean)
    if start == "parameter":
        clean = re.sub(r"^\s*`([^`]*[*(\[ ][^`]*)`\s*$", r"\1", clean).rstrip().removesuffix(";")
    else:
        clean += "\n;"
    reader = _Reader(clean)
    try:
        yield reader, _parser().parse(_ATTRIBUTE.sub(lambda found: re.sub(".", " ", found[0]), clean), start)
    except UnexpectedInput as error:
        near = one_line(" ".join(clean[error.pos_in_stream or 0 :].split()), 40)
        raise InputError(f"This is not C that can be read, at `{near}` on line {error.line}. Write {advice}.") from None
    except RecursionError:
        raise InputError("The type is nested too deeply. Split it with typedefs.") from None


def _name(token: Any) -> str:
    return "" if token is None else str(token).strip("`")


def _builtin(words: list[str]) -> str:
    """Ghidra's name for it."""
    sign = "u" * ("unsigned" in words)
    if sized := next((word for word in words if word.startswith("__int")), ""):
        return f"{sign}int{sized[5:]}_t"
    if "char" in words:
        return "schar" if "signed" in words else f"{sign}char"
    if "double" in words:
        return "long" * ("long" in words) + "double"
    if plain := next((word for word in words if word in ("void", "float", "_Bool")), ""):
        return plain.strip("_").lower()
    return sign + ("short" if "short" in words else "long" * min(2, words.count("long")) or "int")


class _Reader:
    def __init__(self, text: str) -> None:
        self.definitions: dict[str, Definition] = {}
        self.tags: dict[str, str] = {}
        self._text = text
        self._constants: dict[str, Any] = dict(_DEFINE.findall(text))
        self._packing = [0]
        self._attributes = ""  # of the declaration that is being read

    def declarations(self, tree: Any) -> None:
        start = 0
        for item in tree.children:
            if isinstance(item, Token):
                self._pragma(item)
                continue
            is_typedef, base, *declarators = item.children
            self._attributes = " ".join(found[0] for found in _ATTRIBUTE.finditer(self._text, start, item.meta.end_pos))
            start = item.meta.end_pos
            if declarators and not is_typedef:
                raise InputError(
                    f"`{self._declare(declarators[0], 'int')[0]}` is a variable or function, not a type. "
                    "Put `typedef` before it, or use the op retype or signature."
                )
            first, plain = self._declare(declarators[0], "") if declarators else ("", "")
            declared = self._base(base, first if plain == "" else f"{first}_s")
            for name, aliased in (self._declare(declarator, declared) for declarator in declarators):
                if aliased != name:
                    is_function = not isinstance(aliased, str) and "returns" in aliased
                    self._define(name, {"kind": "function" if is_function else "typedef", "type": aliased})

    def parameter(self, tree: Any, *, alone: bool = False) -> tuple[str, Type]:
        base, *declarator = tree.children
        if base.data in ("composite", "enumeration"):
            raise InputError("Define the type first, with the op declare, and then give its name here.")
        name, declared = self._declare(declarator[0] if declarator else None, self._base(base, ""))
        if not alone and not isinstance(declared, str) and "pointer" not in declared:
            declared = {"pointer": declared.get("array", declared)}
        return name, declared

    def _pragma(self, text: str) -> None:
        number = re.search(r"\d{1,3}", text)
        if "pop" in text:
            self._packing = self._packing[:-1] or [0]
        elif "push" in text:
            self._packing.append(int(number[0]) if number else self._packing[-1])
        else:
            self._packing[-1] = int(number[0]) if number else 0

    def _define(self, name: str, definition: Definition) -> str:
        if not name:
            raise InputError(f"A {definition['kind']} has no name. Give it one.")
        if self.definitions.setdefault(name, definition) != definition:
            raise InputError(f"{name} is defined twice. Give one of them another name.")
        return name

    def _base(self, tree: Any, if_unnamed: str) -> str:
        if tree.data == "builtin":
            return _builtin(tree.children)
        if tree.data == "named":
            return _name(tree.children[0])
        keyword, tag, *rest = tree.children
        name = _name(tag) or if_unnamed
        if tree.data == "enumeration":
            return self._enumeration(name, *rest)
        if keyword.type != "ENUM":
            self.tags[name] = keyword.type.lower()
        return name if tree.data == "tagged" else self._composite(keyword.type.lower(), name, *rest)

    def _composite(self, kind: str, name: str, size: Any, *lines: Any) -> str:
        fields = [field for index, line in enumerate(lines) for field in self._fields(line, name, index)]
        named = [field["name"] for field in fields if field["name"]]
        if len(set(named)) < len(named):
            raise InputError(f"{name} has two fields named {max(named, key=named.count)}.")
        if kind == "struct" and fields and all("offset" in field and "bits" not in field for field in fields):
            return self._define(name, {"kind": kind, "fields": fields, "size": self._size(size) if size else 0})
        if "align" in self._attributes:
            raise InputError(
                f"The alignment attribute in {name} cannot be kept. Add padding, or end each field in its offset, "
                "as in `int size; // +0x10`."
            )
        packing = 1 if "packed" in self._attributes else self._packing[-1]
        return self._define(name, {"kind": kind, "fields": fields, "pack": packing})

    def _fields(self, tree: Any, owner: str, index: int) -> Iterator[Definition]:
        base, *members, offset = tree.children
        first = self._declare(members[0].children[0], "")[0] if members and members[0].data == "member" else ""
        declared = self._base(base, owner and f"{owner}_{first or index}")
        for member in members or [None]:
            declarator, bits = [None, None, *(member.children if member else ())][-2:]
            name, field_type = self._declare(declarator, declared)
            field = {"name": name or None, "type": field_type}
            field |= {} if bits is None else {"bits": self._size(bits)}
            yield field | ({} if offset is None or len(members) > 1 else {"offset": self._size(offset)})

    def _enumeration(self, name: str, base: Any, tree: Any) -> str:
        members: dict[str, int] = {}
        value = -1
        for member, given in (enumerator.children for enumerator in tree.children):
            value = value + 1 if given is None else self._number(given)
            if _name(member) in members:
                raise InputError(f"The enum has two members named {member}.")
            members[_name(member)] = self._constants[_name(member)] = value
        if not members:
            raise InputError(f"The enum {name} has no members.")
        definition = {"kind": "enum", "members": members} | ({} if base is None else {"type": self._base(base, "")})
        return self._define(name or f"{next(iter(members))}_enum", definition)

    def _declare(self, tree: Any, declared: Type) -> tuple[str, Type]:
        if tree is None or tree.data == "name":
            return _name(tree and tree.children[0]), declared
        inner, *rest = tree.children
        if tree.data == "pointer":
            return self._declare(inner, {"pointer": declared})
        if tree.data == "array":
            return self._declare(inner, {"array": declared, "count": 0 if rest[0] is None else self._size(rest[0])})
        given = rest[0].children
        parameters = [list(self.parameter(part)) for part in given if not isinstance(part, Token)]
        variadic = len(parameters) < len(given)
        parameters = [] if parameters == [["", "void"]] else parameters
        return self._declare(inner, {"returns": declared, "parameters": parameters, "variadic": variadic})

    def _size(self, tree: Any) -> int:
        size = self._number(tree)
        if not 0 <= size <= _LARGEST:
            raise InputError(f"A size or offset has to be from 0 to {_LARGEST:#x}, and one is {size:#x}.")
        return size

    def _number(self, tree: Any) -> int:
        try:
            value = self._evaluate(tree)
        except ValueError, ArithmeticError:
            value = None
        if value is None or not -(1 << 63) <= value < 1 << 64:
            raise InputError("A constant cannot be worked out in 64 bits. Write its value as a number.")
        return value

    def _evaluate(self, tree: Any) -> int | None:
        if isinstance(tree, Token) and tree.type == "NAME":
            if tree not in self._constants:
                raise InputError(f"The constant {tree} is not defined here. Write its value as a number.")
            tree = str(self._constants[tree])
        if isinstance(tree, str):
            digits = tree.rstrip("uUlL")
            return ord(tree[1]) if tree[0] == "'" else int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
        *left, sign, right = tree.children
        value = self._number(right)
        if sign in ("<<", ">>") and value > 64:
            return None
        return ~value if sign == "~" else _OPERATORS[sign](self._number(left[0]) if left else 0, value)
