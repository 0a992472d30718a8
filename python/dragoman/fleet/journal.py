"""The outcome for each file, kept as it arrives, so that a scan resumes."""

import json
from pathlib import Path

from dragoman import __version__, paths
from dragoman.engine.installs import embedded_is_forced
from dragoman.engine.projects import locate, short_hash
from dragoman.errors import InputError
from dragoman.facts.file import FORMAT
from dragoman.files import replacing
from dragoman.fleet.examiner import Job, Outcome
from dragoman.fleet.finding import Executable
from dragoman.store.program import ProgramStore


class Journal:
    """Keyed by the question and the file's hash, so it serves any tree that has the file."""

    def __init__(self, root: Path, job: Job) -> None:
        self._root, self._job = root, job
        question = short_hash(repr((__version__, FORMAT, embedded_is_forced(), job.query or job.limit)))
        self._folder = paths.private_folder(paths.home() / "scans" / question)

    def _state(self, executable: Executable) -> str:
        """Differs after the analyst has saved the program here, or changed an index that the query may read."""
        try:
            saved = locate(str(self._root / executable.paths[0])).saved()
        except InputError:
            return ""
        if saved and "index" in self._job.query.lower():
            store = ProgramStore(saved.file_id)
            indexes = [(index.name, store.indexes.entries(index)) for index in store.indexes.all()]
            store.close()
            return f"{saved.stamp} {short_hash(repr(indexes))}"
        return saved.stamp if saved else ""

    def recall(self, executable: Executable) -> Outcome | None:
        try:
            kept = json.loads((self._folder / f"{executable.sha256}.json").read_text("utf-8"))
        except OSError, ValueError:
            return None
        limit = kept["outcome"].get("limit")
        if kept["state"] != self._state(executable) or (limit and getattr(self._job, limit) > kept["allowed"]):
            return None
        return kept["outcome"]

    def keep(self, executable: Executable, outcome: Outcome) -> None:
        """Other failures than a passed limit are quick, or may not happen again, so they are tried afresh."""
        limit = outcome.get("limit")
        if "result" in outcome or limit:
            kept = {
                "state": self._state(executable),
                "outcome": outcome,
                "allowed": limit and getattr(self._job, limit),
            }
            with replacing(self._folder / f"{executable.sha256}.json") as staged:
                staged.write_text(json.dumps(kept), "utf-8")
