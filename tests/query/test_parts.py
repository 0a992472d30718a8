import re

from dragoman.addresses import AddressMap, Space
from dragoman.facts.rtti import itanium_name
from dragoman.facts.texts import text_at
from dragoman.patterns import compile_matcher, leading_literal
from hypothesis import given
from hypothesis import strategies as st

SPACES = [
    [Space("ram"), Space("EXTERNAL", False)],
    [Space("code", unit=2), Space("EXTERNAL", False), Space("mem"), Space(".overlay.1", unit=2)],
]


@given(st.sampled_from(SPACES), st.integers(0, 3), st.integers(0, (1 << 48) - 1), st.sampled_from([0, 0xFFFF << 48]))
def test_an_address_survives_printing_storing_and_a_rebase(spaces, index, offset, top):
    index %= len(spaces)
    addresses, rebased = AddressMap(spaces, 0x1000), AddressMap(spaces, 0x3000)
    key = addresses.key(index, offset if index else offset | top >> 1 << 1)
    assert addresses.parse(addresses.format(key)) == addresses.parse(addresses.format(key).upper()) == key
    assert addresses.from_stored(addresses.to_stored(key)) == key
    assert rebased.from_stored(addresses.to_stored(key)) == key + (0 if index else 0x2000)


PARTS = [
    "a",
    "b",
    "ab",
    "é",
    "*",
    "?",
    "+",
    "{0}",
    "{2}",
    "^",
    "$",
    ".",
    "|",
    r"\.",
    r"\b",
    "(b)",
    "[ab]",
    "(?i)",
    r"\d",
]


@given(st.lists(st.sampled_from(PARTS), max_size=5).map("".join), st.lists(st.text("abAé.1 ", max_size=5), min_size=9))
def test_the_leading_literal_never_hides_a_match(pattern, texts):
    from dragoman.errors import InputError

    literal, is_all = leading_literal(pattern)
    try:
        matches = compile_matcher(pattern)
    except InputError:
        assert not is_all
        return
    for text in texts:
        assert matches(text.encode()) <= (literal in text)
        assert not is_all or (literal in text) == bool(re.search(pattern, text))


def test_tables_of_numbers_are_not_text():
    lengths = [35, 43, 51, 59, 67, 83, 99, 115, 0]
    for width in (2, 4):
        assert text_at(b"".join(number.to_bytes(width, "little") for number in lengths), False) is None
    assert text_at(bytes.fromhex("637c777bf26b6fc5300167"), False) is None
    assert text_at("ключ".encode("utf-16-be") + bytes(2), True) == ("unicode", "ключ", 10)
    assert text_at("Path".encode("utf-32-le") + bytes(4), False) == ("unicode32", "Path", 20)
    assert text_at(b"r\0wb\0", False) == ("string", "r", 2)


def test_class_names():
    assert itanium_name("N3net3BoxIimEE") == "net::Box<int, unsigned long>"
    assert itanium_name("N12_GLOBAL__N_16HiddenE") == "(anonymous namespace)::Hidden"
    assert itanium_name("St9exception") == "std::exception"
