"""The store's migrations, and chats as a tree."""

import sqlite3

import pytest
from dragoman.database import Database
from dragoman.errors import DragomanError, InputError
from dragoman.store.base import StoreFile
from dragoman.store.program import ProgramStore
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.fixture
def migrations(home, tmp_path):
    folder = tmp_path / "migrations" / "sample"
    folder.mkdir(parents=True)
    (folder / "001_first.sql").write_text("CREATE TABLE notes (text TEXT);\n")
    StoreFile("sample", "one", folder.parent).insert("notes", [("precious",)])
    return folder


def test_a_migration_keeps_the_data_and_a_backup(migrations):
    (migrations / "002_second.sql").write_text("ALTER TABLE notes ADD COLUMN author TEXT DEFAULT 'analyst';\n")
    store = StoreFile("sample", "one", migrations.parent)
    assert store.rows("SELECT * FROM notes") == [("precious", "analyst")]
    assert sqlite3.connect(store.path.with_suffix(".v1.backup")).execute("SELECT * FROM notes").fetchall() == [
        ("precious",)
    ]


def test_the_backup_is_of_the_old_format_whoever_migrates_first(migrations):
    (migrations / "002_second.sql").write_text("DELETE FROM notes;\n")

    class Overtaken(StoreFile):
        looks = 0

        def _version(self):
            version, self.looks = super()._version(), self.looks + 1
            if self.looks == 3:  # the last look before it takes the lock
                StoreFile("sample", "one", migrations.parent)
            return version

    store = Overtaken("sample", "one", migrations.parent)
    assert Database(store.path.with_suffix(".v1.backup")).column("SELECT text FROM notes") == ["precious"]


def test_a_migration_that_fails_changes_nothing(migrations):
    (migrations / "002_second.sql").write_text("DELETE FROM notes;\nINSERT INTO missing VALUES (1);\n")
    with pytest.raises(DragomanError, match="It is unchanged"):
        StoreFile("sample", "one", migrations.parent)
    (migrations / "002_second.sql").unlink()
    assert StoreFile("sample", "one", migrations.parent).column("SELECT text FROM notes") == ["precious"]


def test_a_newer_or_damaged_store_is_refused_and_left_alone(migrations):
    store = StoreFile("sample", "one", migrations.parent)
    store.execute("PRAGMA user_version = 9")
    with pytest.raises(DragomanError, match="newer Dragoman"):
        StoreFile("sample", "one", migrations.parent)
    damaged = StoreFile.path_of("sample", "two")
    damaged.write_bytes(b"not a database" * 100)
    with pytest.raises(DragomanError, match="Restore it"):
        StoreFile("sample", "two", migrations.parent)
    assert damaged.read_bytes() == b"not a database" * 100


def test_what_sqlite_cannot_hold_is_no_crash(home):
    chats = ProgramStore("odd").chats
    for look_up in (chats.get, chats.message):
        with pytest.raises(InputError, match="has no"):
            look_up(1 << 64)
    message = chats.append(chats.create(), "assistant", "")
    chats.rewrite(message.id, "half \ud83d")
    assert chats.message(message.id).text == "half ?"


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(max_size=20), st.none() | st.integers(0, 30)), min_size=1, max_size=12))
def test_every_branch_of_a_chat_can_be_brought_back(home, steps):
    chats = ProgramStore("tree").chats
    chat, paths, shown = chats.create(), {}, []
    for text, rewind in steps:
        if rewind is not None:
            shown = shown[: rewind % (len(shown) + 1)]
            chats.set_head(chat, shown[-1][0] if shown else None)
        shown = [*shown, (chats.append(chat, "user", text).id, text)]
        paths[shown[-1][0]] = shown
    for message, path in paths.items():
        chats.show_branch_of(message)
        assert [(stored.id, stored.text) for stored in chats.branch(chat)][: len(path)] == path
