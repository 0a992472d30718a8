"""An outcome as Markdown, for a job summary or a pull request. Text from the binary or the model is shown as code."""

import re
from typing import Any

from dragoman.ci.findings import TRIAGE, Finding
from dragoman.ci.gate import Outcome
from dragoman.text import counted, fenced, one_line
from dragoman.tools.render import columns_of

_MOST_ROWS = 200  # a job summary takes 1 MiB


def document(outcome: Outcome, name: str) -> str:
    parts = [f"# Dragoman {outcome.kind}: {_code(name)}"]
    if outcome.conditions:
        parts.append(f"**{outcome.verdict()}** It fails on {' or '.join(map(_code, outcome.conditions))}.")
    if outcome.tripping:
        parts += ["## What trips the gate", _table([_finding_row(found) for found in outcome.tripping])]
    if outcome.kind == "triage":
        bands = ", ".join(f"{count:,} {band}" for band, count in outcome.result["bands"].items())
        ranked = [_finding_row(found) for found in outcome.findings if found.source == TRIAGE]
        parts += ["## Review first", f"{bands}.", _table(ranked[: len(outcome.result["ranking"])])]
        if mitigations := outcome.result["overview"].get("mitigations"):
            parts += ["## Hardening", _table(mitigations)]
    elif outcome.kind == "query":
        parts += [f"## {counted(len(outcome.result), 'row')}", fenced(outcome.subject), _table(outcome.result)]
    else:
        parts += _answer(outcome.subject, outcome.result)
    if outcome.notes:
        parts += ["## Notes", fenced("\n".join(outcome.notes))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _answer(question: str, result: dict[str, Any]) -> list[str]:
    parts = ["## Question", fenced(question), f"## Answer ({result.get('status')})", fenced(result.get("answer", ""))]
    if result.get("citations"):
        parts += [
            "## Citations",
            _table([{key: one[key] for key in ("ref", "verified")} for one in result["citations"]]),
        ]
    if result.get("proposals"):
        parts.append(f"Proposed and not applied: {counted(len(result['proposals']), 'edit')}.")
    return parts


def _finding_row(found: Finding) -> dict[str, Any]:
    cause = {"band": found.band} if found.source == TRIAGE else {"query": found.source}
    return {"address": found.address, **cause, "finding": found.message} | (
        {"baseline": "known"} if found.known else {}
    )


def _code(value: Any) -> str:
    """Escaped text would still become a link or a mention on some sites."""
    text = one_line("" if value is None else str(value), 400).strip()
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return text and f"{ticks}{f' {text} ' if '`' in text else text}{ticks}"


def _table(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return ""
    columns = columns_of(rows[:_MOST_ROWS])
    header = [column if column.replace("_", "").isalnum() else _code(column) for column in columns]
    cells = [header, ["---"] * len(columns), *([_code(row.get(key)) for key in columns] for row in rows[:_MOST_ROWS])]
    lines = ["| " + " | ".join(re.sub(r"\\*\|", r"\\|", cell) for cell in row) + " |" for row in cells]
    rest = [f"\n{len(rows) - _MOST_ROWS:,} more are in the JSON and SARIF forms."] if len(rows) > _MOST_ROWS else []
    return "\n".join(lines + rest)
