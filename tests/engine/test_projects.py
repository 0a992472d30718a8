"""The user's own projects, upgrades, and what concurrent or killed commands leave."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from dragoman.engine import projects
from dragoman.engine.projects import ImportOptions, locate
from support.firmware import BASE, HELPER, OPTIONS, firmware

RENAME = json.dumps({"edits": [{"op": "rename", "target": hex(BASE + HELPER), "value": "boot"}]})
needs_ghidra_12 = pytest.mark.skipif(not os.environ.get("GHIDRA_INSTALL_DIR"), reason="needs both engines")


@pytest.fixture
def image(tmp_path):
    return firmware(tmp_path / "flash.bin")


def project_of(image):
    return locate(str(image), ImportOptions(OPTIONS[1], base=BASE)).project


def as_users_own(image, folder):
    folder.mkdir()
    shutil.copytree(project_of(image).with_suffix(".rep"), folder / "Router.rep")
    (folder / "Router.gpr").touch()
    return folder / "Router.gpr"


@pytest.fixture
def own(cli, image, tmp_path):
    assert cli("query", image, "/function", *OPTIONS).status == 0
    return as_users_own(image, tmp_path / ".my wörk")


def names(run, *program):
    return [row["name"] for row in run("query", *program, "/function", "--json").json]


def rename(run, *program):
    assert run("tool", *program, "edit_binary", RENAME).status == 0
    return run("edits", "apply", *program, "--all")


def stamp(project):
    return projects.saved_programs(project)[0].stamp


def test_a_users_project_is_read_without_being_saved_and_edited_in_place(cli, own):
    before = stamp(own)
    for spelling in (own, f"{own}:/flash.bin", f"{own}:flash.bin", f"{own.with_suffix('.rep')}/"):
        assert len(names(cli, spelling)) == 3
    assert stamp(own) == before
    assert "Did you mean /flash.bin?" in cli("query", f"{own}:/flesh.bin", "/function").stderr
    assert "no Ghidra project" in cli("query", own.with_name("Other.gpr"), "/function").stderr
    assert rename(cli, own).status == 0
    assert "boot" in names(cli, own)
    assert stamp(own) != before


def test_a_locked_project_is_read_and_the_edit_waits(cli, own):
    from dragoman.engine.java import compat, importer

    held = compat.ProjectData(importer.locator(own), True, False)
    try:
        assert len(names(cli, own)) == 3
        refused = rename(cli, own)
    finally:
        held.close()
    assert refused.status == 1
    assert "open in a Ghidra window" in refused.stderr
    assert cli("edits", "apply", own, "--all", "--json").json[0]["status"] == "applied"


def give_away(project):
    properties = project.with_suffix(".rep") / "project.prp"
    properties.write_text(re.sub(r'("OWNER".*VALUE=")[^"]*', r"\1somebody", properties.read_text()))


def test_somebody_elses_project_is_only_read_but_ours_follows_its_home(cli, own, image):
    give_away(own)
    assert len(names(cli, own)) == 3
    assert "owned by somebody" in rename(cli, own).stderr
    give_away(project_of(image))
    assert rename(cli, image, *OPTIONS).status == 0


def test_a_read_only_program_is_not_edited(cli, own):
    from dragoman.engine.java import compat, importer

    data = compat.ProjectData(importer.locator(own), True, False)
    data.getFile("/flash.bin").setReadOnly(True)
    data.close()
    assert "read-only" in rename(cli, own).stderr
    assert "boot" not in names(cli, own)


@needs_ghidra_12
def test_an_older_project_is_upgraded_as_a_copy_and_a_users_own_only_with_consent(
    cli, dragoman, image, tmp_path, monkeypatch
):
    def embedded(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("DRAGOMAN_ENGINE", "embedded")
            return dragoman(*arguments)

    assert len(names(embedded, image, *OPTIONS)) == 3
    own, before = as_users_own(image, tmp_path / "own"), stamp(project_of(image))
    assert len(names(cli, own)) == 3
    assert "--upgrade" in rename(cli, own).stderr
    assert stamp(own) == before
    assert cli("edits", "apply", own, "--all", "--upgrade").status == 0
    assert "saved by a newer Ghidra" in embedded("tool", own, "edit_binary", RENAME).stderr

    assert rename(cli, image, *OPTIONS).status == 0
    assert "boot" in names(cli, image, *OPTIONS)
    (kept,) = projects.projects_folder().glob("*-ghidra-10.3/*.gpr")
    assert stamp(kept) == before
    assert "boot" not in names(embedded, image, *OPTIONS)


def test_eight_commands_import_a_new_binary_once(home, image):
    command = [sys.executable, "-m", "dragoman", "query", image, "/function", *OPTIONS, "--json"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(8)]
    results = [process.communicate(timeout=600) for process in running]
    assert [process.returncode for process in running] == [0] * 8, results
    assert [len(json.loads(stdout)) for stdout, _ in results] == [3] * 8
    assert sum("Importing" in stderr for _, stderr in results) == 1
    assert len(list(projects.projects_folder().iterdir())) == 1


# Stops the process dead at each stage and copies its home, which is then exactly what a kill there would leave.
STOP_AT_EACH_STAGE = """
import os, signal, sys, threading
from dragoman.engine.projects import ImportOptions, locate, projects_folder
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace

def stop(*_):
    os.kill(os.getpid(), signal.SIGSTOP)

def stop_when(pattern):
    while not any(projects_folder().glob(pattern)):
        pass
    stop()

def at_stage(message, *_, seen={"Starting"}):
    stage = message.split()[0]
    within = {"Importing": "*-importing/*.rep/idata/*/*.db", "Saving": "*/*.rep/idata/*/*.db/tmp*"}.get(stage)
    if stage not in seen:
        seen.add(stage)
        threading.Thread(target=stop_when, args=[within], daemon=True).start() if within else stop()

HeadlessWorkspace(locate(sys.argv[1], ImportOptions("ARM:LE:32:Cortex", base=0x8000000)), Task(at_stage))
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_kill_at_any_stage_leaves_what_the_next_command_uses_or_repairs(cli, home, image, tmp_path, monkeypatch):
    homes, process = [], subprocess.Popen([sys.executable, "-c", STOP_AT_EACH_STAGE, image])
    while os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]):
        homes.append(shutil.copytree(home, tmp_path / f"killed-{len(homes)}"))
        os.kill(process.pid, signal.SIGCONT)
    assert len(homes) >= 3
    for left in [*homes, home]:
        monkeypatch.setenv("DRAGOMAN_HOME", str(left))
        assert len(names(cli, image, *OPTIONS)) == 3
        assert rename(cli, image, *OPTIONS).status == 0
        assert len(list(projects.projects_folder().iterdir())) == 1
