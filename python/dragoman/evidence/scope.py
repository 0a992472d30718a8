"""One build's evidence, with its Ghidra program where one is open."""

from dragoman.addresses import signed
from dragoman.evidence.frames import Frame
from dragoman.evidence.places import ProgramFrame
from dragoman.evidence.store import Build, EvidenceStore, name_for, open_store
from dragoman.workspace.base import Workspace


class Scope:
    """Cheap to make, and made for each piece of work, as it does not follow a rebase or an ingest."""

    def __init__(self, store: EvidenceStore, build: Build | None, workspace: Workspace | None = None) -> None:
        self.store = store
        self.workspace = workspace
        self.notes: list[str] = []  # what a reader of any result should know
        self._bind(build)

    def _bind(self, build: Build | None) -> None:
        self.build = build  # None for a program that nothing has been stored about
        self.id = build.id if build else 0
        self.program = ProgramFrame(build, self.workspace.facts) if self.workspace else None
        self.frame = self.program or Frame(build)

    @classmethod
    def of(cls, workspace: Workspace) -> Scope:
        store = open_store()
        name, sha256 = _identity(workspace)
        found = store.builds("sha256 = ?", sha256)
        scope = cls(store, found[0] if found else store.find_build(name), workspace)
        if scope.build and not scope.is_registered():
            scope.register()
        return scope

    @property
    def name(self) -> str:
        return self.build.name if self.build else _identity(self.workspace)[0] if self.workspace else ""

    @property
    def label(self) -> str:
        return self.workspace.facts.about["name"] if self.workspace else self.build.label if self.build else ""

    @property
    def sha256(self) -> str | None:
        return _identity(self.workspace)[1] if self.workspace else self.build.sha256 if self.build else None

    @property
    def file_id(self) -> str | None:
        return self.workspace.store.path.stem if self.workspace else None

    def is_registered(self) -> bool:
        return bool(self.store.value("SELECT 1 FROM programs WHERE file_id = ? AND build = ?", (self.file_id, self.id)))

    def register(self) -> None:
        """Make the program's build known to the store. Reading an empty notebook does not."""
        if not self.workspace or self.is_registered():
            return
        about = self.workspace.facts.about
        with self.store.transaction():
            self._bind(self.store.ensure_build(*_identity(self.workspace), about["name"], signed(about["image_base"])))
            self.store.execute("INSERT OR IGNORE INTO programs (file_id, build) VALUES (?, ?)", (self.file_id, self.id))


def _identity(workspace: Workspace) -> tuple[str, str | None]:
    """A program that was imported before Ghidra kept hashes, or made from no file, is a build of its own."""
    sha256 = workspace.facts.about["sha256"].lower()
    return (name_for(sha256), sha256) if sha256 else (f"program:{workspace.build}", None)
