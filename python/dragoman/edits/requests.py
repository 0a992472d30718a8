"""The edits that can be asked for, as callers write them."""

import re
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve, resolve_function
from dragoman.inputs import Input, Target, validated
from dragoman.text import did_you_mean, visible, without_annotations

LONGEST_PATCH = 1 << 20


class Request(Input):
    op: str
    target: Target
    reason: str = Field("", max_length=2000, description="The evidence, for the analyst")

    example: ClassVar[str]

    def engine_kind(self) -> str:
        return self.op

    def address(self, facts: Facts) -> int:
        return resolve(facts, self.target)

    def for_engine(self, facts: Facts) -> tuple[str, State]:
        return self.engine_kind(), self.model_dump() | {"target": facts.addresses.to_stored(self.address(facts))}


class Rename(Request):
    """A function, label or global; with `variable`, a parameter or local of the target function."""

    example = '{"op": "rename", "target": "0x401120", "value": "parse_header"}'
    value: str = Field(min_length=1, max_length=2000)
    variable: str = ""

    @field_validator("value", "variable", mode="before")
    @classmethod
    def _trimmed(cls, name: Any) -> Any:
        if isinstance(name, str) and not name.strip().isprintable():
            raise ValueError("a name cannot hold control characters")
        return name.strip() if isinstance(name, str) else name

    def engine_kind(self) -> str:
        return "variable" if self.variable else "name"

    def address(self, facts: Facts) -> int:
        return resolve_function(facts, self.target).address if self.variable else resolve(facts, self.target)


class Comment(Request):
    """An empty `value` clears it. With no `kind`, it is one that the decompiler shows."""

    example = '{"op": "comment", "target": "0x401133", "value": "Length is not checked", "kind": "eol"}'
    value: str = Field(max_length=20_000)
    kind: Literal["eol", "pre", "post", "plate", "repeatable"] | None = None

    @field_validator("kind", mode="before")
    @classmethod
    def _any_spelling(cls, kind: Any) -> Any:
        return re.sub(r"[ _-]?comment$", "", kind.strip().lower()) or None if isinstance(kind, str) else kind

    @field_validator("value")
    @classmethod
    def _inert(cls, text: str) -> str:
        return without_annotations(visible(text.replace("\r\n", "\n"))).strip()


class Patch(Request):
    """New `bytes` in hex, or `assembly` with instructions separated by semicolons."""

    example = '{"op": "patch", "target": "0x401133", "assembly": "mov eax, 1; ret"}'
    bytes: str = Field("", max_length=6 * LONGEST_PATCH)
    assembly: str = Field("", max_length=20_000)

    @field_validator("bytes", mode="before")
    @classmethod
    def _plain_hex(cls, typed: Any) -> Any:
        if isinstance(typed, list) and all(isinstance(byte, int) and 0 <= byte < 256 for byte in typed):
            return "".join(f"{byte:02x}" for byte in typed)
        if not isinstance(typed, str):
            return typed
        groups = re.sub(r"0x|\\x|[,:{}\[\]]", " ", typed.lower()).split()
        groups = [group.zfill(2) for group in groups] if len(groups) > 1 else groups
        if not all(re.fullmatch(r"([0-9a-f]{2})+", group) for group in groups):
            raise ValueError('write whole bytes in hex, as in "90 90"; instructions go in `assembly`')
        if sum(map(len, groups)) > 2 * LONGEST_PATCH:
            raise ValueError(f"a patch holds at most {LONGEST_PATCH:,} bytes")
        return "".join(groups)

    @model_validator(mode="after")
    def _one_source(self) -> "Patch":
        if bool(self.bytes) == bool(self.assembly.strip()):
            raise ValueError("give either `bytes` or `assembly`")
        return self


OPERATIONS: dict[str, type[Request]] = {"rename": Rename, "comment": Comment, "patch": Patch}


def parse_request(edit: dict[str, Any]) -> Request:
    op = str(edit.get("op", "")).strip().lower()
    if op not in OPERATIONS:
        raise InputError(f"There is no op {op!r}.{did_you_mean(op, OPERATIONS)} The ops are {', '.join(OPERATIONS)}.")
    return validated(OPERATIONS[op], edit | {"op": op}, f"Example: {OPERATIONS[op].example}")
