"""A clue is a piece of text that says something about the functions that it is linked to."""

from enum import IntEnum
from typing import NamedTuple

from dragoman.text import one_line


class Kind(IntEnum):
    NAME = 0
    COMMENT = 1
    STRING = 2
    OWN_NAME = 3  # an identifier that only this function prints, as `__func__` is
    REACHED = 4  # a string behind a pointer in data
    LABEL = 5  # a string beside a pointer to the function
    API = 6
    SYMBOL = 7  # the name of a global, variable, type or class
    CONSTANT = 8
    IDIOM = 9
    ARGUMENT = 10
    FORM = 11  # what a string's form says
    NEARBY = 12  # a string beside a call to the function


class Clue(NamedTuple):
    kind: Kind
    text: str  # what is searched
    why: str  # what is shown; it completes "This function ..."


# A function's address, a clue, and how surely the clue is about that function.
Link = tuple[int, Clue, float]

LONGEST_TEXT = 600


def quoted(text: str) -> str:
    return f'"{one_line(text[:200].strip(), 90)}"'


def gist(description: str) -> str:
    """In the knowledge files, what follows a semicolon is only for searching."""
    return description.partition(";")[0]


def idiom_clue(description: str) -> Clue:
    return Clue(Kind.IDIOM, description, f"looks like: {gist(description)}")
