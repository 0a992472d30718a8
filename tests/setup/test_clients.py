import json
import sys
import tomllib

import pytest
from dragoman.cli.main import run
from dragoman.setup import clients, json_file
from hypothesis import given
from hypothesis import strategies as st
from support.machine import bare_machine  # noqa: F401

FILES = {
    "claude-code": (".claude.json", ".claude/skills"),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", None),
    "codex": (".codex/config.toml", ".agents/skills"),
    "cursor": (".cursor/mcp.json", ".cursor/skills"),
    "copilot": (".copilot/mcp-config.json", ".copilot/skills"),
    "pi": (".pi/agent/mcp.json", ".pi/agent/skills"),
    "omp": (".omp/agent/mcp.json", ".omp/agent/skills"),
}


@pytest.fixture
def user(bare_machine, monkeypatch):  # noqa: F811
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "PI_CODING_AGENT_DIR"):
        monkeypatch.delenv(name, raising=False)
    return bare_machine


def written(user, client, content):
    file = user / FILES[client][0]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode())
    return file


@pytest.mark.skipif(sys.platform != "linux", reason="Claude Desktop's folder differs")
@pytest.mark.parametrize("client", FILES)
def test_each_client_gets_the_server_and_the_skill_once(user, capsys, monkeypatch, client):
    monkeypatch.setenv("API_KEY", "sk-secret")
    file, skills = FILES[client]
    assert run(["setup", "--client", client, "--dry-run"]) == 0
    assert not (user / file).exists()
    assert run(["setup", "--client", client.replace("-", " ").title()]) == 0
    text = (user / file).read_text()
    entry = tomllib.loads(text)["mcp_servers"] if client == "codex" else json.loads(text)["mcpServers"]
    assert entry["dragoman"]["args"][-1] == "mcp"
    assert "sk-secret" not in text
    assert not skills or "name: dragoman" in (user / skills / "dragoman/SKILL.md").read_text()
    capsys.readouterr()
    assert run(["setup", "--client", client, "--json"]) == 0
    assert {step["status"] for step in json.loads(capsys.readouterr().out)} == {"unchanged"}


def test_the_rest_of_a_json_file_stays_byte_for_byte(user):
    before = '\ufeff// mine\r\n{\r\n\t"big": 1.10e3, /* "mcpServers": {} */\r\n\t"mcpServers": {\r\n'
    after = '\t\t"other": {"url": "a//b", "é": [1,],},\r\n\t},\r\n}\r\n'
    real = written(user, "cursor", before + after).rename(user / "dotfiles.json")
    real.chmod(0o640)
    (user / FILES["cursor"][0]).symlink_to(real)
    assert run(["setup", "--client", "all"]) == 0
    text = real.read_bytes().decode()
    assert text.startswith(before + '\t\t"dragoman": {\r\n')
    assert text.endswith("},\r\n" + after)
    assert real.stat().st_mode & 0o777 == 0o640
    assert next(user.glob("dotfiles.json.*.bak")).read_bytes().decode() == before + after
    assert not (user / ".codex").exists()


@pytest.mark.parametrize(
    "before",
    [
        '# mine\r\nmodel = "x"\r\n\r\n[mcp_servers.other]\r\ncommand = "o" # why\r\n\r\n[tui]\r\na = 1\r\n',
        'mcp_servers = { other = { command = "o" } }\n',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nb = 1\n[mcp_servers.other]\ncommand = "o"',
    ],
)
def test_the_rest_of_a_toml_file_stays(user, before):
    file = written(user, "codex", before)
    assert run(["setup", "--client", "codex"]) == 0
    text = file.read_bytes().decode()
    document = tomllib.loads(text)
    assert document["mcp_servers"].pop("dragoman")["tool_timeout_sec"] == 900
    assert document == tomllib.loads(before)
    assert all(line in text for line in before.splitlines(True) if "#" in line)


def test_the_users_own_options_survive_a_move(user):
    old = {"command": "/gone/dragoman", "args": ["mcp", "--allow-edits"], "env": {"A": "b"}, "disabled": True}
    file = written(user, "pi", json.dumps({"mcpServers": {"dragoman": old}}))
    assert run(["setup", "--client", "pi"]) == 0
    entry = json.loads(file.read_text())["mcpServers"]["dragoman"]
    assert entry["command"] == clients.server_entry()["command"]
    assert (entry["args"][-2:], entry["env"]["A"], entry["disabled"]) == (old["args"], "b", True)


@pytest.mark.parametrize(("client", "content"), [("pi", '{"a": '), ("pi", '{"mcpServers": []}'), ("codex", "a = = 1")])
def test_a_broken_file_is_left_alone_and_the_others_go_on(user, capsys, client, content):
    file = written(user, client, content)
    assert run(["setup", "--client", f"{client},omp"]) == 1
    assert "left alone" in capsys.readouterr().out
    assert file.read_text() == content
    assert (user / FILES["omp"][0]).exists()


def test_an_unknown_client_and_the_generic_entry(user, capsys):
    assert run(["setup", "--client", "cursr"]) == 2
    assert "Did you mean cursor?" in capsys.readouterr().err
    assert run(["setup", "--print-mcp"]) == 0
    assert json.loads(capsys.readouterr().out) == {"mcpServers": {"dragoman": clients.server_entry()}}


KEYS = st.sampled_from(["servers", "ours"]) | st.text('"\\/*,:}] é', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | KEYS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)


@given(
    st.dictionaries(KEYS, VALUES), st.none() | st.dictionaries(KEYS, VALUES), VALUES, st.sampled_from([None, 1, "\t"])
)
def test_setting_a_member_changes_nothing_else(document, servers, value, indent):
    text = json.dumps(document | {"servers": servers}, indent=indent)
    changed = json.loads(json_file.with_member(text, ["servers", "ours"], value))
    assert changed == document | {"servers": (servers or {}) | {"ours": value}}
