"""What the Notebook view shows, as plain data. It needs no Java, so it is made off the Swing thread."""

import json
from typing import Any, NamedTuple

from dragoman.evidence import context, knowledge
from dragoman.evidence.document import markdown_text
from dragoman.evidence.entries import UNFINISHED, Entry, grounds
from dragoman.evidence.notebook import Notebook
from dragoman.evidence.questions import Asked
from dragoman.task import Task
from dragoman.text import counted, one_line
from dragoman.ui.markdown import Block, blocks

# Each filter's label, and the kind and status that it keeps.
FILTERS = {
    "All entries": ("", ""),
    "Drafts": ("finding", "draft"),
    "Verified": ("", "verified"),
    "Goals": ("goal", ""),
    "Gaps": ("gap", ""),
    "Failed attempts": ("attempt", ""),
    "Rejected": ("", "rejected"),
}
_STANDINGS = {"proof": "Proof", "contradiction": "Contradictions", "inference": "Inference", "rejected": "Rejected"}
_MOST_LINKED = 12


class Heading(NamedTuple):
    text: str
    tone: str = "muted"


class Text(NamedTuple):
    blocks: list[Block]


class Card(NamedTuple):
    entry: Entry
    blocks: list[Block]
    origin: str
    warnings: list[str]
    location: int | None
    chat: int | None  # the chat of this program that it came from
    depth: int
    typed: dict[str, str]  # its fields as the analyst would type them


Item = Heading | Text | Card


class Page(NamedTuple):
    items: list[Item]
    has_more: bool
    open_count: int  # contradictions and gaps
    notes: list[str]


