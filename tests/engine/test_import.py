import gzip
import os
import random
import shutil
import time

import pytest
from dragoman.engine import headers, projects
from dragoman.engine.projects import ImportOptions, locate
from dragoman.errors import Cancelled, InputError
from dragoman.task import Task
from hypothesis import given
from hypothesis import strategies as st
from support.firmware import BASE, HELPER, OPTIONS, RESET, TICK, firmware
from support.programs import build


def functions(cli, *program):
    return {row["address"]: row["name"] for row in cli("query", *program, "/function", "--json").json}


def imported(binary, **options):
    """The program as the importer leaves it, before analysis."""
    from dragoman.engine.java import opening

    location = locate(str(binary), ImportOptions(**options))
    opening.prepare_project(location, Task())
    return opening.OpenProgram(location, Task())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("folder", "is a folder"),
        ("pipe", "not a regular file"),
        (b"", "is empty"),
        (b"\x7fELF\2\1\1\0", "cut off inside its headers"),
        (random.Random(1).randbytes(4096), "--language"),
        (b"#!/bin/sh\necho hello\n", "is a script"),
        (gzip.compress(b"firmware" * 99), "is an archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_program_is_refused_with_its_cause(cli, tmp_path, content, cause):
    path = tmp_path / "sample"
    {None: lambda _: None, "folder": os.mkdir, "pipe": os.mkfifo}.get(content, lambda _: path.write_bytes(content))(
        path
    )
    ran = cli("query", path, "/function")
    assert (ran.status, ran.stdout) == (2, "")
    assert cause in ran.stderr
    assert not list(projects.projects_folder().iterdir())


@pytest.mark.parametrize("target", ["elf", "pe", "macho"])
@pytest.mark.parametrize("fraction", [0, 0.02, 0.5])
def test_a_cut_off_file_is_refused_or_marked(home, jvm, tmp_path, target, fraction):
    from dragoman.engine.java import marks

    whole = build("vault.c", target)
    assert headers.missing_bytes(whole) == ""
    (tmp_path / "cut").write_bytes(whole.read_bytes()[: max(100, int(whole.stat().st_size * fraction))])
    try:
        with imported(tmp_path / "cut") as opened:
            said = marks.notes(opened.program)["file"]
    except InputError as error:
        said = str(error)
    assert "The file is cut off" in said


@given(
    magic=st.sampled_from([b"\x7fELF\1\1", b"\x7fELF\2\2", b"MZ", b"\xcf\xfa\xed\xfe"]), rest=st.binary(max_size=300)
)
def test_any_header_gets_a_sentence(tmp_path, magic, rest):
    (tmp_path / "file").write_bytes(magic + rest)
    assert str(tmp_path) in headers.why_unrecognised(tmp_path / "file")


@pytest.mark.parametrize("base", [BASE, 0])
def test_raw_firmware_is_analysed_from_its_vectors(cli, tmp_path, base):
    image = firmware(tmp_path / "flash.bin", base)
    found = functions(cli, image, "--language", "arm:le:32:cortex", "--base", f"{base:08x}")
    assert set(found) == {hex(base + offset) for offset in (RESET, HELPER, TICK)}
    assert "Reset" in found[hex(base + RESET)]


def test_intel_hex_is_firmware_with_its_own_addresses(cli, tmp_path):
    def record(kind, data):
        body = bytes([len(data), 0, 0, kind]) + data
        return f":{body.hex().upper()}{-sum(body) & 0xFF:02X}\r\n"

    image = firmware(tmp_path / "flash.hex")
    image.write_text(record(4, (BASE >> 16).to_bytes(2, "big")) + record(0, image.read_bytes()) + record(1, b""))
    assert set(functions(cli, image, *OPTIONS)) == {hex(BASE + offset) for offset in (RESET, HELPER, TICK)}
    assert "Leave --base out" in cli("query", image, "/function", *OPTIONS[:3], "0x1000").stderr


def test_a_program_for_another_processor_says_that_it_was_loaded_raw(home, jvm):
    from dragoman.engine.java import marks

    with imported(build("vault.c", "elf"), language=OPTIONS[1]) as opened:
        assert "raw bytes" in marks.notes(opened.program)["format"]


def test_firmware_at_the_wrong_base_is_told_the_right_one(cli, tmp_path):
    ran = cli("query", firmware(tmp_path / "flash.bin"), "/function", *OPTIONS[:2])
    assert "Try --base 0x8000000" in ran.stderr


def test_raw_code_starts_at_its_base(cli, tmp_path):
    (tmp_path / "code").write_bytes(bytes.fromhex("e801000000 c3 b82a000000 c3"))
    found = functions(cli, tmp_path / "code", "--language", "x86:LE:64", "--base", "0xffffffff80000000")
    assert set(found) == {"0xffffffff80000000", "0xffffffff80000006"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--language", "ARM:Cortex"), "Choose from: ARM:BE"),
        ((*OPTIONS, "--compiler", "borland"), "has no compiler borland"),
        ((*OPTIONS[:2], "--base", "0x100000000"), "32-bit addresses"),
        ((*OPTIONS[:2], "--base", "0xfffffff0"), "Choose a lower --base"),
        (OPTIONS[2:], "--language"),
        ((*OPTIONS, "--analyzer", "ASCII String=off"), "Did you mean ASCII Strings?"),
        ((*OPTIONS, "--analyzer", "ASCII Strings=maybe"), "does not fit"),
    ],
)
def test_wrong_loading_options(cli, tmp_path, options, cause):
    ran = cli("query", firmware(tmp_path / "flash.bin"), "/function", *options)
    assert ran.status == 2
    assert cause in ran.stderr


