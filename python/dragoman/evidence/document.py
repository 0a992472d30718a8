"""The notebook as a file for people: Markdown, CSV or JSON."""

import json
import re
from pathlib import Path
from typing import Any

from dragoman.citations import KINDS
from dragoman.errors import InputError
from dragoman.evidence.entries import Entries, Entry, grounds
from dragoman.files import write_text
from dragoman.text import as_markdown as plain_markdown

_ESCAPED_CITATION = re.compile(rf"\\\[((?:{'|'.join(KINDS)}):(?:[\w:.@?]|\\[_$])+)\\\](?![(:]|\\\[)")
_SECTIONS = {"goal": "Goals", "task": "Tasks", "finding": "Findings", "gap": "Gaps", "attempt": "Failed attempts"}


def markdown_text(text: str) -> str:
    """One line that stays text in Markdown, apart from its citations."""
    return _ESCAPED_CITATION.sub(r"[\1]", plain_markdown(text.strip()))


def as_markdown(entries: Entries, level: int = 1) -> str:
    """`level` is that of the title, for a report that holds the notebook as one section."""
    everything = entries.select(order="id")
    numbers = {entry.id for entry in everything}
    under: dict[int | None, list[Entry]] = {}
    for entry in everything:
        under.setdefault(entry.parent if entry.parent in numbers else None, []).append(entry)

    def item(entry: Entry, indent: str) -> list[str]:
        labels = [entry.kind if indent else "", entry.progress, entries.origin(entry), entry.created[:10]]
        said = [line.strip() for line in entries.statement(entry).splitlines() if line.strip()]
        said += [f"Reason: {entry.reason}"] if entry.reason else []
        said += [f"Check again: {changes}."] if (changes := entries.changes(entry)) else []
        said += [f"Contradicts #{rival.id}." for rival in entries.rivals(entry)]
        said += map(grounds, entries.evidence(entry))
        head = f"{indent}- **#{entry.id}, {entry.status}** ({markdown_text(', '.join(filter(None, labels)))})"
        lines = [head, *(f"{indent}  {markdown_text(line)}" for line in said)]
        inner = [line for child in under.get(entry.id, ()) for line in item(child, indent + "  ")]
        return ["  \n".join(lines), *inner]

    scope = entries.scope
    lines = [f"{'#' * level} Notebook of {markdown_text(scope.label)}", "", f"SHA-256: {scope.sha256}"]
    for kind, heading in _SECTIONS.items():
        if items := [line for entry in under.get(None, ()) if entry.kind == kind for line in item(entry, "")]:
            lines += ["", f"{'#' * (level + 1)} {heading}", "", *items]
    return "\n".join(lines if everything else [*lines, "", "It has no entries."]) + "\n"


def export_notebook(entries: Entries, output: Path) -> dict[str, Any]:
    """The format follows the file's ending."""
    from dragoman.evidence.export import export_target, notebook_records
    from dragoman.spreadsheet import write_csv

    output = export_target(output, entries.scope.sha256)
    ending, chosen = output.suffix.lower(), entries.select(order="id")
    if ending == ".csv":
        rows = map(entries.row, chosen)
        write_csv(output, [row | {"evidence": " ".join(part["ref"] for part in row["evidence"])} for row in rows])
        return {"file": str(output), "entries": len(chosen)}
    if ending == ".json":
        text = json.dumps([entries.row(entry) for entry in chosen], indent=1) + "\n"
    elif ending == ".jsonl":
        text = "".join(json.dumps(record) + "\n" for record in notebook_records(entries, chosen, "an analyst"))
    elif ending in (".md", ".markdown", ".txt"):
        text = as_markdown(entries)
    else:
        raise InputError(f"The ending of {output.name} names no format. Use .md, .csv, .json or .jsonl.")
    write_text(output, text)
    return {"file": str(output), "entries": len(chosen)}
