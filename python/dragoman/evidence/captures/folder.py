"""A folder of collector output with its capture.json, and the checks that it must pass."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from dragoman.errors import InputError
from dragoman.evidence import records
from dragoman.evidence.records import LONGEST_LINE, Record
from dragoman.files import read_text
from dragoman.inputs import Input
from dragoman.text import one_line

INPUT_SCHEMA = "hexwitness-capture-input-v1"
MARKERS_ROLE = "action-markers"
_USUAL_FILES = {
    "bidirectional-wire": ("wire.jsonl", "traffic.jsonl", "wire.pcapng", "wire.pcap"),
    "semantic-events": ("hooks.jsonl", "semantic.jsonl", "events.jsonl"),
    "screen-recording": ("screen.mp4", "recording.mp4", "screen.webm", "recording.mkv"),
    "context": ("context.json",),
}

Name = Annotated[str, AfterValidator(str.strip), Field(min_length=1, max_length=1000)]
Role = Annotated[Name, AfterValidator(str.lower)]
Time = Annotated[str, BeforeValidator(lambda value: records.utc_text(records.instant(value)))]


class Artifact(Input):
    path: Name
    role: Role
    description: str = ""
    media_type: str = ""


class Marker(Input):
    name: Name
    ts_utc: Time
    note: str = ""
    metadata: dict[str, Any] = Field(default_factory=dict)


class Description(Input):
    """capture.json."""

    schema_: Literal["hexwitness-capture-input-v1"] | None = Field(None, alias="schema")
    scenario: Name
    title: str = ""
    build_id: Name
    executable_sha256: Annotated[str, BeforeValidator(records.sha256)] | None = None
    started_utc: Time | None = None
    output: str = ""
    import_: bool = Field(True, alias="import")
    required_roles: list[Role] = Field([*_USUAL_FILES, MARKERS_ROLE])
    required_markers: list[str] = Field(default_factory=list)
    context: dict[str, Any] = Field(default_factory=dict)
    artifacts: list[Artifact] = Field([], max_length=1000)
    markers: list[Marker] = Field(min_length=1, max_length=100_000)


def read_object(path: Path) -> Record:
    text = read_text(records.existing_file(path), LONGEST_LINE)
    try:
        return records.parse_object(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def inside(folder: Path, relative: str) -> Path:
    """A folder from somebody else must not pull in other files of this machine, by a path or by a link."""
    path = folder / relative.replace("\\", "/")
    if "\0" in relative or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{relative} lies outside {folder}. Copy it into the folder.")
    return path


def _problem(error: Any) -> str:
    name = one_line(".".join(map(str, error["loc"])), 60)
    if error["type"] == "extra_forbidden":
        return f"The format has no key `{name}`. Put your own keys in `context`, or in a marker's `metadata`."
    return f"`{name}`: {error['msg'].replace('Value error,', 'It must be')}."


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        present = {file.name.lower(): file.name for file in sorted(path.iterdir())}
        if "capture.json" not in present:
            raise InputError(f"{path} has no capture.json. `dragoman capture script` writes one to start from.")
        given = read_object(described := path / present["capture.json"])
        given.pop("$schema", None)  # for editors
        try:
            self.description = Description.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{described}: {' '.join(map(_problem, error.errors()[:5]))}") from None
        self.artifacts = self.description.artifacts or [
            Artifact(path=present[name], role=role)
            for role, names in _USUAL_FILES.items()
            for name in names
            if name in present
        ]
        for artifact in self.artifacts:
            if not records.existing_file(file := self.file(artifact)).stat().st_size:
                raise InputError(f"{file} is empty, so its collector recorded nothing. Capture the run again.")

    def file(self, artifact: Artifact) -> Path:
        return inside(self.path, artifact.path)

    def context(self) -> Record:
        """What context.json and capture.json say of the run; the second wins."""
        files = [self.file(artifact) for artifact in self.artifacts if artifact.role == "context"]
        said = [read_object(file) for file in files if file.suffix.lower() == ".json"]
        return {name: value for part in (*said, self.description.context) for name, value in part.items()}

    def missing(self) -> dict[str, list[str]]:
        roles = {artifact.role for artifact in self.artifacts} | {MARKERS_ROLE}
        markers = {marker.name for marker in self.description.markers}
        return {
            "missing_roles": [role for role in self.description.required_roles if role not in roles],
            "missing_markers": [name for name in self.description.required_markers if name not in markers],
        }

    def check_complete(self) -> None:
        missing = self.missing()
        lacks = [
            f"{role} ({_USUAL_FILES[role][0]})" if role in _USUAL_FILES else role for role in missing["missing_roles"]
        ]
        if lacks := lacks + [f"the marker {name}" for name in missing["missing_markers"]]:
            raise InputError(
                f"{self.path} lacks {', '.join(lacks)}. Add what is missing, or say what this capture needs with "
                "required_roles and required_markers in capture.json. Nothing was written."
            )
