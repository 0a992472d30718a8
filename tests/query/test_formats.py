"""The facts and the read tools are right on each format and processor, stripped."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from dragoman.errors import InputError
from support.programs import build

TARGETS = ["elf", "pe", "arm", "mips", "macho"]


@pytest.fixture(params=TARGETS)
def program(request, reader):
    libraries = ["-lws2_32"] if request.param == "pe" else []
    return reader(build("courier.c", request.param, *libraries))


@pytest.mark.parametrize("start", ["symbol", "callable", "import", "function"])
def test_who_calls_recv(program, start):
    expected = {program.using(text) for text in ("packet of", "name received", "peeking at")}
    assert program.addresses(f"/{start}[@name == 'recv']/called-by::function") == expected
    assert program.addresses("/function[calls::callable[@name ~= '^recv$']]") == expected


def test_an_import_has_at_most_its_one_stub_among_the_functions(program):
    stubs = program.query("/function[@name == 'recv']/show(@section)")
    assert len(stubs) <= 1 and all(row["thunk"] and row["section"] != "EXTERNAL" for row in stubs)


def test_call_arguments(program):
    (call,) = program.query("/call[@name == 'system' and @arg1 ~= '^curl https']")
    assert program.addresses(f"/at({call['address']})") == {program.using("updating")}
    peek = f"/at({program.using('peeking at')})"
    assert program.query(f"{peek}/call[@name == 'recv']/argument[@position == 3]")[0]["value"] == 1


def test_constants_and_entropy(program):
    hasher = {program.using("hash is")}
    assert program.addresses("/constant[@value == 0x811c9dc5]/used-by::function") == hasher
    assert program.addresses("/datavar[entropy(.) > 6.5]/used-by::function") >= hasher


def test_strings_in_other_scripts_and_widths(program):
    found = {row["value"] for row in program.query(f"/at({program.using('欢迎使用')})/uses::string")}
    assert {"欢迎使用信使服务 %d\n", "Ошибка: cannot deliver %d\n", "Wide greeting", "ようこそ、配達人"} <= found


def test_a_table_gives_an_indirect_call_its_targets(program):
    users = program.run("/string[@value ~= '^(route field|body: |licence key)']/used-by::function")
    handlers = {row["address"] for row in users.rows}
    if len(handlers) < 3:  # Ghidra 10.3 makes no function of PE code that only a pointer leads to
        assert "outside any function has 2 more references" in users.notes[0]
        return
    assert users.notes == []
    serve = program.using("served")
    assert program.addresses(f"/at({serve})/may-call::function") == handlers
    assert program.addresses(f"/at({serve})/uses::table/function") == handlers
    assert {row["address"] for row in program.tool("get_function", target=serve)["may_call_inferred"]} == handlers


def test_get_function(program):
    result = program.tool("get_function", target=program.using("name received"))
    assert "recv" in result["code"]
    assert [row["address"] for row in result["callers"]] == [program.using("login number")]
    sites = [site for row in program.tool("get_function", target="recv")["callers"] for site in row["sites"]]
    assert sorted(sites) == sorted(row["address"] for row in program.query("/call[@name == 'recv']"))
    assert "recv" in [row["name"].lstrip("_") for row in result["callees"]]
    assert "name received from %d\n" in [row["value"] for row in result["strings"]]
    listing = program.tool("get_function", target=result["address"], view="ASM")["code"]
    assert listing.startswith(result["address"])
    assert '"name received from' in listing
    assert len(program.tool("get_function", target="recv")["callers"]) == 3


def test_get_data_dump(program):
    (string,) = program.query("/string[@value ~= '^curl']")
    result = program.tool("get_data_dump", address=string["address"], window_size=16)
    assert result["dump"].endswith("curl https://upd")
    assert result["data"][0]["value"] == string["value"]
    assert program.names(f"/at({program.using('updating')})")[0] in {row["in"] for row in result["referenced_from"]}
    with pytest.raises(InputError, match="not in the program"):
        program.tool("get_data_dump", address="0x7f0000000")


def test_a_dump_gives_a_few_references_with_writes_first_and_counts_the_rest(courier):
    total = len(courier.query("/data[@name == 'verbosity']/used-by::instruction"))
    result = courier.tool("get_data_dump", address="verbosity")
    assert ["write" in row["kind"] for row in result["referenced_from"]] == [True] * 6
    assert int(re.search(r"6 of (\d+) references", result["notes"][0])[1]) == total + 2  # the two symbol tables


def test_every_spelling_of_a_target(courier):
    address = int(courier.using("login number"), 16)
    for typed in (f"{address:#x}", f"{address:08X}", f"{address:x}h", f"ram:{address:08x}", f"FUN_{address:08x}",
                  f"sub_{address:X}", hex(address + 5), address, "login", " `LOGIN()` ", "login+0x5",
                  f"[function:{address:#x}]"):  # fmt: skip
        assert courier.tool("get_function", target=typed)["name"] == "login", typed


@pytest.mark.parametrize("target", ["elf", "msvc"])
def test_classes_and_virtual_calls(reader, target):
    program = reader(build("shapes.cpp", target))
    assert set(program.names("/class")) == {"geometry::Shape", "geometry::Square", "Printable", "Tile"}
    assert set(program.names("/class[@name == 'Tile']/inherits::class")) == {"geometry::Square", "Printable"}
    assert len(program.query("/class[@name == 'Tile']/inherits*::class")) == 3
    assert len(program.query("/class[@name == 'Tile']/vtable")) == 2
    methods = {program.using("square area"), program.using("no corners")}
    assert program.addresses("/class[@name == 'geometry::Square']/implements::function") == methods
    assert program.addresses(f"/at({program.using('measured')})/may-call::*") == {program.using("no corners")}


@pytest.mark.skipif(not shutil.which("objdump"), reason="objdump is not installed")
@pytest.mark.parametrize("name", ["courier", "gzip"])
def test_call_edges_against_objdump(reader, name):
    binary = build("courier.c", "elf") if name == "courier" else Path(shutil.which("gzip") or "")
    if name == "gzip" and not (binary.is_file() and binary.read_bytes()[18:20] == b"\x3e\0"):
        pytest.skip("this system has no x86-64 ELF gzip")
    program = reader(binary)
    facts = program.facts
    listing = subprocess.run(["objdump", "-d", "-j.text", binary], capture_output=True, text=True).stdout
    if not listing.strip():
        pytest.skip("this objdump does not read x86-64")
    shift = facts.about["image_base"] if binary.read_bytes()[16] == 3 else 0  # position-independent
    expected = set()
    for site, operation, target, label in re.findall(r"^ *(\w+):.*\t(call|j\w+) +([0-9a-f]+) <(.*)>", listing, re.M):
        site, target = int(site, 16) + shift, int(target, 16) + shift
        caller, callee = facts.function_containing(site), facts.function_at(target)
        if caller and caller.thunk is None and (operation.startswith("call") or (callee and callee != caller)):
            name = label[:-4] if label.endswith("@plt") else facts.function_at(callee.thunk or target).name
            expected.add((hex(site), name, "direct" if operation.startswith("call") else "tail"))
    through_got = {hex(int(site, 16) + shift) for site in re.findall(r"^ *(\w+):.*\t(?:call|jmp) +\*", listing, re.M)}
    rows = program.query("/section[@name == '.text']/function/call")
    assert {(row["address"], row["name"], row["kind"]) for row in rows if row["address"] not in through_got} == expected
    assert len(expected) > 30
