"""Carries proposals in a file from one place, such as CI, to another, where they are pending again."""

import json
from pathlib import Path
from typing import Any

from dragoman.edits.operations import as_typed
from dragoman.edits.propose import Proposed, propose
from dragoman.errors import InputError
from dragoman.files import write_text
from dragoman.store.edits import LoggedEdit
from dragoman.task import Task
from dragoman.text import one_line
from dragoman.workspace.base import Workspace

FORMAT = "dragoman-edits/1"
_LARGEST_FILE = 256 << 20


def export_edits(workspace: Workspace, edits: list[LoggedEdit], output: Path) -> dict[str, Any]:
    """Addresses are relative to the image base, so the file also fits a rebased copy of the program."""
    output = output.expanduser()
    if output.is_file() and output.stat().st_size and not _is_json(output):
        raise InputError(f"{output} exists and is not JSON, so it is left alone. Name another file.")
    about = workspace.facts.about
    requests = [
        {key: value for key, value in edit.request.items() if value not in (None, "") or key == "value"}
        for edit in edits
    ]
    document = {"format": FORMAT, "program": about["name"], "sha256": about["sha256"], "edits": requests}
    write_text(output, json.dumps(document, indent=1, ensure_ascii=False) + "\n")
    return {"file": str(output), "edits": len(edits)}


def _is_json(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"["))


def import_edits(workspace: Workspace, path: Path, task: Task) -> Proposed:
    """Each edit is checked against this program as it is now. A plain list of edit_binary's edits is taken too."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path} is larger than {_LARGEST_FILE >> 20} MB. Split it.")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its name.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. Give a file from `dragoman edits export`.") from None
    document = {"edits": document} if isinstance(document, list) else document
    if (
        not isinstance(document, dict)
        or not isinstance(document.get("edits"), list)
        or document.get("format", FORMAT) != FORMAT
    ):
        raise InputError(f"{path} holds no edits that this Dragoman reads. Give a file from `dragoman edits export`.")
    edits = document["edits"]
    if "format" in document:
        if str(document.get("sha256")).lower() != workspace.facts.about["sha256"]:
            raise InputError(
                f"These edits are for another build ({one_line(str(document.get('program')), 60)}), where addresses "
                "mean other things. Open that one; `dragoman diff` carries work between builds."
            )
        try:
            edits = [as_typed(edit, workspace.facts) for edit in edits]
        except AttributeError, TypeError, ValueError:
            raise InputError(f"{path} has been damaged. Export the edits again.") from None
    return propose(workspace, edits, f"imported from {one_line(path.name, 80)}", task)
