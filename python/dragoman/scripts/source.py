"""What can be read off a script's source without running it."""

import ast
import re
import textwrap
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, create_model

from dragoman.errors import InputError
from dragoman.files import read_text
from dragoman.inputs import Input, Number, OneOrMany, Target
from dragoman.text import one_line

LONGEST_SOURCE = 200_000
ENTRY = "main"

_FENCED = re.compile(r"\s*```[\w ]*\n(.*?)\n?```\s*", re.DOTALL)
_TYPES: dict[str, Any] = {"str": Target, "int": Number, "float": float, "bool": bool, "dict": dict[str, Any]}


@dataclass(frozen=True)
class Outline:
    docstring: str
    names: frozenset[str]  # every name that it reads
    input: type[Input]
    signature: str  # of `main`, without the brackets
    has_entry: bool  # it defines `main` and leaves calling it to us


def read_source(file: Path) -> str:
    return tidied(read_text(file))


def tidied(source: str) -> str:
    """Source as editors save it and as models send it, with its line numbers kept."""
    if len(source) > LONGEST_SOURCE:
        raise InputError(f"The script is over the limit of {LONGEST_SOURCE:,} characters. Split it.")
    text = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff")).encode("utf-8", "replace").decode()
    text = fenced[1] if (fenced := _FENCED.fullmatch(text)) else text
    if not text.strip():
        raise InputError("The script is empty. Write Python whose last expression is the result.")
    return (textwrap.dedent(text) if text.lstrip("\n")[0] in " \t" else text).rstrip() + "\n"


@lru_cache(maxsize=256)
def outline(source: str) -> Outline:
    tree = _parse(source)
    names = frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    entry = next((node for node in reversed(definitions) if node.name == ENTRY), None)
    docstring = ast.get_docstring(tree) or (entry and ast.get_docstring(entry)) or ""
    top_level = (node for statement in tree.body if statement not in definitions for node in ast.walk(statement))
    if entry is None or any(isinstance(node, ast.Name) and node.id == ENTRY for node in top_level):
        return Outline(docstring, names, Input, "", has_entry=False)
    return Outline(docstring, names, _input(entry), ast.unparse(entry.args), has_entry=True)


def _parse(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # as for "\d", which works all the same
            return ast.parse(source)
    except SyntaxError as error:
        where = f"Line {error.lineno}: " if error.lineno else ""
        raise InputError(f"{where}SyntaxError: {error.msg}\n    {one_line((error.text or '').strip(), 200)}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"The script cannot be parsed: {str(error) or 'it is nested too deeply'}.") from None


def _input(entry: ast.FunctionDef) -> type[Input]:
    given = entry.args
    if given.posonlyargs or given.vararg or given.kwarg:
        raise InputError(f"Line {entry.lineno}: give {ENTRY}() named parameters only, with no /, *args or **kwargs.")
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    fields: dict[str, Any] = {}
    for position, (parameter, default) in enumerate(zip([*given.args, *given.kwonlyargs], defaults, strict=True)):
        value = ... if default is None else _literal(default, parameter.arg)
        kind = ast.unparse(parameter.annotation) if parameter.annotation else type(value).__name__
        # By alias, since a parameter may be called `json` or `copy`, which pydantic keeps for itself.
        fields[f"field_{position}"] = _type(kind), Field(value, alias=parameter.arg)
    return create_model("Arguments", __base__=Input, **fields)


def _literal(node: ast.expr, name: str) -> Any:
    try:
        value = ast.literal_eval(node)
    except ValueError, TypeError:
        value = ...
    if isinstance(value, bytes | complex | set) or value is ...:
        raise InputError(f"Line {node.lineno}: the default of `{name}` must be a plain number, text, list or dict.")
    return list(value) if isinstance(value, tuple) else value


def _type(annotation: str) -> Any:
    words = [word for word in re.findall(r"\w+", annotation.lower()) if word not in ("optional", "none", "typing")]
    if words and words[0] in ("list", "tuple"):
        item: Any = _TYPES.get(words[1], Any) if words[1:] else Any
        return Annotated[list[item], OneOrMany]
    return _TYPES.get(words[0], Any) if words else Any
