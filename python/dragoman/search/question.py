"""Turns a question into terms, each with the other words that a program might use for it."""

import re
from dataclasses import dataclass, field
from functools import cache

from dragoman.knowledge import files
from dragoman.search import words

MOST_TERMS = 32
SAME, RELATED = 2, 1
_LONGEST_PHRASE = 4
_CAMEL_CASE = re.compile(r"[a-z]{2}\d*[A-Z][a-z]{2}")
_SPACED_NUMBER = re.compile(r"\b([a-z]+) (\d+)\b")
# How people begin to ask, which says nothing about what they ask for. "Find a substring" is not such a start.
_FRAMING = re.compile(
    r"""^\W*(?:please\ )?(?:(?:can\ you\ )?(?:find|show|list|locate|which|what|where)(?:\ (?:me|is|are|does|do|in))*\ )?
        (?:(?:the|a|an|all|any|this)\ )*(?:functions?|routines?|code|program|binary|place)
        \ (?:(?:that|which|to|for|is\ responsible\ for|implements?)\ )(?=\S)
      | ^\W*(?:which|what|where\ does\ th(?:e|is))\ (?:functions?|routines?|code|program|binary)\ (?=\S)
      | \ (?:implemented|happens?|located)\W*$""",
    re.I | re.X,
)


@dataclass
class Term:
    word: str
    stem: str
    others: dict[str, int] = field(default_factory=dict)  # stems, each the SAME in meaning or RELATED


def _key(phrase: str) -> tuple[str, ...]:
    return tuple(map(words.stem, words.tokens(phrase)))


@cache
def _by_phrase() -> dict[tuple[str, ...], list[tuple[list[str], list[str]]]]:
    found: dict[tuple[str, ...], list[tuple[list[str], list[str]]]] = {}
    for line in files.lines("thesaurus.txt"):
        same, _, related = line.partition("|")
        keys = [_key(phrase) for phrase in same.split(",")]
        entry = [key[0] for key in keys if len(key) == 1], related.split()
        for key in keys:
            found.setdefault(key, []).append(entry)
    return found


def terms(question: str) -> list[Term]:
    asked = words.tokens(_plain(question))[: 8 * MOST_TERMS]  # with stop words for now: "log in" is not "log"
    found = [Term(word, words.stem(word)) for word in asked]
    for start in range(len(found)):
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(found)) + 1):
            phrase = found[start:end]
            others = _other_words(phrase)
            for term in phrase:
                term.others |= {stem: max(how, term.others.get(stem, 0)) for stem, how in others.items()}
    merged: dict[str, Term] = {}
    for term in found:
        if words.meaningful([term.word]):
            merged.setdefault(term.stem, term).others.update(term.others)
    return list(merged.values())[:MOST_TERMS]


def _plain(question: str) -> str:
    """Letter case matters only in an identifier such as checkPassword, and `base 64` is one word."""
    text = " ".join(word if _CAMEL_CASE.search(word) else word.lower() for word in question.split())
    text = _SPACED_NUMBER.sub(lambda match: one if (one := match[1] + match[2]) in words.lexicon() else match[0], text)
    return _FRAMING.sub("", text)


def _other_words(phrase: list[Term]) -> dict[str, int]:
    entries = _by_phrase().get(tuple(term.stem for term in phrase), [])
    others = {words.stem(word): RELATED for _, related in entries for word in related}
    if len(phrase) == 1:
        others |= {words.stem(part): RELATED for part in words.with_parts(phrase[0].word)[1:]}
    elif len(phrase) == 2:
        others[words.stem(phrase[0].word + phrase[1].word)] = SAME
    elif len(words.meaningful(term.word for term in phrase)) == len(phrase):
        others["".join(term.word[0] for term in phrase)] = RELATED
    return others | {stem: SAME for same, _ in entries for stem in same}
