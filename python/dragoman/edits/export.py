"""Writes the program's file with its patches."""

import hashlib
from pathlib import Path

from dragoman.edits import log
from dragoman.errors import InputError
from dragoman.files import replacing
from dragoman.task import Task
from dragoman.workspace.base import Workspace


def export_patched(workspace: Workspace, output: Path, task: Task) -> dict[str, object]:
    """The imported file is never the one that is written, wherever it is now."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output} is a folder, or in one that does not exist. Name a file to write.")
    if output.exists() and hashlib.sha256(output.read_bytes()).hexdigest() == workspace.facts.about["sha256"]:
        raise InputError(f"{output} is the original binary, which Dragoman never changes. Name another file.")
    starts = [
        (workspace.facts.addresses.from_stored(change.slot["at"]), change.slot["length"])
        for edit in log.with_status(workspace, "applied")
        for change in edit.plan.changes
        if change.kind == "bytes"
    ]
    with workspace.engine(task) as engine:
        from dragoman.engine.java.edits.editor import Editor

        patched = engine.part(Editor).patched_file([(start, start + length - 1) for start, length in starts])
    with replacing(output) as staged:
        staged.write_bytes(patched.content)
        staged.chmod(0o755)
    pending = sum(edit.request["op"] == "patch" for edit in log.with_status(workspace, "pending"))
    notes = [f"Not written: the patch at {cause}." for cause in patched.unwritten]
    notes += [f"Pending patches are not in the file: {pending}. Apply them first."] if pending else []
    return {
        "file": str(output),
        "changed_bytes": patched.changed_bytes,
        "complete": not patched.unwritten,
        "notes": notes,
    }
