from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from dragoman.cli.output import tell
from dragoman.cli.program import Json, on_program
from dragoman.errors import InputError
from dragoman.evidence.notebook import Notebook
from dragoman.tools.call import Call

command = Typer(help="Keep findings, goals and open questions about a build.", no_args_is_help=True)

Kind = Literal["finding", "goal", "task", "gap", "attempt"]
Progress = Literal["open", "active", "blocked", "done", "dropped"]
Status = Literal["draft", "verified", "rejected", Progress]

Number = Annotated[int, Argument(metavar="ID", help="An entry's number.")]
Numbers = Annotated[list[int], Argument(metavar="ID...", help="The entries' numbers.")]
Text = Annotated[str | None, Argument(help="What it says. Cite evidence as in \\[function:main].")]
Subject = Annotated[str | None, Option(help="What it is about: a name, an address or a topic.")]
Predicate = Annotated[str | None, Option(help="A property of the subject, for a claim that can be contradicted.")]
Value = Annotated[str | None, Option(help="The value that the claim gives the property.")]
Parent = Annotated[int | None, Option(help="The goal or task that it stands under; 0 for none.")]
Confidence = Annotated[float | None, Option(help="From 0 to 1.")]
Priority = Annotated[int | None, Option(help="From 0, the most urgent, to 4.")]
Supporting = Annotated[list[str] | None, Option("--for", help="A name, an address or an evidence id; repeatable.")]
Opposing = Annotated[list[str] | None, Option("--against", help="Evidence against it; repeatable.")]


def _open(call: Call) -> Notebook:
    notebook = Notebook(call.workspace)
    for note in notebook.scope.notes:
        tell(note)
    return notebook


def _given(**fields: Any) -> Any:
    return {name: value for name, value in fields.items() if value is not None}


@command.command("list")
@on_program
def list_entries(
    call: Call,
    text: Annotated[str, Argument(help="Words, names or addresses to look for.")] = "",
    kind: Annotated[Kind | None, Option(case_sensitive=False)] = None,
    status: Annotated[Status | None, Option(case_sensitive=False)] = None,
    stale: Annotated[bool, Option("--stale", help="Only those whose cited code has changed.")] = False,
    as_json: Json = False,
) -> Any:
    """List or search the entries, the newest first."""
    notebook = _open(call)
    found = notebook.search(text, kind or "", status or "")
    return [notebook.row(entry, brief=not as_json) for entry in found if not stale or notebook.changes(entry)]


command.command("search", hidden=True)(list_entries)


@command.command()
@on_program
def show(call: Call, number: Number) -> Any:
    """An entry with its evidence, and what stands under it."""
    notebook = _open(call)
    under = [notebook.row(entry, brief=True) for entry in notebook.select("parent = ?", notebook.get(number).id)]
    return notebook.row(notebook.get(number)) | ({"entries": under[::-1]} if under else {})


@command.command()
@on_program
def add(
    call: Call,
    text: Text = None,
    kind: Annotated[Kind, Option(case_sensitive=False)] = "finding",
    subject: Subject = None,
    predicate: Predicate = None,
    value: Value = None,
    parent: Parent = None,
    confidence: Confidence = None,
    priority: Priority = None,
    supporting: Supporting = None,
    opposing: Opposing = None,
    method: Annotated[str | None, Option(help="For an attempt: what was tried.")] = None,
    expected: Annotated[str | None, Option(help="For an attempt: what should have happened.")] = None,
    actual: Annotated[str | None, Option(help="For an attempt: what happened.")] = None,
) -> Any:
    """Write an entry. It starts as a draft."""
    notebook = _open(call)
    fields = _given(
        text=text, subject=subject, predicate=predicate, value=value, parent=parent, confidence=confidence,
        priority=priority, supporting=supporting, opposing=opposing,
        details=_given(method=method, expected=expected, actual=actual) or None,
    )  # fmt: skip
    return notebook.row(notebook.add(kind, **fields))


@command.command()
@on_program
def edit(
    call: Call,
    number: Number,
    text: Text = None,
    progress: Annotated[Progress | None, Option(case_sensitive=False, help="Of a goal, a task or a gap.")] = None,
    subject: Subject = None,
    predicate: Predicate = None,
    value: Value = None,
    parent: Parent = None,
    confidence: Confidence = None,
    priority: Priority = None,
    supporting: Supporting = None,
    opposing: Opposing = None,
) -> Any:
    """Change an entry. From then on the assistant cannot."""
    fields = _given(
        text=text, progress=progress, subject=subject, predicate=predicate, value=value, parent=parent,
        confidence=confidence, priority=priority, supporting=supporting, opposing=opposing,
    )  # fmt: skip
    if not fields:
        raise InputError("Say what to change: give the new text, or an option such as --progress done.")
    notebook = _open(call)
    return notebook.row(notebook.update(number, **fields))


def _judge(call: Call, numbers: list[int], status: str, reason: str = "") -> Any:
    notebook = _open(call)
    with notebook.store.transaction():
        return [notebook.row(notebook.judge(number, status, reason), brief=True) for number in numbers]


@command.command()
@on_program
def verify(call: Call, numbers: Numbers) -> Any:
    """Say that entries hold for the code as it is now."""
    return _judge(call, numbers, "verified")


@command.command()
@on_program
def reject(
    call: Call, numbers: Numbers, reason: Annotated[str, Option(help="Why. The assistant reads it.")] = ""
) -> Any:
    """Say that entries are wrong. They stay, so that the mistake is not made again."""
    return _judge(call, numbers, "rejected", reason)


@command.command()
@on_program
def reopen(call: Call, numbers: Numbers) -> Any:
    """Make entries drafts again."""
    return _judge(call, numbers, "draft")


@command.command()
@on_program
def remove(call: Call, numbers: Numbers) -> Any:
    """Remove entries. `restore` brings them back."""
    notebook = _open(call)
    with notebook.store.transaction():
        for number in dict.fromkeys(numbers):
            notebook.remove(number)
    return {"removed": numbers}


@command.command()
@on_program
def restore(call: Call, numbers: Numbers) -> Any:
    """Bring back entries that were removed."""
    notebook = _open(call)
    with notebook.store.transaction():
        return [notebook.row(notebook.restore(number), brief=True) for number in numbers]


@command.command()
@on_program
def briefing(call: Call, as_json: Json = False) -> Any:
    """Where the work stands."""
    from dragoman.evidence import context

    text = context.briefing(call.workspace)
    return {"briefing": text} if as_json else text or "The notebook is empty."


@command.command()
@on_program
def export(
    call: Call,
    output: Annotated[Path | None, Option("--output", "-o", help="A .md, .csv, .json or .jsonl file.")] = None,
) -> Any:
    """Write the notebook to a file, or print it as Markdown."""
    from dragoman.evidence.document import as_markdown, export_notebook

    return export_notebook(_open(call), output) if output else as_markdown(_open(call))


@command.command()
@on_program
def publish(call: Call) -> Any:
    """Save the notebook in the program, with a bookmark at each finding, so that it travels with the project."""
    from dragoman.evidence.publish import publish

    return publish(call.workspace, call.task)
