"""The launcher and bootstrap.py, in a checkout of their own, with a script standing in for the installer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INSTALLER = """#!/bin/sh
[ "$1" = pip ] || exit 0
echo noise; cat; echo "$@" >> installs
for folder in .venv/lib/*/site-packages; do
    echo 'import sys; print(sys.argv[1:], sys.stdin.read())' > "$folder/dragoman.py"
done
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root, tools = tmp_path / "my chéckout", tmp_path / "bin"
    root.mkdir()
    tools.mkdir()
    for name in ("dragoman", "bootstrap.py", "pyproject.toml"):
        shutil.copy(ROOT / name, root)
    (tools / "uv").write_text(INSTALLER)
    (tools / "uv").chmod(0o755)
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    (tools / "link").symlink_to(f"../{root.name}/dragoman")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    return root


def start():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(["link", "a b"], text=True, cwd="/", **pipes)


def test_concurrent_first_starts_install_once_and_a_failed_update_spoils_nothing(checkout, monkeypatch):
    working = "['a b'] request\n"
    assert [process.communicate("request")[0] for process in [start(), start(), start()]] == [working] * 3
    assert list(checkout.glob(".venv/lib/*/site-packages/__pycache__/dragoman.*.pyc"))
    project = checkout / "pyproject.toml"
    project.write_text(settled := project.read_text() + "\n[tool.other]\nsetting = 1\n")
    assert start().communicate("request") == (working, "")
    assert len((checkout / "installs").read_text().splitlines()) == 1

    monkeypatch.setenv("PIP_NO_INDEX", "1")  # like a mirror, this rules out uv
    project.write_text(settled.replace("dependencies = [", 'dependencies = ["more",', 1))
    stdout, stderr = start().communicate()
    assert (stdout, "the install failed" in stderr) == ("", True)
    project.write_text(settled)
    assert start().communicate("request") == (working, "")
