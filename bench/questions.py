"""Questions for search by meaning, each with the addresses of the functions that answer it."""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import programs

OURS = Path(__file__).with_name("questions")
TOP = 10


class Question(NamedTuple):
    program: str
    text: str
    answers: frozenset[int]


def read(path: Path, folder: Path, only: list[str] | None = None) -> list[Question]:
    """The columns are program, question and right_answers. One whose answers were all inlined is left out."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        table = csv.DictReader(file, delimiter="\t")
        if not {"program", "question", "right_answers"} <= set(table.fieldnames or ()):
            sys.exit(f"{path} must start with the tab-separated columns program, question and right_answers.")
        rows = list(table)
    if unknown := {row["program"] for row in rows} - programs.LIBRARIES.keys():
        sys.exit(f"{path} asks about {', '.join(sorted(unknown))}. The programs are {', '.join(programs.LIBRARIES)}.")
    rows = [row for row in rows if only is None or row["program"] in only]
    symbols = {name: programs.symbols(programs.build(name, folder)) for name in {row["program"] for row in rows}}
    questions = []
    for row in rows:
        answers = [at for name in row["right_answers"].split() for at in symbols[row["program"]].get(name, ())]
        if answers:
            questions.append(Question(row["program"], row["question"], frozenset(answers)))
        else:
            print(f"Left out, as this build of {row['program']} has none of its answers: {row['question']}")
    return questions
