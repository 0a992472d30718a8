"""Every kind of search, with rows of one shape."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve_function
from dragoman.search import exact, meaning, memory
from dragoman.task import Task
from dragoman.text import did_you_mean, one_line
from dragoman.workspace.base import Workspace

MOST_ROWS = 1_000_000
_MOST_BYTE_MATCHES = 100_000
_SCOPE_SPELLINGS = {"pseudo-c": "code", "pseudocode": "code", "c": "code", "symbols": "names", "symbol": "names"}


def search(workspace: Workspace, text: str, mode: str, scopes: Sequence[str], limit: int, task: Task) -> dict[str, Any]:
    facts, text = workspace.facts, text.removeprefix("\ufeff").rstrip("\r\n")
    if not text or (mode not in ("literal", "regex") and text.isspace()):
        raise InputError("There is nothing to search for. Give some text.")
    chosen = _scopes(scopes)
    if mode in ("literal", "regex"):
        matcher = exact.literal(text) if mode == "literal" else exact.regex(text, task)
        notes = workspace.need_all_details(task) if "code" in chosen else []
        rows, total = exact.find(facts, matcher, chosen, limit, task)
    elif chosen != exact.SCOPES and chosen != ("code",):
        raise InputError("A scope narrows a literal or regex search only. Leave it out, or choose one of those modes.")
    elif mode == "bytes":
        rows, total, notes = _by_bytes(facts, text, limit, task)
    else:
        if mode == "meaning":
            hits, notes = meaning.by_meaning(workspace, text, limit, task)
        else:
            hits, notes = meaning.similar(workspace, resolve_function(facts, text).address, limit, task)
        rows = [_row(facts, "function", hit.address, facts.name_at(hit.address), hit.why) for hit in hits]
        rows, total = [row | {"score": round(hit.score, 3)} for row, hit in zip(rows, hits, strict=True)], len(hits)
    more = [f"These are the first {len(rows):,} of {total:,} matches. Narrow the search, or raise the limit."]
    return {"rows": rows, "total": total, "notes": notes + (more if total > len(rows) else [])}


def _scopes(typed: Sequence[str]) -> tuple[str, ...]:
    chosen: set[str] = set()
    for word in " ".join(typed).lower().replace(",", " ").split():
        scope = next((name for name in exact.SCOPES if name in (word, word + "s")), _SCOPE_SPELLINGS.get(word))
        if scope is None and word != "all":
            hint = did_you_mean(word, exact.SCOPES)
            raise InputError(f"There is no scope {one_line(word, 40)!r}.{hint} Use {', '.join(exact.SCOPES)}.")
        chosen.update([scope] if scope else exact.SCOPES)
    return tuple(scope for scope in exact.SCOPES if scope in chosen or not chosen)


def _row(facts: Facts, kind: str, address: int, name: str, why: str) -> dict[str, Any]:
    return {"type": kind, "address": facts.addresses.format(address), "name": name, "why": why}


def _by_bytes(facts: Facts, text: str, limit: int, task: Task) -> tuple[list[Any], int, list[str]]:
    pattern = memory.parse_pattern(text)
    found = list(islice(memory.find(facts, pattern, task), _MOST_BYTE_MATCHES))
    rows = []
    for address in found[:limit]:
        task.check()
        owner = facts.function_containing(address) or facts.global_containing(address)
        name = facts.name_at(owner.address if owner else address)
        name += f"{address - owner.address:+#x}" if name and owner and owner.address != address else ""
        shown = facts.read(address, min(len(pattern), 32)).hex(" ") + " …" * (len(pattern) > 32)
        section = facts.section_containing(address)
        rows.append(_row(facts, "address", address, name, f"{shown} in {section['name']}" if section else shown))
    stopped = [f"The search stopped at {_MOST_BYTE_MATCHES:,} matches. Give more bytes."]
    return rows, len(found), stopped if len(found) == _MOST_BYTE_MATCHES else []
