"""Lets search by meaning consult the endpoint's embedding model."""

from collections.abc import Sequence

from dragoman.agent.llm.client import ModelClient
from dragoman.endpoints import Endpoint
from dragoman.task import Task
from dragoman.workspace.base import Workspace


def lend_to_search(workspace: Workspace, endpoint: Endpoint | None) -> None:
    """Call it once the user has agreed that this program's text may go to the endpoint."""
    if endpoint is None or not endpoint.options.embedding_model:
        workspace.embedder = None
        return

    def embed(texts: Sequence[str], task: Task) -> list[list[float]]:
        workspace.check_allowed(endpoint.host, endpoint.is_local)  # each time, since the mark may be set later
        return ModelClient(endpoint).embed(texts, task)

    workspace.embedder = embed
