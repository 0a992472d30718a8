import json

import pytest
from dragoman.edits.operations import OPERATIONS, described, parse_request
from dragoman.engine.ctext import render
from dragoman.engine.ctext.parse import parse_declarations, parse_signature, parse_type
from dragoman.errors import InputError
from dragoman.tools import registry
from hypothesis import given, settings
from hypothesis import strategies as st


def test_the_schema_that_every_request_carries_is_small():
    tool = registry.find("edit_binary")
    assert len(tool.description + json.dumps(tool.parameters, separators=(",", ":"))) < 750


def test_every_op_is_described_with_an_example_that_is_valid():
    rows = described()
    assert [parse_request(json.loads(row["example"])).op for row in rows] == list(OPERATIONS)
    assert all(row["does"] for row in rows)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (
            {"op": "Rename-Function", "address": 4096, "newName": " f "},
            {"op": "rename", "target": "0x1000", "value": "f"},
        ),
        ({"op": "rename_variable", "function": "f", "old_name": "a", "new_name": "b"}, {"variable": "a", "value": "b"}),
        ({"op": "create_label", "target": "f", "name": "again"}, {"op": "rename", "kind": "label"}),
        ({"op": "set_type", "target": "f", "variable": "a", "type": "int"}, {"op": "retype", "value": "int"}),
        ({"op": "setPrototype", "target": "f", "prototype": "int f()"}, {"op": "signature", "value": "int f()"}),
        ({"op": "define_struct", "target": "s", "value": "struct s;", "bytes": ""}, {"op": "declare"}),
        (
            {"op": "set_field_type", "target": "s", "field": 8, "value": "int"},
            {"struct": "s", "type": "int", "value": ""},
        ),
        (
            {"op": "set_plate_comment", "target": "f", "value": "a\r\n{@url b}"},
            {"kind": "plate", "value": "a\n{ @url b}"},
        ),
        ({"op": "comment", "target": "f", "value": "", "kind": "EOL_COMMENT"}, {"kind": "eol", "value": ""}),
        ({"op": "noreturn", "target": "f", "value": "false"}, {"op": "no_return", "value": False}),
        ({"op": "fix_jump_table", "target": "f", "value": "0x10, 0x20"}, {"targets": ["0x10", "0x20"]}),
        *(
            ({"op": "patch", "target": "f", "value": "", "bytes": typed}, {"bytes": "31c0"})
            for typed in ("31C0", "0x31, 0xc0", r"\x31\xc0", "31h c0h", [49, 192], "31-c0")
        ),
    ],
)
def test_other_spellings_mean_the_same(typed, meant):
    assert meant.items() <= parse_request(typed).model_dump().items()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("rename", "JSON object"),
        ({"op": "renam"}, "Did you mean rename"),
        ({"op": "rename", "target": "f"}, "`value` is required"),
        ({"op": "rename", "target": "f", "value": "a\x1b[2J"}, "control characters"),
        ({"op": "rename", "target": "f", "value": "a", "source": "user_defined"}, "no argument `source`"),
        ({"op": "patch", "target": "f", "bytes": "909"}, "whole bytes"),
        ({"op": "patch", "target": "f", "bytes": "90", "assembly": "nop"}, "either"),
    ],
)
def test_a_wrong_request_says_what_is_wrong(typed, message):
    with pytest.raises(InputError, match=message):
        parse_request(typed)


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("const unsigned char*", "uchar *"),
        ("unsigned long long int", "ulonglong"),
        ("`struct foo * const *`", "foo **"),
        ("char name[0x10 * 2];", "char[32]"),
        ("int *[2][3]", "int *[2][3]"),
        ("void (__stdcall *)(int a[], ...)", "void (*)(int *a, ...)"),
        ("std::string *", "std::string *"),
        ("unsigned __int64", "uint64_t"),
    ],
)
def test_types_as_people_write_them(typed, usual):
    assert render.declaration(parse_type(typed)) == usual


def test_a_signature_gives_its_name_and_convention():
    name, function, convention = parse_signature("static char * WINAPI find(void);")
    assert (name, render.declaration(function, name), convention) == ("find", "char *find(void)", "__stdcall")


def test_declarations_as_headers_have_them():
    text = """\ufeff#include <stdint.h>\r\n#define SIZE 4\r\n/* a; */ #pragma pack(push, 2)
    typedef struct { int a; union { char b[SIZE]; } u; } first, *first_pointer;
    #pragma pack(pop)
    struct __attribute__((packed)) second { uint8_t flags : 3; }; // trailing
    struct third { // size 0x40
      int a; // +0x0
      int b; /* +0x10 */ };
    enum { RED = 'a', GREEN, BLUE = ~0 }"""
    found = parse_declarations(text).definitions
    assert list(found) == ["first_u", "first", "first_pointer", "second", "third", "RED_enum"]
    assert [found[name].get("pack") for name in ("first", "second", "third")] == [2, 1, None]
    assert found["first_u"]["fields"] == [{"name": "b", "type": {"array": "char", "count": 4}}]
    assert [field["offset"] for field in found["third"]["fields"]] == [0, 16]
    assert found["third"]["size"] == 0x40
    assert found["RED_enum"]["members"] == {"RED": 97, "GREEN": 98, "BLUE": -1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("struct a { int b int c; };", "at `int c"),
        ("int count;", "not a type"),
        ("struct a { char b; int c __attribute__((aligned(16))); };", "alignment attribute in a"),
        ("struct __declspec(align(16)) a { char b; };", "alignment attribute in a"),
        ("struct a { int b; int b; };", "two fields named b"),
        ("struct a { char b[N]; };", "N is not defined"),
        ("struct a { char b[1 << 999]; };", "64 bits"),
        ("struct a { char b[1 / 0]; };", "64 bits"),
        ("typedef int " + "*" * 5000 + "a;", "too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_wrong_declarations_say_what_is_wrong(text, message):
    with pytest.raises(InputError, match=message):
        parse_declarations(text)


def _compound(inner):
    pointer = st.fixed_dictionaries({"pointer": inner})
    parameters = st.lists(st.tuples(st.sampled_from(["", "a"]), pointer).map(list), max_size=2)
    function = st.fixed_dictionaries({"returns": pointer, "parameters": parameters, "variadic": st.booleans()})
    array = st.fixed_dictionaries({"array": inner, "count": st.integers(0, 9)})
    return pointer | array | st.fixed_dictionaries({"pointer": function})


@settings(max_examples=60)
@given(st.recursive(st.sampled_from(["int", "uchar", "a::b", "list<int>", "größe"]), _compound, max_leaves=4))
def test_a_type_reads_back_as_it_was_written(declared):
    definition = {"kind": "struct", "fields": [{"name": "field", "type": declared}], "pack": 0}
    assert parse_declarations(render.definition("/own", definition)).definitions == {"own": definition}
