"""The edits that can be asked for, as callers write them. A request's docstring is what a model reads about it."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dragoman.edits.locator import Locator
from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.inputs import Input, Number, Target, spellings
from dragoman.text import one_line, visible, without_annotations

LONGEST_PATCH = 1 << 20
LONGEST_DECLARATIONS = 4 << 20


def _name(typed: Any) -> Any:
    if isinstance(typed, str) and (not typed.strip().isprintable() or "{@" in typed):
        raise ValueError("a name cannot hold control characters or `{@`")
    return typed.strip().strip("`") if isinstance(typed, str) else typed


def _inert(typed: Any) -> Any:
    return without_annotations(visible(re.sub(r"\r\n?", "\n", typed))).strip() if isinstance(typed, str) else typed


def _list(typed: Any) -> Any:
    return re.findall(r"[^\s,\[\]\"']+", typed) if isinstance(typed, str) else typed


Name = Annotated[str, BeforeValidator(_name), Field(max_length=2000)]
GivenName = Annotated[Name, Field(min_length=1)]
Text = Annotated[str, BeforeValidator(_inert), Field(max_length=20_000)]
Code = Annotated[str, BeforeValidator(_inert), Field(min_length=1, max_length=20_000)]


class Request(Input):
    op: str
    reason: Annotated[str, BeforeValidator(_inert)] = Field("", max_length=2000)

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
    """An empty `value` clears it. `kind` is eol, pre, post, plate or repeatable; by default, one that pseudo-C shows."""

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
    def _one_source(self) -> "Patch":
        if bool(self.bytes) == bool(self.assembly.strip()):
            raise ValueError("give either `bytes` or `assembly`")
        return self


class Retype(MaybeVariable):
    """The C type of a parameter or local; with `variable` "return", of the result; with none, of a global."""

    example: ClassVar = {"target": "0x401120", "variable": "param_1", "value": "struct header *"}
    other_keys: ClassVar = {"type": "value", "new_type": "value", "data_type": "value", "name": "variable"}
    value: Code

    def planner(self, request: State, locator: Locator) -> str:
        if not self.variable and locator.is_function(self.address(locator)):
            raise InputError('Give the `variable` to retype, or "return". The op signature sets all at once.')
        return "variable_type" if self.variable else "data"


class Signature(OfFunction):
    """A function's C prototype. An unnamed function also takes the name in it."""

    example: ClassVar = {"target": "0x401120", "value": "int parse_header(char *text, size_t length)"}
    other_keys: ClassVar = {"signature": "value", "prototype": "value"}
    value: Code
    keep_name: bool = False

    def planner(self, request: State, locator: Locator) -> str:
        request["keep_name"] |= request["target"] in locator.renamed
        return self.op


class Declare(Request):
    """Structs, unions, enums and typedefs from C. One that exists is redefined.
    Fields are aligned naturally, unless each ends in a comment with its offset, such as `// +0x10`."""

    example: ClassVar = {"value": "struct header { uint32_t magic; char name[16]; };"}
    other_keys: ClassVar = dict.fromkeys(("c", "code", "source", "definition", "declaration", "type"), "value")
    value: Annotated[str, BeforeValidator(_inert)] = Field(min_length=1, max_length=LONGEST_DECLARATIONS)
    target: str = Field("", exclude=True)  # models give the type's name, which the text has too


class StructField(Request):
    """A new name (`value`), `type` or both for one `field` of a struct or union, given by name or offset."""

    example: ClassVar = {"struct": "header", "field": "0x8", "value": "length", "type": "uint32_t"}
    other_keys: ClassVar = {
        "target": "struct",
        "offset": "field",
        "variable": "field",
        "old_name": "field",
        "new_type": "type",
    }
    struct: GivenName
    field: Annotated[Target, Field(min_length=1, max_length=2000)]
    value: Name = ""
    type: Text = ""

    @model_validator(mode="after")
    def _some_change(self) -> "StructField":
        if not (self.value or self.type):
            raise ValueError("give the field's new name as `value`, its `type`, or both")
        return self


class RecoverStruct(MaybeVariable):
    """Work out a struct from how a pointer `variable` is used here and in callees, and apply it. `value` names it."""

    example: ClassVar = {"target": "0x401120", "variable": "param_1", "value": "session"}
    variable: GivenName
    value: Annotated[str, BeforeValidator(_inert)] = Field("", max_length=LONGEST_DECLARATIONS)


