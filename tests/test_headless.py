"""Several commands and threads on one project, and commands that are killed."""

import json
import shutil
import subprocess
import sys
import threading

import pytest
from dragoman.engine.projects import locate
from dragoman.errors import Cancelled
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace
from dragoman.workspace.ownership import OwnerLock
from support.programs import build

KILLED_AT = """
import os, sys
from dragoman.engine.projects import locate
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace
HeadlessWorkspace(locate(sys.argv[1]), Task(lambda text, *_: text.startswith(sys.argv[2]) and os._exit(9)))
"""


def test_eight_commands_on_a_new_binary_import_and_decompile_it_once(home):
    command = [sys.executable, "-m", "dragoman", "query", build(), "/function[@code ~= 'sesame']", "--json"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(8)]
    outputs = [process.communicate(timeout=600) for process in running]
    assert [process.returncode for process in running] == [0] * 8, outputs
    assert len({stdout for stdout, _ in outputs}) == 1 and json.loads(outputs[0][0])
    assert [sum(stage in stderr for _, stderr in outputs) for stage in ("Importing", "Saving", "Decompiling")] == [
        1
    ] * 3


def test_each_command_repairs_what_a_kill_left_of_the_last(home, cli):
    for stage in ("Importing", "Saving", "Reading the program"):
        assert subprocess.run([sys.executable, "-c", KILLED_AT, build(), stage], timeout=600).returncode == 9, stage
    ran = cli("tool", build(), "get_program_summary", "--json")
    assert ran.json["analysis_complete"] and "notes" not in ran.json
    assert "Importing" not in ran.stderr and len(list((home / "projects").iterdir())) == 1


def test_facts_and_project_may_be_deleted_under_an_open_workspace(vault, home):
    functions = vault.query("/function")
    shutil.rmtree(home / "facts")
    assert vault.query("/function") == functions
    vault.workspace.close()
    shutil.rmtree(home / "projects")
    assert vault.query("/function") == functions


def test_an_idle_owner_gives_way_and_then_sees_the_others_save(vault, open_program):
    assert vault.code("entry")
    other = HeadlessWorkspace(locate(str(vault.binary)), Task())
    first, vault.workspace = vault.workspace, other
    vault.apply({"op": "rename", "target": "entry", "value": "begin"})
    vault.workspace = first
    assert "begin(" in vault.code("begin")
    other.close()


def test_waiting_for_the_owner_can_be_cancelled(vault):
    vault.workspace.close()
    owner = OwnerLock(vault.workspace.location.project)
    owner.acquire(Task())
    task = Task(lambda *_: task.cancel())
    with pytest.raises(Cancelled), vault.workspace.engine(task):
        pass
    owner.release()


def test_a_failed_change_does_not_close_the_program_under_a_reader(vault):
    def fail():
        with pytest.raises(ZeroDivisionError), vault.workspace.editing(Task()):
            raise ZeroDivisionError

    entry = int(vault.query("/function[@name == 'entry']")[0]["address"], 16)
    with vault.workspace.engine(vault.task) as engine:
        (thread := threading.Thread(target=fail)).start()
        thread.join()
        assert engine.function_details(entry, vault.task).code
    assert vault.code("entry")


def test_a_project_that_ghidra_holds_is_read_as_saved_and_says_so(vault, cli, dragoman):
    from dragoman.engine.java.opening import OpenProgram

    assert vault.code("entry") and vault.workspace.notes() == []
    target = vault.using("wrong password")
    vault.workspace.close()
    with OpenProgram(vault.workspace.location, Task()):
        assert "last saved" in dragoman("query", vault.binary, "/import").stderr
        result = cli("tool", vault.binary, "get_function", json.dumps({"target": target}), "--json").json
        assert "open-sesame" in result["code"] and "as it was last saved" in result["notes"][0]
        cli("tool", vault.binary, "edit_binary", '{"edits": [{"op": "rename", "target": "entry", "value": "begin"}]}')
        refused = cli("edits", "apply", vault.binary, 1)
        assert refused.status == 1 and "Do this there" in refused.stderr
        left = {file: file.read_bytes() for file in vault.workspace.location.project.parent.glob("*.lock*")}
    for file, content in left.items():  # as a window that was killed leaves them
        file.write_bytes(content)
    assert "last saved" not in dragoman("query", vault.binary, "/import").stderr
    assert cli("edits", "apply", vault.binary, 1, "--json").json[0]["status"] == "applied"
