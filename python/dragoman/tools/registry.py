"""What a tool is, and how one is found and called."""

import importlib
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_type_hints

from dragoman.errors import InputError
from dragoman.inputs import Input, validated
from dragoman.text import did_you_mean, one_line
from dragoman.tools.call import Call
from dragoman.workspace.healing import healing

Result = dict[str, Any]


class Effect(Enum):
    READS = "reads"
    PROPOSES = "proposes edits"
    WRITES_NOTES = "writes notes"


@dataclass
class Tool:
    name: str
    description: str
    input: type[Input]
    effect: Effect
    always_active: bool  # the others reach a model through the tool library
    needs_chat: bool
    function: Callable[[Call, Any], Result]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return _compact(self.input.model_json_schema())

    def __call__(self, call: Call, arguments: Any) -> Result:
        if (elsewhere := getattr(call.workspace, "run_tool", None)) and self.name in names():
            return elsewhere(call, self.name, arguments)  # the program is open in another process's window
        given = validated(self.input, arguments)
        call.workspace.refresh(call.task)
        result = healing(call.workspace, call.task, lambda: self.function(call, given))
        if notes := list(dict.fromkeys([*call.workspace.notes(), *result.pop("notes", ())])):
            result["notes"] = notes
        return result


def tool(
    effect: Effect, *, always_active: bool = False, needs_chat: bool = False
) -> Callable[[Callable[..., Result]], Tool]:
    """The function takes a `Call` and its input. Its docstring is what a model reads."""

    def make(function: Callable[..., Result]) -> Tool:
        _, given = inspect.signature(function).parameters
        description = re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.getdoc(function) or "").replace("\n\n", "\n")
        return Tool(
            function.__name__, description, get_type_hints(function)[given], effect, always_active, needs_chat, function
        )

    return make


@cache
def names() -> list[str]:
    return sorted(module.stem for module in Path(__file__).with_name("library").glob("[a-z]*.py"))


def find(name: str) -> Tool:
    """Imports that tool alone, which keeps a single command quick."""
    wanted = name.strip().lower().replace("-", "_")
    if wanted not in names():
        hint = f"{did_you_mean(wanted, names())} The tools are {', '.join(names())}."
        raise InputError(f"There is no tool {one_line(name, 60)!r}.{hint}")
    return getattr(importlib.import_module(f"dragoman.tools.library.{wanted}"), wanted)


def all_tools() -> list[Tool]:
    return [find(name) for name in names()]


def _compact(schema: Any, definitions: dict[str, Any] | None = None) -> Any:
    """A schema goes out with every request, so it keeps only what guides a model. Validation has the rest."""
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    compact = _compact(choices[0], definitions) if choices else {}
    compact |= {key: schema[key] for key in ("type", "enum", "required", "description") if key in schema}
    if schema.get("default"):
        compact["default"] = schema["default"]
    if "items" in schema:
        compact["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        compact.pop("description", None)
        compact["properties"] = {name: _compact(part, definitions) for name, part in schema["properties"].items()}
    return compact
