"""How often search by meaning puts a right function in its top ten."""

import os
from collections import defaultdict
from pathlib import Path

import programs
import questions
import report
from dragoman.database import Database
from dragoman.engine.projects import locate
from dragoman.search import meaning
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace


def measure(files: list[Path], work: Path, only: list[str] | None) -> None:
    """The analysed programs are kept between runs, and their facts are left for tune.py."""
    os.environ["DRAGOMAN_HOME"] = str(work / "quality")
    (work / "facts").mkdir(exist_ok=True)
    task, rows = Task(), []
    for file in files:
        asked = defaultdict(list)
        for question in questions.read(file, work / "programs", only):
            asked[question.program].append(question)
        for name, its_questions in asked.items():
            workspace = HeadlessWorkspace(locate(str(programs.build(name, work / "programs"))), task)
            workspace.need_all_details(task)
            ranks = [_rank(workspace, question, task) for question in its_questions]
            rows.append([file.name, name, len(ranks), ranks.count(1), sum(map(bool, ranks))])
            workspace.facts.copy_to(Database(work / "facts" / f"{name}.sqlite"))
            workspace.close()
    report.table(["Questions", "Program", "Asked", "First", "In the top ten"], rows)


def _rank(workspace: HeadlessWorkspace, question: questions.Question, task: Task) -> int:
    hits = meaning.by_meaning(workspace, question.text, questions.TOP, task).hits
    return next((rank for rank, hit in enumerate(hits, 1) if hit.address in question.answers), 0)