@pytest.mark.parametrize("target", ["elf", "pe"])
def test_another_base_moves_the_pointers_too(home, jvm, target):
    with imported(build("vault.c", target, *(["-fPIE", "-pie"] if target == "elf" else [])), base=0x7000000) as opened:
        memory = opened.program.getMemory()
        assert opened.program.getImageBase().getOffset() == 0x7000000
        name = memory.findBytes(memory.getMinAddress(), b"forward\0", None, True, None)
        assert memory.findBytes(memory.getMinAddress(), int(name.getOffset()).to_bytes(8, "little"), None, True, None)


def test_analyser_options_make_a_project_of_their_own(cli, tmp_path):
    image = firmware(tmp_path / "flash.bin")
    image.write_bytes(image.read_bytes() + bytes(4) + b"the watchdog was not fed in time\0")
    assert cli("query", image, "/string", *OPTIONS, "--json").json
    assert not cli("query", image, "/string", *OPTIONS, "--analyzer", "ascii strings=Off", "--json").json


def test_analysis_that_runs_out_of_time_says_so_and_can_be_finished(cli, monkeypatch):
    from dragoman.engine.java import analysis

    monkeypatch.setattr(analysis, "_WATCH_SECONDS", 0.001)
    monkeypatch.setattr(analysis, "monotonic", iter(range(0, 10**9, 60)).__next__)
    binary = build("vault.c", "elf")
    assert "cut short" in cli("query", binary, "/function", "--analysis-seconds", "30").stderr
    assert not cli("tool", binary, "get_program_summary", "{}", "--json").json["analysis_complete"]
    assert cli("analyze", binary, "--finish", "--json").json["analysis_complete"]
    assert "cut short" not in cli("query", binary, "/function").stderr


@pytest.mark.parametrize(
    "name", ["a b/ünï+côdé 固件.bin", ".hidden/.x", "100%|?#&'/-r\\n", "x/" + "long" * 60, "two\nlines", "caf\udce9"]
)
def test_odd_paths(jvm, tmp_path, monkeypatch, name):
    monkeypatch.setenv("DRAGOMAN_HOME", str(tmp_path / "c++ #1" / "hôme"))
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    with imported(firmware(path), language="ARM:LE:32:Cortex", base=BASE) as opened:
        assert not opened.read_only
        assert opened.program.getMemory().getSize() == path.stat().st_size


def test_a_gzf_keeps_its_names_under_any_file_name(cli, tmp_path):
    from ghidra.program.model.symbol import SourceType
    from java.io import File

    image = firmware(tmp_path / "flash.bin")
    functions(cli, image, *OPTIONS)
    with imported(image, language=OPTIONS[1], base=BASE) as opened:
        entry = opened.program.startTransaction("")
        next(opened.program.getFunctionManager().getFunctions(True)).setName("boot", SourceType.USER_DEFINED)
        opened.program.endTransaction(entry, True)
        opened.program.saveToPackedFile(File(str(tmp_path / "work.gzf")), None)
    packed = (tmp_path / "work.gzf").read_bytes()
    assert functions(cli, tmp_path / "work.gzf")[hex(BASE + RESET)] == "boot"
    assert (tmp_path / "work.gzf").read_bytes() == packed
    shutil.rmtree(projects.projects_folder())
    assert functions(cli, (tmp_path / "work.gzf").rename(tmp_path / "download"))[hex(BASE + RESET)] == "boot"
    assert "Leave those options out" in cli("query", tmp_path / "download", "/function", *OPTIONS).stderr
    (tmp_path / "half.gzf").write_bytes(packed[: len(packed) // 2])
    assert "Export it again" in cli("query", tmp_path / "half.gzf", "/function").stderr


def test_an_import_that_is_stopped_or_overtaken_leaves_nothing(home, jvm, tmp_path):
    from dragoman.engine.java.opening import prepare_project

    image = firmware(tmp_path / "flash.bin")
    location = locate(str(image), ImportOptions(OPTIONS[1]))
    task = Task(lambda *_: task.cancel())
    with pytest.raises(Cancelled):
        prepare_project(location, task)
    firmware(image, base=0)
    with pytest.raises(InputError, match="changed while"):
        prepare_project(location, Task())
    assert not list(projects.projects_folder().iterdir())


def test_a_large_file_is_hashed_again_after_any_write(home, tmp_path, monkeypatch):
    monkeypatch.setattr(projects, "_QUICK_TO_HASH", 1)
    monkeypatch.setattr(projects, "_SETTLED_SECONDS", 0)
    image = firmware(tmp_path / "flash.bin")
    before, times = projects.project_key(image), image.stat()
    assert projects.project_key(image) == before
    while image.stat().st_ctime_ns == times.st_ctime_ns:
        time.sleep(0.01)
        os.utime(firmware(image, base=0), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert projects.project_key(image) != before
