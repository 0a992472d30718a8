import zlib
from collections import Counter

import pytest
from dragoman.knowledge import apis, constants, files, idioms, strings
from dragoman.search import vectors, words
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("name", "usual"),
    [("__open64_2", "open"), ("_recv", "recv"), ("__isoc99_sscanf", "sscanf"), ("__snprintf_chk", "snprintf"),
     ("CreateFileW", "CreateFile"), ("RegOpenKeyExA", "RegOpenKey"), ("VirtualAllocEx", "VirtualAllocEx"),
     ("ZwClose", "NtClose"), ("_Sleep@4", "Sleep"), ("localtime_r", "localtime"), ("_wfopen", "fopen"),
     ("sqrtf", "sqrt"), ("Process32FirstW", "Process32First"), ("FID_conflict:_memcpy", "memcpy"), ("mine", None)],
)  # fmt: skip
def test_decorated_names_are_known(name, usual):
    assert apis.usual_name(name) == usual


def test_the_data_files_agree():
    listed = Counter(name for _, names, _ in files.rows("apis-*.tsv") for name in names.split())
    assert [name for name, count in listed.items() if count > 1] == []
    assert {function for system in ("linux", "windows", "macos") for function, *_ in apis.arguments(system)} <= set(
        listed
    )
    shapes = idioms.shapes(0, 99, 9, 9) | {"large", "leaf", "recursive", "rotate", "many-rotates", "many-xors"}
    for mark in {mark for rules in idioms._by_first_condition().values() for rule in rules
                 for _, among in rule.conditions for mark in among}:  # fmt: skip
        assert mark[-1].isdigit() or mark in shapes | idioms._SIGNS.keys() or mark.removesuffix("()") in listed, mark


@pytest.mark.parametrize("value", [0xEDB88320, 0xEDB88320 - (1 << 32), -0xEDB88320 % (1 << 32)])
def test_a_constant_is_known_signed_or_negated(value):
    assert [found.description[:6] for found, _ in constants.recognise([value])] == ["CRC-32"]


def test_one_constant_of_several_is_not_enough():
    assert constants.recognise([0x67452301]) == []
    assert constants.recognise([0xEFCDAB8967452301 - (1 << 64) >> 32, 0x67452301, 0x10325476])


@pytest.mark.parametrize("order", ["little", "big"])
def test_a_computed_table_is_recognised(order):
    table = b"".join((~zlib.crc32(bytes([byte]), 0xFFFFFFFF) & 0xFFFFFFFF).to_bytes(4, order) for byte in range(256))
    assert [(at, found.group) for at, found in constants.find_tables(b"pad" + table)] == [(3, "checksum")]


def test_marks_ignore_how_a_number_is_written_and_what_is_only_text():
    code = """/* x << 9 */ if ((c == '/') || (c != 0x5c)) { y = c + -0x30 & 0x7f; f("a << 3", c == '\\"'); }"""
    assert {mark for mark in idioms.marks(code) if mark[-1].isdigit()} == {"==47", "==92", "-48", "&127", "==34"}


@given(st.text("abx019 '\"\\L<=-/*\ncase:(", max_size=40))
def test_any_code_and_text_can_be_read(text):
    assert "tiny" in idioms.marks(text) or text.count("\n") >= 25
    assert all(word == word.lower() for word in words.of_clue(text))


def test_a_strings_form_is_known():
    assert [form.partition(";")[0] for form in strings.recognise("%02x:%02x:%02x:%02x:%02x:%02x")] == [
        "a MAC address format"
    ]
    assert strings.recognise("plain words") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [("cannot open %s: %-10lu", {"cannot", "open"}), ("HTTPServer_readUTF8", {"http", "server", "read", "utf8", "utf"}),
     ("tmpname", {"tmpname", "tmp", "name"}), ("contraseña", {"contraseña"}), ("IPv4", {"pv4", "pv", "ipv4"})],
)  # fmt: skip
def test_words(text, expected):
    assert set(words.of_clue(text)) == expected


def test_the_mapped_weights_are_the_models():
    error, failure, banana = vectors.unit(vectors.embed(["error", "failure", "banana"]))
    assert error @ failure > error @ banana + 0.15
