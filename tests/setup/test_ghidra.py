"""The ways in that belong to Ghidra 12: its extension folder, pyghidraRun and analyzeHeadless."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from dragoman.engine import extension, installs
from support.model_server import call
from support.programs import build

pytestmark = pytest.mark.skipif(not os.environ.get("GHIDRA_INSTALL_DIR"), reason="needs an installed Ghidra 12")


@pytest.fixture
def install(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    assert [step["status"] for step in cli("setup", "--extension", "--json").json] == ["done", "done"]
    return installs.named_install(None)


def test_the_extension_is_installed_once_and_kept_in_step(cli, install):
    folder = extension.folder_in(install)
    assert f"version={install.version}" in (folder / "extension.properties").read_text()
    assert [step["status"] for step in cli("setup", "--extension", "--json").json] == ["unchanged"] * 2
    (folder / "ghidra_ext/dragoman/ext/Older.java").write_text("class Older {}")
    (folder / "lib/Dragoman.jar").unlink()
    extension.keep_in_step(SimpleNamespace(install_dir=install.path))
    assert extension.is_current(install)
    assert (folder / "lib/Dragoman.jar").exists()
    (folder / "Module.manifest").rename(folder / "Module.manifest.uninstalled")
    extension.keep_in_step(SimpleNamespace(install_dir=install.path))
    assert not extension.is_installed(install)


def test_a_newer_zip_is_not_downgraded_to_the_python_side(install):
    folder, arguments = extension.folder_in(install), []
    (folder / extension.PYTHON_FILE).unlink()
    (folder / "python/dragoman").mkdir(parents=True)
    for newer in ("python/dragoman/newer.py", "ghidra_ext/Newer.java"):
        (folder / newer).write_text("newer")
    extension.keep_in_step(SimpleNamespace(install_dir=install.path, add_vmargs=arguments.append))
    assert arguments == ["-Ddragoman.python.stale=true"]
    assert (folder / "ghidra_ext/Newer.java").exists()


def headless(launcher, tmp_path, *arguments):
    path = os.pathsep.join(entry for entry in os.environ["PATH"].split(os.pathsep) if not entry.startswith(sys.prefix))
    done = subprocess.run(
        [*launcher, tmp_path, "CI", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{path}{os.pathsep}{Path(sys.base_prefix, 'bin')}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "SCRIPT ERROR" not in done.stdout + done.stderr
    return done


def script(*words):
    return "-postScript", "Dragoman.java", *words


def test_analyze_headless_and_pyghidra_run_write_results_and_report_a_gate(cli, install, model, tmp_path):
    model.add(call("edit_binary", {"edits": [{"op": "comment", "target": "entry", "value": "From CI"}]}), "It checks.")
    done = headless(
        [install.path / "support/analyzeHeadless"],
        tmp_path,
        *("-import", build("vault.c", "elf")),
        *script("query", "/import[@name='strcmp']", "fail-on=any", "out={name}.sarif"),
        *script("ask", "/program_triage", "out=answer.json"),
        *script("export", "format=archive", "out=review.zip"),
    )
    assert done.returncode == 3, done.stdout + done.stderr
    assert len(json.loads((tmp_path / "vault.sarif").read_text())["runs"][0]["results"]) == 1
    assert json.loads((tmp_path / "answer.json").read_text())["answer"] == "It checks."
    assert len(cli("cache", "--json").json) == 1  # the scripts shared one copy
    project = tmp_path / "CI.gpr"
    assert cli("import", tmp_path / "review.zip", project).status == 0
    assert [row["status"] for row in cli("edits", "list", project, "--json").json] == ["pending"]

    done = headless(  # which also shows that the failing run saved its import
        [install.path / "support/pyghidraRun", "-H"],
        tmp_path,
        *("-process", "vault", "-noanalysis"),
        *script("triage", "fail-on=/import[@name='strcmp']", "out=triage.md"),
        *script("export", "format=patched", "out=copy"),
    )
    assert (tmp_path / "triage.md.status").read_text() == "3\n", done.stdout + done.stderr
    assert "The gate failed" in (tmp_path / "triage.md").read_text()
    assert (tmp_path / "copy").read_bytes() == build("vault.c", "elf").read_bytes(), done.stdout