class Reader:
    def __init__(self, notebook: Notebook, task: Task, most: int) -> None:
        self._notebook, self._task, self._most = notebook, task, most
        self._facts = notebook.workspace.facts

    def _page(self, items: list[Item], has_more: bool = False) -> Page:
        notebook = self._notebook
        still_open = notebook.count(f"kind = 'gap' AND {UNFINISHED}") + len(notebook.contradictions(100))
        return Page(items, has_more, still_open, notebook.scope.notes)

    def _text(self, markdown: str) -> Text:
        return Text(blocks(markdown, self._facts))

    def _card(self, entry: Entry, depth: int = 0, *, with_rivals: bool = True) -> Card:
        self._task.check()
        notebook = self._notebook
        further = [row for row in notebook.evidence(entry) if "summary" in row or row["stance"] == "opposes"]
        said = [*notebook.statement(entry).splitlines(), *(grounds(row | {"name": ""}) for row in further[:5])]
        warnings = [f"Check again: {changes}." for changes in [notebook.changes(entry, named=True)] if changes]
        if with_rivals and (rivals := notebook.rivals(entry, 5)):
            warnings.append(f"Contradicts {', '.join(f'#{rival.id}' for rival in rivals)}.")
        value = json.loads(entry.value) if entry.value else ""
        typed = {
            "text": notebook.program.text_outward(entry.text),
            "subject": notebook.program.as_typed(entry.place) if entry.place else entry.subject,
            "predicate": entry.predicate,
            "value": value if isinstance(value, str) else entry.value or "",
        }
        return Card(
            entry, self._text("\n".join(markdown_text(line.strip()) for line in said)).blocks, notebook.origin(entry),
            warnings, notebook.location(entry), entry.chat if entry.program == notebook.scope.file_id else None, depth,
            typed,
        )  # fmt: skip

    def entries(self, text: str, shown: str) -> Page:
        """With no search, what stands under a goal is shown there."""
        notebook = self._notebook
        is_tree = not text.strip() and shown in ("All entries", "Goals")
        if is_tree:
            on_its_own = "NOT EXISTS (SELECT 1 FROM entries AS p WHERE p.id = entries.parent AND NOT p.deleted)"
            found = notebook.select(f"? IN ('', kind) AND ({on_its_own})", FILTERS[shown][0], limit=self._most + 1)
        else:
            found = notebook.search(text, *FILTERS[shown], limit=self._most + 1)
        items: list[Item] = []
        waiting = [(entry, 0) for entry in reversed(found)]
        while waiting and len(items) < self._most:
            entry, depth = waiting.pop()
            items.append(self._card(entry, depth))
            if is_tree and entry.kind in ("goal", "task"):
                under = notebook.select("parent = ?", entry.id, order="id", limit=self._most)
                waiting += [(child, depth + 1) for child in reversed(under)]
        if not items and notebook.count():
            return self._page([Heading("No entry matches.")])
        empty = (
            "Findings kept here outlast chats, and the assistant reads them before it answers. Add one, or ask the "
            "assistant to note what it finds. Only you can mark one as verified."
        )
        return self._page(items or [self._text(empty)], bool(waiting))

    def still_open(self) -> Page:
        notebook, items = self._notebook, list[Item]()
        for group in notebook.contradictions(self._most):
            subject = notebook.program.name(group[0].place or "") or notebook.subject(group[0])
            items.append(Heading(f"Contradiction: {group[0].predicate} of {subject}", "warning"))
            items += [self._card(entry, with_rivals=False) for entry in group[:10]]
        sections = {
            "Gaps": notebook.select(f"kind = 'gap' AND {UNFINISHED}", order="priority, id", limit=self._most + 1),
            "To check again": notebook.stale()[: self._most + 1],
            "Tasks": notebook.select(f"kind = 'task' AND {UNFINISHED}", order="priority, id", limit=self._most + 1),
        }
        for heading, entries in sections.items():
            items += [Heading(heading), *map(self._card, entries)] if entries else []
        nothing = Heading("There are no contradictions, gaps or open tasks, and no cited code has changed.")
        return self._page(items[: self._most] or [nothing], len(items) > self._most)

    def briefing(self) -> Page:
        return self._page([self._text(context.briefing(self._notebook.workspace) or "The notebook is empty.")])

    def dossier(self, address: int | None) -> Page:
        facts, notebook = self._facts, self._notebook
        subject = address is not None and (facts.function_containing(address) or facts.global_containing(address))
        if not subject:
            return self._page([Heading("Put the cursor in a function to see what is known about it.")])
        shown = facts.addresses.format(subject.address)
        found = knowledge.explain(Asked(notebook.scope, self._task, max(self._most, 200)), shown)
        entity = found["entity"]
        declared = "" if entity.get("signature", "").startswith("undefined ") else entity.get("signature", "")
        title = f"### {markdown_text(one_line(entity['name'], 80))}\n{markdown_text(one_line(declared, 400))}"
        items: list[Item] = [self._text(title)]

        def section(heading: str, parts: list[Any]) -> None:
            items.extend([Heading(heading), *parts] if parts else [])

        def cards(rows: list[dict[str, Any]]) -> list[Card]:
            return [self._card(notebook.get(row["id"])) for row in rows[: self._most]]

        def bullets(lines: list[str]) -> list[Text]:
            return [self._text("\n".join(f"- {markdown_text(one_line(line, 300))}" for line in lines[:20]))] * bool(
                lines
            )

        for standing, heading in _STANDINGS.items():
            section(heading, cards([row for row in found["claims"] if row["standing"] == standing]))
        section("Imported evidence", bullets([f"{row['summary']} ({row['source']})" for row in found["evidence"]]))
        hits = [f"{row['scenario']}: {counted(row['events'], 'event')}" for row in found["runtime"]]
        section("Reached in captures", bullets(hits))
        section("Tried and failed", cards(found["attempts"]))
        lacking = [self._text(f"Still missing: {'; '.join(found['missing'])}.")] if found["missing"] else []
        section("Unknown", [*cards(found["gaps"]), *lacking])
        for name, heading in (
            ("callers", "Called by"),
            ("callees", "Calls"),
            ("referenced_by", "Used by"),
            ("references", "Uses"),
        ):
            section(heading, [self._text(_links(found[name]))] if found[name] else [])
        return self._page(items)


def _links(rows: list[dict[str, Any]]) -> str:
    def link(row: dict[str, Any]) -> str:
        if not row["address"]:
            return f"[import:{row['name']}]" if row["kind"] == "import" else row["name"] or row["stable_key"]
        return f"[{row['kind'] if row['kind'] in ('function', 'string') else 'data'}:{row['address']}]"

    links = list(dict.fromkeys(map(link, rows)))
    more = f" and {len(links) - _MOST_LINKED:,} more" if len(links) > _MOST_LINKED else ""
    return markdown_text(one_line(", ".join(links[:_MOST_LINKED]) + more))
