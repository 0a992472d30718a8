"""One ranking and one report from the outcomes of many files."""

from pathlib import Path
from typing import Any

from dragoman.fleet.examiner import Job, Outcome
from dragoman.fleet.finding import Found
from dragoman.text import as_markdown, counted, one_line
from dragoman.tools.render import columns_of

Row = dict[str, Any]
_BANDS = ("critical", "high", "medium", "low")


def combined(root: Path, job: Job, found: Found, outcomes: dict[str, Outcome], resumed: int) -> dict[str, Any]:
    files: list[Row] = []
    rows: list[Row] = []
    failures: list[Row] = [{"file": name, "copies": [], "error": cause} for name, cause in found.unreadable.items()]
    for executable in sorted(found.executables, key=lambda one: one.paths):
        outcome, (name, *copies) = outcomes[executable.sha256], executable.paths
        identity = {"file": name, "copies": copies, "sha256": executable.sha256, "size": executable.size}
        if "error" in outcome:
            failures.append(identity | {"error": outcome["error"]})
            continue
        result = outcome["result"]
        about = {key: result[key] for key in ("format", "language", "functions", "notes")}
        files.append(identity | about | ({"rows": result["total"]} if job.query else _triaged(result)))
        rows += [{"file": name} | row for row in result["rows" if job.query else "ranking"]]
    if not job.query:
        files.sort(key=lambda file: -file["score"])
        rows.sort(key=lambda row: -row["score"])
        rows = [row | {"rank": rank} for rank, row in enumerate(rows[: job.limit], 1)]
    # What is said of every file is said once.
    notes = [note for note in files[0]["notes"] if all(note in file["notes"] for file in files)] if files else []
    for file in files:
        file["notes"] = [note for note in file["notes"] if note not in notes]
    counts = {
        "executables": len(found.executables),
        "duplicates": sum(len(executable.paths) - 1 for executable in found.executables),
        "other_files": found.others,
        "scanned": len(files),
        "failed": len(failures),
        "resumed": resumed,
    }
    answer = {"query": job.query, "rows": rows} if job.query else {"ranking": rows}
    return {"root": str(root), "counts": counts} | answer | {"files": files, "failures": failures, "notes": notes}


def _triaged(result: Row) -> Row:
    overview = result["overview"]
    return {
        "score": max((row["score"] for row in result["ranking"]), default=0),
        "bands": result["bands"],
        "lacks": [found["name"] for found in overview["mitigations"] if found["state"] == "no"],
        "capabilities": [found["capability"] for found in overview["capabilities"]],
        "packing": overview["packing"],
    }


def headline(report: Row) -> str:
    counts = report["counts"]
    resumed = f" {counts['resumed']:,} were done before." if counts["resumed"] else ""
    return (
        f"Scanned {counts['scanned']:,} of {counted(counts['executables'], 'executable')}; "
        f"{counts['failed']:,} failed. "
        f"Skipped {counted(counts['duplicates'], 'duplicate')} and {counted(counts['other_files'], 'other file')}."
        f"{resumed}"
    )


def main_table(report: Row) -> list[Row]:
    if "query" in report:
        return report["rows"]
    shown = ("rank", "score", "band", "file", "address", "name")
    return [{key: row[key] for key in shown} | {"why": _why(row)} for row in report["ranking"]]


def _why(row: Row) -> str:
    strongest = sorted((signal for signal in row["signals"] if signal["weight"] > 0), key=lambda one: -one["weight"])
    return "; ".join(list(dict.fromkeys(signal["detail"].rstrip(".") for signal in strongest))[:2])


def tables(report: Row) -> dict[str, list[Row]]:
    """What a person reads."""
    files = [
        {key: file[key] for key in ("file", "language", "functions", "rows", "score", "lacks") if key in file}
        | {band: file["bands"].get(band, 0) for band in _BANDS[:2] if "bands" in file}
        | {key: file[key] for key in ("copies", "notes") if file[key]}
        for file in report["files"]
    ]
    failures = [{"file": failure["file"], "error": failure["error"]} for failure in report["failures"]]
    every = {"rows" if "query" in report else "ranking": main_table(report), "files": files, "failures": failures}
    return {name: rows for name, rows in every.items() if rows}


def markdown(report: Row) -> str:
    def line(values: Any) -> str:
        texts = (", ".join(map(str, v)) if isinstance(v, list) else "" if v is None else str(v) for v in values)
        return f"| {' | '.join(as_markdown(one_line(text, 300)) for text in texts)} |"

    parts = [f"# Scan of {as_markdown(report['root'])}", headline(report)]
    if "query" in report:
        parts.append(f"Query: {as_markdown(report['query'])}")
    parts += map(as_markdown, report["notes"])
    for name, rows in tables(report).items():
        columns = columns_of(rows)
        lines = [line(columns), "|---" * len(columns) + "|", *(line(map(row.get, columns)) for row in rows)]
        parts += [f"## {name.title()}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
