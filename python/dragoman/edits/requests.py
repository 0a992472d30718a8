"""Edits as callers write them, and the three commonest. A request's docstring is what a model reads about it."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dragoman.edits.locator import Locator
from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.inputs import Input, Target, spellings
from dragoman.text import visible, without_annotations

LONGEST_PATCH = 1 << 20


def _name(typed: Any) -> Any:
    if isinstance(typed, str) and (not typed.strip().isprintable() or "{@" in typed):
        raise ValueError("a name cannot hold control characters or `{@`")
    return typed.strip().strip("`") if isinstance(typed, str) else typed


def inert(typed: Any) -> Any:
    return without_annotations(visible(re.sub(r"\r\n?", "\n", typed))).strip() if isinstance(typed, str) else typed


Name = Annotated[str, BeforeValidator(_name), Field(max_length=2000)]
GivenName = Annotated[Name, Field(min_length=1)]
Text = Annotated[str, BeforeValidator(inert), Field(max_length=20_000)]
Code = Annotated[str, BeforeValidator(inert), Field(min_length=1, max_length=20_000)]


class Request(Input):
    op: str
    reason: Annotated[str, BeforeValidator(inert)] = Field("", max_length=2000)

    example: ClassVar[State]
    other_keys: ClassVar[dict[str, str]] = {}  # what else callers call its arguments

    def planner(self, request: State, locator: Locator) -> str:
        return self.op

    def for_engine(self, locator: Locator) -> tuple[str, State]:
        request = self.model_dump()
        return self.planner(request, locator), request


class AtAddress(Request):
    target: Target

    def address(self, locator: Locator) -> int:
        return locator.address(self.target)

    def for_engine(self, locator: Locator) -> tuple[str, State]:
        request = self.model_dump() | {"target": locator.addresses.to_stored(self.address(locator))}
        return self.planner(request, locator), request


class OfFunction(AtAddress):
    def address(self, locator: Locator) -> int:
        return locator.function(self.target)


class Place(Input):
    """Where a variable is kept. Unlike its name, this outlasts edits of its neighbours."""

    parameter: int | None = Field(None, ge=0, lt=1000)
    storage: str | None = None
    first_use: int | None = None


class MaybeVariable(AtAddress):
    variable: Name = ""
    place: Place | None = None

    def address(self, locator: Locator) -> int:
        return locator.function(self.target) if self.variable else locator.address(self.target)

    def for_engine(self, locator: Locator) -> tuple[str, State]:
        planner, request = super().for_engine(locator)
        if self.place:
            return planner, request | {"place": self.place.model_dump(exclude_none=True)}
        return planner, request | locator.variable(request["target"], self.variable)


class Rename(MaybeVariable):
    """A function, label or global; with `variable`, a parameter or local. `Class::name` also moves it.
    An address inside a function means the function, unless a label is there or `kind` is label."""

    example: ClassVar = {"target": "0x401120", "value": "parse_header"}
    other_keys: ClassVar = {"old_name": "variable"}
    value: GivenName
    kind: Annotated[
        Literal["", "function", "label", "global", "variable", "parameter"],
        spellings({"data": "global", "local": "variable"}),
    ] = ""

    def address(self, locator: Locator) -> int:
        key, facts = super().address(locator), locator.facts
        if self.kind in ("variable", "parameter") and not self.variable:
            raise InputError("Give the function as `target`, and the variable's present name as `variable`.")
        if self.kind == "label" or locator.is_function(key) or not (function := facts.function_containing(key)):
            return locator.function(self.target) if self.kind == "function" else key
        is_label = facts.name_at(key) or facts.value("SELECT 1 FROM refs WHERE target = ? LIMIT 1", (key,))
        return (
            key
            if self.kind != "function" and (is_label or self.target.strip().upper().startswith("LAB_"))
            else function.address
        )

    def planner(self, request: State, locator: Locator) -> str:
        return "variable_name" if self.variable else "name"


class Comment(AtAddress):
    """An empty `value` clears it. `kind` is eol, pre, post, plate or repeatable; by default, one in pseudo-C."""

    example: ClassVar = {"target": "0x401133", "value": "Length is not checked", "kind": "eol"}
    other_keys: ClassVar = {"comment": "value", "type": "kind", "comment_type": "kind"}
    value: Text
    kind: Literal["eol", "pre", "post", "plate", "repeatable"] | None = None

    @field_validator("kind", mode="before")
    @classmethod
    def _any_spelling(cls, kind: Any) -> Any:
        if not isinstance(kind, str):
            return kind
        plain = re.sub(r"[ _-]|comment$", "", kind.lower())
        return {"endofline": "eol", "function": "plate", "decompiler": "pre"}.get(plain, plain or None)


class Patch(AtAddress):
    """New `bytes` in hex, or `assembly` with instructions separated by semicolons.
    With `pad`, NOPs fill what is left of the last instruction that it overwrites."""

    example: ClassVar = {"target": "0x401133", "assembly": "mov eax, 1; ret", "pad": True}
    other_keys: ClassVar = {
        "asm": "assembly",
        "instruction": "assembly",
        "hex": "bytes",
        "nop_pad": "pad",
        "pad_nops": "pad",
        "padding": "pad",
    }
    bytes: str = Field("", max_length=6 * LONGEST_PATCH)
    assembly: str = Field("", max_length=20_000)
    pad: bool = False

    @field_validator("bytes", mode="before")
    @classmethod
    def _plain_hex(cls, typed: Any) -> Any:
        if isinstance(typed, list) and all(isinstance(byte, int) and 0 <= byte < 256 for byte in typed):
            return "".join(f"{byte:02x}" for byte in typed)
        if not isinstance(typed, str):
            return typed
        groups = re.sub(r"0x|\\x|^b(?=['\"])|h\b|[,:{}\[\]'\"`\ufeff-]", " ", typed.lower().strip()).split()
        groups = [group.zfill(2) for group in groups] if len(groups) > 1 else groups
        if not all(re.fullmatch(r"[0-9a-f]+", group) and len(group) % 2 == 0 for group in groups):
            raise ValueError('write whole bytes in hex, as in "90 90"; instructions go in `assembly`')
        if sum(map(len, groups)) > 2 * LONGEST_PATCH:
            raise ValueError(f"a patch holds at most {LONGEST_PATCH:,} bytes")
        return "".join(groups)

    @field_validator("assembly", mode="before")
    @classmethod
    def _one_text(cls, typed: Any) -> Any:
        return "\n".join(map(str, typed)) if isinstance(typed, list) else typed

    @model_validator(mode="after")
    def _one_source(self) -> Patch:
        if bool(self.bytes) == bool(self.assembly.strip()):
            raise ValueError("give either `bytes` or `assembly`")
        return self
