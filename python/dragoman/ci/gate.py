"""Decides whether a program passes the --fail-on conditions."""

from dataclasses import dataclass
from typing import Any, Literal

from dragoman.analysis.ranking import BANDS
from dragoman.ci import baseline, findings
from dragoman.ci.findings import TRIAGE, Finding
from dragoman.errors import DragomanError, InputError
from dragoman.facts.summary import summary
from dragoman.task import Task
from dragoman.text import counted, did_you_mean, one_line
from dragoman.workspace.base import Workspace

Kind = Literal["triage", "query", "ask"]
ANY = "any"


class GateTripped(DragomanError):
    exit_status = 3


@dataclass
class Outcome:
    """A command's result, with its findings and the gate's."""

    kind: Kind
    subject: str  # the query or the question
    result: Any
    conditions: list[str]
    findings: list[Finding]
    has_baseline: bool
    notes: list[str]
    is_complete: bool  # whether the whole program was analysed

    @property
    def tripping(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.trips]

    @property
    def status(self) -> Literal["passed", "failed", "undecided"]:
        return "failed" if self.tripping else "passed" if self.is_complete else "undecided"

    def verdict(self) -> str:
        if self.status == "undecided":
            return "The gate cannot pass, as only part of the program was analysed. See the notes."
        known = sum(finding.gated and finding.known for finding in self.findings)
        found = counted(len(self.tripping), "new finding" if self.has_baseline else "finding")
        return f"The gate {self.status}: {found}" + (f", and {known:,} in the baseline." if known else ".")


def checked_condition(typed: str) -> str:
    """A band, `any` or a query. A mistake shows here, before minutes of analysis."""
    from dragoman.query.parser import parse, tidied
    from dragoman.query.tree import QueryError

    word = typed.strip().lower()
    if word in (*BANDS, ANY):
        return word
    if not word or word.isalpha():
        raise InputError(
            f"--fail-on {typed!r} is not a band.{did_you_mean(word, BANDS)} "
            f"Use {', '.join(BANDS)}, any, or a query such as \"/import[@name='gets']\"."
        )
    try:
        parse(tidied(typed))
    except QueryError as error:
        raise error.located(tidied(typed)) from None
    return typed


def judge(
    workspace: Workspace,
    task: Task,
    command: tuple[Kind, str, Any],
    conditions: list[str],
    accepted: list[baseline.Entry] | None,
) -> Outcome:
    """`command` is what ran: its kind, its query or question, and its result."""
    kind, subject, result = command
    facts, notes = workspace.facts, workspace.notes()
    own = ""
    by_source: dict[str, list[Finding]] = {}
    if kind == "query":
        by_source[own := " ".join(subject.split())] = findings.of_rows(facts, subject, result)
    elif kind == "triage":
        by_source[own := TRIAGE] = findings.of_ranking(facts, result["ranking"])
        notes += result["notes"]
    is_cut = kind == "triage" and len(result["ranking"]) < sum(result["bands"].values())  # by --limit
    if set(conditions) & set(BANDS) and (is_cut or kind != "triage"):
        from dragoman.analysis.triage import triage

        by_source[TRIAGE] = findings.of_ranking(facts, triage(workspace, task)["ranking"])
    for condition in conditions:
        if condition == ANY and not own:
            raise InputError("--fail-on any counts the rows of query or triage. Name a band or a query here.")
        source = TRIAGE if condition in BANDS else own if condition == ANY else " ".join(condition.split())
        if source not in by_source:
            from dragoman.query.run import run_query

            found = run_query(workspace, condition, task)
            by_source[source] = findings.of_rows(facts, condition, found.rows)
            notes += [f"{one_line(condition, 60)}: {note}" for note in found.notes]
        for finding in by_source[source]:
            finding.gated |= condition not in BANDS or BANDS.index(finding.band) <= BANDS.index(condition)
    kept = [found for source, group in by_source.items() for found in group if source == own or found.gated]
    baseline.mark_known(kept, accepted or [])
    is_complete = summary(facts)["analysis_complete"] and "file" not in facts.about["notes"]
    return Outcome(kind, subject, result, conditions, kept, accepted is not None, [*dict.fromkeys(notes)], is_complete)
