"""The other build: the one that the analyst last compared a program with."""

from pathlib import Path
from typing import NamedTuple

from dragoman.engine.projects import ProgramLocation
from dragoman.workspace.base import Workspace

_KEY = "compared_with"
_CONSENT = "allowed_hosts"  # as the window records it


class Partner(NamedTuple):
    location: ProgramLocation
    is_older: bool


def remember(workspace: Workspace, partner: Partner) -> None:
    at = partner.location
    saved = {
        "project": str(at.project),
        "path": at.path,
        "binary": at.binary and str(at.binary),
        "older": partner.is_older,
    }
    if workspace.store.preference(_KEY) != saved:
        workspace.store.set_preference(_KEY, saved)


def recalled(workspace: Workspace) -> Partner | None:
    """The project has been made, so the options that it was imported with no longer matter."""
    saved = workspace.store.preference(_KEY)
    if not saved or not Path(saved["project"]).exists():
        return None
    binary = Path(saved["binary"]) if saved["binary"] else None
    return Partner(ProgramLocation(Path(saved["project"]), saved["path"], binary), saved["older"])


def unconsented_hosts(workspace: Workspace, other: Workspace) -> list[str]:
    """The remote hosts that the analyst has let one build's code go to, and not the other's."""
    theirs = other.store.preference(_CONSENT, [])
    return [host for host in workspace.store.preference(_CONSENT, []) if host not in theirs]


def extend_consent(workspace: Workspace, other: Workspace) -> list[str]:
    hosts = unconsented_hosts(workspace, other)
    other.store.set_preference(_CONSENT, other.store.preference(_CONSENT, []) + hosts)
    return hosts
