"""A real scheduler and two workers on loopback, each with a home of its own. It needs the `cluster` extra."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import time

import psutil
import pytest
from dragoman.fleet import cluster
from dragoman.privacy import set_local_only
from support.programs import build

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(find):
    for _ in range(2400):
        if found := find():
            return found
        time.sleep(0.05)
    raise AssertionError("it never happened")


@pytest.fixture
def start(tmp_path):
    started = []

    def start_one(name, *arguments):
        (folder := tmp_path / name).mkdir()
        environment = os.environ | {"DRAGOMAN_HOME": str(folder), "TMPDIR": str(folder)}
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        started.append(psutil.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start_one
    for process in started:
        if process.poll() is None:
            process.kill()
            process.wait()


def test_a_scan_outlives_a_worker_and_keeps_a_local_only_program_at_home(start, dragoman, tmp_path):
    (tree := tmp_path / "tree").mkdir()
    hashes = []
    for number in range(4):
        (tree / f"vault{number}").write_bytes(content := build().read_bytes() + bytes([number]))
        hashes.append(hashlib.sha256(content).hexdigest())
    set_local_only(hashes[0], True)
    file = tmp_path / "scheduler.json"
    start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
    address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
    workers = [start(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in ("first", "second")]
    arguments = ["scan", tree, "--query", "/import[@name == 'strcmp']", "--scheduler", address, "--json"]
    with subprocess.Popen([sys.executable, "-m", "dragoman", *arguments], stdout=subprocess.PIPE) as scan:
        wait_for(lambda: any((tmp_path / "first").glob("projects/*")))
        orphans = workers[0].children(recursive=True)
        workers[0].kill()
        report = json.load(scan.stdout)
    assert scan.returncode == 0 and not report["failures"]
    assert [row["file"] for row in report["rows"]] == [f"vault{number}" for number in range(4)]
    assert {project.name for project in (tmp_path / "second" / "projects").iterdir()} == {
        one[:32] for one in hashes[1:]
    }
    wait_for(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in orphans))
    assert dragoman(*arguments).json["counts"]["resumed"] == 4


def test_no_scheduler(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    (tmp_path / "vault").write_bytes(build().read_bytes())
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert (
            "No scheduler answered"
            in cli("scan", tmp_path, "--scheduler", f"127.0.0.1:{unused.getsockname()[1]}").stderr
        )
    assert "tcp://host:8786" in cli("scan", tmp_path, "--scheduler", "odd://127.0.0.1").stderr
