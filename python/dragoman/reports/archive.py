"""Everything that is stored for a program, as one zip file, and restoring it."""

import codecs
import json
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from dragoman import __version__, paths, privacy
from dragoman.engine import projects
from dragoman.engine.projects import PROJECT_NAME, ProgramLocation
from dragoman.errors import InputError
from dragoman.evidence import ingest
from dragoman.evidence.export import export_build
from dragoman.evidence.publish import open_scope
from dragoman.files import replacing
from dragoman.reports import stored
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.workspace.base import Workspace
from dragoman.workspace.headless import HeadlessWorkspace
from dragoman.workspace.ownership import OwnerLock

_MANIFEST, _STORE, _EVIDENCE, _PROGRAM = "dragoman-archive.json", "store.json", "evidence.jsonl", "program.gzf"
_LARGEST = {_MANIFEST: 1 << 20, _STORE: 1 << 30, _EVIDENCE: 8 << 30, _PROGRAM: 16 << 30}
_FORMAT = 1


class _Manifest(BaseModel):
    format: Literal[1]
    dragoman: str
    name: str
    build: str = Field(pattern=r"^[0-9A-Za-z]{8,128}$")
    local_only: bool


def _damaged(file: object, cause: str) -> InputError:
    return InputError(f"{file} is damaged ({one_line(cause, 160)}). Export it again.")


