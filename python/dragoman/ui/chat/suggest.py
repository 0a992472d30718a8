"""What `@` and `/` can be completed to."""

import re

from dragoman.agent import commands
from dragoman.agent.place import mention
from dragoman.evidence.notebook import Notebook
from dragoman.text import one_line
from dragoman.ui.completer import Completion
from dragoman.workspace.base import Workspace

_COMMAND = re.compile(r"/([\w-]*)")
_MENTION = re.compile(r"(?<!\w)@([^\s@]*)$")
_EACH = 4


def wanted(before_caret: str) -> bool:
    return bool(_COMMAND.fullmatch(before_caret) or _MENTION.search(before_caret))


def completions(workspace: Workspace, before_caret: str) -> list[Completion]:
    if command := _COMMAND.fullmatch(before_caret):
        typed, known = command[1].lower(), commands.descriptions()
        names = (
            []
            if typed in known
            else sorted((name for name in known if typed in name), key=lambda n: not n.startswith(typed))
        )
        return [Completion(0, f"/{name} ", f"/{name}  ·  {known[name]}") for name in names]
    match = _MENTION.search(before_caret)
    if not match:
        return []
    facts, typed = workspace.facts, match[1].lower()
    holds = "instr(lower({0}), :typed) ORDER BY instr(lower({0}), :typed), length({0}) LIMIT :each"
    values = {"typed": typed, "each": _EACH}
    named = facts.rows(f"SELECT address, name FROM functions WHERE thunk IS NULL AND {holds.format('name')}", values)
    texts = facts.rows(f"SELECT address, text FROM globals WHERE {holds.format('text')}", values) if typed else []
    indexes = [
        index.name for index in workspace.store.indexes.all() if typed.removeprefix("index:") in index.name.lower()
    ]
    notebook, shown = Notebook(workspace), facts.addresses.format
    offers = [
        *((mention(name) if '"' not in name else f"@{shown(at)}", f"{name}  ·  function") for at, name in named),
        *((mention(name, "index"), f"{name}  ·  index") for name in indexes[:2]),
        *(
            (f"@notebook:{entry.id}", f"{one_line(notebook.statement(entry), 40)}  ·  notebook")
            for entry in notebook.search(typed.removeprefix("notebook:"), limit=2)
        ),
        *((f"@{shown(at)}", f'"{one_line(text, 40)}"  ·  string') for at, text in texts),
    ]
    return [Completion(match.start(), f"{text} ", label) for text, label in offers]
