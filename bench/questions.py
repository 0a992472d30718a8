"""Questions for search by meaning, each with the addresses of the functions that answer it."""

import csv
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
        rows = [row for row in csv.DictReader(file, delimiter="\t") if only is None or row["program"] in only]
    symbols = {name: programs.symbols(programs.build(name, folder)) for name in {row["program"] for row in rows}}
    questions = []
    for row in rows:
        answers = [at for name in row["right_answers"].split() for at in symbols[row["program"]].get(name, ())]
        if answers:
            questions.append(Question(row["program"], row["question"], frozenset(answers)))
        else:
            print(f"Left out, as this build of {row['program']} has none of its answers: {row['question']}")
    return questions
