"""The answer when no model is set: the functions that match best, with their evidence."""

from dragoman.agent.grounding import CheckedCitation
from dragoman.search import meaning
from dragoman.task import Task
from dragoman.text import as_markdown
from dragoman.workspace.base import Workspace

CONNECT = "To get answers, connect a model in Settings or with `dragoman setup`."
_MOST_HITS = 8


def search_results(workspace: Workspace, question: str, task: Task) -> tuple[str, list[CheckedCitation]]:
    facts, found = workspace.facts, meaning.by_meaning(workspace, question, _MOST_HITS, task)
    refs = [f"function:{facts.addresses.format(hit.address)}" for hit in found.hits]
    lines = [
        f"{n}. [{ref}]: {as_markdown(hit.why)}" for n, (ref, hit) in enumerate(zip(refs, found.hits, strict=True), 1)
    ]
    heading = "**Search results**, since no model is set:" if lines else "**Search results**: no function matches."
    parts = [heading, "\n".join(lines), *map(as_markdown, found.notes), CONNECT]
    return "\n\n".join(filter(None, parts)), [{"ref": ref, "verified": True} for ref in refs]
