import json
from pathlib import Path

import pytest
from dragoman.cli.main import run


@pytest.fixture
def command(home, capsys):
    """Runs a command that needs no Ghidra. Returns its JSON, or with `fails` the message of that exit status."""

    def run_one(*arguments, fails=0):
        status = run([*map(str, arguments), "--json"])
        printed, message = capsys.readouterr()
        assert status == fails, message
        return message if fails else json.loads(printed)

    return run_one


@pytest.fixture
def relay_file():
    return Path(__file__).parent.parent / "fixtures" / "relay.jsonl"


@pytest.fixture
def relay(command, relay_file):
    command("evidence", "ingest", relay_file)
    return lambda *arguments, **options: command("evidence", *arguments, **options)
