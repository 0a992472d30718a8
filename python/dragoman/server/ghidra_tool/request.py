"""The tool's input, which is checked before any program is opened."""

import re
from functools import cache
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from dragoman.errors import InputError
from dragoman.inputs import Input, Number, Target, spellings

OperationName = Literal[
    "analyze", "info", "memory_blocks", "entry_points", "functions", "function", "decompile", "disassemble", "data",
    "strings", "symbols", "imports", "exports", "references", "call_graph", "memory", "search_bytes", "search_text",
    "analysis_options", "set_analysis_options", "reanalyze", "rename", "comment", "patch",
]  # fmt: skip
ActionName = Literal["discover", "setup", "health", "rebuild", OperationName, "batch"]

ACTIONS: tuple[str, ...] = get_args(ActionName)
WITHOUT_BINARY = ("discover", "setup", "health")
EDITS = ("rename", "comment", "patch")
CHANGES = (*EDITS, "set_analysis_options", "analyze", "reanalyze", "rebuild")
LONGEST_PATTERN = 1024
MOST_BYTES = 1 << 20

_NEED_A_TARGET = ("decompile", "function", "call_graph", "memory", "references", *EDITS)
_NEEDS = {
    "search_bytes": "pattern", "search_text": "query", "patch": "bytes", "rename": "value",
    "set_analysis_options": "options", "batch": "operations",
}  # fmt: skip
_SEPARATORS = re.compile(r"[\s,:-]+")
_Upper = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)


def hex_bytes(typed: str, *, wildcards: bool = False) -> list[int | None]:
    """None stands for any byte."""
    found: list[int | None] = []
    for word in filter(None, _SEPARATORS.split(typed.lower())):
        digits = "??" if word == "?" else word.removeprefix("0x")
        if not re.fullmatch(r"(?:[0-9a-f]{2}|\?\?)+" if wildcards else "(?:[0-9a-f]{2})+", digits):
            raise ValueError(f"{word[:20]!r} is not whole bytes in hex, as in '48 8b{' ??' * wildcards} 89'")
        found += [None if pair == "??" else int(pair, 16) for pair in re.findall("..", digits)]
    return found


class Operation(Input):
    action: Annotated[OperationName, spellings()]
    address: Target = Field("", description="As in 00401000 or ram:00401000")
    name: str = Field("", description="Of a function or symbol, instead of address")
    query: str = Field("", description="Filters a list, in any letter case; or the text for search_text")
    pattern: str = Field("", description="Hex with ?? for any byte: 48 8b ?? 89")
    value: str = Field("", description="The new name, or the comment; no value clears a comment")
    bytes: str = Field("", description="Hex, for patch")
    comment_type: Annotated[Literal["EOL", "PRE", "POST", "PLATE", "REPEATABLE"], _Upper] = Field(
        "EOL", alias="commentType"
    )
    direction: Annotated[Literal["to", "from", "both"], spellings()] = "both"
    offset: Number = Field(0, ge=0, le=(1 << 31) - 1)
    limit: Number = Field(0, ge=1, le=2000, description="200 unless given; 100 for searches")
    length: Number = Field(256, ge=1, le=MOST_BYTES)
    seconds: Number = Field(0, ge=1, le=900, alias="timeoutSeconds")
    options: dict[str, str] = Field(default_factory=dict, description="Analysis options, by name")

    @field_validator("pattern")
    @classmethod
    def _searchable(cls, pattern: str) -> str:
        if len(pattern) > 8 * LONGEST_PATTERN or len(hex_bytes(pattern, wildcards=True)) > LONGEST_PATTERN:
            raise ValueError(f"a pattern holds at most {LONGEST_PATTERN:,} bytes")
        return pattern if _SEPARATORS.sub("", pattern) else ""

    @field_validator("bytes")
    @classmethod
    def _plain_hex(cls, typed: str) -> str:
        if len(typed) > 6 * MOST_BYTES or len(found := hex_bytes(typed)) > MOST_BYTES:
            raise ValueError(f"a patch holds at most {MOST_BYTES:,} bytes")
        return "".join(f"{byte:02x}" for byte in found)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.action in _NEED_A_TARGET and not (self.address.strip() or self.name.strip()):
            raise InputError(f"address or name is required for {self.action}.")
        if needed := _NEEDS.get(self.action):
            given = getattr(self, needed)
            if not (given.strip() if isinstance(given, str) else given):
                raise InputError(f"{needed} is required for {self.action}.")
        if self.action == "search_text" and len(self.query.encode()) > LONGEST_PATTERN:
            raise ValueError(f"query holds at most {LONGEST_PATTERN:,} bytes for search_text")
        return self

    def page(self, usual: int = 200) -> slice:
        return slice(self.offset, self.offset + (self.limit or usual))


class Request(Operation):
    action: Annotated[ActionName, spellings()]  # type: ignore[assignment]
    binary: str = Field("", description="Path. Every action needs it but discover, setup and health")
    operations: list[Operation] = Field(default_factory=list, min_length=1, max_length=50)
    ghidra_home: str = Field("", alias="ghidraHome", description="One that discover lists")
    java_home: str = Field("", alias="javaHome", description="One that discover lists")
    cache_dir: str = Field("", alias="cacheDir", description="Where projects are kept")
    force: StrictBool = Field(False, description="Import and analyse afresh first")
    cwd: str = Field("", description="For relative paths")

    @model_validator(mode="after")
    def _has_binary(self) -> Self:
        if self.action not in WITHOUT_BINARY and not self.binary.strip():
            raise InputError(f"binary is required for {self.action}.")
        return self

    def steps(self) -> list[Operation]:
        return self.operations if self.action == "batch" else [self]


@cache
def schema() -> dict[str, Any]:
    """With no references, which some clients cannot follow."""
    whole = Request.model_json_schema()
    operation = whole.pop("$defs")["Operation"]
    for part, dropped in ((whole, ("title",)), (operation, ("title", "description"))):
        del part["title"]
        for field in part["properties"].values():
            for key in (*dropped, *(() if field.get("default") else ("default",))):
                field.pop(key, None)
            field |= {new: field.pop(old) for old, new in (("ge", "minimum"), ("le", "maximum")) if old in field}
    whole["properties"]["operations"]["items"] = operation
    return whole
