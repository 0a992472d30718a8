import io
import json
import sys

import keyring
import pytest
from dragoman.cli.main import run
from dragoman.endpoints import current_endpoint
from dragoman.settings import load_settings, settings_file
from keyring.backends.fail import Keyring as NoKeyring
from support.isolated_settings import isolated_settings  # noqa: F401
from support.machine import bare_machine  # noqa: F401
from support.model_server import MODEL, ModelServer, fail

pytestmark = pytest.mark.usefixtures("bare_machine")


@pytest.fixture
def server():
    with ModelServer(otherwise="OK") as scripted:
        yield scripted


def typing(monkeypatch, *lines, terminal=False):
    stdin = io.StringIO("".join(f"{line}\r\n" for line in lines))
    stdin.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdin", stdin)
    monkeypatch.setattr("typer._click.termui.hidden_prompt_func", lambda _: stdin.readline().strip())


def test_the_only_model_is_tested_and_saved_and_its_key_goes_to_the_keyring(server, monkeypatch, capsys):
    typing(monkeypatch, "\ufeffsk-secret")
    assert run(["setup", "--api-base", server.url, "--key-stdin"]) == 0
    assert server.headers[-1]["authorization"] == "Bearer sk-secret"
    endpoint = current_endpoint()
    assert (endpoint.model, endpoint.key, endpoint.key_source) == (MODEL, "sk-secret", "the keyring")
    assert "sk-secret" not in settings_file().read_text() + "".join(capsys.readouterr())


def test_a_refused_key_or_a_dry_run_saves_nothing(server, monkeypatch, capsys):
    assert run(["setup", "--api-base", server.url, "--model", "m", "--dry-run"]) == 0
    assert server.paths == []
    server.add(fail(401, "Incorrect API key"))
    typing(monkeypatch, "sk-wrong")
    assert run(["setup", "--api-base", server.url, "--model", "m", "--key-stdin"]) == 1
    assert "Incorrect API key" in capsys.readouterr().err
    assert (current_endpoint(), keyring.get_keyring().keys) == (None, {})


def test_without_a_keyring_the_key_is_written_nowhere(server, monkeypatch, capsys):
    monkeypatch.setattr(keyring.core, "_keyring_backend", NoKeyring())
    typing(monkeypatch, "sk-secret")
    assert run(["setup", "--api-base", server.url, "--key-stdin"]) == 1
    assert "DRAGOMAN_API_KEY" in capsys.readouterr().out
    assert load_settings().model_name == MODEL
    assert "sk-secret" not in settings_file().read_text()


def test_presets_and_the_model_list(server, capsys):
    assert run(["setup", "--preset", "LM Studio", "--model", "qwen", "--no-test"]) == 0
    assert load_settings().api_base == "http://localhost:1234/v1"
    assert run(["setup", "--preset", "olama"]) == 2
    assert "Did you mean ollama?" in capsys.readouterr().err
    server.routes["/v1/models"] = {"data": [{"id": "b"}, {"id": "a"}]}
    assert run(["setup", "--api-base", server.url]) == 2
    assert "It serves a, b." in capsys.readouterr().err
    assert run(["setup", "--api-base", server.url, "--list-models", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == ["a", "b"]


def test_a_variable_that_overrides_the_choice_is_named(server, monkeypatch, capsys):
    monkeypatch.setenv("MODEL_NAME", "other")
    assert run(["setup", "--api-base", server.url, "--model", MODEL]) == 0
    assert "MODEL_NAME still" in capsys.readouterr().out


def test_with_no_terminal_nothing_is_asked_contacted_or_registered(bare_machine, monkeypatch, capsys):  # noqa: F811
    (bare_machine / ".cursor").mkdir()
    typing(monkeypatch)
    assert run(["setup"]) == 0
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()] == [
        ["skipped", "Extension:"],
        ["skipped", "Model:"],
    ]
    assert not list((bare_machine / ".cursor").iterdir())


def test_the_questions(bare_machine, server, monkeypatch, capsys):  # noqa: F811
    (bare_machine / ".cursor").mkdir()
    server.routes["/v1/models"] = {"data": [{"id": f"model-{number:02}"} for number in range(40)]}
    server.add(fail(401, "Incorrect API key"))
    ghidra = ["2", "/no/such/ghidra", "3"]
    wrong_key, right_key = ["5", server.url, "sk-wrong", "model-07"], ["nine", "5", server.url, "sk-right", "L-3", "2"]
    typing(monkeypatch, *ghidra, *wrong_key, *right_key, "y", terminal=True)
    assert run(["setup"]) == 0
    said = capsys.readouterr().err
    assert "not a Ghidra install" in said
    assert "Incorrect API key" in said
    assert (current_endpoint().model, current_endpoint().key) == ("model-31", "sk-right")
    assert (bare_machine / ".cursor/mcp.json").exists()
