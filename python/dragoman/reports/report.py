"""The report: what a program is, where to look first, and what has been found and changed."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from dragoman import __version__
from dragoman.analysis.triage import triage
from dragoman.edits import log
from dragoman.evidence.document import as_markdown
from dragoman.evidence.entries import Entries
from dragoman.evidence.publish import open_scope
from dragoman.files import write_text
from dragoman.query.indexes import index_rows
from dragoman.reports import calls, pages
from dragoman.reports.graph import Graph
from dragoman.reports.pages import Block, Heading, Item, Prose, Section, Table
from dragoman.text import counted
from dragoman.tools.call import Call

_MOST_RANKED = 25
_MOST_DIAGRAMS = 3
_MOST_NODES = 30
_FACTS = {"format": "Format", "language": "Processor", "compiler": "Compiler", "image_base": "Image base"}
_FACTS |= {"functions": "Functions", "imports": "Imports", "exports": "Exports", "strings": "Strings"}
_FACTS |= {"libraries": "Libraries", "sha256": "SHA-256"}
_OVERVIEW_TABLES = {
    "mitigations": "Mitigations",
    "capabilities": "Imports by capability",
    "crypto": "Cryptographic constants",
    "indicators": "Indicators",
    "sections": "Sections",
}


def export_report(call: Call, output: Path) -> dict[str, Any]:
    """Markdown for a name that ends in .md, and otherwise one HTML file that loads nothing."""
    workspace, scope = call.workspace, open_scope(call.workspace)
    found = triage(workspace, call.task)
    call.task.progress("Writing the report")
    notebook = as_markdown(Entries(scope), level=2).split("\n\n", 2)[-1]  # without its own title and hash
    sections = [
        Section("Overview", list(_overview(found["overview"]))),
        Section("Where to look first", list(_ranking(found))),
        Section("Notebook", [Prose(notebook)]),
        Section("Diagrams", list(_diagrams(call, found)) or ["The program has no calls to draw."]),
        Section("Indexes", list(_indexes(call))),
        Section("Edit log", list(_edits(call))),
    ]
    about = workspace.facts.about
    byline = (
        f"Made on {date.today()} by Dragoman {__version__} with Ghidra {about['ghidra']}, without running the program."
    )
    is_markdown = output.suffix.lower() in (".md", ".markdown")
    write = pages.as_markdown if is_markdown else pages.as_html
    write_text(output, write(about["name"], byline, [section for section in sections if section.blocks]))
    form = "markdown" if is_markdown else "html"
    return {"file": str(output), "format": form, "bytes": output.stat().st_size, "notes": workspace.notes()}


def _overview(overview: dict[str, Any]) -> Iterator[Block]:
    yield Table([{"property": label, "value": overview[key]} for key, label in _FACTS.items() if overview[key] != []])
    yield from (f"{kind['kind']}: {kind['evidence']}. {kind['limits']}" for kind in overview["kind"])
    yield from (f"A sign of packing: {sign}" for sign in overview["packing"])
    for key, title in _OVERVIEW_TABLES.items():
        if overview[key]:
            yield from (Heading(title), Table(overview[key], folded=key == "sections"))


def _ranking(found: dict[str, Any]) -> Iterator[Block]:
    ranking, bands = found["ranking"], ", ".join(f"{count:,} {band}" for band, count in found["bands"].items())
    shown = f" The first {_MOST_RANKED} follow, and the triage command lists all." if ranking[_MOST_RANKED:] else ""
    coverage = f"Coverage is {found['coverage']['score']:.0%}."
    yield f"{counted(len(ranking), 'function')} with signals: {bands}. {coverage}{shown}"
    yield from found["notes"]
    for row in ranking[:_MOST_RANKED]:
        signals = [{key: signal[key] for key in ("site", "weight", "category", "detail")} for signal in row["signals"]]
        summary = f"score {row['score']:g}, confidence {row['confidence']:.0%}"
        yield Item(row["address"], row["name"], row["band"], summary, Table(signals), is_open=row["rank"] <= 5)


def _diagrams(call: Call, found: dict[str, Any]) -> Iterator[Graph]:
    workspace, task, parse = call.workspace, call.task, call.workspace.facts.addresses.parse
    graphs = []
    if (start := _start(call, found["overview"])) is not None:
        graphs.append(calls.around(workspace, start, 0, 3, _MOST_NODES, task, imports=False))
        graphs[0].title = f"Calls from {workspace.facts.name_at(start)}"
    for row in found["ranking"][:_MOST_DIAGRAMS]:
        if function := workspace.facts.function_at(parse(row["address"]) or 0):  # Ghidra may have made none there
            graphs.append(calls.around(workspace, function.address, 2, 1, _MOST_NODES, task))
    yield from (graph for graph in graphs if graph.edges)
    maps = (calls.code_map(workspace, index, _MOST_NODES, task) for index in workspace.store.indexes.all())
    yield from (graph for graph in maps if graph.nodes)


def _start(call: Call, overview: dict[str, Any]) -> int | None:
    """main, or else whichever calls the most of the entry points and the functions that they hand to the C library."""
    facts = call.workspace.facts
    candidates = facts.column("SELECT address FROM functions WHERE name IN ('main', '_main') AND library IS NULL")
    for entry in [] if candidates else [facts.addresses.parse(row["address"]) for row in overview["entry_points"]]:
        handed = "SELECT target FROM uses JOIN functions ON address = target WHERE function = ?"
        candidates += [entry, *facts.column(handed, (entry,))]
    calling = "SELECT count(DISTINCT callee) FROM calls WHERE caller = ?"
    return max(candidates, key=lambda address: facts.value(calling, (address,)), default=None)


def _indexes(call: Call) -> Iterator[Block]:
    for index in call.workspace.store.indexes.all():
        rows = [{key: value for key, value in row.items() if key != "id"} for row in index_rows(call.workspace, index)]
        yield from (Heading(index.name), Table(rows) if rows else "It is empty.")


def _edits(call: Call) -> Iterator[Block]:
    rows: list[Any] = log.rows(call.workspace, call.workspace.store.edits.all())
    columns = ("id", "status", "address", "title", "before", "after", "author")
    yield (
        Table([{key: row[key] for key in columns} for row in rows], most=None) if rows else "No edit has been proposed."
    )