class _Archive:
    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped
        self.members = {name: zipped.getinfo(f"{_folder_in(zipped)}{name}") for name in _LARGEST}
        for name, member in self.members.items():
            if member.file_size > _LARGEST[name]:
                raise InputError(f"{name} in {zipped.filename} is over the limit of {_LARGEST[name] >> 20:,} MiB.")
            try:
                zipped.open(member).close()
            except RuntimeError as error:  # a password, or a compression that Python lacks
                cause = "is locked with a password" if "password" in str(error) else "is compressed in an unusual way"
                raise InputError(f"{zipped.filename} {cause}. Unpack it, and zip its files again plainly.") from None

    def open(self, name: str) -> IO[bytes]:
        return self._zipped.open(self.members[name])

    def parse[Model: BaseModel](self, name: str, model: type[Model]) -> Model:
        try:
            return model.model_validate_json(self._zipped.read(self.members[name]).removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            problem, file = error.errors()[0], self._zipped.filename
            if problem["loc"] == ("format",) and isinstance(problem["input"], int) and problem["input"] > _FORMAT:
                raise InputError(f"{file} was written by a newer Dragoman. Upgrade Dragoman to import it.") from None
            where = f"{name} {'.'.join(map(str, problem['loc']))}".strip()
            raise _damaged(file, f"{where}: {problem['msg']}") from None

    def extract(self, name: str, target: Path) -> Path:
        with self.open(name) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return target


def export_archive(call: Call, output: Path) -> dict[str, Any]:
    workspace, scope = call.workspace, open_scope(call.workspace)
    records = stored.read(workspace)
    about = {"name": workspace.facts.about["name"], "build": workspace.build, "local_only": workspace.local_only}
    with tempfile.TemporaryDirectory(dir=paths.home()) as folder:
        notes = _pack_program(workspace, Path(folder, _PROGRAM), call.task)
        evidence = export_build(scope, Path(folder, _EVIDENCE), True, call.task, stored_only=True)["records"]
        with replacing(output) as staged, zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": _FORMAT, "dragoman": __version__} | about, indent=1))
            archive.writestr(_STORE, json.dumps(records))
            archive.write(Path(folder, _EVIDENCE), _EVIDENCE)
            archive.write(Path(folder, _PROGRAM), _PROGRAM, zipfile.ZIP_STORED)
    counts = {table: len(rows) for table, rows in records.items()} | {"evidence_records": sum(evidence.values())}
    notes.append("The archive holds the program itself. Share it as you would the binary.")
    return {"file": str(output), "bytes": output.stat().st_size, "holds": counts, "notes": notes}


def _pack_program(workspace: Workspace, target: Path, task: Task) -> list[str]:
    location = workspace.location
    if hasattr(workspace, "run_tool") and location:  # a window has it, in another process
        with closing(HeadlessWorkspace(location, task)) as saved:
            return [*_pack_program(saved, target, task), "The program is as its window last saved it."]
    with workspace.engine(task) as engine:
        from dragoman.engine.java.packing import Packer

        task.progress("Packing the program")
        engine.part(Packer).pack(target, task)
        unsaved = "The program has unsaved changes, which are not in the archive."
        return [unsaved] if engine.has_unsaved_changes() else []


def _folder_in(zipped: zipfile.ZipFile) -> str | None:
    """What the members' names start with: one that was unpacked and zipped again has them in a folder."""
    manifests = [name for name in zipped.namelist() if name.rpartition("/")[2] == _MANIFEST]
    return min(manifests, key=len).removesuffix(_MANIFEST) if manifests else None


def is_archive(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return _folder_in(archive) is not None
    except OSError, zipfile.BadZipFile:
        return False


@contextmanager
def _opened(file: Path) -> Iterator[_Archive]:
    if (file / _MANIFEST).is_file():
        raise InputError(f"{file} is an archive that has been unpacked. Name the zip file, or zip the folder again.")
    if not is_archive(file):
        cause = "is not a Dragoman archive, or is cut off" if file.is_file() else "is not a file"
        raise InputError(f"{file} {cause}. Name one that `dragoman export --format archive` wrote.")
    try:
        with zipfile.ZipFile(file) as zipped:
            yield _Archive(zipped)
    except (zipfile.BadZipFile, zlib.error, KeyError, sqlite3.IntegrityError, OverflowError) as error:
        raise _damaged(file, str(error)) from None


def import_archive(file: Path, location: ProgramLocation | None, task: Task) -> dict[str, Any]:
    """Into `location`, or else the project that the archive's binary opens. Nothing that is there is replaced."""
    with _opened(file) as archive, tempfile.TemporaryDirectory(dir=paths.home()) as folder:
        manifest = archive.parse(_MANIFEST, _Manifest)
        records = archive.parse(_STORE, stored.Stored)
        packed = Path(folder, _PROGRAM)
        own_folder = projects.projects_folder() / manifest.build[:32].lower()
        target = location or ProgramLocation(own_folder.resolve() / f"{PROJECT_NAME}.gpr", binary=packed)
        is_restored, notes = False, []
        if target.managed and target.project.parent.name.startswith(own_folder.name) and _is_vacant(target):
            try:
                is_restored = _restore(archive.extract(_PROGRAM, packed), target, task)
            except InputError as error:  # such as one from a newer Ghidra
                if location is None:
                    raise InputError(f"{error} Or name the binary too, to import the rest.") from None
                notes.append(f"The archive's program did not open: {error}")
        with closing(HeadlessWorkspace(target, task)) as workspace:
            if workspace.facts.about["sha256"] and workspace.build != manifest.build:
                raise InputError(
                    f"{file} is the archive of another build, {one_line(manifest.name, 60)}. Import it without naming "
                    "a program; `dragoman diff` can then carry its work to this one."
                )
            if manifest.local_only:
                privacy.set_local_only(workspace.build, True)
            with workspace.store.transaction(), archive.open(_EVIDENCE) as evidence:
                added, merge_notes = stored.merge(workspace, records)
                added |= ingest.merge(workspace, evidence, archive.members[_EVIDENCE].file_size, task)
    if not is_restored:
        notes.append(
            f"Your program is unchanged. What was done to theirs by hand is in {_PROGRAM}, inside the archive."
        )
    return {
        "name": manifest.name,
        "project": str(target.project),
        "program_restored": is_restored,
        "added": added,
        "notes": notes + merge_notes,
    }


def _is_vacant(location: ProgramLocation) -> bool:
    """Whether there is no project, or only an analysis that nobody has worked on."""
    saved, folder = location.saved(), location.project.parent
    if saved is None or not location.is_untouched() or (folder / projects.WINDOW_MARKER).exists():
        return saved is None
    with closing(ProgramStore(saved.file_id)) as store:
        return stored.is_empty(store)


def _restore(packed: Path, target: ProgramLocation, task: Task) -> bool:
    from dragoman.engine import runtime

    runtime.start(task)
    from dragoman.engine.java.importer import import_binary

    folder, owner = target.project.parent, OwnerLock(target.project)
    staged = packed.with_name(projects.project_key(packed))
    import_binary(ProgramLocation(staged / target.project.name, binary=packed), task)
    projects.update_manifest(staged, untouched="", binary="" if target.binary == packed else str(target.binary))
    owner.acquire(task)
    try:
        if not _is_vacant(target):  # somebody was quicker
            return False
        if folder.exists():
            folder.rename(folder.with_name(f"{folder.name}-before-{time.strftime('%Y%m%d-%H%M%S')}"))
        shutil.move(staged, folder)
    finally:
        owner.release()
    return True
