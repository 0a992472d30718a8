"""Requests about types and signatures."""

from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from dragoman.edits.locator import Locator
from dragoman.edits.requests import AtAddress, Code, GivenName, MaybeVariable, Name, OfFunction, Request, Text, inert
from dragoman.engine.edit_records import State
from dragoman.errors import InputError
from dragoman.inputs import Target

LONGEST_DECLARATIONS = 4 << 20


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
    value: Annotated[str, BeforeValidator(inert)] = Field(min_length=1, max_length=LONGEST_DECLARATIONS)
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
    def _some_change(self) -> StructField:
        if not (self.value or self.type):
            raise ValueError("give the field's new name as `value`, its `type`, or both")
        return self


class RecoverStruct(MaybeVariable):
    """Work out a struct from how a pointer `variable` is used here and in callees, and apply it. `value` names it.
    Its fields get no names, so use `declare` once you know the layout.
    """

    example: ClassVar = {"target": "0x401120", "variable": "param_1", "value": "session"}
    variable: GivenName
    value: Annotated[str, BeforeValidator(inert)] = Field("", max_length=LONGEST_DECLARATIONS)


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
