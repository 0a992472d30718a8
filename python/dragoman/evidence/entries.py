"""Reads a build's notebook entries."""

import json
import re
from typing import Any, NamedTuple

from dragoman.addresses import unsigned
from dragoman.errors import InputError
from dragoman.evidence.frames import CITED
from dragoman.evidence.places import Cited
from dragoman.evidence.scope import Scope
from dragoman.evidence.store import EvidenceStore
from dragoman.store.base import row_id

Row = dict[str, Any]

KINDS = ("finding", "goal", "task", "gap", "attempt")
STATUSES = ("draft", "verified", "rejected")
PROGRESS = ("open", "active", "blocked", "done", "dropped")
HAS_PROGRESS = ("goal", "task", "gap")
ANALYST = "analyst"
# The sources of entries that were not written on this machine.
FROM_OTHERS = {"import": "imported from", "program": "published in the program by", "archive": "restored, from"}

SUBJECT = "coalesce(place, subject)"  # as the index has it
STANDING = "status != 'rejected'"
UNFINISHED = f"progress IN ('open', 'active', 'blocked') AND {STANDING}"
SEARCHED = "folded(text || ' ' || subject || ' ' || predicate || ' ' || coalesce(value, '') || ' ' || details)"
_MOST_WORDS = 32
_STANCES = {"supports": "For", "opposes": "Against"}


class Entry(NamedTuple):
    """A row of `entries`, with addresses as they are stored."""

    id: int
    build: int
    kind: str
    uid: str
    parent: int | None
    text: str
    subject: str
    place: str | None
    predicate: str
    value: str | None  # as JSON
    confidence: float | None
    priority: int
    status: str
    asserted: str
    reason: str
    progress: str
    author: str
    source: str
    program: str | None
    chat: int | None
    locked: bool
    recheck: str
    deleted: bool
    created: str
    updated: str
    details: str


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w+", text.casefold())))[:_MOST_WORDS]


def grounds(evidence: Row) -> str:
    """A row of `Entries.evidence`, as a line."""
    said = evidence.get("summary") or f"[{evidence['ref']}] {evidence.get('name', '')}"
    stance = evidence["stance"]  # an exporter may have a word of its own
    return f"{_STANCES.get(stance, stance.capitalize())}: {said}".strip()


def replace_citations(store: EvidenceStore, entry: int, citations: list[tuple[str, Cited]]) -> None:
    store.execute("DELETE FROM citations WHERE entry = ?", (entry,))
    store.insert("citations", [(entry, stance, it.place, it.kind, it.fingerprint) for stance, it in citations])


