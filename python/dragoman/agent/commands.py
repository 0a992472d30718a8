"""The slash commands that a chat has, in the window and in a terminal."""

from dragoman.agent import workflows

BUILT_IN = {
    "new": "Start a new chat",
    "note": "Record a note, which is not sent",
    "continue": "Go on with a partial answer",
    "retry": "Answer the last question again",
    "investigate": "Start a sub-investigation from a briefing",
    "conclude": "Return this sub-investigation's conclusion to its parent",
    "steps": "Set the step budget; 0 is no limit",
    "query": "Run a BNQL query",
    "help": "List the commands",
}


def descriptions() -> dict[str, str]:
    return {workflow.name: workflow.description for workflow in workflows.all_workflows()} | BUILT_IN


def split(text: str) -> tuple[str, str]:
    """The word after a leading slash and the rest; with no slash, nothing and the text."""
    if not text.strip().startswith("/"):
        return "", text
    word, *rest = text.strip().split(maxsplit=1)
    return word[1:].lower(), "".join(rest)
