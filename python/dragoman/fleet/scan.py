"""A scan from start to finish."""

from contextlib import closing
from pathlib import Path
from typing import Any

from dragoman.errors import InputError
from dragoman.fleet import finding, local, report
from dragoman.fleet.examiner import Job, Outcome
from dragoman.fleet.journal import Journal
from dragoman.privacy import is_local_only
from dragoman.task import Task
from dragoman.text import counted, one_line


def scan(root: Path, job: Job, task: Task, *, processes: int = 0, scheduler: str = "") -> dict[str, Any]:
    if not root.is_dir():
        cause = "is not a folder. For one binary use triage or query" if root.exists() else "does not exist"
        raise InputError(f"{root} {cause}.")
    if job.query:
        _check_syntax(job.query)
    found, journal = finding.find(root, task), Journal(root, job)
    if not found.executables and not found.unreadable:
        raise InputError(
            f"There is no ELF, PE or Mach-O file among the {counted(found.others, 'file')} in {root}. "
            "Unpack images and archives first; links are not followed."
        )
    done = {one.sha256: outcome for one in found.executables if (outcome := journal.recall(one))}
    resumed = len(done)
    remaining = [one for one in found.executables if one.sha256 not in done]
    here = [one for one in remaining if not scheduler or is_local_only(one.sha256)]
    runs = [local.outcomes(root, here, job, processes, task)]
    if scheduler:
        from dragoman.fleet import cluster

        kept_here = {one.sha256 for one in here}
        if here:
            task.notice(f"Examining {counted(len(here), 'local-only program')} on this machine.")
        sent = [one for one in remaining if one.sha256 not in kept_here]
        runs.insert(0, cluster.outcomes(root, sent, job, scheduler, task))
    task.progress("Scanning", len(done), len(found.executables))
    for run in runs:
        with closing(run):
            for executable, outcome in run:
                outcome = done[executable.sha256] = _with_query_checked(outcome, done)
                journal.keep(executable, outcome)
                if "error" in outcome:
                    task.notice(f"{one_line(executable.paths[0])}: {outcome['error']}")
                task.progress("Scanning", len(done), len(found.executables))
    return report.combined(root, job, found, done, resumed)


def _check_syntax(query: str) -> None:
    from dragoman.query.parser import parse
    from dragoman.query.tree import QueryError

    try:
        parse(query)
    except QueryError as error:
        raise error.located(query) from None


def _with_query_checked(outcome: Outcome, done: dict[str, Outcome]) -> Outcome:
    """A query that has worked on no file is at fault itself, and hours of analysis would not change that."""
    problem = outcome.get("result", {}).get("bad_query")
    if problem and problem.startswith("Column") and not any("result" in earlier for earlier in done.values()):
        raise InputError(problem)
    return {"error": problem} if problem else outcome