class Entries:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.store = scope.store

    def select(self, where: str = "1", *parameters: Any, order: str = "id DESC", limit: int = -1) -> list[Entry]:
        sql = f"SELECT * FROM entries WHERE build = ? AND NOT deleted AND ({where}) ORDER BY {order} LIMIT ?"
        return [Entry(*row) for row in self.store.rows(sql, (self.scope.id, *parameters, limit))]

    def count(self, where: str = "1", *parameters: Any) -> int:
        sql = f"SELECT count(*) FROM entries WHERE build = ? AND NOT deleted AND ({where})"
        return self.store.value(sql, (self.scope.id, *parameters))

    def get(self, number: int) -> Entry:
        if found := self.select("id = ?", row_id(number)):
            return found[0]
        raise InputError(f"There is no entry {number} in this notebook. Search it for the number.")

    def about(self, places: list[str], limit: int = -1, kind: str = "") -> list[Entry]:
        """The entries whose subject is one of these places or keys, or that cite one."""
        among = "IN (SELECT value FROM json_each(?))"
        ids = f"""SELECT id FROM entries WHERE build = ? AND {SUBJECT} {among}
                  UNION SELECT entry FROM citations WHERE place {among}"""
        wanted = json.dumps(places)
        return self.select(f"id IN ({ids}) AND ? IN ('', kind)", self.scope.id, wanted, wanted, kind, limit=limit)

    def places_within(self, address: int) -> list[str]:
        """An address's place; in a function, also the function's and those of its instructions that are cited."""
        program = self.scope.program
        assert program
        function = program.facts.function_containing(address)
        if function is None:
            return [program.place(address)]
        inner = self.store.column(
            """SELECT DISTINCT c.place FROM citations AS c CROSS JOIN entries AS e ON e.id = c.entry
               WHERE c.kind = 'address' AND e.build = ?""",
            (self.scope.id,),
        )
        holders = {place: program.facts.function_containing(program.address(place) or 0) for place in inner}
        return [program.place(function.address), *(place for place, holder in holders.items() if holder == function)]

    def places_named(self, word: str) -> list[str]:
        """So that an entry is found by the name that its function has now."""
        program, frame = self.scope.program, self.scope.frame
        sql = "SELECT address FROM entities WHERE build = ? AND name = ? COLLATE NOCASE AND address IS NOT NULL LIMIT 8"
        places = [hex(unsigned(address)) for address in self.store.column(sql, (self.scope.id, word))]
        if program is None:
            return [*places, frame.key_inward(word)]
        sql = "SELECT address FROM functions WHERE name = ?1 UNION SELECT address FROM symbols WHERE name = ?1 LIMIT 8"
        typed = program.facts.addresses.parse(word) if len(word) > 4 else None
        found = program.facts.column(sql, (word,)) + ([] if typed is None else [typed])
        return places + [place for address in found for place in self.places_within(address)]

    def search(self, text: str = "", kind: str = "", status: str = "", limit: int = -1) -> list[Entry]:
        """The newest first. Each word is in the entry's text, or names something that it cites."""
        conditions, parameters = ["? IN ('', kind)", "? IN ('', status, progress)"], [kind, status]
        for word in text.split()[:_MOST_WORDS]:
            named = [entry.id for entry in self.about(self.places_named(word))]
            named += [int(word[1:])] if re.fullmatch(r"#[0-9]{1,15}", word) else []
            conditions.append(f"(instr({SEARCHED}, ?) OR id IN (SELECT value FROM json_each(?)))")
            parameters += [word.casefold(), json.dumps(named)]
        return self.select(" AND ".join(conditions), *parameters, limit=limit)

    def citations(self, entry: Entry) -> list[tuple[str, Cited]]:
        """Each with its stance."""
        rows = self.store.rows("SELECT stance, kind, place, fingerprint FROM citations WHERE entry = ?", (entry.id,))
        return [(stance, Cited(*cited)) for stance, *cited in rows]

    def rivals(self, entry: Entry, limit: int = 20) -> list[Entry]:
        """The standing claims that give the same subject and predicate another value."""
        if not entry.predicate or entry.status == "rejected":
            return []
        same = f"{SUBJECT} = ? AND predicate = ? AND meaning(value) != meaning(?) AND {STANDING}"
        return self.select(same, entry.place or entry.subject, entry.predicate, entry.value, order="+id", limit=limit)

    def contradictions(self, limit: int = -1) -> list[list[Entry]]:
        sql = f"""SELECT {SUBJECT}, predicate FROM entries WHERE build = ? AND predicate != '' AND {STANDING}
                  AND NOT deleted GROUP BY 1, 2 HAVING count(DISTINCT meaning(value)) > 1
                  ORDER BY count(*) DESC LIMIT ?"""
        same = f"{SUBJECT} = ? AND predicate = ? AND {STANDING}"
        order = "status = 'verified' DESC, confidence DESC"
        groups = self.store.rows(sql, (self.scope.id, limit))
        return [self.select(same, *group, order=order, limit=50) for group in groups]

    def changes(self, entry: Entry, *, named: bool = False) -> str:
        """Why the entry should be checked again, or nothing. With `named` it has names in place of citations."""
        program = self.scope.program
        if not program or entry.status == "rejected":
            return entry.recheck
        changed = {
            (named and program.name(cited.place)) or program.text_outward(cited.bracket): None
            for _, cited in self.citations(entry)
            if program.has_changed(cited)
        }
        return f"{', '.join(changed)} changed after this was written" if changed else entry.recheck

    def standing(self, entry: Entry) -> str:
        """Proof is what the analyst verified, on code that has not changed since."""
        if entry.status == "rejected":
            return "rejected"
        if entry.status == "verified" and not self.changes(entry):
            return "proof"
        return "contradiction" if self.rivals(entry, 1) else "inference"

    def stale(self) -> list[Entry]:
        doubtful = self.select(f"{STANDING} AND (recheck != '' OR id IN (SELECT entry FROM citations))")
        return [entry for entry in doubtful if self.changes(entry)]

    def location(self, entry: Entry) -> int | None:
        """Where in the program an entry leads: to its subject, or else to the first thing that it cites."""
        program, first = self.scope.program, CITED.search(entry.text)
        place = entry.place or (first and first[2]) or next((cited.place for _, cited in self.citations(entry)), None)
        return program.address(place) if program and place else None

    def subject(self, entry: Entry) -> str:
        """As a citation where it can be one."""
        about = [cited for stance, cited in self.citations(entry) if stance == "about"]
        if about or not entry.place:
            return self.scope.frame.text_outward(about[0].bracket) if about else entry.subject
        kind = "import" if entry.place.startswith("import:") else "address"
        kind = {"fn": "function", "str": "string"}.get(entry.subject.partition(":")[0], kind)
        return self.scope.frame.text_outward(Cited(kind, entry.place).bracket)

    def statement(self, entry: Entry) -> str:
        """All that an entry says, with citations."""
        details = json.loads(entry.details)
        text, subject = self.scope.frame.text_outward(entry.text), self.subject(entry)
        if entry.predicate:
            text = f"{subject} {entry.predicate} = {entry.value}" + (f". {text}" if text else "")
        elif subject and subject not in text:
            text = f"{subject}: {text}"
        for name in ("question", "method", "expected", "actual", "missing", "recommendation"):
            if said := details.get(name):
                said = "; ".join(map(str, said)) if isinstance(said, list) else said
                text += f"{'' if text.endswith(('.', '?', '!')) else '.'} {name.capitalize()}: {said}"
        return text

    def origin(self, entry: Entry) -> str:
        """Who says so."""
        if how := FROM_OTHERS.get(entry.source):
            is_marked = entry.asserted not in ("", "proposed")
            return f"{how} {entry.author}" + (f", marked {entry.asserted} by somebody else" if is_marked else "")
        chat = f" in chat {entry.chat}" if entry.chat and entry.program == self.scope.file_id else ""
        return f"by {entry.author}{chat}" + (", carried from another build" if entry.source == "carry" else "")

    def evidence(self, entry: Entry) -> list[Row]:
        frame, program = self.scope.frame, self.scope.program
        cited = [
            {"stance": stance, "ref": frame.text_outward(item.bracket)[1:-1]}
            | ({"name": program.name(item.place)} if program else {})
            for stance, item in self.citations(entry)
            if stance != "about"
        ]
        sql = """SELECT stance, evidence AS ref, source, summary, confidence FROM entry_evidence
                 JOIN evidence ON build = ? AND evidence_id = evidence WHERE entry = ?"""
        return cited + self.store.records(sql, (entry.build, entry.id))

    def row(self, entry: Entry, *, brief: bool = False) -> Row:
        """For a result. A brief one is for a table, or for a model."""
        changes = self.changes(entry)
        row: Row = {"id": entry.id, "kind": entry.kind, "status": entry.status, "text": self.statement(entry)}
        optional: Row = {
            "progress": entry.progress,
            "origin": self.origin(entry),
            "parent": entry.parent,
            "reason": entry.reason,
            "stale": changes,
            "contradicts": [rival.id for rival in self.rivals(entry)],
        }
        if not brief:
            row |= {"author": entry.author, "evidence": self.evidence(entry)}
            row |= {"predicate": entry.predicate, "object": json.loads(entry.value)} if entry.value else {}
            optional |= {
                "subject": self.scope.frame.key_outward(entry.subject),
                "asserted": entry.asserted,
                "confidence": entry.confidence,
                "priority": entry.priority if entry.kind in HAS_PROGRESS else None,
                "chat": entry.chat if entry.program == self.scope.file_id else None,
                "created": entry.created,
                "updated": entry.updated,
            }
        return row | {name: value for name, value in optional.items() if value not in (None, "", [])}
