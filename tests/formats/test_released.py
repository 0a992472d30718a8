"""What a released Dragoman stored opens, whole. Each folder here is a frozen sample: add one, and never edit one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from dragoman.engine.projects import locate
from dragoman.store.base import MIGRATIONS, StoreFile

SAMPLES = sorted(Path(__file__).parent.glob("[0-9]*"))
# The build of fixtures/vault.c that the samples were made on, and its id in that project.
BINARY, FILE_ID = Path(__file__).with_name("vault"), "7f001a5c96965251793713"


def restore(sample, binary):
    file_id = locate(str(binary)).saved().file_id
    for kind, name in {"program": file_id, "evidence": "builds", "library": "scripts", "activity": "log"}.items():
        dump = (sample / f"{kind}.sql").read_text("utf-8")
        with closing(sqlite3.connect(StoreFile.path_of(kind, name))) as store:
            store.executescript(dump.replace(FILE_ID, file_id))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_everything_in_it_is_still_there(analysed, cli, sample):
    binary = analysed(BINARY)
    restore(sample, binary)

    def shown(*arguments):
        return cli(*arguments[:2], binary, *arguments[2:], "--json").json

    texts = [message["text"] for message in shown("chats", "show", 1)["messages"]]
    assert (len(texts), texts[1], texts[-1]) == (7, "First try.", "It checks a password [function:0x1001860].")
    assert shown("chats", "feedback")[0]["remark"] == "Right"
    assert [(row["op"], row["status"]) for row in shown("edits", "list")] == [
        *(("rename", "pending"), ("comment", "pending"), ("patch", "rejected"))
    ]
    assert [(row["address"], row["risk"]) for row in shown("indexes", "show", "Checks")] == [("0x1001860", "high")]
    assert [entry["status"] for entry in shown("notebook", "list")] == ["verified"]
    assert {"count_imports", "own_script"} <= {script["name"] for script in shown("scripts", "list")}
    assert [row["status"] for row in shown("edits", "apply", "--all")] == ["applied", "applied"]
    assert "Vergleicht das" in cli("tool", binary, "get_function", '{"target": "check_password"}').stdout


@pytest.mark.parametrize("kind", sorted(folder.name for folder in MIGRATIONS.iterdir()))
def test_released_migrations_are_unchanged(home, kind):
    """A store that is migrated from the sample has the same tables as a new one."""
    with closing(sqlite3.connect(StoreFile.path_of(kind, "old"))) as store:
        store.executescript((SAMPLES[0] / f"{kind}.sql").read_text("utf-8"))
    old, new = (StoreFile(kind, name).rows("SELECT name, sql FROM sqlite_master ORDER BY 1") for name in ("old", "new"))
    assert old == new