class Data(AtAddress):
    """The type of the data at an address. For the type `string`, `encoding` may name a character set."""

    example: ClassVar = {"target": "0x404010", "value": "struct command[4]"}
    other_keys: ClassVar = Retype.other_keys | {"name": "value", "charset": "encoding"}
    value: Code
    encoding: str = Field("", pattern=r"^([A-Za-z0-9][A-Za-z0-9_.:+-]*)?$")


class Convention(OfFunction):
    """A function's calling convention."""

    example: ClassVar = {"target": "0x401120", "value": "__fastcall"}
    other_keys: ClassVar = {"convention": "value", "calling_convention": "value"}
    value: GivenName


class NoReturn(OfFunction):
    """Whether a function never returns."""

    example: ClassVar = {"target": "0x401120", "value": True}
    other_keys: ClassVar = {"no_return": "value", "noreturn": "value"}
    value: bool = True


class Equate(AtAddress):
    """A name for the constant `number`, in the target instruction or all through the target function."""

    example: ClassVar = {"target": "0x401133", "number": "0x42", "value": "MAGIC"}
    other_keys: ClassVar = {"constant": "number", "scalar": "number"}
    value: GivenName
    number: Number | None = Field(None, ge=-(1 << 63), lt=1 << 64)


class Namespace(Request):
    """A namespace or C++ class. With `target`, that function or global moves into it."""

    example: ClassVar = {"target": "0x401120", "value": "net::Socket"}
    other_keys: ClassVar = {"namespace": "value", "class": "value"}
    value: GivenName
    target: Target = ""

    def for_engine(self, locator: Locator) -> tuple[str, State]:
        key = locator.address(self.target) if self.target else None
        if key is not None and not locator.is_function(key) and (function := locator.facts.function_containing(key)):
            key = function.address
        return self.op, self.model_dump() | {"target": "" if key is None else locator.addresses.to_stored(key)}


class Bookmark(AtAddress):
    """A bookmark with a note; `remove` takes it away."""

    example: ClassVar = {"target": "0x401133", "value": "Key is derived here", "category": "Crypto"}
    other_keys: ClassVar = {"comment": "value", "note": "value", "kind": "category"}
    value: Text = ""
    category: Name = "Dragoman"
    remove: bool = False


class Tag(OfFunction):
    """A function tag; `remove` takes it away."""

    example: ClassVar = {"target": "0x401120", "value": "crypto"}
    other_keys: ClassVar = {"tag": "value"}
    value: GivenName
    remove: bool = False


class Disassemble(AtAddress):
    """Turn bytes into code, following the flow. On ARM, `thumb` chooses the mode."""

    example: ClassVar = {"target": "0x401500"}
    thumb: bool | None = None


class CreateFunction(Disassemble):
    """A function that analysis missed, disassembled if need be. `value` names it."""

    example: ClassVar = {"target": "0x401500", "value": "on_timer"}
    value: Name = ""


class JumpTable(AtAddress):
    """The destinations of the computed jump at `target`, so that it decompiles as a switch."""

    example: ClassVar = {"target": "0x401133", "targets": ["0x401140", "0x401158"]}
    other_keys: ClassVar = {"value": "targets", "destinations": "targets", "cases": "targets"}
    targets: Annotated[list[Target], BeforeValidator(_list)] = Field(min_length=1, max_length=4096)

    def planner(self, request: State, locator: Locator) -> str:
        request["targets"] = [locator.addresses.to_stored(locator.address(target)) for target in self.targets]
        return self.op


class OverrideCall(AtAddress):
    """The signature of the one call instruction at `target`, such as a printf or a call through a pointer."""

    example: ClassVar = {"target": "0x401133", "value": "int printf(char *format, int count)"}
    other_keys: ClassVar = Signature.other_keys
    value: Code


class MemoryBlock(AtAddress):
    """Uninitialised memory that the program uses, such as RAM or device registers. `permissions` has v if volatile."""

    example: ClassVar = {"target": "0x40000000", "size": "0x1000", "value": "UART", "permissions": "rwv"}
    other_keys: ClassVar = {"start": "target", "length": "size"}
    value: GivenName
    size: Number = Field(gt=0, le=1 << 34)
    permissions: Annotated[str, spellings()] = Field("rw", pattern="^[rwxv-]*$")

    def address(self, locator: Locator) -> int:
        key = locator.addresses.parse(self.target)
        if key is None:
            raise InputError(f"{one_line(self.target, 60)} is not an address. Give the block's start in hex.")
        return key
