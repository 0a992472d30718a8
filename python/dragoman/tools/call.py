"""The context of a tool call. It is apart from the registry so that a command with no tool need not load pydantic."""

from dataclasses import dataclass, field

from dragoman.task import Task
from dragoman.workspace.base import Workspace


@dataclass
class Call:
    """Who is calling a tool, and on what."""

    workspace: Workspace
    task: Task
    author: str = "analyst"
    chat: int | None = None
    proposals: list[int] = field(default_factory=list)  # the edits that the call has proposed
