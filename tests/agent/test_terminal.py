"""What goes in and out of a command: encodings, closed streams, output files and plain text."""

import io
import os
import shutil
import subprocess
import sys

import pytest
from dragoman.cli.streams import read_stdin
from dragoman.errors import InputError
from dragoman.files import write_text
from dragoman.tools.render import render

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX locales, links and descriptors")
DRAGOMAN = [sys.executable, "-m", "dragoman"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_input_is_in_the_terminals_encoding_unless_it_is_marked(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("密码\r\n".encode(encoding)), "gbk"))
    assert read_stdin() == "密码\n"


def test_input_in_another_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("où?".encode("latin-1")), "utf-8"))
    with pytest.raises(InputError, match="not UTF-8"):
        read_stdin()


@pytest.mark.skipif(not shutil.which("localedef"), reason="makes a locale")
def test_a_question_and_its_answer_follow_a_legacy_locale(vault, model, tmp_path):
    if subprocess.run(["localedef", "-f", "ISO-8859-1", "-i", "fr_FR", tmp_path / "fr"]).returncode:
        pytest.skip("the locale's sources are not installed")
    model.add("Là.")
    command = [*DRAGOMAN, "ask", vault.binary, "Où?".encode("latin-1")]
    environment = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "fr", "PYTHONUTF8": ""}
    assert subprocess.check_output(command, env=environment) == "Là.\n".encode("latin-1")
    assert model.requests[0]["messages"][-1]["content"] == "Où?"


@posix
def test_a_closed_stdin_is_an_empty_one(vault):
    subprocess.run(["sh", "-c", '"$@" <&-', "sh", *DRAGOMAN, "chat", vault.binary], check=True)


@posix
def test_an_output_file_that_is_a_link_stays_one(tmp_path):
    (link := tmp_path / "latest.md").symlink_to(tmp_path / "real.md")
    write_text(link, "text")
    assert link.is_symlink() and (tmp_path / "real.md").read_text() == "text"


def test_no_export_replaces_the_program_and_no_question_is_ignored(vault, cli, tmp_path):
    binary = shutil.copy(vault.binary, tmp_path)
    vault.workspace.store.chats.create("Empty")
    vault.tool("manage_binary_index", action="add", name="mine", targets=["entry"])
    for command in (("chats", "export", binary, 1, "-o"), ("indexes", "show", binary, "mine", "--csv")):
        assert "the program itself" in cli(*command, binary).stderr
    assert (tmp_path / vault.binary.name).read_bytes() == vault.binary.read_bytes()
    assert "use --edit" in cli("ask", binary, "Another question?", "--retry").stderr


def test_rendering_loses_no_digit_and_no_character():
    assert render({"result": [3.14159265, 1234.5678, 0.1 + 0.2, 80.0]}) == "result: 3.14159265, 1234.5678, 0.3, 80"
    assert render([{"value": "ls |", "note": None}]) == "value | note\nls |"


def test_a_long_cell_is_cut_only_among_other_rows():
    row = {"value": "int field; " * 100}
    assert render([row]) == f"value\n{row['value']}"
    assert render([row, row]).count("…") == 2
