"""Says which program in which Ghidra project a PROGRAM argument means, and reads its save stamp. No JVM."""

import hashlib
import json
import os
import re
import stat
import time
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from dragoman import paths
from dragoman.engine.installs import EMBEDDED_VERSION, embedded_is_forced, version_numbers
from dragoman.errors import InputError
from dragoman.text import did_you_mean

PROJECT_NAME = "Dragoman"
MANIFEST = "manifest.json"
LARGEST_BINARY = 4 << 30
STAGING_SUFFIX = "-importing"
WINDOW_MARKER = "opened-in-a-window"
_QUICK_TO_HASH = 8 << 20
_SETTLED_SECONDS = 3


@dataclass(frozen=True)
class ImportOptions:
    """How a binary is loaded and analysed. Other options make another project."""

    language: str = ""
    compiler: str = ""
    base: int | None = None
    analysers: dict[str, str] = field(default_factory=dict)

    def suffix(self) -> str:
        if self == ImportOptions():
            return ""
        analysers = sorted((name.lower(), value.lower()) for name, value in self.analysers.items())
        return "-" + short_hash(json.dumps([self.language.lower(), self.compiler.lower(), self.base, analysers]), 8)


class SavedProgram(NamedTuple):
    path: str
    file_id: str  # survives a rename and an upgrade; a copy gets a new one
    stamp: str  # changes with each save
    database: Path  # the folder of its saved versions


@dataclass(frozen=True)
class ProgramLocation:
    project: Path  # the .gpr file
    path: str = ""  # within a user's own project; ours hold the program that their manifest names
    binary: Path | None = None  # what to import, for a project of ours
    options: ImportOptions = field(default_factory=ImportOptions)
    upgrade: bool = False  # the user lets their own project be upgraded
    analysis_seconds: int | None = None

    @property
    def managed(self) -> bool:
        return self.binary is not None

    def manifest(self) -> dict[str, str]:
        return read_manifest(self.project.parent)

    def is_untouched(self) -> bool:
        saved = self.saved()
        return saved is not None and saved.stamp == self.manifest().get("untouched")

    def saved(self) -> SavedProgram | None:
        """None until a binary has been imported."""
        if not self.managed:
            return _find_program(self.project, self.path)
        if not self.project.parent.exists():
            return None
        wanted = self.manifest().get("file_id")
        programs = saved_programs(self.project)
        for program in programs:
            if program.file_id == wanted or (not wanted and len(programs) == 1):
                return program
        raise InputError(
            f"The project in {self.project.parent} no longer holds this program. "
            "Move that folder aside to import the binary afresh."
        )


def short_hash(text: str, length: int = 16) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]


def read_manifest(folder: Path) -> dict[str, str]:
    try:
        return json.loads((folder / MANIFEST).read_text("utf-8"))
    except FileNotFoundError, ValueError:
        return {}


def update_manifest(folder: Path, **values: str) -> None:
    """`untouched` is the save stamp at which the program holds only what import and analysis made."""
    from dragoman.files import replacing

    with replacing(folder / MANIFEST) as staged:
        staged.write_text(json.dumps(read_manifest(folder) | values), "utf-8")


def projects_folder() -> Path:
    return paths.private_folder(paths.home() / "projects")


def locate(argument: str, options: ImportOptions | None = None) -> ProgramLocation:
    """`argument` is a binary, a .gzf file, `project.gpr` or `project.gpr:/path/in/project`."""
    options = options or ImportOptions()
    if not argument.strip() or "\0" in argument:
        raise InputError("No program was named. Name a binary, a .gzf file or project.gpr:/program.")
    own = re.fullmatch(r"(.+?)\.(?:gpr|rep[/\\]?)(?::(.*))?", argument, re.I | re.S)
    if own and ".gpr" not in argument.lower() and not _path(own[1] + ".gpr").is_file():
        own = None  # a binary whose name happens to end so
    if own:
        project = _path(own[1] + ".gpr").resolve()
        if not (project.is_file() and project.with_suffix(".rep").is_dir()):
            raise InputError(f"There is no Ghidra project at {project}. It needs the .gpr file and its .rep folder.")
        if options != ImportOptions():
            raise InputError("Loader and analyser options apply when a binary is imported, not to a project.")
        return ProgramLocation(project, _find_program(project, own[2] or "").path)
    binary = _path(argument)
    folder = projects_folder() / (project_key(binary) + options.suffix())
    if embedded_is_forced():
        older, made_by = sibling_for(folder, EMBEDDED_VERSION), read_manifest(folder).get("ghidra", "")
        if older.exists() or version_numbers(made_by) > version_numbers(EMBEDDED_VERSION):
            folder = older
    return ProgramLocation(folder.resolve() / f"{PROJECT_NAME}.gpr", binary=binary, options=options)


