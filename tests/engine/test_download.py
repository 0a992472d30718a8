import hashlib
import io
import os
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from dragoman import paths
from dragoman.cli.main import run
from dragoman.engine import download, runtime
from dragoman.errors import Cancelled, DragomanError
from dragoman.settings import Settings
from dragoman.task import Task
from support.machine import bare_machine, ghidra_folder, jdk_folder  # noqa: F401

JAR = b"stands for the embedded engine"


def release_zip():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as zipped:
        zipped.writestr("ghidra_12.9_PUBLIC/Ghidra/application.properties", "application.version=12.9")
        zipped.writestr("ghidra_12.9_PUBLIC/padding", bytes(3 << 20))
        program = zipfile.ZipInfo("ghidra_12.9_PUBLIC/support/pyghidraRun")
        program.external_attr = 0o100755 << 16
        zipped.writestr(program, "")
    return data.getvalue()


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def host(bare_machine, monkeypatch):  # noqa: F811
    """Both downloads come from here: the release from a local server, and the jar from a script called mvn."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
    server.body, server.status, server.requests = release_zip(), 200, 0
    server.length = len(server.body)
    url, digest = f"http://127.0.0.1:{server.server_port}/ghidra.zip", hashlib.sha256(server.body).hexdigest()
    monkeypatch.setattr(download, "RELEASE", download.Release(url, digest, "ghidra_12.9_PUBLIC", 21))
    monkeypatch.setattr(download, "_EMBEDDED_SHA256", hashlib.sha256(JAR).hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("JAVA_HOME", str(jdk_folder(bare_machine / "jdk", "21")))
    maven = paths.private_folder(bare_machine / "bin") / "mvn"
    maven.write_text(f"#!/bin/sh\nprintf '{JAR.decode()}' > {download.embedded_install().path.name}\n")
    maven.chmod(0o755)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def choose():
    notices = []
    return runtime.choose(Settings(), Task(on_notice=notices.append)).install, " ".join(notices)


def test_the_release_is_downloaded_once_for_concurrent_starts(host):
    (paths.private_folder(paths.downloads() / "partial") / "left by a kill").touch()
    with ThreadPoolExecutor(4) as pool:
        ((install, notice),) = set(pool.map(lambda _: choose(), range(4)))
    assert (install.version, notice, host.requests) == ("12.9", "", 1)
    assert os.access(install.path / "support/pyghidraRun", os.X_OK)
    assert not (paths.downloads() / "partial").exists()


def test_the_download_shows_progress_and_can_be_stopped(host):
    def stop_midway(message, done, total):
        assert (message, total) == ("Downloading Ghidra", host.length)
        assert 0 < done < total
        task.cancel()

    task = Task(stop_midway)
    with pytest.raises(Cancelled):
        runtime.choose(Settings(), task)
    assert choose()[0].version == "12.9"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"status": 403}, "HTTP 403"),
        ({"body": b"PK"}, "broke off"),
        ({"body": b"<html>Log in", "length": 12}, "pinned SHA-256"),
    ],
)
def test_a_failed_download_falls_back_and_is_not_waited_for_again(host, change, cause):
    vars(host).update(change)
    install, notice = choose()
    assert install.embedded
    assert install.path.read_bytes() == JAR
    assert cause in notice
    assert "Ghidra 10.3" in notice
    assert "dragoman setup --download-ghidra" in choose()[1]
    assert host.requests == 1


def test_setup_tries_the_release_again(host, capsys):
    host.status = 503
    assert choose()[0].embedded
    host.status = 200
    assert run(["setup", "--download-ghidra", "--no-extension"]) == 0, capsys.readouterr()
    assert choose()[0].version == "12.9"


def test_an_old_jdk_gets_the_embedded_engine_even_beside_a_ghidra(host, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(jdk_folder(tmp_path / "17", "17")))
    ghidra_folder(tmp_path / "opt/ghidra")
    install, notice = choose()
    assert (install.embedded, host.requests) == (True, 0)
    assert "needs a JDK 21" in notice


def test_without_any_jdk_nothing_is_downloaded(host, monkeypatch):
    monkeypatch.delenv("JAVA_HOME")
    with pytest.raises(DragomanError, match=r"JDK .* none was found"):
        choose()
    assert (host.requests, download.embedded_install().path.exists()) == (0, False)


@pytest.mark.parametrize(
    ("script", "cause"),
    [("printf other > {jar}", "pinned SHA-256"), ("echo '[ERROR] mirror is down'; exit 1", "mirror is down")],
)
def test_a_wrong_or_missing_jar_is_never_kept(bare_machine, monkeypatch, script, cause):  # noqa: F811
    monkeypatch.setenv("DRAGOMAN_ENGINE", "Embedded")
    jar = download.embedded_install().path
    (bare_machine / "bin/mvn").write_text(f"#!/bin/sh\n{script.format(jar=jar.name)}\n")
    with pytest.raises(DragomanError, match=cause):
        choose()
    assert not jar.exists()
