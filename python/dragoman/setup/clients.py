"""Registers the MCP server, and a skill that explains it, with the agents on this machine."""

import codecs
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from dragoman.errors import InputError
from dragoman.setup import json_file, package
from dragoman.setup.steps import Step, write_file
from dragoman.text import did_you_mean

SERVER_NAME = "dragoman"
_TOOL_SECONDS = 900  # a first import can take minutes
# Agents start a server with few of the user's variables. These choose the engine and the home, and none is secret.
_PASSED_ON = ("GHIDRA_INSTALL_DIR", "GHIDRA_HOME", "JAVA_HOME", "DRAGOMAN_HOME", "DRAGOMAN_ENGINE")
_SPELLINGS = {"claude": "claude-code", "github-copilot": "copilot", "vscode": "copilot", "oh-my-pi": "omp"}


class Client(NamedTuple):
    title: str
    folder: Path  # exists once the client has been run
    file: Path
    skills: Path | None
    extras: dict[str, Any]

    @property
    def table(self) -> str:
        return "mcp_servers" if self.file.suffix == ".toml" else "mcpServers"


def known() -> dict[str, Client]:
    home = Path.home()

    def folder(variable: str, usual: str) -> Path:
        return Path(os.environ.get(variable) or home / usual).expanduser()

    claude, codex = folder("CLAUDE_CONFIG_DIR", ".claude"), folder("CODEX_HOME", ".codex")
    copilot, pi = folder("COPILOT_HOME", ".copilot"), folder("PI_CODING_AGENT_DIR", ".pi/agent")
    cursor, omp = home / ".cursor", home / ".omp" / "agent"
    desktop = platformdirs.user_config_path("Claude", appauthor=False, roaming=True)
    claude_file = folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
    patient = {"timeout": _TOOL_SECONDS * 1000}
    return {
        "claude-code": Client("Claude Code", claude, claude_file, claude / "skills", {"type": "stdio"}),
        "claude-desktop": Client("Claude Desktop", desktop, desktop / "claude_desktop_config.json", None, {}),
        "codex": Client(
            "Codex", codex, codex / "config.toml", home / ".agents" / "skills", {"tool_timeout_sec": _TOOL_SECONDS}
        ),
        "cursor": Client("Cursor", cursor, cursor / "mcp.json", cursor / "skills", {}),
        "copilot": Client(
            "Copilot",
            copilot,
            copilot / "mcp-config.json",
            copilot / "skills",
            {"type": "stdio", "tools": ["*"], **patient},
        ),
        "pi": Client("Pi", pi, pi / "mcp.json", pi / "skills", {}),
        "omp": Client("omp", omp, omp / "mcp.json", omp / "skills", patient),
    }


def present() -> list[Client]:
    return [client for client in known().values() if client.folder.is_dir() or client.file.exists()]


def named(typed: list[str]) -> list[Client]:
    clients, chosen = known(), []
    for word in filter(None, (part.strip() for value in typed for part in value.split(","))):
        name = word.lower().replace(" ", "-").replace("_", "-")
        name = _SPELLINGS.get(name, name)
        if name != "all" and name not in clients:
            raise InputError(f"There is no client {word}.{did_you_mean(name, clients)} Use: {', '.join(clients)}, all.")
        chosen += [one for one in (present() if name == "all" else [clients[name]]) if one not in chosen]
    return chosen


def _command() -> list[str]:
    """A checkout's launcher keeps its environment in step after a pull."""
    root = package.checkout()
    if root and os.name != "nt" and Path(sys.prefix) == root / ".venv":
        return [str(root / "dragoman")]
    return [sys.executable, "-P", "-m", "dragoman"]


def server_entry() -> dict[str, Any]:
    command, *arguments = _command()
    variables = {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name)}
    for name in variables.keys() - {"DRAGOMAN_ENGINE"}:
        variables[name] = str(Path(variables[name]).expanduser().absolute())
    return {"command": command, "args": [*arguments, "mcp"]} | ({"env": variables} if variables else {})


def registered(client: Client) -> dict[str, Any] | None:
    """Raises ValueError for a file that its client could not read either."""
    text = _text_of(client.file)
    document = tomllib.loads(text) if client.file.suffix == ".toml" else json_file.loads(text)
    servers = document.get(client.table) if isinstance(document, dict) else None
    entry = servers.get(SERVER_NAME) if isinstance(servers, dict) else None
    return entry if isinstance(entry, dict) else None


def register(client: Client, dry_run: bool) -> list[Step]:
    try:
        steps = [write_file(client.title, client.file, _updated(client), dry_run)]
        if client.skills:
            skill = client.skills / SERVER_NAME / "SKILL.md"
            steps.append(write_file(f"{client.title} skill", skill, _skill().encode(), dry_run))
    except (ValueError, TypeError, RecursionError) as error:
        return [Step(client.title, "failed", f"{client.file} was left alone, as it is not valid: {error}. Mend it.")]
    except OSError as error:
        return [Step(client.title, "failed", f"{error.filename}: {error.strerror}. Check its rights.")]
    return steps


def _text_of(file: Path) -> str:
    return file.read_bytes().decode("utf-8-sig") if file.exists() else ""


def _updated(client: Client) -> bytes:
    old, new = registered(client) or {}, server_entry()
    entry = client.extras | old | new
    # The user's own options and variables stay.
    if isinstance(old.get("args"), list) and "mcp" in old["args"]:
        entry["args"] = new["args"] + old["args"][old["args"].index("mcp") + 1 :]
    if "env" in new and isinstance(old.get("env"), dict):
        entry["env"] = old["env"] | new["env"]
    text = _text_of(client.file)
    if entry != old:
        edit = _with_table if client.file.suffix == ".toml" else json_file.with_member
        text = edit(text, [client.table, SERVER_NAME], entry)
    had_mark = client.file.exists() and client.file.read_bytes().startswith(codecs.BOM_UTF8)
    return text.encode("utf-8-sig" if had_mark else "utf-8")


def _with_table(text: str, path: list[str], entry: dict[str, Any]) -> str:
    import tomlkit
    from tomlkit.items import InlineTable

    document = tomlkit.parse(text.replace("\r\n", "\n"))
    servers = document.setdefault(path[0], tomlkit.table(is_super_table=True))
    table = tomlkit.inline_table() if isinstance(servers, InlineTable) else tomlkit.table()
    table.update(entry)
    servers[path[1]] = table
    written, expected = tomlkit.dumps(document), tomllib.loads(text)
    expected.setdefault(path[0], {})[path[1]] = entry
    if tomllib.loads(written) != expected:
        raise ValueError("its layout would change other settings")
    return written.replace("\n", "\r\n") if "\r\n" in text else written


def _skill() -> str:
    command = (subprocess.list2cmdline if os.name == "nt" else shlex.join)(_command())
    return Path(__file__).with_name("skill.md").read_text("utf-8").replace("{command}", command)
