"""Writes the notebook. What the analyst wrote or judged, nobody else can change."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from dragoman.citations import BRACKET, Citation, find_citations, in_bracket
from dragoman.errors import InputError
from dragoman.evidence.entries import ANALYST, FROM_OTHERS, HAS_PROGRESS, PROGRESS, STATUSES, SUBJECT, Entries, Entry
from dragoman.evidence.places import Cited, ProgramFrame
from dragoman.evidence.publish import open_scope
from dragoman.evidence.values import canonical, from_typed
from dragoman.facts.targets import Ambiguous
from dragoman.store.base import now, row_id
from dragoman.text import one_line, visible
from dragoman.workspace.base import Workspace

LONGEST_TEXT = 20_000
_LONGEST_FIELD = 2_000
_PARENTS = {"goal": (), "task": ("goal",)}  # the other kinds are outcomes of a goal or a task
_ADDRESS_LIKE = re.compile(r"\[.*\]|(\w+:)?0x[0-9a-f]+", re.I)


class Fields(TypedDict, total=False):
    """What a writer gives. Addresses and names are as people type them."""

    text: str
    subject: str
    predicate: str
    value: Any
    confidence: float | None
    priority: int
    progress: str
    parent: int | None
    supporting: Sequence[str]  # beside what the text cites: targets, or the ids of imported evidence
    opposing: Sequence[str]
    details: dict[str, Any]


class Notebook(Entries):
    def __init__(self, workspace: Workspace, author: str = ANALYST, chat: int | None = None) -> None:
        super().__init__(open_scope(workspace))
        self.workspace = workspace
        self.author = author
        self.chat = chat

    @property
    def program(self) -> ProgramFrame:
        assert self.scope.program
        return self.scope.program

    def add(self, kind: str = "finding", **fields: Unpack[Fields]) -> Entry:
        """Returns the entry that is there already if it says the same, so that a rejection stands."""
        self.scope.register()
        with self.store.transaction():
            columns, links = self._columns(kind, fields)
            if not columns.get("text") and not columns.get("predicate"):
                raise InputError("An entry needs `text`, or a `subject` with a `predicate` and a `value`.")
            twins = self.select(
                f"{SUBJECT} = ? AND kind = ? AND predicate = ? AND value IS ? AND folded(text) = ? AND parent IS ?",
                columns.get("place") or columns.get("subject", ""), kind, columns.get("predicate", ""),
                columns.get("value"), columns.get("text", "").casefold(), columns.get("parent"),
            )  # fmt: skip
            if twins:
                return twins[0]
            columns = {
                "build": self.scope.id, "kind": kind, "uid": f"{kind}_{os.urandom(12).hex()}", "source": "here",
                "author": self.author, "program": self.scope.file_id, "chat": self.chat, "created": now(),
                "updated": now(), "locked": self.author == ANALYST, "progress": "open" if kind in HAS_PROGRESS else "",
            } | columns  # fmt: skip
            number = self.store.add_row("entries", columns)
            self._link(number, links)
            return self.get(number)

    def update(self, number: int, **fields: Unpack[Fields]) -> Entry:
        with self.store.transaction():
            entry = self._changeable(number)
            columns, links = self._columns(entry.kind, fields, entry)
            if not columns.get("text", entry.text) and not columns.get("predicate", entry.predicate):
                raise InputError("That would leave the entry empty. Remove it instead.")
            self._set(number, **columns)
            self._link(number, links)
            return self.get(number)

    def judge(self, number: int, status: str, reason: str = "", seen: Entry | None = None) -> Entry:
        """Verifying also says that the entry holds for the code as it is now. `seen` is what the analyst read."""
        if self.author != ANALYST:
            raise InputError("Only the analyst verifies or rejects an entry.")
        if status not in STATUSES:
            raise InputError(f"A status is one of {', '.join(STATUSES)}.")
        with self.store.transaction():
            entry = self.get(number)
            if seen and self.statement(seen) != self.statement(entry):
                raise InputError(f"Entry {number} has just been changed. Read it again before you judge it.")
            self._set(number, status=status, reason=_clean(reason, "reason"))
            if status == "verified":
                self._set(number, recheck="")
                cited = self.citations(entry) or ([("about", Cited("", entry.place))] if entry.place else [])
                for stance, old in cited:
                    address = self.program.address(old.place)
                    new = old._replace(fingerprint="") if address is None else self.program.cite_address(address)
                    kind = new.kind or "address"
                    self.store.insert("citations", [(number, stance, old.place, kind, new.fingerprint)])
            return self.get(number)

    def remove(self, number: int) -> None:
        """It can be restored. What stood under it stays, on its own."""
        with self.store.transaction():
            self._changeable(number)
            if self.author != ANALYST and self.count("parent = ? AND locked", number):
                raise InputError(f"The analyst has worked under entry {number}, so only the analyst can remove it.")
            self._set(number, deleted=True)

    def restore(self, number: int) -> Entry:
        self.store.execute("UPDATE entries SET deleted = 0 WHERE id = ? AND build = ?", (row_id(number), self.scope.id))
        return self.get(number)

    def _changeable(self, number: int) -> Entry:
        entry = self.get(number)
        if self.author != ANALYST and (entry.locked or entry.source in FROM_OTHERS):
            whose = "the analyst has written or judged" if entry.locked else "somebody else wrote"
            raise InputError(f"Entry {number} is one that {whose}, so you cannot change it. Add your own beside it.")
        return entry

    def _set(self, number: int, **columns: Any) -> None:
        columns |= {"updated": now()} | ({"locked": True} if self.author == ANALYST else {})
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.store.execute(f"UPDATE entries SET {assignments} WHERE id = ?", [*columns.values(), number])

    def _columns(
        self, kind: str, fields: Fields, old: Entry | None = None
    ) -> tuple[dict[str, Any], dict[str, list[Cited | str]]]:
        """The columns to write, and for each stance that changes, what is cited with it."""
        columns: dict[str, Any] = {}
        links: dict[str, list[Cited | str]] = {}
        if "text" in fields or "supporting" in fields:
            text = fields["text"] if "text" in fields else self.program.text_outward(old.text if old else "")
            further = [self._evidence(typed) for typed in fields.get("supporting", ())]
            columns["text"], cited = self._with_citations(_clean(text, "text", LONGEST_TEXT))
            # What supports an entry is always in its text, so that editing the text edits the evidence.
            unnamed = [item for item in dict.fromkeys(further) if isinstance(item, Cited) and item not in cited]
            columns["text"] = " ".join([columns["text"], *(item.bracket for item in unnamed)]).strip()
            links["supports"] = [*cited, *further]
        if "opposing" in fields:
            links["opposes"] = [self._evidence(typed) for typed in fields["opposing"]]
        if "subject" in fields:
            about = self._subject(_clean(fields["subject"], "subject"))
            links["about"] = [about] if isinstance(about, Cited) else []
            columns["subject"], columns["place"] = (
                (about.key, about.place) if isinstance(about, Cited) else (about, None)
            )
        if "predicate" in fields:
            columns["predicate"] = "_".join(_clean(fields["predicate"], "predicate").lower().split())
        if "value" in fields:
            value = fields["value"]
            columns["value"] = None if value in (None, "") else _clean(canonical(from_typed(value)), "value")
        _check_claim(kind, (old._asdict() if old else {}) | columns)
        if "details" in fields:
            merged = (json.loads(old.details) if old else {}) | fields["details"]
            columns["details"] = _clean(json.dumps(merged, ensure_ascii=False), "details", LONGEST_TEXT)
        if "parent" in fields:
            columns["parent"] = self._parent(kind, fields["parent"])
        return columns | _ranks(kind, fields), links

    def _with_citations(self, text: str) -> tuple[str, list[Cited]]:
        """The text with each citation in its stored form, which follows renames and rebases."""
        cited: dict[Citation, Cited] = {}
        for citation in find_citations(text):
            try:
                cited[citation] = self.program.cite(citation.target, citation.kind)
            except InputError as error:
                raise InputError(f"[{one_line(citation.ref, 80)}] cannot be cited. {error}") from None
        stored = BRACKET.sub(lambda match: " ".join(cited[part].bracket for part in in_bracket(match[1])), text)
        return stored, list(cited.values())

    def _subject(self, typed: str) -> Cited | str:
        """Something in the program, or else a topic such as "the wire format"."""
        try:
            return self.program.cite(re.sub("^(fn|str|addr):(?!:)", "", typed)) if typed else ""
        except InputError as error:
            if _ADDRESS_LIKE.fullmatch(typed) or isinstance(error, Ambiguous):
                raise
            return typed

    def _evidence(self, typed: str) -> Cited | str:
        sql = "SELECT evidence_id FROM evidence WHERE build = ? AND evidence_id = ?"
        return self.store.value(sql, (self.scope.id, typed.strip())) or self.program.cite(typed)

    def _parent(self, kind: str, number: int | None) -> int | None:
        if number and self.get(number).kind not in (allowed := _PARENTS.get(kind, ("goal", "task"))):
            where = f"under a {' or a '.join(allowed)}" if allowed else "on its own"
            raise InputError(f"Entry {number} is a {self.get(number).kind}, and a {kind} stands {where}.")
        return number or None

    def _link(self, number: int, links: dict[str, list[Cited | str]]) -> None:
        """A citation that stays keeps its fingerprint: rewording an entry does not check it again."""
        for stance, items in links.items():
            cited = [item for item in items if isinstance(item, Cited)]
            self.store.execute(
                """DELETE FROM citations WHERE entry = ? AND stance = ?
                   AND place NOT IN (SELECT value FROM json_each(?))""",
                (number, stance, json.dumps([item.place for item in cited])),
            )
            if stance == "opposes":  # imported support stays, since an edit of the text does not repeat it
                self.store.execute("DELETE FROM entry_evidence WHERE entry = ? AND stance = ?", (number, stance))
            rows = [(number, stance, item.place, item.kind, item.fingerprint) for item in cited]
            self.store.connection.executemany("INSERT OR IGNORE INTO citations VALUES (?, ?, ?, ?, ?)", rows)
            self.store.insert("entry_evidence", [(number, item, stance) for item in items if isinstance(item, str)])


def _clean(text: str, name: str, longest: int = _LONGEST_FIELD) -> str:
    if len(text) > longest:
        raise InputError(f"`{name}` has {len(text):,} characters, and the limit is {longest:,}. Split the entry.")
    return visible(text.replace("\r\n", "\n").strip())


def _check_claim(kind: str, columns: dict[str, Any]) -> None:
    predicate, value = columns.get("predicate"), columns.get("value")
    if (predicate or value) and not (kind == "finding" and predicate and value and columns.get("subject")):
        raise InputError("`subject`, `predicate` and `value` go together, in a finding. Give all three, or `text`.")


def _ranks(kind: str, fields: Fields) -> dict[str, Any]:
    if "progress" in fields and (kind not in HAS_PROGRESS or fields["progress"] not in PROGRESS):
        raise InputError(f"A goal, a task or a gap has a progress, which is one of {', '.join(PROGRESS)}.")
    if not 0 <= (fields.get("confidence") or 0) <= 1:
        raise InputError("`confidence` lies from 0 to 1.")
    if not 0 <= fields.get("priority", 0) <= 4:
        raise InputError("`priority` lies from 0, the most urgent, to 4.")
    return {name: value for name, value in fields.items() if name in ("progress", "confidence", "priority")}