def _path(typed: str) -> Path:
    return Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111 - Path's raises for a name such as ~old.bin


def sibling_for(folder: Path, ghidra_version: str) -> Path:
    """Where a project stays for an older Ghidra, once a newer one has the usual folder."""
    return folder.with_name(f"{folder.name}-ghidra-{ghidra_version}")


def project_key(binary: Path) -> str:
    """The start of the file's SHA-256."""
    advice = "a .gzf file or project.gpr:/program."
    try:
        state = binary.stat()
    except OSError as error:
        cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be read: {error.strerror}"
        raise InputError(f"{binary} {cause}. Name a binary, {advice}") from error
    if stat.S_ISDIR(state.st_mode):
        raise InputError(f"{binary} is a folder. Name a binary in it, {advice}")
    if not stat.S_ISREG(state.st_mode):
        raise InputError(f"{binary} is not a regular file. Name a binary, {advice}")
    if not (size := state.st_size):
        raise InputError(f"{binary} is empty. Copy or download it again.")
    if size > LARGEST_BINARY:
        raise InputError(f"{binary} is over the limit of {LARGEST_BINARY >> 30} GiB. Extract the part you need.")
    try:
        file = binary.open("rb")
    except OSError as error:
        raise InputError(f"{binary} cannot be read: {error.strerror}. Check its permissions.") from error
    with file:
        return _digest(file)[:32]


def _digest(file: BufferedReader) -> str:
    """Hashing a large file would be most of a warm command's time, so that is done once for each state of it."""
    state = os.fstat(file.fileno())
    # Every write moves the change time, which no program can set. Windows has none, and a fresh one is too coarse.
    if state.st_size < _QUICK_TO_HASH or os.name == "nt" or time.time() - state.st_ctime < _SETTLED_SECONDS:
        return hashlib.file_digest(file, "sha256").hexdigest()
    identity = repr((file.name, state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
    note = paths.private_folder(paths.home() / "digests") / short_hash(identity, 32)
    if not note.exists() or len(digest := note.read_text("ascii")) != 64:
        note.write_text(digest := hashlib.file_digest(file, "sha256").hexdigest(), "ascii")
    return digest


def _find_program(project: Path, path: str) -> SavedProgram:
    programs = {program.path: program for program in saved_programs(project)}
    wanted = "/" + path.replace("\\", "/").strip("/")
    if wanted in programs:
        return programs[wanted]
    if wanted == "/" and len(programs) == 1:
        return next(iter(programs.values()))
    cause = "Name one of its programs" if wanted == "/" else f"It has no local program {wanted}"
    listed = ", ".join(sorted(programs)[:20]) or "none (check files out of a shared project first)"
    raise InputError(f"{project}: {cause}.{did_you_mean(wanted, programs)} Its programs: {listed}")


def _state(properties: Path) -> dict[str, str]:
    from html import unescape

    try:
        pairs = re.findall(r'NAME="(\w+)" TYPE="\w+" VALUE="([^"]*)"', properties.read_text("utf-8", "replace"))
    except FileNotFoundError:  # Ghidra is deleting it
        return {}
    return {name: unescape(value) for name, value in pairs}


def owner_of(project: Path) -> str:
    return _state(project.with_suffix(".rep") / "project.prp").get("OWNER", "")


def saved_programs(project: Path) -> list[SavedProgram]:
    programs = []
    for properties in project.with_suffix(".rep").glob("idata/*/*.prp"):
        state = _state(properties)
        if state.get("CONTENT_TYPE") == "Program" and {"PARENT", "NAME"} <= state.keys():
            path = f"{state['PARENT'].rstrip('/')}/{state['NAME']}"
            file_id = state.get("FILE_ID") or short_hash(f"{project}:{path}")
            database = properties.with_name(f"~{properties.stem}.db")
            programs.append(SavedProgram(path, file_id, _stamp(database), database))
    return programs


def _stamp(database: Path) -> str:
    """Each save writes db.N.gbf with the next N and a new id in its header."""
    while versions := {int(file.name.split(".")[1]): file for file in database.glob("db.[0-9]*.gbf")}:
        try:
            with versions[max(versions)].open("rb") as newest:
                return f"{max(versions)}:{newest.read(16)[8:].hex()}"
        except FileNotFoundError:  # a save has just replaced it
            if versions[max(versions)].is_symlink():
                break
    return ""
