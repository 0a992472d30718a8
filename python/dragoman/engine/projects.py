"""Says which program in which Ghidra project a PROGRAM argument means, and reads its save stamp. No JVM."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dragoman import paths
from dragoman.engine.installs import EMBEDDED_VERSION, embedded_is_forced, version_numbers
from dragoman.errors import InputError
from dragoman.text import did_you_mean

PROJECT_NAME = "Dragoman"
MANIFEST = "manifest.json"
LARGEST_BINARY = 4 << 30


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

    def saved(self) -> SavedProgram | None:
        """None until a binary has been imported."""
        if not self.managed:
            return _find_program(self.project, self.path)
        if not self.project.parent.exists():
            return None
        wanted = self.manifest().get("file_id")
        for program in saved_programs(self.project):
            if program.file_id == wanted:
                return program
        raise InputError(
            f"The project in {self.project.parent} no longer holds this program. "
            "Move that folder aside to import the binary afresh."
        )


def short_hash(text: str, length: int = 16) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]


def read_manifest(folder: Path) -> dict[str, str]:
    manifest = folder / MANIFEST
    return json.loads(manifest.read_text("utf-8")) if manifest.exists() else {}


def locate(argument: str, options: ImportOptions | None = None) -> ProgramLocation:
    """`argument` is a binary, a .gzf file, `project.gpr` or `project.gpr:/path/in/project`."""
    options = options or ImportOptions()
    own = re.fullmatch(r"(.+?\.gpr)(?::(.*))?", argument, re.I | re.S)
    if own:
        project = Path(own[1]).expanduser().resolve()
        if not (project.is_file() and project.with_suffix(".rep").is_dir()):
            raise InputError(f"There is no Ghidra project at {project}. It needs the .gpr file and its .rep folder.")
        if options != ImportOptions():
            raise InputError("Loader and analyser options apply when a binary is imported, not to a project.")
        return ProgramLocation(project, _find_program(project, own[2] or "").path)
    binary = Path(argument).expanduser().absolute()
    folder = paths.private_folder(paths.home() / "projects") / (_digest(binary)[:32] + options.suffix())
    made_by = read_manifest(folder).get("ghidra", "")
    if embedded_is_forced() and version_numbers(made_by) > version_numbers(EMBEDDED_VERSION):
        folder = sibling_for(folder, EMBEDDED_VERSION)
    return ProgramLocation(folder.resolve() / f"{PROJECT_NAME}.gpr", binary=binary, options=options)


def sibling_for(folder: Path, ghidra_version: str) -> Path:
    """Where a project stays for an older Ghidra, once a newer one has the usual folder."""
    return folder.with_name(f"{folder.name}-ghidra-{ghidra_version}")


def _digest(binary: Path) -> str:
    if binary.is_dir():
        raise InputError(f"{binary} is a folder. Name a binary in it, a .gzf file or project.gpr:/program.")
    if not binary.is_file():
        cause = "is not a regular file" if binary.exists() else "does not exist"
        raise InputError(f"{binary} {cause}. Name a binary, a .gzf file or project.gpr:/program.")
    size = binary.stat().st_size
    if not size:
        raise InputError(f"{binary} is empty. Copy or download it again.")
    if size > LARGEST_BINARY:
        raise InputError(f"{binary} is over the limit of {LARGEST_BINARY >> 30} GiB. Extract the part you need.")
    try:
        with binary.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{binary} cannot be read: {error.strerror}. Check its permissions.") from error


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


def saved_programs(project: Path) -> list[SavedProgram]:
    from html import unescape

    programs = []
    for properties in project.with_suffix(".rep").glob("idata/*/*.prp"):
        pairs = re.findall(r'NAME="(\w+)" TYPE="\w+" VALUE="([^"]*)"', properties.read_text("utf-8"))
        state = {name: unescape(value) for name, value in pairs}
        if state.get("CONTENT_TYPE") == "Program":
            path = f"{state['PARENT'].rstrip('/')}/{state['NAME']}"
            file_id = state.get("FILE_ID") or short_hash(f"{project}:{path}")
            programs.append(SavedProgram(path, file_id, _stamp(properties.with_name(f"~{properties.stem}.db"))))
    return programs


def _stamp(database: Path) -> str:
    """Each save writes db.N.gbf with the next N and a new id in its header."""
    versions = {int(file.name.split(".")[1]): file for file in database.glob("db.*.gbf")}
    if not versions:
        return ""
    with versions[max(versions)].open("rb") as newest:
        return f"{max(versions)}:{newest.read(16)[8:].hex()}"
