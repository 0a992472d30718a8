"""Lists the projects that Dragoman made, and prunes those that it could make again."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from dragoman import paths
from dragoman.engine import projects
from dragoman.engine.projects import PROJECT_NAME, STAGING_SUFFIX, WINDOW_MARKER, SavedProgram
from dragoman.store.base import StoreFile
from dragoman.task import Task
from dragoman.workspace.base import facts_path
from dragoman.workspace.ownership import OwnerLock, is_locked_by_ghidra


class Entry(NamedTuple):
    folder: Path
    binary: str
    ghidra: str
    size: int
    last_used: float
    work: str  # why it is kept, or nothing

    @property
    def project(self) -> Path:
        return self.folder / f"{PROJECT_NAME}.gpr"


def entries() -> list[Entry]:
    """Most recently used first."""
    found = [_entry(folder) for folder in projects.projects_folder().iterdir() if folder.is_dir()]
    return sorted(found, key=lambda entry: -entry.last_used)


def _entry(folder: Path) -> Entry:
    manifest = projects.read_manifest(folder)
    programs = projects.saved_programs(folder / f"{PROJECT_NAME}.gpr")
    states = []
    for file in [folder, *folder.rglob("*"), *_derived_files(folder, programs)]:
        with suppress(OSError):  # another command may be at work in it
            states.append(file.stat())
    size, used = sum(state.st_size for state in states), max((state.st_mtime for state in states), default=0)
    work = "" if folder.name.endswith(STAGING_SUFFIX) else _work_in(folder, manifest, programs)
    return Entry(folder, manifest.get("binary", ""), manifest.get("ghidra", ""), size, used, work)


def _derived_files(folder: Path, programs: list[SavedProgram]) -> list[Path]:
    """The facts in any format, and what lies beside them under the same name."""
    facts = [facts_path(folder / f"{PROJECT_NAME}.gpr", program.file_id) for program in programs]
    return [file for path in facts for file in path.parent.glob(f"{path.name.partition('-')[0]}-*")]


def _work_in(folder: Path, manifest: dict[str, str], programs: list[SavedProgram]) -> str:
    """Whatever is not known to be reproducible counts as work."""
    repository = folder / f"{PROJECT_NAME}.rep"
    if (folder / WINDOW_MARKER).exists() or (repository / "projectState").exists():
        return "opened in a window"
    if len(programs) != 1 or len([*repository.glob("idata/*/*.prp"), *repository.glob("versioned/*/*.prp")]) != 1:
        return "holds other files"
    if programs[0].stamp != manifest.get("untouched"):
        return "saved after import"
    if _has_rows(StoreFile.path_of("program", programs[0].file_id)):
        return "has chats, edits, indexes or settings"
    if any(not path.name.startswith((PROJECT_NAME, projects.MANIFEST, "staging-")) for path in folder.iterdir()):
        return "holds other files"
    return "holds other files" if folder.is_symlink() else ""


def _has_rows(store: Path) -> bool:
    if not store.exists():
        return False
    with closing(sqlite3.connect(store)) as connection:
        try:
            listed = connection.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'").fetchall()
            # A text index keeps rows of its own even when it is empty.
            inner = ("sqlite_", *(f"{name}_" for name, sql in listed if sql.startswith("CREATE VIRTUAL")))
            tables = [name for name, _ in listed if not name.startswith(inner)]
            return any(connection.execute(f'SELECT 1 FROM "{name}" LIMIT 1').fetchone() for name in tables)
        except sqlite3.DatabaseError:
            return True


def prune(task: Task, days: float, dry_run: bool) -> list[tuple[Entry, str]]:
    """Each project with what became of it: removed, would be removed, or kept and why."""
    outcomes = []
    for entry in entries():
        task.check()
        if entry.work or time.time() - entry.last_used < days * 86400:
            outcomes.append((entry, f"kept: {entry.work or 'used recently'}"))
        else:
            outcomes.append((entry, "would be removed" if dry_run else _remove(entry, task)))
    if not dry_run:
        shutil.rmtree(paths.home() / "digests", ignore_errors=True)
    return outcomes


def _remove(entry: Entry, task: Task) -> str:
    home = entry.folder.with_name(entry.folder.name.removesuffix(STAGING_SUFFIX))
    owner, tries = OwnerLock(home.resolve() / entry.project.name), iter(range(10))
    if not owner.acquire(task, lambda: next(tries, None) is not None):  # an idle owner gives way within that time
        return "kept: in use"
    try:
        if not entry.folder.exists():
            return "removed"
        if work := _entry(entry.folder).work:
            return f"kept: {work}"
        if is_locked_by_ghidra(entry.project):
            return "kept: in use"
        derived = _derived_files(entry.folder, projects.saved_programs(entry.project))
        # Under this name it is nobody's project, so a kill cannot leave half of one.
        doomed = home.with_name(home.name + STAGING_SUFFIX)
        if doomed != entry.folder:
            shutil.rmtree(doomed, ignore_errors=True)
            entry.folder.rename(doomed)
        shutil.rmtree(doomed)
        for file in derived:
            with suppress(OSError):
                shutil.rmtree(file) if file.is_dir() else file.unlink()
        return "removed"
    finally:
        owner.release()
