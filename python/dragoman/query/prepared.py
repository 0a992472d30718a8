"""Temporary tables that some queries need: indexes from the store, and relations that the facts only imply."""

import json
from collections.abc import Callable
from typing import Any

from dragoman.query.axes import PREPARED
from dragoman.workspace.base import Workspace


def _libraries(workspace: Workspace) -> list[Any]:
    named = workspace.facts.column("SELECT DISTINCT library FROM functions WHERE library IS NOT NULL")
    return [(name,) for name in sorted({*named, *workspace.facts.about.get("libraries", ())})]


def _components(workspace: Workspace) -> list[Any]:
    spaces = workspace.facts.column("SELECT DISTINCT namespace FROM symbols WHERE namespace != ''")
    paths = [name.split("::") for name in spaces]
    names = {"::".join(parts[:length]) for parts in paths for length in range(1, len(parts) + 1)}
    return [(name, name.rpartition("::")[0]) for name in sorted(names)]


def _indexes(workspace: Workspace) -> list[Any]:
    return [(index.id, index.name, index.size) for index in workspace.store.indexes.all()]


def _index_entries(workspace: Workspace) -> list[Any]:
    indexes, addresses = workspace.store.indexes, workspace.facts.addresses
    return [
        (index.id, entry.type, addresses.find_stored(entry.address), entry.key, json.dumps(entry.metadata))
        for index in indexes.all()
        for entry in indexes.entries(index).values()
    ]


# Each table's columns, what it is looked up by, and its rows.
_FROM_PYTHON: dict[str, tuple[str, tuple[str, ...], Callable[[Workspace], list[Any]]]] = {
    "libraries": ("name TEXT COLLATE NOCASE", (), _libraries),
    "components": ("name TEXT, parent TEXT", ("name", "parent"), _components),
    "indexes": ("id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, size INTEGER", (), _indexes),
    "index_entries": (
        "index_id INTEGER, type TEXT, address INTEGER, key TEXT, metadata TEXT",
        ("index_id, type", "address, type, key"),
        _index_entries,
    ),
}


def fill(workspace: Workspace, table: str) -> None:
    facts = workspace.facts
    columns, keys, rows = _FROM_PYTHON.get(table) or ("a INTEGER, b INTEGER", ("a, b", "b, a"), None)
    facts.execute(f"CREATE TEMP TABLE IF NOT EXISTS {table} ({columns})")
    for number, key in enumerate(keys):
        facts.execute(f"CREATE INDEX IF NOT EXISTS temp.{table}_{number} ON {table} ({key})")
    with facts.transaction(write=False):
        facts.execute(f"DELETE FROM temp.{table}")
        if rows:
            facts.insert(f"temp.{table}", rows(workspace))
        else:
            facts.execute(f"INSERT INTO temp.{table} {PREPARED[table]}")
