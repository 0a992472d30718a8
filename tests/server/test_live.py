"""The endpoint, around a workspace that holds its project as a window does."""

import json
import socket
import stat
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx2
import pytest
from dragoman.edits import log, review
from dragoman.errors import Cancelled, DragomanError
from dragoman.server import discovery, live_programs, window
from dragoman.server.live import LiveEndpoint
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from mcp.client.streamable_http import streamable_http_client
from support.mcp_client import command, connect

RENAME = {"op": "rename", "target": "entry", "value": "begin"}


@pytest.fixture
def endpoint(vault):
    endpoint = LiveEndpoint(lambda: [vault.workspace])
    with vault.workspace.engine(vault.task):
        endpoint.start()
        yield endpoint
        endpoint.stop()


def agent(endpoint, **options):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {endpoint.token}"}, trust_env=False)
    return connect(streamable_http_client(endpoint.url, http_client=http), **options)


def status(endpoint, path, **headers):
    connection = HTTPConnection(urlsplit(endpoint.url).netloc)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def authors(vault):
    return [edit.author for edit in log.with_status(vault.workspace, "pending")]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_agent_reads_and_proposes_but_cannot_confirm(endpoint, vault, cli, mode):
    with agent(endpoint, mode=mode, answer="accept") as server:
        assert "open-sesame" in server.result("get_function", target=vault.using("wrong password"))["code"]
        assert "Ghidra window" in server.result("edit_binary", edits=[RENAME], program=str(vault.binary))["notes"][-1]
        assert not server.questions and authors(vault)[0].startswith("mcp")
        assert "open in the Ghidra window" in server.error("get_program_summary", program="another")
        cli("privacy", vault.binary, "--local-only")
        assert "local-only" in server.error("get_program_summary")


def test_token_host_and_origin(endpoint):
    ((_, own_token),) = discovery.endpoints()
    agents, own = {"Authorization": f"Bearer {endpoint.token}"}, {"Authorization": f"Bearer {own_token}"}
    assert urlsplit(endpoint.url).hostname == "127.0.0.1"
    assert status(endpoint, "/programs", **own) == 200
    assert [status(endpoint, path) for path in ("/mcp", "/programs", "/job")] == [401] * 3
    assert status(endpoint, "/mcp", Authorization="Bearer é") == 401
    assert status(endpoint, "/programs", **agents) == status(endpoint, "/job", **agents) == 401
    for path, token in (("/mcp", agents), ("/programs", own)):
        assert status(endpoint, path, Host="rebound.example", **token) == 421
        for origin in ("https://page.example", "null", "http://localhost:1"):
            assert status(endpoint, path, Origin=origin, **token) == 403
    (file,) = discovery.folder().glob("*.json")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and endpoint.token not in file.read_text()


def test_switching_off_and_on_again(endpoint, vault):
    first, location = endpoint.token, vault.workspace.location
    before = window.open_workspace(location, Task())
    endpoint.stop()
    assert not list(discovery.folder().iterdir()) and window.WindowProgram.at(location) is None
    with pytest.raises(DragomanError, match="switched its endpoint off"):
        before.refresh(Task())
    endpoint.start()
    assert endpoint.token != first
    with agent(endpoint, mode="legacy") as server:
        assert server.result("get_program_summary")["name"] == "vault"


def test_a_dead_windows_port_is_never_contacted(home):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        discovery.folder().mkdir()
        (discovery.folder() / "1-1.json").write_text(json.dumps({"port": stranger.getsockname()[1], "token": "old"}))
        assert window.open_programs() == [] and not list(discovery.folder().iterdir())
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_frozen_window_holds_no_command(home, monkeypatch):
    monkeypatch.setattr(window, "_SECONDS_TO_LIST", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as frozen, discovery.announced(frozen.getsockname()[1], "token"):
        assert window.open_programs() == []


def test_a_command_has_the_window_do_what_needs_ghidra(endpoint, vault, cli):
    workspace = window.open_workspace(vault.workspace.location, Task())
    assert isinstance(workspace, window.WindowWorkspace)
    call = Call(workspace, Task())
    assert (
        "__libc_start_main"
        in workspace.code(int(vault.query("/function[@name == 'entry']")[0]["address"], 16), call.task).code
    )
    registry.find("edit_binary")(call, {"edits": [RENAME]})
    assert call.proposals == [1]
    with pytest.raises(DragomanError, match="Do this there"):
        review.apply(workspace, [1], call.task)
    assert len(cli("query", vault.binary, "/function[@code ~= 'open-sesame']", "--json").json) == 1
    assert cli("edits", "reject", vault.binary, 1, "--json").json[0]["status"] == "rejected"


def test_hanging_up_cancels_the_job(endpoint, vault, monkeypatch):
    stopped = threading.Event()

    def slow(call):
        with call.task.interrupting(stopped.set):
            call.task.progress("Working")
            call.task.sleep(120)

    monkeypatch.setitem(live_programs._JOBS, "slow", slow)
    task = Task(lambda *_: task.cancel())
    with pytest.raises(Cancelled):
        window.WindowProgram.at(vault.workspace.location).run("slow", task, {})
    assert stopped.wait(60)


def test_the_stdio_server_finds_the_window_and_leaves_edits_to_it(endpoint, vault, cli):
    with connect(command("--allow-edits")) as server:
        assert server.result("edit_binary", edits=[RENAME])["proposals"][0]["status"] == "pending"
        assert authors(vault)[0].startswith("mcp")
        cli("privacy", vault.binary, "--local-only")
        assert "local-only" in server.error("get_program_summary")
