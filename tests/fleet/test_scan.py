import csv
import io
import json
import os
import shutil
import signal
import sys

import psutil
import pytest
from dragoman.fleet import finding, local
from dragoman.fleet.examiner import Examiner, Job
from dragoman.task import Task
from hypothesis import given
from hypothesis import strategies as st
from support.programs import build

ODD_NAME = "=a|b [x](y).so"


@pytest.fixture
def tree(tmp_path, open_program):
    """Two programs whose analysis is cached, a copy, a broken one, and what is no executable."""
    root = tmp_path / "root fs"
    (root / "bin").mkdir(parents=True)
    for program, name in ((open_program(), "bin/vault"), (open_program("vault.c", "elf", "-O0"), ODD_NAME)):
        program.workspace.need_all_details(program.task)
        program.workspace.close()
        shutil.copy(program.binary, root / name)
    shutil.copy(root / "bin/vault", root / "bin/vault-too")
    (root / "cut.so").write_bytes(build().read_bytes()[:40])
    (root / "notes.txt").write_text("MZ is how this starts, and it is long enough to hold the header of a program.")
    (root / "bin/sh").symlink_to(sys.executable)
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe")
    return root


def test_triage_ranks_across_files_lists_failures_and_resumes(tree, cli, tmp_path, monkeypatch):
    report = cli("scan", tree, "--json", "-j", 1, "-o", tmp_path / "report.md").json
    assert report["counts"] == {
        "executables": 3,
        "duplicates": 1,
        "other_files": 1,
        "scanned": 2,
        "failed": 1,
        "resumed": 0,
    }
    assert {file["file"]: file["copies"] for file in report["files"]} == {"bin/vault": ["bin/vault-too"], ODD_NAME: []}
    assert [(one["file"], "cut off" in one["error"]) for one in report["failures"]] == [("cut.so", True)]
    scores = [row["score"] for row in report["ranking"]]
    assert scores == sorted(scores, reverse=True) and len({row["file"] for row in report["ranking"]}) == 2
    alone = cli("triage", tree / "bin/vault", "--json").json["ranking"]
    assert [row["address"] for row in report["ranking"] if row["file"] == "bin/vault"] == [
        row["address"] for row in alone
    ]
    assert r"a\|b \[x\]" in (tmp_path / "report.md").read_text()

    (tree / "cut.so").unlink()
    monkeypatch.setattr(local, "Examiner", None)
    again = cli("scan", tree, "--json", "-o", tmp_path / "report.csv").json
    assert again["counts"]["resumed"] == 2 and again["ranking"] == report["ranking"]
    rows = list(csv.DictReader(io.StringIO((tmp_path / "report.csv").read_text("utf-8-sig"))))
    assert {row["file"] for row in rows} == {"bin/vault", f"'{ODD_NAME}"}


def test_a_query_is_answered_afresh_after_an_edit(tree, cli, vault):
    (tree / "cut.so").unlink()
    query = "/function[@name == 'entry']"
    assert len(cli("scan", tree, "--query", query, "--json").json["rows"]) == 2
    vault.apply({"op": "rename", "target": "entry", "value": "begin"})
    report = cli("scan", tree, "--query", query, "--json").json
    assert [row["file"] for row in report["rows"]] == [ODD_NAME] and report["counts"]["resumed"] == 1
    for wrong in ("/function[", "/functoin"):
        ran = cli("scan", tree, "--query", wrong)
        assert ran.status == 2 and "Column" in ran.stderr


def test_limits_fail_a_file_and_a_higher_one_tries_it_again(home, cli, tmp_path):
    (folder := tmp_path / "one").mkdir()
    shutil.copy(build(), folder)

    def scanned(*options):
        ran = cli("scan", folder, "--json", *options)
        assert ran.status == 1
        report = json.loads(ran.stdout)
        return report["failures"][0]["error"], report["counts"]["resumed"]

    assert scanned("--timeout", "0.01s") == ("It took over 0.01 s. Raise --timeout.", 0)
    assert scanned("--timeout", "0.01s")[1] == 1
    assert scanned("--memory", "64 MB") == ("It needed over 64 MiB of memory. Raise --memory.", 0)
    assert not any(
        "dragoman.fleet.child" in one.cmdline() for one in psutil.Process().children() if one.status() != "zombie"
    )


def test_a_child_that_dies_between_files_is_replaced(vault):
    examiner, job = Examiner(), Job("/import", 1, 600, 4 << 30)
    first = examiner.examine(vault.binary, job, Task())
    examiner._child.process.send_signal(signal.SIGKILL)
    assert examiner.examine(vault.binary, job, Task())["result"] == first["result"]
    examiner.close()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "does not exist"),
        (["notes.txt"], "is not a folder"),
        (["."], "no ELF, PE or Mach-O file among the 1 file"),
        ([".", "--timeout", "soon"], "90s or 15m"),
        ([".", "--memory", "4"], "Give a unit"),
        ([".", "-o", "report.pdf"], ".md, .json or .csv"),
    ],
)
def test_bad_input(cli, tmp_path, monkeypatch, arguments, cause):
    (folder := tmp_path / "files").mkdir()
    (folder / "notes.txt").write_text("text")
    monkeypatch.chdir(folder)
    ran = cli("scan", *arguments)
    assert ran.status == 2 and cause in ran.stderr


def test_executables_are_known_by_content():
    pe = b"MZ".ljust(0x3C, b"\0") + (64).to_bytes(4, "little") + b"PE\0\0"
    core = b"\x7fELF\1\2".ljust(16, b"\0") + b"\0\4"
    kinds = {pe: True, pe[:64]: False, b"\xcf\xfa\xed\xfe": True, core: False, core[:-1] + b"\2": True}
    kinds |= {bytes.fromhex("cafebabe00000002"): True, bytes.fromhex("cafebabe00000041"): False, b"": False}
    assert {content: finding.is_executable(io.BytesIO(content)) for content in kinds} == kinds


@given(st.sampled_from([b"", b"MZ", b"\x7fELF", b"\xca\xfe\xba\xbe"]), st.binary(max_size=80))
def test_any_content_gets_a_verdict(magic, rest):
    assert finding.is_executable(io.BytesIO(magic + rest)) in (True, False)
